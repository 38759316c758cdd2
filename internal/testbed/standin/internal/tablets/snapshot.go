// Package tablets holds one version of a table, cut into buckets, and reads it as rows or as Arrow.
package tablets

import (
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

// RowID names a row within a snapshot.
type RowID = int64

// content is the rows of a snapshot, stored or generated.
type content interface {
	// slots is at least the number of rows in a bucket; at says which row, if any, each slot holds.
	slots(bucket int) int64
	at(bucket int, slot int64) (RowID, bool)
	value(row RowID, column int) types.Value
	appendTo(builder array.Builder, rows []RowID, column int) error
	// bucketOf takes the values of the distribution columns.
	bucketOf(distributed storage.Row) int
	// narrowed may leave out rows that the filter rejects.
	narrowed(filter *expr.Filter) content
}

// Snapshot is a version of a table. It never changes, and is safe for concurrent use.
type Snapshot struct {
	Schema  *storage.Schema
	buckets int
	content content
}

// maxPrunedKeys is the FE's max_distribution_pruner_recursion_depth.
const maxPrunedKeys = 100

// Prune returns the buckets that may hold rows which pass a filter.
func (s *Snapshot) Prune(filter *expr.Filter) (buckets []int) {
	keys := []storage.Row{nil}
	for _, name := range s.Schema.HashBy {
		values, _ := filter.Pinned(s.Schema.Columns.Index(name))
		var longer []storage.Row
		if len(keys)*len(values) <= maxPrunedKeys {
			for _, key := range keys {
				for _, value := range values {
					longer = append(longer, append(slices.Clip(key), value))
				}
			}
		}
		keys = longer
	}
	if keys == nil || s.Schema.HashBy == nil {
		for bucket := range s.buckets {
			buckets = append(buckets, bucket)
		}
		return buckets
	}
	for _, key := range keys {
		buckets = append(buckets, s.content.bucketOf(key))
	}
	slices.Sort(buckets)
	return slices.Compact(buckets)
}

// Cursor walks some buckets of a snapshot, one after the other.
type Cursor struct {
	content content
	filter  *expr.Filter
	order   *rand.Rand
	pending []int
	// The current bucket is walked from a random slot in random strides, which visit each slot once.
	bucket                    int
	slots, left, slot, stride int64
	scratch                   storage.Row
	rows                      []RowID
}

// Scan starts on the rows that pass a filter. The seed decides their order within each bucket.
func (s *Snapshot) Scan(buckets []int, filter *expr.Filter, seed uint64) *Cursor {
	return &Cursor{
		content: s.content.narrowed(filter), filter: filter, order: rand.New(rand.NewPCG(seed, seed)),
		pending: buckets, scratch: make(storage.Row, len(s.Schema.Columns)),
	}
}

// Next returns up to limit rows of one bucket, valid until the next call, and none only at the end.
func (c *Cursor) Next(limit int) []RowID {
	c.rows = c.rows[:0]
	for len(c.rows) < limit {
		if c.left == 0 {
			if len(c.rows) > 0 || len(c.pending) == 0 {
				break
			}
			c.enter(c.pending[0])
			c.pending = c.pending[1:]
			continue
		}
		if row, present := c.content.at(c.bucket, c.slot); present && c.passes(row) {
			c.rows = append(c.rows, row)
		}
		c.slot, c.left = (c.slot+c.stride)%c.slots, c.left-1
	}
	return c.rows
}

func (c *Cursor) enter(bucket int) {
	c.bucket, c.slots = bucket, c.content.slots(bucket)
	if c.left = c.slots; c.slots == 0 {
		return
	}
	c.slot, c.stride = c.order.Int64N(c.slots), 1+c.order.Int64N(c.slots)
	for new(big.Int).GCD(nil, nil, big.NewInt(c.stride), big.NewInt(c.slots)).Int64() != 1 {
		c.stride++
	}
}

func (c *Cursor) passes(row RowID) bool {
	for _, column := range c.filter.Columns() {
		c.scratch[column] = c.content.value(row, column)
	}
	return c.filter.Holds(c.scratch)
}

const chunkRows = 4096

// Count counts the rows of some buckets that pass a filter.
func (s *Snapshot) Count(buckets []int, filter *expr.Filter) (count int64) {
	cursor := s.Scan(buckets, filter, 0)
	for rows := cursor.Next(chunkRows); len(rows) > 0; rows = cursor.Next(chunkRows) {
		count += int64(len(rows))
	}
	return count
}

// maxRows keeps a careless query of a generated table from taking all memory.
const maxRows = 1_000_000

// Rows returns, in key order, the rows of some buckets that pass a filter. A limit that is not negative lets it stop
// once it has that many.
func (s *Snapshot) Rows(buckets []int, filter *expr.Filter, limit int) (rows []storage.Row, err error) {
	cursor := s.Scan(buckets, filter, 0)
	for ids := cursor.Next(chunkRows); len(ids) > 0 && (limit < 0 || len(rows) < limit); ids = cursor.Next(chunkRows) {
		if len(rows)+len(ids) > maxRows {
			return nil, status.NotModelled("results of more than %d rows", maxRows)
		}
		for _, id := range ids {
			rows = append(rows, s.Row(id))
		}
	}
	n := s.Schema.KeyLength
	slices.SortFunc(rows, func(a, b storage.Row) int { return slices.CompareFunc(a[:n], b[:n], types.Compare) })
	return rows, nil
}

// Row returns every value of a row.
func (s *Snapshot) Row(id RowID) storage.Row {
	row := make(storage.Row, len(s.Schema.Columns))
	for i := range row {
		row[i] = s.content.value(id, i)
	}
	return row
}
