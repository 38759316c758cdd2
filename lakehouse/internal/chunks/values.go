package chunks

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// values builds the buffers of one array after another. It is given only what is not NULL, and keeps none of the bytes that it is given.
type values interface {
	setDictionary(plain []byte, count int) error
	start(rows int)
	addPlain(plain []byte, count int) (rest []byte, err error)
	addEntries(indexes []uint32) error
	// finish moves the values to the rows whose bits are set, and returns the buffers that follow those bits.
	finish(valid []byte) [][]byte
}

// valuesOf returns nil for a type that is not common.
func valuesOf(column *schema.Column, t arrow.DataType, scratch *Scratch) values {
	physical, types := column.PhysicalType(), &parquet.Types
	switch id := t.ID(); {
	case physical == types.ByteArray && (id == arrow.STRING || id == arrow.BINARY):
		return &byteValues{scratch: scratch}
	case physical == types.Int32 && (id == arrow.INT32 || id == arrow.DATE32), physical == types.Float:
		return &fixedValues[uint32]{width: 4, decode: func(into []uint32, plain []byte) {
			for i := range into {
				into[i] = binary.LittleEndian.Uint32(plain[4*i:])
			}
		}}
	case physical == types.Int64 && (id == arrow.INT64 || id == arrow.TIMESTAMP), physical == types.Double:
		return &fixedValues[uint64]{width: 8, decode: func(into []uint64, plain []byte) {
			for i := range into {
				into[i] = binary.LittleEndian.Uint64(plain[8*i:])
			}
		}}
	case id != arrow.DECIMAL128:
		return nil
	case physical == types.Int32:
		return decimalValues(4, func(b []byte) decimal128.Num { return decimal128.FromI64(int64(int32(binary.LittleEndian.Uint32(b)))) })
	case physical == types.Int64:
		return decimalValues(8, func(b []byte) decimal128.Num { return decimal128.FromI64(int64(binary.LittleEndian.Uint64(b))) })
	case physical == types.FixedLenByteArray && column.TypeLength() > 0 && column.TypeLength() <= arrow.Decimal128SizeBytes:
		return decimalValues(column.TypeLength(), bigEndianDecimal)
	}
	return nil
}

func decimalValues(width int, decode func([]byte) decimal128.Num) values {
	return &fixedValues[decimal128.Num]{width: width, decode: func(into []decimal128.Num, plain []byte) {
		for i := range into {
			into[i] = decode(plain[width*i:][:width])
		}
	}}
}

func bigEndianDecimal(stored []byte) decimal128.Num {
	var wide [16]byte
	sign := uint64(int64(int8(stored[0])) >> 7)
	binary.BigEndian.PutUint64(wide[:], sign)
	binary.BigEndian.PutUint64(wide[8:], sign)
	copy(wide[16-len(stored):], stored)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:]))
}

// fixedValues are stored in width bytes each.
type fixedValues[T uint32 | uint64 | decimal128.Num] struct {
	width      int
	decode     func(into []T, plain []byte)
	dictionary []T
	// out has a place per row, of which the first added are filled.
	out   []T
	added int
}

func (v *fixedValues[T]) setDictionary(plain []byte, count int) error {
	if count*v.width > len(plain) {
		return errDamaged
	}
	v.dictionary = make([]T, count)
	v.decode(v.dictionary, plain)
	return nil
}

func (v *fixedValues[T]) start(rows int) { v.out, v.added = make([]T, rows), 0 }

func (v *fixedValues[T]) addPlain(plain []byte, count int) ([]byte, error) {
	if count*v.width > len(plain) {
		return nil, errDamaged
	}
	v.decode(v.out[v.added:][:count], plain)
	v.added += count
	return plain[count*v.width:], nil
}

func (v *fixedValues[T]) addEntries(indexes []uint32) error {
	out, dictionary := v.out[v.added:][:len(indexes)], v.dictionary
	for i, index := range indexes {
		if int(index) >= len(dictionary) {
			return errDamaged
		}
		out[i] = dictionary[index]
	}
	v.added += len(indexes)
	return nil
}

func (v *fixedValues[T]) finish(valid []byte) [][]byte {
	var zero T
	for row, last := len(v.out)-1, v.added-1; last >= 0 && row > last; row-- {
		if bitutil.BitIsSet(valid, row) {
			v.out[row], v.out[last] = v.out[last], zero
			last--
		}
	}
	return [][]byte{arrow.GetBytes(v.out)}
}

// byteValues collect in the scratch, since their size is known only at the end.
type byteValues struct {
	scratch    *Scratch
	dictionary [][]byte
	// offsets has room for all rows.
	offsets []int32
}

var errTooLarge = errors.New("a stretch of its rows holds over 2 GiB")

func (v *byteValues) setDictionary(plain []byte, count int) (err error) {
	if 4*count > len(plain) {
		return errDamaged
	}
	v.dictionary, plain = make([][]byte, count), bytes.Clone(plain)
	for i := 0; i < count && err == nil; i++ {
		v.dictionary[i], plain, err = cutSized(plain)
	}
	return err
}

func (v *byteValues) start(rows int) {
	v.offsets, v.scratch.bytes = make([]int32, 1, rows+1), v.scratch.bytes[:0]
}

func (v *byteValues) addPlain(plain []byte, count int) (_ []byte, err error) {
	all, offsets := v.scratch.bytes, v.offsets
	for range count {
		var value []byte
		if value, plain, err = cutSized(plain); err != nil {
			return nil, err
		}
		if all = append(all, value...); len(all) > math.MaxInt32 {
			return nil, errTooLarge
		}
		offsets = append(offsets, int32(len(all)))
	}
	v.scratch.bytes, v.offsets = all, offsets
	return plain, nil
}

func (v *byteValues) addEntries(indexes []uint32) error {
	all, offsets := v.scratch.bytes, v.offsets
	for _, index := range indexes {
		if int(index) >= len(v.dictionary) {
			return errDamaged
		}
		if all = append(all, v.dictionary[index]...); len(all) > math.MaxInt32 {
			return errTooLarge
		}
		offsets = append(offsets, int32(len(all)))
	}
	v.scratch.bytes, v.offsets = all, offsets
	return nil
}

func (v *byteValues) finish(valid []byte) [][]byte {
	offsets := v.offsets[:cap(v.offsets)]
	// A row ends where the last value up to it does.
	for end, last := len(offsets)-1, len(v.offsets)-1; end > last; end-- {
		if offsets[end] = offsets[last]; bitutil.BitIsSet(valid, end-1) {
			last--
		}
	}
	return [][]byte{arrow.GetBytes(offsets), bytes.Clone(v.scratch.bytes)}
}
