// Package partition turns `partition_by` into an Iceberg partition spec, and sorts rows into its partitions.
package partition

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
)

const (
	maxTerms = 16
	examples = "write it as in region, day(placed), bucket(16, id) or truncate(4, name)"
)

// Term is a transform of a column.
type Term struct {
	Column    string
	Transform iceberg.Transform
}

// plainTransforms has Spark's names too.
var plainTransforms = map[string]iceberg.Transform{
	"identity": iceberg.IdentityTransform{},
	"year":     iceberg.YearTransform{}, "years": iceberg.YearTransform{},
	"month": iceberg.MonthTransform{}, "months": iceberg.MonthTransform{},
	"day": iceberg.DayTransform{}, "days": iceberg.DayTransform{}, "date": iceberg.DayTransform{},
	"hour": iceberg.HourTransform{}, "hours": iceberg.HourTransform{}, "date_hour": iceberg.HourTransform{},
}

var (
	call     = regexp.MustCompile(`(?s)^(\w+)\s*(?:\[([^\]]*)\]\s*)?\((.*)\)$`)
	bareName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	number   = regexp.MustCompile(`^[-+]?[0-9.]+$`)
)

// Parse reads a list of terms. It joins the items first, as YAML cuts an unquoted bucket(16, id) at the comma.
func Parse(items []string) (terms []Term, err error) {
	texts, err := split(strings.Join(items, ","))
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		if text == "" {
			continue
		}
		term, err := parseTerm(text)
		if err != nil {
			return nil, fmt.Errorf("%.100s: %w", text, err)
		}
		if i := slices.IndexFunc(terms, func(t Term) bool {
			return strings.EqualFold(t.Column, term.Column) && redundant(t.Transform, term.Transform)
		}); i >= 0 {
			return nil, fmt.Errorf("%s adds nothing to %s; keep one of the two", term, terms[i])
		}
		if terms = append(terms, term); len(terms) > maxTerms {
			return nil, fmt.Errorf("a table is partitioned by at most %d terms; remove some", maxTerms)
		}
	}
	return terms, nil
}

// redundant reports whether Iceberg refuses to have both transforms of one column.
func redundant(a, b iceberg.Transform) bool {
	_, aIsTime := a.(iceberg.TimeTransform)
	_, bIsTime := b.(iceberg.TimeTransform)
	return aIsTime && bIsTime || a.Equals(b)
}

// split cuts a text at the commas outside parentheses and quotes, and trims the parts.
func split(text string) (parts []string, err error) {
	var quote rune
	depth, from := 0, 0
	for i, r := range text {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '`' || r == '\'':
			quote = r
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && depth == 0:
			parts, from = append(parts, strings.TrimSpace(text[from:i])), i+1
		}
	}
	if quote != 0 || depth != 0 {
		return nil, fmt.Errorf("%.100s: a quote or a parenthesis lacks its partner; %s", text[from:], examples)
	}
	return append(parts, strings.TrimSpace(text[from:])), nil
}

func parseTerm(text string) (term Term, err error) {
	match := call.FindStringSubmatch(text)
	if match == nil {
		match = []string{text, "identity", "", text}
	}
	name := strings.ToLower(match[1])
	arguments, err := split(match[3])
	if err != nil {
		return term, err
	}
	if match[2] != "" {
		arguments = slices.Insert(arguments, 0, strings.TrimSpace(match[2]))
	}
	if name == "bucket" || name == "truncate" {
		if len(arguments) == 2 && !number.MatchString(arguments[0]) {
			slices.Reverse(arguments) // as Trino has it
		}
		n, err := strconv.Atoi(arguments[0])
		if len(arguments) != 2 || err != nil || n < 1 || n > math.MaxInt32 {
			return term, fmt.Errorf("%s takes a whole number from 1 to %d and a column; write it as in %[1]s(16, id)", name, math.MaxInt32)
		}
		if term.Transform, arguments = (iceberg.BucketTransform{NumBuckets: n}), arguments[1:]; name == "truncate" {
			term.Transform = iceberg.TruncateTransform{Width: n}
		}
	} else if term.Transform = plainTransforms[name]; term.Transform == nil {
		return term, fmt.Errorf("there is no transform %.40s; use year, month, day, hour, bucket, truncate, or the column by itself", match[1])
	} else if len(arguments) != 1 {
		return term, fmt.Errorf("%s takes one column; write it as in %[1]s(placed)", name)
	}
	term.Column, err = parseName(arguments[0])
	return term, err
}

func parseName(text string) (string, error) {
	const special = "\"`'()[]"
	if len(text) > 2 && strings.Contains(special[:3], text[:1]) && text[len(text)-1] == text[0] {
		quote, inner := text[:1], text[1:len(text)-1]
		if !strings.Contains(strings.ReplaceAll(inner, quote+quote, ""), quote) {
			return strings.ReplaceAll(inner, quote+quote, quote), nil
		}
	} else if text != "" && !strings.ContainsAny(text, special) {
		return text, nil
	}
	return "", errors.New("it names no column; " + examples + ", with backticks around a name that has quotes or brackets")
}

// String spells a term so that Parse reads it back.
func (t Term) String() string {
	column := t.Column
	if !bareName.MatchString(column) {
		column = "`" + strings.ReplaceAll(column, "`", "``") + "`"
	}
	switch transform := t.Transform.(type) {
	case iceberg.IdentityTransform:
		return column
	case iceberg.BucketTransform:
		return fmt.Sprintf("bucket(%d, %s)", transform.NumBuckets, column)
	case iceberg.TruncateTransform:
		return fmt.Sprintf("truncate(%d, %s)", transform.Width, column)
	}
	return fmt.Sprintf("%s(%s)", t.Transform, column)
}
