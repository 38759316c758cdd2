package keyindex

import (
	"context"
	"math/bits"
	"slices"
)

// run is entries in the order of their keys' High.
type run struct {
	blocks  []block
	entries int
}

// columns splits a block's words.
func (x *Index) columns(words []uint64) (highs, places, lows []uint64) {
	n := len(words) / x.words
	if x.words > 2 {
		lows = words[2*n:]
	}
	return words[:n], words[n : 2*n], lows
}

// writer makes a run. It keeps its first error for finish.
type writer struct {
	*Index
	run
	highs, places, lows []uint64
	filled              int
	err                 error
}

func (x *Index) newWriter(mostEntries int) *writer {
	w := &writer{Index: x}
	w.highs, w.places, w.lows = x.columns(make([]uint64, min(mostEntries, blockWords/x.words)*x.words))
	return w
}

func (w *writer) add(high, low uint64, place Place) {
	if w.highs[w.filled], w.places[w.filled] = high, uint64(place); w.lows != nil {
		w.lows[w.filled] = low
	}
	if w.filled++; w.filled == len(w.highs) {
		w.flush()
	}
}

func (w *writer) flush() {
	n := w.filled
	if w.filled = 0; n == 0 || w.err != nil {
		return
	}
	words := w.highs[:n*w.words] // the columns are adjacent
	if copy(words[n:], w.places[:n]); w.lows != nil {
		copy(words[2*n:], w.lows[:n])
	}
	var b block
	if b, w.err = w.space.store(words); w.err == nil {
		b.first, b.last = words[0], words[n-1]
		w.blocks, w.entries = append(w.blocks, b), w.entries+n
	}
}

// finish returns what is stored, also after an error.
func (w *writer) finish() (run, error) {
	w.flush()
	return w.run, w.err
}

// cursor uses a run up, and releases each block as it goes, so that a merge needs no room of its own.
type cursor struct {
	*Index
	blocks []block
	buffer []uint64
	// The columns have the live entries of the present block, of which those from at on are left.
	highs, places, lows []uint64
	at                  int
}

// fill makes sure that an entry is at hand, unless the run has ended.
func (c *cursor) fill(ctx context.Context) error {
	for c.at == len(c.highs) && len(c.blocks) > 0 {
		words, err := c.space.load(ctx, &c.blocks[0], &c.buffer)
		if err != nil {
			return err
		}
		c.space.release(c.blocks[0])
		c.blocks[0], c.blocks = block{}, c.blocks[1:]
		c.highs, c.places, c.lows = c.columns(words)
		kept := 0
		for i, place := range c.places {
			if !c.IsLive(Place(place)) {
				c.forget(Place(place).File())
				continue
			}
			if c.highs[kept], c.places[kept] = c.highs[i], place; c.lows != nil {
				c.lows[kept] = c.lows[i]
			}
			kept++
		}
		c.highs, c.at = c.highs[:kept], 0
	}
	return nil
}

func (c *cursor) ended() bool { return c.at == len(c.highs) }

func (c *cursor) moveOne(out *writer) {
	var low uint64
	if c.lows != nil {
		low = c.lows[c.at]
	}
	out.add(c.highs[c.at], low, Place(c.places[c.at]))
	c.at++
}

// forget counts one entry of a file less.
func (x *Index) forget(file File) {
	state := &x.files[file]
	if state.entries--; state.entries == 0 && state.dropped {
		x.unused = append(x.unused, file)
	}
}

// mergeNewest makes one run of the live entries of the newest one or two.
func (x *Index) mergeNewest(ctx context.Context, count int) (err error) {
	var both [2]run
	copy(both[:], x.runs[len(x.runs)-count:])
	x.runs = slices.Delete(x.runs, len(x.runs)-count, len(x.runs))
	a, b := &cursor{Index: x, blocks: both[0].blocks}, &cursor{Index: x, blocks: both[1].blocks}
	out := x.newWriter(both[0].entries + both[1].entries)
	for out.err == nil {
		if err = a.fill(ctx); err == nil {
			err = b.fill(ctx)
		}
		if err != nil || a.ended() && b.ended() {
			break
		}
		if a.ended() {
			a, b = b, a
		}
		if b.ended() {
			for !a.ended() {
				a.moveOne(out)
			}
		}
		for !a.ended() && !b.ended() {
			next := a
			if b.highs[b.at] < a.highs[a.at] {
				next = b
			}
			next.moveOne(out)
		}
	}
	x.space.release(slices.Concat(a.blocks, b.blocks)...) // left after an error
	merged, writeErr := out.finish()
	if merged.entries > 0 {
		x.runs = append(x.runs, merged)
	}
	if err != nil {
		return err
	}
	return writeErr
}

// sortByHigh returns the entries in order, in their own slice or in a new one.
func sortByHigh(entries []Entry) []Entry {
	const digitBits, fewEntries = 9, 128
	var differing uint64
	sorted := true
	for i := 1; i < len(entries); i++ {
		differing |= entries[i].High ^ entries[0].High
		sorted = sorted && entries[i-1].High <= entries[i].High
	}
	if sorted {
		return entries
	}
	if len(entries) <= fewEntries {
		for i := 1; i < len(entries); i++ {
			for j := i; j > 0 && entries[j].High < entries[j-1].High; j-- {
				entries[j], entries[j-1] = entries[j-1], entries[j]
			}
		}
		return entries
	}
	// A radix sort by the three highest digits that differ leaves few entries that agree in them.
	lowest := max(bits.Len64(differing)-3*digitBits, 0)
	spare := make([]Entry, len(entries))
	for shift := lowest; differing>>shift != 0; shift += digitBits {
		var starts [1 << digitBits]int
		for i := range entries {
			starts[entries[i].High>>shift%(1<<digitBits)]++
		}
		sum := 0
		for digit, count := range starts {
			starts[digit], sum = sum, sum+count
		}
		for _, entry := range entries {
			start := &starts[entry.High>>shift%(1<<digitBits)]
			spare[*start] = entry
			*start++
		}
		entries, spare = spare, entries
	}
	for from, to := 0, 0; lowest > 0 && from < len(entries); from = to {
		for to < len(entries) && entries[to].High>>lowest == entries[from].High>>lowest {
			to++
		}
		if to-from > 1 {
			copy(entries[from:to], sortByHigh(entries[from:to]))
		}
	}
	return entries
}
