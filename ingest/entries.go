package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"sidereal/internal/fault"
)

// Compressions are in the order of their numbers in Pulsar's protocol.
var Compressions = []string{"none", "lz4", "zlib", "zstd", "snappy"}

// finisher marks an entry's keys as base64, which the client cannot. Without the mark, Flink and all other Java
// readers would take the base64 text for the key.
//
// It poses as encryption, the client's only hook between a batch and the wire. The marks lie within the batch, so
// it also compresses. The client calls only Encrypt.
type finisher struct {
	crypto.MessageCrypto
	crypto.KeyReader
	compression int
}

func finishEntries(compression string) *pulsar.ProducerEncryptionInfo {
	f := finisher{compression: max(0, slices.Index(Compressions, compression))}
	return &pulsar.ProducerEncryptionInfo{Keys: []string{"none"}, KeyReader: f, MessageCrypto: f}
}

var errClientChanged = fault.Setup(errors.New("this build's Pulsar client does not make entries as sidereal expects; use a released build"))

func (f finisher) Encrypt(_ []string, _ crypto.KeyReader, supplier crypto.MessageMetadataSupplier, payload []byte) (_ []byte, err error) {
	// The supplier's one field is the entry's metadata, whose type is internal to the client.
	field := reflect.ValueOf(supplier).Elem().Field(0)
	message, ok := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()).Interface().(proto.Message)
	if !ok {
		return nil, errClientChanged
	}
	metadata := message.ProtoReflect()
	named := metadata.Descriptor().Fields().ByName
	if metadata.Has(named("partition_key")) {
		metadata.Set(named("partition_key_b64_encoded"), protoreflect.ValueOfBool(true))
	} else {
		metadata.Clear(named("partition_key_b64_encoded")) // a producer's batches share their metadata
	}
	if metadata.Has(named("num_messages_in_batch")) {
		if payload, err = markKeys(payload); err != nil {
			return nil, err
		}
		metadata.Set(named("uncompressed_size"), protoreflect.ValueOfUint32(uint32(len(payload))))
	}
	if f.compression == 0 || len(payload) == 0 {
		return payload, nil
	}
	metadata.Set(named("compression"), protoreflect.ValueOfEnum(protoreflect.EnumNumber(f.compression)))
	return compress(Compressions[f.compression], payload)
}

// markKeys rewrites a batch, in which each message is the size of its SingleMessageMetadata, that, and its payload.
func markKeys(batch []byte) ([]byte, error) {
	const partitionKey, payloadSize, keyIsBase64 = 2, 3, 6
	marked := make([]byte, 0, len(batch)+2*MaxSent)
	for len(batch) > 0 {
		end := 4 + int(binary.BigEndian.Uint32(batch))
		var size uint64
		var mark []byte
		for fields := batch[4:end]; len(fields) > 0; {
			number, _, length := protowire.ConsumeField(fields)
			switch {
			case length < 0:
				return nil, errClientChanged
			case number == partitionKey:
				mark = []byte{keyIsBase64 << 3, 1}
			case number == payloadSize:
				size, _ = protowire.ConsumeVarint(fields[1:])
			}
			fields = fields[length:]
		}
		marked = binary.BigEndian.AppendUint32(marked, uint32(end-4+len(mark)))
		marked = append(append(append(marked, batch[4:end]...), mark...), batch[end:end+int(size)]...)
		batch = batch[end+int(size):]
	}
	return marked, nil
}

var (
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(2*maxEntryBytes))
	})
	zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
)

func compress(codec string, plain []byte) ([]byte, error) {
	switch codec {
	case "lz4":
		packed := make([]byte, lz4.CompressBlockBound(len(plain)))
		n, err := lz4.CompressBlock(plain, packed, nil)
		return packed[:n], err
	case "zlib":
		var packed bytes.Buffer
		writer := zlibWriters.Get().(*zlib.Writer)
		defer zlibWriters.Put(writer)
		writer.Reset(&packed)
		_, err := writer.Write(plain)
		err = errors.Join(err, writer.Close())
		return packed.Bytes(), err
	case "zstd":
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(plain, nil), nil
	}
	return snappy.Encode(nil, plain), nil
}
