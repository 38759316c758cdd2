package offload

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/lakehouse"
)

// visitsAtOnce mostly wait for the store. What they copy is bounded apart.
const visitsAtOnce = 8

// startUpkeep looks after the tables until ctx, which lasts as long as the job is owned, is done.
func (s *sink) startUpkeep(ctx context.Context) {
	if s.config.Upkeep.UpkeepPolicy == (lakehouse.UpkeepPolicy{}) {
		return
	} else if s.keeper.stopWork != nil {
		s.keeper.stopWork()
	}
	s.keeper.reset(s.config.Upkeep.SweepInterval())
	// Its progress must not vouch for the job's.
	ctx, cancel := context.WithCancel(pulse.Share(ctx, context.Background()))
	var work sync.WaitGroup
	s.keeper.stopWork = func() { cancel(); work.Wait() }
	work.Go(func() { s.scheduleVisits(ctx) })
	work.Go(func() {
		for pause := s.keeper.delay(); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if pause = s.config.Upkeep.SweepInterval(); !s.adoptIdle(ctx) {
				pause = s.keeper.delay()
			}
		}
	})
}

func (s *sink) scheduleVisits(ctx context.Context) {
	var visits errgroup.Group
	defer func() { _ = visits.Wait() }()
	visits.SetLimit(visitsAtOnce)
	for ticks := time.Tick(s.keeper.delay() / 10); ctx.Err() == nil; {
		if v, ok := s.keeper.next(); ok {
			visits.Go(func() error { return s.visit(ctx, v) })
			continue
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		case <-s.keeper.wake:
		}
	}
}

// finishUpkeep ends the background work. A run that ends by itself may be too short for that, and so visits every table now.
func (s *sink) finishUpkeep() {
	if s.keeper.stopWork == nil {
		return
	}
	s.keeper.stopWork()
	if s.keeper.stopWork = nil; s.config.Upkeep.FinishUntil == nil {
		return
	}
	visits, ctx := errgroup.WithContext(s.config.Upkeep.FinishUntil)
	visits.SetLimit(visitsAtOnce)
	s.adoptIdle(ctx)
	s.keeper.hurry()
	visited := map[string]bool{}
	for v, ok := s.keeper.next(); ok && ctx.Err() == nil; v, ok = s.keeper.next() {
		if !visited[v.name] {
			visited[v.name] = true
			visits.Go(func() error {
				if err := s.visit(ctx, v); fault.IsPassing(err) {
					return err // the next run will do, rather than wait for an outage at each table
				}
				return nil
			})
		}
	}
	_ = visits.Wait()
}

// visit logs what it did, and the error that it returns.
func (s *sink) visit(ctx context.Context, v visit) error {
	report, err := s.keep(ctx, v)
	if errors.Is(err, lakehouse.ErrNoTable) { // its writer has more to say about that
		err = nil
	}
	defer s.keeper.done(v, err == nil && report.Overtaken == 0)
	if report != (lakehouse.UpkeepReport{}) {
		level := slog.LevelDebug
		if report.RowsTrimmed > 0 || report.FilesDeleted > 0 {
			level = slog.LevelInfo
		}
		s.config.Logger.Log(ctx, level, "upkeep", "table", v.name, "data_files_removed", report.DataFilesRemoved, "delete_files_removed", report.DeleteFilesRemoved,
			"bytes_written", report.BytesWritten, "rows_trimmed", report.RowsTrimmed, "snapshots_expired", report.SnapshotsExpired, "files_deleted", report.FilesDeleted)
	}
	s.noteUpkeep(ctx, v.name, err)
	return err
}

func (s *sink) noteUpkeep(ctx context.Context, table string, err error) {
	if ctx.Err() != nil || !s.keeper.warn(table, err) {
		return
	} else if err != nil {
		s.config.Logger.Warn("upkeep has failed, and is tried again; commits go on", "table", table, "error", err)
	} else {
		s.config.Logger.Info("upkeep works again", "table", table)
	}
}

// adoptIdle finds the job's tables that this process has not written, and reports whether it could.
// The shards share them out by name.
func (s *sink) adoptIdle(ctx context.Context) bool {
	names, err := s.warehouse.Tables(ctx, s.database)
	shard := s.config.Upkeep.Shard
	for _, name := range names {
		if s.keeper.writes(name) || int(crc32.ChecksumIEEE([]byte(name))>>1)%max(shard.Count, 1) != shard.Index {
			continue
		}
		var table *lakehouse.Table
		if table, err = s.warehouse.Load(ctx, s.database, name); fault.IsPassing(err) || ctx.Err() != nil {
			break
		} else if err != nil { // it may be anyone's
			err = nil
		} else if shard.Count > 1 && table.Unchanged() < s.keeper.delay() { // another shard is writing it
			continue
		} else if stored, unread := readUpkeep(table); unread == nil && stored.names(s.database, name) && stored.Job == s.config.Upkeep.Job {
			s.keeper.adopt(name)
		}
	}
	s.noteUpkeep(ctx, "", err)
	return err == nil
}
