//go:build interop

package flinkjobs

import (
	"cmp"
	"fmt"
	"strings"
)

// specimen is a value in a message, and what StarRocks is to hold of it.
type specimen struct {
	json, stored string
	// storedFromCSV is set where the connector's CSV and the server's reading of it bend the value between them.
	storedFromCSV string
}

const null = "<null>"

func plain(values ...string) (specimens []specimen) {
	for _, value := range values {
		specimens = append(specimens, specimen{json: value, stored: strings.Trim(value, `"`)})
	}
	return specimens
}

type specimenColumn struct {
	name, flinkType, starrocksType string
	values                         []specimen
}

var specimenColumns = []specimenColumn{
	{"flag", "BOOLEAN", "BOOLEAN", []specimen{{json: "true", stored: "1"}, {json: "false", stored: "0"}}},
	{"tiny", "TINYINT", "TINYINT", plain("-128", "127", "0")},
	{"small", "SMALLINT", "SMALLINT", plain("-32768", "32767")},
	{"medium", "INT", "INT", plain("-2147483648", "2147483647")},
	{"big", "BIGINT", "BIGINT", plain("-9223372036854775808", "9223372036854775807", "9007199254740993")},
	{"huge", "DECIMAL(38,0)", "LARGEINT", plain(`"99999999999999999999999999999999999999"`, `"-1"`)},
	{"single", "FLOAT", "FLOAT", plain("0.1", "-1.5", "1e+20", "1e-10")},
	{"twice", "DOUBLE", "DOUBLE", plain("0.1", "-2500", "12345678.9", "1.7976931348623157e+308", "1e-300")},
	// Java prints the smallest of these as 1E-10, and zero as 0E-10.
	{"price", "DECIMAL(38,10)", "DECIMAL(38,10)", plain(`"1234567890123456789012345678.0123456789"`, `"-0.0000000001"`, `"0.0000000000"`)},
	{"code", "CHAR(2)", "CHAR(4)", plain(`"ab"`, `"éé"`)},
	{"note", "STRING", "STRING", []specimen{
		{json: `""`, stored: ""},
		{json: `" spaces "`, stored: " spaces "},
		{json: `"tab\tline\nreturn\r"`, stored: "tab\tline\nreturn\r"},
		{json: `"\"quoted\", 'too'"`, stored: `"quoted", 'too'`},
		{json: `"back\\slash\\n\\"`, stored: `back\slash\n\`},
		{json: `"ünï 漢字 😀 \u2028"`, stored: "ünï 漢字 😀 \u2028"},
		{json: `"{\"looks\": [\"like JSON\"]}"`, stored: `{"looks": ["like JSON"]}`},
		{json: `"null"`, stored: "null"},
		{json: `"\\N"`, stored: `\N`, storedFromCSV: null},
	}},
	{"born", "DATE", "DATE", plain(`"2024-02-29"`, `"0001-01-01"`, `"9999-12-31"`, `"1969-12-31"`)},
	// Java leaves out seconds that are zero.
	{"wall", "TIMESTAMP(6)", "DATETIME", plain(`"2024-02-29 13:14:15.123456"`, `"2024-02-29 13:14:00"`, `"2024-03-01 00:00:00"`,
		`"1969-12-31 23:59:59.500000"`, `"9999-12-31 23:59:59"`)},
	{"nanos", "TIMESTAMP(9)", "DATETIME", []specimen{{json: `"2024-02-29 13:14:15.999999999"`, stored: "2024-02-29 13:14:15.999999"}}},
	{"instant", "TIMESTAMP_LTZ(3)", "DATETIME", []specimen{{json: `"2024-02-29 13:14:15.123Z"`, stored: "2024-02-29 13:14:15.123000"}}},
	{"doc", "STRING", "JSON", []specimen{
		{json: `"{\"b\":[1,true],\"a\":\"é\\n\"}"`, stored: `{"a": "é\n", "b": [1, true]}`},
		{json: `"[]"`, stored: "[]"},
	}},
	{"numbers", "ARRAY<INT>", "ARRAY<INT>", plain("[1,null,-3]", "[]")},
	{"words", "ARRAY<STRING>", "ARRAY<STRING>", []specimen{
		{json: `["a,b","[é]",""]`, stored: `["a,b","[é]",""]`},
		{json: `["say \"hi\""]`, stored: `["say \"hi\""]`, storedFromCSV: `["say \\\"hi\\\""]`},
	}},
	{"counts", "MAP<STRING, INT>", "MAP<STRING,INT>", plain(`{"a:b,c":1}`, "{}")},
	// The connector fills a row's fields from several threads into one unguarded map, so a second could get lost.
	{"place", "ROW<zip INT>", "JSON", []specimen{{json: `{"zip":7}`, stored: `{"zip": 7}`}}},
}

// specimenRow is a version of a row. Each column goes round its values and NULL at its own pace.
type specimenRow struct{ id, version int }

func (s specimenRow) value(column specimenColumn) specimen {
	if i := (s.id + s.version) % (len(column.values) + 1); i < len(column.values) {
		return column.values[i]
	}
	return specimen{json: "null", stored: null}
}

func (s specimenRow) json() string {
	text := fmt.Sprintf(`{"id":%d`, s.id)
	for _, column := range specimenColumns {
		text += fmt.Sprintf(`,%q:%s`, column.name, s.value(column).json)
	}
	return text + "}"
}

func (s specimenRow) stored(format string) row {
	stored := row{"id": fmt.Sprint(s.id)}
	for _, column := range specimenColumns {
		value := s.value(column)
		if format == "csv" {
			value.stored = cmp.Or(value.storedFromCSV, value.stored)
		}
		if value.stored != null {
			stored[column.name] = value.stored
		}
	}
	return stored
}

// specimenDDL lists the columns for Flink and for StarRocks.
func specimenDDL() (flink, starrocks string) {
	flink, starrocks = "id INT", "id INT NOT NULL"
	for _, column := range specimenColumns {
		flink += fmt.Sprintf(", `%s` %s", column.name, column.flinkType)
		starrocks += fmt.Sprintf(", `%s` %s", column.name, column.starrocksType)
	}
	return flink, starrocks
}
