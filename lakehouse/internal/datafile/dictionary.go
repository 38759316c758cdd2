package datafile

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// A dictionary is given up once more than half of its column's values are distinct, unless they are few.
	fewEntries, mostEntries = 64, 4096
	// slotsPerEntry keeps nearly every key in the first slot that is tried.
	slotsPerEntry = 4
)

// scatter is random, so that no values are known to share a slot. It has no effect on a file.
var scatter = rand.Uint64() | 1

// dictionary numbers the distinct values of one column chunk. Once it has refused some, it may be asked
// only for its entries.
type dictionary struct {
	// keys has each entry's bits, or the hash of its bytes.
	keys []int64
	// slots is a hash table of entry numbers, counted from 1.
	slots []uint16
	// plain has the entries of a column of bytes as its page does, and ends says where each ends there.
	plain []byte
	ends  []int
	// values counts all that were offered.
	values int
}

// indexWords appends each value's entry number, or reports that the values are not worth a dictionary.
func (d *dictionary) indexWords(indexes []int32, keys []int64) (_ []int32, ok bool) {
	d.values += len(keys)
	known, limit := len(d.keys), min(max(d.values/2, fewEntries), mostEntries)
	if d.slots == nil {
		d.grow()
	}
	indexes = slices.Grow(indexes, len(keys))
	for _, key := range keys {
		slot := d.slotOf(key)
		number := *slot
		if number == 0 {
			if len(d.keys) == limit {
				d.keys = d.keys[:known]
				return nil, false
			}
			d.keys = append(d.keys, key)
			number = uint16(len(d.keys))
			if *slot = number; len(d.keys)*slotsPerEntry > len(d.slots) {
				d.grow()
			}
		}
		indexes = append(indexes, int32(number-1))
	}
	return indexes, true
}

func (d *dictionary) slotOf(key int64) *uint16 {
	at, _ := bits.Mul64(uint64(key^key>>32)*scatter, uint64(len(d.slots)))
	for d.slots[at] != 0 && d.keys[d.slots[at]-1] != key {
		at = (at + 1) & uint64(len(d.slots)-1)
	}
	return &d.slots[at]
}

func (d *dictionary) grow() {
	d.slots = make([]uint16, max(2*len(d.slots), fewEntries*slotsPerEntry))
	for i, key := range d.keys {
		*d.slotOf(key) = uint16(i + 1)
	}
}

// indexBytes is indexWords for bytes. It also returns the places of the values that are new entries.
func (d *dictionary) indexBytes(indexes []int32, values byteValues, hashes []int64) (_, added []int32, ok bool) {
	if values.areAlike() { // as a batch's topic is
		count := len(values.places)
		d.values, values.places = d.values+count-1, values.places[:1]
		if indexes, added, ok = d.indexBytes(indexes, values, hashes[:1]); ok {
			indexes = append(indexes, slices.Repeat(indexes[len(indexes)-1:], count-1)...)
		}
		return indexes, added, ok
	}
	for i, place := range values.places {
		hashes[i] = int64(xxh3.Hash(values.at(place)))
	}
	known, size, first := len(d.keys), len(d.plain), len(indexes)
	if indexes, ok = d.indexWords(indexes, hashes); !ok {
		return nil, nil, false
	}
	for i, number := range indexes[first:] {
		value := values.at(values.places[i])
		if int(number) == len(d.ends) && len(d.plain)+len(value) <= pageBytes {
			d.plain = appendPlainBytes(d.plain, value)
			d.ends, added = append(d.ends, len(d.plain)), append(added, values.places[i])
		} else if int(number) == len(d.ends) || !bytes.Equal(value, d.entry(number)) { // too large, or two values share a hash
			d.keys, d.plain = d.keys[:known], d.plain[:size]
			return nil, nil, false
		}
	}
	return indexes, added, true
}

func (d *dictionary) entry(number int32) []byte {
	start := lengthBytes
	if number > 0 {
		start += d.ends[number-1]
	}
	return d.plain[start:d.ends[number]]
}
