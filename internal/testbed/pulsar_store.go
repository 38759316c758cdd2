package testbed

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file stores entries by Pulsar's own protocol, since Go's client cannot write all that others do.
// Field numbers are those of PulsarApi.proto.

// Proto is an encoded protobuf message.
type Proto []byte

// Number appends a field.
func (p Proto) Number(field protowire.Number, n int) Proto {
	return protowire.AppendVarint(protowire.AppendTag(p, field, protowire.VarintType), uint64(n))
}

// Bytes appends a field.
func (p Proto) Bytes(field protowire.Number, b []byte) Proto {
	return protowire.AppendBytes(protowire.AppendTag(p, field, protowire.BytesType), b)
}

// AppendSized appends a part of a frame or an entry after its size.
func AppendSized(out, part []byte) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(part))), part...)
}

// Entry is what a broker stores of Count messages.
type Entry struct {
	Count int
	Data  []byte
}

// Checksummed returns the entry of sized metadata and the body that follows it.
func Checksummed(count int, data []byte) Entry {
	checksum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return Entry{count, append(binary.BigEndian.AppendUint32([]byte{0x0e, 0x01}, checksum), data...)}
}

// Store appends entries to a topic that the broker has loaded.
func (s *Servers) Store(topic string, patience time.Duration, entries ...Entry) error {
	const connect, connected, producer, send, receipt, producerReady, ping = 2, 3, 5, 6, 7, 17, 18
	connection, err := net.Dial("tcp", strings.TrimPrefix(s.PulsarURL, "pulsar://"))
	if err != nil {
		return err
	}
	defer connection.Close()
	err = connection.SetDeadline(time.Now().Add(patience))
	replies := bufio.NewReader(connection)
	// call does nothing after an error.
	call := func(kind int, command Proto, entry []byte, want uint64) {
		if frame := AppendSized(nil, Proto{}.Number(1, kind).Bytes(protowire.Number(kind), command)); err == nil {
			_, err = connection.Write(AppendSized(nil, append(frame, entry...)))
		}
		for got := uint64(ping); err == nil && got == ping; {
			var reply []byte
			if reply, err = readSized(replies); err != nil {
				return
			} else if got, _ = protowire.ConsumeVarint(reply[5:]); got != want && got != ping {
				err = fmt.Errorf("the broker answered command %d with %q", kind, reply)
			}
		}
	}
	call(connect, Proto{}.Bytes(1, []byte("test")).Number(4, 19), nil, connected)
	call(producer, Proto{}.Bytes(1, []byte(topic)).Number(2, 1).Number(3, 1), nil, producerReady)
	for i, entry := range entries {
		call(send, Proto{}.Number(1, 1).Number(2, i).Number(3, entry.Count), entry.Data, receipt)
	}
	return err
}

func readSized(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	part := make([]byte, size)
	_, err := io.ReadFull(r, part)
	return part, err
}
