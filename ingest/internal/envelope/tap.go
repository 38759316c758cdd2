// Package envelope gets at the metadata of Pulsar's messages as it was sent. The client hides part of it: whether
// a key is binary, empty or absent, sequence ids, repeated properties, and times after the year 2262. It also takes
// an empty message for a corrupt one, and withholds an encrypted one without a word.
//
// The client has no hook for entries, but it logs each just before it parses it. So Tap poses as its logger, and
// rewrites the entry to carry a note of its metadata as the producer's name, which the client hands on with every
// message of that entry. Open reads the note. Should a new client no longer log entries, Open fails.
package envelope

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Tap is a client's logger.
type Tap struct{ log.Logger }

// SubLogger taps the loggers of connections too.
func (t Tap) SubLogger(fields log.Fields) log.Logger { return Tap{t.Logger.SubLogger(fields)} }

// buffer is the client's own, which holds what follows a command.
type buffer interface {
	ReadableSlice() []byte
	Clear()
	Write([]byte)
}

// Debugf rewrites the entry of a command that has one.
func (t Tap) Debugf(format string, args ...any) {
	if format != "Received command: %s -- payload: %v" || len(args) != 2 {
		t.Logger.Debugf(format, args...)
	} else if entry, isEntry := args[1].(buffer); isEntry {
		if noted := withNote(entry.ReadableSlice()); noted != nil {
			entry.Clear()
			entry.Write(noted)
		}
	}
}

const (
	brokerMagic, checksumMagic = "\x0e\x02", "\x0e\x01"
	// wordBytes is the length of a size, an offset or a checksum.
	wordBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// withNote rewrites an entry, which is [brokerMagic size metadata] checksumMagic checksum size metadata body.
// It returns nil for a damaged one, which the client must see as it is.
func withNote(entry []byte) []byte {
	rest, hasBrokerPart := bytes.CutPrefix(entry, []byte(brokerMagic))
	if hasBrokerPart {
		_, rest = cutSized(rest)
	}
	if !bytes.HasPrefix(rest, []byte(checksumMagic)) || len(rest) < len(checksumMagic)+wordBytes {
		return nil
	}
	head, checksum, checked := entry[:len(entry)-len(rest)+len(checksumMagic)], rest[len(checksumMagic):], rest[len(checksumMagic)+wordBytes:]
	metadata, body := cutSized(checked)
	if metadata == nil || binary.BigEndian.Uint32(checksum) != crc32.Checksum(checked, castagnoli) {
		return nil
	}

	// Of two values of a field, the later counts. A null value has the client deliver a message without a body.
	parts, shown, isNull := [][]byte{metadata}, slices.Clone(metadata), true
	if _, encrypted := lookUp(metadata, encryptionKeysField); encrypted {
		shown, body = appendNumber(appendNumber(nil, unbatchedFields.sequenceID, 0), publishTimeField, uint64(numberOf(metadata, publishTimeField))), nil
	} else if size, batched := lookUp(metadata, batchSizeField); batched {
		if parts, isNull = append(parts, batchMetadata(decompress(metadata, body), size.number)...), false; len(parts) == 1 {
			return nil
		}
	} else if numberOf(metadata, compressionField) == 0 || numberOf(metadata, uncompressedSizeField) > 0 {
		isNull = len(body) == 0
	}
	shown = appendBytes(appendNumber(shown, unbatchedFields.nullValue, map[bool]uint64{true: 1}[isNull]), producerField, newNote(parts))

	noted := append(make([]byte, 0, len(head)+2*wordBytes+len(shown)+len(body)), head...)
	noted = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(noted, 0), uint32(len(shown)))
	noted = append(append(noted, shown...), body...)
	binary.BigEndian.PutUint32(noted[len(head):], crc32.Checksum(noted[len(head)+wordBytes:], castagnoli))
	return noted
}

// cutSized splits off a part that follows its own size. The part is nil if it is cut short.
func cutSized(b []byte) (part, rest []byte) {
	if len(b) < wordBytes || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-wordBytes) {
		return nil, nil
	}
	end := wordBytes + int(binary.BigEndian.Uint32(b))
	return b[wordBytes:end], b[end:]
}

// batchMetadata takes apart a body that repeats size metadata payload. It returns nil if that is damaged.
func batchMetadata(body []byte, messages int64) (parts [][]byte) {
	for range messages {
		metadata, rest := cutSized(body)
		size := numberOf(metadata, payloadSizeField)
		if metadata == nil || size < 0 || size > int64(len(rest)) {
			return nil
		}
		parts, body = append(parts, metadata), rest[size:]
	}
	return parts
}

// The values of CompressionType.
const (
	plainBody = iota
	lz4Body
	zlibBody
	zstdBody
	snappyBody
)

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil) // only options can be wrong
	return decoder
})

// decompress returns nil for a body that is damaged.
func decompress(metadata, body []byte) []byte {
	compression := numberOf(metadata, compressionField)
	if compression == plainBody {
		return body
	}
	plain := make([]byte, uint32(numberOf(metadata, uncompressedSizeField)))
	var err error
	switch compression {
	case lz4Body:
		_, err = lz4.UncompressBlock(body, plain)
	case zlibBody:
		var reader io.Reader
		if reader, err = zlib.NewReader(bytes.NewReader(body)); err == nil {
			_, err = io.ReadFull(reader, plain)
		}
	case zstdBody:
		plain, err = zstdDecoder().DecodeAll(body, plain[:0])
	case snappyBody:
		plain, err = snappy.Decode(plain, body)
	default:
		return nil
	}
	if err != nil {
		return nil
	}
	return plain
}
