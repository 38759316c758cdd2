package starrocks

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/exactnum"
)

// checkValues blames the first row that the target would refuse or bend. The server's own checks name
// no message, and do not cover expressions or the elements of arrays.
func checkValues(b *binding, changes *cdc.Changes) error {
	var first *cdc.MessageError
	rows := len(changes.Kinds)
	for i, target := range b.columns {
		values := changes.Record.Column(i)
		check := valueCheck(b.source.Columns[i].Type, target.columnType, values)
		if check == nil && (!target.notNull || values.NullN() == 0) {
			continue
		}
		// Of a delete, only the key is sent.
		skipsDeletes := b.keyed() && !slices.Contains(b.key, i)
		for row := range rows {
			var err error
			switch {
			case skipsDeletes && changes.Kinds[row].Retracts():
			case values.IsValid(row):
				if check != nil {
					err = check(row)
				}
			case target.notNull:
				err = errors.New("the value is NULL or missing, and the column is NOT NULL")
			}
			if err != nil {
				first, rows = changes.Blame(row, target.name, fmt.Errorf("StarRocks table %s: %w", b.name, err)), row
				break
			}
		}
	}
	if first == nil {
		return nil
	}
	return first
}

// valueCheck returns the check of a column's values that are not NULL, or nil if all of them pass.
func valueCheck(source cdc.Type, target columnType, values arrow.Array) func(row int) error {
	switch target.name {
	case "VARCHAR":
		return lengthCheck(source, target, values)
	case "CHAR":
		return charCheck(source, target, values)
	case "VARBINARY":
		binary, limit := values.(*array.Binary), min(target.size, maxVarchar/2) // it travels as hex, in a VARCHAR
		return func(row int) error {
			if length := binary.ValueLen(row); length > limit {
				return fmt.Errorf("the value has %d bytes, and at most %d can be loaded into its %s", length, limit, target)
			}
			return nil
		}
	case "FLOAT", "DOUBLE":
		if source.ID != cdc.Float && source.ID != cdc.Double {
			return nil
		}
		return func(row int) error {
			if !celltext.IsFinite(values, row) {
				return fmt.Errorf("value %s is not stored reliably in a %s; make the column VARCHAR",
					celltext.Plain(source, values)(nil, row), target)
			}
			return nil
		}
	case "JSON":
		return func(row int) error { return checkJSON(values.(*array.String).Value(row)) }
	case "ARRAY":
		return arrayCheck(*source.Element, *target.element, values.(*array.List))
	}
	return nil
}

func lengthCheck(source cdc.Type, target columnType, values arrow.Array) func(row int) error {
	spell := celltext.Plain(source, values)
	var text []byte
	texts, isString := values.(*array.String)
	return func(row int) error {
		if isString && texts.ValueLen(row) <= target.size {
			return nil
		}
		if text = spell(text[:0], row); len(text) > target.size {
			return fmt.Errorf("value %.40q has %d bytes, more than its %s holds; widen the column, or leave it out of `columns`",
				text, len(text), target)
		}
		return nil
	}
}

// charCheck also refuses NUL, at which a CHAR, being padded with it, ends when it is read.
func charCheck(source cdc.Type, target columnType, values arrow.Array) func(row int) error {
	checkLength := lengthCheck(source, target, values)
	texts, isString := values.(*array.String)
	return func(row int) error {
		if isString && strings.Contains(texts.Value(row), "\x00") {
			return fmt.Errorf("value %.40q has a NUL, at which its %s would cut it; make the column VARCHAR", texts.Value(row), target)
		}
		return checkLength(row)
	}
}

func arrayCheck(source cdc.Type, target columnType, list *array.List) func(row int) error {
	elements := list.ListValues()
	check := valueCheck(source, target, elements)
	if check == nil {
		return nil
	}
	return func(row int) error {
		start, end := list.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			if elements.IsValid(i) {
				if err := check(i); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// checkJSON refuses text that is no JSON, or has a number that a JSON column would round: it keeps
// 64-bit integers and doubles.
func checkJSON(text string) error {
	if len(text) > maxVarchar {
		return fmt.Errorf("the value has %d bytes, and at most %d can be loaded as JSON", len(text), maxVarchar)
	}
	if !jx.Valid([]byte(text)) {
		return fmt.Errorf("value %.40q is not JSON; make the column VARCHAR", text)
	}
	if hasLoneSurrogate(text) {
		return fmt.Errorf("value %.40q has half of a surrogate pair, which a JSON column cannot hold; make the column VARCHAR", text)
	}
	var rounded []byte
	var walk func(*jx.Decoder) error
	walk = func(d *jx.Decoder) error {
		switch d.Next() {
		case jx.Object:
			return d.ObjBytes(func(d *jx.Decoder, _ []byte) error { return walk(d) })
		case jx.Array:
			return d.Arr(walk)
		case jx.Number:
			number, err := d.Raw()
			if err == nil && !survivesInJSON(number) {
				rounded = number
			}
			return err
		}
		return d.Skip()
	}
	if err := walk(jx.DecodeStr(text)); err != nil || rounded == nil {
		return err
	}
	return fmt.Errorf("a JSON column would round the number %.40s; make the column VARCHAR", string(rounded))
}

// hasLoneSurrogate takes valid JSON.
func hasLoneSurrogate(text string) bool {
	codeUnit := func(text string) rune {
		if !strings.HasPrefix(text, `\u`) {
			return 0
		}
		unit, _ := strconv.ParseUint(text[2:6], 16, 16)
		return rune(unit)
	}
	for i := strings.IndexByte(text, '\\'); i >= 0; i = strings.IndexByte(text, '\\') {
		if first := codeUnit(text[i:]); utf16.IsSurrogate(first) {
			if i += len(`\u0000`); utf16.DecodeRune(first, codeUnit(text[i:])) == unicode.ReplacementChar {
				return true
			}
		}
		text = text[i+2:]
	}
	return false
}

func survivesInJSON(text []byte) bool {
	_, signedErr := strconv.ParseInt(string(text), 10, 64)
	_, unsignedErr := strconv.ParseUint(string(text), 10, 64)
	if signedErr == nil || unsignedErr == nil {
		return true
	}
	var number exactnum.Number
	double, err := strconv.ParseFloat(string(text), 64)
	return err == nil && number.Parse(text) && number.IsRoundingOf(double)
}
