package lakefilter

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// The parsers take what a scan prints. Their errors complete the sentence "<literal> is not".

// maxExponent keeps a literal such as 1e999999999 from being expanded in memory.
const maxExponent = 1000

func parseText(o operand) (string, error) { return o.text, nil }

func parseBytes(o operand) (string, error) {
	decode := base64.StdEncoding.DecodeString
	if o.family == binaries {
		decode = hex.DecodeString
	}
	value, err := decode(o.text)
	if err != nil {
		return "", errors.New("bytes; write X'00ff' or base64, as in 'AP8='")
	}
	return string(value), nil
}

func parseBoolean(o operand) (int64, error) {
	isTrue := strings.EqualFold(o.text, "true")
	if !isTrue && !strings.EqualFold(o.text, "false") {
		return 0, errors.New("TRUE or FALSE")
	}
	return int64(truthOf(isTrue)), nil
}

func parseInteger(o operand) (int64, error) { return strconv.ParseInt(o.text, 10, 64) }

var numberPattern = regexp.MustCompile(`^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$`)

func parseExact(o operand) (decimal.Decimal, error) {
	number, err := decimal.NewFromString(o.text)
	if err != nil || !numberPattern.MatchString(o.text) || number.Exponent() > maxExponent || number.Exponent() < -maxExponent {
		return number, fmt.Errorf("a number with an exponent of at most %d", maxExponent)
	}
	return number, nil
}

// floatParser rounds literals to a column's precision, so that a value equals the text it prints as.
func floatParser(bits int) func(operand) (float64, error) {
	return func(o operand) (float64, error) {
		value, err := strconv.ParseFloat(o.text, bits)
		if err != nil {
			return 0, fmt.Errorf("a %d-bit floating-point number", bits)
		}
		return value, nil
	}
}

func parseDate(o operand) (int64, error) {
	day, err := time.Parse(time.DateOnly, o.text)
	if err != nil {
		return 0, errors.New("a date such as '2024-02-29'")
	}
	return day.Unix() / 86_400, nil
}

var timePattern = regexp.MustCompile(`^(-?)([0-9]{1,10}):([0-5][0-9]):([0-5][0-9])(?:\.([0-9]{1,6}))?$`)

func parseTime(o operand) (int64, error) {
	invalid := errors.New("a time such as '13:14:15.123456'")
	parts := timePattern.FindStringSubmatch(o.text)
	if parts == nil {
		return 0, invalid
	}
	var seconds int64
	for _, digits := range parts[2:5] {
		n, _ := strconv.ParseInt(digits, 10, 64)
		seconds = seconds*60 + n
	}
	micros, ok := new(big.Int).SetString(parts[1]+strconv.FormatInt(seconds, 10)+(parts[5] + "000000")[:6], 10)
	if !ok || !micros.IsInt64() {
		return 0, invalid
	}
	return micros.Int64(), nil
}

var timestampPattern = regexp.MustCompile(`^([0-9-]{10})(?:[ T]([0-9:]{8}(?:\.[0-9]{1,6})?))?(Z|[-+][0-9]{2}:[0-9]{2})?$`)

// timestampParser reads a timestamp without a zone as UTC. Only an instant may have a zone.
func timestampParser(isInstant bool) func(operand) (int64, error) {
	return func(o operand) (int64, error) {
		invalid := errors.New("a timestamp such as '2024-02-29 13:14:15.123456'")
		parts := timestampPattern.FindStringSubmatch(o.text)
		if parts == nil {
			return 0, invalid
		}
		date, clock, zone := parts[1], parts[2], parts[3]
		if zone != "" && !isInstant {
			return 0, errors.New("a wall-clock time, as the column is; leave out the zone")
		}
		if clock == "" {
			clock = "00:00:00"
		}
		if zone == "" {
			zone = "Z"
		}
		at, err := time.Parse(time.RFC3339, date+"T"+clock+zone)
		if err != nil {
			return 0, invalid
		}
		return at.UnixMicro(), nil
	}
}
