package assemble

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// field reads one column. Its type is the config's, else the schema's, else the target's, else that of
// its first value.
type field struct {
	name     string
	declared *cdc.Column
	wire     jsonvalue.Wire
	// metadata is a key of cdc.MetadataFields, or empty for a member of the rows.
	metadata string
	// keyMark tells a key column from the others of the key, and is 0 for any other column.
	keyMark uint16
	// inKey is set for one of the KeyColumns.
	inKey bool
	// standsInFor is set for a member in another letter case than that field's. It has no column of its own.
	standsInFor *field

	// These are unset until the column has a type.
	vector *rows.Vector
	reader jsonvalue.Reader
	isText bool
	// nullIn is the serial of the last row that was NULL in a column that has no type yet.
	nullIn int
}

// untyped reports whether neither the config nor a schema says what the values are.
func (f *field) untyped() bool { return f.declared == nil && f.wire.Type.ID == 0 }

// bind gives a field its column. With no token to tell an untyped field's type, it may stay without.
func (p *Plan) bind(f *field, token []byte) error {
	if p.guessing {
		return errReshapes
	}
	column := cdc.Column{Name: f.name, Type: f.wire.Type}
	if f.declared != nil {
		column = *f.declared
	} else if f.untyped() {
		var err error
		if column.Type, err = p.typeWithoutSchema(f.name, token); column.Type.ID == 0 {
			return err
		}
	}
	if p.source.Unsigned != nil && (f.mayBeWrapped(column.Type) || f.wire.Type.ID == 0 && column.Type.ID == cdc.Numeric) && p.source.Unsigned(f.name) {
		if f.declared == nil && column.Type.ID == cdc.BigInt {
			column.Type = jsonvalue.Unsigned64
		}
		f.wire = jsonvalue.Wire{Type: jsonvalue.Unsigned64, Encoding: jsonvalue.Wrapped}
	}
	return p.attach(f, column)
}

// mayBeWrapped reports whether the values may be 64-bit integers of which nothing says if they have a sign.
func (f *field) mayBeWrapped(target cdc.Type) bool {
	if f.wire.Encoding != "" || f.metadata != "" || cdc.Date <= target.ID && target.ID <= cdc.TimestampLTZ {
		return false
	}
	return f.wire.Type.ID == cdc.BigInt || f.wire.Type.ID == 0 &&
		(target.ID == cdc.BigInt || target.ID == cdc.LargeInt || target.ID == cdc.Decimal && target.Scale == 0 && target.Precision >= 20)
}

// maxBackfill is how many NULLs the new columns of one message may put into a batch's earlier rows.
const maxBackfill = 1 << 20

// attach adds a field's column to the table, or widens the one that is there, and makes its reader.
func (p *Plan) attach(f *field, column cdc.Column) (err error) {
	halt := func(err error) error { return Halt{&rows.ColumnError{Column: f.name, Err: err}} }
	vector, target := p.table.Find(f.name)
	if vector == nil {
		if p.table.Backfill() > maxBackfill {
			if err := p.source.startBatch(); err != nil {
				return err
			}
		}
		if vector, err = p.table.Add(column); err != nil {
			return err
		}
		target = column.Type
	}
	wide, ok := cdc.Widen(target, column.Type)
	if !ok {
		return halt(fmt.Errorf("its type was %s and is now %s; say which it is to be under `types`, or load it "+
			"under another name by `rename_columns`", target, column.Type))
	}
	if !wide.Equal(target) {
		if err := p.table.Widen(f.name, wide); err != nil {
			return halt(fmt.Errorf("its type was %s and is now %s, but the earlier %w; give it a type under `types`", target, column.Type, err))
		}
	}
	reader, err := p.newReader(f, wide)
	if err != nil {
		return halt(err)
	}
	if f.untyped() && wide.ID == cdc.String && p.traits&ConnectValues != 0 {
		reader = orVariableScale(reader)
	}
	f.vector, f.reader, f.isText = vector, reader, wide.ID == cdc.String
	p.generation = p.table.Generation()
	return nil
}

// orVariableScale has a text column take Debezium's {scale, value} as the number that inference makes of it.
// A target that holds such numbers as text describes their column as text after a restart.
func orVariableScale(text jsonvalue.Reader) jsonvalue.Reader {
	number, _ := jsonvalue.NewReader(jsonvalue.Wire{}, cdc.Type{ID: cdc.Numeric}, cdc.ValuePolicy{}) // an unknown wire suits any type
	return func(token []byte, column *rows.Vector) error {
		if token[0] == '{' && number(token, column) == nil {
			return nil
		}
		return text(token, column)
	}
}

// wireFor adds to a field's schema what the config and the format say of its values.
func (p *Plan) wireFor(f *field, target cdc.Type) jsonvalue.Wire {
	encoding := p.source.Encodings[strings.ToLower(f.name)]
	if isDecimal := target.ID == cdc.Decimal || target.ID == cdc.Numeric; isDecimal && p.traits&DecimalsAsText != 0 {
		encoding = cmp.Or(encoding, cdc.Text)
	}
	wire := f.wire
	saysSigned := p.source.Unsigned != nil || p.flinkFor(f) != nil || f.declared != nil && f.declared.Type.IntegerBits() > 0
	if p.traits&WrapsUnsigned != 0 && !saysSigned && f.mayBeWrapped(target) {
		wire.Encoding = jsonvalue.MaybeWrapped
	} else if f.untyped() && target.ID == cdc.Double {
		wire.Type.ID = cdc.Numeric // nothing says that the number is a double, so it must keep all its digits
	}
	return wire.Declare(target, encoding)
}

// typeWithoutSchema returns the type that a column has in this decoder's table, else in the target, else
// that of the token. With no token, there may be none.
func (p *Plan) typeWithoutSchema(name string, token []byte) (cdc.Type, error) {
	if vector, t := p.table.Find(name); vector != nil {
		return t, nil
	}
	existing, err := p.source.existing()
	if err != nil {
		return cdc.Type{}, err
	}
	for _, column := range existing.Columns {
		if strings.EqualFold(p.source.Renamed(column.Name), name) {
			return column.Type, nil
		}
	}
	if token == nil {
		return cdc.Type{}, nil
	}
	if p.traits&ConnectValues != 0 {
		p.assembler.warnOnce(p.source, "", "the messages have no schema, so values are stored as they are written: "+
			"times may be counts, and decimals and bytes base64; give such columns a type under `types`")
	}
	return p.infer(token), nil
}

// infer returns the type that holds a value as it is written. It reads nothing into text or numbers.
func (p *Plan) infer(token []byte) cdc.Type {
	switch token[0] {
	case '"':
		return cdc.Type{ID: cdc.String}
	case 't', 'f':
		return cdc.Type{ID: cdc.Boolean}
	case '{', '[':
		if p.traits&ConnectValues != 0 && bytes.Contains(token, []byte(`"scale"`)) && fits(token, cdc.Numeric) {
			return cdc.Type{ID: cdc.Numeric}
		}
		return cdc.Type{ID: cdc.JSON}
	}
	switch {
	case bytes.ContainsAny(token, ".eE"):
		if fits(token, cdc.Double) {
			return cdc.Type{ID: cdc.Double}
		}
	case fits(token, cdc.BigInt):
		return cdc.Type{ID: cdc.BigInt}
	case fits(token, cdc.LargeInt):
		return cdc.Type{ID: cdc.LargeInt}
	}
	return cdc.Type{ID: cdc.Numeric}
}

// fits reports whether a type holds a number exactly.
func fits(token []byte, id cdc.TypeID) bool {
	reader, err := jsonvalue.NewReader(jsonvalue.Wire{Type: cdc.Type{ID: cdc.Numeric}}, cdc.Type{ID: id}, cdc.ValuePolicy{})
	return err == nil && reader(token, rows.NewVector(cdc.Type{ID: id})) == nil
}

// grow widens an untyped integer column for a number that it does not hold, and reports whether it has.
// Any other misfit is a bad value: one stray string must not turn a column into text.
func (p *Plan) grow(f *field, token []byte) (bool, error) {
	_, now := p.table.Find(f.name)
	if !f.untyped() || now.IntegerBits() == 0 || p.guessing {
		return false, nil
	}
	needed := p.infer(token)
	switch {
	case needed.ID == cdc.BigInt && now.ID != cdc.BigInt:
	case (needed.ID == cdc.LargeInt || needed.ID == cdc.Double) && now.ID == cdc.BigInt && f.keyMark == 0:
	default:
		return false, nil
	}
	return true, p.attach(f, cdc.Column{Name: f.name, Type: needed})
}
