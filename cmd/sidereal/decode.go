package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/ingest"
	"sidereal/internal/celltext"
	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
)

// decodeChunkBytes is how much is decoded before it is printed.
const decodeChunkBytes = 1 << 20

type decodeFlags struct {
	format.Config
	columns, types, delimiter, zone string
	selected, where                 string
	key, sourceKey, unsigned        []string
	encodings                       map[string]string
	final                           bool
}

func newDecodeCommand() *cobra.Command {
	var flags decodeFlags
	command := &cobra.Command{
		Use:   "decode --format FORMAT [flags] FILE...",
		Short: "Show what files of messages decode to",
		Long: `Print a JSON line {"kind":"+I","row":{…}} for each change in files of messages,
each on a line or pretty-printed, or with --final the rows that remain. "-" is
standard input. Decimals, times and bytes (in base64) print as strings. A row
that leaves columns as they were lists them under "unchanged".`,
		Example: `  sidereal decode --format debezium-json examples/orders.jsonl
  sidereal decode --format debezium-json --columns 'id INT, name STRING' --key id --final bare.jsonl
  sidereal decode --format debezium-json --select 'id, UPPER(status) AS status' --where 'id > 1' examples/orders.jsonl`,
		Args: atLeastOne("a file of messages, or - for standard input"),
		RunE: flags.run,
	}
	set := command.Flags()
	set.StringVar(&flags.Name, "format", "", "the messages' format: "+strings.Join(format.Names(), ", "))
	set.StringVar(&flags.columns, "columns", "", "the only columns to read, with their types")
	set.StringVar(&flags.types, "types", "", "the types of some columns; the others are read as they come")
	set.StringSliceVar(&flags.unsigned, "unsigned", nil, "MySQL's BIGINT columns that are unsigned; '' for none")
	set.StringVar(&flags.zone, "time-zone", "", "where instants without an offset are local")
	set.StringVar(&flags.delimiter, "delimiter", "", "what separates CSV's fields, where that is ambiguous")
	set.StringSliceVar(&flags.key, "key", nil, "the key columns, separated by commas")
	set.StringVar(&flags.selected, "select", "", "the columns to make of each row, in Flink SQL; --key then names some of these")
	set.StringVar(&flags.where, "where", "", "the condition that a row must meet, in Flink SQL")
	set.StringSliceVar(&flags.sourceKey, "source-key", nil, "with --select or --where, the source's key columns")
	set.StringToStringVar(&flags.encodings, "encodings", nil, "how columns are written where no schema says, as in `placed=microseconds,total=text`")
	set.BoolVar(&flags.final, "final", false, "print the rows that remain after all changes")
	return command
}

// rule returns what the flags say about every table.
func (f *decodeFlags) rule(cmd *cobra.Command) (rule plan.Table, err error) {
	note := func(flag string, problem error) {
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", flag, problem))
		}
	}
	var problem error
	rule.OnTruncate = cdc.Apply
	rule.Key = trimmed(f.key)
	if f.columns != "" {
		rule.Columns, problem = flinksql.ParseColumns(f.columns)
		note("--columns", problem)
	}
	if f.types != "" {
		if rule.Types, problem = flinksql.ParseColumns(f.types); f.columns != "" {
			problem = errors.New("--columns lists all that is read; remove one of the two")
		}
		note("--types", problem)
	}
	if cmd.Flags().Changed("unsigned") {
		rule.Unsigned = plan.MatchAny(f.unsigned)
	}
	if f.zone != "" {
		rule.Values.Zone, problem = config.ParseZone(f.zone)
		note("--time-zone", problem)
	}
	f.CSV.Delimiter, problem = config.ParseDelimiter(f.delimiter)
	if note("--delimiter", problem); err != nil {
		return rule, err
	}
	if err := f.addQuery(cmd, &rule); err != nil {
		return rule, err
	} else if err := errors.Join(rule.CheckKey(), rule.SetEncodings(f.encodings)); err != nil || rule.Query == nil {
		return rule, err
	}
	return rule, rule.Query.Explain(rule.CheckQuery(f.Name))
}

func trimmed(names []string) (clean []string) {
	for _, name := range names {
		clean = append(clean, strings.TrimSpace(name))
	}
	return clean
}

func (f *decodeFlags) newDecoder(cmd *cobra.Command) (cdc.Decoder, error) {
	if f.Name = strings.ToLower(f.Name); f.Name == format.Archive {
		return nil, fault.Setupf("the format archive is for Pulsar's messages, not for files; read an archive with `sidereal lake scan`")
	} else if !slices.Contains(format.Names(), f.Name) {
		return nil, fault.Setupf("--format must be one of %s", strings.Join(format.Names(), ", "))
	}
	rule, err := f.rule(cmd)
	if err != nil {
		return nil, fault.Setup(err)
	}
	rule.Match = "*"
	return plan.Tables{rule}.NewDecoder(f.NewDecoder, func(source cdc.SourceTable) (cdc.Route, error) {
		// Events that do not name their table are named after their file, and belong together all the same.
		if rule.Name = source.String(); source.Database == "" && source.Schema == "" {
			rule.Name = "input"
		}
		return rule.Route, nil
	}), nil
}

func (f *decodeFlags) run(cmd *cobra.Command, paths []string) error {
	decoder, err := f.newDecoder(cmd)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	var remaining finalRows
	emit := func(tables []*cdc.Changes) error { printChanges(out, tables); return nil }
	if f.final {
		emit = remaining.apply
	}
	emit = untilFault(emit)
	// What came before a bad message is printed too, as a sink would hold it.
	for _, path := range paths {
		if err == nil {
			err = f.decodeFile(cmd.Context(), path, decoder, emit)
		}
	}
	remaining.print(out)
	return errors.Join(err, out.Flush())
}

func (f *decodeFlags) decodeFile(ctx context.Context, path string, decoder cdc.Decoder, emit func([]*cdc.Changes) error) error {
	reader := ingest.NewFiles(ingest.FileConfig{CSV: f.Name == "csv", Framing: f.Framing()}).NewReader()
	defer reader.Close()
	err := reader.Add(ctx, cdc.Range{Partition: &cdc.Partition{Name: path, Topic: path, Number: -1, File: true}})
	for err == nil {
		var message *cdc.Message
		if message, err = reader.Next(ctx, nil); errors.Is(err, io.EOF) {
			return emit(decoder.Flush())
		} else if err == nil {
			err = decoder.Decode(message)
		}
		// A change of key stays together, unless nothing but deletes comes.
		if size := decoder.Pending(); err != nil || size.Bytes > decodeChunkBytes && !size.EndsInRetraction || size.Bytes > 16*decodeChunkBytes {
			err = errors.Join(err, emit(decoder.Flush()))
		}
	}
	return err
}

// printChanges prints changes of one file in the order of their messages.
func printChanges(out *bufio.Writer, tables []*cdc.Changes) {
	type line struct {
		origin *cdc.Origin
		text   []byte
	}
	var lines []line
	for _, changes := range tables {
		object, partials := celltext.Object(changes.Table.Columns, changes.Record), changes.Partials
		for row, kind := range changes.Kinds {
			text := object([]byte(`{"kind":"`+kind.String()+`","row":`), row)
			if len(partials) > 0 && partials[0].Row == row {
				separator := `,"unchanged":[`
				for _, column := range partials[0].Unchanged {
					text, separator = celltext.AppendJSONString(append(text, separator...), changes.Table.Columns[column].Name), ","
				}
				text, partials = append(text, ']'), partials[1:]
			}
			lines = append(lines, line{&changes.Origins[row], append(text, "}\n"...)})
		}
	}
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(a.origin.Position.Compare(b.origin.Position), cmp.Compare(a.origin.Ordinal, b.origin.Ordinal))
	})
	for _, l := range lines {
		_, _ = out.Write(l.text) // Flush reports it
	}
}
