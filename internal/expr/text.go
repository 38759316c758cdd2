package expr

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"sidereal/cdc"
)

var textFunctions = map[string]function{
	"||":               {"ss", func(c *call) *node { return c.concat(nil, c.args).as(bothTexts(c.args[0].Type, c.args[1].Type)) }},
	"CONCAT":           {"s*", func(c *call) *node { return c.concat(nil, c.args) }},
	"CONCAT_WS":        {"s*", func(c *call) *node { return c.concat(c.args[0], c.args[1:]) }},
	"CHAR_LENGTH":      {"s", characterLength},
	"CHARACTER_LENGTH": {"s", characterLength},
	"UPPER":            recased(func(s string) string { return changeCase(s, strings.ToUpper, cases.Upper) }),
	"LOWER":            recased(func(s string) string { return changeCase(s, strings.ToLower, cases.Lower) }),
	"INITCAP":          recased(capitalize),
	"REVERSE":          ofText(reverse),
	"TRIM":             {"kss", func(c *call) *node { return c.trim(c.args[0].keyword, c.args[2], c.args[1]) }},
	"LTRIM":            {"s|s", func(c *call) *node { return c.trim("LEADING", c.args[0], c.arg(1, textType, " ")) }},
	"RTRIM":            {"s|s", func(c *call) *node { return c.trim("TRAILING", c.args[0], c.arg(1, textType, " ")) }},
	"SUBSTRING":        {"si|i", substringOf},
	"SUBSTR":           {"si|i", substringOf},
	"LEFT":             {"si", endOf(func(s string, n int64) (string, error) { return s[:offsetOf(s, n)], nil })},
	"RIGHT":            {"si", endOf(func(s string, n int64) (string, error) { return s[offsetOf(s, length(s)-max(n, 0)):], nil })},
	"REPEAT":           {"si", func(c *call) *node { return apply2(c, textType, c.args[0], c.args[1], repeat) }},
	"POSITION":         {"ss|i", positionOf},
	"LOCATE":           {"ss|i", positionOf},
	"INSTR": {"ss|ii", func(c *call) *node {
		args := []*node{c.args[0], c.args[1], c.arg(2, intType, int64(1)), c.arg(3, intType, int64(1))}
		return applyBoxed(c, intType, args, 4, func(v list) (any, error) {
			return occurrence(v[0].(string), v[1].(string), v[2].(int64), v[3].(int64))
		})
	}},
	"REPLACE": {"sss", func(c *call) *node { return apply3(c, textType, c.args[0], c.args[1], c.args[2], replace) }},
	"LPAD":    {"sis", func(c *call) *node { return c.pad(true) }},
	"RPAD":    {"sis", func(c *call) *node { return c.pad(false) }},
	"OVERLAY": {"ssi|i", func(c *call) *node {
		return applyBoxed(c, bothTexts(c.args[0].Type, c.args[1].Type), c.args, len(c.args), overlay)
	}},
	"SPLIT": {"ss", func(c *call) *node {
		return apply2(c, arrayOf(textType), c.args[0], c.args[1], split)
	}},
	"SPLIT_INDEX": {"s.i", (*call).splitIndex},
	"ASCII": {"s", func(c *call) *node {
		return apply1(c, intType, c.args[0], total(firstByte))
	}},
	"CHR": {"i", func(c *call) *node {
		return apply1(c, textType, c.args[0], total(latin1))
	}},
	"IS_ALPHA":   textTest(func(s string) bool { return consistsOf(s, unicode.IsLetter) }, func(*node) bool { return false }),
	"IS_DIGIT":   textTest(func(s string) bool { return consistsOf(s, unicode.IsDigit) }, func(x *node) bool { return isInteger(x.Type) }),
	"IS_DECIMAL": textTest(isDecimalText, func(x *node) bool { return isInteger(x.Type) || isFloat(x.Type) }),
}

func ofText(f func(string) string) function {
	return function{"s", func(c *call) *node { return apply1(c, textType, c.args[0], total(f)) }}
}

func recased(f func(string) string) function {
	return function{"s", func(c *call) *node { return apply1(c, textLike(c.args[0].Type), c.args[0], total(f)) }}
}

func endOf(f func(string, int64) (string, error)) func(*call) *node {
	return func(c *call) *node { return apply2(c, textLike(c.args[0].Type), c.args[0], c.args[1], f) }
}

func bothTexts(a, b cdc.Type) cdc.Type {
	if a.Precision == 0 || b.Precision == 0 {
		return textType
	}
	return cdc.Type{ID: cdc.String, Precision: a.Precision + b.Precision}
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

func characterLength(c *call) *node { return apply1(c, intType, c.args[0], total(length)) }

// concat gives NULL for a part that is. With a separator, it leaves such parts out.
func (c *call) concat(separator *node, parts []*node) *node {
	needed := len(parts) + 1
	if separator != nil {
		needed = 1
	} else {
		separator = constantOf(textType, "")
	}
	operands := append([]*node{separator}, parts...)
	return c.operator(textType, func(b *batch, skip []bool) vector {
		vectors := evalAll(b, skip, operands)
		columns := generate(len(vectors), func(i int) []string { return valuesOf[string](vectors[i]) })
		out, texts := newOutput[string](c, textType, b, skip, vectors[:needed]...), make([]string, 0, len(operands))
		for row := range b.rows {
			if marked(out.null, row) {
				continue
			}
			texts = texts[:0]
			for i, v := range vectors {
				if !v.isNull(row) {
					texts = append(texts, columns[i][row&v.mask])
				}
			}
			text, err := join(texts[1:], texts[0])
			out.put(row, text, err)
		}
		return out.vector()
	}, operands...)
}

func join(texts []string, separator string) (string, error) {
	size := len(separator) * (len(texts) - 1)
	for _, text := range texts {
		size += len(text)
	}
	if size > maxValueBytes {
		return "", errValueSize
	}
	return strings.Join(texts, separator), nil
}

// changeCase follows Unicode's full rules, by which ß becomes SS.
func changeCase(s string, ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) string {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return full(language.Und).String(s)
		}
	}
	return ascii(s)
}

// capitalize knows only ASCII's letters and digits. Anything else ends a word.
func capitalize(s string) string {
	text, inWord := []byte(s), false
	for i, b := range text {
		letter := b|0x20 >= 'a' && b|0x20 <= 'z'
		if letter && inWord {
			text[i] |= 0x20
		} else if letter {
			text[i] &^= 0x20
		}
		inWord = letter || isDigit(b)
	}
	return string(text)
}

// firstByte is signed, as Java's bytes are.
func firstByte(s string) int64 {
	if s == "" {
		return 0
	}
	return int64(int8(s[0]))
}

func latin1(code int64) string {
	if code < 0 {
		return ""
	}
	return string(rune(code & 0xff))
}

func reverse(s string) string {
	characters := []rune(s)
	slices.Reverse(characters)
	return string(characters)
}

func (c *call) trim(side string, text, characters *node) *node {
	trim := map[string]func(string, string) string{"BOTH": strings.Trim, "LEADING": strings.TrimLeft, "TRAILING": strings.TrimRight}[side]
	return apply2(c, textLike(text.Type), text, characters, func(s, characters string) (string, error) { return trim(s, characters), nil })
}

// substringOf counts from 1, or from the end for a negative start.
func substringOf(c *call) *node {
	return apply3(c, textLike(c.args[0].Type), c.args[0], c.args[1], c.arg(2, intType, int64(math.MaxInt32)), func(s string, start, count int64) (string, error) {
		if count < 0 {
			return "", errNull
		} else if start < 0 {
			if start += length(s) + 1; start < 1 {
				return "", nil
			}
		}
		s = s[offsetOf(s, start-1):]
		return s[:offsetOf(s, count)], nil
	})
}

func repeat(s string, count int64) (string, error) {
	if s == "" || count < 1 {
		return "", nil
	} else if count > int64(maxValueBytes/len(s)) {
		return "", errValueSize
	}
	return strings.Repeat(s, int(count)), nil
}

func replace(s, old, replacement string) (string, error) {
	if growth := len(replacement) - len(old); growth > 0 && len(s)+growth*strings.Count(s, old) > maxValueBytes {
		return "", errValueSize
	}
	return strings.ReplaceAll(s, old, replacement), nil
}

func positionOf(c *call) *node {
	return apply3(c, intType, c.args[0], c.args[1], c.arg(2, intType, int64(1)), func(part, s string, from int64) (int64, error) {
		return occurrence(s, part, max(from, 1), 1)
	})
}

var errOccurrence = errors.New("INSTR counts occurrences from 1")

// occurrence finds the nth from a position on, or backwards from a negative one. It is 0 if there is none.
func occurrence(s, part string, from, nth int64) (int64, error) {
	switch {
	case nth < 1:
		return 0, errOccurrence
	case from == 0:
		return 0, nil
	case from < 0:
		found, _ := occurrence(reverse(s), reverse(part), -max(from, -math.MaxInt64), nth)
		return oneIf(found > 0) * (length(s) + 2 - found - length(part)), nil
	case part == "":
		return 1, nil
	}
	for offset := offsetOf(s, from-1); ; offset++ {
		found := strings.Index(s[offset:], part)
		if offset, nth = offset+found, nth-1; found < 0 {
			return 0, nil
		} else if nth == 0 {
			return length(s[:offset]) + 1, nil
		}
	}
}

// textTest is never NULL. For a number, the type decides.
func textTest(ofText func(string) bool, ofNumber func(*node) bool) function {
	return function{".", func(c *call) *node {
		switch x := c.args[0]; {
		case isText(x.Type):
			return c.isTrue(apply1(c, booleanType, x, total(ofText)))
		case isNumber(x.Type):
			return constantOf(booleanType, ofNumber(x))
		}
		return c.mismatch("it takes text or a number")
	}}
}

// consistsOf tests Java's chars, so no character beyond U+FFFF passes.
func consistsOf(s string, test func(rune) bool) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r > 0xffff || !test(r) })
}

func isDecimalText(s string) bool {
	unsigned := scanner{s}
	unsigned.sign()
	_, isFloat := parseFloat(s, 64)
	return isFloat || consistsOf(unsigned.rest, unicode.IsDigit)
}
