package expr

import (
	"encoding/hex"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// literal reads a constant. Only a number has a sign.
func (c *call) literal(l *flinksql.Literal, sign string) *node {
	switch l.Kind {
	case flinksql.BooleanLiteral:
		if l.Text == "UNKNOWN" {
			return constantOf(booleanType, nil)
		}
		return constantOf(booleanType, l.Text == "TRUE")
	case flinksql.NumberLiteral:
		return c.numberLiteral(sign + l.Text)
	case flinksql.StringLiteral:
		if !utf8.ValidString(l.Text) {
			return c.refuse("this text is not valid UTF-8; save the file as UTF-8")
		}
		return constantOf(cdc.Type{ID: cdc.String, Precision: max(int(length(l.Text)), 1)}, l.Text)
	case flinksql.BytesLiteral:
		bytes, err := hex.DecodeString(l.Text)
		if err != nil {
			return c.refuse("bytes are written as pairs of hexadecimal digits, as in X'0A1B'")
		}
		return constantOf(bytesType, string(bytes))
	case flinksql.DateLiteral:
		return c.temporalLiteral(cdc.Date, l.Text+" 00:00:00", "DATE '2024-12-31'")
	case flinksql.TimeLiteral:
		return c.temporalLiteral(cdc.Time, "1970-01-01 "+l.Text, "TIME '23:59:59.999'")
	case flinksql.TimestampLiteral:
		text := l.Text
		if !strings.Contains(text, " ") {
			text += " 00:00:00"
		}
		return c.temporalLiteral(cdc.Timestamp, text, "TIMESTAMP '2024-12-31 23:59:59.999'")
	case flinksql.IntervalLiteral:
		return c.intervalLiteral(l.Text, l.Units)
	}
	return constantOf(nullType, nil)
}

func (c *call) numberLiteral(text string) *node {
	if strings.ContainsAny(text, "eE") {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return c.refuse("%.40s is beyond the range of a DOUBLE", text)
		} else if f == 0 {
			f = 0 // a literal is never the negative zero
		}
		return constantOf(doubleType, f)
	}
	if n, err := strconv.ParseInt(strings.TrimSuffix(text, "."), 10, 64); err == nil && n == int64(int32(n)) {
		return constantOf(intType, n)
	} else if err == nil {
		return constantOf(bigIntType, n)
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if digits := len(strings.TrimLeft(whole, "0")) + len(fraction); digits > cdc.MaxDecimalPrecision {
		return c.refuse("a number has at most %d digits; write a longer one as CAST('…' AS NUMBER)", cdc.MaxDecimalPrecision)
	}
	t := decimalOf(min(len(whole)+len(fraction), cdc.MaxDecimalPrecision), len(fraction))
	number, _ := decimal.NewFromString(text)
	value, _ := fitDecimal(number, t)
	return constantOf(t, value)
}

var literalTimestamp = regexp.MustCompile(`^(\d{1,4})-(\d\d?)-(\d\d?) (\d\d?):(\d\d?):(\d\d?)(?:\.(\d*))?$`)

func (c *call) temporalLiteral(id cdc.TypeID, text, example string) *node {
	parts := literalTimestamp.FindStringSubmatch(text)
	if parts == nil {
		return c.refuse("this is not written as in %s", example)
	}
	n := generate(6, func(i int) int64 { n, _ := strconv.ParseInt(parts[i+1], 10, 64); return n })
	days, valid := dayOf(n[0], n[1], n[2])
	if !valid || n[3] > 23 || n[4] > 59 || n[5] > 59 {
		return c.refuse("there is no such date or time; write it as in %s", example)
	} else if len(strings.TrimRight(parts[7], "0")) > 6 {
		return c.refuse("%w", errFinerThanMicros)
	} else if id == cdc.Date {
		return constantOf(dateType, days)
	}
	micros, _ := strconv.ParseInt((parts[7] + "000000")[:6], 10, 64)
	return constantOf(cdc.Type{ID: id, Precision: min(len(parts[7]), 6)}, days*day+n[3]*hour+n[4]*minute+n[5]*second+micros)
}

// intervalField is a part of an interval's text.
type intervalField struct {
	unit string
	// size is in months or milliseconds. The field follows a separator, and stays below a limit, unless it is the first.
	size      int64
	separator string
	limit     int64
}

var intervalFields = map[cdc.TypeID][]intervalField{
	monthsID: {{"YEAR", 12, "", 0}, {"MONTH", 1, "-", 12}},
	millisID: {{"DAY", day / milli, "", 0}, {"HOUR", hour / milli, " ", 24}, {"MINUTE", minute / milli, ":", 60}, {"SECOND", 1000, ":", 60}},
}

func (c *call) intervalLiteral(text string, units []string) *node {
	id, fields := millisID, []intervalField(nil)
	for kind, all := range intervalFields {
		first := slices.IndexFunc(all, func(f intervalField) bool { return f.unit == units[0] })
		last := slices.IndexFunc(all, func(f intervalField) bool { return f.unit == units[len(units)-1] })
		if first >= 0 && last >= first+len(units)-1 {
			id, fields = kind, all[first:last+1]
		}
	}
	if fields == nil {
		return c.refuse("an INTERVAL is of YEAR TO MONTH, of DAY TO SECOND, or of a part of either")
	}
	size, ok := parseInterval(text, fields)
	if !ok || id == monthsID && max(size, -size) > math.MaxInt32 {
		return c.refuse("this is not written as in INTERVAL '90' MINUTE, INTERVAL '1-6' YEAR TO MONTH or INTERVAL '1 02:03:04.5' DAY TO SECOND")
	}
	return constantOf(cdc.Type{ID: id}, size)
}

func parseInterval(text string, fields []intervalField) (size int64, ok bool) {
	s := scanner{strings.TrimSpace(text)}
	negative := s.sign()
	for i, field := range fields {
		if i > 0 && !s.accept(field.separator) {
			return 0, false
		}
		n, digits := s.number(10)
		if digits == 0 || i > 0 && n >= field.limit {
			return 0, false
		}
		size += n * field.size
	}
	if fields[len(fields)-1].unit == "SECOND" && s.accept(".") {
		size += s.nanos() / 1e6
	}
	if negative {
		size = -size
	}
	return size, s.rest == ""
}
