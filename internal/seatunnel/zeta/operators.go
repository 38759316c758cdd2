package zeta

import (
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

func (t *translator) call(e *flinksql.Call) Value {
	switch e.Name {
	case "+", "-", "*", "/", "%":
		args := t.values(e.Args)
		if slices.ContainsFunc(args, func(v Value) bool { return !v.isNumber() }) {
			return t.refuse("%s takes numbers, and here it has %s; text is joined by ||, and a time is moved by DATEADD", e.Name, typeNames(args))
		} else if len(args) == 1 {
			return t.signed(e.Name, args[0])
		}
		return t.arithmetic(e.Name, args[0], args[1])
	case "CASE":
		return t.choice(e.Args)
	}
	if isCondition(e) {
		return t.refuse("in SeaTunnel's SQL a condition is no value; write CASE WHEN … THEN 1 ELSE 0 END")
	}
	return t.function(e)
}

func (t *translator) signed(sign string, v Value) Value {
	if sign == "+" {
		return v
	} else if v.Type.ID != cdc.Int && v.Type.ID != cdc.BigInt && v.Type.ID != cdc.Double {
		return t.refuse("SeaTunnel makes a DOUBLE of a negated %s, without saying so; write 0 - in place of the sign", v.Type)
	}
	negated := t.apply(v.Type, "-", v)
	if text, _ := negated.constant(flinksql.NumberLiteral); text == "-2147483648" { // which is an INT to Flink
		return t.write(v.Type, "CAST(a AS BIGINT)", negated)
	} else if text == "-0.0E0" { // which Flink takes for 0
		return t.write(v.Type, "CAST('-0.0' AS DOUBLE)")
	}
	negated.mixed = v.mixed
	return negated
}

func (t *translator) arithmetic(operator string, x, y Value) Value {
	of := intType
	switch {
	case x.isDecimal() || y.isDecimal():
		return t.decimalArithmetic(operator, x, y)
	case (x.isFloat() || y.isFloat()) && operator == "%":
		return t.refuse("%% is supported only for integers; CAST both sides, or use FLOOR")
	case x.isFloat() || y.isFloat():
		of = doubleType
	case x.Type.ID == cdc.BigInt || y.Type.ID == cdc.BigInt:
		of = bigIntType
	}
	return t.apply(of, operator, t.convert(x, of), t.convert(y, of))
}

// decimalArithmetic is exact, but for a quotient, which SeaTunnel rounds away from zero at the larger scale of its DECIMALs.
func (t *translator) decimalArithmetic(operator string, x, y Value) Value {
	declared, rescaled := max(x.Type.Scale, y.Type.Scale), x.rescaled || y.rescaled
	a, okA := t.asDecimal(x)
	b, okB := t.asDecimal(y)
	wholeA, wholeB := wholeDigits(a), wholeDigits(b)
	whole, scale, template := max(wholeA, wholeB)+1, max(a.Type.Scale, b.Type.Scale), "a "+operator+" b"
	switch {
	case !okA || !okB:
		return t.refuse("SeaTunnel gives a DECIMAL with a FLOAT or a DOUBLE any number of digits; CAST one side to the type of the other")
	case operator == "%":
		return t.refuse("%% is supported only for integers; CAST both sides, or use FLOOR")
	case operator == "*":
		whole, scale = wholeA+wholeB+1, a.Type.Scale+b.Type.Scale
	case operator == "/" && rescaled:
		return t.refuseRescaled()
	case operator == "/":
		whole, scale = wholeA+b.Type.Scale+1, declared
	}
	if scale >= cdc.MaxDecimalPrecision {
		return t.refuse("the result would have %d fraction digits, and no room; CAST an operand to a smaller scale", scale)
	}
	t.noteExact(max(a.Type.Precision, b.Type.Precision))
	of := cdc.Type{ID: cdc.Decimal, Precision: min(whole+scale, cdc.MaxDecimalPrecision), Scale: scale}
	if operator == "/" {
		template = fmt.Sprintf("CAST(CEIL(ABS(CAST(a AS NUMBER) * %s / b)) * SIGN(a) * SIGN(b) * %s AS %s)", powerOfTen(scale), powerOfTen(-scale), of)
	} else if whole+scale > cdc.MaxDecimalPrecision { // Flink would round, or give NULL
		template = fmt.Sprintf("CAST(CAST(a AS NUMBER) %s b AS %s)", operator, of)
	}
	result := t.write(of, template, a, b)
	result.rescaled = rescaled || scale != declared
	return result
}

func (t *translator) refuseRescaled() Value {
	return t.refuse("SeaTunnel rounds here to a scale that it has not worked out for the operand; CAST that to a DECIMAL(p, s) first")
}

// choice is CASE, which casts its results to the widest of their types.
func (t *translator) choice(args []flinksql.Expr) Value {
	values, isResult := make([]Value, len(args)), func(i int) bool { return i%2 == 1 || i == len(args)-1 }
	var widest Value
	whole := 0
	for i, arg := range args {
		if !isResult(i) {
			values[i] = t.condition(arg)
			continue
		}
		v := t.value(arg)
		values[i], whole = v, max(whole, wholeDigits(v))
		switch {
		case v.isNull():
		case v.rescaled:
			return t.refuseRescaled()
		case !widest.isNull() && (!v.isNumber() || !widest.isNumber()) && (v.Type.ID != widest.Type.ID || v.Type.Nested() && !v.Type.Equal(widest.Type)):
			return t.refuse("CASE mixes %s with %s; CAST one to the other", widest.Type, v.Type)
		case v.Type.ID == cdc.Bytes:
			return t.refuse("SeaTunnel's CASE does not keep BYTES; use COALESCE")
		case widest.isNull() || rank(v) > rank(widest) || rank(v) == rank(widest) && v.Type.Scale > widest.Type.Scale:
			widest = v
		}
	}
	of := widest.Type
	if widest.isDecimal() {
		of.Precision = min(whole+of.Scale, cdc.MaxDecimalPrecision)
	}
	for i, v := range values {
		if isResult(i) && v.isNumber() {
			values[i] = t.castTo(v, of)
		}
	}
	result := t.apply(of, "CASE", values...)
	result.cast = widest.isDecimal()
	return result
}

// rank orders the numbers' types.
func rank(v Value) int {
	return slices.Index([]cdc.TypeID{cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Float, cdc.Double, cdc.Decimal}, v.Type.ID)
}

// coalesce is of its first argument's type, although SeaTunnel converts none of the others.
func (t *translator) coalesce(args []Value) Value {
	first := args[0]
	mixed, rescaled := false, false
	for i, v := range args {
		_, isConstant := v.constant(flinksql.NumberLiteral)
		exact, isExact := v, false
		if first.isDecimal() && v.isNumber() {
			exact, isExact = t.asDecimal(v)
		}
		mixed, rescaled = mixed || v.mixed || !v.isNull() && v.Type.ID != first.Type.ID, rescaled || v.rescaled
		switch {
		case v.isNull() || v.Type.Equal(first.Type) || v.Type.ID == cdc.String && first.Type.ID == cdc.String:
		case isExact && exact.Type.Scale <= first.Type.Scale:
			args[i] = t.castTo(exact, first.Type)
		case v.isInteger() && (first.isInteger() || first.isFloat()), first.isFloat() && isConstant, first.Type.ID == cdc.Timestamp && v.Type.ID == cdc.Timestamp:
			args[i] = t.castTo(v, first.Type)
		default:
			return t.refuse("the result has the first argument's type, %s, and another is %s; CAST them to one type", first.typeName(), v.Type)
		}
	}
	result := t.apply(first.Type, "COALESCE", args...)
	result.mixed, result.rescaled = mixed, rescaled
	return result
}

// nullIf compares as Java's equals does: numbers of two types always differ, and so do 0.0 and -0.0.
func (t *translator) nullIf(args []Value) Value {
	x, y := args[0], args[1]
	switch {
	case x.Type.ID != y.Type.ID || x.mixed || y.mixed:
		return t.refuse("to SeaTunnel's NULLIF, values of different types are never equal; CAST both to %s", x.typeName())
	case x.isFloat():
		return t.write(x.Type, "CASE WHEN CAST(a AS STRING) = CAST(b AS STRING) THEN NULL ELSE a END", x, y)
	case x.isDecimal() || x.Type.Nested() || x.Type.ID == cdc.Bytes:
		return t.refuse("SeaTunnel's NULLIF does not compare a %s by its value; write CASE WHEN a = b THEN NULL ELSE a END", x.Type)
	}
	return t.apply(x.Type, "NULLIF", x, y)
}
