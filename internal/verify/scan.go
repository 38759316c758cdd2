package verify

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/offload"
	"sidereal/starrocks"
)

const (
	// readerBytes is about what one reader of tablets or of row groups holds.
	readerBytes = 24 << 20
	// maxReplans bounds how often one tablet may lose its version before it is read.
	maxReplans = 3
	// maxLeading is the most keys that a scan's filter lists.
	maxLeading = 1000
)

func (s *session) readers() int { return max(1, min(s.Memory/readerBytes, runtime.GOMAXPROCS(0), 8)) }

// scan sorts the rows of a table and of its reference.
func (s *session) scan(ctx context.Context, t *table) error {
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return s.scanTable(ctx, t, s.Cluster, t.Table, stored) })
	switch t.against {
	case OtherTable:
		both.Go(func() error { return s.scanTable(ctx, t, s.Other.Cluster, s.Other.name(t.Table), referred) })
	case Mirror:
		both.Go(func() error { return s.scanMirror(ctx, t) })
	}
	return both.Wait()
}

// try numbers one reading of a part of a side. Its rows count unless the part is read again.
type try struct {
	look   *look
	number int64
}

func (t *try) begin() error {
	t.look.mutex.Lock()
	defer t.look.mutex.Unlock()
	if t.number != 0 {
		t.look.discarded[t.number] = true
	}
	t.look.tries++
	t.number = t.look.tries
	return nil
}

func (t *try) add(of *table, shape *cdc.Table, record arrow.RecordBatch, c class) error {
	const chunkBytes = 1 << 20
	var entries []byte
	s, e := of.speller(shape, record, nil), entry{class: c}
	for row := range int(record.NumRows()) {
		e.key = s.appendKey(e.key[:0], row)
		if e.rank = xxh3.Hash(e.key); s.hides(row) || !t.look.keys.mayHold(e.rank) {
			continue
		}
		if e.value = appendFields(e.value[:0], t.number); c != marked {
			e.value = s.appendRow(e.value, row, nil)
		}
		if entries = e.append(entries); len(entries) > chunkBytes {
			if err := t.look.entries.add(entries); err != nil {
				return err
			}
			entries = entries[:0]
		}
	}
	t.look.scanned.Add(record.NumRows())
	return t.look.entries.add(entries)
}

// filter spares a later look most of a side, if it has few keys, and those start with an integer.
func (l *look) filter(t *table, side *cdc.Table) string {
	leading := l.leading[t]
	if len(leading) == 0 || len(leading) > maxLeading {
		return ""
	}
	own := t.columns[t.key[0]]
	i := side.ColumnIndex(own.Name)
	if i < 0 || own.Type.IntegerBits() == 0 || side.Columns[i].Type.IntegerBits() == 0 || strings.Contains(own.Name, "`") ||
		slices.ContainsFunc(leading, func(text string) bool { _, err := strconv.ParseInt(text, 10, 64); return err != nil }) {
		return ""
	}
	return "`" + side.Columns[i].Name + "` IN (" + strings.Join(leading, ", ") + ")"
}

// scanTable need not read all tablets at one version, since the source is read to its end afterwards.
func (s *session) scanTable(ctx context.Context, t *table, cluster starrocks.Config, name string, c class) error {
	config := starrocks.ScanConfig{Config: cluster, Table: name, BackendAddrs: s.Backends}
	described, err := s.describe(ctx, config)
	if err != nil {
		return err
	}
	config.Columns, config.Filter = t.names(described.Table), s.look.filter(t, described.Table)
	if c == stored {
		config.Columns = slices.DeleteFunc(config.Columns, func(name string) bool { c := t.column(name); return c != nil && c.onlyLoaded })
	}
	scanner, err := starrocks.NewScanner(config)
	if err != nil {
		return err
	}
	defer scanner.Close()
	pin := func(ctx context.Context) (plan *starrocks.ScanPlan, err error) {
		err = s.Reader.Retry(ctx, "plan the scan of "+name, func() (err error) {
			if err = scanner.AwaitVisible(ctx); err == nil {
				plan, err = scanner.Plan(ctx)
			}
			return err
		})
		return plan, err
	}
	first, err := pin(ctx)
	if err != nil {
		return err
	}
	if s.look.expected.Add(first.Rows); t.against == Mirror {
		s.look.expected.Add(first.Rows)
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(s.readers())
	for _, tablet := range first.Tablets {
		readers.Go(func() error {
			attempt, plan := try{look: s.look}, first
			for replans := 0; ; replans++ {
				shape := plan.Table()
				err := s.Reader.Retry(ctx, "read "+name, func() error {
					return scanner.Read(ctx, plan, tablet, attempt.begin, func(record arrow.RecordBatch) error { return attempt.add(t, shape, record, c) })
				})
				if !errors.Is(err, starrocks.ErrSnapshotGone) || replans == maxReplans {
					return err
				}
				gone := err
				if plan, err = pin(ctx); err != nil {
					return err
				}
				i := slices.IndexFunc(plan.Tablets, func(now starrocks.Tablet) bool { return now.ID == tablet.ID })
				if i < 0 {
					return fault.Final(fmt.Errorf("%w; verify again", gone))
				}
				tablet = plan.Tablets[i]
			}
		})
	}
	return readers.Wait()
}

func (s *session) scanMirror(ctx context.Context, t *table) error {
	attempt := try{look: s.look}
	return s.Reader.Retry(ctx, "read the mirror", func() error {
		_ = attempt.begin()
		mirror, err := offload.OpenMirror(ctx, s.Lake.Warehouse, s.Lake.Database, t.Table)
		if err != nil {
			return err
		} else if mirror == nil {
			return fmt.Errorf("%s was deleted meanwhile", t.Reference)
		}
		// It has all that its job had committed before it was opened, and the batches up to its marks.
		t.held = mirror.Reached(s.standing.lake)
		for partition, mark := range mirror.Marks() {
			if positionOn(t.held, partition).Precedes(mark) {
				t.held[partition] = mark
			}
		}
		mirror.LimitReaders(s.readers())
		for message, err := range mirror.Rows(ctx, &cdc.Partition{}, 0) {
			for i := 0; err == nil && i < len(message.Stored); i++ {
				part, c := message.Stored[i], referred
				if part.Kinds[0] == cdc.Delete {
					c = marked
				}
				if c == referred || t.rule.Deletes == cdc.SoftDeletes { // otherwise StarRocks' marks are not looked at either
					err = attempt.add(t, part.Table, part.Record, c)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
