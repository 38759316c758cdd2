package lakehouse

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/partition"
	"sidereal/lakehouse/internal/snapshot"
)

// What follows is for the tests of mirrors: the commits of another engine, and what other engines rely on.

// CurrentSnapshotID returns the current snapshot's id, or 0.
func (t *Table) CurrentSnapshotID() int64 {
	if current := t.version.Metadata.CurrentSnapshot(); current != nil {
		return current.SnapshotID
	}
	return 0
}

// IcebergMetadata returns the version as other engines see it.
func (t *Table) IcebergMetadata() table.Metadata { return t.version.Metadata }

// RollBack makes an earlier snapshot the current one.
func (t *Table) RollBack(ctx context.Context, id int64) error {
	_, err := t.transactAsIs(ctx, func(tx *transaction) error {
		tx.update(table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, 0, 0, 0))
		return nil
	})
	return err
}

// LiveRows returns the current snapshot's files.
func (t *Table) LiveRows(ctx context.Context) (*live.Rows, error) {
	tx, err := t.begin(ctx)
	if err != nil {
		return nil, err
	}
	return tx.rows(ctx, nil)
}

// AuditPartitions fails if a row is in a file of another partition than its own, or a delete file in
// another than its data files'. Engines would pass such a row over, or bring it back.
func (t *Table) AuditPartitions(ctx context.Context) error {
	rows, err := t.LiveRows(ctx)
	if err != nil {
		return err
	}
	keys := map[string]string{}
	for _, file := range rows.Data {
		of, err := datafile.PartitionOf(t.version.Metadata, file.DataFile)
		if err != nil {
			return err
		}
		keys[file.FilePath()] = of.Key()
		if err := t.auditRows(ctx, file, of); err != nil {
			return err
		}
	}
	for _, file := range rows.Deletes {
		of, err := datafile.PartitionOf(t.version.Metadata, file.DataFile)
		if err != nil {
			return err
		}
		positions, err := datafile.ReadDeletes(ctx, t.folder, file.DataFile)
		if err != nil {
			return err
		}
		for location := range positions {
			if key, isLive := keys[location]; isLive && key != of.Key() {
				return fmt.Errorf("a delete file of partition %s names a data file of %s", of.Key(), key)
			}
		}
	}
	return nil
}

func (t *Table) auditRows(ctx context.Context, file snapshot.File, of datafile.Partition) error {
	// Under plain names, the retired columns can be partitioned by too.
	fields, policy := t.fields.Alter(nil, nil), cdc.Policy{}
	for i := range fields {
		fields[i].Name = fmt.Sprint("field", fields[i].ID)
	}
	for _, field := range of.Spec.Fields() {
		policy.PartitionBy = append(policy.PartitionBy, partition.Term{Column: fmt.Sprint("field", field.SourceID()), Transform: field.Transform}.String())
	}
	layout, err := partition.Plan(t.version.Metadata, fields, policy)
	if err != nil {
		return err
	}
	sorter := layout.NewSorter()
	check := func(record arrow.RecordBatch) error {
		for row := range int(record.NumRows()) {
			if number, err := sorter.Number(record, row); err != nil {
				return err
			} else if own := sorter.Partitions[number].Key(); own != of.Key() {
				return fmt.Errorf("a row of partition %s is in a file of %s", own, of.Key())
			}
		}
		return nil
	}
	for record, err := range datafile.Read(ctx, t.folder, file.DataFile, fields) {
		if err == nil {
			err = check(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
