package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"sidereal/internal/fault"
)

// listingFlags choose between a table for people and a JSON object per line.
type listingFlags struct {
	output string
	json   bool
}

func (f *listingFlags) register(command *cobra.Command, item string) {
	command.Flags().StringVar(&f.output, "output", "table", "table, or jsonl for a JSON object per "+item)
	command.Flags().BoolVar(&f.json, "json", false, "the same as --output jsonl")
}

func (f *listingFlags) check() error {
	switch strings.ToLower(f.output) {
	case "jsonl", "json":
		f.json = true
	case "table":
	default:
		return fault.Setupf("--output is %q; use table or jsonl", f.output)
	}
	return nil
}

type alignment bool

const leftAligned, rightAligned alignment = false, true

type listingColumn[Row any] struct {
	title     string
	alignment alignment
	cell      func(Row) string
}

func printListing[Row any](to io.Writer, flags listingFlags, columns []listingColumn[Row], rows []Row) error {
	out := bufio.NewWriter(to)
	if flags.json {
		encoder := json.NewEncoder(out)
		for _, row := range rows {
			if err := encoder.Encode(row); err != nil {
				return err
			}
		}
		return out.Flush()
	}
	lines := make([]string, 1+len(rows))
	for _, column := range columns {
		cells, width := []string{column.title}, len(column.title)
		for _, row := range rows {
			cell := printableCell([]byte(column.cell(row)))
			cells, width = append(cells, cell), max(width, utf8.RuneCountInString(cell))
		}
		if column.alignment == leftAligned {
			width = -width
		}
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("%*s  ", width, cell)
		}
	}
	for _, line := range lines {
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
	return out.Flush()
}
