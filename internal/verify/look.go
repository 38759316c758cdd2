package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/cdc"
	"sidereal/internal/progress"
)

// look is one comparison of all keys, or of those that the last has left.
type look struct {
	entries *sorter
	// keys is nil in the first look. A later one has to wait until the sides have reached awaited.
	keys    sieve
	awaited cdc.Positions
	// leading has, by table, the text of each key's first column, for up to one more than maxLeading of them.
	leading map[*table][]string
	// moving has the hashes of the keys between which values move.
	moving map[uint64]bool
	// expected estimates the rows of the tables that have been begun.
	scanned, expected atomic.Int64

	mutex     sync.Mutex
	tries     int64
	discarded map[int64]bool
}

func (s *session) newLook(memory int, keys sieve) *look {
	return &look{
		entries: &sorter{folder: s.TempDir, memory: memory}, keys: keys,
		awaited: cdc.Positions{}, leading: map[*table][]string{}, moving: map[uint64]bool{}, discarded: map[int64]bool{},
	}
}

// begin subscribes before it notes where the sides stand, so that Pulsar keeps what they lack. It reads that much at
// once, which may take long, before any version of a table is chosen.
func (s *session) begin(ctx context.Context) error {
	if err := s.stand(ctx); err != nil || s.feed == nil {
		return err
	}
	partitions, err := s.feed.discover(ctx)
	if err == nil {
		err = s.stand(ctx)
	}
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		if t.loaded = s.standing.of(t); t.against != Source {
			t.floor = t.loaded
			continue
		}
		for _, topic := range t.topics {
			if !slices.ContainsFunc(partitions, func(p *cdc.Partition) bool { return p.Topic == topic }) {
				s.noteGap(t, topic+": it has fed the table, and the pipeline no longer reads it")
			}
		}
		if s.Counts {
			s.noteFilesGone(t, partitions)
		}
	}
	defer s.show(ctx, "reading changes", &s.feed.taken, nil)()
	return s.feed.advance(ctx, nil)
}

// noteFilesGone goes by the job's positions, as no record says which file has fed which table.
func (s *session) noteFilesGone(t *table, files []*cdc.Partition) {
	gone := maps.Clone(s.progress.Positions)
	for _, file := range files {
		delete(gone, file.Name)
	}
	if len(gone) > 0 {
		s.noteGap(t, "files that the job has loaded are gone: "+listed(slices.Sorted(maps.Keys(gone)), ", "))
		t.lacksFiles = !s.AssumeWhole
	}
}

func (s *session) lookOnce(ctx context.Context) error {
	current := s.look
	defer current.entries.close()
	if err := s.scanAll(ctx); err != nil {
		return err
	}
	j := &judge{look: current, following: s.newLook(s.Memory/2, newSieve()), mending: s.newMending()}
	defer j.mending.close()
	if s.look, s.mending = j.following, j.mending; s.feed != nil {
		j.partitions = s.feed.partitions
	}
	stop := s.show(ctx, "comparing", &j.judged, &current.entries.count)
	err := j.run(ctx, s.tables)
	if stop(); err != nil {
		return err
	}
	current.entries.close()
	defer func() { s.mending = nil }()
	return s.repair(ctx)
}

func (s *session) scanAll(ctx context.Context) error {
	defer s.show(ctx, "reading rows", &s.look.scanned, &s.look.expected)()
	for _, t := range s.tables {
		if t.Error == "" {
			t.fix()
		}
	}
	if err := s.readLetters(ctx); err != nil {
		return err
	}
	for _, t := range s.tables {
		if !t.isActive() {
			continue
		}
		if time.Since(s.standing.taken) > staleAfter && s.standing.holdsFrom.IsZero() {
			if err := s.stand(ctx); err != nil {
				return err
			}
		}
		if t.loaded = s.standing.table; t.against == OtherTable {
			t.loaded = s.standing.of(t)
		}
		if err := sleep(ctx, time.Until(s.standing.holdsFrom)); err != nil {
			return err
		}
		err := s.scan(ctx, t)
		if t.fail(err); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if s.Follows {
		// This finds a rewind, and any topic that has begun to feed a table.
		if err := s.stand(ctx); err != nil {
			return err
		} else if err := s.feed.advance(ctx, nil); err != nil {
			return err
		}
	}
	return s.markClosedLetters(ctx)
}

// show has a meter follow a step, until the result is called. total may be nil.
func (s *session) show(ctx context.Context, doing string, done, total *atomic.Int64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		meter := s.Meter(doing)
		defer meter.End()
		for sleep(ctx, pollInterval) == nil {
			meter.Show(progress.Count{Done: done.Load(), Total: cmp.Or(total, new(atomic.Int64)).Load()})
		}
	})
	return func() { cancel(); showing.Wait() }
}
