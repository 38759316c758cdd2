// Package textfile reads text files however an editor saved them.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// UTF8 drops a byte order mark, and converts UTF-16 that has one or starts with an ASCII character.
// Other bytes pass unchanged.
func UTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(3) // a failure comes back with the first read
	if bytes.Equal(start, []byte("\uFEFF")) {
		_, _ = buffered.Discard(3)
		return buffered
	}
	if len(start) < 2 {
		return buffered
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		first := order.Uint16(start)
		if first == '\uFEFF' {
			_, _ = buffered.Discard(2)
		} else if first == 0 || first >= utf8.RuneSelf {
			continue
		}
		return transform.NewReader(buffered, strictUTF16{order: order})
	}
	return buffered
}

var errBrokenUTF16 = errors.New("the file is UTF-16, but has half a character; save it again as UTF-8")

// strictUTF16 fails where the library's decoder would put U+FFFD in place of what it cannot read.
type strictUTF16 struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (s strictUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for len(src)-read >= 2 {
		r, size := rune(s.order.Uint16(src[read:])), 2
		if utf16.IsSurrogate(r) {
			if size = 4; len(src)-read < size {
				break
			}
			if r = utf16.DecodeRune(r, rune(s.order.Uint16(src[read+2:]))); r == utf8.RuneError {
				return written, read, errBrokenUTF16
			}
		}
		if len(dst)-written < utf8.RuneLen(r) {
			return written, read, transform.ErrShortDst
		}
		written, read = written+utf8.EncodeRune(dst[written:], r), read+size
	}
	switch {
	case read == len(src):
		return written, read, nil
	case atEOF:
		return written, read, errBrokenUTF16
	}
	return written, read, transform.ErrShortSrc
}

// ScanLines is a bufio.SplitFunc for lines that end in LF, CRLF or CR.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		end = len(data)
	}
	if cr := bytes.IndexByte(data[:end], '\r'); cr >= 0 && cr+1 < end {
		return cr + 1, data[:cr], nil
	}
	return bufio.ScanLines(data, atEOF)
}
