package javaregex

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// test tells the characters of a set.
type test = func(rune) bool

// class is a set whose ASCII characters are looked up.
type class struct {
	ascii  [utf8.RuneSelf]bool
	others test
}

func newClass(has test) *class {
	c := &class{others: has}
	for r := range c.ascii {
		c.ascii[r] = has(rune(r))
	}
	return c
}

func (c *class) has(r rune) bool {
	if r < utf8.RuneSelf {
		return c.ascii[r]
	}
	return c.others(r)
}

func among(characters string) test {
	return func(r rune) bool { return strings.ContainsRune(characters, r) }
}
func within(first, last rune) test { return func(r rune) bool { return first <= r && r <= last } }
func not(has test) test            { return func(r rune) bool { return !has(r) } }

func inTables(tables ...*unicode.RangeTable) test {
	return func(r rune) bool { return unicode.IsOneOf(tables, r) }
}

func union(tests ...test) test {
	return func(r rune) bool { return slices.ContainsFunc(tests, func(has test) bool { return has(r) }) }
}

const (
	asciiSpaces    = " \t\n\v\f\r"
	verticalSpaces = "\n\v\f\r\u0085\u2028\u2029"
)

var (
	isDigit        = within('0', '9')
	isLetter       = union(within('a', 'z'), within('A', 'Z'))
	isAlphanumeric = union(isLetter, isDigit)
	isUnicodeWord  = union(among("\u200c\u200d"), inTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc))

	// shorthands are \d and its kin, and unicodeShorthands what (?U) makes of them.
	shorthands = map[rune]test{
		'd': isDigit, 's': among(asciiSpaces), 'w': union(isAlphanumeric, among("_")), 'v': among(verticalSpaces),
		'h': union(among(" \t\u00a0\u1680\u180e\u202f\u205f\u3000"), within('\u2000', '\u200a')),
	}
	unicodeShorthands = map[rune]test{'d': unicode.IsDigit, 's': inTables(unicode.White_Space), 'w': isUnicodeWord}

	posixClasses = map[string]test{
		"Lower": within('a', 'z'), "Upper": within('A', 'Z'), "ASCII": within(0, 0x7f), "Alpha": isLetter, "Digit": isDigit,
		"Alnum": isAlphanumeric, "Punct": among("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"), "Graph": within('!', '~'), "Print": within(' ', '~'),
		"Blank": among(" \t"), "Cntrl": union(within(0, 0x1f), among("\x7f")), "XDigit": among("0123456789abcdefABCDEF"), "Space": among(asciiSpaces),
	}
)

// fold gives the letter of the other case too, as far as the flags ask for it.
func (f flags) fold(r rune) (upper, lower rune) {
	if f&ignoreCase == 0 || f&unicodeCase == 0 && r >= utf8.RuneSelf {
		return r, r
	}
	return unicode.ToUpper(r), unicode.ToLower(unicode.ToUpper(r))
}

func (f flags) same(a, b rune) bool {
	_, a = f.fold(a)
	_, b = f.fold(b)
	return a == b
}

func (f flags) span(first, last rune) test {
	if first == last {
		return func(r rune) bool { return f.same(r, first) }
	}
	has := within(first, last)
	return func(r rune) bool {
		upper, lower := f.fold(r)
		return has(r) || has(upper) || has(lower)
	}
}

func (f flags) endsLine(r rune) bool {
	return r == '\n' || f&unixLines == 0 && (r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029')
}

func (f flags) withinCRLF(m *machine, at int) bool {
	return f&unixLines == 0 && at > 0 && strings.HasPrefix(m.text[at-1:], "\r\n")
}

func (f flags) atLineStart(m *machine, at int) bool {
	if f&multiline == 0 {
		return at == 0
	}
	r, _ := m.before(at)
	return at < len(m.text) && (at == 0 || f.endsLine(r) && !f.withinCRLF(m, at))
}

// atLineEnd also holds before the break that ends the last line.
func (f flags) atLineEnd(m *machine, at int) bool {
	r, size := m.next(at)
	if f.withinCRLF(m, at+size) {
		size++
	}
	return size == 0 || f.endsLine(r) && !f.withinCRLF(m, at) && (f&multiline != 0 || at+size == len(m.text))
}

// atWordBoundary knows the letters of all scripts, although \w does not.
func (f flags) atWordBoundary(m *machine, at int) bool {
	endsInWord := func(end int) bool {
		r, size := m.before(end)
		if f&unicodeClasses != 0 || r == '_' {
			return isUnicodeWord(r)
		}
		for r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r) && !m.spend(1) { // an accent goes with its letter
			end -= size
			r, size = m.before(end)
		}
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	_, size := m.next(at)
	return endsInWord(at) != (size > 0 && endsInWord(at+size))
}

// bracketed reads what follows the [ of a class.
func (p *parser) bracketed() test {
	defer p.nest()()
	negated := p.accept("^")
	var missed, members []test // what each side of && lacks, and the members of the current side
	endSide := func() {
		if len(members) == 0 {
			p.unsupported("an && with nothing on one side")
		}
		missed, members = append(missed, not(union(members...))), nil
	}
	for first := true; p.err == nil && (first || !p.accept("]")); first = false {
		switch {
		case p.accept("["):
			members = append(members, p.bracketed())
		case p.accept("&&"):
			endSide()
		case p.rest == "":
			p.fail("a [ has no ]")
		default:
			members = append(members, p.member())
		}
	}
	if endSide(); negated {
		return union(missed...)
	}
	return not(union(missed...))
}

// member reads a character, a range or a shorthand.
func (p *parser) member() test {
	character := func() (rune, test) {
		if p.accept(`\`) {
			return p.escapedCharacter()
		}
		return p.take(), nil
	}
	first, has := character()
	if has != nil {
		return has
	} else if p.sees("-]") || p.sees("-[") || !p.accept("-") {
		return p.flags.span(first, first)
	}
	last, has := character()
	if has != nil || last < first {
		p.fail("a range runs backwards, or ends in a class")
	}
	return p.flags.span(first, last)
}

// escapedCharacter reads what follows a backslash, which stands for a character or else for a set.
func (p *parser) escapedCharacter() (rune, test) {
	r := p.take()
	if !isLetter(r) && !isDigit(r) {
		return r, nil
	}
	lower := unicode.ToLower(r)
	has := shorthands[lower]
	if wider := unicodeShorthands[lower]; wider != nil && p.flags&unicodeClasses != 0 {
		has = wider
	} else if lower == 'p' {
		has = p.property()
	}
	switch place := strings.IndexRune("tnrfae", r); {
	case has != nil && r != lower:
		return 0, not(has)
	case has != nil:
		return 0, has
	case place >= 0:
		return rune("\t\n\r\f\a\x1b"[place]), nil
	case r == 'c':
		return p.take() ^ 64, nil
	case r == '0':
		digits := min(len(p.rest)-len(strings.TrimLeft(p.rest, "01234567")), 3)
		if digits == 3 && p.rest[0] > '3' {
			digits--
		}
		return p.code(p.digits(digits), 8), nil
	case r == 'x' && p.accept("{"):
		return p.code(p.until("}"), 16), nil
	case r == 'x':
		return p.code(p.digits(2), 16), nil
	case r == 'u':
		return p.utf16Escape(), nil
	case r == 'N':
		p.unsupported("a character's name")
	}
	p.fail(`Java has no \` + string(r) + " here")
	return 0, nil
}

func (p *parser) digits(count int) (digits string) {
	for range count {
		digits += string(p.take())
	}
	return digits
}

func (p *parser) code(digits string, base int) rune {
	code, err := strconv.ParseUint(digits, base, 31)
	if err != nil || code > unicode.MaxRune {
		p.fail("an escape has no valid code")
	}
	return rune(code)
}

func (p *parser) utf16Escape() rune {
	r := p.code(p.digits(4), 16)
	if after := p.rest; utf16.IsSurrogate(r) && p.accept(`\u`) {
		if pair := utf16.DecodeRune(r, p.code(p.digits(4), 16)); pair != utf8.RuneError || p.err != nil {
			return pair
		}
		p.rest = after
	}
	return r
}

// property reads the name after \p.
func (p *parser) property() test {
	var name string
	if p.accept("{") {
		name = p.until("}")
	} else {
		name = string(p.take())
	}
	if p.flags&ignoreCase != 0 && (name == "Lower" || name == "Upper") {
		name = "Alpha"
	}
	if has := posixClasses[name]; has != nil && p.flags&unicodeClasses == 0 {
		return has
	}
	bare := name
	for _, prefix := range []string{"Is", "script=", "sc=", "general_category=", "gc="} {
		bare = strings.TrimPrefix(bare, prefix)
	}
	if p.flags&ignoreCase != 0 && (bare == "Lu" || bare == "Ll" || bare == "Lt") {
		return inTables(unicode.Lu, unicode.Ll, unicode.Lt)
	} else if table := unicode.Categories[bare]; table != nil {
		return inTables(table)
	}
	for script, table := range unicode.Scripts {
		if bare != name && strings.EqualFold(script, bare) {
			return inTables(table)
		}
	}
	p.unsupported(`a \p{…} other than of a POSIX class, a category such as Lu or a script such as IsHan`)
	return within(0, 0)
}
