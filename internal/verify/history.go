package verify

import (
	"bytes"
	"sort"

	"sidereal/cdc"
)

// change is a change of the source, as it is sorted.
type change struct {
	kind  cdc.Kind
	flags int64
	// number counts all changes in the order of arrival. partition is an index in the feed's.
	number, partition int64
	position          cdc.Position
	sourceTime        int64
	// donor, unless 0, is the number of the retraction under whose key the unchanged values are.
	donor int64
	row   []byte
}

// The flags of a change.
const (
	// gives marks a donor.
	gives = 1 << iota
	// unreadable marks a change of which only the key is known.
	unreadable
	// unsure marks a truncation that the config does not have applied, and which a job has passed all the same.
	unsure
)

func (c *change) append(dst []byte) []byte {
	return appendFields(dst, int64(c.kind), c.flags, c.number, c.partition, c.position.Ledger, c.position.Entry, int64(c.position.Index), c.sourceTime, c.donor)
}

func parseChange(f fields) (c change) {
	c.kind, c.flags, c.number, c.partition = cdc.Kind(f.next()), f.next(), f.next(), f.next()
	c.position = cdc.Position{Ledger: f.next(), Entry: f.next(), Index: int32(f.next())}
	c.sourceTime, c.donor = f.next(), f.next()
	c.row = f
	return c
}

// truncation stays in memory, as it concerns every key. unlike is the next one that the sides stand otherwise to.
type truncation struct {
	change
	unlike int
}

// state is what some changes leave of a key. It follows internal/fold, but change by change, and may not know.
type state struct {
	presence presence
	// row outlasts a -U, for the other half of its update, which would have the number resumedBy.
	row, spare []byte
	resumedBy  int64
}

type presence uint8

const (
	unheardOf presence = iota
	absent
	present
)

func (s *state) reset(p presence, row []byte) {
	s.presence, s.row, s.resumedBy = p, append(s.row[:0], row...), 0
}

// write takes a row's unchanged values from another.
func (s *state) write(row, below []byte) {
	s.row, s.spare = overlay(s.spare[:0], row, below, unchanged), s.row
	s.presence = present
}

// apply takes the row of the change's donor, if it has one.
func (s *state) apply(c *change, t *table, donated []byte) {
	below := s.row
	if c.donor != 0 {
		below = donated
	} else if s.presence != present && (s.resumedBy != c.number || c.kind != cdc.UpdateAfter) {
		below = nil // the columns' defaults, or NULL, by where the batches were cut
	}
	if c.kind == cdc.UpdateBefore && s.presence == present {
		s.resumedBy = c.number + 1
	}
	switch {
	case c.kind == cdc.Insert || c.kind == cdc.UpdateAfter:
		s.write(c.row, below)
	case t.rule.Deletes == cdc.IgnoreDeletes && c.kind != cdc.UpdateBefore:
	case t.marking == nil || c.kind == cdc.UpdateBefore:
		s.presence = absent
	case c.kind == cdc.Delete || s.presence == present:
		s.write(t.marking, below)
	}
}

// history is all that one look has of one key.
type history struct {
	*sides
	key     []byte
	carried bool
	// row is the table's. rows and referred count those of the table and of the reference.
	row            []byte
	rows, referred int64
	// now is the reference, with the changes that it lacks. ahead is what the changes make that only it surely has.
	now, ahead state
	// next is the first truncation that is yet to be applied.
	next int

	// flying is set by a change that the table may or may not have.
	flying bool
	// The table's row has been met by any state, or by one that it may rightly be in. So has the other table's.
	metEver, metInFlight, referenceMet bool
	// disordered is set if the table need not have followed the changes in this order, and unreadable by a last change that is.
	disordered, unreadable bool
	// seen is set once the source has had a word on the key.
	seen bool
	last change
	// latest has the last change from each partition, without its row.
	latest []change

	// Without a key, these count the changes that the table must have beyond the reference, may have beyond it, and may lack of it.
	owed, early, late int64
}

func (h *history) reset(s *sides, key []byte) {
	*h = history{sides: s, key: append(h.key[:0], key...), row: h.row[:0], now: h.now, ahead: h.ahead, latest: h.latest[:0]}
	h.ahead.reset(unheardOf, nil)
	if h.now.reset(absent, nil); s.against == Source && !s.whole {
		h.now.presence = unheardOf
	}
}

// take is given the key's entries in order.
func (h *history) take(e *entry) {
	value := fields(e.value)
	switch {
	case e.class == changed:
		c := parseChange(value)
		h.truncateBefore(c.number)
		h.step(&c)
	case e.class == carried:
		if h.carried = true; h.against == Source {
			p, flags := presence(value.next()), value.next()
			h.seen, h.disordered, h.unreadable = true, flags&unsure != 0, flags&unreadable != 0
			h.metEver = true // the earlier states are gone
			h.now.reset(p, value)
		}
	case h.discarded[value.next()]:
	case e.class == stored:
		h.row, h.rows = append(h.row[:0], value...), h.rows+1
	case e.class == referred:
		h.referred++
		h.now.reset(present, value)
	case h.marking != nil:
		h.now.write(h.marking, h.now.row)
	default:
		h.now.presence, h.referred = absent, 0
	}
}

// carry returns the value of the entry with which the next look begins.
func (h *history) carry() []byte {
	var flags int64
	if h.disordered {
		flags |= unsure
	}
	if h.unreadable {
		flags |= unreadable
	}
	return append(appendFields(nil, int64(h.now.presence), flags), h.now.row...)
}

// truncateBefore applies the truncations up to a change. Of those that the sides stand alike to, one does it all.
func (h *history) truncateBefore(number int64) {
	all := h.truncations
	if h.next == len(all) || all[h.next].number > number {
		return
	}
	end := sort.Search(len(all), func(i int) bool { return all[i].number > number })
	for ; h.next < end; h.next = min(all[h.next].unlike, end) {
		h.step(&all[min(all[h.next].unlike, end)-1].change)
	}
}

func (h *history) step(c *change) {
	loaded, held := h.stand(c)
	if loaded && held {
		return
	}
	if h.note(c, loaded && !held); !loaded && h.keys == nil && c.kind != cdc.Truncate && h.isActive() {
		h.InFlight++
	}
	if !h.keyed() {
		h.count(c, loaded, held)
		return
	}
	if !h.seen || !loaded && !h.flying {
		met := h.matches(&h.now)
		h.metEver, h.metInFlight = h.metEver || met, met && !loaded
	}
	h.seen, h.flying = true, h.flying || !loaded
	s := &h.now
	if held {
		s = &h.ahead
	}
	if c.flags&gives != 0 && s.presence == present {
		h.donations[c.number] = bytes.Clone(s.row)
	}
	if c.flags&unreadable != 0 {
		h.unreadable = h.unreadable || !held
		return
	}
	s.apply(c, h.table, h.donation(c))
	// A partial row may leave what the unreadable one would have changed, but so does the job.
	h.unreadable = h.unreadable && held
	if held && s.presence == present && h.lacksValue(s.row) {
		return // what it does not tell could differ unseen
	}
	met := h.matches(s)
	h.metEver, h.metInFlight = h.metEver || met, h.metInFlight || met && !loaded
	if h.against == OtherTable {
		h.referenceMet = h.referenceMet || h.agrees(s, h.now.presence == present, h.now.row)
	}
}

// donation returns the row that a change takes its unchanged values from. A NULL there may give way to the new key's own value.
func (h *history) donation(c *change) []byte {
	if c.donor == 0 {
		return nil
	}
	row := h.donations[c.donor]
	delete(h.donations, c.donor)
	return overlay(nil, row, nil, null)
}

// note looks at a change's place among the key's others.
func (h *history) note(c *change, isApplied bool) {
	if c.kind != cdc.Truncate {
		if h.last.number != 0 {
			// Files are no exception: a job loads one that comes late, or has grown, after those that sort behind it.
			elsewhere := c.partition != h.last.partition
			h.disordered = h.disordered || elsewhere || c.sourceTime < h.last.sourceTime && c.sourceTime != 0
		}
		h.last, h.last.row = *c, nil
	}
	h.disordered = h.disordered || c.flags&unsure != 0 || isApplied && h.dropsRepeats && h.against == Mirror
	for i := range h.latest {
		if h.latest[i].partition == c.partition {
			h.latest[i].position = c.position
			return
		}
	}
	h.latest = append(h.latest, change{partition: c.partition, position: c.position})
}

func (h *history) count(c *change, loaded, held bool) {
	switch {
	case c.flags&unreadable != 0:
	case h.against == OtherTable:
		h.early, h.late = h.early+1, h.late+1
	case loaded:
		h.owed++
	case held:
		h.late++
	default:
		h.early++
	}
}

func (h *history) matches(s *state) bool { return h.agrees(s, h.rows > 0, h.row) }

func (h *history) agrees(s *state, hasRow bool, row []byte) bool {
	if s.presence != present || !hasRow {
		return s.presence == absent && !hasRow
	}
	same := true
	if !bytes.Equal(row, s.row) {
		h.compare(row, s.row, func(*column, []byte, []byte) bool { same = false; return false })
	}
	return same
}
