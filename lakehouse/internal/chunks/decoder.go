package chunks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/parquet-go/parquet-go/format"
)

// Scratch is shared by decoders that are called one after another. Its zero value is ready.
type Scratch struct {
	numbers []uint32
	bytes   []byte
}

func (s *Scratch) numbersFor(count int) []uint32 {
	s.numbers = slices.Grow(s.numbers[:0], count)[:count]
	return s.numbers
}

// Decoder reads a chunk of a column that is not nested.
type Decoder struct {
	Chunk
	arrowType arrow.DataType
	optional  bool
	values    values
	scratch   *Scratch

	// These are what is left of the open page. Its values are either indexes or plain.
	left            int
	levels, indexes runs
	plain           []byte
	isIndexed       bool
	// uncompressed backs the open page.
	uncompressed []byte
}

// Decoder takes the chunk's column, and the type that Arrow's reader gives it. It returns nil if it leaves the chunk to that reader.
func (c *Chunk) Decoder(column *schema.Column, t arrow.DataType, scratch *Scratch) *Decoder {
	d := &Decoder{Chunk: *c, arrowType: t, optional: column.MaxDefinitionLevel() > 0, values: valuesOf(column, t, scratch), scratch: scratch}
	if d.values == nil || column.MaxDefinitionLevel() > 1 || column.MaxRepetitionLevel() > 0 || slices.ContainsFunc(c.pages, func(p page) bool {
		return p.encoding != format.Plain && !p.isIndexed() || d.optional && p.levelEncoding != format.RLE
	}) {
		return nil
	}
	return d
}

// Next returns the next rows, which share no memory with others.
func (d *Decoder) Next(rows int) (arrow.ArrayData, error) {
	if d.dictionary != nil {
		entries, err := d.uncompress(d.dictionary)
		if err != nil {
			return nil, err
		}
		if err := d.values.setDictionary(entries, d.dictionary.values); err != nil {
			return nil, err
		}
		d.dictionary = nil
	}
	d.values.start(rows)
	valid, nulls := make([]byte, bitutil.BytesForBits(int64(rows))), 0
	for done := 0; done < rows; {
		if d.left == 0 {
			if err := d.openPage(); err != nil {
				return nil, err
			}
		}
		count := min(d.left, rows-done)
		defined, err := d.readLevels(valid, done, count)
		if err == nil {
			err = d.readValues(defined)
		}
		if err != nil {
			return nil, err
		}
		done, d.left, nulls = done+count, d.left-count, nulls+count-defined
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid)}
	for _, bytes := range d.values.finish(valid) {
		buffers = append(buffers, memory.NewBufferBytes(bytes))
	}
	return array.NewData(d.arrowType, rows, buffers, nil, nulls, 0), nil
}

func (d *Decoder) uncompress(p *page) ([]byte, error) {
	if !p.isCompressed || d.codec == compress.Codecs.Uncompressed || p.bodyBytes == 0 {
		return p.body[:min(len(p.body), p.bodyBytes)], nil
	}
	codec, err := compress.GetCodec(d.codec)
	if err != nil {
		return nil, err
	}
	// zstd decodes faster into a buffer with room to spare.
	const spare = 64
	body, err := compress.Decode(codec, slices.Grow(d.uncompressed[:0], p.bodyBytes+spare)[:p.bodyBytes], p.body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if d.uncompressed = body; len(body) != p.bodyBytes {
		return nil, errDamaged
	}
	return body, nil
}

func (d *Decoder) openPage() error {
	if len(d.pages) == 0 {
		return errors.New("it has fewer values than rows")
	}
	p := &d.pages[0]
	body, err := d.uncompress(p)
	if err != nil {
		return err
	}
	levels := p.levels
	if d.optional && !p.isVersion2 {
		if levels, body, err = cutSized(body); err != nil {
			return err
		}
	}
	d.pages, d.left, d.levels, d.plain, d.isIndexed, d.indexes = d.pages[1:], p.values, runs{stored: levels, width: 1}, body, p.isIndexed(), runs{}
	// A page of only NULLs need not say how wide its indexes are.
	if d.isIndexed && len(body) > 0 {
		d.indexes = runs{stored: body[1:], width: int(body[0])}
	}
	return nil
}

// cutSized cuts off bytes that follow their length.
func cutSized(stored []byte) (sized, rest []byte, err error) {
	if len(stored) < 4 {
		return nil, nil, errDamaged
	}
	size, stored := uint64(binary.LittleEndian.Uint32(stored)), stored[4:]
	if size > uint64(len(stored)) {
		return nil, nil, errDamaged
	}
	return stored[:size], stored[size:], nil
}

// readLevels sets the bits of those of the next rows that are not NULL, from a bit on, and counts them.
func (d *Decoder) readLevels(valid []byte, from, count int) (defined int, err error) {
	if !d.optional || d.levels.skipRepeats(1, count) {
		bitutil.SetBitsTo(valid, int64(from), int64(count), true)
		return count, nil
	}
	if d.levels.skipRepeats(0, count) {
		return 0, nil
	}
	levels := d.scratch.numbersFor(count)
	if err := d.levels.read(levels); err != nil {
		return 0, err
	}
	for i, level := range levels {
		valid[(from+i)>>3] |= byte(level&1) << ((from + i) & 7)
		defined += int(level & 1)
	}
	return defined, nil
}

func (d *Decoder) readValues(count int) (err error) {
	if !d.isIndexed {
		d.plain, err = d.values.addPlain(d.plain, count)
		return err
	}
	indexes := d.scratch.numbersFor(count)
	if err := d.indexes.read(indexes); err != nil {
		return err
	}
	return d.values.addEntries(indexes)
}
