package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"sidereal/lakehouse/internal/store"
)

const (
	// wholeFileBytes is the size up to which a file is fetched by one request.
	wholeFileBytes = 1 << 20
	// tailBytes of a larger file are fetched in the hope that they hold its footer.
	tailBytes = 128 << 10
	// gapBytes is how much between two columns is cheaper to fetch than to leave out by another request.
	gapBytes        = 256 << 10
	requestsAtOnce  = 4
	footerEndLength = 8
)

// span is a stretch of a file.
type span struct{ start, end int64 }

// part is a stretch of a file that was fetched.
type part struct {
	start int64
	bytes []byte
}

func (p part) holds(s span) bool { return p.start <= s.start && s.end <= p.start+int64(len(p.bytes)) }

func (p part) slice(s span) []byte { return p.bytes[s.start-p.start : s.end-p.start : s.end-p.start] }

// source is a stored file, of which the end is at hand.
type source struct {
	store store.Store
	key   string
	size  int64
	tail  part
}

func (s *source) fetchTail(ctx context.Context) (err error) {
	start := s.size - tailBytes
	if s.size <= wholeFileBytes {
		start = 0
	}
	s.tail, err = s.fetch(ctx, span{start, s.size})
	return err
}

func (s *source) fetch(ctx context.Context, wanted span) (part, error) {
	if wanted.start < 0 || wanted.start >= wanted.end || wanted.end > s.size {
		return part{}, fmt.Errorf("it is damaged: it has %d bytes, and none from %d to %d", s.size, wanted.start, wanted.end)
	}
	if s.tail.holds(wanted) {
		return s.tail, nil
	}
	bytes, err := s.store.GetRange(ctx, s.key, wanted.start, int(wanted.end-wanted.start))
	if err == nil && int64(len(bytes)) < wanted.end-wanted.start {
		err = fmt.Errorf("it is shorter than the %d bytes that its manifest lists", s.size)
	}
	return part{wanted.start, bytes}, err
}

func (s *source) fetchAll(ctx context.Context, spans []span) (fetched, error) {
	parts := make([]part, len(spans))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(requestsAtOnce)
	for i, wanted := range spans {
		requests.Go(func() (err error) {
			parts[i], err = s.fetch(ctx, wanted)
			return err
		})
	}
	return parts, requests.Wait()
}

// joined returns the fewest spans that cover some, with no gap over gapBytes in any.
func joined(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var result []span
	for _, next := range spans {
		if last := len(result) - 1; last >= 0 && next.start-result[last].end <= gapBytes {
			result[last].end = max(result[last].end, next.end)
		} else {
			result = append(result, next)
		}
	}
	return result
}

// fetched is a file as Arrow's reader sees it. That reader is given the footer, and so never seeks.
type fetched []part

func (f fetched) slice(s span) ([]byte, error) {
	for _, p := range f {
		if p.holds(s) {
			return p.slice(s), nil
		}
	}
	return nil, io.ErrUnexpectedEOF
}

func (f fetched) ReadAt(into []byte, offset int64) (int, error) {
	bytes, err := f.slice(span{offset, offset + int64(len(into))})
	return copy(into, bytes), err
}

func (fetched) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }
