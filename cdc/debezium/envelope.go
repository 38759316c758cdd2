package debezium

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// envelope is what one pass over an event found. Its slices point into the message.
type envelope struct {
	before, after image
	op            []byte
	source        source
	// schema and payload are set by the wrapper that embeds a schema.
	schema, payload []byte
}

// image is the state of the old or the new row.
type image struct {
	// given: the field is there. present: it is not null. read: the row is in the plan's table.
	given, present, read bool
	// text is set for a row that is present but not read.
	text []byte
}

// source holds the parts of the source block that name the table and the place in the log.
type source struct {
	database, schema, table []byte
	millis                  int64
	// lsn is Postgres' position; file, offset and row are MySQL's.
	lsn, file, offset, row []byte
}

func (src *source) names(table cdc.SourceTable) bool {
	return string(src.table) == table.Name && string(src.database) == table.Database && string(src.schema) == table.Schema
}

func (src *source) appendPosition(dst []byte) []byte {
	if len(src.file) == 0 {
		return append(dst, src.lsn...)
	}
	dst = append(append(append(dst, src.file...), ':'), src.offset...)
	return append(append(dst, ':'), src.row...)
}

var (
	insertKinds      = []cdc.Kind{cdc.Insert}
	updateKinds      = []cdc.Kind{cdc.UpdateBefore, cdc.UpdateAfter}
	updateAfterKinds = []cdc.Kind{cdc.UpdateAfter}
	deleteKinds      = []cdc.Kind{cdc.Delete}
)

// kinds returns the changes that the event stands for.
func (e *envelope) kinds() ([]cdc.Kind, error) {
	switch string(e.op) {
	case "d", "D":
		return deleteKinds, nil
	case "c", "r", "C", "R":
		return insertKinds, e.needAfter()
	case "u", "U":
		if e.before.present {
			return updateKinds, e.needAfter()
		}
		return updateAfterKinds, e.needAfter()
	case "":
		return nil, errors.New("the message has no `op`, so it is not a Debezium change event")
	case "t":
		return nil, errors.New("`op` is \"t\", a truncation, which cannot be applied; " +
			"empty the target yourself if it should be, and go on with `on_truncate: ignore`")
	}
	return nil, fmt.Errorf("`op` is %q; only c, r, u and d can be applied", jsonvalue.Excerpt(e.op))
}

func (e *envelope) truncates() bool { return string(e.op) == "t" }

func (e *envelope) needAfter() error {
	if !e.after.present {
		return fmt.Errorf("`op` is %q, but the event has no `after` row", e.op)
	}
	return nil
}

// member is a member of an envelope, or of its source block, that the decoder reads.
type member uint8

const (
	otherMember member = iota
	beforeMember
	afterMember
	sourceMember
	opMember
	schemaMember
	payloadMember
	databaseMember
	tableMember
	millisMember
	lsnMember
	fileMember
	offsetMember
	rowMember
)

var members = map[string]member{
	"before": beforeMember, "after": afterMember, "source": sourceMember, "op": opMember, "schema": schemaMember, "payload": payloadMember,
	"db": databaseMember, "table": tableMember, "ts_ms": millisMember, "lsn": lsnMember, "file": fileMember, "pos": offsetMember, "row": rowMember,
}

func newMemberLayout() jsonscan.Layout[member] {
	return jsonscan.Layout[member]{Resolve: func(name string) (member, error) { return members[name], nil }}
}

// readEnvelope makes one pass over an event. With a plan it also reads the rows, as far as they come
// in the usual order: the old one first.
func (d *decoder) readEnvelope(event []byte, p *plan) (err error) {
	e, s := &d.envelope, &d.scanner
	*e = envelope{}
	s.Reset(event)
	for n := 0; err == nil; n++ {
		member, ok := d.envelopeLayout.Next(s, n)
		if !ok {
			err = s.End()
			break
		}
		switch {
		case member == beforeMember:
			err = e.before.scan(s, p, true)
		case member == afterMember && e.before.given:
			err = e.after.scan(s, p, false)
		case member == afterMember:
			err = e.after.scan(s, nil, false)
		case member == sourceMember && s.Peek() == '{':
			e.source.scan(s, &d.sourceLayout)
		case member == opMember:
			e.op = scalar(s.Value())
		case member == schemaMember:
			e.schema = s.Value()
		case member == payloadMember:
			e.payload = s.Value()
		default:
			s.Value()
		}
	}
	if err != nil {
		return errSyntax(event, err)
	}
	return nil
}

func (i *image) scan(s *jsonscan.Scanner, p *plan, retracts bool) error {
	if i.given {
		return errors.New("a row is given twice")
	}
	i.given, i.present = true, s.Peek() == '{'
	switch {
	case !i.present:
		if token := s.Value(); token != nil && token[0] != 'n' {
			return errors.New("`before` and `after` must be objects")
		}
	case p == nil:
		i.text = s.Value()
	case retracts && p.upsert:
		i.text = p.skimOldRow(s)
	default:
		i.read = true
		return p.readRow(s, retracts)
	}
	return nil
}

func (src *source) scan(s *jsonscan.Scanner, layout *jsonscan.Layout[member]) {
	for n := 0; ; n++ {
		member, ok := layout.Next(s, n)
		if !ok {
			return
		}
		switch token := s.Value(); member {
		case databaseMember:
			src.database = scalar(token)
		case schemaMember:
			src.schema = scalar(token)
		case tableMember:
			src.table = scalar(token)
		case lsnMember:
			src.lsn = scalar(token)
		case fileMember:
			src.file = scalar(token)
		case offsetMember:
			src.offset = scalar(token)
		case rowMember:
			src.row = scalar(token)
		case millisMember:
			src.millis, _ = jsonvalue.SmallInteger(token) // 0 stands for unknown
		}
	}
}

// scalar returns a string's content or a number's text, and nil for anything else.
func scalar(token []byte) []byte {
	switch {
	case len(token) == 0 || token[0] > '9':
		return nil
	case token[0] != '"':
		return token
	case !slices.Contains(token, '\\'):
		return token[1 : len(token)-1]
	}
	content, _ := jx.DecodeBytes(token).StrBytes() // the scanner has validated it
	return content
}
