package snowflake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/snowflakedb/gosnowflake/v2"
	"golang.org/x/sync/semaphore"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/tlsclient"
)

const (
	maxSessions = 8
	// sessionLifetime is well within the four hours after which an idle session cannot be renewed.
	sessionLifetime  = time.Hour
	statementTimeout = 2 * time.Minute
	transferTimeout  = 15 * time.Minute
	// objectExists is the SQLSTATE of a CREATE whose name is taken. Under IF NOT EXISTS or OR REPLACE, it is by another kind of object.
	objectExists = "42710"
)

// sessions run SQL. Their errors are passing ones, or set-up errors.
type sessions struct {
	config *Config
	db     *sql.DB
	// turns has a place for each session. A statement's time begins with its turn, as the queue is long when many topics load.
	turns *semaphore.Weighted
	peer  *tlsclient.Peer
	host  string
	// admitted is set once a login has worked.
	admitted atomic.Bool
}

// resultRow holds a row's values by their columns' names in lower case. NULL is empty, and a time is in UTC.
type resultRow map[string]string

func (s *sessions) run(ctx context.Context, statement string) ([]resultRow, error) {
	return s.runWithin(ctx, statementTimeout, statement)
}

func (s *sessions) runWithin(ctx context.Context, limit time.Duration, statement string) ([]resultRow, error) {
	defer pulse.Wait(ctx)()
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turns.Release(1)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	session, err := s.db.Conn(ctx)
	if err != nil {
		return nil, s.loginFailure(err)
	}
	defer session.Close()
	s.admitted.Store(true)
	rows, err := readRows(ctx, session, statement)
	if err == nil {
		return rows, nil
	}
	verb, _, _ := strings.Cut(statement, " ")
	// The classes of SQLSTATE: no such object, not supported, bad value, and bad syntax or missing privilege.
	if refusal, ok := errors.AsType[*gosnowflake.SnowflakeError](err); ok && hasAnyPrefix(refusal.SQLState, "02", "0A", "22", "42") {
		fix := "see that the database and the schema exist, and that the role has the privileges in docs/snowflake.md"
		if refusal.SQLState == objectExists {
			fix = "a table and a view cannot share a name, so rename what is there, or give the topic another `name` under `tables`"
		}
		return nil, fault.Setupf("Snowflake refuses %s in %s: %s; %s", verb, s.config.schemaName(), strings.Join(strings.Fields(err.Error()), " "), fix)
	}
	_ = session.Raw(func(any) error { return driver.ErrBadConn }) // the driver would go on using a session that has expired
	return nil, fault.Passing(fmt.Errorf("%s in Snowflake: %w", verb, err))
}

// loginFailure takes a refusal for a passing one if the key has worked before, as a token may expire on its way.
func (s *sessions) loginFailure(err error) error {
	if fault.IsSetup(err) {
		return err
	} else if mistake := s.peer.Explain(s.host, err); mistake != nil && !s.admitted.Load() {
		return mistake
	}
	if refusal, ok := errors.AsType[*gosnowflake.SnowflakeError](err); ok && refusal.SQLState == gosnowflake.SQLStateConnectionRejected {
		err = fmt.Errorf("%s refuses user %s: %w; check `account`, `user`, `role` and this machine's clock, and that DESCRIBE USER shows the key %s",
			s.host, s.config.User, err, fingerprint(s.config.Key))
		if !s.admitted.Load() {
			return fault.Setup(err)
		}
		return fault.Passing(err)
	}
	return fault.Passing(fmt.Errorf("cannot log in to Snowflake at %s: %w", s.host, err))
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func readRows(ctx context.Context, session *sql.Conn, statement string) (result []resultRow, err error) {
	rows, err := session.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := resultRow{}
		for i, value := range values {
			if at, isTime := value.(time.Time); isTime {
				value = at.UTC().Format(time.RFC3339Nano)
			}
			if value != nil {
				row[strings.ToLower(columns[i])] = fmt.Sprint(value)
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
