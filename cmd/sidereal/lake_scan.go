package main

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

type lakeScan struct {
	warehouse lakehouse.Config
	options   lakehouse.ScanOptions
	output    string
	limit     int64
}

func newLakeScanCommand() *cobra.Command {
	var scan lakeScan
	command := &cobra.Command{
		Use:   "scan --url URL [flags] DB.TABLE",
		Short: "Print the rows of a lake table",
		Long: `Print the rows of a lake table, in the order in which they were committed.

The filter is an SQL predicate: =, <>, <, <=, >, >=, IS [NOT] NULL, [NOT] IN and
[NOT] BETWEEN, joined by AND, OR, NOT and parentheses. Values are written as they
print, in single quotes unless they are numbers or booleans.

S3 keys come from the AWS environment, such as AWS_ACCESS_KEY_ID and
AWS_SECRET_ACCESS_KEY.`,
		Example: `  sidereal lake scan --url ./lake shop.orders_changelog
  sidereal lake scan --url s3://lake/warehouse --output jsonl shop.orders_changelog
  sidereal lake scan --url ./lake --columns id,total,_cdc_kind --limit 20 \
    --filter "total >= 100 AND placed > '2024-02-29 12:00:00'" shop.orders_changelog`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fault.Setupf("name one table, as in shop.orders_changelog")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return scan.run(cmd, args[0]) },
	}
	flags := command.Flags()
	flags.StringVar(&scan.warehouse.URL, "url", "", "the warehouse: a directory or s3://bucket/prefix")
	flags.StringVar(&scan.warehouse.S3.Endpoint, "s3-endpoint", "", "the URL of an S3 server other than AWS (default $AWS_ENDPOINT_URL)")
	flags.StringVar(&scan.warehouse.S3.Region, "s3-region", "", "the bucket's region (default $AWS_REGION, or us-east-1)")
	flags.StringSliceVar(&scan.options.Columns, "columns", nil, "the columns to print, separated by commas (default all)")
	flags.StringVar(&scan.options.Filter, "filter", "", "print only the rows for which this SQL predicate is true")
	flags.StringVar(&scan.output, "output", "table", "table, or jsonl for a JSON object per row")
	flags.Int64Var(&scan.limit, "limit", 0, "stop after this many rows (default no limit)")
	return command
}

func (s *lakeScan) run(cmd *cobra.Command, name string) error {
	printRows := map[string]scanPrinter{"table": printScanTable, "jsonl": printScanJSON}[s.output]
	database, table, qualified := strings.Cut(name, ".")
	switch {
	case s.warehouse.URL == "":
		return fault.Setupf("--url is required: the warehouse's directory or s3://bucket/prefix")
	case !qualified:
		return fault.Setupf("%q has no database; write DB.TABLE, as in shop.orders_changelog", name)
	case printRows == nil:
		return fault.Setupf("--output is %q; use table or jsonl", s.output)
	case s.limit < 0:
		return fault.Setupf("--limit is %d; it cannot be negative", s.limit)
	}
	for i, column := range s.options.Columns {
		s.options.Columns[i] = strings.TrimSpace(column)
	}
	warehouse, err := lakehouse.Open(cmd.Context(), s.warehouse)
	if err != nil {
		return err
	}
	columns, records, err := warehouse.Scan(cmd.Context(), database, table, s.options)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("limit") {
		records = firstScanRows(records, s.limit)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	err = printRows(out, columns, records)
	if flushErr := out.Flush(); err == nil {
		return flushErr
	}
	return err
}

type (
	scanRecords = iter.Seq2[arrow.RecordBatch, error]
	scanPrinter func(out io.Writer, columns []cdc.Column, records scanRecords) error
)

// firstScanRows reads no further than the limit needs.
func firstScanRows(records scanRecords, limit int64) scanRecords {
	return func(yield func(arrow.RecordBatch, error) bool) {
		if limit == 0 {
			return
		}
		for record, err := range records {
			if err == nil {
				record = record.NewSlice(0, min(limit, record.NumRows()))
				limit -= record.NumRows()
			}
			if !yield(record, err) || limit == 0 {
				return
			}
		}
	}
}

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
