package jsonvalue

import "encoding/binary"

// clockText walks date and time text. After a mismatch, bad is set and the results mean nothing.
type clockText struct {
	rest []byte
	bad  bool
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

func (c *clockText) ended() bool { return !c.bad && len(c.rest) == 0 }

func (c *clockText) number(minDigits, maxDigits int, limit int64) (n int64) {
	rest, digits := c.rest, 0
	for ; digits < maxDigits && digits < len(rest) && rest[digits]-'0' <= 9; digits++ {
		n = n*10 + int64(rest[digits]-'0')
	}
	c.rest, c.bad = rest[digits:], c.bad || digits < minDigits || n > limit
	return n
}

// date reads [±]YYYY-MM-DD as seconds since 1970. They mean nothing if the month or day is zero.
func (c *clockText) date() (seconds int64, zero bool) {
	year, month := c.yearAndMonth()
	day := c.number(2, 2, 31)
	if month == 0 || day == 0 {
		return 0, true
	}
	first := firstDayOf(year, month)
	c.bad = c.bad || day > 28 && first+day > firstDayOf(year, month+1)
	return (first + day - 1) * secondsPerDay, false
}

func (c *clockText) yearAndMonth() (year, month int64) {
	if pairs, ok := c.peekPairs(dateShape, dateLimits); ok && byte(pairs>>40) <= 12 {
		c.rest = c.rest[8:]
		return int64(byte(pairs))*100 + int64(byte(pairs>>16)), int64(byte(pairs >> 40))
	}
	negative := !c.atDigit() && !c.accept('+') && c.accept('-')
	if year = c.number(4, 9, 999_999_999); negative {
		year = -year
	}
	c.expect('-')
	month = c.number(2, 2, 12)
	c.expect('-')
	return year, month
}

// The usual eight bytes 0000-00- and 00:00:00, the first lowest, and how far each byte may be above that.
const (
	dateShape, dateLimits   = 0x2d30302d30303030, 0x0009010009090909
	clockShape, clockLimits = 0x30303a30303a3030, 0x0905000905000909
)

// peekPairs checks the next eight bytes against a shape. Each byte of the result has the number of two digits that starts there.
func (c *clockText) peekPairs(shape, limits uint64) (pairs uint64, ok bool) {
	if len(c.rest) < 8 {
		return 0, false
	}
	digits := binary.LittleEndian.Uint64(c.rest) ^ shape
	return digits*10 + digits>>8, exceeds(digits, limits) == 0
}

// firstDayOf returns days since 1970, several times faster than time.Date. The month may be 13.
func firstDayOf(year, month int64) int64 {
	// Years start in March here, which puts the leap day last, and are moved by whole leap cycles to be positive.
	const cycles, daysPerCycle, daysTo1970 = 2_500_000, 146_097, 719_468
	y, m := uint64(year+400*cycles), uint64(month-3)
	if month < 3 {
		y, m = y-1, m+12
	}
	return int64(365*y+y/4-y/100+y/400+(153*m+2)/5) - cycles*daysPerCycle - daysTo1970
}

// clock reads HH:MM[:SS[.fraction]].
func (c *clockText) clock(maxHours int64) (seconds, nanos int64) {
	if pairs, ok := c.peekPairs(clockShape, clockLimits); ok && int64(byte(pairs)) <= maxHours {
		c.rest, seconds = c.rest[8:], int64(byte(pairs))*3600+int64(byte(pairs>>24))*60+int64(byte(pairs>>48))
	} else {
		seconds = c.number(2, 10, maxHours) * 3600
		c.expect(':')
		seconds += c.number(2, 2, 59) * 60
		if !c.accept(':') {
			return seconds, 0
		}
		seconds += c.number(2, 2, 59)
	}
	if c.accept('.') {
		length := len(c.rest)
		nanos = c.number(1, 9, nanosPerSecond)
		nanos *= [...]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}[length-len(c.rest)]
		for c.atDigit() {
			c.number(1, 1, 0)
		}
	}
	return seconds, nanos
}

// offset reads [ ]±HH[[:]MM[:SS]] as seconds ahead of UTC.
func (c *clockText) offset() int64 {
	c.accept(' ')
	sign := int64(-1)
	if !c.accept('-') {
		c.expect('+')
		sign = 1
	}
	offset := c.number(2, 2, 23) * 3600
	if c.accept(':') || c.atDigit() {
		offset += c.number(2, 2, 59) * 60
	}
	if c.accept(':') {
		offset += c.number(2, 2, 59)
	}
	return sign * offset
}

// time reads a time of day or a signed span of time.
func (c *clockText) time() (m moment) {
	negative := c.accept('-')
	m.seconds, m.nanos = c.clock(9_999_999_999)
	c.accept('Z')
	if negative {
		m = normalMoment(-m.seconds, -m.nanos)
	}
	return m
}

// timestamp reads a date, which a clock and a zone may follow. GoldenGate puts a colon before the clock.
func (c *clockText) timestamp() (m moment) {
	midnight, zero := c.date()
	if c.accept('T') || c.accept(' ') || c.accept(':') {
		m.seconds, m.nanos = c.clock(23)
	} else {
		c.bad = c.bad || len(c.rest) > 1
	}
	m.seconds += midnight
	if m.zoned = len(c.rest) > 0; m.zoned && !c.accept('Z') {
		m.offset = int32(c.offset())
	}
	if zero {
		m.kind = zeroDate
	}
	return m
}
