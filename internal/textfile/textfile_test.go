package textfile

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	want := []string{"a é", "", strings.Repeat("😀\uFFFD", 2000), "z"}
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		for _, saved := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
			unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			content, _ := saved.NewEncoder().String(strings.Join(want, newline) + newline)
			lines := bufio.NewScanner(UTF8(iotest.OneByteReader(strings.NewReader(content))))
			lines.Split(ScanLines)
			var got []string
			for lines.Scan() {
				got = append(got, lines.Text())
			}
			if lines.Err() != nil || !slices.Equal(got, want) {
				t.Errorf("%v with %q: %.20q, %v", saved, newline, got, lines.Err())
			}
		}
	}
}

func TestBrokenUTF16IsRefusedRatherThanMended(t *testing.T) {
	for _, content := range []string{"\xff\xfea\x00b", "\xff\xfe\x3d\xd8a\x00", "\xff\xfe\x3d\xd8"} {
		if _, err := io.ReadAll(UTF8(strings.NewReader(content))); !errors.Is(err, errBrokenUTF16) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}
