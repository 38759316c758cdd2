package zeta

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
)

var timeFunctions = map[string]function{
	"NOW CURRENT_TIMESTAMP": zoned(written("", timestampType, "CAST(LOCALTIMESTAMP AS TIMESTAMP(6))")),
	"CURRENT_DATE":          zoned(written("", dateType, "CURRENT_DATE")),
	"YEAR":                  part("d", "YEAR"),
	"QUARTER":               part("d", "QUARTER"),
	"MONTH":                 part("d", "MONTH"),
	"DAY_OF_MONTH":          part("d", "DAY"),
	"DAY_OF_WEEK":           part("d", "ISODOW"),
	"DAY_OF_YEAR":           part("d", "DOY"),
	"HOUR":                  part("t", "HOUR"),
	"MINUTE":                part("t", "MINUTE"),
	"SECOND":                part("t", "SECOND"),
	"DAYNAME":               written("d", stringType, "DATE_FORMAT(a, 'EEEE')"),
	"MONTHNAME":             written("d", stringType, "DATE_FORMAT(a, 'MMMM')"),
	"FORMATDATETIME":        {"dq", (*translator).formatTime},
	"TO_DATE PARSEDATETIME": {"sq", (*translator).parseTime},
	"FROM_UNIXTIME":         {"iq|q", (*translator).fromUnixTime},
	"EXTRACT": {"qd", func(t *translator, args []Value) Value {
		return part("", t.unit(args[1], textOf(args, 0, ""), "YEAR MONTH DAY", "HOUR MINUTE SECOND MILLISECOND")).build(t, args[1:])
	}},
	"DATE_TRUNC": {"t|q", func(t *translator, args []Value) Value {
		return t.write(args[0].Type, "FLOOR(a TO "+t.unit(args[0], textOf(args, 1, "DAY"), "YEAR MONTH DAY", "HOUR MINUTE SECOND")+")", args[0])
	}},
	"DATEADD TIMESTAMPADD": {"di|q", func(t *translator, args []Value) Value {
		unit := t.unit(args[0], textOf(args, 2, "DAY"), "YEAR MONTH WEEK DAY", "HOUR MINUTE SECOND MILLISECOND")
		if args[0].Type.ID == cdc.Timestamp {
			args[0] = t.convert(args[0], timestampType)
		}
		return t.write(args[0].Type, "TIMESTAMPADD("+unit+", b, a)", args...)
	}},
	"DATEDIFF": {"dd|q", func(t *translator, args []Value) Value {
		t.unit(args[0], textOf(args, 2, "DAY"), "DAY", "")
		return t.write(bigIntType, "CAST(TIMESTAMPDIFF(DAY, a, b) AS BIGINT)", t.convert(args[0], dateType), t.convert(args[1], dateType))
	}},
}

func part(takes, unit string) function {
	return written(takes, intType, "CAST(EXTRACT("+unit+" FROM a) AS INT)")
}

func zoned(f function) function {
	return function{f.takes, func(t *translator, args []Value) Value {
		t.Zoned = append(t.Zoned, t.at)
		return f.build(t, args)
	}}
}

// unit checks one against those of any date, and those that only a TIMESTAMP has.
func (t *translator) unit(of Value, name, ofDate, ofClock string) string {
	units := strings.Fields(ofDate)
	if of.Type.ID == cdc.Timestamp {
		units = append(units, strings.Fields(ofClock)...)
	}
	if name = strings.ToUpper(name); !slices.Contains(units, name) {
		t.refuse("the unit %.40s is not supported for a %s here; use %s", name, of.Type, strings.Join(units, ", "))
		return units[0]
	}
	return name
}

// formatTime refuses what SeaTunnel would leave out of a DATE, and Flink would print as midnight.
func (t *translator) formatTime(args []Value) Value {
	if args[0].Type.ID == cdc.Date && strings.ContainsAny(textOf(args, 1, ""), "aHkKhmsSnA") {
		return t.refuse("a DATE has no time of day; CAST it to a TIMESTAMP, or take that out of the pattern")
	}
	return t.apply(stringType, "DATE_FORMAT", args...)
}

// patternPart is a run of one letter, or any other character.
var patternPart = regexp.MustCompile(`y+|M+|d+|H+|m+|s+|S+|(?s:.)`)

// parseTime puts the text's fields into the order that CAST reads. Unlike Flink's TO_DATE, that fails for what is no time.
func (t *translator) parseTime(args []Value) Value {
	expression, groups := `\A`, map[string]string{}
	for _, field := range patternPart.FindAllString(textOf(args, 1, ""), -1) {
		switch name := field[:1]; {
		case (slices.Contains([]string{"yyyy", "MM", "dd", "HH", "mm", "ss"}, field) || name == "S" && len(field) <= 6) && groups[name] == "":
			expression, groups[name] = expression+fmt.Sprintf(`(\d{%d})`, len(field)), "$"+strconv.Itoa(len(groups)+1)
		case len(field) == 1 && (strings.Contains("[]{}#'", field) || field[0]|0x20 >= 'a' && field[0]|0x20 <= 'z'), len(field) > 1 && field[0] < 0x80:
			return t.refuse("%q is not supported in this pattern; write it with yyyy, MM, dd, HH, mm, ss and SSS, each once", field)
		default:
			expression += regexp.QuoteMeta(field)
		}
	}
	// Each field needs all before it.
	of, replacement, used := dateType, "", 0
	for i, name := range []string{"y", "M", "d", "H", "m", "s", "S"} {
		if groups[name] == "" {
			break
		}
		replacement, used = replacement+[]string{"", "-", "-", " ", ":", ":", "."}[i]+groups[name], i+1
	}
	switch {
	case used != len(groups) || used < 3 || used == 4:
		return t.refuse("the pattern must have yyyy, MM and dd, and may add HH and mm, then ss, then SSS")
	case used == 5:
		of, replacement = timestampType, replacement+":00"
	case used > 5:
		of = timestampType
	}
	return t.write(of, fmt.Sprintf("CAST(CASE WHEN REGEXP(a, b) THEN ZETA_REPLACE_FIRST(a, b, c) ELSE 'not in the pattern: ' || a END AS %s)", of),
		args[0], t.text(expression+`\z`), t.text(replacement))
}

var offsetZone = regexp.MustCompile(`^(?:Z|UTC|GMT|UT|(?:UTC|GMT|UT)?([-+])(\d\d?)(?::?([0-5]\d))?)$`)

func (t *translator) fromUnixTime(args []Value) Value {
	const sinceEpoch = "TIMESTAMPADD(SECOND, a, CAST('1970-01-01 00:00:00' AS TIMESTAMP(0)))"
	zone := textOf(args, 2, "")
	switch parts := offsetZone.FindStringSubmatch(zone); {
	case len(args) == 2:
		t.Zoned = append(t.Zoned, t.at)
		return t.write(stringType, "DATE_FORMAT(TIMESTAMPADD(SECOND, a, TO_TIMESTAMP_LTZ(0, 0)), b)", args...)
	case parts != nil:
		hours, _ := strconv.Atoi(parts[1] + parts[2]) // those that are left out are 0
		minutes, _ := strconv.Atoi(parts[1] + parts[3])
		return t.write(stringType, fmt.Sprintf("DATE_FORMAT(TIMESTAMPADD(MINUTE, %d, %s), b)", hours*60+minutes, sinceEpoch), args...)
	}
	// Before 1900 CONVERT_TZ knows other offsets, and so the CAST is made to fail.
	return t.write(stringType, "DATE_FORMAT(CAST(CASE WHEN a < -2208902400 THEN 'a time before 1900 in ' || c "+
		"ELSE CONVERT_TZ(CAST("+sinceEpoch+" AS STRING), 'UTC', c) END AS TIMESTAMP(0)), b)", args...)
}
