package starrocks

import (
	"strings"
	"testing"

	"sidereal/internal/testbed/standin"
)

func TestValueThatTheTargetCannotHoldIsBlamed(t *testing.T) {
	tests := map[string]struct{ source, target, good, bad, mention string }{
		"long string":        {"STRING", "VARCHAR(3)", `"abc"`, `"éé"`, "widen the column"},
		"long number":        {"BIGINT", "VARCHAR(3)", "123", "1234", "4 bytes"},
		"long element":       {"ARRAY<ARRAY<STRING>>", "ARRAY<ARRAY<VARCHAR(1)>>", `[["a",null]]`, `[[],["ab"]]`, "2 bytes"},
		"long bytes":         {"BYTES", "VARBINARY(1)", `"00"`, `"0000"`, "2 bytes"},
		"bytes beyond hex":   {"BYTES", "VARBINARY(1048576)", `"00"`, `"` + strings.Repeat("00", maxVarchar/2+1) + `"`, "524288"},
		"long CHAR":          {"STRING", "CHAR(1)", `"a"`, `"ab"`, "2 bytes"},
		"NUL in CHAR":        {"STRING", "CHAR(5)", `"a"`, `"a\u0000b"`, "NUL"},
		"NULL":               {"INT", "INT NOT NULL", "1", "null", "NOT NULL"},
		"NaN":                {"DOUBLE", "DOUBLE", "1", `"NaN"`, "VARCHAR"},
		"infinite element":   {"ARRAY<FLOAT>", "ARRAY<FLOAT>", "[1]", `[1,"Infinity"]`, "Infinity"},
		"BIGINT in DOUBLE":   {"BIGINT", "DOUBLE", "-9007199254740992", "9007199254740993", "round"},
		"leap day of year 0": {"ARRAY<DATE>", "ARRAY<DATE>", `["0000-02-28","0000-03-01"]`, `["0000-02-29"]`, "0000-02-29"},
		"time on that day":   {"TIMESTAMP(6)", "DATETIME", `"0000-03-01T00:00:00"`, `"0000-02-29T23:59:59.999999"`, "0000-02-29"},
		"not JSON":           {"STRING", "JSON", `"1"`, `"{"`, "not JSON"},
		"empty JSON":         {"STRING", "JSON", `"1"`, `""`, "not JSON"},
		"two JSON values":    {"STRING", "JSON", `"1"`, `"1 2"`, "not JSON"},
		"rounded in JSON":    {"JSON", "JSON", `"0.1"`, `"{\"a\":[0.12345678901234567890123]}"`, "round"},
		"overflow in JSON":   {"JSON", "JSON", `"1e300"`, `"1e400"`, "round"},
		"lone high in JSON":  {"STRING", "JSON", `"1"`, `"[\"\\ud800\"]"`, "surrogate"},
		"lone low in a name": {"STRING", "JSON", `"1"`, `"{\"\\n\\udc00x\":1}"`, "surrogate"},
	}
	inEach(t, deliveries, func(t *testing.T, m mode) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				c := start(t, standin.Options{}, m.apply)
				c.createTable("id INT NOT NULL, v " + test.target)
				changes := newSource(t, "t", "id INT, v "+test.source, "id").changes(
					inserted(`"id":0,"v":`+test.good), deleted(`"id":1,"v":`+test.bad), inserted(`"id":2,"v":`+test.bad), inserted(`"id":3,"v":`+test.bad))
				wantBlame(t, c.refusal(oneRow(t, "other", "id"), changes), 2, "v", "shop.t", test.mention)
				c.wantRows("t", "id")
				c.wantRows("other", "id")
			})
		}
	})
}

func TestEarliestBadRowIsBlamedWhateverItsColumn(t *testing.T) {
	c := start(t, standin.Options{})
	c.createTable("id INT NOT NULL, a VARCHAR(1), b VARCHAR(1), c VARCHAR(1)")
	changes := newSource(t, "t", "id INT, a STRING, b STRING, c STRING", "id").changes(
		inserted(`"id":0`), inserted(`"id":1,"b":"xx"`), inserted(`"id":2,"a":"xx"`), inserted(`"id":3,"c":"xx"`))
	wantBlame(t, c.refusal(changes), 1, "b")
}

func TestKeyBeyondTheServersLimitIsBlamed(t *testing.T) {
	inEach(t, deliveries, func(t *testing.T, m mode) {
		for name, key := range map[string]string{"long": strings.Repeat("k", 130), "long once encoded": strings.Repeat(`\u0000`, 70)} {
			t.Run(name, func(t *testing.T) {
				c := start(t, standin.Options{}, m.apply)
				changes := newSource(t, "t", "id STRING, n INT", "id", "n").changes(
					inserted(`"id":"`+strings.Repeat("k", 100)+`","n":0`), inserted(`"id":"`+key+`","n":-1`), inserted(`"id":"z","n":0`))
				wantBlame(t, c.refusal(changes), 1, "id, n", "primary_key_limit_size")
				c.wantRows("t", "id")
			})
		}
	})
}
