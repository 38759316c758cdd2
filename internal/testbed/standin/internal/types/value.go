package types

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"
)

// Value is a stored value, never changed once made. Nil is NULL; otherwise, by kind:
//
//	BOOLEAN to BIGINT          int64
//	LARGEINT, DECIMAL          decimal.Decimal
//	FLOAT, DOUBLE              float64
//	CHAR, VARCHAR, VARBINARY   string
//	JSON                       string, as the server prints it
//	DATE, DATETIME             time.Time, in UTC
//	ARRAY, STRUCT              []Value
//	MAP                        []Value, keys and values in turn
//	BITMAP, HLL                string, as the server serializes it
type Value = any

// Compare orders two values of one ordered type, with NULL first.
func Compare(a, b Value) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	case decimal.Decimal:
		return a.Cmp(b.(decimal.Decimal))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	return cmp.Compare(a.(string), b.(string))
}

// Zero is what a partial update invents for a NOT NULL column that has no default.
func (t Type) Zero() Value {
	switch t.Kind {
	case Boolean, TinyInt, SmallInt, Int, BigInt:
		return int64(0)
	case LargeInt, Decimal:
		return decimal.Zero
	case Float, Double:
		return 0.0
	case Date, Datetime:
		return time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	case Struct:
		return make([]Value, len(t.Children))
	case Array, Map:
		return []Value{}
	case Bitmap, HLL:
		return "\x00"
	}
	return ""
}

// Cast converts as SQL does: what does not fit is NULL. Lengths are left for the caller to check.
func Cast(v Value, from, to Type) Value {
	if v == nil || from.Kind == to.Kind && from.Kind != Decimal {
		return v
	}
	if from.Kind == Float && to.Kind == Double {
		return v
	}
	text := from.Print(v)
	switch {
	case text == nil:
		return nil
	case to.Kind.IsText() || to.Kind == Varbinary:
		return *text
	}
	cast, _ := to.ReadText(*text)
	return cast
}
