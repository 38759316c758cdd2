package sqljob

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/translate"
	"sidereal/starrocks"
)

// starRocksProperties accounts for the options that the connector sends as Stream Load's headers.
func starRocksProperties(u *use) {
	const section, prefix = "sinks.starrocks.", "sink.properties."
	o, d := u.options, u.draft
	properties := func(names ...string) (keys []string) {
		for _, name := range names {
			keys = append(keys, prefix+name)
		}
		return keys
	}
	format := o.Take(prefix + "format")
	isJSON := format.Choice("csv", "json") == "json"
	d.Set(section+"format", format)
	for _, setting := range [][2]string{{"timeout", "load_timeout"}, {"prepared_timeout", "prepared_timeout"}} {
		seconds := o.Take(prefix + setting[0])
		d.Set(section+setting[1], seconds.As(strconv.FormatInt(seconds.Int(0), 10)+"s"))
	}
	zone := o.Take(prefix + "timezone")
	d.SetText(section+"time_zone", zone.Text(starrocks.ServerZone), zone)
	d.Set("tables.partial_update", o.Take(prefix+"partial_update"))
	paths := o.Take(prefix + "jsonpaths")
	readJSONPaths(u, paths)
	readLoadColumns(u, o.Take(prefix+"columns"), isJSON && !paths.Given())
	if trim := o.Take(prefix + "trim_space"); trim.Bool(false) && !isJSON {
		trim.Fail("sidereal stores text as it is; remove this, and write TRIM in the query")
	}

	o.NoEffect("sidereal lays out a load so that every value stays whole", properties("column_separator", "row_delimiter", "enclose", "escape",
		"strip_outer_array", "ignore_json_size", "compression")...)
	o.NoEffect("a row that StarRocks would drop or bend is a bad message, which stops the job unless 'sidereal.on_error' is dead-letter",
		properties("strict_mode", "max_filter_ratio", "log_rejected_record_num")...)
	o.NoEffect("partial updates are by row, with the same result", properties("partial_update_mode")...)
	o.NoEffect("a merged commit has no label, and so cannot be exactly once", properties("enable_merge_commit", "merge_commit_*")...)
	o.NoEffect("loads run with the account's defaults", properties("load_mem_limit", "exec_mem_limit", "load_dop", "warehouse")...)
	o.Refuse("sidereal applies a key's changes in the order of their topic, and not by a column; remove this if that order is right, or keep this job in Flink",
		properties("merge_condition")...)
	o.Refuse("this drops rows in StarRocks; remove it, and say the same in the query's WHERE", properties("where", "partitions", "temporary_partitions", "skip_header")...)
	o.Refuse("sidereal does not know what this does to a load; remove it", prefix+"*")
}

// namesOf returns those of the physical columns.
func namesOf(t *table) (names []string) {
	for _, c := range t.physical() {
		names = append(names, c.Name)
	}
	return names
}

// opColumn tells StarRocks an upsert from a delete. The connector sends it after the table's columns.
const opColumn = "__op"

// readJSONPaths takes only the paths that say what holds anyway.
func readJSONPaths(u *use, option translate.Option) {
	var paths []string
	if !option.Given() {
		return
	}
	_ = json.Unmarshal([]byte(option.Value), &paths) // what is no list differs from the columns
	for i := range paths {
		paths[i] = strings.TrimPrefix(paths[i], "$.")
	}
	if !slices.Equal(slices.DeleteFunc(paths, func(path string) bool { return path == opColumn }), namesOf(u.table)) {
		option.Fail("sidereal loads each of the table's columns by its name; remove this, and pick the values in the query")
	}
}

// readLoadColumns takes a list that names the table's columns, and adds load expressions. Names may be in any order if the body has them too.
func readLoadColumns(u *use, option translate.Option, byName bool) {
	if !option.Given() {
		return
	}
	var listed []string
	for _, item := range splitOutsideBrackets(option.Value) {
		name, expression, isMapping := strings.Cut(item, "=")
		switch name = strings.Trim(strings.TrimSpace(name), "`"); {
		case isMapping && strings.EqualFold(name, opColumn):
			option.Fail("sidereal sets %s by the kind of each change; remove that part, and to delete the rows that meet a condition, leave them out by WHERE", opColumn)
		case isMapping:
			u.draft.SetEntry("tables.expressions", name, strings.TrimSpace(expression), option)
		case !strings.EqualFold(name, opColumn):
			listed = append(listed, strings.ToLower(name))
		}
	}
	declared := namesOf(u.table)
	wanted := strings.Split(strings.ToLower(strings.Join(declared, "\x00")), "\x00")
	if byName {
		slices.Sort(listed)
		slices.Sort(wanted)
	}
	if listed != nil && !slices.Equal(listed, wanted) {
		option.Fail("sidereal loads each of the table's columns by its own name; list them as they are declared (%s), and rename them there", strings.Join(declared, ", "))
	}
}

// splitOutsideBrackets cuts StarRocks' SQL at the commas that are in no brackets and no quotes.
func splitOutsideBrackets(text string) (parts []string) {
	depth, start, quote := 0, 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"' || c == '`':
			quote = c
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
