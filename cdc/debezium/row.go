package debezium

import (
	"errors"
	"strings"

	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// readRow reads the object at the scanner into the table.
func (p *plan) readRow(s *jsonscan.Scanner, retracts bool) error {
	row, filled := p.table.Rows(), 0
	p.newKey = p.newKey[:0]
	for n := 0; ; n++ {
		f, ok := p.layout.Next(s, n)
		if !ok {
			break
		}
		token := s.Value()
		if token == nil || f == nil {
			continue
		}
		var err error
		switch {
		case f.vector.Len() > row:
			err = errTwice
		case token[0] == 'n':
			f.vector.AppendNull()
		case !isPlaceholder(token):
			if err = f.reader(token, f.vector); err != nil {
				err = jsonvalue.Blame(token, err)
			}
		case retracts:
			f.vector.AppendNull()
		default:
			err = errors.New("this large value did not change, so Postgres left it out; set REPLICA IDENTITY FULL on the table")
		}
		if err != nil {
			return &rows.ColumnError{Column: f.column, Err: err}
		}
		if filled++; f.keyMark != 0 {
			p.newKey = f.appendKey(p.newKey, token)
		}
	}
	if err := s.Err(); err != nil {
		return err
	}
	return p.table.EndRow(filled, retracts)
}

// skimOldRow notes the key of the object at the scanner, and returns the object's text.
func (p *plan) skimOldRow(s *jsonscan.Scanner) []byte {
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

// field returns nil for a member that is passed over.
func (p *plan) field(name string) (*field, error) {
	f := p.fields[strings.ToLower(name)]
	if f == nil && !p.declared && !hasName(p.excluded, name) {
		return nil, &rows.ColumnError{Column: name, Err: errors.New("the row has this column, but the message's schema does not")}
	}
	return f, nil
}
