package starrocks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fold"
)

// opColumn is 0 for an upsert and 1 for a delete.
const opColumn = "__op"

// body is what one load sends. It can be written any number of times.
type body struct {
	*part
	*content
	catalog *catalog
	format  format
	fields  []field
	// mappings fill the columns that have no field of their own.
	mappings []string
}

// field is one value of each row of a body.
type field struct {
	name string
	// column is the source's, or -1.
	column int
	// value spells a row of the batch.
	value celltext.Appender
	// fixed, unless nil for an op's action, is sent in place of the value.
	fixed [fold.Mark + 1][]byte
}

// textLoaders has the types that travel as text, and the expressions that read it. A JSON body cannot carry
// bytes, nor tell JSON's null from NULL.
var textLoaders = map[string]string{"VARBINARY": "to_binary(%s,'hex')", "JSON": "parse_json(%s)"}

func newBody(c *catalog, p *part, content *content) *body {
	b := &body{part: p, content: content, catalog: c, format: csvFormat}
	if c.JSON || content.reads || content.sweeps || !b.fitsCSV() {
		b.format = jsonFormat
	}
	for i := range p.columns {
		if !content.omits(i) {
			b.addColumn(i)
		}
	}
	for _, e := range p.expressions {
		if !slices.ContainsFunc(e.inputs, content.omits) {
			b.mappings = append(b.mappings, e.mapping)
		}
	}
	for _, column := range p.origins {
		b.fields = append(b.fields, field{name: column.Name, column: -1, value: b.format.token(func(dst []byte, row int) []byte {
			return column.appendText(dst, p.changes.Kinds[row], &p.changes.Origins[row])
		})})
	}
	if p.unchanged != "" && len(p.changes.Partials) > 0 {
		b.fields = append(b.fields, field{name: p.unchanged, column: -1, value: b.unchangedNames()})
	}
	if p.deleted != "" {
		b.addFlag(p.deleted, fold.Mark)
	}
	if p.keyed() {
		b.addFlag(opColumn, fold.Delete)
	}
	return b
}

func (b *body) addColumn(i int) {
	target := b.columns[i]
	f := field{name: target.name, column: i, value: b.format.column(b.source.Columns[i].Type, target, b.changes.Record.Column(i))}
	if !target.isKey {
		f.fixed[fold.Delete] = b.format.inDelete(target)
	}
	if loader, asText := textLoaders[target.columnType.name]; asText && !target.replaced {
		if !target.isInput {
			f.name = fmt.Sprintf("%stext_%d", cdc.MetadataPrefix, i)
		}
		b.mappings = append(b.mappings, quote(target.name)+"="+fmt.Sprintf(loader, quote(f.name)))
	}
	b.fields = append(b.fields, f)
}

// addFlag adds a field that is 1 for one action, and 0 for the others.
func (b *body) addFlag(name string, action fold.Action) {
	f := field{name: name, column: -1}
	for i := range f.fixed {
		f.fixed[i] = []byte{'0'}
	}
	f.fixed[action] = []byte{'1'}
	b.fields = append(b.fields, f)
}

func (b *body) unchangedNames() celltext.Appender {
	names := b.format.text(func(dst []byte, row int) []byte {
		separator := byte('[')
		for _, column := range unchangedIn(b.changes, row) {
			dst, separator = celltext.AppendJSONString(append(dst, separator), b.columns[column].name), ','
		}
		return append(dst, ']')
	})
	return func(dst []byte, row int) []byte {
		if len(unchangedIn(b.changes, row)) == 0 {
			return append(dst, b.format.null...)
		}
		return names(dst, row)
	}
}

// header returns the headers that describe the body. Without strict mode the server stores NULL for
// what it cannot read, and reports success.
func (b *body) header() map[string]string {
	var columns []string
	for _, f := range b.fields {
		columns = append(columns, quote(f.name))
	}
	header := map[string]string{
		"columns": strings.Join(append(columns, b.mappings...), ","), "strict_mode": "true", "max_filter_ratio": "0",
	}
	if zone := cmp.Or(b.catalog.TimeZone, "UTC"); zone != ServerZone {
		header["timezone"] = zone
	}
	if b.partial {
		header["partial_update"], header["partial_update_mode"] = "true", "row"
	}
	if b.format.isJSON {
		header["format"], header["strip_outer_array"], header["ignore_json_size"] = "json", "true", "true"
	} else {
		header["format"], header["column_separator"], header["row_delimiter"] = "csv", `\x01`, `\x02`
	}
	return header
}
