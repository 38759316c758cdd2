package javatime

import (
	"strconv"
	"time"
)

// Format writes what a clock shows at an offset from UTC. Both count seconds.
func (p *Pattern) Format(wall, nanos, offset int64) string {
	days, clock := floorDiv(wall, secondsPerDay), floorMod(wall, secondsPerDay)
	year, month, day := p.dialect.date(days)
	text := make([]byte, 0, 64)
	for _, item := range p.items {
		var n int64
		switch item.letter {
		case 0, '[', ']':
			text = append(text, item.text...)
			continue
		case 'G':
			text = append(text, [...]string{"BC", "AD"}[min(max(year, 0), 1)]...)
			continue
		case 'a':
			text = append(text, halves[clock/(12*3600)]...)
			continue
		case 'E':
			text = p.appendName(text, time.Weekday(weekday(days)).String(), item.count)
			continue
		case 'Z', 'X':
			text = appendOffset(text, offset/60, item)
			continue
		case 'M', 'L':
			if n = month; item.count > 2 {
				text = p.appendName(text, time.Month(month).String(), item.count)
				continue
			}
		case 'Q':
			if n = (month + 2) / 3; item.count > 2 {
				text, item.count = append(text, 'Q'), 1
			}
		case 'y', 'Y', 'u':
			n = p.year(item, year, days)
			if p.dialect == Modern && item.count > 3 && len(strconv.FormatInt(n, 10)) > item.count {
				text = append(text, '+')
			}
		case 'd':
			n = day
		case 'D':
			n = days - p.dialect.days(year, 1, 1) + 1
		case 'e':
			n = weekday(days) + 1
		case 'F':
			n = (day + 6) / 7
		case 'W':
			n = (day-1+weekday(days-day+1))/7 + 1
		case 'w':
			n = (saturday(days)-p.dialect.days(p.weekYear(days), 1, 1))/7 + 1
		default:
			n = p.clockField(item, clock, nanos)
		}
		text = appendPadded(text, n, item.count)
	}
	return string(text)
}

var halves = []string{"AM", "PM"}

// saturday ends a week, which belongs to that day's year.
func saturday(days int64) int64 { return days + 6 - weekday(days) }

func (p *Pattern) weekYear(days int64) int64 {
	year, _, _ := p.dialect.date(saturday(days))
	return year
}

func (p *Pattern) year(item item, year, days int64) int64 {
	switch {
	case item.letter == 'u' && p.dialect == Legacy: // where it is the day of the week
		return (weekday(days)+6)%7 + 1
	case item.letter == 'Y':
		year = p.weekYear(days)
	case item.letter == 'y' && year < 1:
		year = 1 - year
	}
	if item.count == 2 {
		return floorMod(year, 100)
	}
	return year
}

func (p *Pattern) clockField(item item, clock, nanos int64) int64 {
	switch hour := clock / 3600; item.letter {
	case 'H':
		return hour
	case 'k':
		return (hour+23)%24 + 1
	case 'K':
		return hour % 12
	case 'h':
		return (hour+11)%12 + 1
	case 'm':
		return clock / 60 % 60
	case 's':
		return clock % 60
	case 'A':
		return clock*1000 + nanos/1e6
	case 'n':
		return nanos
	}
	return nanos / p.fractionUnit(item)
}

// fractionUnit is the nanoseconds that a run of S counts.
func (p *Pattern) fractionUnit(item item) int64 {
	if p.dialect == Legacy {
		return 1e6
	}
	return [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}[item.count]
}

func (p *Pattern) appendName(text []byte, name string, count int) []byte {
	return append(text, p.shorten(name, count)...)
}

func (p *Pattern) shorten(name string, count int) string {
	if count < 4 {
		return name[:3]
	} else if count == 5 && p.dialect == Modern {
		return name[:1]
	}
	return name
}

func appendPadded(text []byte, n int64, width int) []byte {
	if n < 0 {
		text, n = append(text, '-'), -n
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		text = append(text, '0')
	}
	return strconv.AppendInt(text, n, 10)
}

func appendOffset(text []byte, minutes int64, item item) []byte {
	switch {
	case minutes == 0 && item.letter == 'X':
		return append(text, 'Z')
	case minutes < 0:
		text, minutes = append(text, '-'), -minutes
	default:
		text = append(text, '+')
	}
	if text = appendPadded(text, minutes/60, 2); item.letter == 'X' && item.count == 1 {
		return text
	} else if item.letter == 'X' && item.count == 3 {
		text = append(text, ':')
	}
	return appendPadded(text, minutes%60, 2)
}
