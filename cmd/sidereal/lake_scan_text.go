package main

import (
	"bytes"
	"io"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

func printScanJSON(out io.Writer, columns []cdc.Column, records scanRecords) error {
	var line []byte
	for record, err := range records {
		if err != nil {
			return err
		}
		object := celltext.Object(columns, record)
		for row := range int(record.NumRows()) {
			line = append(object(line[:0], row), '\n')
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
	}
	return nil
}

// csvSpecials are the characters that a CSV field can hold only within quotes.
const csvSpecials = ",\"\r\n"

// csvPrinter writes NULL as its text without quotes. Package csv cannot quote a value that equals it.
type csvPrinter struct{ null string }

func (p csvPrinter) print(out io.Writer, columns []cdc.Column, records scanRecords) error {
	var line, text []byte
	writeLine := func() error {
		line[len(line)-1] = '\n'
		_, err := out.Write(line)
		line = line[:0]
		return err
	}
	for _, column := range columns {
		line = append(p.appendValue(line, []byte(column.Name)), ',')
	}
	if err := writeLine(); err != nil {
		return err
	}
	cells := make([]celltext.Appender, len(columns))
	for record, err := range records {
		if err != nil {
			return err
		}
		for i, column := range columns {
			plain := celltext.Plain(column.Type, record.Column(i))
			cells[i] = celltext.OrNull(record.Column(i), p.null, func(line []byte, row int) []byte {
				text = plain(text[:0], row)
				return p.appendValue(line, text)
			})
		}
		for row := range int(record.NumRows()) {
			for _, cell := range cells {
				line = append(cell(line, row), ',')
			}
			if err := writeLine(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p csvPrinter) appendValue(line, text []byte) []byte {
	// Some readers trim fields, and Postgres ends its input at \. on a line of its own.
	if len(text) > 0 && string(text) != p.null && string(text) != `\.` &&
		!bytes.ContainsAny(text, csvSpecials) && len(bytes.TrimSpace(text)) == len(text) {
		return append(line, text...)
	}
	line = append(line, '"')
	for _, b := range text {
		if line = append(line, b); b == '"' {
			line = append(line, b)
		}
	}
	return append(line, '"')
}
