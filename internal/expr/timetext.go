package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // CONVERT_TZ needs no zone files on the host

	"sidereal/cdc"
	"sidereal/internal/expr/internal/javatime"
	"sidereal/internal/secret"
)

var timeTextFunctions = map[string]function{
	"DATE_FORMAT":    {".s", (*call).dateFormat},
	"TO_DATE":        {"s|s", (*call).toDate},
	"TO_TIMESTAMP":   {"s|s", (*call).toTimestamp},
	"FROM_UNIXTIME":  {"i|s", (*call).fromUnixTime},
	"UNIX_TIMESTAMP": {"|ss", (*call).unixTimestamp},
	"CONVERT_TZ":     {"sss", (*call).convertZone},
}

const usualPattern = "yyyy-MM-dd HH:mm:ss"

var usualLayout, _ = javatime.ForReading(usualPattern, javatime.Legacy)

// withPattern applies a function to the first argument, and to the pattern that the second is.
func withPattern[A, R any](c *call, t cdc.Type, compile func(string, javatime.Dialect) (*javatime.Pattern, error), dialect javatime.Dialect,
	f func(A, *javatime.Pattern) (R, error),
) *node {
	pattern := c.arg(1, textType, usualPattern)
	compiled := prepared(c, pattern, func(text string) (*javatime.Pattern, error) { return compile(text, dialect) })
	return apply2(c, t, c.args[0], pattern, func(value A, text string) (result R, err error) {
		layout, err := compiled(text)
		if err != nil {
			return result, err
		}
		return f(value, layout)
	})
}

func (c *call) dateFormat() *node {
	x := c.args[0]
	if isText(x.Type) {
		return withPattern(c, textType, javatime.ForWriting, javatime.Legacy, func(s string, layout *javatime.Pattern) (string, error) {
			millis, err := readLegacy(usualLayout, s, time.UTC)
			return writeLegacy(layout, millis, time.UTC), err
		})
	} else if !isTimestamp(x.Type) && x.ID != cdc.Date && x.ID != nullID {
		return c.mismatch("it takes a timestamp or text, and a pattern")
	}
	wallClock := c.wallClock(x.Type)
	return withPattern(c, textType, javatime.ForWriting, javatime.Modern, func(value int64, layout *javatime.Pattern) (string, error) {
		wall := wallClock(value)
		return layout.Format(floorDiv(wall, second), floorMod(wall, second)*1000, 0), nil
	})
}

func (c *call) toDate() *node {
	if len(c.args) == 1 {
		return c.cast(c.args[0], c.fromText(dateType), dateType, true)
	}
	return withPattern(c, dateType, javatime.ForReading, javatime.Legacy, func(s string, layout *javatime.Pattern) (int64, error) {
		millis, err := readLegacy(layout, s, time.UTC)
		if days := floorDiv(millis, day/milli); err != nil || days >= firstDay && days < endDay {
			return days, err
		}
		return 0, errYear
	})
}

// toTimestamp ignores an offset in the text, as Flink does.
func (c *call) toTimestamp() *node {
	if len(c.args) == 1 {
		return c.cast(c.args[0], c.fromText(wallType), wallType, true)
	}
	return withPattern(c, wallType, javatime.ForReading, javatime.Modern, func(s string, layout *javatime.Pattern) (int64, error) {
		read, err := layout.Parse(s)
		if err != nil {
			return parseJDBC(trimControls(s))
		} else if magnitude(read.Wall) > math.MaxInt64/second {
			return 0, errYear
		}
		return inYears(read.Wall*second + read.Nanos/1e6*milli)
	})
}

var jdbcTimestamp = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?: (\d{1,9}):(\d{1,9}):(\d{1,9})(?:\.(\d{1,9}))?)?$`)

// parseJDBC reads the form that TO_TIMESTAMP falls back on. What is too much of a field carries over into the next.
func parseJDBC(text string) (int64, error) {
	parts := jdbcTimestamp.FindStringSubmatch(text)
	if parts == nil {
		return 0, errNull
	}
	n := generate(6, func(i int) int64 { n, _ := strconv.ParseInt(parts[i+1], 10, 64); return n })
	if n[1] < 1 || n[1] > 12 || n[2] < 1 || n[2] > 31 {
		return 0, errNull
	}
	return inYears(midnight(n[0], n[1], n[2]) + n[3]*hour + n[4]*minute + n[5]*second + (&scanner{parts[7]}).nanos()/1e6*milli)
}

func (c *call) fromUnixTime() *node {
	return withPattern(c, textType, javatime.ForWriting, javatime.Legacy, func(seconds int64, layout *javatime.Pattern) (string, error) {
		return writeLegacy(layout, seconds*1000, c.zone), nil
	})
}

// unixTimestamp gives the smallest BIGINT for text that it cannot read, as Flink documents.
func (c *call) unixTimestamp() *node {
	if len(c.args) == 0 {
		return apply1(c, bigIntType, now(), total(func(micros int64) int64 { return micros / second }))
	}
	return withPattern(c, bigIntType, javatime.ForReading, javatime.Legacy, func(s string, layout *javatime.Pattern) (int64, error) {
		millis, err := readLegacy(layout, s, c.zone)
		if errors.Is(err, errNull) {
			return math.MinInt64, nil
		}
		return millis / 1000, err
	})
}

func (c *call) convertZone() *node {
	source, target := prepared(c, c.args[1], loadZone), prepared(c, c.args[2], loadZone)
	return apply3(c, textType, c.args[0], c.args[1], c.args[2], func(s, fromName, toName string) (string, error) {
		from, fromErr := source(fromName)
		to, toErr := target(toName)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return "", err
		}
		millis, err := readLegacy(usualLayout, s, from)
		return writeLegacy(usualLayout, millis, to), err
	})
}

// legacyOffset is that of java.util.TimeZone in seconds, which before 1900 is the zone's standard offset of today.
func legacyOffset(seconds int64, zone *time.Location) int64 {
	const year1900, year2037 = -2208988800, 2114380800
	if seconds < year1900 {
		return min(legacyOffset(year2037, zone), legacyOffset(year2037+182*day/second, zone))
	}
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return int64(offset)
}

func writeLegacy(layout *javatime.Pattern, millis int64, zone *time.Location) string {
	seconds := floorDiv(millis, 1000)
	offset := legacyOffset(seconds, zone)
	return layout.Format(seconds+offset, floorMod(millis, 1000)*1e6, offset)
}

// readLegacy takes a time that a change of offset repeats for the later one, unlike instantOf. Its error for a mismatch is errNull.
func readLegacy(layout *javatime.Pattern, text string, zone *time.Location) (millis int64, err error) {
	read, err := layout.Parse(text)
	if errors.Is(err, javatime.ErrMismatch) {
		return 0, errNull
	} else if !read.HasOffset {
		if read.Offset = legacyOffset(read.Wall+day/second, zone); legacyOffset(read.Wall-read.Offset, zone) != read.Offset {
			read.Offset = legacyOffset(read.Wall-day/second, zone)
		}
	}
	return (read.Wall-read.Offset)*1000 + read.Nanos/1e6, err
}

// shortZones are the abbreviations that Java takes for a region.
var shortZones = map[string]string{
	"PST": "America/Los_Angeles", "CST": "America/Chicago", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "ECT": "Europe/Paris", //nolint:misspell // a zone
	"IST": "Asia/Kolkata", "CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "AET": "Australia/Sydney", "NST": "Pacific/Auckland",
}

var offsetZone = regexp.MustCompile(`^GMT([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$`)

func loadZone(name string) (*time.Location, error) {
	if parts := offsetZone.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + parts[3])
		return time.FixedZone(name, hours*3600+minutes*60), nil
	} else if region, found := shortZones[name]; found {
		name = region
	}
	// Names in lower case, like Local, lead to the host's own zone.
	if name != "Local" && name != strings.ToLower(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.60q is no time zone, and Flink would take it for UTC; write one such as Europe/Berlin or GMT+08:00", secret.Value(name))
}
