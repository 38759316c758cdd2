package faultproxy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers in PulsarApi.proto. BaseCommand holds each command in the field
// whose number is the command's type.
const (
	commandTypeField = 1  // BaseCommand
	producerIDField  = 1  // CommandSend, CommandSendReceipt, CommandSendError
	sequenceIDField  = 2  // the same three
	compressionField = 8  // MessageMetadata
	batchSizeField   = 11 // MessageMetadata
	payloadSizeField = 3  // SingleMessageMetadata
)

const (
	sizeLength     = 4
	checksumMagic  = "\x0e\x01"
	checksumLength = 4
	// Far above the broker's limit: a larger size is not Pulsar's protocol.
	maxFrameSize = 256 << 20
)

// wireFrame is [size][command size][command][rest]. The parts alias the whole.
type wireFrame struct {
	whole, command, rest []byte
}

func readFrame(r io.Reader) (wireFrame, error) {
	var header [sizeLength]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return wireFrame{}, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxFrameSize {
		return wireFrame{}, fmt.Errorf("a frame of %d bytes", size)
	}
	whole := make([]byte, sizeLength+size)
	copy(whole, header[:])
	if _, err := io.ReadFull(r, whole[sizeLength:]); err != nil {
		return wireFrame{}, err
	}
	command, rest := cutSized(whole[sizeLength:])
	return wireFrame{whole: whole, command: command, rest: rest}, nil
}

func (f wireFrame) kind() FrameType { return FrameType(varintField(f.command, commandTypeField)) }

// sendID pairs a SEND with its answer, within one connection.
type sendID struct{ producer, sequence uint64 }

func (f wireFrame) sendID() sendID {
	command, _ := protowire.ConsumeBytes(field(f.command, protowire.Number(f.kind())))
	return sendID{varintField(command, producerIDField), varintField(command, sequenceIDField)}
}

// messages returns the payloads of a SEND, whose rest is
// [magic][checksum][metadata size][metadata][body]. A batch's body repeats
// [metadata size][metadata][payload].
func (f wireFrame) messages() []byte {
	rest, checksummed := bytes.CutPrefix(f.rest, []byte(checksumMagic))
	if checksummed {
		_, rest = cut(rest, checksumLength)
	}
	metadata, body := cutSized(rest)
	if field(metadata, batchSizeField) == nil || varintField(metadata, compressionField) != 0 {
		return body
	}
	var joined, payload []byte
	for len(body) > 0 {
		metadata, body = cutSized(body)
		payload, body = cut(body, varintField(metadata, payloadSizeField))
		joined = append(joined, payload...)
	}
	return joined
}

// cutSized splits off a part that follows its own size.
func cutSized(b []byte) (part, rest []byte) {
	if len(b) < sizeLength {
		return nil, nil
	}
	return cut(b[sizeLength:], uint64(binary.BigEndian.Uint32(b)))
}

func cut(b []byte, size uint64) (part, rest []byte) {
	size = min(size, uint64(len(b)))
	return b[:size], b[size:]
}

// field returns the encoded value of a protobuf field, or nil if it is absent.
func field(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if number == wanted {
			return message[protowire.SizeTag(number):length]
		}
		message = message[length:]
	}
	return nil
}

// varintField returns 0 for an absent field.
func varintField(message []byte, number protowire.Number) uint64 {
	value, _ := protowire.ConsumeVarint(field(message, number))
	return value
}
