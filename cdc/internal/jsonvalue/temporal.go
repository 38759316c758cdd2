package jsonvalue

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86_400 * microsPerSecond
	// firstDay and lastDay are 0000-01-01 and 9999-12-31.
	firstDay, lastDay = -719_528, 2_932_896
)

var errYearRange = errors.New("lies outside the years 0 to 9999; to load it as the source writes it, " +
	"make the column BIGINT (a count) or STRING (text) under `columns`")

func errNot(target cdc.Type) error {
	return fmt.Errorf("is not a %s; give the column another type under `columns`", target)
}

// clockText walks date and time text. After a mismatch, bad is set and the results mean nothing.
type clockText struct {
	rest []byte
	bad  bool
	// subMicros is set by a fraction that microseconds cannot hold.
	subMicros bool
}

func (c *clockText) accept(b byte) bool {
	if len(c.rest) == 0 || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *clockText) expect(b byte) { c.bad = !c.accept(b) || c.bad }

func (c *clockText) atDigit() bool { return len(c.rest) > 0 && '0' <= c.rest[0] && c.rest[0] <= '9' }

func (c *clockText) number(minDigits, maxDigits int, limit int64) (n int64) {
	rest, digits := c.rest, 0
	for ; digits < maxDigits && digits < len(rest) && rest[digits]-'0' <= 9; digits++ {
		n = n*10 + int64(rest[digits]-'0')
	}
	c.rest, c.bad = rest[digits:], c.bad || digits < minDigits || n > limit
	return n
}

// date reads YYYY-MM-DD as days since 1970.
func (c *clockText) date() int64 {
	year := c.number(4, 4, 9999)
	c.expect('-')
	month := c.number(2, 2, 12)
	c.expect('-')
	day := c.number(2, 2, 31)
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	c.bad = c.bad || month == 0 || day == 0 || day > 28 && int64(date.Day()) != day
	return date.Unix() / 86_400
}

// clock reads HH:MM[:SS[.fraction]] as microseconds.
func (c *clockText) clock(maxHours int64) int64 {
	seconds := c.number(2, 4, maxHours) * 3600
	c.expect(':')
	seconds += c.number(2, 2, 59) * 60
	if !c.accept(':') {
		return seconds * microsPerSecond
	}
	micros := (seconds + c.number(2, 2, 59)) * microsPerSecond
	if c.accept('.') {
		length := len(c.rest)
		fraction := c.number(1, 6, microsPerSecond)
		micros += fraction * [...]int64{0, 100_000, 10_000, 1000, 100, 10, 1}[length-len(c.rest)]
		for c.atDigit() {
			c.subMicros = c.number(1, 1, 9) != 0 || c.subMicros
		}
	}
	return micros
}

// zone reads Z or ±HH[[:]MM[:SS]], if there, as microseconds ahead of UTC.
func (c *clockText) zone() (offset int64, given bool) {
	sign := int64(1)
	switch {
	case c.accept('Z'):
		return 0, true
	case c.accept('-'):
		sign = -1
	case !c.accept('+'):
		return 0, false
	}
	offset = c.number(2, 2, 23) * 3600
	if c.accept(':') || c.atDigit() {
		offset += c.number(2, 2, 59) * 60
	}
	if c.accept(':') {
		offset += c.number(2, 2, 59)
	}
	return sign * offset * microsPerSecond, true
}

func (c *clockText) ended() bool { return !c.bad && len(c.rest) == 0 }

func dateReader() Reader {
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		days, ok := SmallInteger(token)
		if !ok {
			text, err := unquoter.Text(token)
			if err != nil {
				return err
			}
			c := clockText{rest: text}
			days = c.date()
			if c.accept('Z'); !c.ended() {
				return errNot(cdc.Type{ID: cdc.Date})
			}
		}
		if days < firstDay || days > lastDay {
			return errYearRange
		}
		column.Append32(uint32(days))
		return nil
	}
}

// countToMicros reads an integer token in the given unit.
func countToMicros(token []byte, unit cdc.Encoding, target cdc.Type) (int64, error) {
	count, ok := SmallInteger(token)
	if !ok {
		var err error
		if count, err = strconv.ParseInt(string(token), 10, 64); err != nil {
			return 0, errNot(target)
		}
	}
	factor := int64(1)
	switch unit {
	case cdc.Seconds:
		factor = microsPerSecond
	case cdc.Milliseconds:
		factor = 1000
	case cdc.Microseconds:
	case cdc.Nanoseconds:
		if count%1000 != 0 {
			return 0, errSubMicros
		}
		return count / 1000, nil
	default:
		return 0, errors.New("could count seconds, milliseconds, microseconds or nanoseconds, and no schema says; " +
			"name the unit under `encodings`")
	}
	if count > math.MaxInt64/factor || count < math.MinInt64/factor {
		return 0, errYearRange
	}
	return count * factor, nil
}

var errSubMicros = errors.New("is finer than a microsecond; make the column BIGINT (a count) or STRING (text) under `columns`")

// microsReader joins the two ways of writing a time, as a count or as text, and checks the precision.
func microsReader(wire Wire, target cdc.Type, low, high int64, parse func(*clockText) (int64, error)) Reader {
	var unquoter Unquoter
	var c clockText
	step := int64(math.Pow10(6 - target.Precision))
	read := func(token []byte) (int64, error) {
		if token[0] != '"' {
			return countToMicros(token, wire.Encoding, target)
		}
		text, err := unquoter.Text(token)
		if err != nil {
			return 0, err
		}
		c = clockText{rest: text}
		micros, err := parse(&c)
		switch {
		case !c.ended():
			return 0, errNot(target)
		case c.subMicros:
			return 0, errSubMicros
		}
		return micros, err
	}
	return func(token []byte, column *rows.Vector) error {
		micros, err := read(token)
		switch {
		case err != nil:
			return err
		case micros < low || micros > high:
			return errYearRange
		case step > 1 && micros%step != 0:
			return errDoesNotFit(target)
		}
		column.Append64(uint64(micros))
		return nil
	}
}

func timeReader(wire Wire, target cdc.Type) Reader {
	return microsReader(wire, target, math.MinInt64, math.MaxInt64, func(c *clockText) (int64, error) {
		negative := c.accept('-')
		micros := c.clock(9999)
		c.accept('Z')
		if negative {
			micros = -micros
		}
		return micros, nil
	})
}

func timestampReader(wire Wire, target cdc.Type) Reader {
	return microsReader(wire, target, firstDay*microsPerDay, (lastDay+1)*microsPerDay-1, func(c *clockText) (int64, error) {
		micros := c.date() * microsPerDay
		if !c.accept('T') {
			c.expect(' ')
		}
		micros += c.clock(23)
		// Debezium ends wall-clock times with Z too, so a Z shifts nothing either way.
		offset, zoned := c.zone()
		switch {
		case target.ID == cdc.TimestampLTZ && !zoned:
			return 0, errors.New("has no time zone, so it is no instant; make the column TIMESTAMP under `columns`")
		case target.ID == cdc.Timestamp && offset != 0:
			return 0, errors.New("has a time zone, which TIMESTAMP would lose; make the column TIMESTAMP_LTZ under `columns`")
		}
		return micros - offset, nil
	})
}
