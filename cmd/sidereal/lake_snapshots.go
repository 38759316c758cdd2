package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sidereal/lakehouse"
)

type lakeSnapshots struct {
	lakeFlags
	listing listingFlags
	since   string
}

func newLakeSnapshotsCommand() *cobra.Command {
	var snapshots lakeSnapshots
	command := &cobra.Command{
		Use:   "snapshots --url URL [flags] DB.TABLE",
		Short: "List the snapshots of a lake table that can be scanned",
		Long: `List the snapshots that "sidereal lake scan" can read by --snapshot or --as-of, the
oldest first. One whose operation is "replace" moved rows to other files, as upkeep does.`,
		Example: `  sidereal lake snapshots --url ./lake shop.orders
  sidereal lake snapshots --config pipeline.yaml --since 10m --json orders`,
		Args: oneLakeTable,
		RunE: func(cmd *cobra.Command, args []string) error { return snapshots.run(cmd, args[0]) },
	}
	snapshots.register(command)
	snapshots.listing.register(command, "snapshot")
	command.Flags().StringVar(&snapshots.since, "since", "", "list only the current snapshot and those from a time on, such as 2026-03-01T08:00:00Z or 10m")
	return command
}

// snapshotRow is lakehouse.Snapshot with its names in JSON. The id is a string there, since many readers round 64-bit numbers.
type snapshotRow struct {
	ID           int64     `json:"snapshot,string"`
	Sequence     int64     `json:"sequence"`
	Time         time.Time `json:"time"`
	Current      bool      `json:"current"`
	Operation    string    `json:"operation"`
	AddedRows    int64     `json:"added_rows"`
	RemovedRows  int64     `json:"removed_rows"`
	AddedDeletes int64     `json:"added_deletes"`
}

var snapshotColumns = []listingColumn[snapshotRow]{
	{"SNAPSHOT", rightAligned, func(r snapshotRow) string { return strconv.FormatInt(r.ID, 10) }},
	{"TIME", leftAligned, func(r snapshotRow) string { return r.Time.Format(lakehouse.SnapshotTimeLayout) }},
	{"OPERATION", leftAligned, func(r snapshotRow) string { return r.Operation }},
	{"ADDED ROWS", rightAligned, func(r snapshotRow) string { return groupedCount(r.AddedRows) }},
	{"REMOVED ROWS", rightAligned, func(r snapshotRow) string { return groupedCount(r.RemovedRows) }},
	{"ADDED DELETES", rightAligned, func(r snapshotRow) string { return groupedCount(r.AddedDeletes) }},
	{"", leftAligned, func(r snapshotRow) string {
		if r.Current {
			return "current"
		}
		return ""
	}},
}

func (l *lakeSnapshots) run(cmd *cobra.Command, name string) error {
	if err := l.listing.check(); err != nil {
		return err
	}
	database, name, err := l.table(name)
	if err != nil {
		return err
	}
	var since time.Time
	if cmd.Flags().Changed("since") {
		if since, err = parseMoment("since", l.since); err != nil {
			return err
		}
	}
	warehouse, err := l.open(cmd.Context())
	if err != nil {
		return err
	}
	defer warehouse.Close()
	table, err := warehouse.Find(cmd.Context(), database, name)
	if err != nil {
		return err
	}
	snapshots, err := table.Snapshots(cmd.Context(), since)
	if err != nil {
		return err
	}
	rows := make([]snapshotRow, len(snapshots))
	for i, snapshot := range snapshots {
		rows[i] = snapshotRow(snapshot)
	}
	return printListing(cmd.OutOrStdout(), l.listing, snapshotColumns, rows)
}
