package fold

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// KeyText is celltext.Plain, except that equal numbers are spelled alike, whatever their scale: with no
// zero at the end of a fraction, and no sign before zero.
func KeyText(t cdc.Type, values arrow.Array) celltext.Appender {
	plain := celltext.Plain(t, values)
	hasScale := t.ID == cdc.Decimal || t.ID == cdc.Numeric
	if !hasScale && t.ID != cdc.Float && t.ID != cdc.Double {
		return plain
	}
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = plain(dst, row); hasScale && bytes.IndexByte(dst[start:], '.') >= 0 {
			dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte{'.'})
		}
		if string(dst[start:]) == "-0" {
			return append(dst[:start], '0')
		}
		return dst
	}
}

// Keys returns an appender of bytes that are equal exactly for rows whose key columns, never NULL, are
// equal. That holds across batches too, and when an integer or a decimal has widened.
func Keys(changes *cdc.Changes, key []int) celltext.Appender { return keyBytes(changes, key, false) }

// keyBytes is quicker if its results need only compare within the batch.
func keyBytes(changes *cdc.Changes, key []int, withinBatch bool) celltext.Appender {
	parts := make([]celltext.Appender, len(key))
	for i, column := range key {
		values := changes.Record.Column(column)
		if integers, ok := values.(*array.Int64); ok && withinBatch {
			parts[i] = func(dst []byte, row int) []byte {
				return binary.BigEndian.AppendUint64(dst, uint64(integers.Value(row)))
			}
			continue
		}
		text := KeyText(changes.Table.Columns[column].Type, values)
		parts[i] = func(dst []byte, row int) []byte { return append(text(dst, row), 0xff) } // no UTF-8 has this byte
	}
	return func(dst []byte, row int) []byte {
		for _, part := range parts {
			dst = part(dst, row)
		}
		return dst
	}
}

// keyIndex numbers the keys of a batch from 0, as they are met. Open addressing spares an allocation per key.
type keyIndex struct {
	appendKey celltext.Appender
	// integers has the keys if they are one such column, which spares spelling them.
	integers []int64
	seed     maphash.Seed
	slots    []slot
	// rows has a row of each key.
	rows        []int32
	text, other []byte
}

// slot holds half of a key's hash, and one more than its number.
type slot struct{ tag, number uint32 }

func newKeyIndex(changes *cdc.Changes, key []int) *keyIndex {
	rows := len(changes.Origins)
	x := &keyIndex{
		appendKey: keyBytes(changes, key, true), seed: maphash.MakeSeed(),
		slots: make([]slot, 1<<bits.Len(uint(rows+rows/4))), rows: make([]int32, 0, rows),
	}
	if len(key) == 1 {
		if column, is := changes.Record.Column(key[0]).(*array.Int64); is {
			x.integers = column.Int64Values()
		}
	}
	return x
}

func (x *keyIndex) number(row int) int {
	var hash uint64
	if x.integers != nil {
		hash = maphash.Comparable(x.seed, x.integers[row])
	} else {
		x.text = x.appendKey(x.text[:0], row)
		hash = maphash.Bytes(x.seed, x.text)
	}
	mask := uint64(len(x.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		s := &x.slots[i]
		if s.number == 0 {
			x.rows = append(x.rows, int32(row))
			*s = slot{uint32(hash >> 32), uint32(len(x.rows))}
			return len(x.rows) - 1
		}
		if s.tag == uint32(hash>>32) && x.isKeyOf(int(x.rows[s.number-1]), row) {
			return int(s.number - 1)
		}
	}
}

// isKeyOf reports whether an earlier row has the key of the one that is being numbered.
func (x *keyIndex) isKeyOf(earlier, row int) bool {
	if x.integers != nil {
		return x.integers[earlier] == x.integers[row]
	}
	x.other = x.appendKey(x.other[:0], earlier)
	return bytes.Equal(x.text, x.other)
}

// LastPerKey returns each key's last row, in the order in which the keys first appear. It is Fold for
// changes that are all whole rows and plain deletes.
func LastPerKey(changes *cdc.Changes, key []int) []int32 {
	index, origins := newKeyIndex(changes, key), changes.Origins
	for row := range origins {
		number := index.number(row)
		last := &index.rows[number]
		if int(*last) != row && comparePartitions(origins[*last].Partition, origins[row].Partition) <= 0 {
			*last = int32(row)
		}
	}
	return index.rows
}
