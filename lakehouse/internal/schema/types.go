package schema

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"sidereal/cdc"
)

// icebergType returns the type that stores t. Each level of an array takes the next of elementIDs.
func icebergType(t cdc.Type, elementIDs []int) iceberg.Type {
	switch t.ID {
	case cdc.Boolean:
		return iceberg.PrimitiveTypes.Bool
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time:
		return iceberg.PrimitiveTypes.Int64
	case cdc.Float:
		return iceberg.PrimitiveTypes.Float32
	case cdc.Double:
		return iceberg.PrimitiveTypes.Float64
	case cdc.Decimal:
		return iceberg.DecimalTypeOf(t.Precision, t.Scale)
	case cdc.Numeric, cdc.String, cdc.JSON:
		return iceberg.PrimitiveTypes.String
	case cdc.Bytes:
		return iceberg.PrimitiveTypes.Binary
	case cdc.Date:
		return iceberg.PrimitiveTypes.Date
	case cdc.Timestamp:
		return iceberg.PrimitiveTypes.Timestamp
	case cdc.TimestampLTZ:
		return iceberg.PrimitiveTypes.TimestampTz
	case cdc.Array:
		return &iceberg.ListType{ElementID: elementIDs[0], Element: icebergType(*t.Element, elementIDs[1:])}
	}
	panic(fmt.Sprintf("schema: unknown type id %d", t.ID))
}

// naturalType returns the type of a field for which none is recorded, and the ids of its list elements.
func naturalType(stored iceberg.Type) (t cdc.Type, elementIDs []int, ok bool) {
	switch stored := stored.(type) {
	case iceberg.DecimalType:
		return cdc.Type{ID: cdc.Decimal, Precision: stored.Precision(), Scale: stored.Scale()}, nil, true
	case *iceberg.ListType:
		element, inner, ok := naturalType(stored.Element)
		return cdc.Type{ID: cdc.Array, Element: &element}, append([]int{stored.ElementID}, inner...), ok
	}
	for _, t := range []cdc.Type{
		{ID: cdc.Boolean}, {ID: cdc.BigInt}, {ID: cdc.Float}, {ID: cdc.Double}, {ID: cdc.String}, {ID: cdc.Bytes},
		{ID: cdc.Date}, {ID: cdc.Timestamp, Precision: 6}, {ID: cdc.TimestampLTZ, Precision: 6},
	} {
		if icebergType(t, nil).Equals(stored) {
			return t, nil, true
		}
	}
	return cdc.Type{}, nil, false
}

// parseType is the inverse of cdc.Type.String.
func parseType(text string) (cdc.Type, bool) {
	if inner, ok := strings.CutPrefix(text, "ARRAY<"); ok {
		element, ok := parseType(strings.TrimSuffix(inner, ">"))
		return cdc.Type{ID: cdc.Array, Element: &element}, ok
	}
	var t cdc.Type
	if _, arguments, ok := strings.Cut(text, "("); ok {
		// Most types have no scale; the comparison below catches what was misread.
		_, _ = fmt.Sscanf(arguments, "%d,%d", &t.Precision, &t.Scale)
	}
	for t.ID = cdc.Boolean; t.ID < cdc.Array; t.ID++ {
		if t.String() == text {
			return t, true
		}
	}
	return cdc.Type{}, false
}

// widen returns a type that holds the values of both, if every engine can read files of either as that type.
func widen(a, b cdc.Type) (cdc.Type, bool) {
	switch {
	case a.IntegerBits() > 0 && b.IntegerBits() > 0, isFloat(a) && isFloat(b):
		return cdc.Type{ID: max(a.ID, b.ID)}, true
	case a.ID != b.ID:
		return cdc.Type{ID: cdc.String}, isText(a) && isText(b)
	case a.ID == cdc.Array:
		element, ok := widen(*a.Element, *b.Element)
		return cdc.Type{ID: cdc.Array, Element: &element}, ok
	case a.ID == cdc.String && (a.Precision == 0 || b.Precision == 0):
		return cdc.Type{ID: cdc.String}, true
	}
	a.Precision = max(a.Precision, b.Precision)
	return a, a.Scale == b.Scale
}

func isFloat(t cdc.Type) bool { return t.ID == cdc.Float || t.ID == cdc.Double }

func isText(t cdc.Type) bool { return t.ID == cdc.String || t.ID == cdc.JSON || t.ID == cdc.Numeric }

// depth counts the arrays round a type's values.
func depth(t cdc.Type) int {
	if t.ID != cdc.Array {
		return 0
	}
	return 1 + depth(*t.Element)
}
