package format_test

import (
	"bytes"
	"errors"
	"log/slog"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/cdc/format"
)

// What Flink's readings give is compared with Flink itself in internal/interop/flinksources.

func TestAValueThatFlinkChangesIsRefusedWithTheSetting(t *testing.T) {
	s := configured(t, format.Config{Name: "json", Values: format.Flink}, declare(t, "d DECIMAL(3,1), a ARRAY<INT>"))
	s.refuse(`{"d":1.25}`, `column "d"`, "1.25", "Flink rounds it", "greater scale", "`source.values: flink-lossy`", "SET 'sidereal.source.values'")
	if err := s.send(cdc.Message{Value: []byte(`{"a":1}`)}); err == nil || strings.Contains(err.Error(), "`types`") {
		t.Errorf("got %v, want a refusal that a job file can follow", err)
	}
}

func TestLossyChangesAreLoggedOncePerColumn(t *testing.T) {
	var log bytes.Buffer
	config := format.Config{Name: "json", Values: format.FlinkLossy, NullIfUnreadable: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	s := configured(t, config, cdc.Route{Columns: declare(t, "d DECIMAL(3,1), n INT, kept INT, cased INT").Columns, Key: []string{}})
	s.accept(`{"d":1.25,"n":"x","kept":" 1 ","CASED":1}`, `{"d":100,"n":"y"}`)
	s.expect(`orders +I {"d":"1.3","n":null,"kept":1,"cased":null}`, `orders +I {"d":null,"n":null,"kept":null,"cased":null}`)
	for column, want := range map[string]int{"d": 1, "n": 1, "cased": 1, "kept": 0} {
		if got := strings.Count(log.String(), "column="+column+"\n"); got != want {
			t.Errorf("%d warnings of %s, want %d:\n%s", got, column, want, &log)
		}
	}
}

func TestLossyDecimalsRoundHalfUp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	s := configured(t, format.Config{Name: "json", Values: format.FlinkLossy}, declare(t, "d DECIMAL(4,2)"))
	for range 3000 {
		digits := []int64{random.Int64N(20), 99990 + random.Int64N(20), random.Int64N(1e7)}[random.IntN(3)]
		number := decimal.NewFromBigInt(big.NewInt(digits*(1-2*random.Int64N(2))), -random.Int32N(9))
		want := `"` + number.StringFixed(2) + `"`
		if number.Round(2).Abs().GreaterThanOrEqual(decimal.NewFromInt(100)) {
			want = "null"
		}
		s.accept(`{"d":` + number.String() + `}`)
		s.expect(`orders +I {"d":` + want + `}`)
	}
}

func TestRequiredFields(t *testing.T) {
	s := configured(t, format.Config{Name: "json", Values: format.Flink, RequireFields: true}, declare(t, "id INT, r ROW<a INT>"))
	s.refuse(`{"id":1}`, `column "r"`, "fail-on-missing-field")
	s.refuse(`{"id":1,"r":{}}`, `lacks the member "a"`, "`source.require_fields`")
	s.accept(`{"ID":null,"r":{"A":1}}`)
	s.expect(`orders +I {"id":null,"r":{"a":1}}`)
}

func TestMembersInOtherLetterCases(t *testing.T) {
	route := declare(t, "id INT, note STRING", "id")
	route.Upsert = true
	s := configured(t, format.Config{Name: "debezium-json", Values: format.Flink}, route)
	for range 3 { // the last is read by a guess
		s.accept(event("t", "u", `{"ID":1}`, `{"ID":2,"NOTE":"other","note":"own"}`))
		s.expect(`t -U {"id":1,"note":null}`, `t +U {"id":2,"note":"own"}`)
	}
	s.refuse(insert(`{"id":1,"NOTE":"a","Note":"b"}`), "differ only in letter case")
}

func TestKeyColumns(t *testing.T) {
	config := format.Config{Name: "json", Upsert: true, Key: &format.Config{Name: "json", Fields: []string{"id"}}}
	s := configured(t, config, declare(t, "id INT, note STRING NOT NULL", "id"))
	s.acceptKeyed(`{"id":1,"note":"the key's"}`, `{"id":2,"note":"a"}`, "", "null")
	s.expect(`orders +U {"id":1,"note":"a"}`, `orders -D {"id":1,"note":null}`, `orders -D {"id":1,"note":null}`)
	s.refuse("", "the message key", "there is none", "id")
	s.refuseKeyed("7", `{"note":"a"}`, "not one row in the format json")
	s.refuseKeyed(`{"id":`, `{"note":"a"}`, "the message key")
	s.refuseKeyed(`{"other":1}`, `{"id":1,"note":"a"}`, "key column is NULL")
}

func TestRawRefusesWhatIsNoValue(t *testing.T) {
	configured(t, format.Config{Name: "raw"}, declare(t, "v INT")).refuse("abc", "4 bytes, but this has 3")
	configured(t, format.Config{Name: "raw", Raw: format.Raw{Charset: "GBK"}}, declare(t, "v STRING")).refuse("\xd6", "is not text in GBK")
	streamOf(t, "raw", cdc.Route{}).refuse("\xff", `column "value"`, "not UTF-8")
	streamOf(t, "raw", declare(t, "a STRING, b STRING")).halt("a", "reads one column")
}

func TestFlinksReadingsTakeAllOfAMessageOrNothing(t *testing.T) {
	const alphabet = `{}[]",:;\ -.e019untA` + "\x00\xff\n\t"
	const columns = "id INT, d DECIMAL(3,1), f FLOAT, s STRING, b BYTES, at TIMESTAMP(0), t TIME, a ARRAY<INT>, r ROW<x BOOLEAN, y DATE>"
	const row = `{"id":1,"d":"12.5","f":"1e3","s":{"k":[1.50,"\u00e9"]},"b":"AP8Q","at":"2024-02-29 01:02:03","t":"10:00:00","a":[1,null],"r":{"x":true,"y":"2024-02-29"}}`
	random := rand.New(rand.NewPCG(7, 8))
	for name, good := range map[string]string{"json": row, "debezium-json": insert(row), "csv": `1,12.5,1e3,"a""b",AP8Q,2024-02-29 01:02:03,10:00:00,1;2,true;2024-02-29`} {
		for _, values := range []string{format.Flink, format.FlinkLossy} {
			s := configured(t, format.Config{Name: name, Values: values, NullIfUnreadable: true, CSV: format.CSV{Escape: '\\'}}, declare(t, columns, "id"))
			s.accept(good)
			want := s.lines()
			for range 1000 {
				at := random.IntN(len(good))
				with := []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]
				bad := slices.Replace([]byte(good), at, at+random.IntN(2), with...)
				refusal := s.send(cdc.Message{Value: bad})
				s.accept(good)
				got := s.lines()
				if refusal != nil && (!errors.As(refusal, new(*cdc.MessageError)) || len(got) != 1) || got[len(got)-1] != want[0] {
					t.Fatalf("%s, %s: %q gave %v, and then %q", name, values, bad, refusal, got)
				}
			}
		}
	}
}

// inFolder has a stream read a file whose folder gives the column day.
func inFolder(t *testing.T, config format.Config, route cdc.Route) *stream {
	config.Key = &format.Config{Name: "json", Fields: []string{"day"}}
	s := configured(t, config, route)
	s.partition.File = true
	return s
}

func TestAFoldersColumnsAreNotTheTablesKey(t *testing.T) {
	route := existing(t, declare(t, "id INT, day STRING"), "id INT, day STRING", 0)
	for name, message := range map[string]string{"debezium-json": insert(`{"id":1}`), "auto": insert(`{"id":1}`), "debezium-flattened": `{"id":1}`} {
		s := inFolder(t, format.Config{Name: name}, route)
		s.acceptKeyed(`{"day":"mon"}`, message)
		if changes := s.Flush()[0]; !slices.Equal(changes.Table.Key, []int{0}) || changes.Record.Column(1).ValueStr(0) != "mon" {
			t.Errorf("%s: the key is %v, and the day %v", name, changes.Table.Key, changes.Record.Column(1))
		}
	}
}

func TestCSVHasNoFieldsForTheKeysColumns(t *testing.T) {
	for _, c := range []struct{ values, text string }{{format.Exact, "1,a"}, {format.Exact, "note,id\na,1"}, {format.Flink, "1,a"}} {
		s := inFolder(t, format.Config{Name: "csv", Values: c.values}, declare(t, "id INT, DAY STRING, note STRING"))
		s.acceptKeyed(`{"day":"mon"}`, c.text)
		s.expect(`shop +I {"id":1,"DAY":"mon","note":"a"}`)
	}
	onlyKey := format.Config{Name: "csv", Key: &format.Config{Name: "json", Fields: []string{"day"}}}
	configured(t, onlyKey, declare(t, "day STRING")).refuseKeyed(`{"day":"mon"}`, "a", "there are 0 columns")
}

func TestAnAvroFileIsReadByItsOwnSchema(t *testing.T) {
	const record = `{"type":"record","name":"r","fields":[{"name":"id","type":"int"}]}`
	s := configured(t, format.Config{Name: "avro", AvroSchema: record, Values: format.FlinkLossy}, declare(t, "id INT"))
	s.partition.File = true
	block := &cdc.WireSchema{Value: []byte(`{"type":"array","items":` + record + `}`), ValueForm: cdc.WireForm{Avro: true}}
	must(t, s.send(cdc.Message{Value: []byte{4, 14, 16, 0}, Schema: block}))
	s.expect(`shop +I {"id":7}`, `shop +I {"id":8}`)
}

func TestTheLastFieldOfACSVRowIsCutOnlyIfLossy(t *testing.T) {
	route := declare(t, "r ROW<n INT, s STRING>")
	configured(t, format.Config{Name: "csv", Values: format.Flink}, route).refuse("1;x;y", "it has 3 fields", "its ROW has 2")
	s := configured(t, format.Config{Name: "csv", Values: format.FlinkLossy}, route)
	s.accept("1;x;y")
	s.expect(`orders +I {"r":{"n":1,"s":"x"}}`)
}

func TestABackslashBeforeABareControlIsNoJSON(t *testing.T) {
	s := configured(t, format.Config{Name: "json", Values: format.Flink}, declare(t, "s STRING"))
	s.refuse("{\"s\":\"a\\\tb\"}")
	s.accept("{\"s\":\"a\\\\\tb\"}")
	s.expect(`orders +I {"s":"a\\\tb"}`)
}

func TestARawTextFileMayStartWithAByteOrderMark(t *testing.T) {
	for column, want := range map[string][2]string{"v STRING": {"a", "\uFEFFb"}, "v BYTES": {"77u/YQ==", "77u/Yg=="}} {
		s := streamOf(t, "raw", declare(t, column))
		s.partition.File = true
		s.accept("\uFEFFa", "\uFEFFb")
		s.expect(`shop +I {"v":"`+want[0]+`"}`, `shop +I {"v":"`+want[1]+`"}`)
	}
}
