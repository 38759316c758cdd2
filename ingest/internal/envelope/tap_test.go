package envelope

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
)

func sized(part []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(part))), part...)
}

func entryOf(checked []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte(checksumMagic), crc32.Checksum(checked, castagnoli)), checked...)
}

var (
	body  = append(sized(appendBytes(appendNumber(nil, payloadSizeField, 2), batchedFields.key, []byte("key"))), "hi"...)
	batch = append(sized(appendNumber(appendBytes(nil, producerField, []byte("p")), batchSizeField, 1)), body...)
)

func TestTheBrokersOwnMetadataStays(t *testing.T) {
	head := append([]byte(brokerMagic), sized(appendNumber(nil, 2, 41))...)
	rest, kept := bytes.CutPrefix(withNote(slices.Concat(head, entryOf(batch))), head)
	if !kept {
		t.Fatal("it is gone")
	}
	checked := rest[len(checksumMagic)+wordBytes:]
	metadata, after := cutSized(checked)
	note, _ := lookUp(metadata, producerField)
	e, _, err := Open(string(note.bytes), 0)
	if err != nil || string(e.Key) != "key" || string(e.Producer) != "p" || !bytes.Equal(after, body) || !bytes.Equal(rest, entryOf(checked)) {
		t.Errorf("got %+v, %v from %q", e, err, rest)
	}
}

// A new checksum must not hide damage.
func TestADamagedEntryIsLeftAlone(t *testing.T) {
	whole := entryOf(batch)
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		if withNote(flipped) != nil || withNote(whole[:i]) != nil || i < len(batch) && withNote(entryOf(batch[:i])) != nil {
			t.Errorf("damage at byte %d went unnoticed", i)
		}
	}
	if _, _, err := Open("a producer", 0); !errors.Is(err, ErrNoNote) {
		t.Errorf("a message without a note: %v", err)
	}
}
