package load

import (
	"fmt"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

const (
	maxKeyBytes      = 128
	maxErrorLogLines = 50
)

// Outcome is what came of a load's bodies.
type Outcome struct {
	Write            *storage.Write
	Loaded, Filtered int64
	// ErrorLog describes the first filtered rows, a line each.
	ErrorLog string
}

// sink computes the columns of scanned rows and checks them as the tablet writer does.
type sink struct {
	plan *Plan
	Outcome
}

func newSink(plan *Plan) *sink {
	write := &storage.Write{Columns: plan.columns, Partial: plan.Params.partial, MergeCondition: plan.Params.mergeCondition}
	return &sink{plan: plan, Outcome: Outcome{Write: write}}
}

func (s *sink) filter(problem, row string) {
	if s.Filtered++; s.Filtered <= maxErrorLogLines {
		s.ErrorLog += fmt.Sprintf("Error: %s. Row: %s\n", problem, row)
	}
}

// add takes the fields of a row. A delete is checked like any other row. An error fails the whole load.
func (s *sink) add(fields []types.Value, source string) error {
	p := s.plan
	row := make(storage.Row, len(p.columns))
	for i, column := range p.columns {
		row[i] = types.Cast(p.sources[i].Eval(fields), p.sources[i].Type, column.Type)
		if problem := CheckValue(column, row[i]); problem != "" {
			s.filter(problem, source)
			return nil
		}
	}
	if !p.schema.HasPartitionFor(p.columns, row) {
		s.filter("The row is out of partition ranges. Please add a new partition.", source)
		return nil
	}
	op := types.Cast(p.op.Eval(fields), p.op.Type, opType)
	if op == nil {
		s.filter("NULL value in non-nullable column '__op'", source)
		return nil
	}
	change := storage.Change{Delete: op != int64(0), Values: row}
	if err := p.checkChange(change); err != nil {
		return err
	}
	s.Write.Changes = append(s.Write.Changes, change)
	s.Loaded++
	return nil
}

// CheckValue says why a column cannot store a value, or nothing if it can.
func CheckValue(column storage.Column, value types.Value) string {
	text, isText := value.(string)
	switch {
	case value == nil && !column.Nullable:
		return fmt.Sprintf("NULL value in non-nullable column '%s'", column.Name)
	case isText && column.Type.Kind != types.JSON && !column.Type.Kind.IsSketch() && len(text) > column.Type.Capacity():
		return fmt.Sprintf("String '%s'(length=%d) is too long. The max length of '%s' is %d",
			text[:min(len(text), 100)], len(text), column.Name, column.Type.Capacity())
	}
	return ""
}

func (p *Plan) checkChange(change storage.Change) error {
	switch {
	case p.schema.Model != storage.Primary:
		return nil
	case encodedKeySize(p.schema, change.Values) > maxKeyBytes:
		return status.Cancelled.Errorf("primary key size exceed the limit.")
	case change.Delete && p.Params.mergeCondition != "":
		return status.Internal.Errorf("memtable of tablet 10001 delete with condition column %s", p.Params.mergeCondition)
	case change.Delete || !p.Params.partial:
		return nil
	}
	for _, name := range p.schema.OrderBy {
		if !p.schema.IsKey(name) && (p.Params.columnMode || p.columns.Index(name) < 0) {
			return status.NotImplemented.Errorf("table with sort key do not support partial update")
		}
	}
	return nil
}

// encodedKeySize counts, for a string that is not the last part, its escaped zero bytes and its terminator.
func encodedKeySize(schema *storage.Schema, row storage.Row) int {
	size := 0
	for i, column := range schema.Columns[:schema.KeyLength] {
		text, isText := row[i].(string)
		size += column.Type.Kind.Width() + len(text)
		if isText && i < schema.KeyLength-1 {
			size += strings.Count(text, "\x00") + 2
		}
	}
	return size
}
