package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"sidereal/internal/testbed"
)

// This file builds entries as Kafka-on-Pulsar's formatters do, since no client writes them.
// Field numbers are those of PulsarApi.proto.

type proto = testbed.Proto

// kafkaRecord has nil for a null.
type kafkaRecord struct{ key, value []byte }

func recordsOf(messages []message) (records []kafkaRecord) {
	for _, m := range messages {
		records = append(records, kafkaRecord{value: m.Payload})
	}
	return records
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// kopMetadata has an empty producer name, sequence id 0, a publish time and a batch count.
func kopMetadata(extra proto, count int) proto {
	return append(proto{}.Bytes(1, nil).Number(2, 0).Number(3, int(time.Now().UnixMilli())).Number(11, count), extra...)
}

var (
	// inTransaction holds Kafka's producer epoch and id as a transaction id.
	inTransaction = proto{}.Number(22, 0).Number(23, 7)
	commitMarker  = append(proto{}.Number(20, 21), inTransaction...)
)

// pulsarFormat is an entry of entryFormat=pulsar: always a batch, with no uncompressed size.
func pulsarFormat(extra proto, records ...kafkaRecord) testbed.Entry {
	data := testbed.AppendSized(nil, kopMetadata(extra, len(records)))
	for _, record := range records {
		single := proto{}.Number(3, len(record.value)).Number(8, 0)
		if record.key != nil {
			single = single.Bytes(2, base64.StdEncoding.AppendEncode(nil, record.key)).Number(6, 1).Bytes(7, record.key)
		}
		if record.value == nil {
			single = single.Number(9, 1)
		}
		data = append(testbed.AppendSized(data, single), record.value...)
	}
	return testbed.Checksummed(len(records), data)
}

// kafkaFormat is an entry of entryFormat=kafka or mixed_kafka: a property, a record batch, and no checksum.
func kafkaFormat(records ...kafkaRecord) testbed.Entry {
	property := proto{}.Bytes(1, []byte("entry.format")).Bytes(2, []byte("kafka"))
	return testbed.Entry{Count: len(records), Data: append(testbed.AppendSized(nil, kopMetadata(proto{}.Bytes(4, property), len(records))), recordBatch(records...)...)}
}

// recordBatch is version 2 of Kafka's format, for records with no keys.
func recordBatch(records ...kafkaRecord) []byte {
	body := binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(len(records)-1))     // attributes, last offset
	body = append(append(body, make([]byte, 16)...), strings.Repeat("\xff", 14)...) // times; no producer
	body = binary.BigEndian.AppendUint32(body, uint32(len(records)))
	for i, record := range records {
		one := binary.AppendVarint(binary.AppendVarint([]byte{0, 0}, int64(i)), -1)
		one = append(append(binary.AppendVarint(one, int64(len(record.value))), record.value...), 0)
		body = append(binary.AppendVarint(body, int64(len(one))), one...)
	}
	head := binary.BigEndian.AppendUint32([]byte{0xff, 0xff, 0xff, 0xff, 2}, crc32.Checksum(body, castagnoli)) // leader epoch, version
	return testbed.AppendSized(make([]byte, 8), append(head, body...))
}

// store appends entries to a topic that the broker has loaded.
func (r *rig) store(topic string, entries ...testbed.Entry) {
	r.Helper()
	r.must(r.Store(topic, patience, entries...))
}
