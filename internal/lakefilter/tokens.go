package lakefilter

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	// text is without quotes, and source as it was written.
	text, source string
	// at counts characters from 1.
	at int
}

func (t token) errorf(format string, args ...any) error {
	return fmt.Errorf("at character %d: %w", t.at, fmt.Errorf(format, args...))
}

func (t token) expected(what string) error {
	if t.kind == endToken {
		return fmt.Errorf("expected %s, but the filter ends", what)
	}
	return t.errorf("expected %s, but found %s", what, t.source)
}

const numberSyntax = `[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?`

var tokenPatterns = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{wordToken, regexp.MustCompile(`^[\pL_][\pL\pM\pN_$]*`)},
	{numberToken, regexp.MustCompile(`^` + numberSyntax)},
	{symbolToken, regexp.MustCompile(`^(?:<=|>=|<>|!=|[=<>(),])`)},
	{stringToken, regexp.MustCompile(`^'(?:[^']|'')*'`)},
	{quotedNameToken, regexp.MustCompile("^(?:\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`)")},
}

// tokenize returns the tokens of a text, the last of which is an endToken.
func tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 1; text != ""; {
		first, size := utf8.DecodeRuneInString(text)
		if !unicode.IsSpace(first) {
			t, ok := firstToken(text)
			t.at = at
			switch {
			case !ok && strings.ContainsRune("'\"`", first):
				return nil, t.errorf("the quote %c is not closed", first)
			case !ok:
				return nil, t.errorf("unexpected %q", first)
			}
			tokens, size = append(tokens, t), len(t.source)
		}
		at, text = at+utf8.RuneCountInString(text[:size]), text[size:]
	}
	return append(tokens, token{kind: endToken}), nil
}

func firstToken(text string) (token, bool) {
	for _, p := range tokenPatterns {
		source := p.pattern.FindString(text)
		if source == "" {
			continue
		}
		t := token{kind: p.kind, text: source, source: source}
		if quote := source[:1]; p.kind == stringToken || p.kind == quotedNameToken {
			t.text = strings.ReplaceAll(source[1:len(source)-1], quote+quote, quote)
		}
		return t, true
	}
	return token{}, false
}
