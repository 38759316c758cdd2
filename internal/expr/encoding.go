package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"sidereal/cdc"
)

var encodingFunctions = map[string]function{
	"MD5": digestBy(md5.New), "SHA1": digestBy(sha1.New), "SHA224": digestBy(sha256.New224),
	"SHA256": digestBy(sha256.New), "SHA384": digestBy(sha512.New384), "SHA512": digestBy(sha512.New),
	"SHA2": {"Si", func(c *call) *node {
		if bits, is := known[int64](c.args[1]); is && sha2[bits] == nil {
			return c.refuse("%w", errSHA2)
		}
		return apply2(c, textType, c.args[0], c.args[1], func(s string, bits int64) (string, error) {
			if sha2[bits] == nil {
				return "", errSHA2
			}
			return digest(sha2[bits](), s), nil
		})
	}},
	"HASH_CODE": {".", (*call).hashCode},
	"HEX": {".", func(c *call) *node {
		if x := c.args[0]; isInteger(x.Type) {
			return apply1(c, textType, x, total(func(n int64) string { return strings.ToUpper(strconv.FormatUint(uint64(n), 16)) }))
		} else if !isText(x.Type) && x.ID != cdc.Bytes {
			return c.mismatch("it takes an integer, text or bytes")
		}
		return ofText(func(s string) string { return strings.ToUpper(hex.EncodeToString([]byte(s))) }).build(c)
	}},
	"TO_BASE64":   {"S", ofText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }).build},
	"FROM_BASE64": {"S", func(c *call) *node { return apply1(c, textType, c.args[0], fromBase64) }},
	"ENCODE":      {"ss", func(c *call) *node { return c.recode(bytesType, charset.encode) }},
	"DECODE":      {"xs", func(c *call) *node { return c.recode(textType, charset.decode) }},
	"PARSE_URL":   {"ss|s", func(c *call) *node { return applyBoxed(c, textType, c.args, len(c.args), urlPart) }},
	"UUID": {"", func(*call) *node {
		return changing(textType, func(b *batch, _ []bool) vector {
			return vector{generate(b.rows, func(int) string { return uuid.NewString() }), nil, everyRow}
		})
	}},
}

var (
	sha2    = map[int64]func() hash.Hash{224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}
	errSHA2 = errors.New("SHA2 has 224, 256, 384 or 512 bits")
)

func digestBy(newHash func() hash.Hash) function {
	return function{"S", ofText(func(s string) string { return digest(newHash(), s) }).build}
}

func digest(h hash.Hash, s string) string {
	h.Write([]byte(s))
	return hex.EncodeToString(h.Sum(nil))
}

// hashCode is Java's, and for text its absolute value.
func (c *call) hashCode() *node {
	switch x := c.args[0]; {
	case isText(x.Type):
		return apply1(c, intType, x, total(func(s string) int64 {
			var code int32
			for _, unit := range utf16.Encode([]rune(s)) {
				code = 31*code + int32(unit)
			}
			return int64(max(code, -code))
		}))
	case x.ID == cdc.BigInt:
		return apply1(c, intType, x, total(func(n int64) int64 { return wrap(n^n>>32, 32) }))
	case isInteger(x.Type):
		return c.convert(x, intType)
	}
	return c.mismatch("it takes text or an integer")
}

var errBase64 = errors.New("the text is not base64 with + and /, on one line")

// fromBase64 takes the padding, or none.
func fromBase64(s string) (string, error) {
	code := base64.RawStdEncoding
	if strings.HasSuffix(s, "=") {
		code = base64.StdEncoding
	}
	bytes, err := code.DecodeString(s)
	if err != nil || strings.ContainsAny(s, "\r\n") {
		return "", errBase64
	}
	return validText(string(bytes))
}

// charset has the characters up to its last, in an encoding that is nil if it agrees with UTF-8.
type charset struct {
	last     rune
	encoding encoding.Encoding
}

const anyRune = 0x10ffff

var charsets = map[string]charset{
	"UTF-8": {anyRune, nil}, "UTF8": {anyRune, nil}, "US-ASCII": {0x7f, nil}, "ASCII": {0x7f, nil},
	"ISO-8859-1": {0xff, charmap.ISO8859_1}, "LATIN1": {0xff, charmap.ISO8859_1},
	"UTF-16":   {anyRune, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
	"UTF-16BE": {anyRune, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	"UTF-16LE": {anyRune, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
}

var errCharset = errors.New("the encodings are UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE and UTF-16LE")

func (c *call) recode(t cdc.Type, recode func(charset, string) (string, error)) *node {
	named := prepared(c, c.args[1], func(name string) (charset, error) {
		if set, found := charsets[strings.ToUpper(name)]; found {
			return set, nil
		}
		return charset{}, errCharset
	})
	return apply2(c, t, c.args[0], c.args[1], func(s, name string) (string, error) {
		set, err := named(name)
		if err != nil || s == "" {
			return "", err
		}
		return recode(set, s)
	})
}

// encode writes a ? for a character that the set lacks, as Java does.
func (set charset) encode(s string) (string, error) {
	s = strings.Map(func(r rune) rune {
		if r > set.last {
			return '?'
		}
		return r
	}, s)
	if set.encoding == nil {
		return s, nil
	}
	return set.encoding.NewEncoder().String(s)
}

func (set charset) decode(s string) (text string, err error) {
	if set.encoding != nil {
		// The decoders put U+FFFD in the place of what they cannot read.
		if text, err = set.encoding.NewDecoder().String(s); err != nil || strings.Count(text, "\ufffd") > strings.Count(s, "\xfd") {
			return "", errNotUTF8
		}
		return text, nil
	} else if strings.ContainsFunc(s, func(r rune) bool { return r > set.last }) {
		return "", errNotUTF8
	}
	return validText(s)
}
