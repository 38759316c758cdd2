package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/progress"
	"sidereal/lakehouse"
)

type lakeScan struct {
	lakeFlags
	options                  lakehouse.ScanOptions
	output, file, null, asOf string
	limit                    int64
	quiet                    bool
}

var (
	errInterrupted = errors.New("interrupted")

	scanFormats = []string{"table", "jsonl", "csv", "parquet", "arrow"}
	// scanFormatOfFile gives the format that a file name's extension stands for.
	scanFormatOfFile = map[string]string{
		".txt": "table", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet", ".arrows": "arrow", ".arrow": "arrow",
	}
)

func newLakeScanCommand() *cobra.Command {
	var scan lakeScan
	command := &cobra.Command{
		Use:   "scan --url URL [flags] DB.TABLE",
		Short: "Print the rows of a lake table, or save them to a file",
		Long: `Print the rows of a lake table, in the order in which they were committed.

The filter is an SQL predicate: =, <>, <, <=, >, >=, IS [NOT] NULL, [NOT] IN and
[NOT] BETWEEN, joined by AND, OR, NOT and parentheses. Values are written as they
print, in single quotes unless they are numbers or booleans.

--as-of and --snapshot read the table as it was, with the columns that it had then.
"sidereal lake snapshots" lists how far back that goes.

CSV has a header. NULL is an empty field, and the empty string is "". The format
arrow is an Arrow IPC stream.

S3 keys come from --config, or from the AWS environment, such as AWS_ACCESS_KEY_ID
and AWS_SECRET_ACCESS_KEY.`,
		Example: `  sidereal lake scan --url ./lake shop.orders
  sidereal lake scan --url s3://lake/warehouse --output jsonl shop.orders_changelog
  sidereal lake scan --config pipeline.yaml --as-of 2h --file orders.parquet orders
  sidereal lake scan --url ./lake --columns id,total,_cdc_kind --limit 20 \
    --filter "total >= 100 AND placed > '2024-02-29 12:00:00'" shop.orders_changelog`,
		Args: oneLakeTable,
		RunE: func(cmd *cobra.Command, args []string) error { return scan.run(cmd, args[0]) },
	}
	scan.register(command)
	flags := command.Flags()
	flags.StringSliceVar(&scan.options.Columns, "columns", nil, "the columns to print, separated by commas (default all)")
	flags.StringVar(&scan.options.Filter, "filter", "", "print only the rows for which this SQL predicate is true")
	flags.Int64Var(&scan.limit, "limit", 0, "stop after this many rows (default no limit)")
	flags.StringVar(&scan.asOf, "as-of", "", "read the table as of a time, such as 2026-03-01T08:00:00Z, or as it was 90m or 2h ago")
	flags.Int64Var(&scan.options.Snapshot, "snapshot", 0, "read the snapshot with this id")
	flags.StringVar(&scan.output, "output", "", "table, jsonl, csv, parquet or arrow (default by the extension of --file, or table)")
	flags.StringVar(&scan.file, "file", "", "write to this file, which appears or is replaced only once it is complete")
	flags.StringVar(&scan.null, "null", "", `what CSV has for NULL, such as \N (default an empty field)`)
	flags.BoolVarP(&scan.quiet, "quiet", "q", false, "show no progress on standard error")
	return command
}

func oneLakeTable(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fault.Setupf("name one table, as in shop.orders_changelog")
	}
	return nil
}

func (s *lakeScan) run(cmd *cobra.Command, name string) error {
	database, table, err := s.table(name)
	if err != nil {
		return err
	}
	printRows, err := s.printer()
	if err != nil {
		return err
	}
	if err := s.readOptions(cmd.Flags().Changed); err != nil {
		return err
	}
	to, err := openDestination(cmd.OutOrStdout(), s.file)
	if err != nil {
		return err
	}
	defer to.abandon()
	if (s.output == "parquet" || s.output == "arrow") && isTerminal(to.out) {
		return fault.Setupf("%s is binary, and is not written to a terminal; give --file, or redirect the output", s.output)
	}
	display := newDisplay(cmd)
	meter := display.Meter(newLogger(cmd, slog.LevelInfo), "scanning")
	defer meter.End()
	if !s.quiet {
		s.options.Progress = func(at lakehouse.ScanProgress) { meter.Show(progress.Count{Done: at.Done, Total: at.Rows}) }
	}
	warehouse, err := s.open(cmd.Context())
	if err != nil {
		return err
	}
	defer warehouse.Close()
	columns, records, err := warehouse.Scan(cmd.Context(), database, table, s.options)
	if err == nil {
		if cmd.Flags().Changed("limit") {
			records = firstScanRows(records, s.limit)
		}
		out := bufio.NewWriterSize(display.Yielding(to, to.out), 64<<10)
		err = to.finish(errors.Join(printRows(out, columns, flushingAfterEach(records, out)), out.Flush()))
	}
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}

// printer settles the output's format.
func (s *lakeScan) printer() (scanPrinter, error) {
	ofFile := func(name string) string { return scanFormatOfFile[strings.ToLower(filepath.Ext(name))] }
	if s.output == "" && (s.file == "" || s.file == "-") {
		s.output = "table"
	} else if s.output == "" {
		if s.output = ofFile(s.file); s.output == "" {
			return nil, fault.Setupf("the name of --file %s does not tell its format; give --output table, jsonl, csv, parquet or arrow", s.file)
		}
	}
	given := s.output
	s.output = strings.ToLower(given)
	printRows := map[string]scanPrinter{
		"table": printScanTable, "jsonl": printScanJSON, "csv": csvPrinter{s.null}.print, "parquet": printScanParquet, "arrow": printScanArrow,
	}[s.output]
	switch {
	case printRows == nil && ofFile(given) != "":
		return nil, fault.Setupf("--output takes a format; to write a file, give --file %s", given)
	case printRows == nil:
		return nil, fault.Setupf("--output is %q; use table, jsonl, csv, parquet or arrow", given)
	case s.null != "" && s.output != "csv":
		return nil, fault.Setupf("--null is only for --output csv")
	case strings.ContainsAny(s.null, csvSpecials):
		return nil, fault.Setupf("--null is %q; it cannot have a comma, a double quote or a line break", s.null)
	}
	return printRows, nil
}

// readOptions checks and completes the scan's options.
func (s *lakeScan) readOptions(given func(flag string) bool) (err error) {
	for i, column := range s.options.Columns {
		s.options.Columns[i] = strings.TrimSpace(column)
	}
	switch {
	case s.limit < 0:
		return fault.Setupf("--limit is %d; it cannot be negative", s.limit)
	case given("file") && s.file == "":
		return fault.Setupf("--file is empty; give a path, or leave it out for standard output")
	case given("as-of") && given("snapshot"):
		return fault.Setupf("give --as-of or --snapshot, not both")
	case given("snapshot") && s.options.Snapshot == 0:
		return fault.Setupf("--snapshot is 0; give an id that `sidereal lake snapshots` lists")
	case given("as-of"):
		s.options.AsOf, err = parseMoment("as-of", s.asOf)
	}
	return err
}

// parseMoment reads the value of a flag that takes a time, or how long ago that was.
func parseMoment(flag, text string) (time.Time, error) {
	if start, err := config.ParseStart(text); err == nil && !start.Time.IsZero() {
		return start.Time, nil
	}
	if age, err := config.ParseAge(strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(text), "ago"), "-")); err == nil {
		return time.Now().Add(-age), nil
	}
	return time.Time{}, fault.Setupf("--%s is %q; give a time with its zone, as in 2026-03-01T08:00:00Z or 2026-03-01T09:00:00+01:00, "+
		"or how long ago, as in 90m or 2d", flag, text)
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

// flushingAfterEach shows the rows that were found while the scan looks for more.
func flushingAfterEach(records scanRecords, out *bufio.Writer) scanRecords {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for record, err := range records {
			if !yield(record, err) {
				return
			}
			if err := out.Flush(); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}
