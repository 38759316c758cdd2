// Package textfile reads text files however an editor saved them.
package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// UTF8 drops a byte order mark, and converts UTF-16 that has one. Other bytes pass unchanged.
func UTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(3) // a failure comes back with the first read
	switch {
	case bytes.Equal(start, []byte("\uFEFF")):
		_, _ = buffered.Discard(3)
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}), bytes.HasPrefix(start, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(buffered)
	}
	return buffered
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
