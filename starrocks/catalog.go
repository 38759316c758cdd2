package starrocks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// describeInterval is how long a table's description is trusted, and so how soon a replaced table is noticed.
const describeInterval = 30 * time.Second

// catalog reads and changes the definitions of tables, over MySQL.
type catalog struct {
	Config
	db         *sql.DB
	identities cdc.Identities
	// tables holds a *tableState by name.
	tables sync.Map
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
	settings := mysql.NewConfig()
	settings.User, settings.Passwd, settings.Net, settings.Addr = config.User, config.Password, "tcp", config.QueryAddrs[0]
	settings.InterpolateParams = true // StarRocks prepares few kinds of statement
	settings.ReadTimeout, settings.WriteTimeout = callTimeout, callTimeout
	settings.Logger = &mysql.NopLogger{}
	settings.DialFunc = func(ctx context.Context, network, _ string) (connection net.Conn, err error) {
		for _, address := range config.QueryAddrs {
			if connection, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address); err == nil {
				break
			}
		}
		return connection, err
	}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, fault.Setup(err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(parallelLoads)
	return &catalog{Config: config, db: db}, nil
}

// passingSQL holds lower-case fragments of the server's refusals that go away by themselves.
var passingSQL = []string{
	"in progress", "is not normal", "timeout", "timed out", "no backend", "no alive", "not ready", "too many connections",
	"connection limit", "leader", "enough host", "available backends",
}

// sqlError marks the error of a statement: what the server refuses is set-up, the rest is the network.
func sqlError(what string, err error) error {
	if err == nil {
		return nil
	}
	var refused *mysql.MySQLError
	if !errors.As(err, &refused) {
		return fault.Passing(fmt.Errorf("%s over `query_url`: %w", what, err))
	}
	const accessDenied = 1045
	if refused.Number == accessDenied {
		return fault.Setupf("%s: %w; correct `user` and `password`", what, err)
	}
	message := strings.ToLower(refused.Message)
	if strings.Contains(message, "replication") {
		return fault.Setupf("%s: %w; with fewer than three BEs, set replication_num under `table_properties`", what, err)
	}
	if slices.ContainsFunc(passingSQL, func(fragment string) bool { return strings.Contains(message, fragment) }) {
		return fault.Passing(fmt.Errorf("%s: %w", what, err))
	}
	return fault.Setupf("%s: %w", what, err)
}

// query returns each row's values by lower-case column name. NULL is the empty string.
func (c *catalog) query(ctx context.Context, statement string, arguments ...any) (result []map[string]string, err error) {
	rows, err := c.db.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(names))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		row := map[string]string{}
		for i, name := range names {
			row[strings.ToLower(name)] = values[i].(*sql.NullString).String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

func (c *catalog) open(ctx context.Context, identities cdc.Identities) error {
	c.identities = identities
	c.tables.Clear()
	if err := checkName("database", c.Database); err != nil {
		return err
	}
	// An account may load into a database that it could not create.
	found, err := c.query(ctx, "SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = ?", c.Database)
	if err == nil && len(found) == 0 {
		_, err = c.db.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(c.Database))
	}
	return sqlError("open StarRocks database "+c.Database, err)
}

// describe returns nil for a table that does not exist, and fails for one that has ceased to.
func (c *catalog) describe(ctx context.Context, table string) (*target, error) {
	const where = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	name := "StarRocks table " + c.Database + "." + table
	config, err := c.query(ctx, "SELECT TABLE_ID, TABLE_MODEL FROM information_schema.tables_config"+where, c.Database, table)
	if err != nil {
		return nil, sqlError("describe "+name, err)
	}
	if len(config) == 0 {
		return nil, c.identities.Check(ctx, name, "")
	}
	t := &target{id: config[0]["table_id"], model: config[0]["table_model"]}
	columns, err := c.query(ctx, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_KEY FROM information_schema.columns"+
		where+" ORDER BY ORDINAL_POSITION", c.Database, table)
	if err != nil {
		return nil, sqlError("describe "+name, err)
	}
	for _, column := range columns {
		t.columns = append(t.columns, targetColumn{
			name: column["column_name"], columnType: parseColumnType(column["column_type"]),
			isKey: column["column_key"] == "PRI", notNull: column["is_nullable"] == "NO",
		})
	}
	return t, nil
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
	if err := checkNames(table); err != nil {
		return nil, err
	}
	described, err := c.describe(ctx, table.Name)
	if err == nil && described == nil {
		described, err = c.create(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	// The table is checked before anything in it is changed, or its identity recorded.
	b, missing, err := newBinding(c.Database, table, described)
	if err != nil {
		return nil, err
	}
	if err := c.identities.Check(ctx, "StarRocks table "+b.name, described.id); err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		if described, err = c.addColumns(ctx, table.Name, missing); err != nil {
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
