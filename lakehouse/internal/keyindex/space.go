package keyindex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	blockBytes = 16 << 10
	blockWords = blockBytes / 8
)

// block is a part of a run: its entries' Highs, then their places, and in a wide index their Lows.
type block struct {
	first, last uint64
	// words is nil if the block is in a slot of the file.
	words      []uint64
	slot, size int32
}

// Space holds the blocks of many indexes: in memory up to a limit, and beyond it in one file that has no
// name. The file is read and written, not mapped, so its pages are no part of the process. A Space is safe for concurrent use.
type Space struct {
	folder string

	mutex      sync.Mutex
	freeMemory int
	// file is open while any of its slots is taken.
	file      *os.File
	slots     int32
	freeSlots []int32
}

// NewSpace returns a space with so many bytes of memory, whose file is made in a folder when it is needed.
func NewSpace(memory int, folder string) *Space { return &Space{freeMemory: memory, folder: folder} }

// Check tries whether the file can be made.
func (s *Space) Check() error {
	file, err := s.create()
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *Space) create() (*os.File, error) {
	file, err := os.CreateTemp(s.folder, "sidereal-index-")
	if err != nil {
		return nil, s.explain(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(s.explain(err), file.Close())
	}
	return file, nil
}

func (s *Space) explain(err error) error {
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		err = cause.Err // the file's name means nothing to anyone
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fault.Passing(fmt.Errorf("the key index has no room in %s (%v); make room there, set `index_dir` to another disk, or raise --memory", s.folder, err)) //nolint:errorlint // see below
	}
	// The cause is not wrapped, or a missing folder would be taken for a missing file of the table.
	return fault.Setupf("the key index cannot use %s for what exceeds its memory (%v); set `index_dir` to a folder that can be written", s.folder, err)
}

// store makes a block of a copy of the words.
func (s *Space) store(words []uint64) (block, error) {
	b := block{size: int32(len(words))}
	file, err := s.reserve(&b)
	if err != nil {
		return b, err
	}
	if file == nil {
		b.words = slices.Clone(words)
	} else if _, err := file.WriteAt(arrow.GetBytes(words), int64(b.slot)*blockBytes); err != nil {
		s.release(b)
		return b, s.explain(err)
	}
	return b, nil
}

// reserve takes memory for a block, or else gives it a slot and returns the file.
func (s *Space) reserve(b *block) (_ *os.File, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if bytes := 8 * int(b.size); bytes <= s.freeMemory {
		s.freeMemory -= bytes
		return nil, nil
	}
	if s.file == nil {
		if s.file, err = s.create(); err != nil {
			return nil, err
		}
	}
	if last := len(s.freeSlots) - 1; last >= 0 {
		b.slot, s.freeSlots = s.freeSlots[last], s.freeSlots[:last]
	} else {
		b.slot, s.slots = s.slots, s.slots+1
	}
	return s.file, nil
}

// load returns a block's words: its own, or in the buffer.
func (s *Space) load(ctx context.Context, b *block, buffer *[]uint64) ([]uint64, error) {
	if b.words != nil {
		return b.words, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pulse.Beat(ctx)
	s.mutex.Lock()
	file := s.file
	s.mutex.Unlock()
	*buffer = slices.Grow((*buffer)[:0], int(b.size))[:b.size]
	if _, err := file.ReadAt(arrow.GetBytes(*buffer), int64(b.slot)*blockBytes); err != nil {
		return nil, s.explain(err)
	}
	return *buffer, nil
}

func (s *Space) release(blocks ...block) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, b := range blocks {
		if b.words != nil {
			s.freeMemory += 8 * int(b.size)
		} else {
			s.freeSlots = append(s.freeSlots, b.slot)
		}
	}
	if s.file != nil && len(s.freeSlots) == int(s.slots) {
		_ = s.file.Close() // nothing in it is needed
		s.file, s.slots, s.freeSlots = nil, 0, nil
	}
}
