package starrocks

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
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
	"sidereal/internal/fold"
	"sidereal/internal/secret"
)

// maxBlamed is how many bad rows of a table are reported at once.
const maxBlamed = 16

// badRow is a row that the target does not take. Its column is empty if not known.
type badRow struct {
	row    int
	column string
	err    error
}

// blame joins an error for each of the first bad rows, the earliest first.
func (b *binding) blame(changes *cdc.Changes, bad []badRow) error {
	slices.SortStableFunc(bad, func(x, y badRow) int { return x.row - y.row })
	bad = slices.CompactFunc(bad, func(x, y badRow) bool { return x.row == y.row })
	var errs []error
	for _, r := range bad[:min(len(bad), maxBlamed)] {
		errs = append(errs, changes.Blame(r.row, r.column, fmt.Errorf("StarRocks table %s: %w", b.name, r.err)))
	}
	return errors.Join(errs...)
}

// checkValues blames the rows that the target would refuse or bend. The server's own checks name
// no message, and do not cover expressions or the parts of nested values.
func (b *binding) checkValues(changes *cdc.Changes) error {
	var bad []badRow
	for i := range b.columns {
		bad = append(bad, b.checkColumn(changes, i)...)
	}
	return b.blame(changes, bad)
}

func (b *binding) checkColumn(changes *cdc.Changes, column int) (bad []badRow) {
	target, values := b.columns[column], changes.Record.Column(column)
	check := valueCheck(b.source.Columns[column].Type, target.columnType, values)
	if check == nil && (!target.notNull || values.NullN() == 0) {
		return nil
	}
	for row, kind := range changes.Kinds {
		var err error
		switch {
		case b.keyed() && (kind == cdc.Truncate || kind.Retracts() && !target.isKey): // it is not sent
		case values.IsValid(row):
			if check != nil {
				err = check(row)
			}
		case target.notNull && (!b.keyed() || !slices.Contains(unchangedIn(changes, row), column)):
			err = errors.New("the value is NULL or missing, and the column is NOT NULL")
		}
		if err != nil {
			if bad = append(bad, badRow{row, target.name, err}); len(bad) == maxBlamed {
				break
			}
		}
	}
	return bad
}

// unchangedIn returns the columns that a row does not give.
func unchangedIn(changes *cdc.Changes, row int) []int {
	if i, found := slices.BinarySearchFunc(changes.Partials, row, func(p cdc.Partial, row int) int { return p.Row - row }); found {
		return changes.Partials[i].Unchanged
	}
	return nil
}

// outgrown returns, by source column, a larger type for each column whose values need it and whose source
// type allows for them. A VARCHAR that its owner has made short stays so for a source that states no length.
func (b *binding) outgrown(changes *cdc.Changes) map[int]columnType {
	larger := map[int]columnType{}
	for i, target := range b.columns {
		source, from, to := b.source.Columns[i].Type, target.columnType, longText
		if source.ID == cdc.String && source.Precision > 0 {
			to = typeFor(source, false)
		}
		mayGrow := from.isExactNumber() && source.ID == cdc.Numeric ||
			from.isText() && from.size < to.size && (source.ID == cdc.String && source.Precision > 0 || target.comment == growsComment)
		if mayGrow && !b.source.FixedTarget && !target.isKey && !target.replaced && slices.ContainsFunc(b.checkColumn(changes, i), func(r badRow) bool {
			return changes.Record.Column(i).IsValid(r.row)
		}) {
			larger[i] = to
		}
	}
	return larger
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
		if source.ID == cdc.BigInt {
			return doubleCheck(values.(*array.Int64))
		} else if source.ID != cdc.Float && source.ID != cdc.Double {
			return nil
		}
		return func(row int) error {
			if !celltext.IsFinite(values, row) {
				return fmt.Errorf("value %s is not stored reliably in a %s; make the column VARCHAR",
					secret.Value(celltext.Plain(source, values)(nil, row)), target)
			}
			return nil
		}
	case "DATE", "DATETIME":
		return leapDayCheck(values)
	case "JSON":
		return func(row int) error { return checkJSON(values.(*array.String).Value(row)) }
	case "ARRAY":
		list := values.(*array.List)
		return partsCheck(list, unlessNull(*source.Element, *target.element, list.ListValues()))
	case "MAP":
		entries := values.(*array.Map)
		return partsCheck(entries, mapKeyCheck(*source.Key, *target.key, entries.Keys()),
			unlessNull(*source.Key, *target.key, entries.Keys()), unlessNull(*source.Element, *target.element, entries.Items()))
	case "STRUCT":
		var checks []func(row int) error
		for i, column := range source.Fields {
			field, _ := target.field(column.Name)
			checks = append(checks, unlessNull(column.Type, field.columnType, values.(*array.Struct).Field(i)))
		}
		return allChecks(checks)
	}
	if source.ID == cdc.Numeric {
		return digitsCheck(source, target, values)
	}
	return nil
}

func doubleCheck(integers *array.Int64) func(row int) error {
	return func(row int) error {
		if n := integers.Value(row); n > exactInDouble || n < -exactInDouble {
			return fmt.Errorf("a DOUBLE could round the value %d; make the column VARCHAR", secret.Value(n))
		}
		return nil
	}
}

// leapDayCheck refuses 29 February of the year 0, which the server lacks. Inside a nested value it would store NULL.
func leapDayCheck(values arrow.Array) func(row int) error {
	const day, microsPerDay = -719469, 24 * 60 * 60 * 1_000_000
	var rows []int
	switch values := values.(type) {
	case *array.Date32:
		rows = rowsWithin(values.Date32Values(), day, day+1)
	case *array.Timestamp:
		rows = rowsWithin(values.TimestampValues(), day*microsPerDay, (day+1)*microsPerDay)
	}
	if rows == nil {
		return nil
	}
	return func(row int) error {
		if _, found := slices.BinarySearch(rows, row); found {
			return fmt.Errorf("the server has no day %s; make the column VARCHAR", secret.Value("0000-02-29"))
		}
		return nil
	}
}

func rowsWithin[T arrow.Date32 | arrow.Timestamp](values []T, from, until T) (rows []int) {
	for row, value := range values {
		if from <= value && value < until {
			rows = append(rows, row)
		}
	}
	return rows
}

// digitsCheck is for a NUMBER in an integer or a DECIMAL.
func digitsCheck(source cdc.Type, target columnType, values arrow.Array) func(row int) error {
	spell, bits := fold.KeyText(source, values), integerBits[target.name]
	var text []byte
	var integer big.Int
	return func(row int) error {
		text = spell(text[:0], row)
		whole, fraction, _ := bytes.Cut(text, []byte{'.'})
		fits := len(fraction) <= target.scale && len(bytes.TrimLeft(whole, "-0")) <= target.size-target.scale
		if bits > 0 {
			if _, fits = integer.SetString(string(text), 10); fits && integer.Sign() < 0 {
				integer.Not(&integer)
			}
			fits = fits && integer.BitLen() < bits
		}
		if !fits {
			return fmt.Errorf("value %.60s does not fit its %s; make the column VARCHAR", secret.Value(text), target)
		}
		return nil
	}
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
			return fmt.Errorf("value %.40q has %d bytes, more than its %s holds; widen the column, or leave it out with `exclude_columns`",
				secret.Value(text), len(text), target)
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
			return fmt.Errorf("value %.40q has a NUL, at which its %s would cut it; make the column VARCHAR", secret.Value(texts.Value(row)), target)
		}
		return checkLength(row)
	}
}

// unlessNull is valueCheck for the parts of nested values.
func unlessNull(source cdc.Type, target columnType, values arrow.Array) func(row int) error {
	check := valueCheck(source, target, values)
	if check == nil {
		return nil
	}
	return func(row int) error {
		if values.IsNull(row) {
			return nil
		}
		return check(row)
	}
}

// allChecks returns nil if all the checks are.
func allChecks(checks []func(row int) error) func(row int) error {
	if checks = slices.DeleteFunc(checks, func(check func(int) error) bool { return check == nil }); len(checks) == 0 {
		return nil
	}
	return func(row int) error {
		for _, check := range checks {
			if err := check(row); err != nil {
				return err
			}
		}
		return nil
	}
}

// partsCheck applies checks to each element of an array, or each entry of a map.
func partsCheck(list array.ListLike, checks ...func(part int) error) func(row int) error {
	check := allChecks(checks)
	if check == nil {
		return nil
	}
	return func(row int) error {
		start, end := list.ValueOffsets(row)
		for part := int(start); part < int(end); part++ {
			if err := check(part); err != nil {
				return err
			}
		}
		return nil
	}
}

// mapKeyCheck refuses a key that needs an escape in JSON, which some servers undo twice.
func mapKeyCheck(source cdc.Type, target columnType, keys arrow.Array) func(row int) error {
	if !target.isText() {
		return nil
	}
	spell := celltext.Plain(source, keys)
	var key []byte
	return func(row int) error {
		if key = spell(key[:0], row); bytes.ContainsFunc(key, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' }) {
			return fmt.Errorf("the key %.40q has a quote, a backslash or a control character, which a MAP does not load reliably; "+
				"make the column VARCHAR", secret.Value(key))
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
		return fmt.Errorf("value %.40q is not JSON; make the column VARCHAR", secret.Value(text))
	}
	if hasLoneSurrogate(text) {
		return fmt.Errorf("value %.40q has half of a surrogate pair, which a JSON column cannot hold; make the column VARCHAR", secret.Value(text))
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
		return secret.Cause(err, "the value is not JSON; make the column VARCHAR")
	}
	return fmt.Errorf("a JSON column would round the number %.40s; make the column VARCHAR", secret.Value(rounded))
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
