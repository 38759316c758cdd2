package assemble

import (
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// rowState describes the row that was read last.
type rowState struct {
	// serial counts the rows that the plan has read.
	serial, filled int
	gaps           rows.Gaps
	// placeholderIn names a column that held Debezium's placeholder.
	placeholderIn string
	// newKey holds the text of its key, and oldKey that of the row that was skimmed last.
	newKey, oldKey []byte
	token          []byte
	// standIns wait for the end of the object that is being read.
	standIns []standIn
}

// currentGaps returns nil for a whole row.
func (r *rowState) currentGaps() *rows.Gaps {
	if len(r.gaps.Columns) == 0 && !r.gaps.AllBut {
		return nil
	}
	return &r.gaps
}

func (p *Plan) beginRow(retracts bool) {
	p.serial, p.filled, p.placeholderIn, p.newKey = p.serial+1, 0, "", p.newKey[:0]
	p.standIns = p.standIns[:0]
	p.gaps = rows.Gaps{Columns: p.gaps.Columns[:0], AllBut: p.hasGaps(retracts) && p.sparse()}
}

// hasGaps reports whether it is noted which values a row lacks. Only a query asks that of old rows.
func (p *Plan) hasGaps(retracts bool) bool { return !retracts || p.reading != nil }

// read adds a row, without its label, to the table.
func (p *Plan) read(m *cdc.Message, e *Event, row Row, kind cdc.Kind) error {
	retracts, s := kind.Retracts(), &p.assembler.scanner
	p.beginRow(retracts)
	for i, object := range [][]byte{row.Text, row.Rest} {
		if object == nil && i > 0 {
			break
		}
		s.Reset(object)
		if err := p.readMembers(s, &p.layout, retracts, i > 0); err != nil {
			return err
		}
		if err := s.End(); err != nil {
			return errSyntax(object, err)
		}
	}
	if p.keySchema != nil {
		if err := p.addKeyColumns(retracts); err != nil {
			return err
		}
	}
	if p.required != nil && !retracts {
		if err := p.checkRequired(); err != nil {
			return err
		}
	}
	for _, f := range p.metadata {
		p.token = p.assembler.appendMetadata(p.token[:0], f.metadata, m, e, p.source, kind)
		if err := p.readValue(f, p.token, retracts); err != nil {
			return err
		}
	}
	if len(p.table.Shape().Columns) == 0 && !p.source.KeysOnly && p.reading == nil {
		return errors.New("the table's first row has no value to tell a column by; list them under `columns`")
	}
	return p.table.EndRow(p.filled, retracts, p.currentGaps())
}

// readMembers leaves errors of syntax in the scanner. In a rest, it passes over columns that have their value.
func (p *Plan) readMembers(s *jsonscan.Scanner, layout *jsonscan.Layout[*field], retracts, isRest bool) error {
	row := p.table.Rows()
	special := p.gaps.AllBut || p.traits&EmptyIsNull != 0
	for n := 0; ; n++ {
		f, ok := layout.Next(s, n)
		if !ok {
			if len(p.standIns) == 0 {
				return nil
			}
			return p.readStandIns(retracts)
		}
		token := s.Value()
		switch {
		case token == nil || f == nil:
		case f.vector == nil && f.nullIn == p.serial, f.vector != nil && f.vector.Len() > row:
			if !isRest {
				return &rows.ColumnError{Column: f.name, Err: errTwice}
			}
		case special || f.vector == nil || f.keyMark != 0 || token[0] == 'n' || len(token) >= len(placeholderText) && matchesPlaceholder(token):
			if err := p.readValue(f, token, retracts); err != nil {
				return err
			}
		default: // what readValue comes to for most values
			if err := f.reader(token, f.vector); err != nil {
				if err = p.readAgain(f, token, err); err != nil {
					return err
				}
			}
			p.filled++
		}
	}
}

func (p *Plan) readValue(f *field, token []byte, retracts bool) error {
	if f.standsInFor != nil {
		p.standIns = append(p.standIns, standIn{f.standsInFor, token})
		return nil
	}
	isNull := token[0] == 'n'
	unavailable := p.traits&Placeholders != 0 && isPlaceholder(token)
	if unavailable && !retracts {
		p.placeholderIn = f.name
	}
	if f.vector == nil {
		// Registering the field has found no type for it, so only a value can give it one.
		// A query must not take a placeholder for NULL, and that has the form of its column's values.
		if f.metadata == "" && (isNull || unavailable && p.reading == nil) {
			if f.nullIn = p.serial; f.keyMark != 0 { // a query may compare columns that can be NULL
				p.newKey = f.appendKey(p.newKey, token)
			}
			return nil
		}
		if err := p.bind(f, token); err != nil {
			return err
		}
	}
	if isNull || unavailable || p.traits&EmptyIsNull != 0 && len(token) == 2 && !f.isText {
		f.vector.AppendNull()
	} else if err := f.reader(token, f.vector); err != nil {
		if err = p.readAgain(f, token, err); err != nil {
			return err
		}
	}
	p.filled++
	if f.keyMark != 0 && f.metadata == "" && !f.inKey {
		p.newKey = f.appendKey(p.newKey, token)
	}
	if unavailable != p.gaps.AllBut && p.hasGaps(retracts) {
		p.gaps.Columns = append(p.gaps.Columns, f.vector)
	}
	return nil
}

// readAgain deals with a value that its column has refused.
func (p *Plan) readAgain(f *field, token []byte, refusal error) error {
	grown, err := p.grow(f, token)
	if err != nil {
		return err
	}
	if grown {
		refusal = f.reader(token, f.vector)
	}
	if refusal == nil {
		return nil
	}
	if p.flinkFor(f) != nil { // a job file declares its types elsewhere
		refusal = errors.New(strings.ReplaceAll(refusal.Error(), " under `types`", ""))
	}
	return &rows.ColumnError{Column: f.name, Err: jsonvalue.Blame(token, refusal)}
}

// appendKey adds a key column's token to the text of a key.
func (f *field) appendKey(key, token []byte) []byte {
	return append(append(key, 0, byte(f.keyMark>>8), byte(f.keyMark)), token...)
}

// skim notes the key of an old row.
func (p *Plan) skim(object []byte) error {
	s := &p.assembler.scanner
	s.Reset(object)
	p.skimAt(s)
	return errSyntax(object, s.End())
}

// skimAt is skim for the object at a scanner, whose text it returns.
func (p *Plan) skimAt(s *jsonscan.Scanner) []byte {
	start := s.Rest()
	p.oldKey = p.oldKey[:0]
	for n := 0; ; n++ {
		f, ok := p.layout.Next(s, n)
		if !ok {
			return start[:len(start)-len(s.Rest())]
		}
		if token := s.Value(); f != nil && f.keyMark != 0 {
			p.oldKey = f.appendKey(p.oldKey, token)
		}
	}
}

// errSyntax words a scanner's error, which may also be that of resolving a member.
func errSyntax(object []byte, err error) error {
	if err == nil || errors.As(err, new(*rows.ColumnError)) || errors.As(err, new(Halt)) {
		return err
	}
	return fmt.Errorf("cannot read the row (%w): %q", err, jsonvalue.Excerpt(object))
}
