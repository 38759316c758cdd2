package types

import (
	"encoding/base64"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

const whitespace = " \t\n\v\f\r"

// ReadText reads a CSV field that is not the NULL marker, and reports whether it could.
func (t Type) ReadText(text string) (Value, bool) {
	trimmed := strings.Trim(text, whitespace)
	switch t.Kind {
	case Boolean:
		return readBoolean(trimmed)
	case TinyInt, SmallInt, Int, BigInt, LargeInt:
		return readInteger(t.Kind, trimmed)
	case Float, Double:
		return readFloat(t.Kind, trimmed)
	case Decimal:
		return readDecimal(t, trimmed)
	case Char:
		// A CHAR is stored padded with NUL, and read up to the first.
		_, fits := t.fitted(text)
		if text, _, _ = strings.Cut(text, "\x00"); fits {
			return text, true
		}
	case Varchar:
		return t.fitted(text)
	case Varbinary:
		if decoded, err := base64.StdEncoding.DecodeString(trimmed); err == nil {
			text = string(decoded)
		}
		return t.fitted(text)
	case Date, Datetime:
		return readTime(t.Kind, trimmed)
	case JSON:
		return readJSONText(text)
	case Array:
		return readArray(t.Children[0], text)
	case Map:
		return readMap(t.Children[0], t.Children[1], text)
	}
	return nil, false
}

func (t Type) fitted(text string) (Value, bool) {
	if len(text) > t.Capacity() {
		return nil, false
	}
	return text, true
}

func readBoolean(text string) (Value, bool) {
	number, isNumber := readFloat(Double, text)
	switch {
	case strings.EqualFold(text, "true"), isNumber && number != 0.0:
		return int64(1), true
	case strings.EqualFold(text, "false"), isNumber:
		return int64(0), true
	}
	return nil, false
}

// numberSyntax bounds the exponent so that no input makes a number too large to hold.
var numberSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?$`)

// ReadNumber reads a decimal number exactly.
func ReadNumber(text string) (decimal.Decimal, bool) {
	if !numberSyntax.MatchString(text) {
		return decimal.Zero, false
	}
	number, err := decimal.NewFromString(text)
	return number, err == nil
}

// readInteger drops a fraction without complaint, as the server does.
func readInteger(kind Kind, text string) (Value, bool) {
	bits := kind.Width() * 8
	if kind != LargeInt {
		if n, err := strconv.ParseInt(text, 10, bits); err == nil {
			return n, true
		}
	}
	number, ok := ReadNumber(text)
	if !ok {
		return nil, false
	}
	whole := number.BigInt()
	limit := new(big.Int).Lsh(big.NewInt(1), uint(bits-1))
	if whole.Cmp(limit) >= 0 || whole.Cmp(new(big.Int).Neg(limit)) < 0 {
		return nil, false
	}
	if kind == LargeInt {
		return decimal.NewFromBigInt(whole, 0), true
	}
	return whole.Int64(), true
}

func readFloat(kind Kind, text string) (Value, bool) {
	bits := 64
	if kind == Float {
		bits = 32
	}
	number, err := strconv.ParseFloat(text, bits)
	if err != nil || !numberSyntax.MatchString(text) && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return nil, false
	}
	return number, true
}

// readDecimal rounds excess scale half away from zero.
func readDecimal(t Type, text string) (Value, bool) {
	number, ok := ReadNumber(text)
	if !ok {
		return nil, false
	}
	number = number.Round(int32(t.Scale))
	if number.Abs().Cmp(decimal.New(1, int32(t.Precision-t.Scale))) >= 0 {
		return nil, false
	}
	return number, true
}

// readJSONText takes the empty string as an empty JSON value, which is neither NULL nor valid JSON.
func readJSONText(text string) (Value, bool) {
	if text == "" {
		return "", true
	}
	if len(text) > maxJSONLength {
		return nil, false
	}
	node, err := ParseJSON(text)
	if err != nil {
		return nil, false
	}
	return node.stored()
}
