package format_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
)

const (
	richColumns = "id INT, d DECIMAL(9,2), n NUMBER, f FLOAT, s STRING, j JSON, b BYTES, day DATE, t TIME, at TIMESTAMP_LTZ, a ARRAY<INT>"
	richRow     = `{"id":1,"d":"12.5","n":{"scale":1,"value":"fQ=="},"f":1.5e3,"s":"\u00e9\n","j":{"k":[true]},"b":"AP8Q",` +
		`"day":"2024-02-29","t":"-10:00:00.5","at":"2024-02-29T01:02:03+01:00","a":[1,null]}`
)

var richMessages = []string{
	event("t", "u", richRow, richRow),
	event("t", "d", richRow, "null"),
	embed(insert(`{"id":1,"d":"fQ==","s":"Aw==","t":1}`), idField, decimalField("d", 9, 2),
		field("s", "bytes", ".data.Bits", `"length":"12"`), field("t", "int64", ".time.MicroTime")),
}

// checkGuessChangesNothing decodes a message with a new decoder, and with one that expects another like
// the original. Both must give the same, accept only JSON, and leave nothing behind when they refuse.
func checkGuessChangesNothing(t *testing.T, route cdc.Route, original string, message []byte) {
	cold, warm := newStream(t, route), newStream(t, route)
	warm.accept(original, original)
	warm.Flush()
	coldErr, warmErr := cold.send(cdc.Message{Value: message}), warm.send(cdc.Message{Value: message})
	coldLines, warmLines := cold.lines(), warm.lines()
	if (coldErr == nil) != (warmErr == nil) || !slices.Equal(coldLines, warmLines) || coldErr != nil && coldLines != nil {
		t.Fatalf("%q\ncold: %v %v\nwarm: %v %v", message, coldLines, coldErr, warmLines, warmErr)
	}
	if coldLines != nil && !json.Valid(bytes.TrimSpace(bytes.TrimPrefix(message, []byte("\uFEFF")))) {
		t.Fatalf("accepted %q, which is not JSON", message)
	}
	for _, line := range coldLines {
		if !json.Valid([]byte(line[strings.Index(line, ` {"id":`):])) {
			t.Fatalf("%q gave %s", message, line)
		}
	}
	inferring := newStream(t, cdc.Route{})
	if err := inferring.send(cdc.Message{Value: message, Key: []byte(`{"id":1}`)}); inferring.lines() != nil && err != nil {
		t.Fatalf("%q left rows behind", message)
	}
}

func TestTruncatedAndMutatedMessages(t *testing.T) {
	const alphabet = `{}[]",:\ -+.e019unt` + "\x00\xff"
	random, route := rand.New(rand.NewPCG(1, 2)), declare(t, richColumns, "id")
	for _, original := range richMessages {
		for end := range len(original) {
			checkGuessChangesNothing(t, route, original, []byte(original[:end]))
		}
		for range 1500 {
			at := random.IntN(len(original))
			with := []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]
			checkGuessChangesNothing(t, route, original, slices.Replace([]byte(original), at, at+random.IntN(2), with...))
		}
	}
}

func FuzzDecode(f *testing.F) {
	route := declare(f, richColumns, "id")
	for i, message := range richMessages {
		f.Add(uint8(i), []byte(message))
	}
	f.Fuzz(func(t *testing.T, original uint8, message []byte) {
		checkGuessChangesNothing(t, route, richMessages[int(original)%len(richMessages)], message)
	})
}

// samples has a message of each format.
var samples = map[string][]string{
	"debezium-json":      richMessages,
	"debezium-mongodb":   {mongo("u", `{"_id": {"$oid": "ab"},"n": {"$numberLong": "1"},"at": {"$date": 1},"a": [NaN]}`)},
	"debezium-flattened": {`{"id":1,"n":2.5,"__op":"u","__deleted":"false"}`, `{"schema":{"type":"struct","fields":[` + idField + `]},"payload":{"id":1}}`},
	"canal-json":         {canal("UPDATE", `{"id":"int","n":"set('a','b')"}`, `[{"id":"1","n":"3"}]`, `[{"n":null}]`)},
	"pulsar-io-canal":    {pulsarIOCanal, `{"id":1,"message":` + quoted(pulsarIOCanal) + `,"timestamp":""}`},
	"maxwell-json":       {`{"table":"t","type":"update","data":{"id":1,"n":[1]},"old":{"id":2},"primary_key_columns":["id"]}`},
	"ogg-json":           {`{"table":"S.T","op_type":"U","before":{"id":1},"after":{"id":2,"n":1}}`, `{"table":"S.T","op_type":"T"}`},
	"changelog-json":     {`{"data":{"id":1,"n":1e3},"op":"-U"}`},
	"upsert":             {`{"n":1}`},
	"json":               {`[{"id":1,"n":{"a":1}},{"id":2}]`},
	"csv":                {"id;n\n1;\"2\"\n"},
	"raw":                {"é\x00"},
	"avro":               {`{"id":1}`},
	"debezium-avro":      {insert(`{"id":1}`)},
	"auto":               {insert(`{"id":1}`), pulsarIOCanal},
}

// checkAllOrNothing decodes a message between two good ones. If it is refused, it must leave no trace.
func checkAllOrNothing(t *testing.T, name string, variant uint8, message []byte) {
	route := []cdc.Route{
		{}, {OnTruncate: cdc.Apply, OnDroppedColumn: cdc.Apply, Target: cdc.Target{Upsert: true}},
		{Policy: cdc.Policy{PartialUpdate: true}, Metadata: []cdc.MetadataColumn{{Name: "m", Field: "kind"}}},
	}[variant%3]
	with, without := streamOf(t, name, route), streamOf(t, name, route)
	good := cdc.Message{Key: []byte(`{"id":1}`), Value: []byte(samples[name][0])}
	must(t, errors.Join(with.send(good), without.send(good)))
	refused := with.send(cdc.Message{Key: good.Key, Value: message}) != nil
	without.entry++
	withErr, withoutErr := with.send(good), without.send(good)
	if got, want := with.lines(), without.lines(); refused && (!slices.Equal(got, want) || (withErr == nil) != (withoutErr == nil)) {
		t.Fatalf("%s: %q was refused, and then came\n%v %v, not\n%v %v", name, message, got, withErr, want, withoutErr)
	}
}

func TestEveryFormatTakesAllOfAMessageOrNothing(t *testing.T) {
	const alphabet = `{}[]",:;\ -.e019unt` + "\x00\xff\n"
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range format.Names() {
		if len(samples[name]) == 0 {
			t.Errorf("%s has no sample", name)
		}
		for _, original := range samples[name] {
			for i := range 300 {
				at := random.IntN(len(original))
				with := []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]
				checkAllOrNothing(t, name, uint8(i), slices.Replace([]byte(original), at, at+random.IntN(2), with...))
			}
		}
	}
}

func FuzzEveryFormat(f *testing.F) {
	names := format.Names()
	for i, name := range names {
		for _, message := range samples[name] {
			f.Add(uint8(i), uint8(i), []byte(message))
		}
	}
	f.Fuzz(func(t *testing.T, name, variant uint8, message []byte) {
		checkAllOrNothing(t, names[int(name)%len(names)], variant, message)
	})
}
