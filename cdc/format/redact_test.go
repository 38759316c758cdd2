package format_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/secret"
)

// marker is in every value. It can be a number, text, hex or base64.
const marker = "7351"

// markedValues suit few types each, and some are not even JSON.
var markedValues = []string{
	`"x7351"`, `"7351"`, `7351`, `-73510000000000000000000000000000000000000001`, `7351.00000000000000000007351`, `7351e9999`, `"7351e400"`,
	`"7351-02-30"`, `"7351-00-00 00:00:00"`, `"7351-01-01T00:00:00.123456789123+25:00"`, `"7351:61:00"`, `"\ud8007351"`, "\"\xff7351\"", `"{7351"`,
	`["x7351"]`, `[[7351,7351],[7351,7351]]`, `[{"key":null,"value":7351}]`, `{"7351":"x7351"}`, `{"7351":1,"7351":2}`, `{"a":"x7351"}`, `{"a":7351,"A":7351}`,
	`{"scale":7351,"value":"7351!"}`, `{"$date":"7351"}`, `{"$numberLong":"x7351"}`, `{"wkb":"7351!","srid":7351}`, `"[7351,"`,
	`x7351`, `7351"`, `"7351\q"`, `[7351,}`, `{"7351"}`,
}

var everyType = strings.Split("BOOLEAN;TINYINT;SMALLINT;INT;BIGINT;FLOAT;DOUBLE;DECIMAL(3,1);NUMBER;STRING;VARCHAR(2);JSON;BYTES;DATE;TIME;"+
	"TIMESTAMP(0);TIMESTAMP_LTZ(3);ARRAY<TINYINT>;MAP<TINYINT, TINYINT>;MAP<STRING, INT>;ROW<a TINYINT>", ";")

// carriers put a value into column v of a message.
var carriers = map[string]func(value string) string{
	"debezium-json":      func(v string) string { return event("t", "u", rowWith(v), rowWith(v)) },
	"debezium-avro":      func(v string) string { return insert(rowWith(v)) },
	"auto":               func(v string) string { return insert(rowWith(v)) },
	"debezium-mongodb":   func(v string) string { return mongo("u", `{"_id":7351,"v":`+v+`}`) },
	"debezium-flattened": func(v string) string { return `{"id":7351,"v":` + v + `,"__op":"u"}` },
	"canal-json":         func(v string) string { return canal("INSERT", `{"id":"int","v":"text"}`, "["+rowWith(v)+"]", "null") },
	"pulsar-io-canal": func(v string) string {
		return strings.ReplaceAll(pulsarIOCanal, `"columnValue":`, `"columnValue":`+v+`,"x":`)
	},
	"maxwell-json":   func(v string) string { return `{"table":"t","type":"insert","data":` + rowWith(v) + `}` },
	"ogg-json":       func(v string) string { return `{"table":"S.T","op_type":"I","after":` + rowWith(v) + `}` },
	"changelog-json": func(v string) string { return `{"data":` + rowWith(v) + `,"op":"+I"}` },
	"upsert":         rowWith,
	"json":           func(v string) string { return "[" + rowWith(v) + "]" },
	"avro":           rowWith,
	"raw":            func(v string) string { return v },
	"csv":            func(v string) string { return "id,v\n7351," + v },
}

func rowWith(value string) string { return `{"id":7351,"v":` + value + `}` }

// wireFields are the types of column v in an embedded schema.
var wireFields = []string{
	field("v", "int8", ""), field("v", "float", ""), field("v", "boolean", ""), field("v", "bytes", ""), decimalField("v", 3, 1),
	field("v", "int32", ".time.Date"), field("v", "int64", ".time.MicroTime"), field("v", "int64", ".time.NanoTimestamp"),
	field("v", "string", ".time.ZonedTimestamp"), field("v", "string", ".time.ZonedTime"), field("v", "string", ".time.Interval"),
	field("v", "string", ".data.Json"), field("v", "bytes", ".data.Bits", `"length":"12"`), field("v", "struct", ".data.VariableScaleDecimal"),
	field("v", "struct", ".data.geometry.Geometry"),
}

// refusalsOfMarked returns what decoders say of marked messages, by the kind of message.
func refusalsOfMarked(t *testing.T) map[string][]string {
	said := map[string][]string{}
	try := func(kind, name string, route cdc.Route, messages ...cdc.Message) {
		var log bytes.Buffer
		name, values, _ := strings.Cut(name, " as ")
		s := configured(t, format.Config{Name: name, Values: values, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: withoutTime}))}, route)
		for _, m := range messages {
			if s.entry = 0; m.Key == nil {
				m.Key = []byte(`{"id":7351}`)
			}
			if err := s.send(m); err != nil {
				if said[kind] = append(said[kind], err.Error()); !strings.Contains(err.Error(), "topic shop.orders, message 7:1:0") {
					t.Errorf("%q names no message", err)
				}
			}
		}
		said[kind] = append(said[kind], log.String())
	}
	marked := func(carry func(string) string) (messages []cdc.Message) {
		for _, value := range markedValues {
			messages = append(messages, cdc.Message{Value: []byte(carry(value))})
		}
		return messages
	}
	for _, name := range format.Names() {
		carry := carriers[name]
		for _, columnType := range everyType {
			try(name, name, declare(t, "id INT, v "+columnType, "id"), marked(carry)...)
		}
		try(name, name, cdc.Route{}, marked(carry)...) // each value contradicts the type of the last
		for _, value := range markedValues {
			if !strings.HasPrefix(value, `{"7351":`) { // as a row or a key, that would make the marker a column's name
				try(name, name, cdc.Route{}, cdc.Message{Value: []byte(value)}, cdc.Message{Key: []byte(value), Value: []byte(carry("1"))})
			}
			try(name, name, declare(t, "id TINYINT", "id"), cdc.Message{Key: []byte(rowWith(value))})
		}
		for _, other := range carriers {
			whole := other(`"x7351"`)
			try(name, name, cdc.Route{}, cdc.Message{Value: []byte(whole)}, cdc.Message{Value: []byte(whole[:len(whole)-1])})
		}
	}
	for _, columnType := range everyType {
		try("raw", "raw", declare(t, "v "+columnType), marked(carriers["raw"])...)
		for _, name := range []string{"json", "canal-json", "csv"} {
			for _, reading := range []string{name + " as " + format.Flink, name + " as " + format.FlinkLossy} {
				try(reading, reading, declare(t, "id INT, v "+columnType, "id"), marked(carriers[name])...)
			}
		}
	}
	for _, wire := range wireFields {
		try(wire, "debezium-json", cdc.Route{}, marked(func(v string) string { return embed(insert(rowWith(v)), idField, wire) })...)
	}
	try("widening", "debezium-json", cdc.Route{}, cdc.Message{Value: []byte(insert(rowWith("7351000000000000001")))}, cdc.Message{Value: []byte(insert(rowWith("1e300")))},
		cdc.Message{Value: []byte(insert(rowWith("[7351]")))})
	for _, mysqlType := range []string{"tinyint", "bit(3)", "enum('a')", "set('a')", "decimal(3,1)", "datetime", "time", "year", "json", "blob"} {
		try("MySQL", "canal-json", cdc.Route{}, marked(func(v string) string {
			return canal("INSERT", `{"id":"int","v":"`+mysqlType+`"}`, "["+rowWith(v)+"]", "null")
		})...)
	}
	for avroType, number := range map[string]int64{
		`"int"`: 735100000000, `["null","int"]`: 7351, `{"type":"enum","name":"e","symbols":["a"]}`: 7351, `{"type":"array","items":"null"}`: 735100000000,
	} {
		schema := &cdc.WireSchema{Value: []byte(`{"type":"record","name":"r","fields":[{"name":"v","type":` + avroType + `}]}`), ValueForm: cdc.WireForm{Avro: true}}
		try(avroType, "avro", cdc.Route{}, cdc.Message{Value: binary.AppendVarint(nil, number), Schema: schema})
	}
	return said
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

func TestNoErrorShowsARedactedValue(t *testing.T) {
	for kind, said := range refusalsOfMarked(t) {
		if !strings.Contains(fmt.Sprint(said), marker) {
			t.Errorf("no error of %s shows the marker even without redaction", kind)
		}
	}
	secret.RedactValues(true)
	defer secret.RedactValues(false)
	shown := map[string]bool{}
	for kind, said := range refusalsOfMarked(t) {
		for _, text := range said {
			// The JSON library quotes a single byte.
			if (strings.Contains(text, marker) || strings.Contains(text, "unexpected byte")) && !shown[text] {
				shown[text] = true
				t.Errorf("%s: %s", kind, text)
			}
		}
	}
	newStream(t, declare(t, "id INT, v TINYINT", "id")).refuse(insert(rowWith(marker)), `column "v": value [redacted] does not fit TINYINT`, "under `types`")
}
