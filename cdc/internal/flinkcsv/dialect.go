// Package flinkcsv reads CSV as Flink does: by position, with no header, and with its options for quotes, escapes,
// comments and arrays.
package flinkcsv

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// Dialect says how records are written. Its characters are 0 where there is none.
type Dialect struct {
	Delimiter, Quote, Escape rune
	// ArrayDelimiter separates the elements of an ARRAY, and the fields of a ROW.
	ArrayDelimiter string
	// Comments passes over blank lines, lines that start with #, and the spaces at the start of any line.
	Comments bool
	// Null, unless nil, is the text that stands for NULL.
	Null *string
}

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errOpenEscape = errors.New("it ends in the escape character")
	errAfterQuote = errors.New("more than blanks follows a closing quote")
)

// record is the fields of one line, or of several if quotes or escapes hold line breaks.
type record struct {
	text []byte
	// ends has the end of each field in text. A comment has none.
	ends []int
}

func (r *record) field(i int) []byte {
	if i == 0 {
		return r.text[:r.ends[0]]
	}
	return r.text[r.ends[i-1]:r.ends[i]]
}

// scan reads the first record of a text, and returns what follows its line break, also after an error.
func (d *Dialect) scan(text []byte, r *record) (rest []byte, err error) {
	r.text, r.ends = r.text[:0], r.ends[:0]
	if d.Comments {
		if text = bytes.TrimLeft(text, " "); len(text) == 0 || text[0] == '#' || text[0] == '\r' || text[0] == '\n' {
			return afterLine(text), nil
		}
	}
	const atStart, inPlain, inQuotes, afterQuotes = 0, 1, 2, 3
	for state := atStart; len(text) > 0 || state == inQuotes; {
		c, size := utf8.DecodeRune(text)
		switch isQuote := c == d.Quote && c != 0; {
		case size == 0:
			return nil, errOpenQuote
		case state == inQuotes && isQuote && bytes.HasPrefix(text[size:], text[:size]):
			r.text, size = append(r.text, text[:size]...), 2*size
		case state == inQuotes && isQuote:
			state = afterQuotes
		case state == atStart && isQuote:
			state = inQuotes
		case state != inQuotes && c == d.Delimiter:
			r.ends, state = append(r.ends, len(r.text)), atStart
		case state != inQuotes && (c == '\r' || c == '\n'):
			r.ends = append(r.ends, len(r.text))
			return afterLine(text), nil
		case state == afterQuotes && c > ' ':
			return afterLine(text), errAfterQuote
		case state == afterQuotes:
		case c == d.Escape && c != 0 && len(text) == size:
			return nil, errOpenEscape
		case c == d.Escape && c != 0:
			_, escaped := utf8.DecodeRune(text[size:])
			r.text, size, state = appendUnescaped(r.text, text[size:size+escaped]), size+escaped, max(state, inPlain)
		default:
			r.text, state = append(r.text, text[:size]...), max(state, inPlain)
		}
		text = text[size:]
	}
	r.ends = append(r.ends, len(r.text))
	return nil, nil
}

func appendUnescaped(dst, character []byte) []byte {
	if i := bytes.Index([]byte("0nrt"), character); i >= 0 {
		return append(dst, "\x00\n\r\t"[i])
	}
	return append(dst, character...)
}

func afterLine(text []byte) []byte {
	end := bytes.IndexAny(text, "\r\n")
	switch {
	case end < 0:
		return nil
	case bytes.HasPrefix(text[end:], []byte("\r\n")):
		return text[end+2:]
	}
	return text[end+1:]
}

// Split returns a bufio.SplitFunc for records, which keep their line breaks.
func (d Dialect) Split() func(data []byte, atEOF bool) (int, []byte, error) {
	var r record
	return func(data []byte, atEOF bool) (int, []byte, error) {
		rest, _ := d.scan(data, &r) // a bad record is a bad message, and the file goes on
		if len(data) == 0 || len(rest) == 0 && !atEOF {
			return 0, nil, nil
		}
		size := len(data) - len(rest)
		return size, data[:size], nil
	}
}
