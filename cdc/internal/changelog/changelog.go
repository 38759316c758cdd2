// Package changelog reads changelog-json, in which each message is one row with its Flink row kind.
package changelog

import (
	"fmt"

	"sidereal/cdc"
	"sidereal/cdc/internal/assemble"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
)

// New returns the format.
func New(a *assemble.Assembler) assemble.Format {
	f := &format{Assembler: a}
	f.members.Pick(map[string]*[]byte{"data": &f.data, "op": &f.op})
	return f
}

type format struct {
	*assemble.Assembler
	members  jsonscan.Members
	data, op []byte
}

var operations = map[string]assemble.Op{
	"+I": assemble.Insert, "-U": assemble.Retract, "+U": assemble.Update, "-D": assemble.Delete,
	"+i": assemble.Insert, "-u": assemble.Retract, "+u": assemble.Update, "-d": assemble.Delete,
}

// IsKind reports whether text is one of Flink's row kinds.
func IsKind(text []byte) bool { return operations[string(text)] != 0 }

func (f *format) Read(m *cdc.Message) (err error) {
	text := jsonscan.Trim(m.Value)
	if text == nil {
		return nil
	}
	if err := f.members.Read(text); err != nil {
		return fmt.Errorf("not a changelog-json message (%w): %q", err, jsonvalue.Excerpt(text))
	}
	row := assemble.Row{Text: f.data}
	e := assemble.Event{Op: operations[string(jsonscan.Scalar(f.op))], New: row, Traits: assemble.RetractsApart}
	if e.Op == 0 || !jsonscan.IsObject(f.data) {
		return fmt.Errorf("a changelog-json message has an object `data`, and an `op` of +I, -U, +U or -D; check `format`: %q", jsonvalue.Excerpt(text))
	}
	if e.Op == assemble.Retract || e.Op == assemble.Delete {
		e.Old = row
	}
	if e.Schema, err = f.SchemaOf(m, assemble.Hints{Member: "data"}); err == nil {
		_, err = f.Add(m, &e)
	}
	return err
}
