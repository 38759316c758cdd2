package offload

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// OpenAt opens a snapshot of any table, also of one that sidereal did not write. A scan of it decodes so many row
// groups at once. Its changes come from a source table of the same name, without a changelog's suffix.
func OpenAt(ctx context.Context, table *lakehouse.Table, database, name string, snapshot int64, readers int) (*Kept, error) {
	k := &Kept{table: table, label: label(database, name), snapshot: snapshot, readers: readers}
	for _, r := range []*role{changelogRole, mirrorRole} {
		if table.Property(r.formatProperty()) == "" {
			continue
		}
		var err error
		if k.contents, err = readContents(table, r); err != nil {
			return nil, fmt.Errorf("%s: %w", k.label, err)
		}
		name = strings.TrimSuffix(name, r.suffix)
	}
	columns, _, err := table.Scan(ctx, lakehouse.ScanOptions{Snapshot: snapshot})
	if err != nil {
		return nil, err
	}
	k.marksDeletes = slices.ContainsFunc(columns, func(c cdc.Column) bool { return c.Name == lakehouse.DeletedColumn })
	k.source = &cdc.SourceTable{Database: database, Name: name}
	k.shape = &cdc.Table{Name: name, Columns: slices.DeleteFunc(columns, func(c cdc.Column) bool { return strings.HasPrefix(c.Name, cdc.MetadataPrefix) })}
	for _, column := range k.key {
		k.shape.Key = append(k.shape.Key, k.shape.ColumnIndex(column))
	}
	if slices.Contains(k.shape.Key, -1) { // it had another name then
		k.shape.Key = nil
	}
	return k, nil
}

// IsChangelog reports whether Stream can read the table.
func (k *Kept) IsChangelog() bool { return k.table.Property(changelogRole.formatProperty()) != "" }

// Partitions names those that have fed a changelog. It fails if two of one name have rows whose positions do not
// tell their order.
func (k *Kept) Partitions() (names []string, err error) {
	streams := k.holdings.sortedStreams()
	for i, s := range streams {
		name, _, _ := strings.Cut(s.Partition, retrySuffix)
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		for _, other := range streams[:i] {
			if other.Partition == s.Partition && !s.isRetry() && k.holdings[s].sharesLedger(k.holdings[other]) {
				return nil, fault.Setupf("%s was fed by %s more than once from the start, so the order of its changes is not known; read the mirror", k.label, name)
			}
		}
	}
	return names, nil
}

func (h *holding) sharesLedger(other *holding) bool {
	return slices.ContainsFunc(h.ledgers, func(a ledgerRange) bool {
		return slices.ContainsFunc(other.ledgers, func(b ledgerRange) bool { return a.Ledger == b.Ledger })
	})
}

// Current yields the rows of a table from OpenAt as inserts, one to a message, and in the same order each time. A
// message's entry is its row's number, from 1. Rows that are marked as deleted are left out.
func (k *Kept) Current(ctx context.Context, stretch cdc.Range) iter.Seq2[[]cdc.Message, error] {
	var columns []string
	for _, column := range k.shape.Columns {
		columns = append(columns, column.Name)
	}
	if k.marksDeletes {
		columns = append(columns, lakehouse.DeletedColumn)
	}
	return func(yield func([]cdc.Message, error) bool) {
		var count int64
		for record, err := range k.scan(ctx, lakehouse.ScanOptions{Columns: columns}) {
			if err != nil {
				yield(nil, err)
				return
			}
			first, rows, width := count+1, int(record.NumRows()), len(k.shape.Columns)
			if count += record.NumRows(); stretch.Until.Compare(cdc.Position{Entry: first}) < 0 {
				return
			}
			var messages []cdc.Message
			if stretch.After.Precedes(cdc.Position{Entry: count}) {
				all := &cdc.Changes{
					Table: k.shape, Record: array.NewRecordBatch(k.shape.ArrowSchema(), record.Columns()[:width], int64(rows)),
					Kinds: make([]cdc.Kind, rows), Origins: make([]cdc.Origin, rows),
				}
				parts, bytes := make([]cdc.Stored, rows), rowBytes(record)
				messages = make([]cdc.Message, 0, rows)
				for row := range rows {
					at := cdc.Position{Entry: first + int64(row)}
					all.Origins[row] = cdc.Origin{Partition: stretch.Partition, Position: at, Source: k.source, Unordered: true}
					parts[row] = cdc.Stored{Changes: all, From: row, To: row + 1, RowBytes: bytes}
					isDeleted := k.marksDeletes && record.Column(width).IsValid(row) && record.Column(width).(*array.Boolean).Value(row)
					if within(stretch, at) && !isDeleted {
						messages = append(messages, cdc.Message{Partition: stretch.Partition, Position: at, Stored: parts[row : row+1]})
					}
				}
			}
			if !yield(messages, nil) {
				return
			}
		}
	}
}
