package standin

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/load"
	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

// session is the state of a MySQL connection.
type session struct {
	server   *Server
	database string
	// unrestricted is set for the statements of a test itself.
	unrestricted bool
}

// variables are those that MySQL drivers read or set when they connect. Setting one changes nothing.
var variables = map[string]string{
	"auto_increment_increment": "1", "autocommit": "1", "character_set_client": "utf8",
	"character_set_connection": "utf8", "character_set_results": "utf8", "character_set_server": "utf8",
	"collation_connection": "utf8_general_ci", "collation_server": "utf8_general_ci", "init_connect": "",
	"interactive_timeout": "3600", "language": "/starrocks/share/english/", "license": "Apache License 2.0",
	"lower_case_table_names": "0", "max_allowed_packet": "33554432", "net_buffer_length": "16384",
	"net_write_timeout": "60", "performance_schema": "0", "query_cache_size": "1048576", "query_cache_type": "0",
	"query_timeout": "300", "sql_mode": "ONLY_FULL_GROUP_BY", "system_time_zone": "UTC", "time_zone": "UTC",
	"transaction_isolation": "REPEATABLE-READ", "transaction_read_only": "0", "tx_isolation": "REPEATABLE-READ",
	"tx_read_only": "0", "version": mysqlVersion, "version_comment": "StarRocks stand-in", "wait_timeout": "28800",
}

var databaseNameSyntax = regexp.MustCompile(`^[a-zA-Z][-\w~!@#$%^&<>=+]{0,255}$|^_[a-zA-Z0-9][-\w~!@#$%^&<>=+]{0,254}$`)

// execute runs a statement. The result is nil unless it is a query.
func (c *session) execute(sql string) (*relation, error) {
	statement, err := sqlparse.Parse(sql)
	if err != nil {
		return nil, err
	}
	if err := locked(c.server, func() error { return c.authorize(statement) }); err != nil {
		return nil, err
	}
	if insert, ok := statement.(sqlparse.Insert); ok {
		defer c.server.deliverCommits()
		return nil, locked(c.server, func() error { return c.insert(insert) })
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	switch statement := statement.(type) {
	case sqlparse.Select:
		return c.query(statement)
	case sqlparse.ShowAlterColumn:
		return c.showSchemaChanges(statement)
	case sqlparse.ShowGrants:
		return c.server.showGrants(statement.Role)
	case sqlparse.Sync:
		return nil, nil
	case sqlparse.RenameColumn:
		return nil, c.renameColumn(statement)
	case sqlparse.Use:
		return nil, c.use(statement.Database)
	case sqlparse.Set:
		return nil, checkVariables(statement.Variables)
	case sqlparse.CreateDatabase:
		return nil, c.createDatabase(statement)
	case sqlparse.DropDatabase:
		return nil, c.dropDatabase(statement)
	case sqlparse.CreateTable:
		return nil, c.createTable(statement)
	case sqlparse.CreateTableLike:
		return nil, c.createTableLike(statement)
	case sqlparse.RenameTable:
		return nil, c.renameTable(statement)
	case sqlparse.DropTable:
		return nil, c.dropTable(statement)
	case sqlparse.TruncateTable:
		return nil, c.truncateTable(statement)
	case sqlparse.AlterTable:
		return nil, c.alterTable(statement)
	}
	return nil, status.NotModelled("the statement %T", statement)
}

func (c *session) findTable(name sqlparse.TableName) (*database, *table, error) {
	return c.server.findTable(cmp.Or(name.Database, c.database), name.Table)
}

func (c *session) use(name string) error {
	if name != "" && !strings.EqualFold(name, informationSchema) {
		if _, err := c.server.findDatabase(name); err != nil {
			return err
		}
	}
	c.database = strings.Clone(name)
	return nil
}

func checkVariables(names []string) error {
	for _, name := range names {
		if _, known := variables[name]; !known {
			return status.Refuse("Unknown system variable '%s'", name)
		}
	}
	return nil
}

func (c *session) createDatabase(create sqlparse.CreateDatabase) error {
	exists := c.server.databases[create.Name] != nil || strings.EqualFold(create.Name, informationSchema)
	switch {
	case !databaseNameSyntax.MatchString(create.Name):
		return status.Refuse("Incorrect database name '%s'", create.Name)
	case !exists:
		c.server.databases[create.Name] = newDatabase(create.Name)
	case !create.IfNotExists:
		return status.Refuse("Can't create database '%s'; database exists", create.Name)
	}
	return nil
}

func (c *session) dropDatabase(drop sqlparse.DropDatabase) error {
	if c.server.databases[drop.Name] == nil && !drop.IfExists {
		return status.Refuse("Can't drop database '%s'; database doesn't exist", drop.Name)
	}
	delete(c.server.databases, drop.Name)
	return nil
}

func (c *session) createTable(create sqlparse.CreateTable) error {
	db, existing, err := c.findTable(create.Name)
	if db == nil {
		return err
	}
	schema, err := storage.NewSchema(create, c.server.options.SharedData)
	switch {
	case err != nil:
		return err
	case existing == nil:
		db.tables[schema.Name] = c.server.newTable(schema)
	case !create.IfNotExists:
		return status.Refuse("Table '%s' already exists", schema.Name)
	}
	return nil
}

func (c *session) dropTable(drop sqlparse.DropTable) error {
	db, t, err := c.findTable(drop.Name)
	if db == nil || t == nil && !drop.IfExists {
		return err
	}
	delete(db.tables, drop.Name.Table)
	return nil
}

func (c *session) truncateTable(truncate sqlparse.TruncateTable) error {
	db, t, err := c.findTable(truncate.Name)
	if err != nil {
		return err
	}
	if db.isChanging(t) {
		return status.Refuse("Table[%s]'s state is not NORMAL", t.Schema.Name)
	}
	if err := t.checkWritable(); err != nil {
		return err
	}
	t.Truncate()
	t.partition, t.versions, t.layout = c.server.nextID(), 0, c.server.newLayout(t.Schema)
	return nil
}

// insert is a transaction like any other, and is strict.
func (c *session) insert(insert sqlparse.Insert) error {
	db, t, err := c.findTable(insert.Name)
	if err != nil {
		return err
	}
	write := &storage.Write{Columns: t.Schema.Columns}
	for _, values := range insert.Rows {
		row, err := c.insertedRow(t.Schema.Columns, insert.Columns, values)
		if err != nil {
			return err
		}
		write.Changes = append(write.Changes, storage.Change{Values: row})
	}
	txn, err := c.server.begin(db.name, t.Schema.Name, "insert_"+uuid.NewString(), defaultLoadTimeout)
	if err != nil {
		return err
	}
	if err := c.server.prepare(txn, write, int64(len(write.Changes)), defaultLoadTimeout); err != nil {
		c.server.abort(txn, err.Error())
		return err
	}
	return c.server.commit(txn)
}

func (c *session) insertedRow(columns storage.Columns, names []string, values []sqlparse.Expr) (storage.Row, error) {
	if len(values) != cmp.Or(len(names), len(columns)) {
		return nil, status.Refuse("Inserted target column count doesn't match select/value column count")
	}
	row := make(storage.Row, len(columns))
	for i, column := range columns {
		if column.HasDefault() {
			row[i] = column.Fill()
		}
	}
	for i, value := range values {
		position := i
		if names != nil {
			if position = columns.Index(names[i]); position < 0 {
				return nil, status.Refuse("Unknown column '%s'", names[i])
			}
		}
		var err error
		if row[position], err = c.constantAs(value, columns[position].Type); err != nil {
			return nil, err
		}
	}
	for i, column := range columns {
		if problem := load.CheckValue(column, row[i]); problem != "" {
			return nil, status.Refuse("Insert has filtered data: %s", problem)
		}
	}
	return row, nil
}

func (c *session) constantAs(constant sqlparse.Expr, t types.Type) (types.Value, error) {
	compiled, err := c.scope(nil).Compile(constant)
	if err != nil {
		return nil, err
	}
	if literal, ok := constant.(sqlparse.Literal); ok && !literal.Null {
		compiled = expr.Constant(textType, literal.Text)
	}
	given := compiled.Eval(nil)
	value := types.Cast(given, compiled.Type, t)
	if value == nil && given != nil {
		return nil, status.Refuse("Insert has filtered data: '%v' is no %s", given, t)
	}
	return value, nil
}
