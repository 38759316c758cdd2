package envelope

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers of MessageMetadata in PulsarApi.proto, which describes an entry.
const (
	producerField         = 1
	publishTimeField      = 3
	compressionField      = 8
	uncompressedSizeField = 9
	batchSizeField        = 11
	encryptionKeysField   = 13
	schemaVersionField    = 16
	deliverAtField        = 19
)

// payloadSizeField is of SingleMessageMetadata, which describes a message of a batch.
const payloadSizeField = 3

// messageFields numbers what both kinds of metadata have.
type messageFields struct {
	properties, key, keyIsBase64, orderingKey, eventTime, sequenceID, nullValue protowire.Number
}

var (
	unbatchedFields = messageFields{properties: 4, key: 6, keyIsBase64: 17, orderingKey: 18, eventTime: 12, sequenceID: 2, nullValue: 25}
	batchedFields   = messageFields{properties: 1, key: 2, keyIsBase64: 6, orderingKey: 7, eventTime: 5, sequenceID: 8, nullValue: 9}
)

// value is a field's. Its bytes are not nil if the field is of that kind, even an empty one.
type value struct {
	number int64
	bytes  []byte
}

// fields yields a protobuf message's fields, up to any damage. The client refuses damaged metadata itself.
func fields(message []byte) iter.Seq2[protowire.Number, value] {
	return func(yield func(protowire.Number, value) bool) {
		for len(message) > 0 {
			field, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(message)
			var v value
			switch kind { //nolint:exhaustive // the metadata has no other kinds
			case protowire.VarintType:
				number, _ := protowire.ConsumeVarint(message[tag:])
				v.number = int64(number)
			case protowire.BytesType:
				v.bytes, _ = protowire.ConsumeBytes(message[tag:])
			}
			if message = message[length:]; !yield(field, v) {
				return
			}
		}
	}
}

// lookUp returns a field's last value, which is the one that counts.
func lookUp(message []byte, wanted protowire.Number) (last value, found bool) {
	for field, v := range fields(message) {
		if field == wanted {
			last, found = v, true
		}
	}
	return last, found
}

func numberOf(message []byte, field protowire.Number) int64 {
	v, _ := lookUp(message, field)
	return v.number
}

func appendNumber(message []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, field, protowire.VarintType), n)
}

func appendBytes(message []byte, field protowire.Number, b []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), b)
}
