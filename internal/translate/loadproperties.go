package translate

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sidereal/starrocks"
)

// SetLoadProperties accounts for the options of a prefix that a connector sends as Stream Load's headers, for rows of some columns.
// The formats are csv and json, with the connector's default first.
func (d *Draft) SetLoadProperties(o *Options, prefix string, columns []string, formats ...string) {
	const section = "sinks.starrocks."
	properties := func(names ...string) (keys []string) {
		for _, name := range names {
			keys = append(keys, prefix+name)
		}
		return keys
	}
	format := o.Take(prefix + "format")
	isJSON := format.Choice(formats...) == "json"
	if d.Set(section+"format", format); isJSON && !format.Given() {
		d.SetText(section+"format", "json", format)
	}
	for _, setting := range [][2]string{{"timeout", "load_timeout"}, {"prepared_timeout", "prepared_timeout"}} {
		seconds := o.Take(prefix + setting[0])
		d.Set(section+setting[1], seconds.As(strconv.FormatInt(seconds.Int(0), 10)+"s"))
	}
	zone := o.Take(prefix + "timezone")
	d.SetText(section+"time_zone", zone.Text(starrocks.ServerZone), zone)
	d.Set("tables.partial_update", o.Take(prefix+"partial_update"))
	paths := o.Take(prefix + "jsonpaths")
	readJSONPaths(paths, columns)
	d.readLoadColumns(o.Take(prefix+"columns"), columns, isJSON && !paths.Given())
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
	o.Refuse("sidereal applies a key's changes in the order of their topic, and not by a column; remove this if that order is right, or keep this job where it runs",
		properties("merge_condition")...)
	o.Refuse("this drops rows in StarRocks; remove it, and say the same in the query's WHERE", properties("where", "partitions", "temporary_partitions", "skip_header")...)
	o.Refuse("sidereal does not know what this does to a load; remove it", prefix+"*")
}

// opColumn tells StarRocks an upsert from a delete. The connector sends it after the table's columns.
const opColumn = "__op"

// readJSONPaths takes only the paths that say what holds anyway.
func readJSONPaths(option Option, columns []string) {
	var paths []string
	if !option.Given() {
		return
	}
	_ = json.Unmarshal([]byte(option.Value), &paths) // what is no list differs from the columns
	for i := range paths {
		paths[i] = strings.TrimPrefix(paths[i], "$.")
	}
	if !slices.Equal(slices.DeleteFunc(paths, func(path string) bool { return path == opColumn }), columns) {
		option.Fail("sidereal loads each of the table's columns by its name; remove this, and pick the values in the query")
	}
}

// readLoadColumns takes a list that names the table's columns, and adds load expressions. Names may be in any order if the body has them too.
func (d *Draft) readLoadColumns(option Option, declared []string, byName bool) {
	if !option.Given() {
		return
	}
	var listed []string
	items, rest := CutList(option.Value)
	if rest != "" {
		option.Fail("a bracket closes nothing; remove it")
	}
	for _, item := range items {
		name, expression, isMapping := strings.Cut(item, "=")
		switch name = strings.Trim(strings.TrimSpace(name), "`"); {
		case isMapping && strings.EqualFold(name, opColumn):
			option.Fail("sidereal sets %s by the kind of each change; remove that part, and to delete the rows that meet a condition, leave them out by WHERE", opColumn)
		case isMapping:
			d.SetEntry("tables.expressions", name, strings.TrimSpace(expression), option)
		case !strings.EqualFold(name, opColumn):
			listed = append(listed, strings.ToLower(name))
		}
	}
	wanted := strings.Split(strings.ToLower(strings.Join(declared, "\x00")), "\x00")
	if byName {
		slices.Sort(listed)
		slices.Sort(wanted)
	}
	if listed != nil && !slices.Equal(listed, wanted) {
		option.Fail("sidereal loads each of the table's columns by its own name; list them as they are declared (%s), and rename them there", strings.Join(declared, ", "))
	}
}

// CutList cuts StarRocks' SQL at the commas that are in no brackets and no quotes. The rest starts at a bracket that closes the list.
func CutList(text string) (parts []string, rest string) {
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
			if depth--; depth < 0 {
				return append(parts, text[start:i]), text[i:]
			}
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:]), ""
}
