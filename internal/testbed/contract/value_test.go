package contract_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// filtered stands for the stored value of an input that strict mode rejects.
const filtered = "<filtered>"

// reading is an input and what a strict load stores of it.
type reading struct{ input, stored string }

// wantReadings loads each input into a column of the type, as a CSV field and as a JSON value.
func wantReadings(t *testing.T, columnType string, csv, json []reading) {
	t.Helper()
	db := cluster.NewDatabase(t)
	db.CreateTable("v " + columnType)
	selected := "v"
	if strings.HasPrefix(columnType, "VARBINARY") {
		selected = "hex(v)"
	}
	for id, r := range slices.Concat(csv, json) {
		body, format := fmt.Sprintf("%d\t%s\n", id, r.input), "csv"
		if id >= len(csv) {
			body, format = fmt.Sprintf(`{"id":%d,"v":%s}`, id, r.input), "json"
		}
		stored := filtered
		if reply := db.Load(body, strict, "format: "+format); reply.Fields["Status"] == "Success" {
			stored = strings.Join(db.Query("SELECT "+selected+" FROM t WHERE id = ?", id), "\n")
		} else {
			reply.Want("NumberFilteredRows=1")
		}
		if stored != r.stored {
			t.Errorf("%s from %s %q: got %q, want %q", columnType, format, r.input, stored, r.stored)
		}
	}
}

func TestValue_NullIsBackslashNOrJSONNull(t *testing.T) {
	t.Parallel()
	wantReadings(t, "STRING",
		[]reading{{`\N`, "<null>"}, {"", ""}, {"null", "null"}, {`\n`, `\n`}, {`\\N`, `\\N`}},
		[]reading{{"null", "<null>"}, {`"\\N"`, `\N`}, {`""`, ""}})
}

func TestValue_BackslashNIsNullEvenEnclosed(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("1\t\"\\N\"\n", `enclose: "`, strict).Want("Status=Success")
	db.WantRows("1|<null>")
}

func TestValue_Boolean(t *testing.T) {
	t.Parallel()
	wantReadings(t, "BOOLEAN",
		[]reading{{"true", "1"}, {"FaLsE", "0"}, {"0", "0"}, {"7", "1"}, {"yes", filtered}, {"", filtered}},
		[]reading{{"true", "1"}, {"false", "0"}, {"1", "1"}, {"0", "0"}, {`"true"`, "1"}, {`"t"`, filtered}})
}

func TestValue_IntegersHaveTheirRange(t *testing.T) {
	t.Parallel()
	for columnType, bounds := range map[string][3]string{
		"TINYINT":  {"-128", "127", "128"},
		"SMALLINT": {"-32768", "32767", "32768"},
		"INT":      {"-2147483648", "2147483647", "2147483648"},
		"BIGINT":   {"-9223372036854775808", "9223372036854775807", "9223372036854775808"},
	} {
		readings := []reading{{bounds[0], bounds[0]}, {bounds[1], bounds[1]}, {bounds[2], filtered}}
		wantReadings(t, columnType, readings, readings)
	}
}

func TestValue_IntegerFractionsTruncateEvenWhenStrict(t *testing.T) {
	t.Parallel()
	wantReadings(t, "BIGINT",
		[]reading{{"1.9", "1"}, {"-1.9", "-1"}, {"", filtered}, {"12x", filtered}},
		[]reading{
			{"1.9", "1"}, {`"-2.9"`, "-2"}, {`"12"`, "12"}, {"9007199254740993.0", "9007199254740992"},
			{"true", filtered}, {`"12x"`, filtered},
		})
}

func TestValue_LargeIntAndDecimalAreExact(t *testing.T) {
	t.Parallel()
	const largest, exact = "170141183460469231731687303715884105727", "1234567890123456789012345678.0123456789"
	wantReadings(t, "LARGEINT",
		[]reading{{largest, largest}, {"170141183460469231731687303715884105728", filtered}},
		[]reading{{largest, largest}, {`"-` + largest + `"`, "-" + largest}})
	wantReadings(t, "DECIMAL(38,10)", []reading{{exact, exact}}, []reading{{exact, exact}, {`"` + exact + `"`, exact}})
}

func TestValue_ExcessDecimalScaleIsRounded(t *testing.T) {
	t.Parallel()
	readings := []reading{{"1.005", "1.01"}, {"-1.005", "-1.01"}, {"1.004", "1.00"}, {"7", "7.00"}, {"1000", filtered}}
	wantReadings(t, "DECIMAL(5,2)", readings, readings)
}

func TestValue_FloatAndDouble(t *testing.T) {
	t.Parallel()
	wantReadings(t, "DOUBLE",
		[]reading{{"0.1", "0.1"}, {"-2.5e3", "-2500"}, {"one", filtered}},
		[]reading{{"0.1", "0.1"}, {`"1.5"`, "1.5"}, {"true", filtered}})
	wantReadings(t, "FLOAT", []reading{{"0.1", "0.1"}, {"0.500000001", "0.5"}}, []reading{{"0.500000001", "0.5"}})
}

func TestValue_NaNIsNoJSONNumber(t *testing.T) {
	db := newTable(t, "v DOUBLE")
	db.Load(`{"id":1,"v":NaN}`, asJSON, strict).Want("Status=Fail")
	db.WantRows()
}

func TestValue_DateAndDatetime(t *testing.T) {
	t.Parallel()
	wantReadings(t, "DATE",
		[]reading{{"2024-02-29", "2024-02-29"}, {"2024-02-29 23:59:59", "2024-02-29"}, {"2023-02-29", filtered}, {"0000-00-00", filtered}},
		[]reading{{`"9999-12-31"`, "9999-12-31"}, {`"soon"`, filtered}})
	wantReadings(t, "DATETIME",
		[]reading{{"2024-02-29", "2024-02-29 00:00:00"}, {"2024-02-29T01:02:03", "2024-02-29 01:02:03"}, {"2024-02-29 25:00:00", filtered}},
		[]reading{{`"2024-02-29 01:02:03.000004"`, "2024-02-29 01:02:03.000004"}, {`"2024-02-29 01:02:03.5"`, "2024-02-29 01:02:03.500000"}})
}

// Java, and so StarRocks' Flink connector, leaves out seconds that are zero.
func TestValue_DatetimeMayLackItsLastParts(t *testing.T) {
	t.Parallel()
	wantReadings(t, "DATETIME",
		[]reading{
			{"2024-02-29T13:14", "2024-02-29 13:14:00"}, {"2024-02-29 13", "2024-02-29 13:00:00"},
			{"2024-02-29T13:60", filtered}, {"2024-02-29 13:14 PM", filtered}, {"2024-02", filtered},
		},
		[]reading{{`"2024-03-01T00:00"`, "2024-03-01 00:00:00"}})
}

func TestValue_DatetimeDropsWhatFollowsTheSecondsEvenWhenStrict(t *testing.T) {
	t.Parallel()
	wantReadings(t, "DATETIME", []reading{
		{"2024-02-29T01:02:03+08:00", "2024-02-29 01:02:03"}, {"2024-02-29T01:02:03.5Z", "2024-02-29 01:02:03.500000"},
		{"2024-02-29 01:02:03 PM", "2024-02-29 01:02:03"}, {"2024-02-29 01:02:03.999999999", "2024-02-29 01:02:03.999999"},
	}, nil)
}

func TestValue_DatesHaveMySQLsOtherForms(t *testing.T) {
	t.Parallel()
	wantReadings(t, "DATETIME", []reading{
		{"2024/2/9 1:2:3", "2024-02-09 01:02:03"}, {"69-12-31", "2069-12-31 00:00:00"}, {"700101", "1970-01-01 00:00:00"},
		{"20240229", "2024-02-29 00:00:00"}, {"20240229T010203", "2024-02-29 01:02:03"}, {"0000-02-29", filtered},
	}, nil)
}

func TestValue_VarcharCountsBytesAndWantsUTF8(t *testing.T) {
	t.Parallel()
	wantReadings(t, "VARCHAR(4)",
		[]reading{{"éé", "éé"}, {"ééa", filtered}, {"a\xff", filtered}, {" a ", " a "}},
		[]reading{{`"\u00e9é"`, "éé"}, {`"\ud83d\ude00"`, "😀"}, {`"ééa"`, filtered}})
}

func TestValue_VarcharTakesOtherJSONValuesAsText(t *testing.T) {
	t.Parallel()
	wantReadings(t, "STRING", nil,
		[]reading{{"true", "1"}, {"false", "0"}, {"1.50", "1.50"}, {`{ "b": [1, 2], "a": " " }`, `{"b":[1,2],"a":" "}`}})
}

func TestValue_VarbinaryInCSVIsBase64OrElseRaw(t *testing.T) {
	t.Parallel()
	wantReadings(t, "VARBINARY(8)", []reading{{"AP8=", "00FF"}, {"cafe", "71A7DE"}, {"a?!", "613F21"}, {"", ""}}, nil)
}

func TestValue_JSONColumnTakesTextInCSVAndAValueInJSON(t *testing.T) {
	t.Parallel()
	wantReadings(t, "JSON",
		[]reading{{`{"b":[1,null],"a":"x\n"}`, `{"a": "x\n", "b": [1, null]}`}, {"null", "null"}, {"{", filtered}},
		[]reading{{`{"a":true}`, `{"a": true}`}, {`"{\"a\":1}"`, `"{\"a\":1}"`}, {"null", "<null>"}})
}

func TestValue_JSONColumnHoldsNumbersAsInt64Uint64OrDouble(t *testing.T) {
	t.Parallel()
	readings := []reading{
		{"[-9223372036854775807,18446744073709551615]", "[-9223372036854775807, 18446744073709551615]"},
		{"[1.50,2.0,0.50000000000000000001]", "[1.5, 2, 0.5]"},
	}
	wantReadings(t, "JSON", readings, readings)
}

func TestValue_Array(t *testing.T) {
	t.Parallel()
	wantReadings(t, "ARRAY<STRING>",
		[]reading{{`["a,b",null,"say ""hi"""]`, `["a,b",null,"say \"hi\""]`}, {"[]", "[]"}, {"[a]", filtered}, {`"a"`, filtered}},
		[]reading{{`["a",null]`, `["a",null]`}, {`"[]"`, filtered}})
	wantReadings(t, "ARRAY<ARRAY<INT>>",
		[]reading{{"[[1,2],[],null]", "[[1,2],[],null]"}, {"[[x]]", filtered}},
		[]reading{{"[[1,2],[],null]", "[[1,2],[],null]"}, {`[["x"]]`, filtered}})
}

func TestValue_BadDateInJSONArrayIsNullEvenWhenStrict(t *testing.T) {
	t.Parallel()
	wantReadings(t, "ARRAY<DATE>", nil, []reading{{`["2024-02-29","soon"]`, `["2024-02-29",null]`}})
}

func TestValue_MapAndStructAreJSONObjects(t *testing.T) {
	t.Parallel()
	wantReadings(t, "MAP<STRING,INT>", nil, []reading{{`{"a":1,"b":null}`, `{"a":1,"b":null}`}, {"[1]", filtered}})
	wantReadings(t, "STRUCT<a INT, b STRING>", nil, []reading{{`{"b":"x","other":1}`, `{"a":null,"b":"x"}`}})
}

func TestValue_MapInCSVIsQuotedLikeAnArray(t *testing.T) {
	t.Parallel()
	wantReadings(t, "MAP<STRING,INT>", []reading{
		{`{"a:b,c":1,"d":null}`, `{"a:b,c":1,"d":null}`}, {"{}", "{}"}, {`{"a":1,"a":2}`, `{"a":2}`},
		{"{a:1}", filtered}, {`{"a":}`, filtered}, {`{"a"}`, filtered}, {`{"a":"x"}`, filtered},
	}, nil)
	wantReadings(t, "MAP<INT,MAP<INT,INT>>", []reading{{"{1:{2:3,4:5}}", "{1:{2:3,4:5}}"}}, nil)
	wantReadings(t, "MAP<INT,ARRAY<INT>>", []reading{{"{1:[2]}", "{1:[2]}"}, {"{1:[2,3]}", filtered}}, nil)
}

// StarRocks' Flink connector writes arrays as JSON, whose escapes therefore stay in the text.
func TestValue_BackslashInCSVArrayIsNoEscape(t *testing.T) {
	t.Parallel()
	wantReadings(t, "ARRAY<STRING>", []reading{{`["a\"b\""]`, `["a\\\"b\\\""]`}, {`["a\"b"]`, filtered}}, nil)
}

func TestValue_HLLAndBitmapComeOnlyFromExpressions(t *testing.T) {
	db := newTable(t, "h HLL NOT NULL, e HLL NOT NULL, b BITMAP NOT NULL")
	db.Load("1\t5\t5\t5").Want("Status=Fail")
	db.Load("1\t5", "columns: id, n, h=hll_hash(n), e=hll_empty(), b=to_bitmap(n)").Want("Status=Success")
	db.WantQuery("SELECT hll_cardinality(h), hll_cardinality(e), bitmap_count(b) FROM t", "1|0|1")
}

func TestValue_NonStrictDefaultStoresNullAndSucceeds(t *testing.T) {
	db := newTable(t, "unparsable INT, overflowing TINYINT, overlong VARCHAR(2)")
	db.Load("1\tx\t300\tabc").Want("Status=Success", "NumberFilteredRows=0")
	db.Load(`{"id":2,"unparsable":"x","overflowing":300,"overlong":"abc"}`, asJSON).Want("Status=Success", "NumberFilteredRows=0")
	db.WantRows("1|<null>|<null>|<null>", "2|<null>|<null>|<null>")
}

func TestValue_NonStrictFiltersWhereNotNull(t *testing.T) {
	db := newTable(t, "v INT NOT NULL")
	wantFiltered(t, db, db.Load("1\tx"), "NULL value in non-nullable column")
}

func TestValue_StrictModeDoesNotCheckComputedColumns(t *testing.T) {
	db := newTable(t, "v DATE")
	db.Load("1\tsoon", strict).Want("Status=Fail")
	db.Load("2\t-1", strict, "columns: id, tmp, v=from_unixtime(tmp)").Want("Status=Success")
	db.WantRows("2|<null>")
}

func TestValue_ToBinaryTurnsBadHexIntoNoBytes(t *testing.T) {
	db := newTable(t, "v VARBINARY(2)")
	const columns = "columns: id, tmp, v=to_binary(tmp, 'hex')"
	db.Load("1\t00fF\n2\t\\N\n3\t\n4\tabc\n5\tzz\n", strict, columns).Want("Status=Success")
	db.WantQuery("SELECT id, hex(v) FROM t ORDER BY id", "1|00FF", "2|<null>", "3|", "4|", "5|")
	wantFiltered(t, db, db.Load("6\t010203", strict, columns), "too long")
}

func TestValue_ParseJSONTurnsBadTextIntoNull(t *testing.T) {
	db := newTable(t, "v JSON")
	db.Load(`{"id":1,"tmp":"{\"a\":1}"} {"id":2,"tmp":null} {"id":3,"tmp":"null"} {"id":4,"tmp":"{"} {"id":5,"tmp":""}`,
		asJSON, strict, "columns: id, tmp, v=parse_json(tmp)").Want("Status=Success")
	db.WantRows(`1|{"a": 1}`, "2|<null>", "3|null", "4|<null>", "5|")
}

func TestValue_JSONKeysMatchInCaseAndUnknownOnesAreDropped(t *testing.T) {
	db := newTable(t, "Name STRING")
	db.Load(`{"id":1,"Name":"a","other":1} {"id":2,"name":"b"}`, asJSON, strict).Want("Status=Success")
	db.WantRows("1|a", "2|<null>")
}

func TestValue_MissingKeyIsNullNotDefaultAndOverwrites(t *testing.T) {
	db := newTable(t, `a STRING DEFAULT "default", b STRING`)
	db.Exec("INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b')")
	db.Load(`{"id":1}`, asJSON, strict).Want("Status=Success")
	db.Load(`{"id":2}`, asJSON, strict, partial, "columns: id, a").Want("Status=Success")
	db.WantRows("1|<null>|<null>", "2|<null>|b")
}

func TestValue_DefaultsFillColumnsAbsentFromColumns(t *testing.T) {
	db := newTable(t, `a INT NOT NULL DEFAULT "7", b STRING`)
	db.Exec("INSERT INTO t VALUES (1, 1, 'b')")
	db.Load(`{"id":1,"a":9}`, asJSON, "columns: id").Want("Status=Success")
	db.Load("2\tnew", "columns: id, b", partial).Want("Status=Success")
	db.WantRows("1|7|<null>", "2|7|new")
}

func TestValue_BlankCSVLinesAreSkipped(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Load("\n1\ta\n\n\n2\tb\n\n", strict).Want("Status=Success", "NumberTotalRows=2")
}

func TestValue_IfnullFillsABitmapThatIsNotNull(t *testing.T) {
	db := newTable(t, "v BITMAP NOT NULL")
	db.Load("1\t\\N\n2\t7\n", "columns: id, v, v=ifnull(to_bitmap(v), bitmap_empty())", strict).Want("Status=Success")
	db.WantQuery("SELECT bitmap_count(v) FROM t ORDER BY id", "0", "1")
}

func TestValue_StructFieldIsNotFoundBehindAnEscape(t *testing.T) {
	db := newTable(t, "v STRUCT<a INT, b INT>")
	db.Load(`{"id":1,"v":{"\u0061":1,"b":2}}`, asJSON, strict).Want("Status=Success")
	db.WantRows(`1|{"a":null,"b":2}`)
}

func TestValue_HLLTakesNoFunctionRoundItsOwn(t *testing.T) {
	db := newTable(t, "v HLL NOT NULL")
	db.Load("1\ta", "columns: id, x, v=ifnull(hll_hash(x), hll_empty())").Want("Status=Fail", "Message~must use hll_hash")
	db.Load("1\t\\N", "columns: id, x, v=hll_hash(x)").Want("Status=Success")
}
