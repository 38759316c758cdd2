package job

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strconv"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// maxKeyBytes is the longest key that is kept as it is. Of a longer one, the start and a hash are.
const maxKeyBytes = 80

// keyTexts spells keys as their values with commas between, alike after the widening of a type: that is
// how a dead letter is usually mended. The text is empty for a truncation, in a table without a key,
// and where a query could not make the key.
func keyTexts(changes *cdc.Changes) celltext.Appender {
	table := changes.Table
	values := make([]celltext.Appender, len(table.Key))
	for i, column := range table.Key {
		values[i] = celltext.Plain(table.Columns[column].Type, changes.Record.Column(column))
	}
	var value []byte
	return func(dst []byte, row int) []byte {
		if changes.Kinds[row] == cdc.Truncate || lacksKey(changes, row) {
			return dst
		}
		start := len(dst)
		for i, column := range table.Key {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			value = values[i](value[:0], row)
			dst = appendKeyValue(dst, shortest(table.Columns[column].Type, value))
		}
		if key := dst[start:]; len(key) > maxKeyBytes {
			sum := sha256.Sum256(key)
			dst = fmt.Appendf(dst[:start], "%s… #%x", bytes.ToValidUTF8(key[:maxKeyBytes/2], nil), sum[:16])
		}
		return dst
	}
}

// shortest removes what a wider type adds to a value's text.
func shortest(t cdc.Type, text []byte) []byte {
	switch t.ID {
	case cdc.Boolean:
		if string(text) == "true" {
			return append(text[:0], '1')
		}
		return append(text[:0], '0')
	case cdc.Decimal, cdc.Numeric, cdc.Time, cdc.Timestamp:
		if bytes.IndexByte(text, '.') >= 0 {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		return bytes.TrimSuffix(text, []byte(" 00:00:00"))
	}
	return text
}

// appendKeyValue quotes what could be taken for the end of the value, or would not print.
func appendKeyValue(dst, value []byte) []byte {
	if len(value) == 0 || bytes.ContainsFunc(value, func(r rune) bool { return r == ',' || r == '"' || !strconv.IsPrint(r) }) {
		return strconv.AppendQuote(dst, string(value))
	}
	return append(dst, value...)
}
