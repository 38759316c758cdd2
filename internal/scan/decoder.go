package scan

import (
	"errors"
	"fmt"

	"sidereal/cdc"
	"sidereal/offload"
)

// decoder gathers the ready-made rows of one version of one table.
type decoder struct {
	router cdc.Router
	// shape is nil until the first row.
	shape *shape
	// records has the table's records as the route wants them, until the next flush.
	records   map[*cdc.Changes]*shaped
	gathering *offload.Gathering
	size      cdc.Size
	// retracted has the partitions whose last change was a -U.
	retracted map[*cdc.Partition]bool
}

// NewDecoder returns the decoder of a scan's messages.
func NewDecoder(router cdc.Router) cdc.Decoder {
	return &decoder{router: router, records: map[*cdc.Changes]*shaped{}, retracted: map[*cdc.Partition]bool{}}
}

var errNoOldRow = errors.New("the update has no old row, so a change of `primary_key`, which is not the table's own key, would go unseen; use that key")

func (d *decoder) Decode(m *cdc.Message) (err error) {
	if len(m.Stored) == 0 {
		return nil
	}
	if first := m.Stored[0]; d.shape == nil {
		route, err := d.router(*first.Origins[first.From].Source)
		if err != nil {
			return err
		}
		shape, err := newShape(first.Table, route)
		if err != nil {
			return err
		} else if err := shape.checkTypes(first.Table); err != nil {
			return err
		}
		d.shape = shape
	}
	if d.shape.route.Skip {
		return nil
	} else if d.gathering == nil {
		d.gathering = &offload.Gathering{Table: d.shape.table}
	}
	if isRun(m) {
		return d.addRun(m)
	}
	size := d.size
	if len(m.Stored) > 1 || m.Stored[0].To-m.Stored[0].From > 1 {
		undo := d.gathering.Checkpoint()
		defer func() {
			if err != nil {
				undo()
				d.size = size
			}
		}()
	}
	for n, part := range m.Stored {
		for row := part.From; row < part.To; row++ {
			if err := d.add(m, part, row, n > 0 || row > part.From); err != nil {
				delete(d.retracted, m.Partition) // a -U that is refused takes no row away
				return err
			}
		}
	}
	return nil
}

// addRun cuts a run before its first bad row, or after it if it starts with that.
func (d *decoder) addRun(m *cdc.Message) error {
	part := m.Stored[0]
	record := d.shaped(part.Changes)
	for row := part.From; row < part.To && len(record.problems) > 0; row++ {
		if _, isBad := record.problems[row]; isBad && row == part.From {
			cutRun(m, row+1)
			return d.add(m, part, row, false)
		} else if isBad {
			cutRun(m, row)
			part.To = row
		}
	}
	part.Changes = record.Changes
	rows := part.To - part.From
	d.size = cdc.Size{Tables: 1, Rows: d.size.Rows + rows, Bytes: d.size.Bytes + rows*part.RowBytes}
	return d.gathering.Add(part)
}

func (d *decoder) shaped(stored *cdc.Changes) *shaped {
	if d.records[stored] == nil {
		d.records[stored] = d.shape.apply(stored)
	}
	return d.records[stored]
}

// add takes a row. follows is set unless it is its message's first.
func (d *decoder) add(m *cdc.Message, part cdc.Stored, row int, follows bool) error {
	kind, retracted := part.Kinds[row], false
	if kind != cdc.Insert || len(d.retracted) > 0 {
		retracted = d.retracted[m.Partition]
		d.retracted[m.Partition] = kind == cdc.UpdateBefore
	}
	if kind == cdc.Truncate {
		if applies, err := d.checkTruncation(m); !applies {
			return err
		}
	}
	record := d.shaped(part.Changes)
	if problem, has := record.problems[row]; has {
		return &cdc.MessageError{Partition: m.Partition, Position: m.Position, Column: problem.column, Err: problem.err}
	}
	switch origin := &record.Origins[row]; {
	case kind != cdc.UpdateAfter:
	case retracted && follows:
		origin.Old = cdc.OldWhole
	case retracted:
		origin.Old = cdc.OldApart
	case d.shape.needsOldRows:
		return &cdc.MessageError{Partition: m.Partition, Position: m.Position, Err: errNoOldRow}
	}
	part.Changes, part.From, part.To = record.Changes, row, row+1
	if err := d.gathering.Add(part); err != nil {
		return err
	}
	d.size = cdc.Size{Tables: 1, Rows: d.size.Rows + 1, Bytes: d.size.Bytes + part.RowBytes, EndsInRetraction: kind.Retracts()}
	return nil
}

func (d *decoder) checkTruncation(m *cdc.Message) (applies bool, err error) {
	route := &d.shape.route
	switch route.OnTruncate {
	case cdc.Ignore:
		return false, nil
	case cdc.Apply:
		if route.CheckSole != nil {
			err = route.CheckSole(m.Partition)
		}
		if err == nil {
			return true, nil
		}
		return false, fmt.Errorf("%s: cannot apply the truncation, as %w; go on with `on_truncate: ignore`", m.Partition.Locate(m.Position), err)
	}
	return false, fmt.Errorf("%s: the change is a truncation; set `on_truncate: apply` to empty the target too, or `on_truncate: ignore` to keep its rows",
		m.Partition.Locate(m.Position))
}

func (d *decoder) Pending() cdc.Size { return d.size }

func (d *decoder) Flush() (tables []*cdc.Changes) {
	if d.size.Rows > 0 {
		tables = append(tables, d.gathering.Changes())
	}
	d.gathering, d.size = nil, cdc.Size{}
	clear(d.records)
	return tables
}
