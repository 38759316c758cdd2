// Package keyindex finds the rows that hold a key, among more keys than fit in memory.
//
// An index is a few sorted runs of entries, each run less than half as long as the one before. New
// entries form a run of their own, so adding reads nothing. An entry is never changed: it goes stale when
// its row is deleted or its file dropped, and is left out when its run is next merged.
package keyindex

import (
	"context"
	"math/bits"
	"slices"
)

// Key identifies a row. A narrow index ignores Low.
type Key struct{ High, Low uint64 }

// File numbers a data file of an index.
type File uint32

// Place is a row of a file. Places sort by file, and then by row.
type Place uint64

// At returns the place of a row.
func At(file File, row uint32) Place { return Place(file)<<32 | Place(row) }

// File returns the place's file.
func (p Place) File() File { return File(p >> 32) }

// Row returns the row's number in its file.
func (p Place) Row() uint32 { return uint32(p) }

// Entry says where a key is.
type Entry struct {
	Key
	Place Place
}

// Index holds any number of entries per key. It is not safe for concurrent use, and after an error it can only be closed.
type Index struct {
	space *Space
	// words is the size of a stored entry.
	words int
	// runs has the oldest first.
	runs  []run
	files []fileState
	// unused has the numbers of dropped files that no entry names any more.
	unused []File
}

type fileState struct {
	// deleted has a bit per row, and may end early.
	deleted []uint64
	dropped bool
	// entries counts the stale ones too.
	entries int
	// rows is how many the file has that are not deleted.
	rows int
}

// New returns an empty index. An entry takes 24 bytes in a wide one, and otherwise 16.
func New(space *Space, wide bool) *Index {
	if wide {
		return &Index{space: space, words: 3}
	}
	return &Index{space: space, words: 2}
}

// Close gives the index's memory and disk back.
func (x *Index) Close() {
	for _, r := range x.runs {
		x.space.release(r.blocks...)
	}
	x.runs, x.files, x.unused = nil, nil, nil
}

// AddFile numbers a new file with so many rows.
func (x *Index) AddFile(rows int) File {
	if last := len(x.unused) - 1; last >= 0 {
		file := x.unused[last]
		x.unused, x.files[file] = x.unused[:last], fileState{rows: rows}
		return file
	}
	x.files = append(x.files, fileState{rows: rows})
	return File(len(x.files) - 1)
}

// DropFile makes a file's entries stale. A later file may get its number.
func (x *Index) DropFile(file File) {
	if x.files[file] = (fileState{dropped: true, entries: x.files[file].entries}); x.files[file].entries == 0 {
		x.unused = append(x.unused, file)
	}
}

// SetDeleted takes over a bit set of all the deleted rows of a file. It refuses one in which a deleted row is
// back, since that row's entry may be gone: the file must then be dropped and added again.
func (x *Index) SetDeleted(file File, deleted []uint64) (ok bool) {
	state, more := &x.files[file], 0
	for i, word := range state.deleted {
		if word != 0 && (i >= len(deleted) || word&^deleted[i] != 0) {
			return false
		}
		more -= bits.OnesCount64(word)
	}
	for _, word := range deleted {
		more += bits.OnesCount64(word)
	}
	state.deleted, state.rows = deleted, max(state.rows-more, 0)
	return true
}

// IsLive reports whether a row of one of the index's files is neither deleted nor dropped.
func (x *Index) IsLive(place Place) bool {
	state, word := &x.files[place.File()], int(place.Row()/64)
	return !state.dropped && (word >= len(state.deleted) || state.deleted[word]>>(place%64)&1 == 0)
}

// Add adds entries of files that are not dropped. It reorders them.
func (x *Index) Add(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	out := x.newWriter(len(entries))
	for _, entry := range sortByHigh(entries) {
		x.files[entry.Place.File()].entries++
		out.add(entry.High, entry.Low, entry.Place)
	}
	added, err := out.finish()
	x.runs = append(x.runs, added)
	for n := len(x.runs); err == nil && n > 1 && x.runs[n-2].entries <= 2*x.runs[n-1].entries; n = len(x.runs) {
		err = x.mergeNewest(ctx, 2)
	}
	return err
}

// Len returns the number of entries, with the stale ones.
func (x *Index) Len() (entries int) {
	for _, r := range x.runs {
		entries += r.entries
	}
	return entries
}

// Sweep takes the stale entries out if they are more than half as many as the live rows.
func (x *Index) Sweep(ctx context.Context) error {
	rows := 0
	for i := range x.files {
		rows += x.files[i].rows
	}
	if x.Len() <= rows+rows/2 {
		return nil
	}
	for len(x.runs) > 2 {
		if err := x.mergeNewest(ctx, 2); err != nil {
			return err
		}
	}
	return x.mergeNewest(ctx, len(x.runs))
}

// Find visits every live row that has one of the keys, with that key's index. It reads no block twice.
func (x *Index) Find(ctx context.Context, keys []Key, visit func(key int, place Place)) error {
	if len(x.runs) == 0 {
		return nil
	}
	probes := make([]Entry, len(keys))
	for i, key := range keys {
		probes[i] = Entry{key, Place(i)}
	}
	probes = sortByHigh(probes)
	var buffer []uint64
	for _, r := range x.runs {
		rest := probes
		for i := 0; i < len(r.blocks) && len(rest) > 0; i++ {
			b := &r.blocks[i]
			for len(rest) > 0 && rest[0].High < b.first {
				rest = rest[1:]
			}
			if len(rest) == 0 || rest[0].High > b.last {
				continue
			}
			words, err := x.space.load(ctx, b, &buffer)
			if err != nil {
				return err
			}
			x.findIn(words, rest, b.last, visit)
		}
	}
	return nil
}

// findIn looks for the probes up to a block's last key.
func (x *Index) findIn(words []uint64, probes []Entry, last uint64, visit func(int, Place)) {
	highs, places, lows := x.columns(words)
	at := 0
	for _, probe := range probes {
		if probe.High > last {
			return
		}
		at += gallop(highs[at:], probe.High)
		for i := at; i < len(highs) && highs[i] == probe.High; i++ {
			if (lows == nil || lows[i] == probe.Low) && x.IsLive(Place(places[i])) {
				visit(int(probe.Place), Place(places[i]))
			}
		}
	}
}

// gallop returns the index of the first word that is not less than the wanted one, quickly if that is near.
func gallop(sorted []uint64, wanted uint64) int {
	const stride = 8 // a cache line
	from := 0
	for step := stride; from+step < len(sorted) && sorted[from+step] < wanted; step = min(2*step, 8*stride) {
		from += step
	}
	if i := slices.IndexFunc(sorted[from:], func(word uint64) bool { return word >= wanted }); i >= 0 {
		return from + i
	}
	return len(sorted)
}
