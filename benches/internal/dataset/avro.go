package dataset

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/pulsar-client-go/pulsar"
)

// avroPrefix is the converter's magic byte and schema id, which readers skip.
const avroPrefix = "\x00\x00\x00\x00\x01"

// The branches of a union with null.
const avroNull, avroPresent = 0, 2

// avroEncoder writes the records of PulsarSchema. Go's varints are Avro's longs.
func avroEncoder(columns []Column) encoder {
	return func(b []byte, c *change) ([]byte, string) {
		b = append(b, avroPrefix...)
		for _, row := range []Row{c.before, c.after} {
			if len(row) == 0 {
				b = append(b, avroNull)
			} else {
				b = appendAvroRow(append(b, avroPresent), columns, row)
			}
		}
		b = appendAvroRow(b, sourceColumns, Row{
			{Text: "1.9.7.Final"}, {Text: "postgresql"}, {Text: "shop"}, {Number: c.millis()}, {Text: "false"}, {Text: "shop"},
			{Text: fmt.Sprintf(`["%d","%d"]`, c.lsn()-lsnStep, c.lsn())}, {Text: "public"}, {Text: c.table},
			{Number: c.txID()}, {Number: c.lsn()}, {Null: true},
		})
		b = appendAvroBytes(b, []byte{byte(c.op)})
		b = binary.AppendVarint(append(b, avroPresent), c.millis()+lagMillis)
		return append(b, avroNull), base64.StdEncoding.EncodeToString(binary.AppendVarint([]byte(avroPrefix), c.row()[ID].Number))
	}
}

func appendAvroBytes[T string | []byte](b []byte, value T) []byte {
	return append(binary.AppendVarint(b, int64(len(value))), value...)
}

func appendAvroRow(b []byte, columns []Column, row Row) []byte {
	for i, v := range row {
		if v.Null {
			b = append(b, avroNull)
			continue
		}
		if columns[i].Nullable {
			b = append(b, avroPresent)
		}
		switch columns[i].Kind {
		case Text:
			b = appendAvroBytes(b, v.Text)
		case Decimal:
			sizeWithSignBit := bits.Len64(uint64(v.Number))/8 + 1
			b = appendAvroBytes(b, binary.BigEndian.AppendUint64(nil, uint64(v.Number))[8-sizeWithSignBit:])
		case Double:
			b = binary.LittleEndian.AppendUint64(b, uint64(v.Number))
		case Boolean:
			b = append(b, byte(v.Number))
		case Instant:
			b = appendAvroBytes(b, appendZoned(nil, v))
		default:
			b = binary.AppendVarint(b, v.Number)
		}
	}
	return b
}

func avroFields(columns []Column) string {
	return List(columns, func(c Column) string {
		if c.Nullable {
			return fmt.Sprintf(`{"name":%q,"type":["null",{%s}],"default":null}`, c.Name, typeNames[c.Kind].avro)
		}
		return fmt.Sprintf(`{"name":%q,"type":{%s}}`, c.Name, typeNames[c.Kind].avro)
	})
}

// PulsarSchema returns what a producer of the events registers, or nil.
func (s Spec) PulsarSchema() pulsar.Schema {
	if s.Format != Avro {
		return nil
	}
	columns := s.Columns()
	key := `{"type":"record","name":"Key","namespace":"shop.public.orders","fields":[` + avroFields(columns[:1]) + `]}`
	value := `{"type":"record","name":"Envelope","namespace":"shop.public.orders","fields":[` +
		`{"name":"before","type":["null",{"type":"record","name":"Value","fields":[` + avroFields(columns) + `]}],"default":null},` +
		`{"name":"after","type":["null","Value"],"default":null},` +
		`{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.postgresql","fields":[` + avroFields(sourceColumns) + `]}},` +
		`{"name":"op","type":"string"},{"name":"ts_ms","type":["null","long"],"default":null},` +
		`{"name":"transaction","type":["null",{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[` +
		avroFields(transactionColumns) + `]}],"default":null}],"connect.name":"shop.public.orders.Envelope"}`
	var definition []byte
	for _, side := range []string{key, value} {
		definition = append(binary.BigEndian.AppendUint32(definition, uint32(len(side))), side...)
	}
	properties := map[string]string{"kv.encoding.type": "SEPARATED"}
	for _, side := range []string{"key", "value"} {
		properties[side+".schema.name"], properties[side+".schema.type"] = "KafkaAvro", "AVRO"
		properties[side+".schema.properties"] = fmt.Sprintf(`{"__AVRO_READ_OFFSET__":"%d"}`, len(avroPrefix))
	}
	return &registeredSchema{info: pulsar.SchemaInfo{Name: "KeyValue", Type: pulsar.KeyValue, Schema: string(definition), Properties: properties}}
}

// registeredSchema encodes nothing: messages bring their payloads.
type registeredSchema struct {
	pulsar.Schema
	info pulsar.SchemaInfo
}

func (s *registeredSchema) GetSchemaInfo() *pulsar.SchemaInfo { return &s.info }
