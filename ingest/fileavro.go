package ingest

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"sidereal/cdc"
)

const (
	avroMagic     = "Obj\x01"
	avroSyncBytes = 16
)

// avroFile reads an Avro container file. Each block is a message, whose value is an Avro array of the block's records.
// Libraries give only decoded records, and refuse some schemas that Debezium writes.
type avroFile struct {
	input  *bufio.Reader
	schema *cdc.WireSchema
	codec  string
	sync   []byte
	value  []byte
}

var errAvroBlockSize = fmt.Errorf("a block is longer than %d MiB", maxMessageBytes>>20)

func openAvroFile(input *bufio.Reader) (_ *avroFile, err error) {
	f, metadata := &avroFile{input: input}, map[string][]byte{}
	_, _ = input.Discard(len(avroMagic)) // the caller has seen it
	for {
		count, err := binary.ReadVarint(input)
		if err == nil && count < 0 { // then the size of the entries follows
			count = -count
			_, err = binary.ReadVarint(input)
		}
		if err != nil {
			return nil, err
		} else if count == 0 {
			break
		}
		for range count {
			name, nameErr := f.sized()
			value, err := f.sized()
			if err = errors.Join(nameErr, err); err != nil {
				return nil, err
			} else if bytes.HasPrefix(name, []byte("avro.")) {
				metadata[string(name)] = value
			}
		}
	}
	f.codec, f.sync = string(metadata["avro.codec"]), make([]byte, avroSyncBytes)
	f.schema = &cdc.WireSchema{Value: fmt.Appendf(nil, `{"type":"array","items":%s}`, metadata["avro.schema"]), ValueForm: cdc.WireForm{Avro: true}}
	_, err = io.ReadFull(input, f.sync)
	return f, err
}

func (f *avroFile) sized() ([]byte, error) {
	size, err := binary.ReadVarint(f.input)
	if err != nil {
		return nil, err
	} else if size < 0 || size > maxMessageBytes {
		return nil, errAvroBlockSize
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f.input, data)
	return data, err
}

// next returns nil at the file's end. A value is valid until the next call.
func (f *avroFile) next() ([]byte, error) {
	if _, err := f.input.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil
	}
	count, countErr := binary.ReadVarint(f.input)
	block, blockErr := f.sized()
	var sync [avroSyncBytes]byte
	_, err := io.ReadFull(f.input, sync[:])
	if errors.Is(blockErr, errAvroBlockSize) {
		return nil, blockErr
	} else if errors.Join(countErr, blockErr, err) != nil || count < 0 || !bytes.Equal(sync[:], f.sync) {
		return nil, errors.New("the Avro file is cut short or damaged")
	}
	if block, err = f.decompress(block); err != nil {
		return nil, err
	}
	if f.value = binary.AppendVarint(f.value[:0], count); count > 0 {
		f.value = append(append(f.value, block...), 0)
	}
	return f.value, nil
}

func (f *avroFile) decompress(block []byte) (_ []byte, err error) {
	var plain io.Reader
	switch f.codec {
	case "", "null":
		return block, nil
	case "snappy":
		return unsnappy(block)
	case "deflate":
		plain = flate.NewReader(bytes.NewReader(block))
	case "bzip2":
		plain = bzip2.NewReader(bytes.NewReader(block))
	case "zstandard":
		if plain, err = zstd.NewReader(bytes.NewReader(block), zstd.WithDecoderConcurrency(1)); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("the Avro codec %.40q is not read; write the file with snappy, deflate, bzip2 or zstandard", f.codec)
	}
	if block, err = io.ReadAll(io.LimitReader(plain, maxMessageBytes+1)); len(block) > maxMessageBytes {
		return nil, errAvroBlockSize
	}
	return block, err
}

// unsnappy takes a block that ends in the checksum of its content.
func unsnappy(block []byte) ([]byte, error) {
	packed := block[:max(0, len(block)-crc32.Size)]
	if size, _ := snappy.DecodedLen(packed); size > maxMessageBytes {
		return nil, errAvroBlockSize
	}
	plain, err := snappy.Decode(nil, packed)
	if err != nil || crc32.ChecksumIEEE(plain) != binary.BigEndian.Uint32(block[len(packed):]) {
		return nil, errors.New("a block of the Avro file is damaged")
	}
	return plain, nil
}
