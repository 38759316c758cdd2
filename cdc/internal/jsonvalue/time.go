package jsonvalue

import (
	"errors"
	"math"
	"strconv"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// firstSecond and lastSecond are 0000-01-01 00:00:00 and 9999-12-31 23:59:59.
const firstSecond, lastSecond = -62_167_219_200, 253_402_300_799

var (
	errYearRange = errors.New("lies outside the years 0 to 9999; make the column STRING under `types`")
	errSubMicros = errors.New("is finer than a microsecond; make the column STRING under `types`")
	errZeroDate  = errors.New("has a zero month or day; set `zero_dates` to null or clamp, or make the column STRING under `types`")
	errInfinite  = errors.New("is infinite; set `infinite_dates` to null or clamp, or make the column STRING under `types`")
)

// timeColumn stores moments as a Date, Time or timestamp.
type timeColumn struct {
	target cdc.Type
	policy cdc.ValuePolicy
	// first and last are the seconds that the column holds, and step is its precision in nanoseconds.
	first, last, step int64
}

func newTimeColumn(target cdc.Type, policy cdc.ValuePolicy) *timeColumn {
	c := &timeColumn{target: target, policy: policy, first: firstSecond, last: lastSecond, step: int64(math.Pow10(9 - target.Precision))}
	if target.ID == cdc.Time {
		c.last = math.MaxInt64/microsPerSecond - 1
		c.first = -c.last
	}
	return c
}

func timeReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	if wire.Type.ID == cdc.Timestamp && target.ID == cdc.TimestampLTZ && policy.Zone == nil {
		return nil, errInconvertible(wire, target, "set `time_zone`, or give the column a fitting type under `types`")
	}
	decoder, c := newMomentDecoder(wire, target), newTimeColumn(target, policy)
	read := func(token []byte, column *rows.Vector) error {
		m, err := decoder.decode(token)
		if err != nil {
			return err
		}
		return c.store(m, column)
	}

	// A count in range that needs no more than a multiplication is by far the most common token.
	switch perSecond := decoder.perSecond; {
	case decoder.written.ID != target.ID:
	case target.ID == cdc.Date:
		return func(token []byte, column *rows.Vector) error {
			if days, ok := SmallInteger(token); ok && firstSecond/secondsPerDay <= days && days <= lastSecond/secondsPerDay {
				column.Append32(uint32(days))
				return nil
			}
			return read(token, column)
		}, nil
	case perSecond > 0 && nanosPerSecond/perSecond >= c.step:
		low, high, factor := c.first*perSecond, c.last*perSecond, microsPerSecond/perSecond
		return func(token []byte, column *rows.Vector) error {
			if count, ok := SmallInteger(token); ok && low <= count && count <= high {
				column.Append64(uint64(count * factor))
				return nil
			}
			return read(token, column)
		}, nil
	}
	return read, nil
}

func (c *timeColumn) store(m moment, column *rows.Vector) (err error) {
	switch {
	case m.kind != finite:
		return c.substitute(m.kind, column)
	case c.target.ID == cdc.TimestampLTZ:
		if m.seconds, err = m.instant(c.policy.Zone); err != nil {
			return err
		}
	case m.offset != 0:
		return errors.New("has a time zone, which its column would lose; make the column TIMESTAMP_LTZ under `types`")
	}
	switch {
	case (m.seconds < c.first || m.seconds > c.last) && c.target.ID != cdc.Time:
		return errYearRange
	case m.nanos%1000 != 0:
		return errSubMicros
	case m.seconds < c.first, m.seconds > c.last, c.step > 1000 && m.nanos%c.step != 0,
		c.target.ID == cdc.Date && (m.seconds%secondsPerDay != 0 || m.nanos != 0):
		return errDoesNotFit(c.target)
	}
	c.append(m.seconds, m.nanos, column)
	return nil
}

func (c *timeColumn) append(seconds, nanos int64, column *rows.Vector) {
	if c.target.ID == cdc.Date {
		column.Append32(uint32(seconds / secondsPerDay))
	} else {
		column.Append64(uint64(seconds*microsPerSecond + nanos/1000))
	}
}

func (c *timeColumn) substitute(kind momentKind, column *rows.Vector) error {
	substitute, refusal := c.policy.InfiniteDates, errInfinite
	if kind == zeroDate {
		substitute, refusal = c.policy.ZeroDates, errZeroDate
	}
	switch {
	case substitute == cdc.Refuse:
		return refusal
	case substitute == cdc.Null:
		column.AppendNull()
	case kind == infinity:
		c.append(c.last, nanosPerSecond-c.step, column)
	default:
		c.append(c.first, 0, column)
	}
	return nil
}

// timeText spells any time as a String. It has six fraction digits, or nine if it needs them.
// Text that names no one moment, such as a zero date, stays as it is.
func timeText(wire Wire, zone *time.Location) converter {
	decoder, id := newMomentDecoder(wire, wire.Type), wire.Type.ID
	var text []byte
	return func(token []byte) ([]byte, error) {
		m, err := decoder.decode(token)
		if err == nil && m.kind == finite && id == cdc.TimestampLTZ {
			m.seconds, err = m.instant(zone)
		}
		fits := id == cdc.TimestampLTZ || m.offset == 0 && (id != cdc.Date || m.seconds%secondsPerDay == 0 && m.nanos == 0)
		switch {
		case token[0] == '"' && (err != nil || m.kind == zeroDate || !fits):
			return decoder.unquoter.utf8Text(token)
		case err != nil:
			return nil, err
		case m.kind == zeroDate:
			return nil, errNot(wire.Type)
		case m.kind == infinity:
			text = append(text[:0], "infinity"...)
		case m.kind == minusInfinity:
			text = append(text[:0], "-infinity"...)
		default:
			text = appendMoment(text[:0], m, id)
		}
		return text, nil
	}
}

func appendMoment(dst []byte, m moment, id cdc.TypeID) []byte {
	if id == cdc.Time {
		return appendClock(dst, m)
	}
	year, month, day := time.Unix(m.seconds, 0).UTC().Date()
	if dst = appendDate(dst, int64(year), int64(month), int64(day)); id == cdc.Date {
		return dst
	}
	m.seconds = (m.seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	if dst = appendClock(append(dst, ' '), m); id == cdc.TimestampLTZ {
		dst = append(dst, 'Z')
	}
	return dst
}

func appendDate(dst []byte, year, month, day int64) []byte {
	if year > 9999 {
		dst = append(dst, '+')
	}
	return appendPadded(append(appendPadded(append(appendPadded(dst, year, 4), '-'), month, 2), '-'), day, 2)
}

func appendClock(dst []byte, m moment) []byte {
	if m.seconds < 0 {
		dst, m = append(dst, '-'), normalMoment(-m.seconds, -m.nanos)
	}
	dst = append(appendHMS(dst, m.seconds/3600, m.seconds/60%60, m.seconds%60), '.')
	if m.nanos%1000 == 0 {
		return appendPadded(dst, m.nanos/1000, 6)
	}
	return appendPadded(dst, m.nanos, 9)
}

func appendHMS(dst []byte, hour, minute, second int64) []byte {
	return appendPadded(append(appendPadded(append(appendPadded(dst, hour, 2), ':'), minute, 2), ':'), second, 2)
}

func appendPadded(dst []byte, n int64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], n, 10)
	if n < 0 {
		dst, digits = append(dst, '-'), digits[1:]
	}
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
