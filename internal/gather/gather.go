// Package gather builds an Arrow array of values picked from several others. Arrow's own kernels take
// from one array only, and not from maps.
package gather

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Pick is a row of one of the sources.
type Pick struct{ Source, Row int32 }

// Null picks a NULL.
var Null = Pick{Source: -1}

var errTooLarge = errors.New("the values take more than 2 GiB")

// Column returns the picked values. The sources have the given type, which is that of a cdc.Type, or are
// nil if nothing is picked from them.
func Column(t arrow.DataType, sources []arrow.Array, picks []Pick) (arrow.Array, error) {
	all := make([]source, len(sources))
	for i, values := range sources {
		if values != nil {
			all[i] = sourceOf(values.Data(), 0)
		}
	}
	data, err := gather(t, all, picks)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}

// source is an array taken apart.
type source struct {
	offset int
	// validity is nil if no value is NULL. values has the offsets of a type that has any.
	validity, values, bytes []byte
	children                []arrow.ArrayData
}

func sourceOf(data arrow.ArrayData, skip int) source {
	var buffers [3][]byte
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffers[i] = buffer.Bytes()
		}
	}
	if data.NullN() == 0 {
		buffers[0] = nil
	}
	return source{data.Offset() + skip, buffers[0], buffers[1], buffers[2], data.Children()}
}

func gather(t arrow.DataType, sources []source, picks []Pick) (arrow.ArrayData, error) {
	validity, nulls := make([]byte, bitutil.BytesForBits(int64(len(picks)))), 0
	for i, p := range picks {
		if p.Source < 0 {
			nulls++
		} else if s := &sources[p.Source]; len(s.validity) > 0 && bitutil.BitIsNotSet(s.validity, s.offset+int(p.Row)) {
			nulls++
		} else {
			bitutil.SetBit(validity, i)
		}
	}
	g := gathering{sources, picks, validity}
	buffers, children, err := g.values(t)
	if err != nil {
		return nil, err
	}
	wrapped := []*memory.Buffer{memory.NewBufferBytes(validity)}
	for _, buffer := range buffers {
		wrapped = append(wrapped, memory.NewBufferBytes(buffer))
	}
	return array.NewData(t, len(picks), wrapped, children, nulls, 0), nil
}

type gathering struct {
	sources  []source
	picks    []Pick
	validity []byte
}

// values returns the buffers after the validity's, and the children.
func (g gathering) values(t arrow.DataType) ([][]byte, []arrow.ArrayData, error) {
	switch t := t.(type) {
	case *arrow.BooleanType:
		return [][]byte{g.booleans()}, nil, nil
	case *arrow.StringType, *arrow.BinaryType:
		offsets, err := g.offsets()
		if err != nil {
			return nil, nil, err
		}
		bytes := make([]byte, offsets[len(g.picks)])
		for i, p := range g.picks {
			if offsets[i] < offsets[i+1] {
				s := &g.sources[p.Source]
				copy(bytes[offsets[i]:offsets[i+1]], s.bytes[s.start(p.Row):])
			}
		}
		return [][]byte{arrow.GetBytes(offsets), bytes}, nil, nil
	case arrow.ListLikeType:
		return g.lists(t.Elem())
	case *arrow.StructType:
		children, err := g.fields(t)
		return nil, children, err
	case arrow.FixedWidthDataType:
		switch t.Bytes() {
		case 4:
			return [][]byte{fixed[uint32](g, 1)}, nil, nil
		case 8, 16:
			return [][]byte{fixed[uint64](g, t.Bytes()/8)}, nil, nil
		}
	}
	return nil, nil, fmt.Errorf("cannot gather values of %s", t)
}

func (g gathering) booleans() []byte {
	values := make([]byte, len(g.validity))
	for i, p := range g.picks {
		if bitutil.BitIsSet(g.validity, i) && bitutil.BitIsSet(g.sources[p.Source].values, g.sources[p.Source].offset+int(p.Row)) {
			bitutil.SetBit(values, i)
		}
	}
	return values
}

// fixed gathers values of so many words each.
func fixed[T uint32 | uint64](g gathering, words int) []byte {
	values := make([]T, words*len(g.picks))
	for i, p := range g.picks {
		if bitutil.BitIsSet(g.validity, i) {
			s := &g.sources[p.Source]
			from := arrow.GetData[T](s.values)[words*(s.offset+int(p.Row)):]
			for word := range words {
				values[words*i+word] = from[word]
			}
		}
	}
	return arrow.GetBytes(values)
}

func (s *source) start(row int32) int32 { return arrow.GetData[int32](s.values)[s.offset+int(row)] }

func (g gathering) offsets() ([]int32, error) {
	offsets, end := make([]int32, len(g.picks)+1), 0
	for i, p := range g.picks {
		if bitutil.BitIsSet(g.validity, i) {
			s := &g.sources[p.Source]
			end += int(s.start(p.Row+1) - s.start(p.Row))
		}
		offsets[i+1] = int32(end)
	}
	if end > math.MaxInt32 {
		return nil, errTooLarge
	}
	return offsets, nil
}

func (g gathering) lists(element arrow.DataType) ([][]byte, []arrow.ArrayData, error) {
	offsets, err := g.offsets()
	if err != nil {
		return nil, nil, err
	}
	picks := make([]Pick, 0, offsets[len(g.picks)])
	for i, p := range g.picks {
		for n := range offsets[i+1] - offsets[i] {
			picks = append(picks, Pick{p.Source, g.sources[p.Source].start(p.Row) + n})
		}
	}
	sources := make([]source, len(g.sources))
	for i, s := range g.sources {
		if s.children != nil {
			sources[i] = sourceOf(s.children[0], 0)
		}
	}
	elements, err := gather(element, sources, picks)
	return [][]byte{arrow.GetBytes(offsets)}, []arrow.ArrayData{elements}, err
}

func (g gathering) fields(t *arrow.StructType) (children []arrow.ArrayData, err error) {
	picks := make([]Pick, len(g.picks))
	for i, p := range g.picks {
		if picks[i] = p; bitutil.BitIsNotSet(g.validity, i) {
			picks[i] = Null
		}
	}
	children = make([]arrow.ArrayData, t.NumFields())
	for field := range children {
		sources := make([]source, len(g.sources))
		for i, s := range g.sources {
			if s.children != nil {
				sources[i] = sourceOf(s.children[field], s.offset)
			}
		}
		if children[field], err = gather(t.Field(field).Type, sources, picks); err != nil {
			return nil, err
		}
	}
	return children, nil
}

// Record returns the picked rows of records that have one schema.
func Record(records []arrow.RecordBatch, picks []Pick) (_ arrow.RecordBatch, err error) {
	schema := records[0].Schema()
	columns, sources := make([]arrow.Array, schema.NumFields()), make([]arrow.Array, len(records))
	for i := range columns {
		for source, record := range records {
			sources[source] = record.Column(i)
		}
		if columns[i], err = Column(schema.Field(i).Type, sources, picks); err != nil {
			return nil, fmt.Errorf("column %q: %w", schema.Field(i).Name, err)
		}
	}
	return array.NewRecordBatch(schema, columns, int64(len(picks))), nil
}
