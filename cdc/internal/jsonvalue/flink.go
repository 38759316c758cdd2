package jsonvalue

import (
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// Flink reads values as a table of Flink 1.20 does, by its declared types. Where Flink would change a value, that
// is kept if its column holds it, and else refused.
type Flink struct {
	Syntax
	// Lossy changes such values as Flink does.
	Lossy bool
	// NullIfUnreadable stores NULL for a value that is refused all the same.
	NullIfUnreadable bool
	// RequireFields refuses a row that lacks a field.
	RequireFields bool
	// HasDecimal is set if the table has a DECIMAL anywhere, which changes how Flink's parser keeps all fractions.
	HasDecimal bool
	// Changed, if set, is called for each value that is changed or stored as NULL.
	Changed func()
}

// Syntax is what the tokens were made from. Flink has other converters for each.
type Syntax uint8

// The syntaxes.
const (
	PlainJSON Syntax = iota
	// EnvelopedJSON is a row within a change event.
	EnvelopedJSON
	CSV
	Avro
)

// lossyAdvice ends the errors that Lossy settles.
const lossyAdvice = "or have Flink's result by `source.values: flink-lossy` (in SQL: SET 'sidereal.source.values' = 'flink-lossy')"

// bend reports a value that Flink changes. It returns the refusal, or nil if the value is to be changed here too.
func (f *Flink) bend(problem, result, remedy string) error {
	if !f.Lossy {
		return fmt.Errorf("%s, and Flink %s; %s, %s", problem, result, remedy, lossyAdvice)
	}
	f.noteChange()
	return nil
}

func (f *Flink) noteChange() {
	if f.Changed != nil {
		f.Changed()
	}
}

// NewReader is like the package's.
func (f *Flink) NewReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	if !f.needs(wire, target) {
		wire = Wire{}
	}
	if target.Nested() {
		return f.nestedReader(wire, target, policy)
	}
	read, err := f.scalarReader(wire, target, policy)
	if err != nil || !f.NullIfUnreadable {
		return read, err
	}
	return func(token []byte, column *rows.Vector) error {
		if read(token, column) != nil {
			f.noteChange()
			column.AppendNull()
		}
		return nil
	}, nil
}

// needs reports whether a wire is used. Flink looks at no schema but Avro's, so another serves only for values that
// Flink cannot read at all, such as a count as a TIMESTAMP.
func (f *Flink) needs(wire Wire, target cdc.Type) bool {
	switch source := wire.Type; {
	case source.ID == 0, f.Syntax == Avro:
		return true
	case isTime(target):
		return (isTime(source) || wire.Fine != 0) && convertible(wire, target)
	case target.ID == cdc.Decimal:
		return wire.Encoding == cdc.Base64 || wire.Encoding == VariableScale || wire.Encoding == Wrapped
	case target.ID == cdc.Bytes || target.Nested():
		return source.ID == target.ID
	}
	return target.ID == cdc.JSON || target.ID == cdc.Numeric || target.ID == cdc.LargeInt // no types of Flink's
}

func (f *Flink) scalarReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	untyped := wire.Type.ID == 0 && wire.Encoding == ""
	if untyped && target.ID == cdc.Decimal {
		wire.Encoding = cdc.Text
	}
	exact, err := NewReader(wire, target, policy)
	switch {
	case err != nil:
		return nil, err
	case isTime(target):
		return f.timeReader(wire, target, policy, exact), nil
	case target.ID == cdc.Decimal:
		return orElse(exact, f.looseDecimal(wire, target)), nil
	case !untyped:
	case target.ID == cdc.Boolean:
		return f.readBoolean, nil
	case target.ID == cdc.String:
		return f.stringReader(), nil
	case target.ID == cdc.Bytes:
		return orElse(exact, looseBytes(exact)), nil
	case target.IntegerBits() > 0:
		return orElse(exact, f.looseInteger(target)), nil
	case isFloat(target):
		return orElse(exact, f.looseFloat(target)), nil
	}
	return exact, nil
}

// orElse gives a slower reader the tokens that the usual one refuses.
func orElse(usual, loose Reader) Reader {
	return func(token []byte, column *rows.Vector) error {
		if usual(token, column) == nil {
			return nil
		}
		return loose(token, column)
	}
}

func errUnreadable(target cdc.Type) error {
	return fmt.Errorf("cannot be read as %s; declare the column with another type", target)
}

func (f *Flink) nestedReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	if !convertible(wire, target) {
		return nil, errInconvertible(wire, target, "declare the column with a fitting type")
	}
	newReader, opening := f.rowReader, byte('{')
	switch target.ID {
	case cdc.Array:
		newReader, opening = partReaders(f.NewReader).arrayReader, '['
	case cdc.Map:
		newReader = partReaders(f.NewReader).mapReader
	}
	read, err := newReader(wire, target, policy)
	if err != nil || !f.NullIfUnreadable {
		return orJSONText(read), err
	}
	return func(token []byte, column *rows.Vector) error {
		if token[0] == opening {
			return read(token, column)
		}
		f.noteChange()
		column.AppendNull()
		return nil
	}, nil
}

// rowReader passes over the members that the type lacks. One in another letter case counts unless there is one in
// the field's own, or the reading is lossy.
func (f *Flink) rowReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	wires, indexes, readers := map[string]Wire{}, map[string]int{}, make([]Reader, len(target.Fields))
	for _, field := range wire.fields() {
		wires[strings.ToLower(field.Name)] = field.Wire
	}
	for i, field := range target.Fields {
		var err error
		if readers[i], err = f.NewReader(wires[strings.ToLower(field.Name)], field.Type, policy); err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		indexes[strings.ToLower(field.Name)], indexes[field.Name] = i, i
	}
	type candidates struct{ exact, other []byte }
	found := make([]candidates, len(readers))
	var items splitter
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		if !items.open(token, '{') {
			return errors.New("is not an object; declare the column with another type")
		}
		clear(found)
		for quoted := items.next(); quoted != nil; quoted = items.next() {
			name, _ := unquoter.Text(quoted) // what is no text names no field
			value := items.next()
			i, known := indexes[string(name)]
			if !known {
				i, known = indexes[strings.ToLower(string(name))]
			}
			slot := &found[i].exact
			if string(name) != target.Fields[i].Name {
				slot, known = &found[i].other, known && !f.Lossy
			}
			if known && *slot != nil {
				return fmt.Errorf("has the member %s twice; have the producer write each once", Shorten(quoted))
			} else if known {
				*slot = value
			}
		}
		for i, member := range found {
			value, name := member.exact, target.Fields[i].Name
			if value == nil {
				value = member.other
			}
			if value == nil && f.RequireFields {
				return fmt.Errorf("lacks the member %q, %w", name, ErrRequired)
			} else if value == nil {
				continue
			}
			if err := readOrNull(readers[i], value, column.Field(i)); err != nil {
				return fmt.Errorf("has a bad member %q: %w", name, err)
			}
		}
		column.EndRow()
		return nil
	}, nil
}

// ErrRequired ends the error about a field that RequireFields misses.
var ErrRequired = errors.New("and all are required; to have NULL there, turn off `source.require_fields` (in SQL: 'json.fail-on-missing-field')")
