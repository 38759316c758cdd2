package encode

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
)

// entryOrder returns the function that lists the entries of a row's map in Flink's order. Flink's readers put them
// in a java.util.HashMap under its own strings. If recopied is not nil, the writer then copies them to one under
// Java's strings, for which it asks that capacity. Keys other than strings and integers stay in their order.
func entryOrder(key cdc.Type, entries *array.Map, recopied func(entries int) int) func(row int) []int {
	held := func(int) uint32 { return 0 }
	var copied func(int) uint32
	switch keys := entries.Keys().(type) {
	case *array.String:
		held = func(i int) uint32 { return flinkStringHash(keys.Value(i)) }
		copied = func(i int) uint32 { return StringHash(keys.Value(i)) }
	case *array.Int64:
		if held = func(i int) uint32 { return uint32(keys.Value(i)) }; key.ID == cdc.BigInt {
			held = func(i int) uint32 { return uint32(keys.Value(i) ^ keys.Value(i)>>32) }
		}
	}
	var order []int
	return func(row int) []int {
		order = order[:0]
		for i, end := entries.ValueOffsets(row); i < end; i++ {
			order = append(order, int(i))
		}
		if SortAsHashed(order, held); recopied != nil && copied != nil {
			sortByBucket(order, copied, recopied(len(order)))
		}
		return order
	}
}

func defaultCapacity(int) int { return 16 }

// SortAsHashed puts distinct things in the order of a java.util.HashSet that they are added to.
func SortAsHashed[T any](things []T, hash func(T) uint32) {
	sortByBucket(things, hash, defaultCapacity(0))
}

func sortByBucket[T any](entries []T, hash func(T) uint32, capacity int) {
	size := 1 << bits.Len(uint(capacity-1))
	for len(entries) > size*3/4 {
		size *= 2
	}
	bucket := func(entry T) uint32 { h := hash(entry); return (h ^ h>>16) & uint32(size-1) }
	slices.SortStableFunc(entries, func(a, b T) int { return cmp.Compare(bucket(a), bucket(b)) })
}

// flinkStringHash is Murmur3 with the seed 42, except that each byte after the last whole word counts as a word.
func flinkStringHash(text string) uint32 {
	hash := uint32(42)
	for rest := text; rest != ""; {
		word, size := uint32(int8(rest[0])), 1
		if len(rest) >= 4 {
			word, size = binary.LittleEndian.Uint32([]byte(rest[:4])), 4
		}
		hash, rest = bits.RotateLeft32(hash^(bits.RotateLeft32(word*0xcc9e2d51, 15)*0x1b873593), 13)*5+0xe6546b64, rest[size:]
	}
	hash ^= uint32(len(text))
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}

// StringHash is Java's String.hashCode.
func StringHash(text string) (hash uint32) {
	for _, r := range text {
		if r > math.MaxUint16 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + uint32(high)
		}
		hash = 31*hash + uint32(r)
	}
	return hash
}
