package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"sidereal/internal/expr/internal/javaregex"
)

// zetaFunctions are those of SeaTunnel's SQL that none of Flink's can stand for. They count a character beyond U+FFFF twice, as Java does.
var zetaFunctions = map[string]function{
	"ZETA_LENGTH": {"s", func(c *call) *node { return apply1(c, bigIntType, c.args[0], total(units)) }},
	"ZETA_LEFT": {"si", endOf(func(s string, n int64) (string, error) {
		s, _ = cutUnits(s, n)
		return s, checkCount(n)
	})},
	"ZETA_RIGHT": {"si", endOf(func(s string, n int64) (string, error) {
		_, s = cutUnits(s, units(s)-n)
		return s, checkCount(n)
	})},
	"ZETA_SUBSTRING": {"si|i", func(c *call) *node {
		return applyBoxed(c, textType, []*node{c.args[0], c.args[1], c.arg(2, intType, nil)}, 2, zetaSubstring)
	}},
	"ZETA_LOCATE":        {"ss", func(c *call) *node { return apply2(c, intType, c.args[0], c.args[1], zetaLocate) }},
	"ZETA_REPLACE_ALL":   {"sss", func(c *call) *node { return c.replaceMatches(true) }},
	"ZETA_REPLACE_FIRST": {"sss", func(c *call) *node { return c.replaceMatches(false) }},
}

var errNegativeCount = errors.New("the number of characters is negative")

func checkCount(n int64) error {
	if n < 0 {
		return errNegativeCount
	}
	return nil
}

// zetaSubstring is NULL where it would be empty. A count that is NULL reaches to the end.
func zetaSubstring(v list) (any, error) {
	s, start, end := v[0].(string), wrap(v[1].(int64), 32), int64(math.MaxInt32)
	size := units(s)
	if start == 0 {
		start = 1
	} else if start < 0 {
		start += size + 1
	}
	if count, given := v[2].(int64); given {
		end = wrap(start+count, 32)
	}
	if start, end = max(start, 1), min(end, size+1); end <= start {
		return nil, errNull
	}
	_, s = cutUnits(s, start-1)
	s, _ = cutUnits(s, end-start)
	return s, nil
}

func zetaLocate(part, s string) (int64, error) {
	before, _, found := strings.Cut(s, part)
	return oneIf(found) * (units(before) + 1), nil
}

// replacementPart is a text, and the group that follows it, or -1.
type replacementPart struct {
	text  string
	group int
}

// parseReplacement reads that of Java's Matcher: $1 is a group, with as many digits as name one, and \ escapes.
func parseReplacement(replacement string, groups int) (parts []replacementPart, err error) {
	var text []byte
	for i := 0; i < len(replacement); i++ {
		switch b, hasNext := replacement[i], i+1 < len(replacement); {
		case b == '\\' && hasNext:
			i++
			text = append(text, replacement[i])
		case b == '$' && hasNext && isDigit(replacement[i+1]):
			i++
			group := int(replacement[i] - '0')
			for ; i+1 < len(replacement) && isDigit(replacement[i+1]) && group*10+int(replacement[i+1]-'0') <= groups; i++ {
				group = group*10 + int(replacement[i+1]-'0')
			}
			if group > groups {
				return nil, fmt.Errorf("the replacement names group %d, and the pattern has %d", group, groups)
			}
			parts, text = append(parts, replacementPart{string(text), group}), nil
		case b == '\\' || b == '$':
			return nil, errors.New(`in the replacement, $ must be followed by a group's number; write \$ and \\ for the characters themselves`)
		default:
			text = append(text, b)
		}
	}
	return append(parts, replacementPart{string(text), -1}), nil
}

// replaceMatches is String.replaceAll, or replaceFirst, for a pattern that is a constant.
func (c *call) replaceMatches(all bool) *node {
	pattern, is := known[string](c.args[1])
	if !is {
		return c.refuse("the pattern must be text in quotes")
	}
	re, err := javaregex.Compile(pattern)
	if err != nil {
		return c.refuse("%w", err)
	}
	parsed := prepared(c, c.args[2], func(text string) ([]replacementPart, error) { return parseReplacement(text, re.Groups()) })
	return apply2(c, textType, c.args[0], c.args[2], func(s, replacement string) (string, error) {
		parts, err := parsed(replacement)
		if err != nil {
			return "", err
		}
		var result strings.Builder
		done := 0
		err = re.Each(s, func(bounds []int) bool {
			result.WriteString(s[done:bounds[0]])
			for i := 0; i < len(parts) && result.Len() <= maxValueBytes; i++ {
				if result.WriteString(parts[i].text); parts[i].group >= 0 && bounds[2*parts[i].group] >= 0 {
					result.WriteString(s[bounds[2*parts[i].group]:bounds[2*parts[i].group+1]])
				}
			}
			done = bounds[1]
			return all && result.Len() <= maxValueBytes
		})
		return result.String() + s[done:], err
	})
}
