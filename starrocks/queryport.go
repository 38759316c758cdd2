package starrocks

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/semaphore"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/tlsclient"
)

const (
	maxConnections = 8
	// maxSlowStatements leaves connections for describing tables, however long DDL and reads take.
	maxSlowStatements = maxConnections / 2
	// statementTimeout covers connecting and the whole reply. The driver limits only each read and write.
	statementTimeout = 2 * callTimeout
)

// queryPort runs statements over MySQL. It stays with one FE until that fails, since another may lag behind it.
type queryPort struct {
	pool      *sql.DB
	addresses []string
	settings  *mysql.Config
	peer      *tlsclient.Peer
	slow      *semaphore.Weighted
	// scanTimeout bounds a query of a table's rows.
	scanTimeout time.Duration
	// first and connected index addresses: where the next dial starts, and where the last one ended.
	first, connected atomic.Int64
}

func newQueryPort(config Config) (*queryPort, error) {
	q := &queryPort{addresses: config.QueryAddrs, slow: semaphore.NewWeighted(maxSlowStatements), scanTimeout: config.LoadTimeout}
	q.peer = &tlsclient.Peer{Settings: config.TLS, Section: config.section() + ".tls",
		UsePlain: "set ssl_keystore_location on the FEs, or `query_tls: false` under `" + config.section() + "`"}
	q.settings = mysql.NewConfig()
	q.settings.User, q.settings.Passwd, q.settings.Net, q.settings.Timeout = config.User, config.Password, "tcp", dialTimeout
	q.settings.InterpolateParams = true // StarRocks prepares few kinds of statement
	q.settings.ReadTimeout, q.settings.WriteTimeout = callTimeout, callTimeout
	if config.QueryTLS {
		q.settings.TLS = config.TLS.Config()
	}
	q.pool = sql.OpenDB(q)
	q.pool.SetMaxOpenConns(maxConnections)
	q.pool.SetMaxIdleConns(maxConnections)
	return q, nil
}

// Connect gives the pool a connection to the first FE that can be reached.
func (q *queryPort) Connect(ctx context.Context) (connection driver.Conn, err error) {
	first := int(q.first.Load())
	for n := range q.addresses {
		i := (first + n) % len(q.addresses)
		connection, err = q.connectTo(ctx, q.addresses[i])
		if dial := (*net.OpError)(nil); !errors.As(err, &dial) || dial.Op != "dial" {
			q.connected.Store(int64(i))
			break
		}
	}
	return connection, err
}

func (*queryPort) Driver() driver.Driver { return mysql.MySQLDriver{} }

// connectTo has a connector for each address, since that is the host which the certificate must name.
func (q *queryPort) connectTo(ctx context.Context, address string) (driver.Conn, error) {
	settings, logged := q.settings.Clone(), &loggedError{}
	settings.Addr, settings.Logger = address, logged
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, fault.Setup(err)
	}
	connection, err := connector.Connect(ctx)
	if errors.Is(err, mysql.ErrNoTLS) {
		return nil, q.peer.NotTLS(address)
	} else if err != nil {
		return nil, cmp.Or(q.peer.Explain(address, errors.Join(logged.first(), err)), err)
	}
	q.peer.Answered(address)
	return connection, nil
}

// loggedError keeps what the driver only logs: it returns "invalid connection" for a certificate that is refused.
type loggedError struct{ err atomic.Pointer[error] }

func (l *loggedError) Print(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			l.err.CompareAndSwap(nil, &err)
		}
	}
}

func (l *loggedError) first() error { return *cmp.Or(l.err.Load(), new(error)) }

// failed marks a statement's error. After a passing one the next statement goes to the next FE: one that
// accepts connections may still be unable to serve them.
func (q *queryPort) failed(what string, err error) error {
	if err = sqlError(what, err); fault.IsPassing(err) && !errors.Is(err, context.Canceled) && len(q.addresses) > 1 {
		q.first.Store(q.connected.Load() + 1)
		q.pool.SetMaxIdleConns(0) // closes them
		q.pool.SetMaxIdleConns(maxConnections)
	}
	return err
}

// passingSQL holds lower-case fragments of the server's refusals that go away by themselves.
var passingSQL = []string{
	"in progress", "is not normal", "timeout", "timed out", "no backend", "no alive", "not ready", "too many connections",
	"connection limit", "leader", "enough host", "available backends",
	"already exists", // another job has just added the same column or table
}

// sqlError marks the error of a statement: what the server refuses is set-up, the rest is the network.
func sqlError(what string, err error) error {
	if err == nil {
		return nil
	}
	var refused *mysql.MySQLError
	if fault.IsSetup(err) {
		return fmt.Errorf("%s over `query_url`: %w", what, err)
	} else if !errors.As(err, &refused) {
		return fault.Passing(fmt.Errorf("%s over `query_url`: %w", what, err))
	}
	const accessDenied = 1045
	if refused.Number == accessDenied {
		return fault.Setupf("%s: %w; correct `user` and `password`", what, err)
	}
	message := withoutNames(refused.Message)
	switch {
	case nameRefusal.MatchString(message):
		return fault.Setupf("%s: %w; %s", what, err, nameFix)
	case strings.Contains(message, "access denied"): // first, since the table that it names may contain any fragment
		return fault.Setupf("%s: %w; grant the account that privilege", what, err)
	case strings.Contains(message, "insecure transport"):
		return fault.Setupf("%s: %w; set `query_tls: true` beside `query_url`", what, err)
	case strings.Contains(message, "already exists in column id"):
		return fault.Setupf("%s: %w; StarRocks keeps the old name of a renamed column, so give the new one another under `rename_columns`", what, err)
	case strings.Contains(message, "replication"):
		return fault.Setupf("%s: %w; with fewer than three BEs, set replication_num under `table_properties`", what, err)
	case slices.ContainsFunc(passingSQL, func(fragment string) bool { return strings.Contains(message, fragment) }):
		return fault.Passing(fmt.Errorf("%s: %w", what, err))
	}
	return fault.Setupf("%s: %w", what, err)
}

// beginSlow waits for a place among the slow statements, whose own limits bound that wait, and starts the time.
func (q *queryPort) beginSlow(ctx context.Context, timeout time.Duration) (_ context.Context, end func(), err error) {
	defer pulse.Wait(ctx)()
	if err := q.slow.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	ctx, endCall := limit(ctx, timeout)
	return ctx, func() { endCall(); q.slow.Release(1) }, nil
}

// exec runs a statement. Its error starts with what.
func (q *queryPort) exec(ctx context.Context, what, statement string) error {
	ctx, end, err := q.beginSlow(ctx, statementTimeout)
	if err != nil {
		return err
	}
	defer end()
	_, err = q.pool.ExecContext(ctx, statement)
	return q.failed(what, err)
}

// scan runs a query, given without its SELECT, and hands over each row as it arrives. The query sees all that
// the leader has made visible, also on a follower. An error of each is returned as it is.
func (q *queryPort) scan(ctx context.Context, what, query string, each func([]sql.NullString) error) error {
	ctx, end, err := q.beginSlow(ctx, q.scanTimeout+statementTimeout)
	if err != nil {
		return err
	}
	defer end()
	connection, err := q.pool.Conn(ctx)
	if err != nil {
		return q.failed(what, err)
	}
	defer connection.Close()
	if _, err := connection.ExecContext(ctx, "SYNC"); err != nil {
		return q.failed(what, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := connection.QueryContext(ctx, "SELECT /*+ SET_VAR(query_timeout = "+seconds(q.scanTimeout)+") */ "+query)
	if err != nil {
		return q.scanFailed(what, err)
	}
	var stopped error
	err = eachRow(rows, func(_ []string, values []sql.NullString) bool {
		if stopped = each(values); stopped != nil {
			cancel() // or else the remaining rows would be read
		}
		return stopped == nil
	})
	if stopped != nil {
		return stopped
	}
	return q.scanFailed(what, err)
}

// scanFailed takes a refusal to pass unless it is known not to. A query runs on the BEs, whose troubles
// come in too many words to list.
func (q *queryPort) scanFailed(what string, err error) error {
	var refused *mysql.MySQLError
	if errors.As(err, &refused) && !slices.ContainsFunc([]string{"access denied", "unknown table", "syntax error"}, func(fragment string) bool {
		return strings.Contains(strings.ToLower(refused.Message), fragment)
	}) {
		return fault.Passing(fmt.Errorf("%s: %w", what, err))
	}
	return q.failed(what, err)
}

// query returns each row's values by lower-case column name. A NULL is left out.
func (q *queryPort) query(ctx context.Context, what, statement string, arguments ...any) (result []map[string]string, err error) {
	ctx, end := limit(ctx, statementTimeout)
	defer end()
	rows, err := q.pool.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, q.failed(what, err)
	}
	err = eachRow(rows, func(names []string, values []sql.NullString) bool {
		row := map[string]string{}
		for i, name := range names {
			if values[i].Valid {
				row[strings.ToLower(name)] = values[i].String
			}
		}
		result = append(result, row)
		return true
	})
	return result, q.failed(what, err)
}

// eachRow goes on while each says so, and closes the rows. It uses one slice for all values.
func eachRow(rows *sql.Rows, each func(names []string, values []sql.NullString) bool) error {
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil || !each(names, values) {
			return err
		}
	}
	return rows.Err()
}
