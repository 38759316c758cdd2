//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"sidereal/cdc"
)

// row holds values by column name, and omits NULLs, as do the ROW values in it. So a row stays the same
// when a column is added or promoted.
//
// A value is a bool, a *big.Rat for an integer or a decimal, a float, a string, a binary, a time.Time, a
// []any, a row, or a map[string]any by the spelling of its keys.
type row map[string]any

// float is spelled exactly, even if it is not finite.
type float float64

func (f float) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(f), 'g', -1, 64), nil
}

type binary = []byte

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// spell gives equal values the same text, and others not.
func spell(value any) string { return string(must(json.Marshal(value))) }

func decodeJSON(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return *must(&value, decoder.Decode(&value))
}

func parseRow(columns []cdc.Column, members map[string]any) row {
	parsed := row{}
	for _, column := range columns {
		if value := parse(column.Type, members[column.Name]); value != nil {
			parsed[column.Name] = value
		}
	}
	return parsed
}

// parse takes a value as engine.Result has it, or as laketest.Record does.
func parse(t cdc.Type, value any) any {
	if value == nil {
		return nil
	}
	text := fmt.Sprint(value)
	switch t.ID {
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time, cdc.Decimal:
		number := new(big.Rat)
		return must(number, number.UnmarshalText([]byte(text)))
	case cdc.Float:
		return float(must(strconv.ParseFloat(text, 32)))
	case cdc.Double:
		return float(must(strconv.ParseFloat(text, 64)))
	case cdc.Bytes:
		return must(base64.StdEncoding.DecodeString(text))
	case cdc.Date:
		if days, ok := value.(json.Number); ok {
			return time.Unix(must(days.Int64())*24*60*60, 0).UTC()
		}
		return must(time.Parse(time.DateOnly, text))
	case cdc.Timestamp, cdc.TimestampLTZ:
		return time.UnixMicro(must(strconv.ParseInt(text, 10, 64))).UTC()
	case cdc.Array:
		elements := []any{}
		for _, element := range value.([]any) {
			elements = append(elements, parse(*t.Element, element))
		}
		return elements
	case cdc.Map:
		entries := map[string]any{}
		for _, entry := range value.([]any) {
			entry := entry.(map[string]any)
			entries[spell(parse(*t.Key, entry["key"]))] = parse(*t.Element, entry["value"])
		}
		return entries
	case cdc.Row:
		return parseRow(t.Fields, value.(map[string]any))
	}
	return value
}

// compare orders two scalars of one type.
func compare(a, b any) int {
	switch a := a.(type) {
	case *big.Rat:
		return a.Cmp(b.(*big.Rat))
	case float:
		return cmp.Compare(a, b.(float))
	case string:
		return strings.Compare(a, b.(string))
	case binary:
		return bytes.Compare(a, b.(binary))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	return strings.Compare(spell(a), spell(b))
}

// icebergType spells the type that docs/lake.md promises, as engine.Column does.
func icebergType(t cdc.Type) string {
	switch t.ID {
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time:
		return "long"
	case cdc.Numeric, cdc.LargeInt, cdc.String, cdc.JSON:
		return "string"
	case cdc.Bytes:
		return "binary"
	case cdc.Timestamp:
		return "timestamp"
	case cdc.TimestampLTZ:
		return "timestamptz"
	case cdc.Array:
		return "list<" + icebergType(*t.Element) + ">"
	case cdc.Map:
		return "map<" + icebergType(*t.Key) + "," + icebergType(*t.Element) + ">"
	case cdc.Row:
		var fields []string
		for _, field := range t.Fields {
			fields = append(fields, field.Name+":"+icebergType(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return strings.ToLower(t.String())
}
