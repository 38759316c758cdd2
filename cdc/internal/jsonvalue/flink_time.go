package jsonvalue

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// timeReader takes the spellings that only Java reads, and settles fractions that are finer than their column.
func (f *Flink) timeReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy, exact Reader) Reader {
	if wire.Fine != 0 {
		wire.Type = cdc.Type{ID: wire.Fine, Precision: 9}
	}
	if wire.Encoding == Structured || wire.Encoding == StructuredDuration {
		return exact
	}
	decoder, c := newMomentDecoder(wire, target), newTimeColumn(target, policy)
	step := c.step
	if target.ID == cdc.Time && f.Lossy && f.Syntax != Avro {
		step = nanosPerSecond // Flink's converters for text know no fractions of a TIME
	}
	loose := func(token []byte, column *rows.Vector) error {
		m, err := decoder.decode(token)
		if err != nil && token[0] == '"' {
			if token, err = f.plainTime(token, target); err == nil {
				m, err = decoder.decode(token)
			}
		}
		if err != nil {
			return err
		}
		if target.ID == cdc.Time && m.seconds == secondsPerDay && m.nanos == 0 {
			m.seconds, err = 0, f.bend("is the end of a day", "takes it for the start", "declare the column STRING")
		} else if target.ID == cdc.Time && (m.seconds < 0 || m.seconds >= secondsPerDay) {
			err = errors.New("is no time of day; declare the column STRING")
		} else if target.ID != cdc.Date && m.nanos%step != 0 {
			m.nanos, err = m.nanos-m.nanos%step, f.bend("is finer than "+target.String(), "may cut it", "declare the column with up to 6 digits, or STRING")
		}
		if err != nil {
			return err
		}
		return c.store(m, column)
	}
	if target.ID == cdc.Time {
		return loose
	}
	return orElse(exact, loose)
}

var javaTime = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:([ T])(\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)\.?(Z?))?$`)

// plainTime respells a date or a timestamp with blanks around it, small letters, a short month or day, or 24:00.
// Flink also takes a day that its month lacks.
func (f *Flink) plainTime(token []byte, target cdc.Type) ([]byte, error) {
	parts := javaTime.FindStringSubmatch(strings.ToUpper(string(trimmedText(token))))
	if parts == nil {
		return nil, errUnreadable(target)
	}
	number := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n }
	month, day, clock := time.Month(number(2)), number(3), parts[5]
	date := time.Date(number(1), month, day, 0, 0, 0, 0, time.UTC)
	if month < time.January || month > time.December || day < 1 || day > 31 {
		return nil, errUnreadable(target)
	}
	if date.Day() != day {
		if parts[4] == " " {
			date = date.AddDate(0, 0, -date.Day())
		} else if clock != "" || f.Syntax != CSV {
			return nil, errUnreadable(target)
		}
		if err := f.bend("names a day that its month lacks", "takes another day", "declare the column STRING"); err != nil {
			return nil, err
		}
	}
	if strings.HasPrefix(clock, "24:") && strings.Trim(clock[len("24:"):], "0:.") == "" {
		date, clock = date.AddDate(0, 0, 1), "00:00"
	}
	return fmt.Appendf(nil, `"%s%s%s%s"`, date.Format(time.DateOnly), parts[4], clock, parts[6]), nil
}
