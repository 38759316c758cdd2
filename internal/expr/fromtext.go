package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
	"sidereal/internal/exactnum"
	"sidereal/internal/secret"
)

// unreadable is the error for text that is no value of a type. It is spelled only if it is shown, which under TRY_CAST it is not.
type unreadable struct {
	text string
	as   *cdc.Type
}

func (u unreadable) Error() string {
	return fmt.Sprintf("%.60q is no %s; to get NULL instead, use TRY_CAST", secret.Value(u.text), u.as)
}

func parsing[R any](to cdc.Type, parse func(string) (R, bool)) conversion {
	return by(func(text string) (R, error) {
		value, ok := parse(text)
		if !ok {
			return value, unreadable{strings.Clone(text[:min(len(text), 240)]), &to}
		}
		return value, nil
	})
}

func (p *compiler) fromText(to cdc.Type) conversion {
	switch {
	case to.ID == cdc.Boolean:
		return parsing(to, parseBoolean)
	case isInteger(to):
		return parsing(to, func(text string) (int64, bool) { return parseInteger(text, to.IntegerBits()) })
	case isFloat(to):
		return parsing(to, func(text string) (float64, bool) { return parseFloat(text, floatBits(to)) })
	case to.ID == cdc.Decimal:
		return parsing(to, func(text string) (decimal128.Num, bool) { return parseDecimal(text, to) })
	case isWide(to):
		return parsing(to, func(text string) (string, bool) { return parseWide(text, to) })
	case to.ID == cdc.Bytes:
		return unchanged{}
	case to.ID == cdc.Date:
		return parsing(to, parseDate)
	case to.ID == cdc.Time:
		return parsing(to, parseTime)
	case isTimestamp(to):
		return p.textToTimestamp(to, false)
	}
	return nil
}

func parseBoolean(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "t", "true", "y", "yes", "1":
		return true, true
	case "f", "false", "n", "no", "0":
		return false, true
	}
	return false, false
}

// parseInteger drops a fraction.
func parseInteger(text string, bits int) (int64, bool) {
	whole, fraction, hasPoint := strings.Cut(strings.Trim(text, " "), ".")
	if hasPoint && (whole == "" || whole == "-" || whole == "+") {
		whole = "0"
	}
	n, err := strconv.ParseInt(whole, 10, bits)
	return n, err == nil && allDigits(fraction)
}

// parseFloat reads what Java does, which includes 1.5f and 0x1p3, but not inf or 1_000.
func parseFloat(text string, bits int) (float64, bool) {
	text = trimControls(text)
	s := scanner{text}
	negative := s.sign()
	switch {
	case s.rest == "NaN":
		return math.NaN(), true
	case s.rest == "Infinity":
		return math.Inf(-int(oneIf(negative))), true
	case s.rest == "" || !isDigit(s.rest[0]) && s.rest[0] != '.' || strings.Contains(text, "_"):
		return 0, false
	case strings.IndexByte("fFdD", text[len(text)-1]) >= 0:
		text = text[:len(text)-1]
	}
	f, err := strconv.ParseFloat(text, bits)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

func parseDecimal(text string, t cdc.Type) (decimal128.Num, bool) {
	s := scanner{text}
	negative := s.sign()
	n, digits := s.number(18)
	scale := 0
	if s.accept(".") {
		var fraction int64
		fraction, scale = s.number(18 - digits)
		n = n*powersOfTen[scale] + fraction
	}
	if s.rest == "" && digits+scale > 0 {
		value, err := rescale(decimal128.FromI64(n*(1-2*oneIf(negative))), scale, t)
		return value, err == nil
	}
	d, ok := parseExact(text)
	if !ok {
		return decimal128.Num{}, false
	}
	value, err := fitDecimal(d, t)
	return value, err == nil
}

func parseWide(text string, t cdc.Type) (string, bool) {
	d, ok := parseExact(text)
	if ok && t.ID == cdc.LargeInt {
		var n exactnum.Number
		d = d.Truncate(0)
		ok = n.Parse([]byte(d.String())) && n.IsInt128()
	}
	text, err := formatWide(d)
	return text, ok && err == nil
}

// parseFields reads up to three numbers between separators, each of which may stand between blanks.
func parseFields(text, separator string, fields *[3]int64) bool {
	for i, field := range strings.SplitN(text, separator, len(fields)) {
		field = trimControls(field)
		n, err := strconv.ParseInt(field, 10, 32)
		if fields[i] = n; err != nil || !isDigit(field[0]) {
			return false
		}
	}
	return true
}

// parseDate takes a year, perhaps a month and a day, and ignores what follows a space.
func parseDate(text string) (days int64, ok bool) {
	if space := strings.IndexByte(text, ' '); space > 0 {
		text = text[:space]
	}
	fields := [3]int64{0, 1, 1}
	if !parseFields(text, "-", &fields) {
		return 0, false
	}
	return dayOf(fields[0], fields[1], fields[2])
}

// parseTime takes hours, perhaps minutes, seconds and a fraction, which it rounds to milliseconds. The hours may be
// beyond a day, or negative, as those of MySQL are.
func parseTime(text string) (micros int64, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	text, fraction, hasFraction := strings.Cut(text, ".")
	var fields [3]int64
	fraction = trimControls(fraction)
	if !parseFields(text, ":", &fields) || hasFraction && strings.Count(text, ":") < 2 || !allDigits(fraction) || fields[1] > 59 || fields[2] > 59 {
		return 0, false
	}
	millis := roundedQuotient((&scanner{fraction}).nanos(), 1e6)
	return (fields[0]*hour + fields[1]*minute + fields[2]*second + millis*milli) * (1 - 2*oneIf(negative)), true
}

var errFinerThanMicros = errors.New("a time has at most 6 fraction digits here; write TIMESTAMP(6) to drop the others")

// textToTimestamp drops the digits beyond the precision, unless exact is set.
func (p *compiler) textToTimestamp(to cdc.Type, exact bool) conversion {
	return by(func(text string) (int64, error) {
		wall, nanos, ok := parseTimestamp(text)
		if !ok {
			return 0, unreadable{strings.Clone(text[:min(len(text), 240)]), &to}
		} else if exact && nanos%1000 != 0 {
			return 0, errFinerThanMicros
		}
		if wall = floorTo(wall+nanos/1000, precisionUnit(to.Precision)); to.ID == cdc.TimestampLTZ {
			return inYears(instantOf(wall, p.zone))
		}
		return inYears(wall)
	})
}

// parseTimestamp reads 2024-1-31 with or without 1:02:03.456. As Java does, it takes a day up to the 31st for
// its month's last, and 24:00:00 for the next midnight.
func parseTimestamp(text string) (wall, nanos int64, ok bool) {
	s := scanner{text}
	year, digits := s.number(4)
	ok = digits == 4 && year > 0
	field := func(separator string, least, most int64) int64 {
		ok = s.accept(separator) && ok
		n, digits := s.number(2)
		ok = ok && digits > 0 && n >= least && n <= most
		return n
	}
	month, dayOfMonth := field("-", 1, 12), field("-", 1, 31)
	if s.rest != "" {
		wall = field(" ", 0, 24)*hour + field(":", 0, 59)*minute + field(":", 0, 59)*second
		if s.accept(".") {
			nanos = s.nanos()
		}
	}
	if !ok || s.rest != "" || wall+min(nanos, 1) > day {
		return 0, 0, false
	}
	days, _ := dayOf(year, month, min(dayOfMonth, daysIn(year, month)))
	return days*day + wall, nanos, true
}
