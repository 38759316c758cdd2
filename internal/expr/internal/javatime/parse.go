package javatime

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Reading is a time as a text gives it. What the pattern lacks is as at the start of 1970.
type Reading struct {
	// Wall and Offset count seconds.
	Wall, Nanos, Offset int64
	HasOffset           bool
}

// Errors of Parse.
var (
	ErrMismatch = errors.New("the text does not match the pattern")
	// ErrZoneName is for a text that Java might read.
	ErrZoneName = errors.New("the text names its time zone, and only offsets such as +0100 are read")
)

// fields is the state of a reading. It is copied for the sake of an optional section.
type fields struct {
	rest                                          string
	year, month, day, hour, minute, second, nanos int64
	// weekday and afternoon are -1 unless they were read.
	weekday, afternoon, offset int64
	// hourLetter says how the hour counts, and date has the letters of the date that were read.
	hourLetter          byte
	date                string
	hasOffset, zoneName bool
	// shortYear is set for a year of two digits.
	shortYear bool
}

// Parse reads a text. The legacy dialect is lenient: it carries a field's excess over into the next, and ignores
// whatever follows the pattern's end.
func (p *Pattern) Parse(text string) (Reading, error) {
	f := fields{rest: text, year: 1970, month: 1, day: 1, weekday: -1, afternoon: -1}
	if _, ok := p.section(&f, p.items); f.zoneName {
		return Reading{}, ErrZoneName
	} else if !ok || p.dialect == Modern && (f.rest != "" || !f.settle()) {
		return Reading{}, ErrMismatch
	}
	switch f.hourLetter {
	case 'k':
		f.hour -= 24 * oneIf(f.hour == 24)
	case 'h':
		f.hour -= 12 * oneIf(f.hour == 12)
		fallthrough
	case 'K', 0:
		f.hour += 12 * max(f.afternoon, 0)
	}
	wall := func() int64 {
		return p.dialect.days(f.year, f.month, f.day)*secondsPerDay + f.hour*3600 + f.minute*60 + f.second + floorDiv(f.nanos, 1e9)
	}
	if f.shortYear {
		// The legacy dialect takes the hundred years from 80 years ago, and the modern one those from 2000.
		first := time.Now().UTC().AddDate(-80, 0, 0)
		if f.year += 2000; p.dialect == Legacy {
			f.year += int64(first.Year())/100*100 - 2000
			f.year += 100 * oneIf(wall() < first.Unix())
		}
	}
	return Reading{wall(), floorMod(f.nanos, 1e9), f.offset, f.hasOffset}, nil
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// settle checks the ranges as the modern dialect does, which takes a day up to the 31st for its month's last.
func (f *fields) settle() bool {
	year := f.year + 2000*oneIf(f.shortYear)
	last := Modern.days(year, f.month+1, 1) - Modern.days(year, f.month, 1)
	if whole := len(f.date) >= 3; f.month < 1 || f.month > 12 || f.day < 1 || f.day > 31 || f.day > last && !whole {
		return false
	} else if f.day = min(f.day, last); whole && f.weekday >= 0 && f.weekday != weekday(Modern.days(year, f.month, f.day)) {
		return false
	}
	mostHours := 23 + oneIf(f.hourLetter == 'k' || f.minute+f.second+f.nanos == 0)
	switch f.hourLetter {
	case 'h', 'K':
		mostHours = 11 + oneIf(f.hourLetter == 'h')
	case 0:
		f.afternoon = -1
	}
	agrees := f.hourLetter != 'H' || f.afternoon < 0 || f.afternoon == f.hour%24/12
	return agrees && f.hour <= mostHours && f.minute < 60 && f.second < 60 && (year > 0 || !strings.Contains(f.date, "y"))
}

// section reads up to the bracket that closes it, and returns the items after that.
func (p *Pattern) section(f *fields, items []item) (rest []item, ok bool) {
	for ok = true; len(items) > 0; {
		item := items[0]
		switch items = items[1:]; item.letter {
		case ']':
			return items, ok
		case '[':
			tried, matched := *f, false
			if items, matched = p.section(&tried, items); matched {
				*f = tried
			}
		case 0:
			ok = ok && f.accept(item.text)
		default:
			ok = ok && p.field(f, item, items)
		}
	}
	return nil, ok
}

func (f *fields) accept(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

func (item item) numeric() bool {
	return strings.IndexByte("yudHkKhmsS", item.letter) >= 0 || item.letter == 'M' && item.count < 3
}

var monthNames, dayNames = func() (months, days []string) {
	for i := range 12 {
		months = append(months, time.Month(i+1).String())
	}
	for i := range 7 {
		days = append(days, time.Weekday(i).String())
	}
	return months, days
}()

func (p *Pattern) field(f *fields, item item, following []item) (ok bool) {
	width := len(f.rest)
	if p.dialect == Legacy && (item.numeric() || item.letter == 'X' || item.letter == 'Z') {
		f.rest = strings.TrimLeft(f.rest, " \t")
	}
	var n int64
	if before := len(f.rest); item.numeric() {
		if p.dialect == Legacy {
			n, ok = f.lenientNumber(item, following, width-before)
		} else {
			n, ok = f.strictNumber(item, following)
		}
		width = before - len(f.rest)
	}
	switch item.letter {
	case 'y', 'u':
		f.year, f.shortYear = n, width == 2 && n >= 0 && (item.count == 2 || item.count == 1 && p.dialect == Legacy)
	case 'M':
		if f.month = n; !item.numeric() {
			f.month = p.name(f, monthNames, item.count) + 1
			ok = f.month > 0
		}
	case 'd':
		f.day = n
	case 'E':
		f.weekday = p.name(f, dayNames, item.count)
		return f.weekday >= 0
	case 'a':
		f.afternoon = p.name(f, halves, 4)
		return f.afternoon >= 0
	case 'H', 'k', 'K', 'h':
		f.hour, f.hourLetter = n, item.letter
		return ok
	case 'm':
		f.minute = n
		return ok
	case 's':
		f.second = n
		return ok
	case 'S':
		f.nanos = n * p.fractionUnit(item)
		return ok
	default:
		f.hasOffset = true
		return p.offset(f, item)
	}
	f.date += string(item.letter)
	return ok
}

// digits takes a number of just so many.
func (f *fields) digits(count int) (n int64, ok bool) {
	if count < 1 || count > f.leadingDigits() {
		return 0, false
	}
	n, err := strconv.ParseInt(f.rest[:count], 10, 32)
	f.rest = f.rest[count:]
	return n, err == nil
}

func (f *fields) leadingDigits() int {
	return len(f.rest) - len(strings.TrimLeft(f.rest, "0123456789"))
}

// lenientNumber takes all digits, unless another number follows at once. Blanks before it count towards its width.
func (f *fields) lenientNumber(item item, following []item, blanks int) (int64, bool) {
	most := len(f.rest)
	if len(following) > 0 && following[0].numeric() {
		if most = item.count - blanks; most > len(f.rest) {
			return 0, false
		}
	}
	negative := oneIf(f.accept("-"))
	n, ok := f.digits(min(f.leadingDigits(), most-int(negative)))
	return n * (1 - 2*negative), ok
}

// strictNumber takes a digit for each letter. For a single letter, it takes all that the numbers right after it leave.
func (f *fields) strictNumber(item item, following []item) (int64, bool) {
	fixed := func(letter byte, count int) bool { return letter == 'S' || count == 2 || count > 3 }
	if fixed(item.letter, item.count) {
		return f.digits(item.count)
	}
	count := f.leadingDigits()
	for _, next := range following {
		if !next.numeric() || !fixed(next.letter, next.count) {
			break
		}
		count -= next.count
	}
	return f.digits(max(count, item.count))
}

// name returns the index of the one that comes next, or -1. The legacy dialect takes it long or short, in any case.
func (p *Pattern) name(f *fields, names []string, count int) int64 {
	for i, name := range names {
		if p.dialect == Modern && f.accept(p.shorten(name, count)) {
			return int64(i)
		}
		for _, size := range []int{len(name), min(len(name), 3)} {
			if p.dialect == Legacy && len(f.rest) >= size && strings.EqualFold(f.rest[:size], name[:size]) {
				f.rest = f.rest[size:]
				return int64(i)
			}
		}
	}
	return -1
}

func (p *Pattern) offset(f *fields, item item) bool {
	colon, needsMinutes := item.letter != 'Z' && item.count == 3, item.letter == 'Z' || item.count > 1
	if item.letter == 'X' && f.accept("Z") {
		return true
	} else if item.letter == 'Z' && p.dialect == Legacy {
		if colon = f.accept("GMT"); colon && !strings.HasPrefix(f.rest, "+") && !strings.HasPrefix(f.rest, "-") || f.accept("UTC") {
			return true
		}
		f.zoneName = len(f.rest) > 2 && f.rest[0]|0x20 >= 'a' && f.rest[0]|0x20 <= 'z'
	}
	negative := f.accept("-")
	if !negative && !f.accept("+") {
		return false
	}
	hours, ok := f.digits(2)
	var minutes int64
	if ok && (needsMinutes || p.dialect == Modern && f.leadingDigits() >= 2) {
		if colon && !f.accept(":") {
			return false
		}
		minutes, ok = f.digits(2)
	}
	f.offset = (hours*3600 + minutes*60) * (1 - 2*oneIf(negative))
	return ok && hours < 24 && minutes < 60
}
