package offload

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/lakehouse"
)

// OpenMirror returns the mirror of one of a job's tables, or nil if there is none.
func OpenMirror(ctx context.Context, warehouse *lakehouse.Warehouse, database, table string) (*Kept, error) {
	return openKept(ctx, warehouse, database, table, mirrorRole)
}

// Lacks returns another table's marks on the partitions of which that has a later message. Either table may be nil.
func (k *Kept) Lacks(other *Kept) cdc.Positions {
	return k.lacks(other.Marks())
}

func (k *Kept) lacks(later cdc.Positions) cdc.Positions {
	own := k.Marks()
	maps.DeleteFunc(later, func(partition string, last cdc.Position) bool {
		mark, has := own[partition]
		return has && mark.Compare(last) >= 0
	})
	return later
}

// MissedOf returns as gaps what a changelog lacks of its mirror. The mirror commits last, so it must be opened first.
func (k *Kept) MissedOf(mirror *Kept) cdc.Gaps {
	if mirror == nil {
		return cdc.Gaps{}
	}
	return gapsUpTo(k.lacks(mirror.changeMarks()), "the changelog was switched off or deleted")
}

// Rows yields a mirror's rows as inserts, many to a message, and in the same order each time. A message's entry is
// the count of rows up to its last, and the given count is passed over. A row that is marked as deleted is then deleted.
func (k *Kept) Rows(ctx context.Context, partition *cdc.Partition, skipped int64) iter.Seq2[*cdc.Message, error] {
	var columns []string
	for _, column := range k.shape.Columns {
		columns = append(columns, column.Name)
	}
	if slices.ContainsFunc(k.table.Columns(), func(c cdc.Column) bool { return c.Name == lakehouse.DeletedColumn }) {
		columns = append(columns, lakehouse.DeletedColumn)
	}
	return func(yield func(*cdc.Message, error) bool) {
		var count int64
		for record, err := range k.scan(ctx, lakehouse.ScanOptions{Columns: columns}) {
			var message *cdc.Message
			if err == nil {
				first := count
				if count += record.NumRows(); count <= skipped {
					continue
				}
				message, err = k.inserts(record.NewSlice(max(0, skipped-first), record.NumRows()), partition, cdc.Position{Entry: count})
			}
			if !yield(message, err) || err != nil {
				return
			}
		}
	}
}

func (k *Kept) inserts(record arrow.RecordBatch, partition *cdc.Partition, at cdc.Position) (*cdc.Message, error) {
	rows, width := int(record.NumRows()), len(k.shape.Columns)
	all := func(kind cdc.Kind, firstOrdinal int) *cdc.Changes {
		changes := &cdc.Changes{
			Table: k.shape, Record: array.NewRecordBatch(k.shape.ArrowSchema(), record.Columns()[:width], int64(rows)),
			Kinds: slices.Repeat([]cdc.Kind{kind}, rows), Origins: make([]cdc.Origin, rows),
		}
		for row := range rows {
			changes.Origins[row] = cdc.Origin{Partition: partition, Position: at, Ordinal: int32(firstOrdinal + row), Source: k.source, Unordered: true}
		}
		return changes
	}
	bytes := rowBytes(record)
	message := &cdc.Message{Partition: partition, Position: at, Stored: []cdc.Stored{{Changes: all(cdc.Insert, 0), To: rows, RowBytes: bytes}}}
	if int(record.NumCols()) == width {
		return message, nil
	}
	marks, stays := record.Column(width).(*array.Boolean), make([]bool, rows)
	for row := range stays {
		stays[row] = marks.IsNull(row) || !marks.Value(row)
	}
	deletes, err := all(cdc.Delete, rows).Without(stays)
	if err == nil && len(deletes.Kinds) > 0 {
		message.Stored = append(message.Stored, cdc.Stored{Changes: deletes, To: len(deletes.Kinds), RowBytes: bytes})
	}
	return message, err
}
