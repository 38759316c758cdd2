package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a host without zone files reads `time_zone` alike

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/starrocks"
)

// readTable reads a rule. That of an archive can only name or skip a topic.
func readTable(s *section, p *plan.Pipeline) plan.Table {
	match := s.get("match")
	table := plan.Table{Match: match.filled("*")}
	match.check(plan.CheckGlob(table.Match))
	name := s.get("name")
	table.Name = name.filled("")
	name.check(table.CheckName())
	if table.Skip = s.get("skip").flag(); p.Format.Name == format.Archive {
		return table
	}
	failed := s.report.Watch()
	query, sourceKey := readQuery(s), "primary_key"
	if query != nil {
		sourceKey = "source_key"
	}
	readColumns(s, s.get(sourceKey), &table)
	readValues(s, &table)
	table.PlainRows = *cmp.Or(s.get("plain_rows").optionalBool(), new(p.StarRocksSource != nil))
	if readPolicies(s, &table); query == nil {
		return table
	}
	key := s.get("primary_key")
	query.Key, query.Options.Zone = readKey(key), table.Values.Zone
	if key.check(plan.CheckKeyNames(query.Key)); !failed() {
		table.Query = query
		reportQuery(key, query, table.CheckQuery(p.Format.Name))
	}
	return table
}

// readKey returns nil for a key that is not given.
func readKey(v value) (key []string) {
	if !v.isEmpty() {
		key = []string{}
	}
	for _, item := range v.items() {
		for name := range strings.SplitSeq(item.filled(""), ",") {
			key = append(key, strings.TrimSpace(name))
		}
	}
	return key
}

func readColumns(s *section, key value, table *plan.Table) {
	columns, types := s.get("columns"), s.get("types")
	table.Key, table.Columns, table.Types = readKey(key), columns.columns(), types.columns()
	include, exclude := s.get("include_columns"), s.get("exclude_columns")
	if !include.isEmpty() || !exclude.isEmpty() {
		table.Select(include.globs(), exclude.globs())
	}
	for _, other := range []value{types, include, exclude} {
		if !other.isEmpty() && !columns.isEmpty() {
			other.fail("`columns` lists all that is read; remove one of the two")
		}
	}
	if !include.isEmpty() && len(include.items()) == 0 {
		include.fail("the list is empty; fill it in")
	}
	metadata := s.get("metadata_columns")
	fields := metadata.textMap()
	for name := range metadata.pairs {
		metadata.check(table.AddMetadata(name.Value, strings.TrimSpace(fields[name.Value])))
	}
	encodings, renames := s.get("encodings"), s.get("rename_columns")
	if !*columns.failed && !*types.failed {
		key.check(table.CheckKey())
		encodings.check(table.SetEncodings(encodings.textMap()))
		renames.check(table.SetRenames(renames.textMap()))
	}
}

// columns reads a Flink SQL column list, or pairs of name and type.
func (v value) columns() []cdc.Column {
	if v.isEmpty() {
		return nil
	}
	var parts []string
	for name, node := range v.pairs {
		parts = append(parts, "`"+strings.ReplaceAll(name.Value, "`", "``")+"` "+v.child(name.Value, node, name.Line).filled(""))
	}
	if parts == nil {
		// YAML cuts an unquoted [total DECIMAL(12,2)] at the comma, and this joins it again.
		for _, item := range v.items() {
			parts = append(parts, item.filled(""))
		}
	}
	columns, err := flinksql.ParseColumns(strings.Join(parts, ","))
	v.check(err)
	return columns
}

// globs reads a list of patterns for columns, which may be empty.
func (v value) globs() (globs []string) {
	for _, item := range v.items() {
		glob := item.required("name").filled("")
		if item.check(plan.CheckGlob(glob)); strings.Contains(glob, ",") {
			item.fail("%q would match one column with a comma in its name; write a list, as in [a, b]", glob)
		}
		globs = append(globs, glob)
	}
	return globs
}

func readValues(s *section, table *plan.Table) {
	if unsigned := s.get("unsigned"); !unsigned.isEmpty() {
		table.Unsigned = plan.MatchAny(unsigned.globs())
	}
	substitutes := []cdc.Substitute{cdc.Refuse, cdc.Null, cdc.Clamp}
	table.Values.ZeroDates = choose(s.get("zero_dates"), substitutes, "error", "null", "clamp")
	table.Values.InfiniteDates = choose(s.get("infinite_dates"), substitutes, "error", "null", "clamp")
	if zone := s.get("time_zone"); !zone.isEmpty() {
		var err error
		table.Values.Zone, err = ParseZone(zone.filled(""))
		zone.check(err)
	}
}

// ParseZone reads a zone's name, or an offset such as +08:00.
func ParseZone(text string) (*time.Location, error) {
	if at, err := time.Parse("Z07:00", strings.ToUpper(text)); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(text, offset), nil
	}
	if strings.EqualFold(text, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" || strings.HasPrefix(strings.ToLower(text), "local") {
		return nil, fmt.Errorf("%q is not a time zone; write it as in Asia/Shanghai, in that letter case, or +08:00", text)
	}
	return zone, nil
}

func readPolicies(s *section, table *plan.Table) {
	table.OnTruncate = choose(s.get("on_truncate"), []cdc.Action{cdc.Stop, cdc.Ignore, cdc.Apply}, "stop", "ignore", "apply")
	table.OnDroppedColumn = choose(s.get("on_dropped_column"), []cdc.Action{cdc.Ignore, cdc.Stop, cdc.Apply}, "keep", "stop", "drop")
	table.Deletes = choose(s.get("deletes"), []cdc.Deletes{cdc.ApplyDeletes, cdc.SoftDeletes, cdc.IgnoreDeletes}, "apply", "soft", "ignore")
	table.NullIfUnavailable = choose(s.get("unavailable_values"), []bool{false, true}, "stop", "null")
	table.PartialUpdate = s.get("partial_update").flag()
	table.FixedTarget = s.get("fixed_target").flag()
	table.PartitionBy = readPartitionBy(s.get("partition_by"))
	repeats := s.get("drop_repeats").choice("auto", "true", "false")
	table.DropRepeats, table.KeepRepeats = repeats == "true", repeats == "false"
	expressions, template := s.get("expressions"), s.get("create_table")
	if texts := expressions.textMap(); len(texts) > 0 {
		table.Expressions = texts
		for name := range expressions.pairs {
			expressions.check(starrocks.CheckExpression(texts[name.Value]))
		}
	}
	if table.CreateTable = template.filled(""); table.CreateTable != "" {
		template.check(starrocks.CheckCreateTable(table.CreateTable))
	}
}
