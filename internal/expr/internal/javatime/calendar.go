package javatime

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	// reform is 15 October 1582, in days from 1970.
	reform = -141427
	// julianEpoch is 1 March of the year 0 by the Julian calendar.
	julianEpoch = -719470
)

func floorDiv(n, unit int64) int64 {
	if n%unit < 0 {
		return n/unit - 1
	}
	return n / unit
}

func floorMod(n, unit int64) int64 { return n - floorDiv(n, unit)*unit }

// date returns the fields of a day, which counts from 1970.
func (d Dialect) date(days int64) (year, month, day int64) {
	if d == Modern || days >= reform {
		y, m, dayOfMonth := time.Unix(days*secondsPerDay, 0).UTC().Date()
		return int64(y), int64(m), int64(dayOfMonth)
	}
	year = floorDiv(4*(days-julianEpoch)+3, 1461)
	sinceMarch := days - julianEpoch - floorDiv(1461*year, 4)
	month = (5*sinceMarch + 2) / 153
	return year + month/10, (month+2)%12 + 1, sinceMarch - (153*month+2)/5 + 1
}

// days is the inverse of date, and takes a month or day beyond its range.
func (d Dialect) days(year, month, day int64) int64 {
	days := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	if d == Modern || days >= reform {
		return days
	}
	year, month = year+floorDiv(month-3, 12), floorMod(month-3, 12)
	return julianEpoch + floorDiv(1461*year, 4) + (153*month+2)/5 + day - 1
}

// weekday is 0 for a Sunday.
func weekday(days int64) int64 { return floorMod(days+4, 7) }
