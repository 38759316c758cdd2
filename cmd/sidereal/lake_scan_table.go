package main

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

func printScanTable(out io.Writer, columns []cdc.Column, records scanRecords) error {
	table := scanTable{out: out, widths: make([]int, len(columns))}
	header := make([]string, len(columns))
	for i, column := range columns {
		header[i] = printableCell([]byte(column.Name))
	}
	table.add(header)
	var text []byte
	for record, err := range records {
		if err != nil {
			// The scan's error says more than a failure to print the rows before it.
			_ = table.flush()
			return err
		}
		cells := make([]celltext.Appender, len(columns))
		for i, column := range columns {
			cells[i] = celltext.OrNull(record.Column(i), "NULL", celltext.Plain(column.Type, record.Column(i)))
		}
		for row := range int(record.NumRows()) {
			line := make([]string, len(cells))
			for i, cell := range cells {
				text = cell(text[:0], row)
				line[i] = printableCell(text)
			}
			if table.add(line); len(table.lines) >= scanTableLines || table.bytes >= scanTableBytes {
				if err := table.flush(); err != nil {
					return err
				}
			}
		}
	}
	return table.flush()
}

const (
	// A table is printed in blocks of this many lines or bytes. A column never narrows again.
	scanTableLines = 1000
	scanTableBytes = 1 << 20
	// scanTableWidth is the most that a column is padded to. Longer values are printed whole.
	scanTableWidth = 80
)

// scanTable aligns lines of cells without holding them all.
type scanTable struct {
	out    io.Writer
	widths []int
	lines  [][]string
	bytes  int
}

func (t *scanTable) add(line []string) {
	for i, cell := range line {
		t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(cell), scanTableWidth))
		t.bytes += len(cell)
	}
	t.lines = append(t.lines, line)
}

func (t *scanTable) flush() error {
	var text bytes.Buffer
	for _, line := range t.lines {
		last := len(line) - 1
		for i, cell := range line[:last] {
			text.WriteString(cell)
			text.WriteString(strings.Repeat(" ", 2+max(t.widths[i]-utf8.RuneCountInString(cell), 0)))
		}
		text.WriteString(line[last] + "\n")
	}
	t.lines, t.bytes = t.lines[:0], 0
	_, err := text.WriteTo(t.out)
	return err
}

// printableCell quotes text whose control characters would break the line or drive the terminal.
func printableCell(text []byte) string {
	if bytes.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(string(text))
	}
	return string(text)
}
