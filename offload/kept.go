package offload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/lakehouse"
)

// Kept is one version of a changelog or a mirror, opened to read its changes back.
type Kept struct {
	table *lakehouse.Table
	label string
	contents
	// shape has the source's columns and key, under the name of the job's table.
	shape  *cdc.Table
	source *cdc.SourceTable
	// OpenAt sets the rest. snapshot and readers are as in lakehouse.ScanOptions.
	snapshot     int64
	readers      int
	marksDeletes bool
}

// OpenChangelog returns the changelog of one of a job's tables, or nil if there is none.
func OpenChangelog(ctx context.Context, warehouse *lakehouse.Warehouse, database, table string) (*Kept, error) {
	return openKept(ctx, warehouse, database, table, changelogRole)
}

func openKept(ctx context.Context, warehouse *lakehouse.Warehouse, database, table string, r *role) (*Kept, error) {
	stored, err := r.load(ctx, warehouse, database, table+r.suffix)
	if errors.Is(err, lakehouse.ErrNoTable) || errors.Is(err, errForeign) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	k := &Kept{table: stored, label: label(database, table+r.suffix), source: &cdc.SourceTable{Name: table}}
	if k.contents, err = readContents(stored, r); errors.Is(err, errForeign) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", k.label, err)
	}
	if parts := k.history.Source; len(parts) == 3 {
		k.source = &cdc.SourceTable{Database: parts[0], Schema: parts[1], Name: parts[2]}
	}
	k.shape = &cdc.Table{Name: table, Columns: sourceColumns(stored)}
	for _, name := range k.key {
		i := k.shape.ColumnIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("%s no longer has its key column %q", k.label, name)
		}
		k.shape.Key, k.shape.Columns[i].NotNull = append(k.shape.Key, i), true
	}
	return k, nil
}

// String names the table for an operator.
func (k *Kept) String() string { return k.label }

// Source returns the first source table that has fed the table, unless none is on record.
func (k *Kept) Source() (source cdc.SourceTable, known bool) {
	return *k.source, k.history.Source != nil
}

// HadNamesake reports whether the table was fed by an earlier partition of the same name.
func (k *Kept) HadNamesake(partition *cdc.Partition) bool {
	now := streamOf(partition)
	return slices.ContainsFunc(k.holdings.sortedStreams(), func(s stream) bool { return s.Partition == now.Partition && s != now })
}

// Marks returns the position of each partition's last message that gave the table a change, or that of its seed. A nil table has none.
func (k *Kept) Marks() cdc.Positions {
	if k == nil {
		return nil
	}
	return k.holdings.marks()
}

// Holds reports whether a change may lie after one position of a partition, and at or before another. It reads no file.
func (k *Kept) Holds(partition string, after, until cdc.Position) bool {
	for s, held := range k.holdings {
		name, _, _ := strings.Cut(s.Partition, retrySuffix)
		if name == partition && after.Precedes(held.mark) && slices.ContainsFunc(held.ledgers, func(r ledgerRange) bool {
			return after.Precedes(cdc.Position{Ledger: r.Ledger, Entry: r.LastEntry, Index: math.MaxInt32}) &&
				cdc.Position{Ledger: r.Ledger, Entry: r.FirstEntry}.Compare(until) <= 0
		}) {
			return true
		}
	}
	return false
}

// Trimmed reports whether retention has dropped rows.
func (k *Kept) Trimmed() bool { return k.table.Property(lakehouse.TrimmedProperty) != "" }

// RecordedGaps returns what the table never had of its history.
func (k *Kept) RecordedGaps() cdc.Gaps {
	if seed := k.Seed(); seed != nil {
		return k.BeyondSeed(k.history.Gaps).With(seed.Gaps)
	}
	return k.history.Gaps
}

// GapsUnder returns as gaps all that the table has had, if it records another query than the given one. Its job has
// read up to some positions, and the query may have left out every change since the marks. The table may be nil.
func (k *Kept) GapsUnder(query cdc.Derivation, read cdc.Positions) cdc.Gaps {
	if k == nil || k.history.Query.Digest == query.Digest {
		return nil
	}
	why := "the rows up to there were written without the config's `select` and `where`"
	if text := k.history.Query.Text; text != "" {
		why = fmt.Sprintf("the rows up to there were written under another query, %.300s", text)
	}
	marks, topics := k.Marks(), map[string]bool{}
	for partition := range marks {
		topics[cdc.TopicOf(partition)] = true
	}
	read = maps.Clone(read)
	maps.DeleteFunc(read, func(partition string, _ cdc.Position) bool { return !topics[cdc.TopicOf(partition)] })
	return gapsUpTo(marks, why).With(gapsUpTo(read, why))
}

// Gaps adds what retention has dropped, for which it reads the first rows.
func (k *Kept) Gaps(ctx context.Context) (cdc.Gaps, error) {
	if !k.Trimmed() {
		return k.history.Gaps, nil
	}
	// Retention drops the oldest commits, so a partition is whole from the first row that is left.
	trimmed, seen := k.Marks(), map[string]bool{}
	for rows, err := range k.places(ctx, "") {
		if err != nil {
			return nil, err
		}
		for row := range rows.count {
			if name := rows.partition(row); !seen[name] {
				seen[name], trimmed[name] = true, rows.position(row).Before()
			}
		}
		if len(seen) == len(trimmed) {
			break
		}
	}
	return k.history.Gaps.With(gapsUpTo(trimmed, "retention has dropped the changelog's rows up to there")), nil
}
