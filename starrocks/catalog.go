package starrocks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// describeInterval is how long a table's description is trusted, and so how soon a replaced table is noticed.
const describeInterval = 30 * time.Second

// catalog reads and changes the definitions of tables, over MySQL.
type catalog struct {
	Config
	db      *queryPort
	session atomic.Pointer[session]
	// tables holds a *tableState by name.
	tables sync.Map
}

// session is what the last Open was given and found.
type session struct {
	identities cdc.Identities
	version    version
}

type tableState struct {
	mutex     sync.Mutex
	binding   *binding
	described time.Time
}

// target is a table as StarRocks describes it.
type target struct {
	id, model string
	columns   []targetColumn
}

type targetColumn struct {
	name           string
	columnType     columnType
	isKey, notNull bool
}

func (t *target) column(name string) int {
	return slices.IndexFunc(t.columns, func(c targetColumn) bool { return strings.EqualFold(c.name, name) })
}

func newCatalog(config Config) (*catalog, error) {
	db, err := newQueryPort(config)
	if err != nil {
		return nil, err
	}
	return &catalog{Config: config, db: db}, nil
}

func (c *catalog) open(ctx context.Context, identities cdc.Identities) error {
	c.tables.Clear()
	if err := checkPathName("database", c.Database); err != nil {
		return err
	}
	versions, err := c.db.query(ctx, "ask StarRocks for its version", "SELECT current_version() AS version")
	if err != nil {
		return err
	}
	opened := &session{identities: identities}
	for _, row := range versions {
		opened.version = parseVersion(row["version"])
	}
	c.session.Store(opened)
	// An account may load into a database that it could not create.
	what := "open StarRocks database " + c.Database
	found, err := c.db.query(ctx, what, "SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = ?", c.Database)
	if err != nil || len(found) > 0 {
		return err
	}
	return c.db.exec(ctx, what, "CREATE DATABASE IF NOT EXISTS "+quote(c.Database))
}

// describe returns nil for a table that does not exist, and fails for one that has ceased to.
func (c *catalog) describe(ctx context.Context, table string) (*target, error) {
	const where = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	name := c.identityName(table)
	config, err := c.db.query(ctx, "describe "+name, "SELECT TABLE_ID, TABLE_MODEL FROM information_schema.tables_config"+where, c.Database, table)
	if err != nil {
		return nil, err
	}
	if len(config) == 0 {
		return nil, c.session.Load().identities.Check(ctx, name, "")
	}
	t := &target{id: config[0]["table_id"], model: config[0]["table_model"]}
	columns, err := c.db.query(ctx, "describe "+name, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_KEY FROM information_schema.columns"+
		where+" ORDER BY ORDINAL_POSITION", c.Database, table)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		t.columns = append(t.columns, targetColumn{
			name: column["column_name"], columnType: parseColumnType(column["column_type"]),
			isKey: column["column_key"] == "PRI", notNull: column["is_nullable"] == "NO",
		})
	}
	return t, nil
}

// checkIdentity fails for a table that was dropped or replaced.
func (c *catalog) checkIdentity(ctx context.Context, table string) error {
	described, err := c.describe(ctx, table)
	if described == nil {
		return err
	}
	return c.session.Load().identities.Check(ctx, c.identityName(table), described.id)
}

func (c *catalog) identityName(table string) string {
	return "StarRocks table " + c.Database + "." + table
}

func (c *catalog) stateOf(table string) *tableState {
	state, _ := c.tables.LoadOrStore(table, &tableState{})
	return state.(*tableState)
}

// doubt has a table described again before its next load.
func (c *catalog) doubt(table string) {
	state := c.stateOf(table)
	state.mutex.Lock()
	defer state.mutex.Unlock()
	state.described = time.Time{}
}

// bind returns how a table's rows are loaded, after creating the target or adding the columns that it lacks.
func (c *catalog) bind(ctx context.Context, table *cdc.Table) (*binding, error) {
	state := c.stateOf(table.Name)
	state.mutex.Lock()
	defer state.mutex.Unlock()
	if state.binding != nil && state.binding.source == table && time.Since(state.described) < describeInterval {
		return state.binding, nil
	}
	b, missing, err := c.inspect(ctx, table)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		described, err := c.addColumns(ctx, table.Name, missing)
		if err != nil {
			return nil, err
		}
		if b, missing, err = newBinding(c.Database, table, described); err != nil {
			return nil, err
		} else if len(missing) > 0 {
			return nil, fault.Passing(fmt.Errorf("column %s has not appeared in %s yet", missing[0].Name, b.name))
		}
	}
	state.binding, state.described = b, time.Now()
	return b, nil
}

// check is bind without adding columns. A schema change waits for the table's prepared transactions, and
// those of an earlier owner are settled only after Open.
func (c *catalog) check(ctx context.Context, table *cdc.Table) error {
	_, _, err := c.inspect(ctx, table)
	return err
}

// inspect creates a missing target, or checks an existing one before its identity is recorded.
func (c *catalog) inspect(ctx context.Context, table *cdc.Table) (b *binding, missing []cdc.Column, err error) {
	if err := checkNames(table); err != nil {
		return nil, nil, err
	}
	session := c.session.Load()
	described, err := c.describe(ctx, table.Name)
	if err == nil {
		err = session.version.checkFractions(table, described)
	}
	if err == nil && described == nil {
		described, err = c.create(ctx, table)
	}
	if err == nil {
		b, missing, err = newBinding(c.Database, table, described)
	}
	if err != nil {
		return nil, nil, err
	}
	return b, missing, session.identities.Check(ctx, c.identityName(table.Name), described.id)
}
