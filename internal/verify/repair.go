package verify

import (
	"bytes"
	"context"
	"errors"
	"maps"

	"github.com/zeebo/xxh3"

	"sidereal/internal/job"
	"sidereal/internal/secret"
)

const (
	// maxTouched bounds the keys that are remembered as changed. Beyond it, all count as such.
	maxTouched = 500_000
	// maxRepairTries allows for owners that end their terms.
	maxRepairTries = 5
)

// mending gathers the rows that one look would repair, and notes which of their keys change meanwhile. The nil mending
// does nothing.
type mending struct {
	// rows are ranked by table. A value is a presence and a row.
	rows *sorter
	keys sieve
	// touched has hashes of keys, and emptied the tables of which any key may have changed.
	touched map[uint64]bool
	emptied map[*table]bool
}

func (s *session) newMending() *mending {
	if !s.Repair {
		return nil
	}
	for _, t := range s.tables {
		if t.Repair == nil && t.keyed() {
			t.Repair = &Repair{}
		}
	}
	return &mending{rows: &sorter{folder: s.TempDir, memory: s.Memory / 4}, keys: newSieve(), touched: map[uint64]bool{}, emptied: map[*table]bool{}}
}

func (m *mending) close() {
	if m != nil {
		m.rows.close()
	}
}

func (m *mending) touch(hash uint64) {
	if m != nil && m.keys.mayHold(hash) && len(m.touched) < maxTouched {
		m.touched[hash] = true
	}
}

func (m *mending) truncated(t *table) {
	if m != nil {
		m.emptied[t] = true
	}
}

// leave comes just after the key's difference was counted.
func (m *mending) leave(h *history, why string) {
	if m == nil {
		return
	}
	h.Repair.Left.add(1, why)
	if last := len(h.Differences) - 1; last >= 0 && bytes.Equal(h.Differences[last].key, h.key) {
		h.Differences[last].Repair = "left, as " + why
	}
}

// add takes a key that differs, unless it is not certain what its row should be.
func (m *mending) add(h *history, cause *letter) error {
	if m == nil {
		return nil
	}
	row := overlay(nil, h.now.row, h.row, unknown)
	switch {
	case cause != nil:
		m.leave(h, whyLetter)
	case h.against == Mirror && !h.whole:
		m.leave(h, "the mirror may lack changes")
	case h.disordered:
		m.leave(h, "the order of its changes is not certain")
	case h.now.presence == absent && !h.seen && !h.removes:
		m.leave(h, "the reference has nothing of it, and may lack rows; --assume-whole deletes such rows")
	case h.now.presence == present && h.lacksValue(row):
		m.leave(h, "not all of its values are known")
	case h.rows == 0 && h.withheld != "":
		m.leave(h, "it would lack its value of column "+h.withheld+", which is not compared")
	default:
		m.keys.add(xxh3.Hash(h.key))
		e := entry{rank: uint64(h.number), key: h.key, value: append(appendFields(nil, int64(h.now.presence)), row...)}
		return m.rows.add(e.append(nil))
	}
	return nil
}

func (t *table) lacksValue(row []byte) bool {
	for _, c := range t.columns {
		var cell []byte
		if cell, row = nextCell(row); cell[0] == unknown && !c.off && !c.isKey {
			return true
		}
	}
	return false
}

// repair mends what the last look has found, a part at a time.
func (s *session) repair(ctx context.Context) error {
	if s.mending == nil {
		return nil
	}
	var p *patch
	mend := func() error {
		if p != nil {
			if err := s.mend(ctx, p); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				p.settleRest(secret.Scrub(err.Error()))
			}
		}
		return nil
	}
	if err := s.mending.rows.sorted(ctx, func(e entry) (err error) {
		if t := s.tables[e.rank]; p == nil || p.table != t || len(p.keys)+2 > job.MaxRepairRows || p.decoder.Pending().Bytes > s.Memory/4 {
			err, p = mend(), newPatch(t)
		}
		p.add(e.key, e.value)
		return err
	}); err != nil {
		return err
	}
	return mend()
}

// mend has the job's owner load a patch.
func (s *session) mend(ctx context.Context, p *patch) (err error) {
	decoded := p.decoder.Flush()
	if len(decoded) == 0 {
		return nil
	}
	changes := decoded[0]
	changes.Kinds = p.kinds
	order := job.RepairOrder{Stored: p.against == OtherTable, Patience: s.Patience}
	for _, l := range s.letters {
		if l.Job == s.Job.Name || p.against != Source {
			order.Letters = append(order.Letters, l.Letter)
		}
	}
	for range maxRepairTries {
		var rows []int
		for row, settled := range p.settled {
			if !settled {
				rows = append(rows, row)
			}
		}
		if len(rows) == 0 {
			return nil
		} else if order.Changes, err = changes.Without(p.settled); err != nil {
			return err
		} else if err = s.load(ctx, p, order, rows); !errors.Is(err, job.ErrRepairLost) {
			return err
		}
	}
	return err
}

// load reads the source up to where the owner watches the keys itself, and leaves out those that have changed before.
func (s *session) load(ctx context.Context, p *patch, order job.RepairOrder, rows []int) error {
	repair, err := s.Job.BeginRepair(ctx, order)
	if err != nil {
		return err
	}
	defer repair.Close()
	since, until := maps.Clone(repair.From()), maps.Clone(repair.From())
	if s.Follows {
		if err := s.feed.advance(ctx, repair.From()); err != nil {
			return err
		} else if p.Error != "" { // and so the feed has passed over its changes
			return errors.New("the table's latest changes cannot be read")
		}
		since, until = p.loaded, s.feed.read
	} else if _, isAtRest := p.loaded[""]; !isAtRest {
		since = p.loaded
	}
	skip := make([]bool, len(rows))
	for i, row := range rows {
		m := s.mending
		skip[i] = m.emptied[p.table] || m.touched[xxh3.HashString(p.keys[row])]
	}
	if len(s.mending.touched) == maxTouched {
		return errors.New("too many rows have changed meanwhile to keep track of; repair again")
	}
	fates, err := repair.Load(skip, since, until)
	for i, fate := range fates {
		if fate.Changed = fate.Changed || skip[i]; secret.Redacting() && !fate.Loaded && !fate.Changed {
			fate.Why = "the job has left it out, for a reason that may quote its values"
		}
		if err == nil || fate.Loaded || fate.Changed {
			p.settle(rows[i], fate)
		}
	}
	return err
}
