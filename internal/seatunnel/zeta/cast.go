package zeta

import (
	"fmt"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

func (t *translator) explicitCast(e *flinksql.Cast) Value {
	v, to := t.value(e.Value), e.To.Type
	switch {
	case e.Try:
		return t.refuse("TRY_CAST is not supported; write CAST within a CASE that tests the value, as by REGEXP_LIKE")
	case to.ID == cdc.String && !e.To.Fixed: // a length is not looked at
		return t.printed(v)
	case to.ID == cdc.Bytes:
		return t.convert(t.printed(v), to)
	case to.ID == cdc.Timestamp:
		to = timestampType
	case to.ID != cdc.Date && to.ID != cdc.Boolean && !(Value{Type: to}).isNumber():
		return t.refuse("a CAST to this type is not supported; there are STRING, the integers, FLOAT, DOUBLE, DECIMAL(p, s), DATE, TIMESTAMP and BYTES")
	}
	return t.castTo(v, to)
}

// printed is Java's toString, by which SeaTunnel makes text of anything.
func (t *translator) printed(v Value) Value {
	// longestPlainScale is the last at which BigDecimal never prints an exponent.
	const longestPlainScale = 6
	switch id := v.Type.ID; {
	case v.mixed && !v.isInteger():
		return t.refuse("SeaTunnel prints each row's value of this in the type of the argument that gave it; give all arguments one type")
	case id == cdc.String:
		return v
	case v.isNull(), v.isInteger(), v.isFloat(), id == cdc.Date, v.cast && v.Type.Scale <= longestPlainScale:
		return t.convert(v, stringType)
	case id == cdc.Boolean:
		return t.write(stringType, "LOWER(CAST(a AS STRING))", v)
	case id == cdc.Timestamp:
		return t.write(stringType, `REGEXP_REPLACE(DATE_FORMAT(a, 'uuuu-MM-dd''T''HH:mm:ss.SSSSSS'), '(:00)?\.000000$|000$', '')`, v)
	case v.isDecimal():
		return t.refuse("SeaTunnel prints a DECIMAL with the digits that it happens to hold; CAST it to a DECIMAL with a scale up to %d first", longestPlainScale)
	}
	return t.refuse("there is no text of %s that is surely SeaTunnel's; pass it on as it is", v.Type)
}

// castTo converts to a number, a DATE or a TIMESTAMP. SeaTunnel casts numbers by way of their text, so one without room fails.
func (t *translator) castTo(v Value, to cdc.Type) Value {
	target, isText := Value{Type: to}, v.Type.ID == cdc.String
	_, isConstant := v.constant(flinksql.NumberLiteral)
	switch {
	case v.isNull():
		return t.convert(v, to)
	case target.isDecimal() && (v.isNumber() || isText):
		return t.roundedUp(v, to)
	case v.Type.ID == to.ID,
		v.isInteger() && (target.isFloat() || v.Type.IntegerBits() < to.IntegerBits()),
		v.Type.ID == cdc.Date && to.ID == cdc.Timestamp, v.Type.ID == cdc.Timestamp && to.ID == cdc.Date:
		v = t.convert(v, to)
		v.mixed = false
		return v
	case target.isInteger() && isText: // Flink would cut the fraction off
		return t.write(to, fmt.Sprintf("CAST(CASE WHEN a LIKE '%%.%%' THEN a || ' (a fraction)' ELSE a END AS %s)", to), v)
	case target.isInteger() && (v.isInteger() || v.isDecimal() && v.Type.Scale == 0), target.isFloat() && (v.isNumber() || isText):
		return t.convert(t.convert(v, stringType), to)
	case target.isInteger() && v.isNumber():
		return t.refuse("SeaTunnel fails to CAST %s to an integer; use FLOOR or CEIL", v.Type)
	case to.ID == cdc.Timestamp && v.Type.ID == cdc.BigInt && (!v.mixed || isConstant):
		t.Zoned = append(t.Zoned, t.at)
		return t.write(to, "CAST(TIMESTAMPADD(MILLISECOND, a, TO_TIMESTAMP_LTZ(0, 3)) AS TIMESTAMP(6))", v)
	case isText && (to.ID == cdc.Date || to.ID == cdc.Timestamp):
		return t.refuse("SeaTunnel does not CAST text to a time; write it as in TO_DATE(placed, 'yyyy-MM-dd HH:mm:ss')")
	}
	return t.refuse("a CAST from %s to %s is not supported; use CASE, or a function", v.typeName(), to)
}

// roundedUp casts to a DECIMAL, towards positive infinity. By way of NUMBER, a value without room fails, and is not NULL.
func (t *translator) roundedUp(v Value, to cdc.Type) Value {
	template := "CAST(CAST(a AS NUMBER) AS %s)"
	if !v.isInteger() && (!v.isDecimal() || v.Type.Scale > to.Scale) {
		template = fmt.Sprintf("CAST(CEIL(CAST(a AS NUMBER) * %s) * %s AS %%s)", powerOfTen(to.Scale), powerOfTen(-to.Scale))
	} else if wholeDigits(v) <= to.Precision-to.Scale {
		template = "CAST(a AS %s)"
	}
	v = t.write(to, fmt.Sprintf(template, to), v)
	v.cast = true
	return v
}

func powerOfTen(n int) string { return fmt.Sprintf("CAST('1E%d' AS NUMBER)", n) }
