// Package csvrows reads CSV records as rows to insert.
package csvrows

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/internal/celltext"
	"sidereal/internal/secret"
)

// Options say how CSV is written. What they leave out is taken from the first record.
type Options struct {
	// Delimiter is 0 where unknown.
	Delimiter rune
	// Header says whether a file, or a message from elsewhere, starts with the columns' names.
	Header *bool
	// Null, unless empty, is the text that stands for NULL.
	Null string
}

// New returns the format.
func New(a *assemble.Assembler, options Options) assemble.Format {
	return &format{Assembler: a, Options: options, buffered: bufio.NewReader(nil)}
}

type format struct {
	*assemble.Assembler
	Options
	text     bytes.Reader
	buffered *bufio.Reader
	row      []byte
	// last is the dialect of the file with this first record and table.
	last   dialect
	first  string
	source *assemble.Source
}

// dialect is what the first record has shown.
type dialect struct {
	delimiter rune
	names     []string
	hasHeader bool
	// named counts the declared columns that the first record names, and unnamed is one of the others.
	named   int
	unnamed string
}

func (f *format) Read(m *cdc.Message) error {
	text := bytes.TrimPrefix(m.Value, []byte("\uFEFF"))
	if len(bytes.Trim(text, "\r\n")) == 0 {
		return nil
	}
	source, err := f.Source(m, assemble.Name{})
	if err != nil || source.Skip {
		return err
	}
	first := m.Properties[cdc.FirstRecordProperty]
	d, err := f.dialectFor(first, text, source)
	if err != nil {
		return err
	}
	records := f.records(text, d.delimiter)
	for n := 0; ; n++ {
		record, err := records.Read()
		switch {
		case errors.Is(err, io.EOF) && n == 1 && d.hasHeader && !m.Partition.File && f.Header == nil && source.Columns == nil:
			return errors.New("the message is one record, and nothing names its fields; list them in order under `columns`")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("not CSV with the delimiter %q (%w): %q", d.delimiter, errors.Unwrap(err), jsonvalue.Excerpt(text))
		case n == 0 && d.hasHeader && first == "":
		case len(record) != len(d.names):
			return fmt.Errorf("the record has %d fields, split at %q, but there are %d columns; see `columns` and `source.csv.delimiter`: %q",
				len(record), d.delimiter, len(d.names), jsonvalue.Excerpt(text))
		default:
			e := assemble.Event{Op: assemble.Insert, New: assemble.Row{Text: f.object(d.names, record)}, Traits: assemble.EmptyIsNull | assemble.DecimalsAsText}
			if _, err := f.Add(m, &e); err != nil {
				return err
			}
		}
	}
}

func (f *format) records(text []byte, delimiter rune) *csv.Reader {
	f.text.Reset(text)
	f.buffered.Reset(&f.text)
	reader := csv.NewReader(f.buffered)
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	return reader
}

func (f *format) object(names, record []string) []byte {
	f.row = f.row[:0]
	for i, value := range record {
		if f.row = append(celltext.AppendJSONString(append(f.row, ','), names[i]), ':'); value == f.Null && value != "" {
			f.row = append(f.row, "null"...)
		} else {
			f.row = celltext.AppendJSONString(f.row, value)
		}
	}
	f.row[0] = '{'
	f.row = append(f.row, '}')
	return f.row
}

func (f *format) dialectFor(first string, text []byte, source *assemble.Source) (_ dialect, err error) {
	if first == "" {
		return f.sniff(text, source)
	}
	if source != f.source || first != f.first {
		f.source = nil
		if f.last, err = f.sniff([]byte(first), source); err != nil {
			return dialect{}, err
		}
		f.source, f.first = source, first
	}
	return f.last, nil
}

// sniff tries each usual delimiter on the first record. Only one may fit.
func (f *format) sniff(text []byte, source *assemble.Source) (dialect, error) {
	if len(text) == len("sep=;") && bytes.HasPrefix(text, []byte("sep=")) {
		return dialect{}, fmt.Errorf("the line %q is a note for Excel, and no record; remove it", text)
	}
	delimiters := []rune{',', ';', '\t', '|'}
	if f.Delimiter != 0 {
		delimiters = []rune{f.Delimiter}
	}
	columns := source.Columns
	if f.Key != nil {
		columns = source.ColumnsBut(f.Key.Names)
	}
	var fitting []dialect
	var fallback dialect
	for i, delimiter := range delimiters {
		record, err := f.records(text, delimiter).Read()
		d := f.interpret(record, delimiter, source, columns)
		if i == 0 || d.named > fallback.named {
			fallback = d
		}
		if err == nil && len(record) > 1 && len(record) == len(d.names) {
			fitting = append(fitting, d)
		}
	}
	switch {
	case len(fitting) > 1:
		return dialect{}, fmt.Errorf("the fields could be split at %q or at %q; set `source.csv.delimiter`: %q",
			fitting[0].delimiter, fitting[1].delimiter, jsonvalue.Excerpt(text))
	case len(fitting) == 1:
		fallback = fitting[0]
	}
	return fallback, checkNames(fallback, columns, f.Header == nil)
}

// interpret takes a record for a header if nothing else names the columns, or if it has all the declared ones.
func (f *format) interpret(record []string, delimiter rune, source *assemble.Source, columns []cdc.Column) dialect {
	d := dialect{delimiter: delimiter}
	for _, name := range record {
		d.names = append(d.names, source.Renamed(strings.TrimSpace(name)))
	}
	for _, column := range columns {
		if slices.ContainsFunc(d.names, func(name string) bool { return strings.EqualFold(name, column.Name) }) {
			d.named++
		} else if d.unnamed == "" {
			d.unnamed = column.Name
		}
	}
	if d.hasHeader = columns == nil || d.named > 0 && d.unnamed == ""; f.Header != nil {
		d.hasHeader = *f.Header
	}
	if !d.hasHeader {
		d.names = nil
		for _, column := range columns {
			d.names = append(d.names, column.Name)
		}
	}
	return d
}

func checkNames(d dialect, columns []cdc.Column, guessed bool) error {
	if !d.hasHeader && columns == nil {
		return errors.New("nothing names the fields; list them in order under `columns`")
	}
	// A record that names half the columns is a header, which must not be loaded as a row.
	if d.unnamed != "" && (d.hasHeader || guessed && 2*d.named >= len(columns)) {
		return fmt.Errorf("the header lacks the column %s; correct `columns`, or set `source.csv.header: false` if it is a row", d.unnamed)
	}
	for i, name := range d.names {
		if columns == nil && name == "" {
			return fmt.Errorf("field %d of the first record is empty, so it names no column; remove what stands above the header, "+
				"or list the columns to read under `columns`", i+1)
		} else if columns == nil && guessed && strings.Trim(name, "0123456789.-") == "" {
			return fmt.Errorf("the first record has the field %q, so it is no header; list the fields in order under `columns`", secret.Value(name))
		}
	}
	return nil
}
