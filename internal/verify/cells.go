package verify

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/internal/celltext"
)

// class tells the entries of one key apart, and orders them. A key is its table's number and the cells of its columns,
// and a row has a cell for each of the table's columns. Those of the key are NULL there.
type class uint8

const (
	// carried is a key that is looked at again. Its value is the state that the last look has left.
	carried class = iota
	// stored is a row of the table, and referred one of the reference, each after the number of its try.
	stored
	referred
	// marked says that the reference's row counts as deleted. Its value is the number of the try.
	marked
	// changed is a change of the source.
	changed
)

// A cell is one of these bytes, or else a varint of hasText plus a length, and a value's text of that length.
const (
	null = iota
	// unchanged is a value that a change leaves as it was, and unknown one that cannot be told.
	unchanged
	unknown
	hasText
)

// nextCell splits the first cell off a row. Beyond its end a row is unknown.
func nextCell(row []byte) (cell, rest []byte) {
	if len(row) == 0 {
		return unknownCell, nil
	}
	length, width := binary.Uvarint(row)
	width += max(0, int(length)-hasText)
	return row[:width], row[width:]
}

var unknownCell = []byte{unknown}

func textOf(cell []byte) []byte {
	_, width := binary.Uvarint(cell)
	return cell[width:]
}

func cellOf(text string) []byte {
	return append(binary.AppendUvarint(nil, uint64(hasText+len(text))), text...)
}

// cells spells a column's values as cells.
func cells(values arrow.Array, text celltext.Appender) celltext.Appender {
	hasNulls := values.NullN() > 0
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = append(dst, null); hasNulls && values.IsNull(row) {
			return dst
		}
		dst = text(dst, row)
		length := hasText + len(dst) - start - 1
		if length < 0x80 {
			dst[start] = byte(length)
			return dst
		}
		var head [binary.MaxVarintLen64]byte
		return slices.Replace(dst, start, start+1, binary.AppendUvarint(head[:0], uint64(length))...)
	}
}

func always(cell ...byte) celltext.Appender {
	return func(dst []byte, _ int) []byte { return append(dst, cell...) }
}

// overlay appends a row with its cells of one kind, and those beyond its end, taken from another.
func overlay(dst, row, below []byte, kind byte) []byte {
	for len(row) > 0 {
		var cell, other []byte
		cell, row = nextCell(row)
		if other, below = nextCell(below); cell[0] == kind {
			cell = other
		}
		dst = append(dst, cell...)
	}
	return append(dst, below...)
}

// fields reads the varints with which a value starts, and is then the rest of it.
type fields []byte

func (f *fields) next() int64 {
	n, width := binary.Varint(*f)
	*f = (*f)[width:]
	return n
}

func appendFields(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

// sieve is a set of hashes in fixed memory, which may also hold some that were not added. The nil sieve holds all.
type sieve []uint64

func newSieve() sieve { return make(sieve, 1<<17) }

func (s sieve) add(hash uint64) { s[hash>>6%uint64(len(s))] |= 1 << (hash % 64) }

func (s sieve) mayHold(hash uint64) bool {
	return s == nil || s[hash>>6%uint64(len(s))]&(1<<(hash%64)) != 0
}
