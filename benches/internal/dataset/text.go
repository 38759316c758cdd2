package dataset

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// appendText writes a value that is not NULL as MySQL does. No decimal is negative.
func appendText(b []byte, kind Kind, v Value) []byte {
	switch kind {
	case Text:
		return append(b, v.Text...)
	case Decimal:
		return append(strconv.AppendInt(b, v.Number/100, 10), '.', byte('0'+v.Number/10%10), byte('0'+v.Number%10))
	case Double:
		return strconv.AppendFloat(b, math.Float64frombits(uint64(v.Number)), 'f', -1, 64)
	case Date:
		return time.Unix(v.Number*secondsPerDay, 0).UTC().AppendFormat(b, time.DateOnly)
	case Instant:
		return time.UnixMicro(v.Number).UTC().AppendFormat(b, time.DateTime+".000000")
	}
	return strconv.AppendInt(b, v.Number, 10)
}

// appendQuoted is appendText as a JSON string. It escapes only the special characters that the shop's texts hold.
func appendQuoted(b []byte, kind Kind, v Value) []byte {
	b = append(b, '"')
	if kind != Text {
		return append(appendText(b, kind, v), '"')
	}
	for _, c := range []byte(v.Text) {
		switch c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\n':
			b = append(b, '\\', 'n')
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}

func appendZoned(b []byte, instant Value) []byte {
	return time.UnixMicro(instant.Number).UTC().AppendFormat(b, time.RFC3339Nano)
}

func appendInt(b []byte, prefix string, value int64) []byte {
	return strconv.AppendInt(append(b, prefix...), value, 10)
}

// appendName starts the member of a JSON object whose brace is written.
func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), name...), '"', ':')
}

// Parse reads a value that is not NULL, as a contestant loads it or as StarRocks prints it.
func Parse(kind Kind, text string) (v Value, err error) {
	switch kind {
	case Text:
		v.Text = text
	case Decimal:
		whole, fraction, _ := strings.Cut(text, ".")
		if fraction = strings.TrimRight(fraction, "0"); len(fraction) > 2 {
			return v, fmt.Errorf("%q has more than two digits in its fraction", text)
		}
		v.Number, err = strconv.ParseInt(whole+fraction+"00"[len(fraction):], 10, 64)
	case Double:
		var number float64
		number, err = strconv.ParseFloat(text, 64)
		v.Number = int64(math.Float64bits(number))
	case Boolean:
		var truth bool
		if truth, err = strconv.ParseBool(text); truth {
			v.Number = 1
		}
	case Date:
		var day time.Time
		day, err = time.Parse(time.DateOnly, text)
		v.Number = day.Unix() / secondsPerDay
	case Instant:
		if len(text) == len("2006-01-02T15:04") {
			text += ":00" // Java leaves out seconds of zero
		}
		var instant time.Time
		instant, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)+"Z")
		v.Number = instant.UnixMicro()
	default:
		v.Number, err = strconv.ParseInt(text, 10, 64)
	}
	return v, err
}
