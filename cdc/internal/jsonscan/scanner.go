// Package jsonscan walks JSON objects that nearly always have the members of the last one, in its order.
// It compares the text between two values with what stood there before, in place of parsing it, which
// is several times faster than a general scanner. What is not plain and short is left to jx.
package jsonscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/go-faster/jx"

	"sidereal/internal/secret"
)

// Scanner moves through one JSON text, and validates all that it passes. After an error it stands still.
type Scanner struct {
	text    []byte
	at      int
	err     error
	general jx.Decoder
}

// Reset starts on another text.
func (s *Scanner) Reset(text []byte) {
	s.text, s.at, s.err = text, 0, nil
	s.skipSpace()
}

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }

// Peek returns the first byte of the next value, or 0.
func (s *Scanner) Peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// Rest returns the text that is yet to be read.
func (s *Scanner) Rest() []byte { return s.text[s.at:] }

// End fails unless only white space is left, and returns the first error.
func (s *Scanner) End() error {
	if s.skipSpace(); s.at < len(s.text) {
		s.fail(errors.New("more follows the object"))
	}
	return s.err
}

func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.text)
}

func (s *Scanner) unexpected(wanted string) {
	if s.at == len(s.text) {
		s.fail(io.ErrUnexpectedEOF)
	} else {
		s.fail(fmt.Errorf("expected %s at byte %d", wanted, s.at))
	}
}

func (s *Scanner) skipSpace() {
	for c := s.Peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = s.Peek() {
		s.at++
	}
}

// accept consumes a byte, if it comes next, with the white space round it.
func (s *Scanner) accept(c byte) bool {
	if s.skipSpace(); s.Peek() != c {
		return false
	}
	s.at++
	s.skipSpace()
	return true
}

// Value returns the text of the next value, or nil after an error.
func (s *Scanner) Value() []byte {
	rest := s.text[s.at:]
	length := 0
	if len(rest) > 0 {
		switch c := rest[0]; {
		case c == '"':
			length = plainStringLength(rest)
		case '0' <= c && c <= '9' || c == '-':
			length = plainNumberLength(rest)
		case len(rest) < 5:
		case string(rest[:4]) == "null", string(rest[:4]) == "true":
			length = 4
		case string(rest[:5]) == "false":
			length = 5
		}
	}
	if length == 0 {
		return s.anyValue()
	}
	s.at += length
	return rest[:length]
}

func (s *Scanner) anyValue() []byte {
	s.general.ResetBytes(s.text[s.at:])
	value, err := s.general.Raw()
	if err != nil {
		for errors.Unwrap(err) != nil { // the outer texts are about jx
			err = errors.Unwrap(err)
		}
		s.fail(secret.Cause(err, fmt.Sprintf("the value at byte %d is malformed", s.at)))
		return nil
	}
	s.at += len(value)
	return value
}

const (
	ones     = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainStringLength measures a string, eight bytes at a time. It returns 0 for one that has a \u escape
// or a fault, or ends too near the end of the text.
func plainStringLength(text []byte) int {
	for i := 1; i+8 <= len(text); {
		word := binary.LittleEndian.Uint64(text[i:])
		quote, backslash := word^ones*'"', word^ones*'\\'
		// The lowest byte that is flagged is a quote, a backslash or a control character.
		special := ((quote - ones) | (backslash - ones) | (word - ones*' ')) &^ word & highBits
		if special == 0 {
			i += 8
			continue
		}
		i += bits.TrailingZeros64(special) / 8
		if text[i] == '"' {
			return i + 1
		}
		if text[i] != '\\' || i+1 == len(text) {
			return 0
		}
		switch text[i+1] {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		default:
			return 0
		}
	}
	return 0
}

// plainNumberLength measures a number that has no exponent, and that a comma or brace follows; else it returns 0.
func plainNumberLength(text []byte) int {
	first := 0
	if text[0] == '-' {
		first = 1
	}
	end := skipDigits(text, first)
	if end == first || text[first] == '0' && end > first+1 {
		return 0
	}
	if point := end; point < len(text) && text[point] == '.' {
		if end = skipDigits(text, point+1); end == point+1 {
			return 0
		}
	}
	if end < len(text) && (text[end] == ',' || text[end] == '}') {
		return end
	}
	return 0
}

// skipDigits takes eight bytes at a time, which spares a mispredicted branch where a number's length varies.
func skipDigits(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:]) ^ ones*'0'
		if others := ((word + ones*(0x7f-9)) | word) & highBits; others != 0 {
			return i + bits.TrailingZeros64(others)/8
		}
	}
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}
