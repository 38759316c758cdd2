package assemble

import (
	"bytes"
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// Options are what a config says of all tables. Each may be left out.
type Options struct {
	// Flink has the declared columns read as a table of Flink's does.
	Flink *jsonvalue.Flink
	Key   *KeyColumns
	// Upserts makes each bare row an update, of the row of its Key.
	Upserts bool
	// Includes says which source tables are read at all.
	Includes func(cdc.SourceTable) bool
}

// KeyColumns are columns that the message key gives, whatever the value says of them.
type KeyColumns struct {
	Names []string
	Flink *jsonvalue.Flink
	// Read returns a message whose value is the key as a JSON object.
	Read func(*cdc.Message, *Source) (*cdc.Message, error)
}

// ColumnsBut returns the declared columns without some, such as the KeyColumns. It is nil only if none are declared.
func (s *Source) ColumnsBut(names []string) []cdc.Column {
	if len(names) == 0 {
		return s.Columns
	}
	return slices.DeleteFunc(slices.Clone(s.Columns), func(column cdc.Column) bool { return hasName(names, column.Name) })
}

// Begin notes the message as the source gave it, before any rewriting.
func (a *Assembler) Begin(m *cdc.Message) { a.received = m }

// readKeyColumns notes the current message's key, and its schema.
func (a *Assembler) readKeyColumns(source *Source) error {
	key, err := a.Key.Read(a.received, source)
	if err == nil {
		a.keyRow = key.Value
		a.keySchema, err = a.SchemaOf(key, Hints{})
	}
	if err != nil {
		return fmt.Errorf("the message key: %w", err)
	}
	return nil
}

// addKeyColumns completes a row from the message key.
func (p *Plan) addKeyColumns(retracts bool) error {
	s := &p.assembler.scanner
	s.Reset(p.assembler.keyRow)
	if err := p.readMembers(s, &p.keyLayout, retracts, false); err != nil {
		return err
	} else if err := errSyntax(p.assembler.keyRow, s.End()); err != nil {
		return fmt.Errorf("the message key: %w", err)
	}
	return nil
}

// flinkFor returns how Flink reads a field, or nil if it is not to be read so.
func (p *Plan) flinkFor(f *field) *jsonvalue.Flink {
	switch {
	case f.declared == nil:
		return nil
	case f.inKey:
		return p.assembler.Key.Flink
	}
	return p.assembler.Flink
}

// newReader returns the reader of a field's values.
func (p *Plan) newReader(f *field, target cdc.Type) (jsonvalue.Reader, error) {
	flink := p.flinkFor(f)
	if flink == nil {
		return jsonvalue.NewReader(p.wireFor(f, target), target, p.source.Values)
	}
	own, warned := *flink, false
	own.HasDecimal = hasDecimal(cdc.Type{Fields: p.source.Columns})
	own.Changed = func() {
		if !warned {
			warned = true
			p.assembler.warnOnce(p.source, f.name, "a value is changed or stored as NULL, as in Flink, since `source.values` is flink-lossy; later ones are not logged")
		}
	}
	return own.NewReader(p.wireFor(f, target), target, p.source.Values)
}

func hasDecimal(t cdc.Type) bool {
	found := t.ID == cdc.Decimal || t.Element != nil && hasDecimal(*t.Element)
	for _, field := range t.Fields {
		found = found || hasDecimal(field.Type)
	}
	return found
}

// inLetterCase returns what a member means whose name is a field's in some letter case. Flink reads only the
// field's own, so another gives way to that.
func (p *Plan) inLetterCase(f *field, member string) *field {
	switch flink := p.flinkFor(f); {
	case flink == nil || p.source.Renamed(member) == f.name:
		return f
	case flink.Lossy:
		p.assembler.warnOnce(p.source, f.name, "a member in another letter case than its column is not read, as in Flink, since `source.values` is flink-lossy")
		return nil
	}
	return &field{name: f.name, keyMark: f.keyMark, standsInFor: f}
}

// standIn is a member that fills its column unless another does.
type standIn struct {
	field *field
	token []byte
}

func (p *Plan) readStandIns(retracts bool) error {
	standIns := p.standIns
	p.standIns = p.standIns[:0]
	for i, s := range standIns {
		if s.field.vector.Len() > p.table.Rows() {
			continue
		}
		for _, other := range standIns[i+1:] {
			if other.field == s.field && !bytes.Equal(other.token, s.token) {
				return &rows.ColumnError{Column: s.field.name, Err: errTwice}
			}
		}
		if err := p.readValue(s.field, s.token, retracts); err != nil {
			return err
		}
	}
	return nil
}

// checkRequired fails for a new row that lacks a field which its format requires.
func (p *Plan) checkRequired() error {
	for _, f := range p.required {
		if f.vector.Len() == p.table.Rows() {
			return &rows.ColumnError{Column: f.name, Err: fmt.Errorf("the row lacks this field, %w", jsonvalue.ErrRequired)}
		}
	}
	return nil
}
