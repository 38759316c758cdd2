package celltext

import (
	"fmt"
	"strings"
)

// AppendJacksonString is AppendJSONString with the escapes that Flink's JSON library chooses. They matter where
// JSON is itself a value.
func AppendJacksonString[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	for _, b := range []byte(text) {
		if b >= ' ' && b != '"' && b != '\\' {
			dst = append(dst, b)
		} else if place := strings.IndexByte("\"\\\b\t\n\f\r", b); place >= 0 {
			dst = append(dst, '\\', `"\btnfr`[place])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, b)
		}
	}
	return append(dst, '"')
}
