package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sidereal/internal/expr/internal/javaregex"
)

var patternFunctions = map[string]function{
	"LIKE":       {"ss|s", func(c *call) *node { return c.matches(likeTest) }},
	"SIMILAR TO": {"ss|s", func(c *call) *node { return c.matches(similarTest) }},
	"REGEXP": {"ss", func(c *call) *node {
		compiled := c.regexp(c.args[1])
		return apply2(c, booleanType, c.args[0], c.args[1], func(s, pattern string) (bool, error) {
			re, err := compiled(pattern)
			if pattern == "" || errors.Is(err, errNull) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			return found(re, s)
		})
	}},
	"REGEXP_EXTRACT": {"ss|i", (*call).regexpExtract},
	"REGEXP_REPLACE": {"sss", (*call).regexpReplace},
	"STR_TO_MAP":     {"s|ss", (*call).textToMap},
}

// regexp gives errNull for a row's pattern that Java would refuse, as Flink then has no result.
func (c *call) regexp(pattern *node) func(string) (*javaregex.Regexp, error) {
	compiled := prepared(c, pattern, javaregex.Compile)
	return func(text string) (*javaregex.Regexp, error) {
		re, err := compiled(text)
		if err != nil && !errors.Is(err, javaregex.ErrUnsupported) {
			err = errNull
		}
		return re, err
	}
}

func found(re *javaregex.Regexp, s string) (matched bool, err error) {
	err = re.Each(s, func([]int) bool { matched = true; return false })
	return matched, err
}

func (c *call) regexpExtract() *node {
	compiled := c.regexp(c.args[1])
	return apply3(c, textType, c.args[0], c.args[1], c.arg(2, intType, int64(0)), func(s, pattern string, group int64) (string, error) {
		re, err := compiled(pattern)
		if err != nil {
			return "", err
		}
		start, end := -1, -1
		if group >= 0 && group <= int64(re.Groups()) {
			err = re.Each(s, func(bounds []int) bool { start, end = bounds[2*group], bounds[2*group+1]; return false })
		}
		if err == nil && start < 0 {
			err = errNull
		}
		return s[max(start, 0):max(end, 0)], err
	})
}

// regexpReplace takes the replacement as it is: in Flink 1.20, $1 is no group.
func (c *call) regexpReplace() *node {
	compiled := c.regexp(c.args[1])
	return apply3(c, textType, c.args[0], c.args[1], c.args[2], func(s, pattern, replacement string) (string, error) {
		re, err := compiled(pattern)
		if err != nil {
			return "", err
		}
		var result strings.Builder
		done := 0
		err = re.Each(s, func(bounds []int) bool {
			result.WriteString(s[done:bounds[0]])
			result.WriteString(replacement)
			done = bounds[1]
			return result.Len() <= maxValueBytes
		})
		return result.String() + s[done:], err
	})
}

// splitBy is Java's String.split. With no limit, it drops empty parts from the end.
func splitBy(re *javaregex.Regexp, s string, limit int) (parts []string, err error) {
	done := 0
	err = re.Each(s, func(bounds []int) bool {
		if bounds[1] > 0 {
			parts, done = append(parts, s[done:bounds[0]]), bounds[1]
		}
		return len(parts)+1 != limit
	})
	for parts = append(parts, s[done:]); limit == 0 && len(parts) > 0 && parts[len(parts)-1] == ""; {
		parts = parts[:len(parts)-1]
	}
	return parts, err
}

func (c *call) textToMap() *node {
	if len(c.args) == 2 {
		return c.mismatch("give both of its separators, or neither")
	}
	between, within := c.arg(1, textType, ","), c.arg(2, textType, "=")
	outer, inner := prepared(c, between, javaregex.Compile), prepared(c, within, javaregex.Compile)
	return apply3(c, mapOf(textType, textType), c.args[0], between, within, func(s, between, within string) (entries list, err error) {
		first, firstErr := outer(between)
		second, secondErr := inner(within)
		if err := cmp.Or(firstErr, secondErr); err != nil {
			return nil, err
		}
		pairs, err := splitBy(first, s, 0)
		for i := 0; i < len(pairs) && err == nil; i++ {
			var pair []string
			if pair, err = splitBy(second, pairs[i], 2); len(pair) == 2 {
				entries = append(entries, pair[0], pair[1])
			} else {
				entries = append(entries, pairs[i], nil)
			}
		}
		if err != nil {
			return nil, err
		}
		return distinctKeys(textType, entries)
	})
}

type textMatcher = func(string) (bool, error)

// noEscape is no character.
const noEscape = -1

// matches takes an ESCAPE that is a constant.
func (c *call) matches(compile func(pattern string, escape rune) (textMatcher, error)) *node {
	escape := rune(noEscape)
	if len(c.args) == 3 {
		text, _ := known[string](c.args[2])
		if escape, _ = utf8.DecodeRuneInString(text); length(text) != 1 {
			return c.refuse("ESCAPE takes one character in quotes")
		}
	}
	compiled := prepared(c, c.args[1], func(pattern string) (textMatcher, error) { return compile(pattern, escape) })
	return apply2(c, booleanType, c.args[0], c.args[1], func(s, pattern string) (bool, error) {
		match, err := compiled(pattern)
		if err != nil {
			return false, err
		}
		return match(s)
	})
}

func whole(expression string) (textMatcher, error) {
	re, err := javaregex.Compile(`\A(?:` + expression + `)\z`)
	return func(s string) (bool, error) { return found(re, s) }, err
}

// unescape calls visit with each character of a pattern, and whether it was escaped.
func unescape(pattern string, escape rune, escapable string, visit func(r rune, escaped bool)) error {
	escaped := false
	for _, r := range pattern {
		if escaped && r != escape && !strings.ContainsRune(escapable, r) {
			break
		} else if !escaped && r == escape {
			escaped = true
			continue
		}
		visit(r, escaped)
		escaped = false
	}
	if escaped {
		return fmt.Errorf("in the pattern, %c must be followed by itself or one of %s", escape, escapable)
	}
	return nil
}

// likeTest needs no regular expression unless the pattern has a _, which as in Flink matches no line break.
func likeTest(pattern string, escape rune) (textMatcher, error) {
	// Each of these is cut at the pattern's % signs.
	texts, expressions, plain := [][]rune{nil}, [][]byte{nil}, true
	err := unescape(pattern, escape, "_%", func(r rune, escaped bool) {
		switch last := len(texts) - 1; {
		case r == '%' && !escaped:
			texts, expressions = append(texts, nil), append(expressions, nil)
		case r == '_' && !escaped:
			expressions[last], plain = append(expressions[last], '.'), false
		default:
			texts[last], expressions[last] = append(texts[last], r), append(expressions[last], javaregex.Quote(string(r))...)
		}
	})
	last := len(texts) - 1
	if err != nil {
		return nil, err
	} else if !plain {
		// The first place where a middle part fits is the best, so none is tried again.
		return whole(strings.Join(generate(len(expressions), func(i int) string {
			switch i {
			case 0:
				return string(expressions[i])
			case last:
				return "(?s:.*)" + string(expressions[i])
			}
			return "(?>(?s:.*?)" + string(expressions[i]) + ")"
		}), ""))
	}
	parts := generate(len(texts), func(i int) string { return string(texts[i]) })
	return func(s string) (bool, error) {
		s, ok := strings.CutPrefix(s, parts[0])
		for i := 1; ok && i < last; i++ {
			_, s, ok = strings.Cut(s, parts[i])
		}
		return ok && (last == 0 && s == "" || last > 0 && strings.HasSuffix(s, parts[last])), nil
	}, nil
}

var similarClasses = func() *strings.Replacer {
	var pairs []string
	for name, class := range map[string]string{
		"ALPHA": `\p{Alpha}`, "UPPER": `\p{Upper}`, "LOWER": `\p{Lower}`, "DIGIT": `\d`, "SPACE": " ", "WHITESPACE": `\s`, "ALNUM": `\p{Alnum}`,
	} {
		pairs = append(pairs, "[:"+name+":]", class, "[:"+strings.ToLower(name)+":]", class)
	}
	return strings.NewReplacer(pairs...)
}()

// similarTest leaves a dot to match any character, as Flink does.
func similarTest(pattern string, escape rune) (textMatcher, error) {
	var expression strings.Builder
	brackets := 0
	err := unescape(pattern, escape, "[]()|^-+*_%?{}", func(r rune, escaped bool) {
		switch {
		case escaped, brackets == 0 && (r == '\\' || r == '$'):
			expression.WriteString(javaregex.Quote(string(r)))
		case brackets == 0 && r == '_':
			expression.WriteByte('.')
		case brackets == 0 && r == '%':
			expression.WriteString("(?s:.*)")
		default:
			brackets = max(brackets+int(oneIf(r == '[')-oneIf(r == ']')), 0)
			expression.WriteRune(r)
		}
	})
	if err != nil {
		return nil, err
	}
	return whole(similarClasses.Replace(expression.String()))
}
