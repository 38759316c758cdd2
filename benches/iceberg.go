package main

import (
	"context"
	"errors"
	"strings"
	"time"

	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// Flink's tables are read with iceberg-go, since `sidereal lake scan` takes no equality deletes.

// lakeFiles fetches each file whole.
type lakeFiles func(url string) ([]byte, error)

func (read lakeFiles) Open(url string) (iceio.File, error) {
	content, err := read(url)
	if err != nil {
		return nil, err
	}
	memory := iceio.NewMemFS()
	if err := memory.WriteFile(url, content); err != nil {
		return nil, err
	}
	return memory.Open(url)
}

func (lakeFiles) Remove(string) error { return errors.ErrUnsupported }

// openUpserted opens the tables of a Hadoop catalog.
func openUpserted(ctx context.Context, lake *rig.Lake, spec dataset.Spec) (tables []*icetable.Table, err error) {
	files := lakeFiles(func(url string) ([]byte, error) { return lake.ReadFile(ctx, url) })
	for _, name := range spec.TableNames() {
		folder := lake.URL() + "/" + rig.Database + "/" + name + "/metadata/"
		version, err := files(folder + "version-hint.text")
		if err != nil {
			return nil, err
		}
		table, err := icetable.NewFromLocation(ctx, []string{name}, folder+"v"+strings.TrimSpace(string(version))+".metadata.json",
			func(context.Context) (iceio.IO, error) { return files, nil }, nil)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func checkUpserted(ctx context.Context, lake *rig.Lake, spec dataset.Spec, want dataset.Digest) error {
	tables, err := openUpserted(ctx, lake, spec)
	if err != nil {
		return err
	}
	var got dataset.Digest
	for i, table := range tables {
		_, records, err := table.Scan().ToArrowRecords(ctx)
		if err != nil {
			return err
		}
		for record, err := range records {
			if err == nil {
				err = visitRows(record, func(row dataset.Row) { got.Add(i, row) })
			}
			if err != nil {
				return err
			}
		}
	}
	return got.Check(want)
}

// lastUpsert returns when the last snapshot with changes was made, in any of the tables.
func lastUpsert(ctx context.Context, lake *rig.Lake, spec dataset.Spec) (time.Time, error) {
	tables, err := openUpserted(ctx, lake, spec)
	var last int64
	for _, table := range tables {
		for _, snapshot := range table.Metadata().Snapshots() {
			if snapshot.Summary != nil && snapshot.Summary.Properties["added-files-size"] != "" {
				last = max(last, snapshot.TimestampMs)
			}
		}
	}
	return time.UnixMilli(last), err
}
