package jsonvalue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
	"sidereal/internal/celltext"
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

// isPlainASCII reports whether a short text has no backslash and no byte above 127. For others it may say no.
func isPlainASCII(text []byte) bool {
	const short = 32
	if len(text) > short || cap(text) < short {
		return false
	}
	for i := 0; i < len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:i+8]) << (8 * max(0, i+8-len(text)) & 63)
		if backslash := word ^ ones*'\\'; (word|(backslash-ones)&^backslash)&highBits != 0 {
			return false
		}
	}
	return true
}

// textReader reads String and JSON columns. A value of another known type is spelled as package celltext
// spells it, and one that its own type cannot hold stays as it is written.
func textReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	switch {
	case wire.Type.Nested():
		spell, err := celltextOf(wire, withTextLeaves(wire.Type), policy)
		return spell.store(), err
	case target.ID == cdc.JSON:
		return jsonText().store(), nil
	case isTime(wire.Type):
		return timeText(wire, policy.Zone).store(), nil
	case isNumber(wire.Type):
		return numberText(wire).store(), nil
	case wire.Encoding == Bits || wire.Encoding == BitNumber:
		return bitsText(wire).store(), nil
	}
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		if token[0] == '"' && isPlainASCII(token[1:len(token)-1]) {
			column.AppendBytes(token[1 : len(token)-1])
			return nil
		}
		text, err := unquoter.utf8Text(token)
		if err == nil {
			column.AppendBytes(text)
		}
		return err
	}, nil
}

// jsonText takes a nested value, or a string that holds JSON text, which is what Debezium writes.
func jsonText() converter {
	var unquoter Unquoter
	return func(token []byte) ([]byte, error) {
		text, err := unquoter.utf8Text(token)
		if err == nil && !jx.Valid(text) {
			return nil, errors.New("is not JSON text; make the column STRING under `types`")
		}
		return text, err
	}
}

// celltextOf reads each value into a column of its own, and spells that. It allocates for each.
func celltextOf(wire Wire, t cdc.Type, policy cdc.ValuePolicy) (converter, error) {
	read, err := NewReader(wire, t, policy)
	if err != nil {
		return nil, err
	}
	column := rows.NewVector(t)
	var text []byte
	return func(token []byte) ([]byte, error) {
		if err := read(token, column); err != nil {
			column = rows.NewVector(t)
			return nil, err
		}
		text = celltext.Plain(t, column.Finish())(text[:0], 0)
		return text, nil
	}, nil
}

// withTextLeaves puts String for the types that JSON text quotes anyway, since it holds their infinities too.
func withTextLeaves(t cdc.Type) cdc.Type {
	if isTime(t) || t.ID == cdc.Decimal || t.ID == cdc.Numeric {
		return cdc.Type{ID: cdc.String}
	}
	if t.Element != nil {
		t.Element = new(withTextLeaves(*t.Element))
	}
	if t.Key != nil {
		t.Key = new(withTextLeaves(*t.Key))
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = withTextLeaves(t.Fields[i].Type)
	}
	return t
}
