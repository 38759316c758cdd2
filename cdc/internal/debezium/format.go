// Package debezium reads Debezium's change events: bare, with the schema embedded by Kafka Connect's
// converter, or with the schema in a registry.
package debezium

import (
	"bytes"
	"errors"
	"fmt"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// New returns the format of Debezium's envelopes, from any of its connectors.
func New(a *assemble.Assembler) assemble.Format {
	return &format{
		Assembler: a, habits: map[*cdc.Partition]*habit{},
		envelopeLayout: newMemberLayout(), sourceStencil: jsonscan.Stencil[member]{Layout: newMemberLayout()},
	}
}

type format struct {
	*assemble.Assembler
	habits map[*cdc.Partition]*habit
	guess  assemble.Guess

	scanner        jsonscan.Scanner
	envelopeLayout jsonscan.Layout[member]
	sourceStencil  jsonscan.Stencil[member]
	envelope       envelope
	event          assemble.Event
	documents      documents
}

// habit is how a partition's last message was read. An event names its table only after its rows, so
// the rows are read in one pass as the last table's, and taken back if that was wrong.
type habit struct {
	plan     *assemble.Plan
	registry *cdc.WireSchema
	// prefix is the text before the payload of a message that embeds its schema.
	prefix []byte
	// steady is set once two messages in a row had this plan. Guessing does not pay on a mixed topic.
	steady bool
}

// payload returns the message without the embedded schema, if the message looks like the last.
func (h *habit) payload(m *cdc.Message) ([]byte, bool) {
	if !h.steady || m.Schema != h.registry {
		return nil, false
	}
	if len(h.prefix) == 0 {
		return m.Value, true
	}
	rest, ok := bytes.CutPrefix(m.Value, h.prefix)
	if !ok {
		return nil, false
	}
	return bytes.CutSuffix(bytes.TrimRight(rest, " \t\r\n"), []byte("}"))
}

func (f *format) Read(m *cdc.Message) error {
	if len(m.Value) == 0 {
		return nil // a tombstone follows the delete that it belongs to
	}
	last := f.habits[m.Partition]
	if last == nil {
		last = &habit{}
		f.habits[m.Partition] = last
	}
	if payload, ok := last.payload(m); ok && f.guess.Start(last.plan) {
		if f.readEnvelope(payload, &f.guess) == nil && f.envelope.payload == nil && f.envelope.readInFull() &&
			f.envelope.describe(&f.event) == nil && f.guess.Keep(m, &f.event) {
			return nil
		}
		f.Rollback()
	}
	return f.readAfresh(m, last)
}

// readAfresh finds the message's schema and table before it reads the rows.
func (f *format) readAfresh(m *cdc.Message, last *habit) error {
	e, text := &f.envelope, jsonscan.Trim(m.Value)
	if text == nil {
		return nil
	}
	if err := f.readEnvelope(text, nil); err != nil {
		return errSyntax(text, err)
	}
	var embedded, prefix []byte
	repeatable := true
	if payload := e.payload; e.isWrapper() {
		if string(payload) == "null" {
			return nil
		}
		text, embedded, prefix = payload, e.schema, m.Value[:cap(m.Value)-cap(payload)]
		// A schema after the payload is not in the prefix, so the prefix would not vouch for it.
		repeatable = embedded == nil || cap(embedded) > cap(payload)
		if err := f.readEnvelope(text, nil); err != nil {
			return errSyntax(text, err)
		} else if e.payload != nil {
			return errors.New("the event has a `payload` inside its `payload`")
		}
	}
	if e.before.text == nil && e.after.text == nil && (string(e.op) == "m" && e.source.given || e.op == nil && IsBookkeeping(text)) {
		return nil // "m" is Postgres' logical message
	}
	// A message with no `op` at all is no event of any table, so no rule can pass over it.
	notAChange := e.describe(&f.event)
	if e.op == nil {
		return notAChange
	}
	source, err := f.Source(m, f.event.Name)
	switch {
	case err != nil || source.Skip:
		return err
	case e.source.isMongoDB():
		return f.readDocument(m, source)
	case notAChange != nil:
		return notAChange
	}
	if f.event.Schema, err = f.SchemaOf(m, assemble.Hints{Value: embedded, Member: "after", KeyInMessage: true}); err != nil {
		return err
	}
	plan, err := f.Add(m, &f.event)
	if err == nil {
		*last = habit{plan: plan, registry: m.Schema, prefix: append(last.prefix[:0], prefix...), steady: repeatable && plan == last.plan}
	}
	return err
}

func errSyntax(text []byte, err error) error {
	return fmt.Errorf("not a Debezium event in JSON (%w): %q", err, jsonvalue.Excerpt(text))
}
