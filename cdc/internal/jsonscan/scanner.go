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
		case c == '{' || c == '[':
			length = plainNestedLength(rest, plainDepth)
		default:
			length = wordLength(rest)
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

// wordLength measures null, true or false, unless it ends the text; else it returns 0.
func wordLength(text []byte) int {
	switch {
	case len(text) < 5:
	case string(text[:4]) == "null", string(text[:4]) == "true":
		return 4
	case string(text[:5]) == "false":
		return 5
	}
	return 0
}

// plainDepth is how deep the objects and arrays may nest that are not left to jx.
const plainDepth = 4

// plainNestedLength measures an object or array of plain values that has no white space; else it returns 0.
func plainNestedLength(text []byte, depth int) int {
	isObject, closer := text[0] == '{', text[0]+('}'-'{') // the brackets are as far apart
	if len(text) > 1 && text[1] == closer {
		return 2
	}
	for at := 1; at < len(text); at++ {
		length := 0
		if isObject {
			if text[at] == '"' {
				length = plainStringLength(text[at:])
			}
			if at += length + 1; length == 0 || at >= len(text) || text[at-1] != ':' {
				return 0
			}
		}
		switch rest, c := text[at:], text[at]; {
		case c == '"':
			length = plainStringLength(rest)
		case '0' <= c && c <= '9' || c == '-':
			length = plainNumberLength(rest)
		case (c == '{' || c == '[') && depth > 1:
			length = plainNestedLength(rest, depth-1)
		default:
			length = wordLength(rest)
		}
		if at += length; length == 0 || at == len(text) || text[at] != ',' && text[at] != closer {
			return 0
		} else if text[at] == closer {
			return at + 1
		}
	}
	return 0
}

// plainStringLength measures a string, eight bytes at a time. It returns 0 for one that has a \u escape or a fault.
func plainStringLength(text []byte) int {
	for i := 1; i < len(text); {
		var word uint64
		if i+8 <= len(text) {
			word = binary.LittleEndian.Uint64(text[i:])
		} else if len(text) >= 8 { // the zeros that come in are flagged
			word = binary.LittleEndian.Uint64(text[len(text)-8:]) >> (8 * (i + 8 - len(text)) & 63)
		} else {
			return 0
		}
		quote, backslash := word^ones*'"', word^ones*'\\'
		// The lowest byte that is flagged is a quote, a backslash or a control character.
		special := ((quote - ones) | (backslash - ones) | (word - ones*' ')) &^ word & highBits
		if special == 0 {
			i += 8
			continue
		}
		if i += bits.TrailingZeros64(special) / 8; i == len(text) {
			return 0
		} else if text[i] == '"' {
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

// plainNumberLength measures a number that has no exponent, and that a comma, brace or bracket follows; else it returns 0.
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
	if end < len(text) && (text[end] == ',' || text[end] == '}' || text[end] == ']') {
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
