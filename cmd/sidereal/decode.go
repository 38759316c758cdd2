package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/internal/flinksql"
	"sidereal/internal/fold"
	"sidereal/internal/plan"
)

// decodeChunkBytes is how much is decoded before it is printed.
const decodeChunkBytes = 1 << 20

type decodeFlags struct {
	format, columns string
	key             []string
	encodings       map[string]string
	final           bool
}

func newDecodeCommand() *cobra.Command {
	var flags decodeFlags
	command := &cobra.Command{
		Use:   "decode --format FORMAT [flags] FILE...",
		Short: "Show what files of messages decode to",
		Long: `Print a JSON line {"kind":"+I","row":{…}} for each change in files of messages,
each on a line or pretty-printed, or with --final the rows that remain. "-" is
standard input. Decimals, times and bytes (in base64) print as strings.`,
		Example: `  sidereal decode --format debezium-json examples/orders.jsonl
  sidereal decode --format debezium-json --columns 'id INT, name STRING' --key id --final bare.jsonl`,
		Args: atLeastOne("a file of messages, or - for standard input"),
		RunE: flags.run,
	}
	set := command.Flags()
	set.StringVar(&flags.format, "format", "", "the messages' format: "+strings.Join(plan.FormatNames(), ", "))
	set.StringVar(&flags.columns, "columns", "", "the columns and their types, where the messages have no schema")
	set.StringSliceVar(&flags.key, "key", nil, "the key columns, separated by commas")
	set.StringToStringVar(&flags.encodings, "encodings", nil, "how columns are written where no schema says, as in `placed=microseconds,total=text`")
	set.BoolVar(&flags.final, "final", false, "print the rows that remain after all changes; needs --key")
	return command
}

func (f *decodeFlags) newDecoder() (cdc.Decoder, error) {
	newDecoder := plan.Formats[strings.ToLower(f.format)]
	if newDecoder == nil {
		return nil, fault.Setupf("--format must be one of %s", strings.Join(plan.FormatNames(), ", "))
	}
	if f.final && len(f.key) == 0 {
		return nil, fault.Setupf("--final needs --key, to tell which row a change belongs to")
	}
	rule := plan.Table{Match: "*"}
	for _, name := range f.key {
		rule.Key = append(rule.Key, strings.TrimSpace(name))
	}
	if f.columns != "" {
		var err error
		if rule.Columns, err = flinksql.ParseColumns(f.columns); err != nil {
			return nil, fault.Setupf("--columns: %w", err)
		}
	}
	if err := errors.Join(rule.CheckKey(), rule.SetEncodings(f.encodings)); err != nil {
		return nil, fault.Setup(err)
	}
	return newDecoder(func(source cdc.SourceTable) (cdc.Route, error) {
		// Events that do not name their table are named after their file, and belong together all the same.
		if rule.Name = source.String(); source.Database == "" {
			rule.Name = "input"
		}
		return rule.Route, nil
	}), nil
}

func (f *decodeFlags) run(cmd *cobra.Command, paths []string) error {
	decoder, err := f.newDecoder()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	var remaining finalRows
	emit := func(changes *cdc.Changes) { printChanges(out, changes) }
	if f.final {
		emit = remaining.apply
	}
	// What came before a bad message is printed too, as a sink would hold it.
	err = decodeFiles(cmd.Context(), paths, decoder, emit)
	for _, row := range remaining.rows {
		_, _ = out.Write(row) // Flush reports it
	}
	return errors.Join(err, out.Flush())
}

// decodeFiles emits the changes in the order of their messages.
func decodeFiles(ctx context.Context, paths []string, decoder cdc.Decoder, emit func(*cdc.Changes)) error {
	reader := ingest.NewFiles(ingest.FileConfig{}).NewReader()
	defer reader.Close()
	for _, path := range paths {
		if err := reader.Add(ctx, cdc.Range{Partition: &cdc.Partition{Name: path, Topic: path, Number: -1, File: true}}); err != nil {
			return err
		}
	}
	flush := func() {
		for _, changes := range decoder.Flush() {
			emit(changes)
		}
	}
	defer flush()
	for {
		message, err := reader.Next(ctx, nil)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := decoder.Decode(message); err != nil {
			return err
		}
		if size := decoder.Pending(); size.Tables > 1 || size.Bytes > decodeChunkBytes {
			flush()
		}
	}
}

func printChanges(out *bufio.Writer, changes *cdc.Changes) {
	object := celltext.Object(changes.Table.Columns, changes.Record)
	for row, kind := range changes.Kinds {
		line := append(out.AvailableBuffer(), `{"kind":"`+kind.String()+`","row":`...)
		_, _ = out.Write(append(object(line, row), "}\n"...)) // Flush reports it
	}
}

// finalRows holds the line of each key in the order of first appearance, and nil for a deleted key.
type finalRows struct {
	rows  [][]byte
	index map[[2]string]int
}

func (f *finalRows) apply(changes *cdc.Changes) {
	if f.index == nil {
		f.index = map[[2]string]int{}
	}
	object, appendKey := celltext.Object(changes.Table.Columns, changes.Record), fold.Keys(changes, changes.Table.Key)
	for _, row := range fold.LastPerKey(changes, changes.Table.Key) {
		key := [2]string{changes.Table.Name, string(appendKey(nil, int(row)))}
		i, known := f.index[key]
		if !known {
			i, f.index[key], f.rows = len(f.rows), len(f.rows), append(f.rows, nil)
		}
		if f.rows[i] = nil; !changes.Kinds[row].Retracts() {
			f.rows[i] = append(object(nil, int(row)), '\n')
		}
	}
}
