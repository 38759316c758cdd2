package offload

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
)

const (
	// firstWindowRows are read before anything is known of the size of a row.
	firstWindowRows = 2000
	tablesScanned   = 4
)

// Stream yields the messages that changelogs hold of some ranges, all of which have an end: each once, and in order
// within its partition. It reads them in windows of about the given bytes, whose files it reads several at once.
// The positions are cdc.Offloaded. An error ends the sequence.
func Stream(ctx context.Context, changelogs []*Kept, ranges []cdc.Range, windowBytes int) iter.Seq2[[]cdc.Message, error] {
	return func(yield func([]cdc.Message, error) bool) {
		unread := map[string]cdc.Range{}
		for _, stretch := range ranges {
			unread[streamOf(stretch.Partition).Partition] = stretch
		}
		counted, err := takeCensus(ctx, changelogs, unread)
		if err != nil {
			yield(nil, err)
			return
		}
		for buckets, wanted := counted.inOrder(), firstWindowRows; len(buckets) > 0; {
			w := &window{bucket: bucket{span: buckets[0].span}, ranges: map[string]cdc.Range{}}
			for ; len(buckets) > 0 && w.rows < wanted; buckets = buckets[1:] {
				w.extend(buckets[0], counted.end(buckets[0]), unread)
			}
			messages, bytes, err := w.read(ctx)
			if !yield(messages, err) || err != nil {
				return
			}
			wanted = max(1, min(4*w.rows, int(int64(w.rows)*int64(windowBytes)/int64(bytes))))
		}
	}
}

// window is the next few buckets of some partitions.
type window struct {
	bucket
	ranges map[string]cdc.Range
}

// extend moves a bucket from what is unread into the window.
func (w *window) extend(b *bucket, end cdc.Position, unread map[string]cdc.Range) {
	rest := unread[b.partition]
	if rest.Until.Compare(end) < 0 {
		end = *rest.Until
	}
	stretch, has := w.ranges[b.partition]
	if !has {
		stretch = rest
	}
	stretch.Until, rest.After = &end, end
	w.ranges[b.partition], unread[b.partition] = stretch, rest
	w.absorb(b)
}

func (w *window) read(ctx context.Context) (messages []cdc.Message, bytes int, err error) {
	first, last := extent(w.ranges)
	byTable := make([][]*cdc.Stored, len(w.tables))
	var mutex sync.Mutex
	var rows int
	scans, ctx := errgroup.WithContext(ctx)
	scans.SetLimit(tablesScanned)
	for i, k := range w.tables {
		scans.Go(func() error {
			for stored, err := range k.changes(ctx, between(first, last, w.span), w.ranges) {
				if err != nil {
					return err
				}
				byTable[i] = append(byTable[i], stored)
				mutex.Lock()
				rows, bytes = rows+stored.To, bytes+stored.To*stored.RowBytes
				mutex.Unlock()
			}
			return nil
		})
	}
	if err := scans.Wait(); err != nil {
		return nil, 0, err
	} else if rows != w.rows {
		return nil, 0, fmt.Errorf("%s gave %d rows after %s where it had counted %d", w.tables[0], rows, first, w.rows)
	}
	return messagesOf(slices.Concat(byTable...), rows), bytes, nil
}

// storedRow is one row of a window.
type storedRow struct {
	*cdc.Stored
	row int
}

func (r storedRow) origin() *cdc.Origin { return &r.Origins[r.row] }

// messagesOf groups rows into messages. The partitions take turns as their rows were stored, so rows that are in order stay as they are.
func messagesOf(records []*cdc.Stored, rows int) []cdc.Message {
	type queue struct {
		rows []storedRow
		// turns counts the rows that have had their turn, and taken those that are in a message.
		turns, taken int
	}
	queues := map[*cdc.Partition]*queue{}
	for _, record := range records {
		for row := range record.Origins {
			partition := record.Origins[row].Partition
			if queues[partition] == nil {
				queues[partition] = &queue{}
			}
			queues[partition].rows = append(queues[partition].rows, storedRow{record, row})
		}
	}
	for _, q := range queues {
		slices.SortStableFunc(q.rows, func(a, b storedRow) int {
			return cmp.Or(a.origin().Position.Compare(b.origin().Position), cmp.Compare(a.origin().Ordinal, b.origin().Ordinal))
		})
	}
	messages, parts := make([]cdc.Message, 0, rows), make([]cdc.Stored, 0, rows)
	for _, record := range records {
		for row := range record.Origins {
			q := queues[record.Origins[row].Partition]
			if q.turns++; q.turns <= q.taken {
				continue
			}
			origin, first := q.rows[q.taken].origin(), len(parts)
			for ; q.taken < len(q.rows) && q.rows[q.taken].origin().Position == origin.Position; q.taken++ {
				part := *q.rows[q.taken].Stored
				part.From, part.To = q.rows[q.taken].row, q.rows[q.taken].row+1
				parts = append(parts, part)
			}
			messages = append(messages, cdc.Message{
				Partition: origin.Partition, Position: origin.Position, PublishTime: origin.PublishTime, EventTime: origin.EventTime, Stored: parts[first:],
			})
		}
	}
	return messages
}
