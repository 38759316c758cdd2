package debezium

import (
	"bytes"
	"errors"
	"fmt"

	"sidereal/cdc/internal/assemble"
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
	// members counts all that there are.
	members int
}

// image is the state of the old or the new row.
type image struct {
	// given: the member is there. read: a guess has taken the row.
	given, read bool
	// text is set for a value that is neither null nor read.
	text []byte
}

func (e *envelope) readInFull() bool { return e.before.text == nil && e.after.text == nil }

// isWrapper tells the converter's wrapper from an event or a bare row that has a member called payload.
func (e *envelope) isWrapper() bool {
	return e.payload != nil && (e.members == 1 || e.members == 2 && e.schema != nil || e.op == nil && bytes.Contains(e.payload, []byte(`"op"`)))
}

// describe fills in all of an event but its schema. The name is there also after an error.
func (e *envelope) describe(event *assemble.Event) error {
	*event = assemble.Event{
		Name: e.source.Name, Old: assemble.Row{Text: e.before.text}, New: assemble.Row{Text: e.after.text},
		Traits: e.source.traits(), Position: e.source.appendPosition(event.Position[:0]), Millis: e.source.millis,
	}
	if event.Op, event.Unordered = operation(e.op); event.Op == 0 {
		return errOperation("op", e.op)
	}
	switch {
	case e.before.text != nil && e.before.text[0] != '{', e.after.text != nil && e.after.text[0] != '{':
		return errors.New("`before` and `after` must be objects")
	case (event.Op == assemble.Insert || event.Op == assemble.Update) && !e.after.read && e.after.text == nil:
		return fmt.Errorf("`op` is %q, but the event has no `after` row", e.op)
	}
	event.Unordered = event.Unordered || e.source.isSnapshot() || !e.source.isOrdered()
	return nil
}

// operation returns 0 for what is none.
func operation(op []byte) (_ assemble.Op, snapshot bool) {
	if len(op) != 1 {
		return 0, false
	}
	switch op[0] {
	case 'c', 'C':
		return assemble.Insert, false
	case 'r', 'R':
		return assemble.Insert, true
	case 'u', 'U':
		return assemble.Update, false
	case 'd', 'D':
		return assemble.Delete, false
	case 't', 'T':
		return assemble.Truncate, false
	}
	return 0, false
}

func errOperation(member string, op []byte) error {
	if op == nil {
		return errors.New("the message has no `op`, so it is not a Debezium change event; check `format`")
	}
	return fmt.Errorf("`%s` is %q; only c, r, u, d and t are known", member, jsonvalue.Excerpt(op))
}

// member is a member of an envelope, or of its source block, that is read.
type member uint8

const (
	otherMember member = iota
	beforeMember
	afterMember
	sourceMember
	opMember
	schemaMember
	payloadMember
	connectorMember
	databaseMember
	tableMember
	collectionMember
	millisMember
	snapshotMember
	sequenceMember
	fileMember
	commitMember
	offsetMember
	rowMember
)

var members = map[string]member{
	"before": beforeMember, "after": afterMember, "source": sourceMember, "op": opMember, "schema": schemaMember, "payload": payloadMember,
	"connector": connectorMember, "db": databaseMember, "table": tableMember, "collection": collectionMember, "ts_ms": millisMember,
	"snapshot": snapshotMember, "sequence": sequenceMember, "file": fileMember, "commit_scn": commitMember,
	"lsn": offsetMember, "pos": offsetMember, "scn": offsetMember, "row": rowMember, "ord": rowMember,
}

func newMemberLayout() jsonscan.Layout[member] {
	return jsonscan.Layout[member]{Resolve: func(name string) (member, error) { return members[name], nil }}
}

// readEnvelope makes one pass over an event. With a guess it also reads the rows, as far as they come
// in the usual order: the old one first.
func (f *format) readEnvelope(event []byte, guess *assemble.Guess) (err error) {
	e, s := &f.envelope, &f.scanner
	*e = envelope{}
	s.Reset(event)
	for n := 0; err == nil; n++ {
		member, ok := f.envelopeLayout.Next(s, n)
		if e.members = n; !ok {
			return s.End()
		}
		switch {
		case member == beforeMember:
			err = e.before.scan(s, guess, true)
		case member == afterMember && e.before.given:
			err = e.after.scan(s, guess, false)
		case member == afterMember:
			err = e.after.scan(s, nil, false)
		case member == sourceMember && s.Peek() == '{':
			e.source.scan(s, &f.sourceStencil)
		case member == opMember:
			e.op = jsonscan.Scalar(s.Value())
		case member == schemaMember:
			e.schema = s.Value()
		case member == payloadMember:
			e.payload = s.Value()
		default:
			s.Value()
		}
	}
	return err
}

func (i *image) scan(s *jsonscan.Scanner, guess *assemble.Guess, isOld bool) error {
	if i.given {
		return errors.New("a row is given twice")
	}
	i.given, i.read = true, guess != nil && s.Peek() == '{'
	switch {
	case !i.read:
		if token := s.Value(); token != nil && token[0] != 'n' {
			i.text = token
		}
		return nil
	case isOld:
		return guess.ReadOld(s)
	}
	return guess.ReadNew(s)
}
