package offload

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"sidereal/cdc"
)

// maxBuckets bounds the memory of a census, however many rows it counts.
const maxBuckets = 1 << 16

// span is a range of publish times.
type span struct{ earliest, latest int64 }

func (s span) with(other span) span {
	return span{min(s.earliest, other.earliest), max(s.latest, other.latest)}
}

func spellMillis(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000")
}

// bucketKey names consecutive entries of a ledger: those whose ids start with the same bits.
type bucketKey struct {
	partition    string
	ledger, high int64
}

// bucket is what a census knows of some entries.
type bucket struct {
	bucketKey
	span
	rows int
	// met is the number of rows that were counted before its first.
	met    int
	tables []*Kept
}

func (b *bucket) absorb(other *bucket) {
	b.span, b.rows, b.met = b.with(other.span), b.rows+other.rows, min(b.met, other.met)
	for _, table := range other.tables {
		if !slices.Contains(b.tables, table) {
			b.tables = append(b.tables, table)
		}
	}
}

// census counts the rows that changelogs hold of some ranges. It trusts no order, as a dead letter is stored when
// it is retried, and another engine's compaction may shuffle all.
type census struct {
	buckets map[bucketKey]*bucket
	// shift is the number of bits of an entry's id that its bucket leaves out.
	shift, rows int
}

func takeCensus(ctx context.Context, changelogs []*Kept, ranges map[string]cdc.Range) (*census, error) {
	c := &census{buckets: map[bucketKey]*bucket{}}
	first, last := extent(ranges)
	for _, k := range changelogs {
		var run *bucket
		for rows, err := range k.places(ctx, between(first, last, span{})) {
			if err != nil {
				return nil, err
			}
			for row := range rows.count {
				name, at, published := rows.partition(row), rows.position(row), rows.published(row)
				if !within(ranges[name], at) {
					continue
				}
				if key := (bucketKey{name, at.Ledger, at.Entry >> c.shift}); run == nil || run.bucketKey != key {
					c.add(run)
					key.high = at.Entry >> c.shift
					run = &bucket{bucketKey: key, span: span{published, published}, met: c.rows, tables: []*Kept{k}}
				}
				run.span, run.rows, c.rows = run.with(span{published, published}), run.rows+1, c.rows+1
			}
		}
		c.add(run)
	}
	return c, nil
}

func (c *census) add(b *bucket) {
	if b == nil {
		return
	}
	c.put(b)
	// Ledgers have a bucket each, however coarse.
	for len(c.buckets) > maxBuckets && c.shift < 32 {
		finer := c.buckets
		c.buckets, c.shift = map[bucketKey]*bucket{}, c.shift+1
		for _, b := range finer {
			b.high >>= 1
			c.put(b)
		}
	}
}

func (c *census) put(b *bucket) {
	if known := c.buckets[b.bucketKey]; known != nil {
		known.absorb(b)
	} else {
		c.buckets[b.bucketKey] = b
	}
}

// inOrder returns the buckets of each partition in order, and the partitions interleaved as they were published.
func (c *census) inOrder() []*bucket {
	buckets := slices.SortedFunc(maps.Values(c.buckets), func(a, b *bucket) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.ledger, b.ledger), cmp.Compare(a.high, b.high))
	})
	// A producer's clock may go back, so a bucket counts as no later than those that follow it.
	type turn struct{ time, met int64 }
	turns := make(map[*bucket]turn, len(buckets))
	for i, b := range slices.Backward(buckets) {
		own := turn{b.earliest, int64(b.met)}
		if i+1 < len(buckets) && buckets[i+1].partition == b.partition {
			own = turn{min(own.time, turns[buckets[i+1]].time), min(own.met, turns[buckets[i+1]].met)}
		}
		turns[b] = own
	}
	slices.SortStableFunc(buckets, func(a, b *bucket) int {
		return cmp.Or(cmp.Compare(turns[a].time, turns[b].time), cmp.Compare(turns[a].met, turns[b].met))
	})
	return buckets
}

// end returns the position of a bucket's last entry.
func (c *census) end(b *bucket) cdc.Position {
	return cdc.Position{Ledger: b.ledger, Entry: (b.high+1)<<c.shift - 1, Index: math.MaxInt32}
}

func extent(ranges map[string]cdc.Range) (first, last cdc.Position) {
	first.Ledger = math.MaxInt64
	for _, stretch := range ranges {
		if stretch.After.Compare(first) < 0 {
			first = stretch.After
		}
		if stretch.Until.Compare(last) > 0 {
			last = *stretch.Until
		}
	}
	return first, last
}
