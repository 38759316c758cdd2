// Package fold reduces changes to the one that decides each key.
package fold

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// Keys returns an appender of bytes that are equal exactly for rows whose key columns, never NULL, are equal.
func Keys(changes *cdc.Changes, key []int) celltext.Appender {
	parts := make([]celltext.Appender, len(key))
	for i, column := range key {
		values := changes.Record.Column(column)
		if integers, ok := values.(*array.Int64); ok {
			parts[i] = func(dst []byte, row int) []byte {
				return binary.BigEndian.AppendUint64(dst, uint64(integers.Value(row)))
			}
			continue
		}
		text := celltext.Plain(changes.Table.Columns[column].Type, values)
		parts[i] = func(dst []byte, row int) []byte { return append(text(dst, row), 0xff) } // no UTF-8 has this byte
	}
	return func(dst []byte, row int) []byte {
		for _, part := range parts {
			dst = part(dst, row)
		}
		return dst
	}
}

// LastPerKey returns each key's last row, in the order in which the keys first appear. If that row
// retracts, the key is deleted, and otherwise it is upserted. So a -U deletes unless a later change to
// its key follows, which also covers an update that changes the key.
//
// "Last" is in (partition, position) order, so that the same range folds alike however it arrived.
func LastPerKey(changes *cdc.Changes, key []int) []int32 {
	appendKey, seed, origins := Keys(changes, key), maphash.MakeSeed(), changes.Origins
	// An open-addressing table spares an allocation per key. A slot holds half of the key's hash, and
	// one more than its index in winners.
	type slot struct{ tag, winner uint32 }
	slots := make([]slot, 1<<bits.Len(uint(len(origins)+len(origins)/4)))
	mask := uint64(len(slots) - 1)
	winners := make([]int32, 0, len(origins))
	var text, other []byte
	for row := range origins {
		text = appendKey(text[:0], row)
		hash := maphash.Bytes(seed, text)
		for i := hash & mask; ; i = (i + 1) & mask {
			s := &slots[i]
			if s.winner == 0 {
				winners = append(winners, int32(row))
				*s = slot{uint32(hash >> 32), uint32(len(winners))}
				break
			}
			if s.tag != uint32(hash>>32) {
				continue
			}
			winner := &winners[s.winner-1]
			if other = appendKey(other[:0], int(*winner)); bytes.Equal(text, other) {
				if now, then := origins[row].Partition, origins[*winner].Partition; now == then || now.File || now.Name >= then.Name {
					*winner = int32(row) // files are read one after another
				}
				break
			}
		}
	}
	return winners
}
