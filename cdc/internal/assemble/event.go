package assemble

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// Op is what an event does.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	// Update has an Old row if the source has sent one.
	Update
	Delete
	// Retract is the first half of an update that comes as two events.
	Retract
	Truncate
)

// Row is a JSON object of columns. Rest, if set, is another, for the columns that Text lacks.
type Row struct{ Text, Rest []byte }

// Traits are the ways of a format or of its producer.
type Traits uint16

// The traits.
const (
	// KeyInMessage: the message key is an object of the key columns.
	KeyInMessage Traits = 1 << iota
	// Sparse: a column that a new row lacks is unchanged, and not NULL.
	Sparse
	// Placeholders: Debezium's placeholder stands for an unchanged value.
	Placeholders
	// InventsOldRows: a delete's old row may hold made-up values outside the source's key.
	InventsOldRows
	// WrapsUnsigned: an unsigned 64-bit integer is written as a signed one.
	WrapsUnsigned
	// ConnectValues: values are written as Kafka Connect's converter does.
	ConnectValues
	// DecimalsAsText: no decimal is written in base64.
	DecimalsAsText
	// EmptyIsNull: an empty string is NULL in a column that is not text.
	EmptyIsNull
	// Flattened: the members __op and __deleted are no columns.
	Flattened
	// RetractsApart: an update's old row is a message of its own.
	RetractsApart
)

// Event is one change of a source table. Its slices need only last for the call that takes it.
type Event struct {
	Name
	Op       Op
	Old, New Row
	// Schema may be nil.
	Schema *Schema
	Traits Traits
	// Position is the place in the source's log, and Millis the time of the commit there.
	Position  []byte
	Millis    int64
	Unordered bool
}

// Add adds an event's changes to the current message, and returns the plan that read it, if any.
func (a *Assembler) Add(m *cdc.Message, e *Event) (*Plan, error) {
	source, err := a.Source(m, e.Name)
	if err != nil || source.Skip {
		return nil, err
	}
	if e.Op == Truncate {
		return nil, a.truncate(m, e, source)
	}
	if a.Key != nil {
		if err := a.readKeyColumns(source); err != nil {
			return nil, err
		}
	}
	p, err := a.planFor(m, e, source)
	if err != nil {
		return nil, err
	}
	if err := p.checkMessageKey(m); err != nil {
		return nil, err
	}
	switch e.Op {
	case Insert:
		err = p.addNew(m, e, cdc.Insert)
	case Update:
		err = p.addUpdate(m, e)
	case Delete:
		err = p.addDelete(m, e)
	case Retract:
		err = p.addOld(m, e, cdc.UpdateBefore)
	}
	return p, err
}

func (p *Plan) addOld(m *cdc.Message, e *Event, kind cdc.Kind) error {
	if err := p.read(m, e, e.Old, kind); err != nil {
		return err
	}
	p.label(m, e, kind)
	if gaps := p.currentGaps(); gaps != nil {
		p.table.MarkPartial(gaps, false)
	}
	return nil
}

func (p *Plan) addDelete(m *cdc.Message, e *Event) error {
	if e.Old.Text == nil {
		key, err := p.assembler.Keys.Object(m.Key)
		if err != nil || key == nil || e.Traits&KeyInMessage == 0 {
			return errors.New("the delete has neither an old row nor a message key; on Postgres, give the table " +
				"a primary key or set REPLICA IDENTITY FULL")
		}
		e.Old.Text = key
	} else if err := p.checkNotInvented(e); err != nil {
		return err
	}
	return p.addOld(m, e, cdc.Delete)
}

// checkNotInvented fails for an old row whose values for the target's key may be made up.
func (p *Plan) checkNotInvented(e *Event) error {
	if p.needsOldRow && e.Traits&InventsOldRows != 0 && holdsOnlyKey(e.Old.Text, p.sourceKey) {
		return errors.New("the old row holds only the source's key, and `primary_key` needs more; on Postgres, set REPLICA IDENTITY FULL")
	}
	return nil
}

func (p *Plan) addUpdate(m *cdc.Message, e *Event) error {
	hasOld := e.Old.Text != nil
	if hasOld && len(p.key) > 0 {
		if err := p.skim(e.Old.Text); err != nil {
			return err
		}
		switch {
		case len(p.oldKey) > 0:
		case e.Old.Rest != nil && p.source.Upsert: // it lists what has changed, and the key has not
			return p.addNew(m, e, cdc.UpdateAfter)
		case e.Old.Rest == nil && e.Traits&Sparse != 0: // it would have the source's key if that had changed
			hasOld, e.Old = false, Row{}
		}
	}
	if !hasOld {
		if p.needsOldRow {
			return fmt.Errorf("the update has no old row, so a change of `primary_key`, which is not the source's key (%.200s), would go "+
				"unseen; use that key, or have the source send whole old rows: on Postgres, set REPLICA IDENTITY FULL", strings.Join(p.sourceKey, ", "))
		}
		return p.addNew(m, e, cdc.UpdateAfter)
	}
	if err := p.checkNotInvented(e); err != nil {
		return err
	}
	if p.upsert() {
		if err := p.read(m, e, e.New, cdc.UpdateAfter); err != nil {
			return err
		}
		if bytes.Equal(p.oldKey, p.newKey) && p.vouchesFor(e.Old) {
			return p.labelNew(m, e, cdc.UpdateAfter, false)
		}
		p.table.Discard()
	}
	if err := p.addOld(m, e, cdc.UpdateBefore); err != nil {
		return err
	}
	if err := p.read(m, e, e.New, cdc.UpdateAfter); err != nil {
		return err
	}
	return p.labelNew(m, e, cdc.UpdateAfter, true)
}

func (p *Plan) addNew(m *cdc.Message, e *Event, kind cdc.Kind) error {
	if err := p.read(m, e, e.New, kind); err != nil {
		return err
	}
	return p.labelNew(m, e, kind, false)
}

// labelNew labels a +I or +U row, whose unchanged values are under the key of its -U, if it has one.
func (p *Plan) labelNew(m *cdc.Message, e *Event, kind cdc.Kind, retracted bool) error {
	p.label(m, e, kind)
	if kind == cdc.Insert && p.placeholderIn != "" {
		if retracted = p.table.FollowsItsDelete(); !retracted && !p.source.NullIfUnavailable {
			return &rows.ColumnError{Column: p.placeholderIn, Err: errors.New("the source left this large value out of a new row, " +
				"as it does when a key changes, and the delete of the old key did not come just before; on Postgres, set " +
				"REPLICA IDENTITY FULL, or go on without the value by `unavailable_values: null`")}
		}
	}
	if gaps := p.currentGaps(); gaps != nil {
		p.table.MarkPartial(gaps, retracted)
	}
	return nil
}

func (p *Plan) label(m *cdc.Message, e *Event, kind cdc.Kind) {
	origin := originOf(m, e, p.source)
	if p.reading != nil {
		origin.Reading, origin.Old = p.reading.Number, p.oldRow(e, kind)
	}
	p.table.Label(kind, &origin, e.Position)
}

func originOf(m *cdc.Message, e *Event, source *Source) cdc.Origin {
	return cdc.Origin{
		Partition: m.Partition, Position: m.Position, Unordered: e.Unordered, Source: &source.table,
		PublishTime: m.PublishTime, EventTime: m.EventTime, SourceTime: e.Millis,
	}
}

func (a *Assembler) truncate(m *cdc.Message, e *Event, source *Source) error {
	switch source.OnTruncate {
	case cdc.Ignore:
		return nil
	case cdc.Apply:
	default:
		return Halt{fmt.Errorf("the message is a truncation of %s; set `on_truncate: apply` to empty the target too, "+
			"or `on_truncate: ignore` to keep its rows", source.table)}
	}
	if err := source.checkSole(m.Partition); err != nil {
		return Halt{fmt.Errorf("cannot apply the truncation of %s, as %w; delete its rows yourself, and go on with `on_truncate: ignore`",
			source.table, err)}
	}
	table, err := a.tableToTruncate(source)
	if table == nil || err != nil {
		return err
	}
	origin := originOf(m, e, source)
	table.EndEmptyRow()
	table.Label(cdc.Truncate, &origin, e.Position)
	return nil
}

// tableToTruncate returns nil if the target has never had a row. A truncation tells nothing of its table's
// key or columns, so a table that this decoder has yet to meet borrows the target's.
func (a *Assembler) tableToTruncate(source *Source) (*rows.Table, error) {
	if table := a.Known(source.Name); table != nil {
		return table, nil
	} else if source.Watch != nil { // the target's columns are the query's to borrow
		return a.Provisional(source.Name, nil, nil, source.Policy)
	}
	existing, err := source.existing()
	if err != nil || len(existing.Columns) == 0 {
		return nil, err
	}
	var columns []cdc.Column
	for _, column := range existing.Columns {
		if column.Name = source.Renamed(column.Name); source.supplies(column.Name) || source.isMetadata(column.Name) {
			columns = append(columns, column)
		}
	}
	return a.Provisional(source.Name, columns, source.keyOf(existing), source.Policy)
}

func (s *Source) startBatch() error {
	if s.StartBatch == nil {
		return nil
	} else if err := s.StartBatch(); err != nil {
		return Halt{err}
	}
	return nil
}

func (s *Source) checkSole(partition *cdc.Partition) error {
	if s.CheckSole == nil {
		return nil
	}
	return s.CheckSole(partition)
}
