// Package ogg reads the JSON of Oracle GoldenGate.
package ogg

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// New returns the format.
func New(a *assemble.Assembler) assemble.Format {
	f := &format{Assembler: a}
	f.members.Pick(map[string]*[]byte{
		"op_type": &f.op, "table": &f.table, "before": &f.before, "after": &f.after, "op_ts": &f.committed,
		"pos": &f.position, "primary_keys": &f.key,
	})
	return f
}

type format struct {
	*assemble.Assembler
	members                                            jsonscan.Members
	op, table, before, after, committed, position, key []byte
}

var operations = map[string]assemble.Op{
	"I": assemble.Insert, "U": assemble.Update, "D": assemble.Delete, "T": assemble.Truncate,
	"i": assemble.Insert, "u": assemble.Update, "d": assemble.Delete, "t": assemble.Truncate,
}

func (f *format) Read(m *cdc.Message) (err error) {
	text := jsonscan.Trim(m.Value)
	if text == nil {
		return nil
	}
	if err := f.members.Read(text); err != nil {
		return fmt.Errorf("not a GoldenGate message in JSON (%w): %q", err, jsonvalue.Excerpt(text))
	}
	// A compressed update has only the key and what has changed.
	e := assemble.Event{
		Name: nameOf(jsonscan.Scalar(f.table)), Op: operations[string(jsonscan.Scalar(f.op))], Traits: assemble.Sparse | assemble.DecimalsAsText,
		Old: assemble.Row{Text: f.before}, New: assemble.Row{Text: f.after}, Position: jsonscan.Scalar(f.position),
	}
	if f.Flink != nil && (e.Op != assemble.Update || f.Flink.Lossy) {
		e.Traits &^= assemble.Sparse // Flink reads NULL there, and may leave out the NULLs of its own inserts
	}
	switch {
	case e.Op == 0:
		return fmt.Errorf("a GoldenGate message has an `op_type` of I, U, D or T; check `format`: %q", jsonvalue.Excerpt(text))
	case e.Op == assemble.Delete && f.before == nil:
		return fmt.Errorf("`op_type` is %s, but the message has no `before` row", f.op)
	case f.after == nil && (e.Op == assemble.Insert || e.Op == assemble.Update):
		return fmt.Errorf("`op_type` is %s, but the message has no `after` row", f.op)
	case m.Schema != nil && bytes.Contains(f.after, []byte(`_isMissing":`)):
		return errors.New("the message is from GoldenGate's Avro formatter, whose missing columns would pass for NULL; use its JSON formatter")
	}
	if at, err := time.Parse(time.DateTime, string(jsonscan.Scalar(f.committed))); err == nil {
		e.Millis = at.UnixMilli()
	}
	if e.Schema, err = f.SchemaOf(m, assemble.Hints{Member: "after", KeyNames: f.key}); err == nil {
		_, err = f.Add(m, &e)
	}
	return err
}

// nameOf takes apart [container.]schema.table.
func nameOf(qualified []byte) (name assemble.Name) {
	for _, part := range []*[]byte{&name.Table, &name.Schema} {
		dot := bytes.LastIndexByte(qualified, '.')
		*part, qualified = qualified[dot+1:], qualified[:max(dot, 0)]
	}
	name.Database = qualified
	return name
}
