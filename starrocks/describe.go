package starrocks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// target is a table as StarRocks describes it.
type target struct {
	id, model string
	columns   []targetColumn
}

type targetColumn struct {
	name           string
	columnType     columnType
	isKey, notNull bool
	defaultValue   *string
	comment        string
}

// valueType returns the type of the values that the column holds, if they have one.
func (c targetColumn) valueType() (cdc.Type, bool) {
	for id, comment := range numberComments {
		if c.comment == comment && c.columnType.isText() {
			return cdc.Type{ID: id}, true
		}
	}
	return c.settled().columnType.cdcType()
}

func (t *target) column(name string) int {
	return slices.IndexFunc(t.columns, func(c targetColumn) bool { return strings.EqualFold(c.name, name) })
}

func (t *target) hasPrimaryKey() bool { return t.model == "PRIMARY_KEYS" || t.model == "PRI_KEYS" }

// describe returns nil for a table that does not exist, and fails for one that has ceased to.
func (c *catalog) describe(ctx context.Context, table string) (*target, error) {
	described, err := c.lookUp(ctx, table)
	if described == nil && err == nil {
		err = c.session.Load().identities.Check(ctx, c.identityName(table), "")
	}
	return described, err
}

// lookUp returns nil for a table that does not exist.
func (c *catalog) lookUp(ctx context.Context, table string) (*target, error) {
	const where = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	name := c.identityName(table)
	config, err := c.db.query(ctx, "describe "+name, "SELECT TABLE_ID, TABLE_MODEL FROM information_schema.tables_config"+where, c.Database, table)
	if len(config) == 0 || err != nil {
		return nil, err
	}
	t := &target{id: config[0]["table_id"], model: config[0]["table_model"]}
	columns, err := c.db.query(ctx, "describe "+name, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_KEY, COLUMN_DEFAULT, COLUMN_COMMENT "+
		"FROM information_schema.columns"+where+" ORDER BY ORDINAL_POSITION", c.Database, table)
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		column := targetColumn{
			name: row["column_name"], columnType: parseColumnType(row["column_type"]),
			isKey: row["column_key"] == "PRI", notNull: row["is_nullable"] == "NO", comment: row["column_comment"],
		}
		if value, given := row["column_default"]; given {
			column.defaultValue = &value
		}
		t.columns = append(t.columns, column)
	}
	return t, nil
}

// describeChanged describes a table that has just been created or altered.
func (c *catalog) describeChanged(ctx context.Context, table string) (*target, error) {
	described, err := c.describe(ctx, table)
	if err == nil && described == nil {
		return nil, fault.Passing(fmt.Errorf("table %s.%s has not appeared yet", c.Database, table))
	}
	return described, err
}

// Describe marks only the key as NotNull: some servers say so of every column.
func (s *sink) Describe(ctx context.Context, name string) (*cdc.Table, error) {
	described, err := s.catalog.describe(ctx, name)
	if described == nil {
		return nil, err
	}
	return described.sourceTable(name), nil
}

// sourceTable returns the columns that a source may have given.
func (t *target) sourceTable(name string) *cdc.Table {
	table := &cdc.Table{Name: name}
	for _, column := range t.columns {
		valueType, known := column.valueType()
		if !known || strings.HasPrefix(strings.ToLower(column.name), cdc.MetadataPrefix) {
			continue
		}
		if column.isKey {
			table.Key = append(table.Key, len(table.Columns))
		}
		table.Columns = append(table.Columns, cdc.Column{Name: column.name, Type: valueType, NotNull: column.isKey})
	}
	return table
}
