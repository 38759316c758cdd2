package standin

import (
	"regexp"
	"slices"
	"time"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
)

// This file is the FE's transaction manager. Except for awaitVisible, callers hold the server's lock.

type txnState string

const (
	stateUnknown   txnState = "UNKNOWN"
	statePrepare   txnState = "PREPARE"
	statePrepared  txnState = "PREPARED"
	stateCommitted txnState = "COMMITTED"
	stateVisible   txnState = "VISIBLE"
	stateAborted   txnState = "ABORTED"
)

const (
	defaultLoadTimeout     = 600 * time.Second
	maxLoadTimeout         = 259200 * time.Second
	defaultPreparedTimeout = 86400 * time.Second
	defaultPublishTimeout  = 20 * time.Second
	expiredReason          = "timeout by txn manager"
)

var labelSyntax = regexp.MustCompile(`^[-\w]{1,128}$`)

type transaction struct {
	id        int64
	label     string
	db        *database
	table     *table
	partition int64

	state txnState
	// reason says why the transaction was aborted.
	reason string
	// deadline ends the states PREPARE and PREPARED.
	deadline    time.Time
	committedAt time.Time
	visible     chan struct{}

	write *storage.Write
	rows  int64
}

func (s *Server) begin(databaseName, tableName, label string, timeout time.Duration) (*transaction, error) {
	db := s.databases[databaseName]
	switch {
	case db == nil:
		return nil, status.Refuse("unknown database, database=%s", databaseName)
	case db.tables[tableName] == nil:
		return nil, status.Refuse("unknown table \"%s.%s\"", databaseName, tableName)
	case !labelSyntax.MatchString(label):
		return nil, status.Refuse("Label format error. regex: %s, label: %s", labelSyntax, label)
	case timeout < time.Second || timeout > maxLoadTimeout:
		return nil, status.Refuse("Invalid timeout: %.0f. Timeout should between 1 and 259200 seconds", timeout.Seconds())
	}
	if existing := db.labels[label]; existing != nil && existing.state != stateAborted {
		job := "FINISHED"
		if existing.state == statePrepare || existing.state == statePrepared {
			job = "RUNNING"
		}
		return nil, &status.Error{Code: status.LabelExists, Message: "Label [" + label + "] has already been used.", ExistingJob: job}
	}
	if len(db.running) >= s.options.MaxRunningTxns {
		return nil, status.Refuse("current running txns on db %s is %d, larger than limit %d",
			db.name, len(db.running), s.options.MaxRunningTxns)
	}
	t := db.tables[tableName]
	if err := t.checkWritable(); err != nil {
		return nil, err
	}
	txn := &transaction{
		id: s.nextID(), label: label, db: db, table: t, partition: t.partition,
		state: statePrepare, deadline: time.Now().Add(timeout), visible: make(chan struct{}),
	}
	db.labels[label], db.running[txn] = txn, struct{}{}
	db.evictBeyond(s.options.LabelKeepMax)
	return txn, nil
}

// prepare hands a transaction its rows.
func (s *Server) prepare(txn *transaction, write *storage.Write, rows int64, timeout time.Duration) error {
	switch {
	case txn.state == stateUnknown:
		return status.Refuse("transaction not found: %d", txn.id)
	case txn.state != statePrepare:
		return status.Refuse("transaction %d is already aborted. abort reason: %s", txn.id, txn.reason)
	case rows == 0:
		return status.Refuse("No partitions have data available for loading. If you are sure there may be no data " +
			"to be loaded, you can use `ADMIN SET FRONTEND CONFIG ('empty_load_as_error' = 'false')` to ensure such load jobs can succeed")
	case txn.table.versions >= s.options.MaxVersions:
		return status.ServiceUnavailable.Errorf("Failed to load data into tablet %d, because of too many versions, "+
			"current/limit: %d/%d. You can reduce the loading job concurrency, or increase loading data batch size.",
			txn.table.id, txn.table.versions+1, s.options.MaxVersions)
	}
	if err := s.checkTableExists(txn); err != nil {
		return err
	}
	txn.state, txn.deadline, txn.write, txn.rows = statePrepared, time.Now().Add(timeout), write, rows
	return nil
}

func (s *Server) checkTableExists(txn *transaction) error {
	if _, t, _ := s.findTable(txn.db.name, txn.table.Schema.Name); t != txn.table {
		return status.Refuse("Table does not exist: %d", txn.table.id)
	}
	return nil
}

// commit fixes the place of a PREPARED transaction in the table's history.
// The caller calls deliverCommits once it has released the lock.
func (s *Server) commit(txn *transaction) error {
	if err := s.checkTableExists(txn); err != nil {
		return err
	}
	txn.state, txn.committedAt = stateCommitted, time.Now()
	txn.table.versions++
	txn.table.committed++
	txn.table.loaded += txn.rows
	s.publishing = append(s.publishing, txn)
	if s.onCommit != nil {
		s.undelivered = append(s.undelivered, new(*txn))
	}
	s.publish()
	return nil
}

func (s *Server) publish() {
	for len(s.publishing) > 0 && time.Since(s.publishing[0].committedAt) >= s.publishDelay {
		txn := s.publishing[0]
		s.publishing = s.publishing[1:]
		discarded := s.options.DiscardAppends && txn.table.Schema.Model == storage.Duplicate
		if txn.partition == txn.table.partition && !discarded {
			txn.table.Apply(txn.write)
			txn.table.layout.filled, txn.table.layout.latest = true, nil
		}
		txn.table.published++
		s.finish(txn, stateVisible)
		close(txn.visible)
	}
}

// awaitVisible reports a commit to OnCommit, then waits for it to be published. An error leaves it committed.
func (s *Server) awaitVisible(txn *transaction, timeout time.Duration) error {
	s.deliverCommits()
	if limit := s.options.PublishTimeout; limit > 0 {
		timeout = min(timeout, limit)
	}
	select {
	case <-txn.visible:
	case <-s.closing:
	case <-time.After(timeout):
	}
	if locked(s, func() txnState { return txn.state }) == stateVisible {
		return nil
	}
	return status.PublishTimeout.Errorf("publish timeout: %d", timeout.Milliseconds())
}

// abort does nothing to a transaction that is past PREPARED.
func (s *Server) abort(txn *transaction, reason string) {
	if txn.state == statePrepare || txn.state == statePrepared {
		txn.reason = reason
		s.finish(txn, stateAborted)
	}
}

func (s *Server) finish(txn *transaction, state txnState) {
	txn.state, txn.write = state, nil
	delete(txn.db.running, txn)
	txn.db.finished = append(txn.db.finished, txn)
	txn.db.evictBeyond(s.options.LabelKeepMax)
}

// evictBeyond forgets finished transactions, oldest first, while the database holds too many of any state.
func (db *database) evictBeyond(limit int) (labels []string) {
	for len(db.finished) > 0 && len(db.finished)+len(db.running) > limit {
		txn := db.finished[0]
		db.finished = db.finished[1:]
		if db.labels[txn.label] == txn {
			delete(db.labels, txn.label)
			labels = append(labels, txn.label)
		}
	}
	return labels
}

// inState returns the unfinished transactions of every database that are in one of the states.
func (s *Server) inState(states ...txnState) []*transaction {
	var found []*transaction
	for _, db := range s.databases {
		for txn := range db.running {
			if slices.Contains(states, txn.state) {
				found = append(found, txn)
			}
		}
	}
	return found
}

func (s *Server) expire(now time.Time) {
	for _, txn := range s.inState(statePrepare, statePrepared) {
		if now.After(txn.deadline) {
			s.abort(txn, expiredReason)
		}
	}
	for _, open := range s.streams {
		if open.expired(now) {
			s.rollBack(open, expiredReason)
		}
	}
}
