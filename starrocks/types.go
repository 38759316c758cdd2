package starrocks

import (
	"fmt"
	"strings"

	"sidereal/cdc"
)

// maxVarchar is the longest VARCHAR and VARBINARY, in bytes.
const maxVarchar = 1 << 20

// columnType is the type of a column in StarRocks.
type columnType struct {
	// name is as DDL spells it, in upper case.
	name string
	// size is the bytes of a VARCHAR, CHAR or VARBINARY, or the digits of a DECIMAL.
	size, scale int
	element     *columnType
}

func (t columnType) String() string {
	switch t.name {
	case "VARCHAR", "CHAR", "VARBINARY":
		return fmt.Sprintf("%s(%d)", t.name, t.size)
	case "DECIMAL":
		return fmt.Sprintf("DECIMAL(%d,%d)", t.size, t.scale)
	case "ARRAY":
		return fmt.Sprintf("ARRAY<%s>", t.element)
	}
	return t.name
}

func (t columnType) isText() bool { return t.name == "VARCHAR" || t.name == "CHAR" }

// parseColumnType reads information_schema's COLUMN_TYPE, which speaks MySQL's names.
func parseColumnType(text string) columnType {
	text = strings.ToUpper(strings.TrimSpace(text))
	if inner, ok := strings.CutPrefix(text, "ARRAY<"); ok {
		element := parseColumnType(strings.TrimSuffix(inner, ">"))
		return columnType{name: "ARRAY", element: &element}
	}
	name, arguments, _ := strings.Cut(text, "(")
	t := columnType{name: name}
	_, _ = fmt.Sscanf(strings.ReplaceAll(arguments, " ", ""), "%d,%d", &t.size, &t.scale) // either may be absent
	switch {
	case text == "TINYINT(1)":
		return columnType{name: "BOOLEAN"}
	case strings.HasPrefix(name, "BIGINT") && strings.HasSuffix(text, "UNSIGNED"):
		return columnType{name: "LARGEINT"}
	case strings.HasPrefix(name, "DECIMAL"):
		t.name = "DECIMAL"
	case name == "STRING":
		return columnType{name: "VARCHAR", size: 65533}
	case name == "BINARY" || name == "VARBINARY":
		t.name = "VARBINARY"
	}
	if t.size == 0 && (t.isText() || t.name == "VARBINARY") {
		t.size = maxVarchar
	}
	return t
}

var longText = columnType{name: "VARCHAR", size: maxVarchar}

// typeFor returns the type of a new column. What StarRocks has no exact type for, or takes no key of, is text.
func typeFor(source cdc.Type, isKey bool) columnType {
	switch source.ID {
	case cdc.Boolean, cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Date:
		return columnType{name: source.String()}
	case cdc.Timestamp, cdc.TimestampLTZ:
		return columnType{name: "DATETIME"}
	case cdc.Time:
		return columnType{name: "VARCHAR", size: 32}
	case cdc.String:
		if source.Precision > 0 {
			return columnType{name: "VARCHAR", size: min(4*source.Precision, maxVarchar)} // it counts bytes
		}
	}
	switch {
	case isKey:
	case source.ID == cdc.Float, source.ID == cdc.Double, source.ID == cdc.JSON:
		return columnType{name: source.String()}
	case source.ID == cdc.Decimal:
		return columnType{name: "DECIMAL", size: source.Precision, scale: source.Scale}
	case source.ID == cdc.Bytes:
		return columnType{name: "VARBINARY", size: maxVarchar}
	case source.ID == cdc.Array:
		element := typeFor(*source.Element, false)
		if array := (columnType{name: "ARRAY", element: &element}); array.holds(source) {
			return array
		}
	}
	return longText
}

// integerBits and integerDigits describe the integer types.
var (
	integerBits   = map[string]int{"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64, "LARGEINT": 128}
	integerDigits = map[int]int{8: 3, 16: 5, 32: 10, 64: 19, 128: 39}
)

// holds reports whether the type can store every value of a source type. Lengths, which sources seldom
// state, are checked value by value.
func (t columnType) holds(source cdc.Type) bool {
	bits := source.IntegerBits()
	switch t.name {
	case "VARCHAR", "CHAR":
		return true
	case "BOOLEAN":
		return source.ID == cdc.Boolean
	case "TINYINT", "SMALLINT", "INT", "BIGINT", "LARGEINT":
		return source.ID == cdc.Boolean || bits > 0 && bits <= integerBits[t.name] ||
			source.ID == cdc.Decimal && source.Scale == 0 && source.Precision < integerDigits[integerBits[t.name]]
	case "FLOAT":
		return source.ID == cdc.Float || bits > 0 && bits <= 16
	case "DOUBLE":
		return source.ID == cdc.Float || source.ID == cdc.Double || bits > 0 && bits <= 32
	case "DECIMAL":
		return bits > 0 && integerDigits[bits] <= t.size-t.scale ||
			source.ID == cdc.Decimal && source.Scale <= t.scale && source.Precision-source.Scale <= t.size-t.scale
	case "DATE":
		return source.ID == cdc.Date
	case "DATETIME":
		return source.ID == cdc.Date || source.ID == cdc.Timestamp || source.ID == cdc.TimestampLTZ
	case "JSON":
		return source.ID == cdc.JSON || source.ID == cdc.String
	case "VARBINARY":
		return source.ID == cdc.Bytes
	case "ARRAY":
		// Bytes and JSON are loaded through expressions, which do not reach into arrays.
		return source.ID == cdc.Array && t.element.name != "VARBINARY" && t.element.name != "JSON" && t.element.holds(*source.Element)
	}
	return false
}

// placeholder is a valid value, as text, for a NOT NULL column of a row that is being deleted.
func (t columnType) placeholder() string {
	switch t.name {
	case "VARCHAR", "CHAR", "VARBINARY":
		return ""
	case "DATE":
		return "1970-01-01"
	case "DATETIME":
		return "1970-01-01 00:00:00"
	case "ARRAY":
		return "[]"
	}
	return "0"
}
