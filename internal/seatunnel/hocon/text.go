package hocon

import (
	"encoding/json"
	"regexp"
	"strings"

	"sidereal/internal/translate"
)

// reserved are the characters that end a text without quotes.
const reserved = "$\"{}[]:=,+#`^?!@*&\\"

// pathSeparator stands where plain HOCON has a dot.
const pathSeparator = "->"

func textAt(at translate.Place, text string, written bool) *Value {
	return &Value{Place: at, Kind: Text, Text: text, runs: []run{{at, 0, written}}, size: len(text)}
}

func (p *parser) unquoted() string {
	for i, r := range p.rest {
		if r == '\n' || isBlank(r) || strings.ContainsRune(reserved, r) || strings.HasPrefix(p.rest[i:], "//") {
			return p.take(i)
		}
	}
	return p.take(len(p.rest))
}

var includeSyntax = regexp.MustCompile(`^include\s+(?:"|(?:required|file|url|classpath)\()`)

func (p *parser) seesInclude() bool { return p.sees("include") && includeSyntax.MatchString(p.rest) }

// path reads a key, which has at least one part.
func (p *parser) path() (path []string) {
	var part strings.Builder
	start := p.at
	for gap := ""; ; gap = p.blanks() {
		if p.sees(`"`) {
			part.WriteString(gap + p.quoted(false).Text)
			continue
		}
		word := p.unquoted()
		if word == "" {
			break
		}
		for i, piece := range strings.Split(gap+word, pathSeparator) {
			if i > 0 {
				path = append(path, part.String())
				part.Reset()
			}
			part.WriteString(piece)
		}
	}
	switch {
	case p.at == start && (p.sees("}") || p.sees("]")):
		p.unexpected(start)
	case p.at == start:
		p.fail(start, "expected a key; put one in \"double quotes\" if it has any of %s", reserved)
	case len(path) > MaxNesting:
		p.tooDeep(start)
		path = nil
	}
	return append(path, part.String())
}

var (
	// variableSyntax is that within quotes: ${name}, or ${name:default}.
	variableSyntax = regexp.MustCompile(`^\$\{([^:{}$]+)(:[^}]*)?\}`)
	escapeSyntax   = regexp.MustCompile(`^\\(?:["\\/bfnrt]|u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4})`)
)

// quoted reads a text in one quote, which has JSON's escapes, or in three, which has none.
func (p *parser) quoted(fills bool) *Value {
	v := &Value{Place: p.at, Kind: Text}
	quote, size := `"`, -1
	if p.accept(`"""`) {
		if quote, size = `"""`, strings.Index(p.rest, `"""`); size >= 0 {
			size += len(p.rest[size:]) - len(strings.TrimLeft(p.rest[size:], `"`)) - len(quote) // of more quotes, the last three close
		}
	} else {
		p.take(len(quote))
		for i := 0; i < len(p.rest) && p.rest[i] != '\n' && size < 0; i++ {
			switch p.rest[i] {
			case '"':
				size = i
			case '\\':
				i++
			}
		}
	}
	if size < 0 {
		p.fail(v.Place, `the text that starts here has no closing %s; one of several lines goes in """`, quote)
		return v
	}
	var text strings.Builder
	p.content(v, &text, size, len(quote) == 1, fills)
	p.accept(quote)
	v.Text, v.size = text.String(), text.Len()
	return v
}

// content adds the next so many bytes to a text.
func (p *parser) content(v *Value, text *strings.Builder, size int, escapes, fills bool) {
	// No variable starts after the last }. Without that bound, each ${ would be followed to the end.
	afterBraces := len(p.rest) - strings.LastIndexByte(p.rest[:size], '}')
	for end := len(p.rest) - size; len(p.rest) > end; {
		at, rest := p.at, p.rest[:len(p.rest)-end]
		switch {
		case escapes && rest[0] == '\\':
			var plain string
			if escape := p.take(len(escapeSyntax.FindString(rest))); json.Unmarshal([]byte(`"`+escape+`"`), &plain) != nil || escape == "" {
				p.fail(at, `this \ starts no escape; write \\ for the character itself, or put the text in """`)
			}
			v.add(plain, at, false, text)
		case fills && p.accept("$${"):
			v.add("${", at, false, text)
		case fills && len(p.rest) > afterBraces && strings.HasPrefix(rest, "${") && variableSyntax.MatchString(rest):
			p.variable(v, text, variableSyntax.FindStringSubmatch(rest), escapes)
		default:
			plain := 1 + strings.IndexAny(rest[1:], `\$`)
			if plain == 0 {
				plain = len(rest)
			}
			v.add(p.take(plain), at, true, text)
		}
	}
}
