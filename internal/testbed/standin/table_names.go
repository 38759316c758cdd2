package standin

import (
	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
)

func (c *session) createTableLike(create sqlparse.CreateTableLike) error {
	_, model, err := c.findTable(create.Like)
	if err != nil {
		return err
	}
	db, existing, err := c.findTable(create.Name)
	switch {
	case db == nil:
		return err
	case existing == nil:
		db.tables[create.Name.Table] = c.server.newTable(named(model.Schema, create.Name.Table))
	case !create.IfNotExists:
		return status.Refuse("Table '%s' already exists", create.Name.Table)
	}
	return nil
}

// renameTable changes only names: ids, rows and open transactions stay with their tables.
func (c *session) renameTable(rename sqlparse.RenameTable) error {
	db, t, err := c.findTable(rename.Name)
	if err != nil {
		return err
	}
	other := db.tables[rename.Other]
	switch {
	case db.isChanging(t):
		return status.Refuse("Table[%s]'s state is not NORMAL", t.Schema.Name)
	case rename.Swap && other == nil:
		return status.Refuse("Table %s does not exist or is not OLAP/LAKE table", rename.Other)
	case !rename.Swap && other != nil:
		return status.Refuse("Table name[%s] is already used", rename.Other)
	case rename.Swap:
		db.tables[rename.Name.Table], other.Schema = other, named(other.Schema, rename.Name.Table)
	default:
		delete(db.tables, rename.Name.Table)
	}
	db.tables[rename.Other], t.Schema = t, named(t.Schema, rename.Other)
	return nil
}

func named(schema *storage.Schema, name string) *storage.Schema {
	renamed := *schema
	renamed.Name = name
	return &renamed
}
