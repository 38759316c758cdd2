package expr

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/expr/internal/jsonpath"
)

// toJSON is the cast to sidereal's type JSON. Text must be JSON already.
func (p *compiler) toJSON(from cdc.Type) conversion {
	if isText(from) {
		return parsing(cdc.Type{ID: cdc.JSON}, func(text string) (string, bool) { return text, json.Valid(bytesOf(text)) })
	}
	return p.jsonText(from)
}

// jsonText returns nil for an interval.
func (p *compiler) jsonText(from cdc.Type) conversion {
	if isInterval(from) {
		return nil
	}
	return boxedConversion(func(value any) (any, error) { return string(appendJSON(nil, from, value)), nil })
}

// appendJSON writes a boxed value as Flink does. An instant is in UTC, and an object's members are sorted.
func appendJSON(dst []byte, t cdc.Type, value any) []byte {
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(dst, value)
	case float64:
		return jsonpath.AppendFloat(dst, value, floatBits(t))
	case decimal128.Num:
		return appendBigDecimal(dst, value, t.Scale)
	case int64:
		if isInteger(t) {
			return strconv.AppendInt(dst, value, 10)
		}
		return celltext.AppendJacksonString(dst, isoText(t, value))
	case string:
		switch t.ID {
		case cdc.Bytes:
			return celltext.AppendJacksonString(dst, base64.StdEncoding.EncodeToString(bytesOf(value)))
		case cdc.String:
			return celltext.AppendJacksonString(dst, value)
		}
		return append(dst, value...)
	case list:
		return appendNestedJSON(dst, t, value)
	}
	return append(dst, "null"...)
}

func isoText(t cdc.Type, value int64) string {
	switch t.ID {
	case cdc.Date:
		return formatDate(value)
	case cdc.Time:
		return string(celltext.Plain(t, toArrow(t, vectorOf(t, list{value}), 1))(nil, 0))
	case cdc.Timestamp:
		return strings.Replace(formatTimestamp(value, 0), " ", "T", 1)
	}
	return isoText(wallType, value) + "Z"
}

// appendBigDecimal is Java's text for a number without its trailing zeros, in which 100 is 1E+2.
func appendBigDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	all := formatDecimal(n.Abs(), 0)
	digits, exponent := strings.TrimRight(all, "0"), len(all)-1-scale
	if digits == "" || exponent < len(digits) && exponent >= -6 {
		return append(dst, exactValue(n, scale).String()...)
	} else if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	return fmt.Appendf(dst, "%sE%+d", strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), exponent)
}

func appendNestedJSON(dst []byte, t cdc.Type, values list) []byte {
	if t.ID == cdc.Array {
		return append(dst, jsonpath.ArrayOf(generate(len(values), func(i int) jsonpath.Value { return appendJSON(nil, *t.Element, values[i]) })...)...)
	}
	members := map[string]jsonpath.Value{}
	for i, field := range t.Fields {
		members[field.Name] = appendJSON(nil, field.Type, values[i])
	}
	for i := 0; t.ID == cdc.Map && i < len(values); i += 2 {
		name, isText := values[i].(string)
		if !isText || t.Key.ID == cdc.Bytes {
			name = strings.Trim(string(appendJSON(nil, *t.Key, values[i])), `"`)
		}
		members[name] = appendJSON(nil, *t.Element, values[i+1])
	}
	return appendObject(dst, members)
}

// appendObject sorts the names as Java does, by UTF-16.
func appendObject(dst []byte, members map[string]jsonpath.Value) []byte {
	names := slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		if int(length(a)) == len(a) { // ASCII sorts alike in both
			return strings.Compare(a, b)
		}
		return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
	})
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(celltext.AppendJacksonString(dst, name), ':'), members[name]...)
	}
	return append(dst, '}')
}

// buildJSON makes text of the arguments after the keyword. Its function gets each as JSON, or as nil if it is NULL and to be absent.
func (c *call) buildJSON(build func(values list, texts []jsonpath.Value) ([]byte, error)) *node {
	absentOnNull, args := c.args[0].keyword == "ABSENT", c.args[1:]
	types := generate(len(args), func(i int) cdc.Type { return typeInJSON(args[i]) })
	if slices.ContainsFunc(types, isInterval) {
		return c.mismatch("JSON has no INTERVAL")
	}
	n := applyBoxed(c, textType, args, 0, func(values list) (any, error) {
		text, err := build(values, generate(len(values), func(i int) jsonpath.Value {
			if values[i] == nil && absentOnNull {
				return nil
			}
			return appendJSON(nil, types[i], values[i])
		}))
		return string(text), err
	})
	n.builtJSON = true
	return n
}

func (c *call) jsonString() *node {
	how := c.jsonText(typeInJSON(c.args[0]))
	if how == nil {
		return c.mismatch("JSON has no INTERVAL")
	}
	return how.column(c, c.args[0], textType, false)
}

// typeInJSON keeps what JSON_OBJECT and JSON_ARRAY have built from being quoted.
func typeInJSON(x *node) cdc.Type {
	if x.builtJSON {
		return cdc.Type{ID: cdc.JSON}
	}
	return x.Type
}

func (c *call) jsonArray() *node {
	return c.buildJSON(func(_ list, texts []jsonpath.Value) ([]byte, error) {
		return jsonpath.ArrayOf(slices.DeleteFunc(texts, func(text jsonpath.Value) bool { return text == nil })...), nil
	})
}

var errNullName = errors.New("a key of JSON_OBJECT is NULL; replace it with COALESCE")

func (c *call) jsonObject() *node {
	for i := 1; i < len(c.args); i += 2 {
		if !isText(c.args[i].Type) {
			return c.mismatch("its keys are text")
		}
	}
	return c.buildJSON(func(values list, texts []jsonpath.Value) ([]byte, error) {
		members := map[string]jsonpath.Value{}
		for i := 0; i < len(values); i += 2 {
			if values[i] == nil {
				return nil, errNullName
			} else if texts[i+1] != nil {
				members[values[i].(string)] = texts[i+1]
			}
		}
		return appendObject(nil, members), nil
	})
}
