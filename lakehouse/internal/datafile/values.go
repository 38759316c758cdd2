package datafile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go"
)

// lengthBytes is the size of the length before a value of bytes, and before a page's levels.
const lengthBytes = 4

// addValues adds an array's values at some places, which ascend, to the open page.
func (w *columnWriter) addValues(values arrow.Array, places []int32) error {
	if len(places) == 0 {
		return nil
	}
	switch values := values.(type) {
	case *array.Boolean:
		w.addBooleans(values, places)
	case *array.Int64:
		return w.addIntegers(gather(w.scratch, values.Int64Values(), places))
	case *array.Timestamp:
		return w.addIntegers(gather(w.scratch, arrow.GetValues[int64](values.Data(), 1), places))
	case *array.Date32:
		return w.addIntegers(widen(w.scratch, values.Date32Values(), places))
	case *array.Float32:
		observeFloats(w, values.Float32Values(), places, parquet.FloatValue)
		return w.addWords(widen(w.scratch, arrow.GetValues[int32](values.Data(), 1), places))
	case *array.Float64:
		observeFloats(w, values.Float64Values(), places, parquet.DoubleValue)
		return w.addWords(gather(w.scratch, arrow.GetValues[int64](values.Data(), 1), places))
	case *array.Decimal128:
		return w.addDecimals(values.Values(), places)
	case *array.Binary:
		return w.addBytes(byteValues{values.ValueBytes(), values.ValueOffsets(), places})
	case *array.String:
		return w.addBytes(byteValues{values.ValueBytes(), values.ValueOffsets(), places})
	default:
		return fmt.Errorf("an Arrow array of %s does not hold %s", values.DataType(), w.Type)
	}
	return nil
}

// gather is widen without a copy where no value is left out.
func gather(s *scratch, values []int64, places []int32) []int64 {
	if first, last := places[0], places[len(places)-1]; int(last-first) == len(places)-1 {
		return values[first : last+1]
	}
	return widen(s, values, places)
}

func widen[T ~int32 | ~int64](s *scratch, values []T, places []int32) []int64 {
	words := s.wordsFor(places)
	for i, place := range places {
		words[i] = int64(values[place])
	}
	return words
}

func (w *columnWriter) addBooleans(values *array.Boolean, places []int32) {
	trues := 0
	for _, place := range places {
		if w.page.booleans%8 == 0 {
			w.page.plain = append(w.page.plain, 0)
		}
		bit := 0
		if values.Value(int(place)) {
			bit = 1
		}
		w.page.plain[len(w.page.plain)-1] |= byte(bit << (w.page.booleans % 8))
		w.page.booleans, trues = w.page.booleans+1, trues+bit
	}
	w.observe(parquet.BooleanValue(trues == len(places)), parquet.BooleanValue(trues > 0))
}

func (w *columnWriter) addIntegers(words []int64) error {
	least, greatest := words[0], words[0]
	for _, word := range words {
		least, greatest = min(least, word), max(greatest, word)
	}
	if w.storage.Kind() == parquet.Int32 {
		w.observe(parquet.Int32Value(int32(least)), parquet.Int32Value(int32(greatest)))
	} else {
		w.observe(parquet.Int64Value(least), parquet.Int64Value(greatest))
	}
	return w.addWords(words)
}

func observeFloats[T float32 | float64](w *columnWriter, values []T, places []int32, box func(T) parquet.Value) {
	least, greatest := T(math.Inf(1)), T(math.Inf(-1))
	for _, place := range places {
		value := values[place]
		if math.IsNaN(float64(value)) {
			w.chunk.nans++
		}
		if value < least {
			least = value
		}
		if value > greatest {
			greatest = value
		}
	}
	// Iceberg sorts -0 before +0, and comparing does not tell them apart.
	if least == 0 {
		least = T(math.Copysign(0, -1))
	}
	if greatest == 0 {
		greatest = 0
	}
	w.observe(box(least), box(greatest))
}

// addWords takes the bits of values that are stored in four or eight bytes.
func (w *columnWriter) addWords(words []int64) error {
	if !w.chunk.isPlain {
		if indexes, ok := w.chunk.dictionary.indexWords(w.page.indexes, words); ok {
			w.page.indexes = indexes
			return nil
		} else if err := w.turnPlain(); err != nil {
			return err
		}
	}
	w.page.plain = w.appendPlainWords(w.page.plain, words)
	return nil
}

func (w *columnWriter) appendPlainWords(plain []byte, words []int64) []byte {
	if w.isWide() {
		// Every platform that sidereal is built for is little-endian, as Parquet is.
		return append(plain, arrow.Int64Traits.CastToBytes(words)...)
	}
	plain = slices.Grow(plain, 4*len(words))
	for _, word := range words {
		plain = binary.LittleEndian.AppendUint32(plain, uint32(word))
	}
	return plain
}

func (w *columnWriter) addDecimals(values []decimal128.Num, places []int32) error {
	if w.storage.Kind() != parquet.FixedLenByteArray {
		words := w.scratch.wordsFor(places)
		for i, place := range places {
			words[i] = int64(values[place].LowBits())
		}
		return w.addIntegers(words)
	}
	length := w.storage.Length()
	appendFixed := func(plain []byte, n decimal128.Num) []byte {
		var whole [16]byte
		binary.BigEndian.PutUint64(whole[:], uint64(n.HighBits()))
		binary.BigEndian.PutUint64(whole[8:], n.LowBits())
		return append(plain, whole[len(whole)-length:]...)
	}
	least, greatest := values[places[0]], values[places[0]]
	for _, place := range places {
		if n := values[place]; n.Less(least) {
			least = n
		} else if n.Greater(greatest) {
			greatest = n
		}
		w.page.plain = appendFixed(w.page.plain, values[place])
	}
	w.observe(parquet.FixedLenByteArrayValue(appendFixed(nil, least)), parquet.FixedLenByteArrayValue(appendFixed(nil, greatest)))
	return nil
}

// byteValues are some values of an array of text or bytes. data starts at the first offset.
type byteValues struct {
	data            []byte
	offsets, places []int32
}

func (v *byteValues) at(place int32) []byte {
	return v.data[v.offsets[place]-v.offsets[0] : v.offsets[place+1]-v.offsets[0]]
}

// areAlike reports whether there are several values, all the same and with nothing between them.
func (v *byteValues) areAlike() bool {
	first, last := v.places[0], v.places[len(v.places)-1]
	size := v.offsets[first+1] - v.offsets[first]
	for i, place := range v.places {
		if start := v.offsets[first] + int32(i)*size; v.offsets[place] != start || v.offsets[place+1] != start+size {
			return false
		}
	}
	all := v.data[v.offsets[first]-v.offsets[0] : v.offsets[last+1]-v.offsets[0]]
	return first != last && bytes.Equal(all[size:], all[:len(all)-int(size)])
}

func (w *columnWriter) addBytes(values byteValues) error {
	if !w.chunk.isPlain {
		if indexes, added, ok := w.chunk.dictionary.indexBytes(w.page.indexes, values, w.scratch.wordsFor(values.places)); ok {
			w.page.indexes, values.places = indexes, added
			w.observeBytes(values)
			return nil
		} else if err := w.turnPlain(); err != nil {
			return err
		}
	}
	plain := w.page.plain
	for _, place := range values.places {
		plain = appendPlainBytes(plain, values.at(place))
	}
	w.page.plain = plain
	w.observeBytes(values)
	return nil
}

func appendPlainBytes(plain, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(plain, uint32(len(value))), value...)
}

func (w *columnWriter) observeBytes(values byteValues) {
	if len(values.places) == 0 {
		return
	}
	least := values.at(values.places[0])
	greatest := least
	for _, place := range values.places[1:] {
		if value := values.at(place); bytes.Compare(value, greatest) >= 0 {
			greatest = value
		} else if bytes.Compare(value, least) < 0 {
			least = value
		}
	}
	w.observe(parquet.ByteArrayValue(least[:min(len(least), keptBoundBytes)]), parquet.ByteArrayValue(greatest[:min(len(greatest), keptBoundBytes)]))
}

func (w *columnWriter) observe(least, greatest parquet.Value) {
	w.chunk.include(w.storage, least, greatest)
}
