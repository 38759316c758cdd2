package topicsink

import (
	"errors"
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// layout says which of a table's columns go where in a message.
type layout struct {
	key, value []int
	// eventTime and properties are -1 for none.
	eventTime, properties int
}

// Check fails unless a table can be written.
func (c *Config) Check(table *cdc.Table) error {
	_, err := c.layOut(table)
	return err
}

func (c *Config) layOut(table *cdc.Table) (l layout, err error) {
	defer func() {
		if err != nil {
			err = fault.Setupf("table %s: %w", table.Name, err)
		}
	}()
	if c.Upsert && table.Deletes == cdc.SoftDeletes {
		return l, errors.New("a topic of upserts has no soft deletes; use `deletes: apply` or `ignore`")
	}
	if l.key, err = c.keyOf(table); err != nil {
		return l, err
	}
	if l.eventTime, err = metadataColumn(table, c.EventTimeColumn, "TIMESTAMP_LTZ(3)", func(t cdc.Type) bool {
		return t.ID == cdc.TimestampLTZ || t.ID == cdc.Timestamp
	}); err != nil {
		return l, err
	}
	if l.properties, err = metadataColumn(table, c.PropertiesColumn, "MAP<STRING, STRING>", func(t cdc.Type) bool {
		return t.ID == cdc.Map && t.Key.ID == cdc.String && t.Element.ID == cdc.String
	}); err != nil {
		return l, err
	}
	for i := range table.Columns {
		if i != l.eventTime && i != l.properties && !slices.Contains(l.key, i) {
			l.value = append(l.value, i)
		}
	}
	if c.Key != nil {
		if err := c.Key.Check(columnsAt(table, l.key)); err != nil {
			return l, fmt.Errorf("in the message key, %w", err)
		}
	}
	return l, c.Value.Check(columnsAt(table, l.value))
}

func (c *Config) keyOf(table *cdc.Table) (key []int, err error) {
	switch {
	case c.Key == nil:
		return nil, nil
	case c.Key.Columns == nil && len(table.Key) == 0:
		return nil, errors.New("it has no key to write as the message key; give it a `primary_key`")
	case c.Key.Columns == nil:
		return table.Key, nil
	}
	for _, name := range c.Key.Columns {
		i := table.ColumnIndex(name)
		switch {
		case i < 0:
			return nil, fmt.Errorf("it has no column %s for the message key; correct the key's columns", name)
		case slices.Contains(key, i):
			return nil, fmt.Errorf("the message key names %s twice; remove one", name)
		case c.KeyOnlyOldRows && !slices.Contains(table.Key, i):
			return nil, fmt.Errorf("an old row that holds only the table's key lacks %s, and would get another message key than its row; "+
				"make the message key of the table's key", name)
		}
		key = append(key, i)
	}
	return key, nil
}

func metadataColumn(table *cdc.Table, name, wanted string, suits func(cdc.Type) bool) (int, error) {
	if name == "" {
		return -1, nil
	}
	i := table.ColumnIndex(name)
	if i < 0 {
		return 0, fmt.Errorf("it has no column %s for the messages' metadata; correct the name", name)
	} else if !suits(table.Columns[i].Type) {
		return 0, fmt.Errorf("column %s is %s, and goes into the messages' metadata; make it %s", name, table.Columns[i].Type, wanted)
	}
	return i, nil
}

// columnsAt returns some columns, of which those of the table's key are NOT NULL, as in Flink.
func columnsAt(table *cdc.Table, indexes []int) []cdc.Column {
	columns := make([]cdc.Column, len(indexes))
	for n, i := range indexes {
		columns[n] = table.Columns[i]
		columns[n].NotNull = columns[n].NotNull || slices.Contains(table.Key, i)
	}
	return columns
}
