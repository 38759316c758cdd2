package flinksql

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pos is a place in a text. Both numbers start at 1, and Column counts characters.
type Pos struct{ Line, Column int }

// Position lets whatever embeds a Pos say where it is.
func (p Pos) Position() Pos { return p }

// Errorf returns an *Error at this place.
func (p Pos) Errorf(format string, args ...any) error { return &Error{p, fmt.Errorf(format, args...)} }

// Error is a fault at a place in SQL.
type Error struct {
	Pos
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	// quotedToken is a name in backquotes.
	quotedToken
	stringToken
	numberToken
	symbolToken
	// hintToken is a comment that starts with a plus.
	hintToken
)

// token has its text without quotes.
type token struct {
	Pos
	kind tokenKind
	text string
}

var longSymbols = []string{"<>", "<=", ">=", "!=", "||", "=>"}

// lex cuts a text into tokens, of which the last is an endToken. It drops comments.
func lex(text string) ([]token, error) { return lexBy(nextToken, text) }

func lexBy(next func(string) (tokenKind, int, error), text string) (tokens []token, err error) {
	at := Pos{1, 1}
	for text != "" {
		kind, size, err := next(text)
		if err != nil {
			return nil, &Error{at, err}
		}
		written := text[:size]
		switch kind {
		case endToken: // a blank or a comment
		case quotedToken, stringToken:
			quote := written[:1]
			tokens = append(tokens, token{at, kind, strings.ReplaceAll(written[1:size-1], quote+quote, quote)})
		case hintToken:
			tokens = append(tokens, token{at, kind, written[len("/*+") : size-len("*/")]})
		default:
			tokens = append(tokens, token{at, kind, written})
		}
		at, text = at.after(written), text[size:]
	}
	return append(tokens, token{Pos: at}), nil
}

func (p Pos) after(text string) Pos {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p, text = Pos{p.Line + strings.Count(text, "\n"), 1}, text[last+1:]
	}
	p.Column += utf8.RuneCountInString(text)
	return p
}

// nextToken measures what a text starts with. What means nothing is an endToken.
func nextToken(text string) (kind tokenKind, size int, err error) {
	first, width := utf8.DecodeRuneInString(text)
	switch {
	case unicode.IsSpace(first) || first == '\uFEFF':
		return endToken, width, nil
	case strings.HasPrefix(text, "--") || strings.HasPrefix(text, "//"):
		return endToken, span(text, func(r rune) bool { return r != '\n' && r != '\r' }), nil
	case strings.HasPrefix(text, "/*"):
		end := strings.Index(text[2:], "*/")
		if end < 0 {
			return 0, 0, errors.New("the comment that starts here has no */")
		} else if end > 0 && text[2] == '+' {
			kind = hintToken
		}
		return kind, end + 4, nil
	case first == '\'':
		size, err = quoted(text, "string")
		return stringToken, size, err
	case first == '`':
		size, err = quoted(text, "name")
		return quotedToken, size, err
	case isDigit(first) || first == '.' && len(text) > 1 && isDigit(rune(text[1])):
		if size = numberSize(text); span(text[size:], inWord) == 0 || !isDigit(first) {
			return numberToken, size, nil
		}
		return wordToken, span(text, inWord), nil
	case inWord(first):
		return wordToken, span(text, inWord), nil
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(text, symbol) {
			return symbolToken, len(symbol), nil
		}
	}
	return symbolToken, width, nil
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) || r == '_' || r == '$'
}

// span measures the run of characters that a text starts with.
func span(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

// quoted measures a text in quotes, within which a quote is doubled.
func quoted(text, what string) (size int, err error) {
	for size = 1; ; size++ {
		end := strings.IndexByte(text[size:], text[0])
		if end < 0 {
			return 0, fmt.Errorf("the %s that starts here has no closing %c", what, text[0])
		}
		if size += end + 1; size == len(text) || text[size] != text[0] {
			return size, nil
		}
	}
}

func numberSize(text string) int {
	size := span(text, isDigit)
	if strings.HasPrefix(text[size:], ".") {
		size += 1 + span(text[size+1:], isDigit)
	}
	if size < len(text) && (text[size] == 'e' || text[size] == 'E') {
		start := size + 1
		if start < len(text) && (text[start] == '+' || text[start] == '-') {
			start++
		}
		if digits := span(text[start:], isDigit); digits > 0 {
			return start + digits
		}
	}
	return size
}
