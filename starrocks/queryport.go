package starrocks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"sidereal/internal/fault"
)

// queryPort runs statements over MySQL. It stays with one FE until that fails, since another may lag behind it.
type queryPort struct {
	pool      *sql.DB
	addresses []string
	// first and connected index addresses: where the next dial starts, and where the last one ended.
	first, connected atomic.Int64
}

func newQueryPort(config Config) (*queryPort, error) {
	q := &queryPort{addresses: config.QueryAddrs}
	settings := mysql.NewConfig()
	settings.User, settings.Passwd, settings.Net, settings.Addr = config.User, config.Password, "tcp", config.QueryAddrs[0]
	settings.InterpolateParams = true // StarRocks prepares few kinds of statement
	settings.ReadTimeout, settings.WriteTimeout = callTimeout, callTimeout
	settings.Logger = &mysql.NopLogger{}
	settings.DialFunc = q.dial
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, fault.Setup(err)
	}
	q.pool = sql.OpenDB(connector)
	q.pool.SetMaxOpenConns(parallelLoads)
	q.pool.SetMaxIdleConns(parallelLoads)
	return q, nil
}

func (q *queryPort) dial(ctx context.Context, network, _ string) (connection net.Conn, err error) {
	first := int(q.first.Load())
	for n := range q.addresses {
		i := (first + n) % len(q.addresses)
		if connection, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, q.addresses[i]); err == nil {
			q.connected.Store(int64(i))
			break
		}
	}
	return connection, err
}

// failed marks a statement's error. After a passing one the next statement goes to the next FE: one that
// accepts connections may still be unable to serve them.
func (q *queryPort) failed(what string, err error) error {
	if err = sqlError(what, err); fault.IsPassing(err) && len(q.addresses) > 1 {
		q.first.Store(q.connected.Load() + 1)
		q.pool.SetMaxIdleConns(0) // closes them
		q.pool.SetMaxIdleConns(parallelLoads)
	}
	return err
}

// passingSQL holds lower-case fragments of the server's refusals that go away by themselves.
var passingSQL = []string{
	"in progress", "is not normal", "timeout", "timed out", "no backend", "no alive", "not ready", "too many connections",
	"connection limit", "leader", "enough host", "available backends",
	"already exists", // another job has just added the same column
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
	switch {
	case strings.Contains(message, "access denied"): // first, since the table that it names may contain any fragment
		return fault.Setupf("%s: %w; grant the account that privilege", what, err)
	case strings.Contains(message, "replication"):
		return fault.Setupf("%s: %w; with fewer than three BEs, set replication_num under `table_properties`", what, err)
	case slices.ContainsFunc(passingSQL, func(fragment string) bool { return strings.Contains(message, fragment) }):
		return fault.Passing(fmt.Errorf("%s: %w", what, err))
	}
	return fault.Setupf("%s: %w", what, err)
}

// exec runs a statement. Its error starts with what.
func (q *queryPort) exec(ctx context.Context, what, statement string) error {
	_, err := q.pool.ExecContext(ctx, statement)
	return q.failed(what, err)
}

// query returns each row's values by lower-case column name. NULL is the empty string.
func (q *queryPort) query(ctx context.Context, what, statement string, arguments ...any) ([]map[string]string, error) {
	rows, err := q.pool.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, q.failed(what, err)
	}
	result, err := readRows(rows)
	return result, q.failed(what, err)
}

func readRows(rows *sql.Rows) (result []map[string]string, err error) {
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
