package expr

import (
	"errors"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
)

var timeFunctions = map[string]function{
	"NOW": clock(instantType), "CURRENT_TIMESTAMP": clock(instantType), "CURRENT_ROW_TIMESTAMP": clock(instantType), "PROCTIME": clock(instantType),
	"LOCALTIMESTAMP": clock(wallType), "CURRENT_DATE": clock(dateType), "CURRENT_TIME": clock(timeType), "LOCALTIME": clock(timeType),

	"EXTRACT": {"kt", func(c *call) *node { return c.extract(c.args[0].keyword, c.args[1]) }},
	"YEAR":    part("YEAR"), "QUARTER": part("QUARTER"), "MONTH": part("MONTH"), "WEEK": part("WEEK"), "DAYOFYEAR": part("DOY"),
	"DAYOFMONTH": part("DAY"), "DAYOFWEEK": part("DOW"), "HOUR": part("HOUR"), "MINUTE": part("MINUTE"), "SECOND": part("SECOND"),

	"TIMESTAMPADD":     {"kit", (*call).timestampAdd},
	"TIMESTAMPDIFF":    {"ktt", (*call).timestampDiff},
	"TO_TIMESTAMP_LTZ": {"ni", (*call).sinceEpoch},
}

// now is the same for all rows of a batch.
func now() *node {
	return changing(instantType, func(b *batch, _ []bool) vector {
		if b.now.IsZero() {
			b.now = time.Now()
		}
		return vector{values: []int64{b.now.UnixMilli() * milli}}
	})
}

func clock(t cdc.Type) function {
	return function{"", func(c *call) *node { return c.convert(now(), t) }}
}

func part(unit string) function {
	return function{"t", func(c *call) *node { return c.extract(unit, c.args[0]) }}
}

var dateParts = map[string]func(time.Time) int{
	"MILLENNIUM": func(t time.Time) int { return (t.Year() + 999) / 1000 },
	"CENTURY":    func(t time.Time) int { return (t.Year() + 99) / 100 },
	"DECADE":     func(t time.Time) int { return t.Year() / 10 },
	"YEAR":       time.Time.Year,
	"ISOYEAR":    func(t time.Time) int { year, _ := t.ISOWeek(); return year },
	"QUARTER":    func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":      func(t time.Time) int { return int(t.Month()) },
	"WEEK":       func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"DAY":        time.Time.Day,
	"DOY":        time.Time.YearDay,
	"DOW":        func(t time.Time) int { return int(t.Weekday()) + 1 },
	"ISODOW":     func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
}

var clockParts = map[string]func(wall int64) int64{
	"HOUR":        func(wall int64) int64 { return wall / hour },
	"MINUTE":      func(wall int64) int64 { return wall / minute % 60 },
	"SECOND":      func(wall int64) int64 { return wall / second % 60 },
	"MILLISECOND": func(wall int64) int64 { return wall % second / milli },
	"MICROSECOND": func(wall int64) int64 { return wall % second },
	"NANOSECOND":  func(wall int64) int64 { return wall % second * 1000 },
}

func (c *call) extract(unit string, x *node) *node {
	wall, ofDate, ofClock := c.wallClock(x.Type), dateParts[unit], clockParts[unit]
	switch {
	case ofClock != nil && x.ID == cdc.Time:
		return apply1(c, bigIntType, x, total(ofClock))
	case ofClock != nil:
		return apply1(c, bigIntType, x, total(func(value int64) int64 { return ofClock(floorMod(wall(value), day)) }))
	case ofDate == nil && unit != "EPOCH":
		return c.refuse("EXTRACT has no unit %s; it has YEAR, MONTH, DAY, HOUR and the others of docs/expressions.md", unit)
	case x.ID == cdc.Time:
		return c.refuse("a TIME has no %s", unit)
	case unit == "EPOCH":
		return apply1(c, bigIntType, x, total(func(value int64) int64 { return floorDiv(wall(value), second) }))
	}
	return apply1(c, bigIntType, x, total(func(value int64) int64 { return int64(ofDate(civil(wall(value)))) }))
}

// timeUnit is a number of months, or else of microseconds. Its periods start at an origin, which is a month from the
// year 0, or a time.
type timeUnit struct{ months, micros, origin int64 }

var timeUnits = map[string]timeUnit{
	"MILLENNIUM": {months: 12000, origin: 12}, "CENTURY": {months: 1200, origin: 12}, "DECADE": {months: 120},
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1},
	"WEEK": {micros: 7 * day, origin: 3 * day}, // a Sunday
	"DAY":  {micros: day}, "HOUR": {micros: hour}, "MINUTE": {micros: minute}, "SECOND": {micros: second},
	"MILLISECOND": {micros: milli}, "MICROSECOND": {micros: 1},
}

func (c *call) timeUnit(name string) timeUnit {
	unit, found := timeUnits[name]
	if !found {
		c.refuse("%s has no unit %s; it has YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND and MICROSECOND", c.name, name)
		return timeUnit{micros: 1}
	}
	return unit
}

// floorTime goes to the start of a period, or up to the start of the next. For a week and more, Flink takes all of the
// period's first day for its start.
func (c *call) floorTime(x *node, unitName string, up bool) *node {
	unit, wallClock := c.timeUnit(unitName), c.wallClock(x.Type)
	long := unit.months > 0 || unit.micros > day
	if x.ID == cdc.Time && (long || unit.micros == day) {
		return c.refuse("a TIME has no %s", unitName)
	}
	return apply1(c, x.Type, x, func(value int64) (int64, error) {
		wall := wallClock(value)
		if long {
			wall = floorTo(wall, day)
		}
		var start int64
		if unit.months > 0 {
			year, month, _ := civil(wall).Date()
			start = midnight(0, floorTo(int64(year)*12+int64(month)-1-unit.origin, unit.months)+unit.origin+1, 1)
		} else {
			start = floorTo(wall-unit.origin, unit.micros) + unit.origin
		}
		if up && start < wall {
			start = addMonths(start, unit.months) + unit.micros
		}
		switch {
		case x.ID == cdc.Time:
			return start, nil
		case x.ID == cdc.TimestampLTZ && !long && unit.micros < day:
			return inYears(value + start - wall) // within the hour that a change of offset repeats
		}
		return c.fromWallClock(start, x.Type)
	})
}

// temporalArithmetic is + - * / for what is not two numbers.
func (c *call) temporalArithmetic(x, y *node) *node {
	operator := c.name[0]
	if operator == '+' && isInterval(x.Type) || operator == '*' && isInterval(y.Type) {
		x, y = y, x
	}
	adds := operator == '+' || operator == '-'
	switch {
	case adds && isTemporal(x.Type) && isInterval(y.Type):
		unit := timeUnit{months: oneIf(y.ID == monthsID), micros: milli * oneIf(y.ID == millisID)}
		if operator == '-' {
			unit.months, unit.micros = -unit.months, -unit.micros
		}
		return c.shift(x, y, unit)
	case adds && isInterval(x.Type) && x.ID == y.ID, !adds && isInterval(x.Type) && isNumber(y.Type):
		if isInterval(y.Type) {
			y = y.as(bigIntType)
		}
		return c.convert(c.calculate(operator, x.as(bigIntType), y), bigIntType).as(x.Type)
	case isTemporal(x.Type) || isTemporal(y.Type):
		return c.mismatch("add an INTERVAL, as in placed + INTERVAL '1' DAY, or use TIMESTAMPADD or TIMESTAMPDIFF")
	}
	return c.mismatch("it takes numbers, so write a CAST; text is joined by ||")
}

// shift adds a number of units. An instant moves as in UTC, a DATE by whole days only, and a TIME round the clock.
func (c *call) shift(x, count *node, unit timeUnit) *node {
	return apply2(c, x.Type, x, count, func(value, count int64) (int64, error) {
		months, okMonths := smallProduct(count, unit.months)
		micros, okMicros := smallProduct(count, unit.micros)
		switch {
		case !okMonths || !okMicros || magnitude(months) > 12*10000:
			return 0, errYear
		case x.ID == cdc.Time && (value < 0 || value >= day):
			return value + micros, nil // it is no time of day
		case x.ID == cdc.Time:
			return floorMod(value+micros, day), nil
		case x.ID == cdc.Date:
			return c.fromWallClock(addMonths(value*day, months)+micros/day*day, dateType)
		case months != 0:
			return inYears(addMonths(value, months))
		}
		return inYears(value + micros)
	})
}

func (c *call) timestampAdd() *node {
	unit, x := c.timeUnit(c.args[0].keyword), c.args[2]
	if t := x.Type; unit.micros > 0 && unit.micros < day {
		if t.ID == cdc.Date {
			t = cdc.Type{ID: cdc.Timestamp, Precision: 6}
		}
		for precisionUnit(t.Precision) > unit.micros {
			t.Precision++
		}
		x = c.convert(x, t)
	}
	return c.shift(x, c.args[1], unit)
}

// timestampDiff counts whole units, and as in Flink sees milliseconds only, and wraps beyond an INT.
func (c *call) timestampDiff() *node {
	unit, x, y := c.timeUnit(c.args[0].keyword), c.args[1], c.args[2]
	if x.ID != y.ID && (x.ID == cdc.TimestampLTZ || y.ID == cdc.TimestampLTZ || x.ID == cdc.Time || y.ID == cdc.Time) {
		return c.mismatch("CAST one to the type of the other")
	} else if unit.months == 0 && unit.micros < second {
		return c.refuse("the smallest unit of TIMESTAMPDIFF is SECOND")
	}
	micros := func(n *node, value int64) int64 {
		if n.ID == cdc.Date {
			return value * day
		}
		return floorTo(value, milli)
	}
	return apply2(c, intType, x, y, func(from, to int64) (int64, error) {
		if from, to = micros(x, from), micros(y, to); unit.months > 0 {
			return monthsBetween(from, to) / unit.months, nil
		}
		return wrap((to-from)/unit.micros, 32), nil
	})
}

// monthsBetween counts as Flink does: by the dates, and one less if they then meet with the time of day short.
func monthsBetween(from, to int64) int64 {
	months := wholeMonths(floorTo(from, day), floorTo(to, day))
	reached := addMonths(from, months)
	return months - oneIf(floorTo(reached, day) == floorTo(to, day) && reached > to)
}

func wholeMonths(from, to int64) int64 {
	if to < from {
		return -wholeMonths(to, from)
	}
	a, b := civil(from), civil(to)
	months := int64(b.Year()-a.Year())*12 + int64(b.Month()-a.Month())
	return months - oneIf(addMonths(from, months) > to)
}

var errEpochUnit = errors.New("TO_TIMESTAMP_LTZ takes 0 for seconds, or 3 for milliseconds; divide microseconds by 1000")

// sinceEpoch is NULL outside the years 0 to 9999. As in Flink, only a float's fraction of a second counts.
func (c *call) sinceEpoch() *node {
	x := c.args[0]
	if precision, is := known[int64](c.args[1]); is && precision != 0 && precision != 3 {
		return c.refuse("%w", errEpochUnit)
	}
	if x.ID == cdc.Decimal {
		scale := x.Scale
		x = apply1(c, doubleType, x, total(func(n decimal128.Num) float64 { return exactValue(n, scale).Truncate(0).InexactFloat64() }))
	}
	return apply2(c, instantType, c.convert(x, doubleType), c.args[1], func(count float64, precision int64) (int64, error) {
		if precision == 0 {
			count *= 1000
		} else if precision != 3 {
			return 0, errEpochUnit
		}
		if millis := math.Trunc(count); millis >= firstDay*day/milli && millis < endDay*day/milli {
			return int64(millis) * milli, nil
		}
		return 0, errNull
	})
}
