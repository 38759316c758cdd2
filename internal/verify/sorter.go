package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"

	"sidereal/internal/fault"
)

const (
	// blockBytes is what is compressed at a time, and runBytes about what the reading of one run holds.
	blockBytes = 64 << 10
	runBytes   = 4 * blockBytes
	maxFanIn   = 200
	slotBytes  = 16
)

// entry is what is sorted: by rank, key and class, and then in the order of adding.
type entry struct {
	rank       uint64
	class      class
	key, value []byte
}

func (e *entry) compare(other *entry) int {
	if e.rank != other.rank {
		return cmp.Compare(e.rank, other.rank)
	}
	return cmp.Or(bytes.Compare(e.key, other.key), cmp.Compare(e.class, other.class))
}

// append writes an entry after its length.
func (e *entry) append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(headBytes+len(e.key)+len(e.value)))
	dst = append(binary.LittleEndian.AppendUint64(dst, e.rank), byte(e.class))
	return append(append(binary.LittleEndian.AppendUint32(dst, uint32(len(e.key))), e.key...), e.value...)
}

const lengthBytes, headBytes = 4, 13

// firstEntry returns the bytes of the entry with which others start.
func firstEntry(entries []byte) []byte {
	return entries[:lengthBytes+binary.LittleEndian.Uint32(entries)]
}

func parseEntry(text []byte) entry {
	text = text[lengthBytes:]
	end := headBytes + binary.LittleEndian.Uint32(text[9:])
	return entry{rank: binary.LittleEndian.Uint64(text), class: class(text[8]), key: text[headBytes:end], value: text[end:]}
}

// sorter sorts any number of entries in so much memory. Its files have no names, so a kill leaves nothing of them.
type sorter struct {
	folder string
	memory int
	count  atomic.Int64

	mutex   sync.Mutex
	buffer  []byte
	slots   []slot
	largest int
	// runs are sorted files, oldest first.
	runs []run
}

type slot struct {
	rank   uint64
	offset int
}

// run has been through so many merges.
type run struct {
	*os.File
	merges int
}

// add takes entries as their append writes them. It is safe for concurrent use.
func (s *sorter) add(entries []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(entries) > 0 {
		text := firstEntry(entries)
		entries, s.largest = entries[len(text):], max(s.largest, len(text))
		if len(s.slots) > 0 && len(s.buffer)+len(text)+slotBytes*len(s.slots) > s.memory {
			if err := s.spill(); err != nil {
				return err
			}
		}
		if size := len(s.buffer) + len(text); size > cap(s.buffer) {
			s.buffer = append(make([]byte, 0, max(size, min(8*size, s.memory))), s.buffer...)
		}
		s.slots = append(s.slots, slot{parseEntry(text).rank, len(s.buffer)})
		s.buffer = append(s.buffer, text...)
		s.count.Add(1)
	}
	return nil
}

// drain hands over what is in memory, in order.
func (s *sorter) drain(take func(text []byte) error) error {
	slices.SortFunc(s.slots, func(a, b slot) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		x, y := parseEntry(firstEntry(s.buffer[a.offset:])), parseEntry(firstEntry(s.buffer[b.offset:]))
		return cmp.Or(x.compare(&y), cmp.Compare(a.offset, b.offset))
	})
	for _, at := range s.slots {
		if err := take(firstEntry(s.buffer[at.offset:])); err != nil {
			return err
		}
	}
	s.buffer, s.slots = s.buffer[:0], s.slots[:0]
	return nil
}

func (s *sorter) fanIn() int { return min(max(s.memory/(runBytes+s.largest), 2), maxFanIn) }

func (s *sorter) spill() error {
	file, err := s.write(s.drain)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, run{File: file})
	for n := s.fanIn(); len(s.runs) >= n && s.runs[len(s.runs)-n].merges == s.runs[len(s.runs)-1].merges; {
		if err := s.mergeLast(n); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) mergeLast(n int) error {
	s.buffer, s.slots = nil, nil // the readers need the memory
	last := s.runs[len(s.runs)-n:]
	file, err := s.write(func(take func([]byte) error) error { return s.merge(last, take) })
	if err != nil {
		return err
	}
	closeRuns(last)
	s.runs = append(s.runs[:len(s.runs)-n], run{file, last[0].merges + 1})
	return nil
}

func (s *sorter) write(give func(take func([]byte) error) error) (*os.File, error) {
	file, err := os.CreateTemp(s.folder, "sidereal-verify-")
	if err != nil {
		return nil, fault.Setupf("%w; name a folder that can be written as --temp-dir", err)
	}
	out := s2.NewWriter(file, s2.WriterBlockSize(blockBytes), s2.WriterConcurrency(1))
	if err = os.Remove(file.Name()); err == nil {
		err = give(func(text []byte) error { _, err := out.Write(text); return err })
	}
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot keep the rows in %s: %w; free space there, or name another folder as --temp-dir", s.folder, err)
	}
	return file, nil
}

// sorted hands over all entries, each valid during its call. It can be called once.
func (s *sorter) sorted(ctx context.Context, take func(entry) error) error {
	count := 0
	each := func(text []byte) error {
		if count++; count%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		return take(parseEntry(text))
	}
	if len(s.runs) == 0 {
		return s.drain(each)
	}
	if err := s.spill(); err != nil {
		return err
	}
	for s.buffer, s.slots = nil, nil; len(s.runs) > s.fanIn(); {
		if err := s.mergeLast(min(s.fanIn(), len(s.runs)-s.fanIn()+1)); err != nil {
			return err
		}
	}
	return s.merge(s.runs, each)
}

func (s *sorter) close() {
	closeRuns(s.runs)
	s.runs, s.buffer, s.slots = nil, nil, nil
}

func closeRuns(runs []run) {
	for _, r := range runs {
		_ = r.Close() // nothing of it is wanted any more
	}
}

// cursor stands at an entry of a run.
type cursor struct {
	entry
	text   []byte
	input  *bufio.Reader
	number int
}

func (c *cursor) next() (more bool, err error) {
	head, err := c.input.Peek(lengthBytes)
	if len(head) == 0 && errors.Is(err, io.EOF) {
		return false, nil
	} else if err == nil {
		size := lengthBytes + int(binary.LittleEndian.Uint32(head))
		c.text = slices.Grow(c.text[:0], size)[:size]
		_, err = io.ReadFull(c.input, c.text)
	}
	if err != nil {
		return false, fmt.Errorf("read back a temporary file: %w", err)
	}
	c.entry = parseEntry(c.text)
	return true, nil
}

// cursors is a heap.
type cursors []*cursor

func (c cursors) Len() int      { return len(c) }
func (c cursors) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(x any)   { *c = append(*c, x.(*cursor)) }
func (c *cursors) Pop() any     { *c = (*c)[:len(*c)-1]; return nil }
func (c cursors) Less(i, j int) bool {
	return cmp.Or(c[i].compare(&c[j].entry), c[i].number-c[j].number) < 0
}

func (s *sorter) merge(runs []run, take func(text []byte) error) error {
	var open cursors
	for i, r := range runs {
		if _, err := r.Seek(0, io.SeekStart); err != nil {
			return err
		}
		c := &cursor{input: bufio.NewReader(s2.NewReader(r, s2.ReaderAllocBlock(blockBytes))), number: i}
		if more, err := c.next(); err != nil {
			return err
		} else if more {
			heap.Push(&open, c)
		}
	}
	for len(open) > 0 {
		if err := take(open[0].text); err != nil {
			return err
		}
		if more, err := open[0].next(); err != nil {
			return err
		} else if more {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}
