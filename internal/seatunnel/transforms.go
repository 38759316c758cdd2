package seatunnel

import (
	"regexp"
	"slices"
	"strings"

	"sidereal/internal/flinksql"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/seatunnel/zeta"
	"sidereal/internal/translate"
)

var transforms = map[string]func(*block, flow) flow{
	"sql": sqlTransform, "fieldmapper": fieldMapper, "filter": filterFields, "copy": copyFields, "replace": replaceText, "fieldrename": renameFields,
}

// choosingKeys say which of its input's tables a transform is for.
var choosingKeys = []string{"table_match_regex", "table_transform"}

// transform returns no flows after a fault, so that what follows from it is not told too.
func (j *job) transform(plugin *hocon.Value, input []flow) (output []flow) {
	apply := lookUp(j, transforms, plugin, "transform", "Sql, FieldMapper, FieldRename, Filter, Copy or Replace")
	if apply == nil || input == nil {
		return nil
	}
	failed, owner := j.report.Watch(), "the transform "+nameOf(plugin)
	head := j.block(owner, only(plugin, among(choosingKeys...)))
	choose := readChoice(head, only(plugin, except(slices.Concat(endKeys, choosingKeys)...)), input)
	head.finish()
	for _, f := range input {
		if options := choose(f); options != nil && !failed() {
			b := j.block(owner, options)
			b.NoEffect("all transforms of a table are one query, which runs on whole batches", "parallelism")
			f = apply(b, f)
			b.finish()
			j.checkColumns(plugin.Place, f)
		}
		output = append(output, f)
	}
	if failed() {
		return nil
	}
	return output
}

// readChoice returns what gives a table the transform's options, or nil if it passes as it is. A choice of no table is
// refused, as SeaTunnel's versions spell a table's path in different ways.
func readChoice(b *block, general *hocon.Value, input []flow) func(flow) *hocon.Value {
	var paths []string
	for _, f := range input {
		paths = append(paths, strings.Join(f.from.path, "."))
	}
	option := b.take("table_match_regex")
	pattern, err := regexp.Compile("^(?:" + option.Text("(?s:.*)") + ")$")
	if err != nil {
		option.Fail("this is no regular expression, or has look-around; write it as in orders_.*")
		return func(flow) *hocon.Value { return nil }
	} else if option.Given() && !slices.ContainsFunc(paths, pattern.MatchString) {
		option.Fail("the input has no such table; choose among %.200s", strings.Join(paths, ", "))
	}
	particular := map[string]*hocon.Value{}
	list, elements := b.objects("table_transform")
	for _, element := range elements {
		if path := element.Get("table_path"); path == nil || !slices.Contains(paths, path.Text) || particular[path.Text] != nil {
			list.Fail("each element needs a table_path of its own; choose among %.200s", strings.Join(paths, ", "))
		} else {
			particular[path.Text] = only(element, except("table_path"))
		}
	}
	for _, f := range general.Fields {
		b.job.notes = append(b.job.notes, translate.Note(f.Place, "'"+f.Key+"'", "each table has its element of 'table_transform'"))
	}
	return func(f flow) *hocon.Value {
		if path := strings.Join(f.from.path, "."); particular[path] != nil || !pattern.MatchString(path) {
			return particular[path]
		}
		return general
	}
}

func (j *job) checkColumns(at translate.Place, f flow) {
	seen := map[string]bool{}
	for _, c := range f.columns {
		if c.Name == "" || seen[lower(c.Name)] {
			j.report.Fail(at, "the result has two columns called %q, in some letter case, or one without a name; give each its own", c.Name)
		}
		seen[lower(c.Name)] = true
	}
	if len(f.columns) == 0 || len(f.columns) > zeta.MaxColumns {
		j.report.Fail(at, "the result has %d columns; give it 1 to %d", len(f.columns), zeta.MaxColumns)
	}
	j.spend(len(f.columns) * (1 + len(f.columns)/100)) // as columns are looked for one by one
}

// with returns the flow with other columns. As in SeaTunnel, it keeps its key if columns of those names are left.
func (f flow) with(columns []zeta.Column) flow {
	if f.columns = columns; slices.ContainsFunc(f.key, func(name string) bool { return zeta.Find(columns, name) < 0 }) {
		f.key = nil
	}
	return f
}

// renamed is with, for columns that have new names for their old ones.
func (f flow) renamed(columns []zeta.Column, names map[string]string) flow {
	f.key = slices.Clone(f.key)
	for i, name := range f.key {
		f.key[i] = names[lower(name)]
	}
	return f.with(columns)
}

// column returns the index of one that an option names, or -1.
func (b *block) column(f flow, at translate.Place, name string) int {
	i := zeta.Find(f.columns, name)
	if i < 0 {
		b.job.report.Fail(at, "there is no column %s; %s", name, zeta.Advice(f.columns, name))
	}
	return i
}

// pairsOfNames returns a block whose keys and values are names.
func (b *block) pairsOfNames(o translate.Option) []hocon.Field {
	fields := b.valueOf(o, hocon.Object).Fields
	if slices.ContainsFunc(fields, func(f hocon.Field) bool { return f.Value.Kind != hocon.Text }) {
		o.Fail("each value must be a name, as in { id = order_id }")
		return nil
	}
	return fields
}

func sqlTransform(b *block, f flow) flow {
	b.take("engine").Choice("ZETA", "INTERNAL")
	query := b.take("query").Required("select * from dual")
	if query.Text("") == "" || !b.job.spend(len(query.Value)) {
		return f
	}
	locate := b.valueOf(query, hocon.Text).Locator()
	result, err := zeta.Select(query.Value, func(at flinksql.Pos) flinksql.Pos { return flinksql.Pos(locate(translate.Place(at))) }, f.columns)
	if !b.job.check(query.Place, err) {
		return f
	}
	for _, at := range result.Exact {
		b.job.assume(translate.Place(at), "exact numbers", "the exact result is wanted here; SeaTunnel keeps only about 15 digits of each number")
	}
	if f.zoned = slices.Concat(f.zoned, result.Zoned); result.Where.Tree != nil {
		f.conditions, f.size = append(slices.Clip(f.conditions), result.Where.Tree), f.size+result.Where.Size()
	}
	return f.with(result.Columns)
}

func fieldMapper(b *block, f flow) flow {
	mapper := b.Take("field_mapper")
	if !mapper.Given() {
		mapper.Required("{ id = order_id }")
	}
	var columns []zeta.Column
	names, failed := map[string]string{}, b.job.report.Watch()
	for _, pair := range b.pairsOfNames(mapper) {
		if i := b.column(f, pair.Place, pair.Key); i >= 0 {
			columns, names[lower(pair.Key)] = append(columns, zeta.Column{Name: pair.Value.Text, Value: f.columns[i].Value}), pair.Value.Text
		}
	}
	if failed() || !mapper.Given() {
		return f
	}
	return f.renamed(columns, names)
}

func filterFields(b *block, f flow) flow {
	include, included := b.list("include_fields", "fields")
	exclude, excluded := b.list("exclude_fields")
	if include.Given() == exclude.Given() {
		b.Fail("give either include_fields or exclude_fields, as in include_fields = [id, name]")
		return f
	}
	var columns []zeta.Column
	failed := b.job.report.Watch()
	for _, name := range included {
		if i := b.column(f, include.Place, name); i >= 0 {
			columns = append(columns, f.columns[i])
		}
	}
	if exclude.Given() {
		columns = slices.Clone(f.columns)
	}
	for _, name := range excluded {
		b.column(f, exclude.Place, name)
		columns = slices.DeleteFunc(columns, func(c zeta.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if failed() {
		return f
	}
	return f.with(columns)
}

// copyFields replaces a column that has the copy's name, and else adds one.
func copyFields(b *block, f flow) flow {
	fields, from, to := b.Take("fields"), b.take("src_field"), b.take("dest_field")
	copies := b.pairsOfNames(fields)
	if fields.Given() {
		from.NoEffect("'fields' is set too")
		to.NoEffect("'fields' is set too")
	} else if !from.Given() || !to.Given() {
		fields.Required("{ copy = original }")
	} else {
		copies = []hocon.Field{{Key: to.Value, Value: &hocon.Value{Place: from.Place, Text: from.Value}}}
	}
	columns := slices.Clone(f.columns)
	for _, c := range copies {
		original := b.column(f, c.Value.Place, c.Value.Text)
		if i := slices.IndexFunc(f.columns, func(old zeta.Column) bool { return old.Name == c.Key }); original >= 0 && i >= 0 {
			columns[i].Value = f.columns[original].Value
		} else if original >= 0 {
			columns = append(columns, zeta.Column{Name: c.Key, Value: f.columns[original].Value})
		}
	}
	return f.with(columns)
}

func replaceText(b *block, f flow) flow {
	field, names := b.list("replace_fields", "replace_field")
	pattern, replacement, first := b.take("pattern"), b.take("replacement"), b.take("replace_first")
	isRegex := b.take("is_regex").Bool(false)
	if field.Required(`["name"]`); !isRegex {
		first.NoEffect("'is_regex' is not true")
	}
	for _, o := range []translate.Option{pattern, replacement} { // each may be blank
		if !o.Given() {
			o.Required("-")
		}
	}
	columns := slices.Clone(f.columns)
	for _, name := range names {
		if i := b.column(f, field.Place, name); i >= 0 {
			replaced, err := zeta.Replace(flinksql.Pos(pattern.Place), columns[i].Value, pattern.Value, replacement.Value, isRegex, first.Bool(false))
			if b.job.check(field.Place, err) {
				columns[i].Value = replaced
			}
		}
	}
	return f.with(columns)
}
