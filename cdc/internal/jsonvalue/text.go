package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// Unquoter takes the text out of JSON tokens. What it returns is valid until its next call.
type Unquoter struct {
	scanner jx.Decoder
	buffer  []byte
}

// Text returns a string's content, and any other token as it is.
func (u *Unquoter) Text(token []byte) ([]byte, error) {
	if token[0] != '"' {
		return token, nil
	}
	content := token[1 : len(token)-1]
	if bytes.IndexByte(content, '\\') < 0 {
		return content, nil
	}
	u.scanner.ResetBytes(token)
	var err error
	if u.buffer, err = u.scanner.StrAppend(u.buffer[:0]); err != nil {
		return nil, err
	}
	// The scanner turns half a surrogate pair into U+FFFD.
	if replacement := []byte("\uFFFD"); bytes.Contains(u.buffer, replacement) &&
		bytes.Count(u.buffer, replacement) > bytes.Count(content, replacement)+countEscapedReplacements(content) {
		return nil, errors.New("holds half a surrogate pair, which is no Unicode text")
	}
	return u.buffer, nil
}

func countEscapedReplacements(content []byte) (count int) {
	for i := 0; i+6 <= len(content); i++ {
		if content[i] == '\\' {
			if content[i+1] == 'u' && bytes.EqualFold(content[i+2:i+6], []byte("fffd")) {
				count++
			}
			i++
		}
	}
	return count
}

func (u *Unquoter) utf8Text(token []byte) ([]byte, error) {
	text, err := u.Text(token)
	if err == nil && !utf8.Valid(text) {
		return nil, errors.New("is not UTF-8; have the producer write UTF-8")
	}
	return text, err
}

func stringReader(wire Wire, target cdc.Type) Reader {
	switch wire.Encoding {
	case cdc.Base64, VariableScale:
		return numericReader(wire, target)
	case Bits:
		return bitsReader(wire.Digits)
	}
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		text, err := unquoter.utf8Text(token)
		if err == nil {
			column.AppendBytes(text)
		}
		return err
	}
}

// jsonReader takes a nested value, or a string that holds JSON text, which is what Debezium writes.
func jsonReader() Reader {
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		text, err := unquoter.utf8Text(token)
		if err != nil {
			return err
		}
		if !jx.Valid(text) {
			return errors.New("is not JSON text; make the column STRING under `columns`")
		}
		column.AppendBytes(text)
		return nil
	}
}

// binaryDecoder takes bytes out of JSON strings. What it returns is valid until its next call.
type binaryDecoder struct {
	unquoter Unquoter
	buffer   []byte
}

func (b *binaryDecoder) decode(token []byte, encoding cdc.Encoding) ([]byte, error) {
	text, err := b.unquoter.Text(token)
	if err != nil {
		return nil, err
	}
	if encoding == cdc.Hex {
		b.buffer, err = hex.AppendDecode(b.buffer[:0], text)
	} else {
		b.buffer, err = base64.StdEncoding.AppendDecode(b.buffer[:0], text)
	}
	if err != nil || token[0] != '"' {
		return nil, fmt.Errorf("is not %s text; say how the column is written under `encodings`", encoding)
	}
	return b.buffer, nil
}

func bytesReader(wire Wire) Reader {
	encoding := cdc.Base64
	if wire.Encoding == cdc.Hex {
		encoding = cdc.Hex
	}
	var decoder binaryDecoder
	return func(token []byte, column *rows.Vector) error {
		value, err := decoder.decode(token, encoding)
		if err == nil {
			column.AppendBytes(value)
		}
		return err
	}
}

// bitsReader spells a bit string with 0 and 1, padded to its length; the source drops high zero bytes.
func bitsReader(length int) Reader {
	var decoder binaryDecoder
	var text []byte
	return func(token []byte, column *rows.Vector) error {
		value, err := decoder.decode(token, cdc.Base64)
		if err != nil {
			return err
		}
		text = text[:0]
		for i := max(length, 8*len(value)) - 1; i >= 0; i-- {
			var bit byte
			if i/8 < len(value) {
				bit = value[i/8] >> (i % 8) & 1
			}
			if bit == 1 || i < length || len(text) > 0 {
				text = append(text, '0'+bit)
			}
		}
		column.AppendBytes(text)
		return nil
	}
}
