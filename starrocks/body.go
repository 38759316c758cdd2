package starrocks

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fold"
)

const (
	// opColumn is 0 for an upsert and 1 for a delete.
	opColumn = "__op"
	// bodyChunkBytes is how much of a body is in memory at a time.
	bodyChunkBytes = 64 << 10
)

// body is what one load sends. It is encoded as it is read, any number of times.
type body struct {
	binding *binding
	changes *cdc.Changes
	rows    []int32
	json    bool
	fields  []field
	// expressions fill the columns whose fields are temporaries.
	expressions []string
}

// field is one value of each row of a body.
type field struct {
	name string
	// value spells the row of an upsert.
	value celltext.Appender
	// inDelete, unless nil, is sent for a delete in place of the value.
	inDelete []byte
}

func newBody(b *binding, changes *cdc.Changes, json bool) (*body, error) {
	if err := checkValues(b, changes); err != nil {
		return nil, err
	}
	body := &body{binding: b, changes: changes, rows: rowsToSend(b, changes), json: json || !fitsCSV(b, changes)}
	format := csvFormat
	if body.json {
		format = jsonFormat
	}
	for i, target := range b.columns {
		f := field{name: target.name, value: format.value(b.source.Columns[i].Type, target.columnType, changes.Record.Column(i))}
		if b.keyed() && !slices.Contains(b.key, i) {
			f.inDelete = format.inDelete(target)
		}
		// A JSON body cannot carry bytes, nor tell JSON's null from NULL. Text and an expression can.
		if function, ok := map[string]string{"VARBINARY": "to_binary(%s,'hex')", "JSON": "parse_json(%s)"}[target.columnType.name]; ok {
			f.name = fmt.Sprintf("%stext_%d", cdc.MetadataPrefix, i)
			body.expressions = append(body.expressions, quote(target.name)+"="+fmt.Sprintf(function, quote(f.name)))
		}
		body.fields = append(body.fields, f)
	}
	for _, column := range b.origins {
		body.fields = append(body.fields, field{name: column.Name, value: format.token(func(dst []byte, row int) []byte {
			return column.appendText(dst, changes.Kinds[row], &changes.Origins[row])
		})})
	}
	if b.keyed() {
		body.fields = append(body.fields, field{
			name: opColumn, value: func(dst []byte, _ int) []byte { return append(dst, '0') }, inDelete: []byte{'1'},
		})
	}
	return body, nil
}

// header returns the headers that describe the body. Without strict mode the server stores NULL for
// what it cannot read, and reports success.
func (b *body) header() map[string]string {
	var columns []string
	for _, f := range b.fields {
		columns = append(columns, quote(f.name))
	}
	header := map[string]string{
		"columns": strings.Join(append(columns, b.expressions...), ","), "strict_mode": "true", "max_filter_ratio": "0", "timezone": "UTC",
	}
	if b.json {
		header["format"], header["strip_outer_array"], header["ignore_json_size"] = "json", "true", "true"
	} else {
		header["format"], header["column_separator"], header["row_delimiter"] = "csv", `\x01`, `\x02`
	}
	return header
}

// checkLoaded compares the server's count of rows with what was sent.
func (b *body) checkLoaded(r *reply) error {
	if r.NumberLoadedRows != nil && *r.NumberLoadedRows != int64(len(b.rows)) {
		return fmt.Errorf("StarRocks took %d rows of %d", *r.NumberLoadedRows, len(b.rows))
	}
	return nil
}

// describe names the messages in the body, for an error that the server cannot pin on one of them.
func (b *body) describe() string {
	first, last := &b.changes.Origins[0], &b.changes.Origins[len(b.changes.Origins)-1]
	if first.Partition == last.Partition && first.Position == last.Position {
		return first.Partition.Locate(first.Position)
	}
	return fmt.Sprintf("from %s to %s", first.Partition.Locate(first.Position), last.Partition.Locate(last.Position))
}

// blameLongestKey finds a message to name, since the limit on keys is a setting of the server.
func (b *body) blameLongestKey(cause error) error {
	var names []string
	var text []byte
	lengths := make([]int, len(b.changes.Kinds))
	for n, i := range b.binding.key {
		names = append(names, b.binding.columns[i].name)
		if !b.binding.columns[i].columnType.isText() {
			continue // its width is fixed
		}
		spell := celltext.Plain(b.binding.source.Columns[i].Type, b.changes.Record.Column(i))
		for row := range lengths {
			text = spell(text[:0], row)
			if lengths[row] += len(text); n < len(b.binding.key)-1 {
				lengths[row] += bytes.Count(text, []byte{0}) // the server escapes NUL in all but the last part
			}
		}
	}
	return b.changes.Blame(slices.Index(lengths, slices.Max(lengths)), strings.Join(names, ", "),
		fmt.Errorf("StarRocks table %s: %w; raise the BE's primary_key_limit_size", b.binding.name, cause))
}

func (b *body) open() io.Reader {
	r := &bodyReader{body: b, buffer: make([]byte, 0, 2*bodyChunkBytes)}
	for _, f := range b.fields {
		r.keys = append(r.keys, append(celltext.AppendJSONString([]byte(","), f.name), ':'))
	}
	r.keys[0][0] = '{'
	return r
}

type bodyReader struct {
	*body
	// keys holds the text before each field in JSON.
	keys           [][]byte
	next           int
	buffer, unread []byte
}

func (r *bodyReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next == len(r.rows) {
			return 0, io.EOF
		}
		for r.buffer = r.buffer[:0]; len(r.buffer) < bodyChunkBytes && r.next < len(r.rows); r.next++ {
			r.buffer = r.appendRow(r.buffer)
		}
		r.unread = r.buffer
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *bodyReader) appendRow(dst []byte) []byte {
	if r.json && r.next == 0 {
		dst = append(dst, '[')
	}
	row := int(r.rows[r.next])
	deletes := r.changes.Kinds[row].Retracts()
	for i := range r.fields {
		f := &r.fields[i]
		if r.json {
			dst = append(dst, r.keys[i]...)
		} else if i > 0 {
			dst = append(dst, csvSeparator)
		}
		if deletes && f.inDelete != nil {
			dst = append(dst, f.inDelete...)
		} else {
			dst = f.value(dst, row)
		}
	}
	switch {
	case !r.json:
		return append(dst, csvDelimiter)
	case r.next == len(r.rows)-1:
		return append(dst, "}]"...)
	}
	return append(dst, "},"...)
}

// rowsToSend returns one row per key for a primary-key table, because some versions lose an upsert that
// follows a delete in the same load, and every row for an append-only one.
func rowsToSend(b *binding, changes *cdc.Changes) []int32 {
	if b.keyed() {
		return fold.LastPerKey(changes, b.key)
	}
	rows := make([]int32, len(changes.Kinds))
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
