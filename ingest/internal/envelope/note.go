package envelope

import (
	"encoding/binary"
	"errors"
	"strings"

	"sidereal/cdc"
)

// A note is noteMagic, the offset of each part and of the end, and the parts: the entry's metadata, and then
// that of each message of a batch. It never leaves the process.
const noteMagic = "\x00sidereal note\x00"

func newNote(parts [][]byte) []byte {
	note, offset := []byte(noteMagic), len(noteMagic)+wordBytes*(len(parts)+1)
	for _, part := range parts {
		note, offset = binary.BigEndian.AppendUint32(note, uint32(offset)), offset+len(part)
	}
	note = binary.BigEndian.AppendUint32(note, uint32(offset))
	for _, part := range parts {
		note = append(note, part...)
	}
	return note
}

// partOf returns a copy.
func partOf(note string, part int) []byte {
	offsets := []byte(note[len(noteMagic)+wordBytes*part:][:2*wordBytes])
	return []byte(note[binary.BigEndian.Uint32(offsets):binary.BigEndian.Uint32(offsets[wordBytes:])])
}

// The errors of Open.
var (
	ErrEncrypted = errors.New("it is encrypted, and sidereal has no keys")
	ErrNoNote    = errors.New("its entry is damaged, or the Pulsar client did not show it")
)

// Open returns a message's envelope, but for its Schema, and its publish time. It takes the producer's
// name as a tapped client gives it, and the message's place in its entry.
func Open(note string, index int32) (e *cdc.Envelope, publishTime int64, err error) {
	if !strings.HasPrefix(note, noteMagic) {
		return nil, 0, ErrNoNote
	}
	e = &cdc.Envelope{}
	metadata, numbers, batched := partOf(note, 0), &unbatchedFields, false
	for field, v := range fields(metadata) {
		switch field {
		case producerField:
			e.Producer = v.bytes
		case publishTimeField:
			publishTime = v.number
		case schemaVersionField:
			e.SchemaVersion = v.bytes
		case deliverAtField:
			e.DeliverAt = new(v.number)
		case batchSizeField:
			batched, e.BatchSize = true, int32(v.number)
		case encryptionKeysField:
			return nil, 0, ErrEncrypted
		}
	}
	if batched {
		metadata, numbers = partOf(note, 1+int(index)), &batchedFields
	}
	for field, v := range fields(metadata) {
		switch field {
		case numbers.key:
			e.Key = v.bytes
		case numbers.keyIsBase64:
			e.KeyIsBase64 = v.number != 0
		case numbers.orderingKey:
			e.OrderingKey = v.bytes
		case numbers.nullValue:
			e.NullPayload = v.number != 0
		case numbers.eventTime:
			e.EventTime = new(v.number)
		case numbers.sequenceID:
			e.SequenceID = new(v.number)
		case numbers.properties:
			name, _ := lookUp(v.bytes, 1)
			text, _ := lookUp(v.bytes, 2)
			e.Properties = append(e.Properties, cdc.Property{Name: name.bytes, Value: text.bytes})
		}
	}
	return e, publishTime, nil
}
