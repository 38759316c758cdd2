package verify

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"sidereal/cdc"
)

// sides says where a table and its reference stand in one look.
type sides struct {
	*table
	*judge
	// loadedTo and heldTo are the table's loaded and held, by the partitions' numbers.
	loadedTo, heldTo []cdc.Position
}

// stand reports whether the table surely has a change, and whether the reference has it, or may have.
func (s *sides) stand(c *change) (loaded, held bool) {
	return !s.loadedTo[c.partition].Precedes(c.position), s.against == OtherTable || !s.heldTo[c.partition].Precedes(c.position)
}

// judge gives each key of a look its verdict.
type judge struct {
	*look
	partitions []*cdc.Partition
	byNumber   []*sides
	// following is the next look, and mending takes the rows to repair.
	following *look
	mending   *mending

	judged  atomic.Int64
	current *history
	// postponed has the entries of the keys between which values move, for as long as there is room. They start at offset
	// for the current key, which is -1 if that is none of them.
	postponed []byte
	offset    int
	// donations has the rows of old keys, by the numbers of their retractions.
	donations map[int64][]byte
}

var endOfAll = cdc.Position{Ledger: math.MaxInt64}

// positionOn returns where a side stands on a partition. One that it does not know is new to it.
func positionOn(positions cdc.Positions, partition string) cdc.Position {
	if at, known := positions[partition]; known {
		return at
	} else if at, known = positions[""]; known {
		return at
	}
	return cdc.Beginning
}

func (j *judge) sidesOf(t *table) *sides {
	s := &sides{table: t, judge: j}
	for _, partition := range j.partitions {
		s.loadedTo, s.heldTo = append(s.loadedTo, positionOn(t.loaded, partition.Name)), append(s.heldTo, positionOn(t.held, partition.Name))
	}
	t.truncations = slices.DeleteFunc(t.truncations, func(c truncation) bool { loaded, held := s.stand(&c.change); return loaded && held })
	for i := len(t.truncations) - 1; i >= 0; i-- {
		c := &t.truncations[i]
		if c.unlike = i + 1; i+1 < len(t.truncations) {
			next := &t.truncations[i+1]
			loaded, held := s.stand(&c.change)
			if nextLoaded, nextHeld := s.stand(&next.change); loaded == nextLoaded && held == nextHeld {
				c.unlike = next.unlike
			}
		}
	}
	return s
}

func (j *judge) run(ctx context.Context, tables []*table) error {
	j.donations, j.offset = map[int64][]byte{}, -1
	for _, t := range tables {
		if j.byNumber = append(j.byNumber, j.sidesOf(t)); t.isActive() {
			t.Changing = 0
		}
	}
	if err := j.entries.sorted(ctx, j.take); err != nil {
		return err
	}
	if err := j.endKey(); err != nil {
		return err
	}
	err := j.followMoves()
	for _, t := range tables {
		t.truncations = nil
	}
	return err
}

func (j *judge) sidesOfKey(key fields) *sides { return j.byNumber[key.next()] }

func (j *judge) take(e entry) error {
	if j.judged.Add(1); j.current == nil || !bytes.Equal(e.key, j.current.key) {
		if err := j.endKey(); err != nil {
			return err
		} else if j.current == nil {
			j.current = &history{}
		}
		if j.current.reset(j.sidesOfKey(e.key), e.key); j.moving[e.rank] {
			j.offset = len(j.postponed)
		}
	}
	if j.offset < 0 {
		j.current.take(&e)
	} else if j.postponed = e.append(j.postponed); len(j.postponed) > j.entries.memory/4 {
		// Judged by itself, the key has unknown values for those that have moved to it.
		for _, e := range entriesIn(j.postponed[j.offset:]) {
			j.current.take(&e)
		}
		j.postponed, j.offset = j.postponed[:j.offset], -1
	}
	return nil
}

func entriesIn(text []byte) (entries []entry) {
	for ; len(text) > 0; text = text[len(firstEntry(text)):] {
		entries = append(entries, parseEntry(firstEntry(text)))
	}
	return entries
}

func (j *judge) endKey() error {
	if j.current == nil || j.offset >= 0 {
		j.offset = -1
		return nil
	}
	err := j.conclude(j.current)
	if len(j.donations) > 0 {
		clear(j.donations)
	}
	return err
}

// followMoves takes the postponed keys through their changes together, in the order of arrival.
func (j *judge) followMoves() error {
	entries, histories := entriesIn(j.postponed), map[string]*history{}
	number := func(e entry) int64 {
		if e.class != changed {
			return 0
		}
		return parseChange(e.value).number
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(number(a), number(b)) })
	for _, e := range entries {
		h := histories[string(e.key)]
		if h == nil {
			h = &history{}
			h.reset(j.sidesOfKey(e.key), e.key)
			histories[string(e.key)] = h
		}
		h.take(&e)
	}
	for _, h := range histories {
		if err := j.conclude(h); err != nil {
			return err
		}
	}
	return nil
}

// conclude counts a key under its verdict.
func (j *judge) conclude(h *history) error {
	if !h.isActive() || j.keys != nil && !h.carried {
		return nil
	} else if j.keys == nil {
		h.Rows += h.rows
	}
	if !h.keyed() {
		return j.concludeCopies(h)
	}
	h.truncateBefore(math.MaxInt64)
	cause, hasRow := h.letters[string(h.key)], h.rows > 0
	switch {
	case h.referred > 1:
		h.differs(Different, 1, cause, "the reference has several rows with this key")
		j.mending.leave(h, "the reference has several rows with its key")
	case h.unreadable && !h.flying && cause != nil && !cause.closed:
		h.differs(kindOf(hasRow, true), 1, cause, "its last change cannot be read")
		j.mending.leave(h, whyLetter)
	case h.unreadable && !h.flying:
		h.Unknown.add(1, "their last change cannot be read")
	case h.isRight():
		h.countEqual()
	case h.flying, cause != nil && cause.closed, h.disordered && h.metEver && h.against == Mirror:
		return j.lookAgain(h, 1)
	case h.now.presence == unheardOf:
		h.Unknown.add(h.rows, whyUnheardOf)
	case h.lacksFiles:
		h.Unknown.add(1, "a file that is gone may have changed them")
	case h.disordered && h.metEver:
		h.Unknown.add(1, "they are at an earlier version of the source, whose changes of their key are in several partitions or files, or repeat older ones")
	case h.rule.FiltersByChance && hasRow != (h.now.presence == present):
		h.Unknown.add(1, whyChance)
	default:
		h.differs(kindOf(hasRow, h.now.presence == present), 1, cause, "")
		return j.mending.add(h, cause)
	}
	return nil
}

const (
	whyUnheardOf = "the reference has nothing of them, and may lack some of the table's history"
	whyChance    = "the query keeps or drops them by a clock or by chance"
	whyLetter    = "it has an open dead letter"
)

func kindOf(inTable, inReference bool) string {
	switch {
	case !inTable:
		return Missing
	case !inReference:
		return Extra
	}
	return Different
}

// isRight reports whether the table has the reference's row, or one that changes in flight make of it.
func (h *history) isRight() bool {
	switch {
	case h.against == OtherTable:
		return h.matches(&h.now) || h.metInFlight && h.referenceMet
	case h.flying:
		return h.metInFlight
	}
	return h.matches(&h.now)
}

func (h *history) countEqual() {
	if h.rows == 0 {
		return
	}
	h.Equal++
	if !h.flying && !bytes.Equal(h.row, h.now.row) && h.compare(h.row, h.now.row, func(*column, []byte, []byte) bool { return true }) {
		h.Partly++
	}
}

// concludeCopies is for a row of a table without a key, of which both sides must have as many.
func (j *judge) concludeCopies(h *history) error {
	expected, cause := h.referred+h.owed, h.letters[string(h.key)]
	missing, extra := expected-h.late-h.rows, h.rows-expected-h.early
	switch {
	case missing <= 0 && extra <= 0 && h.against == OtherTable && h.rows != expected, max(missing, extra) > 0 && cause != nil && cause.closed:
		return j.lookAgain(h, max(h.rows, expected))
	case max(missing, extra) > 0 && h.rule.FiltersByChance:
		h.Unknown.add(max(missing, extra), whyChance)
	case extra > 0 && h.against == Source && !h.whole:
		h.Unknown.add(extra, whyUnheardOf)
	case missing > 0 && h.dropsRepeats && h.owed > 0 && h.rows > 0:
		h.Unknown.add(missing, "they may be repeats that the job has dropped")
	case missing > 0:
		h.differs(Missing, missing, cause, "")
	case extra > 0:
		h.differs(Extra, extra, cause, "")
	}
	h.Equal += h.rows - max(0, extra)
	return nil
}

// lookAgain hands a key on to the next look, which has to wait until both sides have all its changes.
func (j *judge) lookAgain(h *history, rows int64) error {
	h.Changing += rows
	if !h.keyed() && h.against == Source { // its count cannot be carried on
		h.Changing -= rows
		h.Unknown.add(rows, "their dead letter was closed meanwhile")
		return nil
	}
	for _, c := range h.latest {
		name := j.partitions[c.partition].Name
		if positionOn(j.following.awaited, name).Compare(c.position) < 0 {
			j.following.awaited[name] = c.position
		}
	}
	if leading := j.following.leading[h.table]; len(leading) <= maxLeading && h.keyed() {
		key := fields(h.key)
		key.next()
		first, _ := nextCell(key)
		j.following.leading[h.table] = append(leading, string(textOf(first)))
	}
	e := entry{rank: xxh3.Hash(h.key), class: carried, key: h.key, value: h.carry()}
	j.following.keys.add(e.rank)
	return j.following.entries.add(e.append(nil))
}
