package jsonvalue

import (
	"bytes"
	"testing"
)

func TestPlainTextIsToldByItsOwnBytesAlone(t *testing.T) {
	for length := range 33 {
		for at := range 40 {
			for _, odd := range []byte{'\\', 0x80, 0xff} {
				room := bytes.Repeat([]byte{']'}, 40)
				room[at] = odd
				if got, want := isPlainASCII(room[:length]), at >= length; got != want {
					t.Fatalf("%q: got %t", room[:length], got)
				}
			}
		}
	}
}
