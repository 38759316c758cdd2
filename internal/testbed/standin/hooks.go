package standin

import (
	"net/http"

	"sidereal/internal/testbed/standin/internal/status"
)

// Op names a kind of call.
type Op string

// The calls that a hook sees. The first five are those of the transaction API.
const (
	OpBegin      Op = "begin"
	OpLoad       Op = "load"
	OpPrepare    Op = "prepare"
	OpCommit     Op = "commit"
	OpRollback   Op = "rollback"
	OpState      Op = "state"
	OpStreamLoad Op = "stream_load"
	OpSQL        Op = "sql"

	OpPlan         Op = "query_plan"
	OpOpenScanner  Op = "open_scanner"
	OpGetNext      Op = "get_next"
	OpCloseScanner Op = "close_scanner"
)

// Call describes a call to a hook. Table is filled from the label where the request does not name it.
type Call struct {
	Op Op
	// After is false before the call has any effect, and true when only the reply is left to send.
	After                       bool
	Label, Database, Table, SQL string
	Header                      http.Header
	// BE, Tablets and Offset describe a Thrift call. Tablets and the table are those of its scanner, if it is known.
	BE      int
	Tablets []int64
	Offset  int64
}

// Action is a hook's decision. The zero value lets the call go on.
type Action struct {
	// Drop closes the connection without a reply. Before a call, nothing happens and no After follows.
	Drop bool
	// Halve, after a call, closes the connection in the middle of the reply.
	Halve bool
	// Fail, before a call, makes it fail with this message, in the server's shape and with its side effects:
	// a load, a prepare, a Stream Load or a commit without prepare is rolled back; anything else changes nothing.
	// After a call it applies only to a Stream Load, which then says Fail although it may have committed,
	// as the server does with "Transaction status unknown".
	Fail string
	// Status goes with Fail: the Thrift status of a scanner's call (default 6), or the HTTP status of a plan (default 500).
	Status int
}

// SetHook has hook called before and after every authenticated HTTP call, at the node that acts on it, every
// Thrift call, and every statement that arrives over MySQL. It runs outside the server's lock, concurrently, and may
// block. Nil removes it.
func (s *Server) SetHook(hook func(Call) Action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// intercept runs act between the two hook calls, and returns the last one's verdict on the reply.
// act receives the scripted failure, or nil.
func (s *Server) intercept(call Call, act func(scripted error)) Action {
	if call.Table == "" {
		call.Table = locked(s, func() string {
			if db := s.databases[call.Database]; db != nil && db.labels[call.Label] != nil {
				return db.labels[call.Label].table.Schema.Name
			}
			return ""
		})
	}
	before := s.consultHook(call)
	if before.Drop {
		return before
	}
	var scripted error
	if before.Fail != "" {
		scripted = &status.Error{Code: status.Internal, Message: before.Fail, Number: before.Status}
	}
	act(scripted)
	call.After = true
	return s.consultHook(call)
}

func (s *Server) consultHook(call Call) Action {
	if hook := locked(s, func() func(Call) Action { return s.hook }); hook != nil {
		return hook(call)
	}
	return Action{}
}

// Commit is a committed transaction.
type Commit struct {
	Database, Table, Label string
	// Rows holds every row that was not filtered, in the order sent. It is empty under DiscardRows.
	Rows []CommittedRow
}

// CommittedRow is a row of a commit. Values is as in Rows; a partial update has only its own columns.
type CommittedRow struct {
	Delete bool
	Values map[string]*string
}

// OnCommit has observe called for each later commit: one at a time, in commit order, outside the server's lock,
// and before the committing call is answered. It must not itself commit. Nil removes it.
func (s *Server) OnCommit(observe func(Commit)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onCommit = observe
}

func (s *Server) deliverCommits() {
	s.delivery.Lock()
	defer s.delivery.Unlock()
	s.mu.Lock()
	observe, pending := s.onCommit, s.undelivered
	commits := make([]Commit, len(pending))
	for i, txn := range pending {
		commits[i] = Commit{Database: txn.db.name, Table: txn.table.Schema.Name, Label: txn.label}
	}
	s.undelivered = nil
	s.mu.Unlock()
	if observe == nil {
		return
	}
	for i, txn := range pending {
		for _, change := range txn.write.Changes {
			commits[i].Rows = append(commits[i].Rows, CommittedRow{change.Delete, printRow(txn.write.Columns, change.Values)})
		}
		observe(commits[i])
	}
}
