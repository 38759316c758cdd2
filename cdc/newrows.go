package cdc

import (
	"errors"
	"slices"
)

// NewRows returns the +I and +U rows, for a target under Policy.PlainRows. It may return none. A truncation, and a row
// that leaves a value unchanged, are a *MessageError.
func (c *Changes) NewRows() (*Changes, error) {
	if row := slices.Index(c.Kinds, Truncate); row >= 0 {
		return nil, c.Blame(row, "", errors.New("a table of plain rows cannot be truncated; set `on_truncate: ignore`, or give the table a key"))
	}
	for _, partial := range c.Partials {
		if len(partial.Unchanged) > 0 {
			return nil, c.Blame(partial.Row, c.Table.Columns[partial.Unchanged[0]].Name,
				errors.New("the value is unchanged, and a table without a key has no row to take it from; give the source table REPLICA IDENTITY FULL"))
		}
	}
	omit := make([]bool, len(c.Kinds))
	for row, kind := range c.Kinds {
		omit[row] = kind.Retracts()
	}
	return c.Without(omit)
}
