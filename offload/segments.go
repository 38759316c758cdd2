package offload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sidereal/lakehouse"
)

// Segment is what one changelog table holds of one ledger.
type Segment struct {
	// Table is the lake table's name, as in "orders_changelog".
	Table string
	// Partition and Identity are the Name and Identity of the cdc.Partition.
	Partition, Identity string
	// FirstEntry and LastEntry are the first and last entries that gave the table a row.
	Ledger, FirstEntry, LastEntry, Rows int64
}

// Segments lists the segments of a database by table, partition and ledger. It reads no data file, and so
// also lists those that retention has dropped.
func Segments(ctx context.Context, warehouse *lakehouse.Warehouse, database string) ([]Segment, error) {
	names, err := warehouse.Tables(ctx, database)
	if err != nil {
		return nil, err
	}
	var segments []Segment
	for _, name := range names {
		if !strings.HasSuffix(name, changelogSuffix) {
			continue
		}
		table, err := warehouse.Load(ctx, database, name)
		if errors.Is(err, lakehouse.ErrNoTable) { // a catalog may list one that is still being created
			continue
		} else if err != nil {
			return nil, err
		}
		found, err := readContents(table, changelogRole)
		if errors.Is(err, errForeign) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label(database, name), err)
		}
		for _, s := range found.holdings.sortedStreams() {
			for _, r := range found.holdings[s].ledgers {
				segments = append(segments, Segment{name, s.Partition, s.Identity, r.Ledger, r.FirstEntry, r.LastEntry, r.Rows})
			}
		}
	}
	return segments, nil
}
