package sqljob

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"sidereal/internal/translate"
)

var durationSyntax = regexp.MustCompile(`^(\d{1,18})\s*(\pL*)$`)

// durationUnits has Flink's labels. Those that are words may be in the plural.
var durationUnits = map[string]time.Duration{
	"d": 24 * time.Hour, "day": 24 * time.Hour, "h": time.Hour, "hour": time.Hour, "min": time.Minute, "m": time.Minute, "minute": time.Minute,
	"s": time.Second, "sec": time.Second, "second": time.Second, "": time.Millisecond, "ms": time.Millisecond, "milli": time.Millisecond,
	"millisecond": time.Millisecond, "µs": time.Microsecond, "micro": time.Microsecond, "microsecond": time.Microsecond,
	"ns": time.Nanosecond, "nano": time.Nanosecond, "nanosecond": time.Nanosecond,
}

// duration reads a duration as Flink writes it. A bare number is milliseconds.
func duration(o translate.Option, fallback time.Duration) time.Duration {
	if !o.Given() {
		return fallback
	}
	if parts := durationSyntax.FindStringSubmatch(strings.ToLower(o.Text(""))); parts != nil {
		n, _ := strconv.ParseInt(parts[1], 10, 64)
		unit, known := durationUnits[parts[2]]
		if singular := strings.TrimSuffix(parts[2], "s"); !known && len(singular) > 2 && singular != "min" {
			unit, known = durationUnits[singular]
		}
		if d := time.Duration(n) * unit; known && int64(d/unit) == n {
			return d
		}
	}
	o.Fail("%q is not a duration; give a whole number and its unit, as in 500 ms, 30 s or 5 min", o.Value)
	return fallback
}
