package expr

import "strings"

// scanner takes numbers and separators off a text.
type scanner struct{ rest string }

func (s *scanner) accept(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// sign takes a plus or a minus, if there is one.
func (s *scanner) sign() (negative bool) { return !s.accept("+") && s.accept("-") }

// number takes up to so many digits, which must not be more than 18.
func (s *scanner) number(most int) (n int64, digits int) {
	for ; digits < min(most, len(s.rest)) && isDigit(s.rest[digits]); digits++ {
		n = n*10 + int64(s.rest[digits]-'0')
	}
	s.rest = s.rest[digits:]
	return n, digits
}

// nanos takes the digits of a second's fraction.
func (s *scanner) nanos() int64 {
	n, digits := s.number(9)
	return n * powersOfTen[9-digits]
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func allDigits(text string) bool {
	for i := range len(text) {
		if !isDigit(text[i]) {
			return false
		}
	}
	return true
}

// trimControls is Java's String.trim.
func trimControls(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}
