package expr

import (
	"errors"
	"slices"

	"sidereal/cdc"
)

// These types arise within an expression, but no column has them.
const (
	// nullID is that of a NULL that nothing has given a type.
	nullID cdc.TypeID = 0
	// monthsID and millisID are the two kinds of interval.
	monthsID cdc.TypeID = 100 + iota
	millisID
)

var (
	nullType    = cdc.Type{}
	booleanType = cdc.Type{ID: cdc.Boolean}
	intType     = cdc.Type{ID: cdc.Int}
	bigIntType  = cdc.Type{ID: cdc.BigInt}
	doubleType  = cdc.Type{ID: cdc.Double}
	numberType  = cdc.Type{ID: cdc.Numeric}
	textType    = cdc.Type{ID: cdc.String}
	bytesType   = cdc.Type{ID: cdc.Bytes}
	dateType    = cdc.Type{ID: cdc.Date}
	timeType    = cdc.Type{ID: cdc.Time, Precision: 3}
	wallType    = cdc.Type{ID: cdc.Timestamp, Precision: 3}
	instantType = cdc.Type{ID: cdc.TimestampLTZ, Precision: 3}
)

func arrayOf(element cdc.Type) cdc.Type  { return cdc.Type{ID: cdc.Array, Element: &element} }
func mapOf(key, value cdc.Type) cdc.Type { return cdc.Type{ID: cdc.Map, Key: &key, Element: &value} }

func decimalOf(precision, scale int) cdc.Type {
	return cdc.Type{ID: cdc.Decimal, Precision: precision, Scale: scale}
}

func isInteger(t cdc.Type) bool   { return t.IntegerBits() > 0 }
func isFloat(t cdc.Type) bool     { return t.ID == cdc.Float || t.ID == cdc.Double }
func isWide(t cdc.Type) bool      { return t.ID == cdc.Numeric || t.ID == cdc.LargeInt }
func isExact(t cdc.Type) bool     { return isInteger(t) || t.ID == cdc.Decimal || isWide(t) }
func isNumber(t cdc.Type) bool    { return isExact(t) || isFloat(t) }
func isText(t cdc.Type) bool      { return t.ID == cdc.String || t.ID == cdc.JSON }
func isTimestamp(t cdc.Type) bool { return t.ID == cdc.Timestamp || t.ID == cdc.TimestampLTZ }
func isTemporal(t cdc.Type) bool  { return t.ID == cdc.Date || t.ID == cdc.Time || isTimestamp(t) }
func isInterval(t cdc.Type) bool  { return t.ID == monthsID || t.ID == millisID }

func heldAsString(t cdc.Type) bool { return isText(t) || isWide(t) || t.ID == cdc.Bytes }

// spell is Type.String for all types. Only those of columns are ever nested.
func spell(t cdc.Type) string {
	switch t.ID {
	case nullID:
		return "NULL"
	case monthsID:
		return "INTERVAL YEAR TO MONTH"
	case millisID:
		return "INTERVAL DAY TO SECOND"
	}
	return unsized(t).String()
}

// A computed text has the length that Flink derives for it. Nothing holds a value to that length, not even a column's own, so
// it only decides whether a cast cuts: one to a type that is at least as long does not.

// textLike is the type of what a function makes of a text, if Flink takes that to be no longer.
func textLike(t cdc.Type) cdc.Type { return cdc.Type{ID: cdc.String, Precision: t.Precision} }

// unsized takes the lengths out of a type.
func unsized(t cdc.Type) cdc.Type {
	if t.ID == cdc.String {
		return textType
	} else if !t.Nested() {
		return t
	}
	parts := partsOf(t)
	return withParts(t, generate(len(parts), func(i int) cdc.Type { return unsized(parts[i]) }))
}

// storable says why no column, element or field can have a type.
func storable(t cdc.Type) error {
	switch {
	case t.ID == nullID:
		return errors.New("NULL has no type here; give it one, as in CAST(NULL AS STRING)")
	case isInterval(t):
		return errors.New("no column holds an INTERVAL; add it to a time, or count units with TIMESTAMPDIFF")
	}
	return nil
}

// partsOf returns the types that the values in a nested type's list have, in turn.
func partsOf(t cdc.Type) []cdc.Type {
	switch t.ID {
	case cdc.Array:
		return []cdc.Type{*t.Element}
	case cdc.Map:
		return []cdc.Type{*t.Key, *t.Element}
	}
	return generate(len(t.Fields), func(i int) cdc.Type { return t.Fields[i].Type })
}

// withParts is the inverse of partsOf.
func withParts(t cdc.Type, parts []cdc.Type) cdc.Type {
	switch t.ID {
	case cdc.Array:
		return arrayOf(parts[0])
	case cdc.Map:
		return mapOf(parts[0], parts[1])
	}
	t.Fields = generate(len(parts), func(i int) cdc.Column { return cdc.Column{Name: t.Fields[i].Name, Type: parts[i]} })
	return t
}

var integerDigits = map[cdc.TypeID]int{cdc.TinyInt: 3, cdc.SmallInt: 5, cdc.Int: 10, cdc.BigInt: 19}

// asDecimal returns the DECIMAL that holds an integer or is the type.
func asDecimal(t cdc.Type) cdc.Type {
	if isInteger(t) {
		return decimalOf(integerDigits[t.ID], 0)
	}
	return t
}

func wholeDigits(t cdc.Type) int { return asDecimal(t).Precision - t.Scale }

// commonType returns the type that values of two types take when they meet, as in COALESCE.
func commonType(a, b cdc.Type) (common cdc.Type, ok bool) {
	switch {
	case a.ID == nullID:
		return b, true
	case b.ID == nullID:
		return a, true
	case isNumber(a) && isNumber(b):
		return commonNumber(a, b), true
	case isText(a) && isText(b) && (a.ID != b.ID || a.ID == cdc.String && min(a.Precision, b.Precision) == 0):
		return textType, true
	case isTimestamp(a) && isTimestamp(b):
		return cdc.Type{ID: max(a.ID, b.ID), Precision: max(a.Precision, b.Precision)}, true
	case a.ID != b.ID:
		return a, false
	case !a.Nested():
		a.Precision = max(a.Precision, b.Precision)
		return a, true
	}
	parts, others := partsOf(a), partsOf(b)
	ok = len(parts) == len(others)
	for i := 0; ok && i < len(parts); i++ {
		parts[i], ok = commonType(parts[i], others[i])
	}
	return withParts(a, parts), ok
}

// branchType is commonType as Flink's planner has it, for arithmetic, CASE, IF and the constructors. There the order counts.
func branchType(a, b cdc.Type) (cdc.Type, bool) {
	t, ok := commonType(a, b)
	switch {
	case isFloat(a) && isFloat(b), isTimestamp(a) && isTimestamp(b) && a.Precision == b.Precision:
		t.ID = a.ID
	case isTimestamp(a) && isTimestamp(b):
		t.ID = b.ID
	}
	return t, ok
}

func commonNumber(a, b cdc.Type) cdc.Type {
	if a.ID > b.ID {
		a, b = b, a
	}
	switch {
	case isInteger(b), isFloat(b):
		return b
	case isFloat(a):
		return doubleType
	case b.ID == cdc.LargeInt && (isInteger(a) || a.ID == cdc.LargeInt):
		return b
	case isWide(b):
		return numberType
	}
	whole := max(wholeDigits(a), wholeDigits(b))
	scale := min(max(a.Scale, b.Scale), cdc.MaxDecimalPrecision-whole)
	return decimalOf(whole+scale, scale)
}

// assignable reports whether an INSERT casts one type to another unasked.
func assignable(from, to cdc.Type) bool {
	switch {
	case from.ID == nullID:
		return true
	case from.Nested():
		return from.ID == to.ID && slices.EqualFunc(partsOf(from), partsOf(to), assignable)
	case isInteger(to):
		return isInteger(from) && from.ID <= to.ID
	case to.ID == cdc.LargeInt:
		return isInteger(from) || from.ID == to.ID
	case to.ID == cdc.Float:
		return isNumber(from) && from.ID != cdc.Double
	case isNumber(to):
		return isNumber(from)
	case isText(to):
		return isText(from)
	case isTimestamp(to):
		return isTimestamp(from)
	case to.ID == cdc.Date || to.ID == cdc.Time:
		return from.ID == to.ID || from.ID == cdc.Timestamp
	}
	return from.ID == to.ID
}

// holds reports whether a cast keeps every value of a type, and so keeps any two apart.
func holds(to, from cdc.Type) bool {
	switch {
	case from.Nested():
		return from.ID == to.ID && slices.EqualFunc(partsOf(to), partsOf(from), holds)
	case to.ID == cdc.String:
		return isText(from) && (to.Precision == 0 || from.Precision > 0 && from.Precision <= to.Precision)
	case isInteger(to):
		return isInteger(from) && from.ID <= to.ID
	case to.ID == cdc.Decimal:
		return (isInteger(from) || from.ID == cdc.Decimal) && from.Scale <= to.Scale && wholeDigits(from) <= wholeDigits(to)
	case to.ID == cdc.Double:
		return isFloat(from) || isInteger(from) && from.ID <= cdc.Int
	case isWide(to):
		return isInteger(from) || from.ID == to.ID || to.ID == cdc.Numeric && isExact(from)
	case isTimestamp(to):
		return from.ID == to.ID && from.Precision <= to.Precision
	case to.ID == cdc.Time:
		return from.ID == to.ID && from.Precision <= max(to.Precision, timeType.Precision)
	}
	return from.ID == to.ID
}
