package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// MaxLength bounds the bytes of a pattern, and maxNesting its groups and classes within each other.
	MaxLength  = 64 << 10
	maxNesting = 200
)

// flags are those of (?idmsuxU), each as the bit of its place there.
type flags uint8

const (
	ignoreCase flags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	comments
	unicodeClasses

	flagLetters = "idmsuxU"
)

// parser keeps the first fault, and is at the end from then on.
type parser struct {
	rest                 string
	flags                flags
	groups, loops, depth int
	names                map[string]int
	err                  error
}

// Compile reads a pattern. Unless its error is ErrUnsupported, Java refuses the pattern too.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > MaxLength {
		return nil, fmt.Errorf("a length of more than %d KiB %w", MaxLength>>10, ErrUnsupported)
	}
	p := &parser{rest: withoutQuotes(pattern), names: map[string]int{}}
	whole := p.alternatives()
	if p.rest != "" {
		p.fail("a ) has no (")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Regexp{whole.then(accept), p.groups, p.loops}, nil
}

// withoutQuotes spells what stands between \Q and \E as escapes.
func withoutQuotes(pattern string) string {
	var plain strings.Builder
	for pattern != "" {
		if rest, quotes := strings.CutPrefix(pattern, `\Q`); quotes {
			var quoted string
			quoted, pattern, _ = strings.Cut(rest, `\E`)
			plain.WriteString(Quote(quoted))
			continue
		}
		size := 1
		if pattern[0] == '\\' {
			size = min(2, len(pattern))
		}
		plain.WriteString(pattern[:size])
		pattern = pattern[size:]
	}
	return plain.String()
}

func (p *parser) stop(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *parser) fail(why string)         { p.stop(fmt.Errorf("the regular expression is malformed: %s", why)) }
func (p *parser) unsupported(what string) { p.stop(fmt.Errorf("%s %w", what, ErrUnsupported)) }

func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > maxNesting {
		p.unsupported(fmt.Sprintf("nesting more than %d deep", maxNesting))
	}
	return func() { p.depth-- }
}

// skipComments does so under (?x).
func (p *parser) skipComments() {
	for p.flags&comments != 0 {
		if p.rest = strings.TrimLeft(p.rest, asciiSpaces); !strings.HasPrefix(p.rest, "#") {
			return
		}
		p.rest = strings.TrimLeftFunc(p.rest, func(r rune) bool { return !p.flags.endsLine(r) })
	}
}

func (p *parser) sees(prefix string) bool {
	p.skipComments()
	return strings.HasPrefix(p.rest, prefix)
}

func (p *parser) accept(prefix string) (found bool) {
	p.skipComments()
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) take() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if p.rest = p.rest[size:]; size == 0 {
		p.fail("it ends too soon")
	}
	return r
}

// until takes a text and what closes it.
func (p *parser) until(closing string) string {
	text, rest, closed := strings.Cut(p.rest, closing)
	if p.rest = rest; !closed {
		p.fail("a " + closing + " is missing")
	}
	return text
}

func (p *parser) alternatives() piece {
	defer p.nest()()
	var choices []piece
	for more := true; more; more = p.accept("|") {
		var pieces []piece
		for !p.sees("|") && !p.sees(")") && p.rest != "" {
			before := len(p.rest)
			if atom := p.atom(); atom.then != nil {
				pieces = append(pieces, p.repeated(atom, before-len(p.rest)))
			}
		}
		choices = append(choices, sequence(pieces))
	}
	return either(choices)
}

// atom returns no piece for a change of flags, or a fault.
func (p *parser) atom() piece {
	switch r := p.take(); r {
	case '(':
		return p.group()
	case '[':
		return single(newClass(p.bracketed()))
	case '.':
		flags := p.flags
		return single(newClass(func(r rune) bool { return flags&dotAll != 0 || !flags.endsLine(r) }))
	case '^':
		return assertion(p.flags.atLineStart)
	case '$':
		return assertion(p.flags.atLineEnd)
	case '\\':
		return p.escape()
	case '*', '+', '?':
		p.fail("a " + string(r) + " has nothing to repeat")
	case '{':
		p.bounds()
		p.unsupported("a { with nothing to repeat")
	default:
		return single(newClass(p.flags.span(r, r)))
	}
	return piece{}
}

func (p *parser) repeated(atom piece, length int) piece {
	least, most := 0, unbounded
	switch {
	case p.accept("?"):
		most = 1
	case p.accept("+"):
		least = 1
	case p.accept("{"):
		least, most = p.bounds()
	case !p.accept("*"):
		return atom
	}
	lazy := p.accept("?")
	possessive := !lazy && p.accept("+")
	switch {
	case atom.class != nil:
		atom = repeatClass(atom.class, least, most, lazy)
	case possessive:
		atom = atomic(atom) // nor does Java go back into a round for the sake of the next
		fallthrough
	default:
		atom = repeat(p.loops, atom, length, least, most, lazy)
		p.loops++
	}
	if possessive {
		return atomic(atom)
	}
	return atom
}

// bounds reads what follows the brace of {2}, {2,} or {2,5}.
func (p *parser) bounds() (least, most int) {
	first, last, open := strings.Cut(p.until("}"), ",")
	number := func(text string) int {
		if p.flags&comments != 0 {
			text = strings.TrimSpace(text)
		}
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			p.fail(`a { starts no count of repeats; write \{ for the character`)
		}
		return min(int(n), unbounded)
	}
	switch least = number(first); {
	case !open:
		return least, least
	case last == "":
		return least, unbounded
	}
	if most = number(last); most < least {
		p.fail("a count of repeats runs backwards")
	}
	return least, most
}

func (p *parser) group() (group piece) {
	outer := p.flags
	switch {
	case p.accept("?="):
		group = lookAhead(p.alternatives(), true)
	case p.accept("?!"):
		group = lookAhead(p.alternatives(), false)
	case p.accept("?>"):
		group = atomic(p.alternatives())
	case p.accept("?<="):
		group = lookBehind(p.boundedAlternatives(), true)
	case p.accept("?<!"):
		group = lookBehind(p.boundedAlternatives(), false)
	case p.accept("?<"):
		name := p.until(">")
		if name == "" || isDigit(rune(name[0])) || strings.TrimFunc(name, isAlphanumeric) != "" || p.names[name] != 0 {
			p.fail("a group's name is not of letters and digits, or is taken")
		}
		p.names[name] = p.groups + 1
		fallthrough
	case !p.accept("?"):
		p.groups++
		number := p.groups
		group = capture(number, p.alternatives())
	default:
		if p.readFlags(); p.accept(")") {
			return piece{}
		} else if !p.accept(":") {
			p.fail("(? starts no kind of group that Java has")
		}
		group = p.alternatives()
	}
	if !p.accept(")") {
		p.fail("a ( has no )")
	}
	p.flags = outer
	return group
}

func (p *parser) boundedAlternatives() piece {
	body := p.alternatives()
	if body.longest >= unbounded {
		p.unsupported("a look-behind with no limit to its length")
	}
	return body
}

func (p *parser) readFlags() {
	for on := true; p.rest != ""; p.take() {
		bit := flags(0)
		switch place := strings.IndexByte(flagLetters, p.rest[0]); {
		case p.rest[0] == 'c':
			p.unsupported("(?c)")
		case p.rest[0] == '-' && on:
			on = false
		case place < 0:
			return
		case p.rest[0] == 'U':
			bit = unicodeClasses | unicodeCase
		default:
			bit = 1 << place
		}
		if p.flags &^= bit; on {
			p.flags |= bit
		}
	}
}

// escape reads what follows a backslash outside a class.
func (p *parser) escape() piece {
	before, flags := p.rest, p.flags
	switch r := p.take(); {
	case r == 'A':
		return assertion((flags &^ multiline).atLineStart)
	case r == 'Z':
		return assertion((flags &^ multiline).atLineEnd)
	case r == 'z':
		return assertion(func(m *machine, at int) bool { return at == len(m.text) })
	case r == 'G':
		return assertion(func(m *machine, at int) bool { return at == m.previous })
	case r == 'X', r == 'b' && p.sees("{g}"):
		p.unsupported("a grapheme cluster")
		return piece{}
	case r == 'b', r == 'B':
		return assertion(func(m *machine, at int) bool { return flags.atWordBoundary(m, at) == (r == 'b') })
	case r == 'R':
		pair := sequence([]piece{single(newClass(among("\r"))), single(newClass(among("\n")))})
		return either([]piece{pair, single(newClass(among(verticalSpaces)))})
	case r == 'k':
		if !p.accept("<") {
			p.fail(`\k has no name in angle brackets`)
		}
		group := p.names[p.until(">")]
		if group == 0 {
			p.fail(`\k names no group`)
		}
		return backReference(group, flags.same)
	case r >= '1' && r <= '9':
		group := int(r - '0')
		for p.rest != "" && isDigit(rune(p.rest[0])) && group*10+int(p.rest[0]-'0') <= p.groups {
			group = group*10 + int(p.take()-'0')
		}
		return backReference(group, flags.same)
	}
	p.rest = before
	r, has := p.escapedCharacter()
	if has == nil {
		has = flags.span(r, r)
	}
	return single(newClass(has))
}
