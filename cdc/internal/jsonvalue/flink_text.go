package jsonvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"sidereal/cdc/internal/rows"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
)

// stringReader gives what is no string the text that Flink does, which parses it and prints it again.
func (f *Flink) stringReader() Reader {
	var unquoter Unquoter
	var buffer []byte
	return func(token []byte, column *rows.Vector) (err error) {
		text := token
		if isNested := token[0] == '{' || token[0] == '['; token[0] == '"' {
			text, err = unquoter.utf8Text(token)
		} else if isNested || f.Syntax == EnvelopedJSON {
			buffer, err = f.appendPrinted(buffer[:0], token, &unquoter)
			text = buffer
		}
		if err == nil {
			column.AppendBytes(text)
		}
		return err
	}
}

// appendPrinted writes well-formed JSON without blanks, with the least of escapes, and with Java's numbers.
func (f *Flink) appendPrinted(dst, value []byte, unquoter *Unquoter) ([]byte, error) {
	if !utf8.Valid(value) {
		return dst, errors.New("is not UTF-8; have the producer write UTF-8")
	}
	for len(value) > 0 {
		size := 1
		switch c := value[0]; {
		case c == '"':
			for ; value[size] != '"'; size++ {
				if value[size] == '\\' {
					size++
				}
			}
			size++
			text, err := unquoter.Text(value[:size])
			if err != nil {
				return dst, err
			}
			dst = celltext.AppendJacksonString(dst, text)
		case c == '-' || '0' <= c && c <= '9':
			size = len(value) - len(bytes.TrimLeft(value, "+-.0123456789eE"))
			dst = f.appendNumber(dst, value[:size])
		case c > ' ':
			dst = append(dst, c)
		}
		value = value[size:]
	}
	return dst, nil
}

// appendNumber keeps a number as it is written if a double would lose some of its digits.
func (f *Flink) appendNumber(dst, text []byte) []byte {
	var written, printed exactnum.Number
	switch {
	case string(text) == "-0":
		return append(dst, '0')
	case !bytes.ContainsAny(text, ".eE") || !written.Parse(text):
		return append(dst, text...)
	case f.HasDecimal:
		return appendBigDecimal(dst, withoutEndZeros(&written))
	}
	value, _ := strconv.ParseFloat(string(text), 64) // it is infinite if out of range
	printed.Parse(strconv.AppendFloat(nil, value, 'e', -1, 64))
	if !bytes.Equal(withoutEndZeros(&written).Digits, withoutEndZeros(&printed).Digits) {
		if !f.Lossy || math.IsInf(value, 0) {
			return append(dst, text...)
		}
		f.noteChange()
	}
	return exactnum.AppendJavaFloat(dst, value, 64)
}

func withoutEndZeros(n *exactnum.Number) *exactnum.Number {
	digits := bytes.TrimRight(n.Digits, "0")
	n.Digits, n.Exponent = digits, n.Exponent+len(n.Digits)-len(digits)
	return n
}

// appendBigDecimal writes a number as Java's BigDecimal does.
func appendBigDecimal(dst []byte, n *exactnum.Number) []byte {
	magnitude := len(n.Digits) - 1 + n.Exponent
	if len(n.Digits) == 0 {
		return append(dst, '0')
	} else if n.Exponent <= 0 && magnitude >= -6 {
		return n.AppendPlain(dst)
	}
	n.Exponent -= magnitude
	return fmt.Appendf(n.AppendPlain(dst), "E%+d", magnitude)
}
