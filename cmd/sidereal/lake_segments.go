package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"sidereal/ingest"
	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/plan"
	"sidereal/lakehouse"
	"sidereal/offload"
)

func newLakeSegmentsCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "segments [flags] FILE...",
		Short: "Compare the ledgers in Pulsar with what the lake holds of them",
		Long: `List, per partition and ledger, what Pulsar holds, whether the ledger is open, and
which entries and how many rows the lake holds. A ledger that only the lake still
has is "trimmed". FILE is a pipeline with a Pulsar source and a lake sink.`,
		Example: "  sidereal lake segments pipeline.yaml",
		Args:    atLeastOne("a pipeline file, as in: sidereal lake segments pipeline.yaml"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			printSegments := map[string]func(io.Writer, []*segmentRow) error{"table": printSegmentTable, "jsonl": printSegmentJSON}[output]
			if printSegments == nil {
				return fault.Setupf("--output is %q; use table or jsonl", output)
			}
			pipelines, err := config.Load(paths...)
			if err != nil {
				return err
			}
			pipelines = slices.DeleteFunc(pipelines, func(p *plan.Pipeline) bool { return p.Pulsar == nil || p.Lake == nil })
			if len(pipelines) == 0 {
				return fault.Setupf("name a pipeline that has a `pulsar` source and a `lake` sink")
			}
			var rows []*segmentRow
			for _, pipeline := range pipelines {
				more, err := listSegments(cmd.Context(), pipeline)
				if err != nil {
					return err
				}
				rows = append(rows, more...)
			}
			return printSegments(cmd.OutOrStdout(), rows)
		},
	}
	command.Flags().StringVar(&output, "output", "table", "table, or jsonl for a JSON object per ledger")
	return command
}

// segmentRow is one ledger, as Pulsar and the lake have it.
type segmentRow struct {
	Partition string `json:"partition"`
	Ledger    int64  `json:"ledger"`
	State     string `json:"state"`
	Entries   int64  `json:"entries"`
	Bytes     int64  `json:"bytes"`
	// FirstOffloaded and LastOffloaded are entries, and nil while the lake has no row of the ledger.
	FirstOffloaded *int64 `json:"first_offloaded_entry"`
	LastOffloaded  *int64 `json:"last_offloaded_entry"`
	OffloadedRows  int64  `json:"offloaded_rows"`
}

func listSegments(ctx context.Context, pipeline *plan.Pipeline) ([]*segmentRow, error) {
	ledgers, err := ingest.Ledgers(ctx, *pipeline.Pulsar)
	if err != nil {
		return nil, err
	}
	warehouse, err := lakehouse.Open(ctx, pipeline.Lake.Config)
	if err != nil {
		return nil, err
	}
	segments, err := offload.Segments(ctx, warehouse, pipeline.Lake.Sink.Database)
	if err != nil {
		return nil, err
	}

	type key struct {
		partition, identity string
		ledger              int64
	}
	var rows []*segmentRow
	byKey, order := map[key]*segmentRow{}, map[string]int{}
	for i, ledger := range ledgers {
		row := &segmentRow{Partition: ledger.Partition.Name, Ledger: ledger.ID, State: "closed", Entries: ledger.Entries, Bytes: ledger.Bytes}
		if ledger.Open {
			row.State = "open"
		}
		rows, byKey[key{row.Partition, ledger.Partition.Identity, row.Ledger}], order[row.Partition] = append(rows, row), row, i
	}
	for _, segment := range segments {
		if _, ours := order[segment.Partition]; !ours {
			continue
		}
		k := key{segment.Partition, segment.Identity, segment.Ledger}
		if byKey[k] == nil {
			byKey[k] = &segmentRow{Partition: k.partition, Ledger: k.ledger, State: "trimmed"}
			rows = append(rows, byKey[k])
		}
		byKey[k].add(segment)
	}
	slices.SortFunc(rows, func(a, b *segmentRow) int {
		return cmp.Or(cmp.Compare(order[a.Partition], order[b.Partition]), cmp.Compare(a.Ledger, b.Ledger))
	})
	return rows, nil
}

// add counts in what one table holds of the ledger.
func (r *segmentRow) add(segment offload.Segment) {
	if r.FirstOffloaded == nil {
		r.FirstOffloaded, r.LastOffloaded = &segment.FirstEntry, &segment.LastEntry
	}
	*r.FirstOffloaded, *r.LastOffloaded = min(*r.FirstOffloaded, segment.FirstEntry), max(*r.LastOffloaded, segment.LastEntry)
	r.OffloadedRows += segment.Rows
}

func printSegmentTable(out io.Writer, rows []*segmentRow) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PARTITION\tLEDGER\tSTATE\tENTRIES\tBYTES\tOFFLOADED ENTRIES\tOFFLOADED ROWS")
	for _, row := range rows {
		offloaded := "none"
		if row.FirstOffloaded != nil {
			offloaded = fmt.Sprintf("%d-%d", *row.FirstOffloaded, *row.LastOffloaded)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\t%s\t%d\n", row.Partition, row.Ledger, row.State, row.Entries, row.Bytes, offloaded, row.OffloadedRows)
	}
	return table.Flush()
}

func printSegmentJSON(out io.Writer, rows []*segmentRow) error {
	encoder := json.NewEncoder(out)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return nil
}
