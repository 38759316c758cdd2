package types

import (
	"regexp"
	"strconv"
	"time"
)

// The server reads times much as MySQL does. Each of these forms has the groups year to second, fraction, and rest.
var timeForms = []*regexp.Regexp{
	regexp.MustCompile(`(?s)^(\d{4}|\d\d)[-/](\d\d?)[-/](\d\d?)(?:(?:T|\s+)(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d{1,6})\d*)?)?)?)?(.*)$`),
	regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(?:\.(\d{1,6}))?)?()$`),
	regexp.MustCompile(`^(\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:\.(\d{1,6}))?)?()$`),
}

// readTime keeps microseconds of a DATETIME and the day of a DATE. Missing parts of the time are zero, and
// whatever follows the seconds is dropped, be it an offset or PM.
func readTime(kind Kind, text string) (Value, bool) {
	var parts []string
	for _, form := range timeForms {
		if parts = form.FindStringSubmatch(text); parts != nil {
			break
		}
	}
	if parts == nil {
		return nil, false
	}
	if seconds, rest := parts[6], parts[8]; rest != "" && (seconds == "" || '0' <= rest[0] && rest[0] <= '9') {
		return nil, false
	}
	var given [6]int
	for i := range given {
		given[i], _ = strconv.Atoi(parts[1+i])
	}
	if len(parts[1]) == 2 {
		given[0] = 1970 + (given[0]+30)%100
	}
	micros, _ := strconv.Atoi((parts[7] + "000000")[:6])
	t := time.Date(given[0], time.Month(given[1]), given[2], given[3], given[4], given[5], micros*1000, time.UTC)
	// To the server the year 0 is no leap year.
	if given != [6]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} || [3]int(given[:3]) == [3]int{0, 2, 29} {
		return nil, false
	}
	if kind == Date {
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), true
	}
	return t, true
}
