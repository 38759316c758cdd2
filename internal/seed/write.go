package seed

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/job"
	"sidereal/lakehouse"
	"sidereal/offload"
	"sidereal/starrocks"
)

// write makes a snapshot the mirror's rows, and returns their number.
func (s *Seed) write(ctx context.Context, t *table, pinned *snapshot) (int64, error) {
	m, err := t.mapFrom(pinned.plan.Table())
	if err != nil {
		return 0, err
	}
	if len(m.guessed) > 0 {
		s.Say("no message has shown the columns %s, so they get StarRocks' types", job.Listed(m.guessed))
	}
	if len(pinned.seed.Gaps) > 0 {
		s.Say("going on, as --accept-partial says; the mirror records the open dead letters as a gap")
	}
	var seeding *offload.Seeding
	if err := s.Keeper.Retry(ctx, "open the mirror", func() (err error) {
		seeding, err = offload.BeginSeeding(ctx, s.Lake.Warehouse, s.Lake.Database, m.mirror)
		return err
	}); err != nil {
		return 0, err
	}
	defer seeding.Discard(context.WithoutCancel(ctx))
	s.Say("resumed it there; reading %d tablets", len(pinned.plan.Tablets))

	var mutex sync.Mutex
	var rows int64
	count := func(more int64) {
		mutex.Lock()
		defer mutex.Unlock()
		rows += more
		s.Show(rows, pinned.plan.Rows)
	}
	copies, copying := errgroup.WithContext(ctx)
	copies.SetLimit(s.Parallelism)
	for _, tablet := range pinned.plan.Tablets {
		copies.Go(func() error {
			return s.Keeper.Retry(copying, "copy a tablet", func() error { return copyTablet(copying, pinned, tablet, m, seeding.Refill, count) })
		})
	}
	if err := copies.Wait(); errors.Is(err, starrocks.ErrSnapshotGone) {
		return 0, fmt.Errorf("%w; run the seed again, with a higher --parallelism or while StarRocks keeps old versions for longer", err)
	} else if err != nil {
		return 0, err
	}
	s.notes.IDs = append(s.notes.IDs, pinned.seed.ID)
	if err := s.save(ctx); err != nil {
		return 0, err
	}
	return rows, s.Keeper.Retry(ctx, "commit the mirror", func() error { return seeding.Commit(ctx, t.source, pinned.seed) })
}

// copyTablet adds all of a tablet's rows to a refill, or none.
func copyTablet(ctx context.Context, pinned *snapshot, tablet starrocks.Tablet, m *mapping, refill *lakehouse.Refill, count func(rows int64)) (err error) {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	part, rows := refill.NewPart(), int64(0)
	startOver := func() error {
		part.Discard(context.WithoutCancel(ctx))
		count(-rows)
		part, rows = refill.NewPart(), 0
		return nil
	}
	err = pinned.scanner.Read(ctx, pinned.plan, tablet, startOver, func(record arrow.RecordBatch) error {
		record, deleted, err := m.convert(record)
		if err != nil {
			return err
		}
		rows += record.NumRows()
		count(record.NumRows())
		return part.Add(ctx, record, deleted)
	})
	if err == nil {
		err = part.Finish(ctx)
	}
	if err != nil {
		_ = startOver()
	}
	return err
}
