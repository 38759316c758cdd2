package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
	"sidereal/offload"
)

type lakeCompact struct {
	lakeFlags
	dryRun                                        bool
	snapshots                                     int
	output, fileSize, history, safeAge, retention string
}

func newLakeCompactCommand() *cobra.Command {
	var compact lakeCompact
	command := &cobra.Command{
		Use:   "compact [flags] [DB | DB.TABLE]",
		Short: "Compact lake tables, expire their snapshots and delete unused files",
		Long: `Do now, and thoroughly, the upkeep that a running job does by itself: join small
files, apply deletes, merge manifests, expire snapshots and delete unused files.
It is safe beside a running job, and may be stopped at any time.

A setting comes from its flag, or else from --config, or else from the job that
writes the table, which has noted all but the retention there.`,
		Example: `  sidereal lake compact --url ./lake shop
  sidereal lake compact --config pipeline.yaml --dry-run
  sidereal lake compact --url s3://lake/warehouse --changelog-retention 90d shop.orders_changelog`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return compact.run(cmd, strings.Join(args, "")) },
	}
	compact.register(command)
	flags := command.Flags()
	flags.BoolVar(&compact.dryRun, "dry-run", false, "say what would be done, and change nothing")
	flags.StringVar(&compact.output, "output", "table", "table, or jsonl for a JSON object per table")
	flags.StringVar(&compact.fileSize, "file-size", "", "the largest file to write, as in 64MiB")
	flags.IntVar(&compact.snapshots, "snapshots", 0, "how many snapshots the metadata keeps")
	flags.StringVar(&compact.history, "history", "", "how long the files of a past snapshot stay, as in 12h or 7d")
	flags.StringVar(&compact.safeAge, "safe-age", "", "the longest that any engine takes from writing a file to committing it")
	flags.StringVar(&compact.retention, "changelog-retention", "", "drop a changelog's rows that were published longer ago than this")
	return command
}

func (c *lakeCompact) run(cmd *cobra.Command, name string) error {
	printReport := map[string]func(io.Writer, compacted) error{"table": printCompacted, "jsonl": printCompactedJSON}[c.output]
	if printReport == nil {
		return fault.Setupf("--output is %q; use table or jsonl", c.output)
	}
	lake, err := c.lake()
	if err != nil {
		return err
	}
	policy, err := c.override(cmd, lake.Sink.Upkeep.UpkeepPolicy)
	if err != nil {
		return err
	}
	database, table, single := strings.Cut(cmp.Or(name, lake.Sink.Database), ".")
	if database == "" {
		return fault.Setupf("name a database or a table, as in shop or shop.orders_changelog")
	}
	warehouse, err := c.open(cmd.Context())
	if err != nil {
		return err
	}
	defer warehouse.Close()
	tables := []string{table}
	if !single {
		if tables, err = warehouse.Tables(cmd.Context(), database); err != nil {
			return err
		} else if len(tables) == 0 {
			return fault.Setupf("the lake has no tables in the database %q; write DB for a database, or DB.TABLE for a table", database)
		}
	}
	var failures []error
	for _, table := range tables {
		report, err := offload.Compact(cmd.Context(), warehouse, database, table, policy, c.dryRun)
		line := compacted{Table: database + "." + table, DryRun: c.dryRun, UpkeepReport: report}
		if line.Skipped = !single && errors.Is(err, offload.ErrNotOurs); errors.Is(err, lakehouse.ErrNoTable) {
			failures = append(failures, fault.Setup(err))
			continue
		} else if line.Failed = err != nil && !line.Skipped; line.Failed {
			failures = append(failures, err)
		}
		if err := cmp.Or(printReport(cmd.OutOrStdout(), line), cmd.Context().Err()); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}

// override applies the flags that are given.
func (c *lakeCompact) override(cmd *cobra.Command, policy lakehouse.UpkeepPolicy) (_ lakehouse.UpkeepPolicy, err error) {
	given := cmd.Flags().Changed
	if given("file-size") {
		if policy.FileBytes, err = config.ParseSize(c.fileSize); err == nil {
			err = config.CheckFileSize(policy.FileBytes)
		}
		if err != nil {
			return policy, fault.Setupf("--file-size: %w", err)
		}
	}
	if given("snapshots") {
		if policy.Snapshots = c.snapshots; c.snapshots < 1 {
			return policy, fault.Setupf("--snapshots is %d; give 1 or more", c.snapshots)
		}
	}
	for _, age := range []struct {
		flag, text string
		into       *time.Duration
	}{{"history", c.history, &policy.History}, {"safe-age", c.safeAge, &policy.SafeAge}, {"changelog-retention", c.retention, &policy.Retention}} {
		if given(age.flag) {
			if *age.into, err = config.ParseAge(age.text); err != nil {
				return policy, fault.Setupf("--%s: %w", age.flag, err)
			}
		}
	}
	return policy, nil
}

// compacted is what became of one table.
type compacted struct {
	Table   string `json:"table"`
	DryRun  bool   `json:"dry_run"`
	Skipped bool   `json:"skipped"`
	Failed  bool   `json:"failed"`
	lakehouse.UpkeepReport
}

func printCompactedJSON(out io.Writer, c compacted) error { return json.NewEncoder(out).Encode(c) }

func printCompacted(out io.Writer, c compacted) error {
	var parts []string
	say := func(count int64, did, would, noun, rest string) {
		if c.DryRun {
			did = "would " + would
		}
		if count > 1 {
			noun += "s"
		}
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s %d %s%s", did, count, noun, rest))
		}
	}
	into := func(written int) string {
		if c.DryRun {
			return ""
		}
		return fmt.Sprint(" into ", written)
	}
	say(c.RowsTrimmed, "trimmed", "trim", "row", "")
	say(int64(c.DataFilesRemoved), "rewrote", "rewrite", "data file", into(c.DataFilesWritten))
	say(int64(c.DeleteFilesRemoved), "rewrote", "rewrite", "delete file", into(c.DeleteFilesWritten))
	say(int64(c.ManifestsMerged), "merged", "merge", "manifest", "")
	say(int64(c.SnapshotsExpired), "expired", "expire", "snapshot", "")
	say(int64(c.FilesDeleted), "deleted", "delete", "unused file", fmt.Sprintf(" (%.1f MiB)", float64(c.BytesDeleted)/(1<<20)))
	say(int64(c.Overtaken), "left", "leave", "step", " for the next run, as another process committed first")
	switch {
	case c.Skipped:
		parts = append(parts, "skipped, as sidereal did not write it")
	case c.Failed:
		parts = append(parts, "failed")
	case len(parts) == 0:
		parts = append(parts, "nothing to do")
	}
	_, err := fmt.Fprintf(out, "%s: %s\n", c.Table, strings.Join(parts, ", "))
	return err
}
