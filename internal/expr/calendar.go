package expr

import (
	"errors"
	"time"

	"sidereal/cdc"
)

// Lengths in microseconds.
const (
	milli  = 1000
	second = 1000 * milli
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	// The years 0 to 9999 are the days from firstDay, and before endDay.
	firstDay = -719528
	endDay   = 2932897
)

var errYear = errors.New("the result is outside the years 0 to 9999; leave such rows out with CASE or WHERE")

func inYears(micros int64) (int64, error) {
	if micros < firstDay*day || micros >= endDay*day {
		return 0, errYear
	}
	return micros, nil
}

func floorMod(n, unit int64) int64 {
	if n %= unit; n < 0 {
		return n + unit
	}
	return n
}

func floorTo(n, unit int64) int64  { return n - floorMod(n, unit) }
func floorDiv(n, unit int64) int64 { return floorTo(n, unit) / unit }

// precisionUnit is the last digit of a time with so many fraction digits.
func precisionUnit(precision int) int64 { return powersOfTen[6-precision] }

// civil gives the calendar's fields of a wall-clock time.
func civil(wall int64) time.Time { return time.UnixMicro(wall).UTC() }

// midnight takes a month and a day that may be beyond their ranges.
func midnight(year, month, dayOfMonth int64) int64 {
	return time.Date(int(year), time.Month(month), int(dayOfMonth), 0, 0, 0, 0, time.UTC).UnixMicro()
}

func daysIn(year, month int64) int64 {
	if month != 2 {
		return 30 + (month+month/8)%2
	}
	return 28 + oneIf(year%4 == 0 && (year%100 != 0 || year%400 == 0))
}

// dayOf counts the days from 1970 to a date, if there is such a date.
func dayOf(year, month, dayOfMonth int64) (days int64, ok bool) {
	if year > 9999 || month < 1 || month > 12 || dayOfMonth < 1 || dayOfMonth > daysIn(year, month) {
		return 0, false
	}
	return midnight(year, month, dayOfMonth) / day, true
}

// addMonths keeps the day of the month, or else takes the last.
func addMonths(wall, months int64) int64 {
	y, m, d := civil(wall).Date()
	months += int64(y)*12 + int64(m) - 1
	year, month := floorDiv(months, 12), floorMod(months, 12)+1
	return midnight(year, month, min(int64(d), daysIn(year, month))) + floorMod(wall, day)
}

func offsetAt(instant int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * second
}

func wallOf(instant int64, zone *time.Location) int64 { return instant + offsetAt(instant, zone) }

// instantOf reads a time that a change of offset skips or repeats by the offset before the change, as java.time does.
func instantOf(wall int64, zone *time.Location) int64 {
	before, after := offsetAt(wall-day, zone), offsetAt(wall+day, zone)
	if before != after && offsetAt(wall-before, zone) != before && offsetAt(wall-after, zone) == after {
		return wall - after
	}
	return wall - before
}

// wallClock returns what a clock in the session's zone shows for a value of a temporal type. A TIME is on the first day of 1970.
func (p *compiler) wallClock(t cdc.Type) func(int64) int64 {
	switch t.ID {
	case cdc.Date:
		return func(days int64) int64 { return days * day }
	case cdc.TimestampLTZ:
		return func(instant int64) int64 { return wallOf(instant, p.zone) }
	}
	return func(wall int64) int64 { return wall }
}

// fromWallClock is the inverse of wallClock.
func (p *compiler) fromWallClock(wall int64, t cdc.Type) (int64, error) {
	switch t.ID {
	case cdc.Date:
		wall, err := inYears(wall)
		return floorDiv(wall, day), err
	case cdc.Time:
		return floorMod(wall, day), nil
	case cdc.TimestampLTZ:
		if _, err := inYears(wall - max(min(wall, day), -day)); err != nil {
			return 0, err
		}
		return inYears(instantOf(wall, p.zone))
	}
	return inYears(wall)
}

func (p *compiler) betweenTimes(from, to cdc.Type) conversion {
	wall, unit := p.wallClock(from), precisionUnit(to.Precision)
	switch {
	case from.ID == cdc.Time && to.ID == cdc.Time:
		return by(total(func(micros int64) int64 { return micros - micros%min(unit, milli) }))
	case from.ID == to.ID:
		return by(total(func(micros int64) int64 { return floorTo(micros, unit) }))
	case !isTimestamp(from) && !isTimestamp(to):
		return nil
	case to.ID == cdc.Time, from.ID == cdc.Time && to.Precision < 3:
		unit = milli // Flink's TIME has milliseconds, whatever is declared
	}
	return by(func(value int64) (int64, error) { return p.fromWallClock(floorTo(wall(value), unit), to) })
}
