package standin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"

	"sidereal/internal/testbed/standin/internal/load"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
)

// backendRoutes is the HTTP interface of the BE.
func (s *Server) backendRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load", s.handleStreamLoad)
	mux.HandleFunc("POST /api/transaction/{op}", s.handleTransaction)
	mux.HandleFunc("PUT /api/transaction/{op}", s.handleTransaction)
	mux.HandleFunc("GET /api/_load_error_log", s.handleErrorLog)
	return mux
}

// stream is the BE's side of a transaction. Whoever set busy owns the fields below it.
type stream struct {
	txn *transaction
	// deadline is the BE's own copy of the timeout: it also ends a stream that the FE has forgotten.
	deadline, lastActive time.Time
	idleTimeout          time.Duration
	busy                 bool

	intake *load.Intake
	// copies is nil without Options.CopyBodies.
	copies io.Writer
	// announced sums the Content-Length headers, and received the bytes that came.
	announced, received int64
	outcome             load.Outcome
}

func (st *stream) expired(now time.Time) bool {
	return !st.busy && (now.After(st.deadline) || st.idleTimeout > 0 && now.Sub(st.lastActive) > st.idleTimeout)
}

// rollBack ends a stream and aborts its transaction. The caller holds the lock.
func (s *Server) rollBack(st *stream, reason string) {
	s.abort(st.txn, reason)
	s.forget(st)
}

func (s *Server) forget(st *stream) {
	if s.streams[st.txn.label] == st {
		delete(s.streams, st.txn.label)
	}
}

// admit checks the headers of a body, and plans the load at the first one.
func (s *Server) admit(st *stream, r *http.Request, transactional bool) error {
	header := r.Header
	if transactional && s.options.TxnLoadIgnoresCSVOptions {
		header = header.Clone()
		for _, name := range []string{"enclose", "escape", "trim_space", "skip_header"} {
			header.Del(name)
		}
	}
	params, err := load.ParseParams(header, transactional)
	st.announced += max(0, r.ContentLength)
	switch {
	case err != nil:
		return err
	case st.announced > s.options.MaxBodyBytes:
		return s.bodyTooLarge(st.announced)
	case params.JSON && st.announced > s.options.MaxJSONBytes && !load.IsTrue(header, "ignore_json_size"):
		return status.Internal.Errorf("The size of this batch exceed the max size [%d]  of json type data  data [ %d ]. "+
			"Set ignore_json_size to skip the check, although it may lead huge memory consuming.",
			s.options.MaxJSONBytes, st.announced)
	case st.intake != nil && st.intake.Plan.Params != params:
		return status.Internal.Errorf("load request not equal last.")
	case st.intake != nil:
		return nil
	}
	plan, err := load.NewPlan(params, locked(s, func() *storage.Schema { return st.txn.table.Schema }))
	if err != nil {
		return err
	}
	st.intake = load.NewIntake(plan, s.options.DiscardRows)
	if s.options.CopyBodies != nil {
		st.copies = s.options.CopyBodies(st.txn.label, header)
	}
	return nil
}

func (s *Server) bodyTooLarge(size int64) error {
	return status.Internal.Errorf("body size %d exceed limit: %d. "+
		"You can increase the limit by setting streaming_load_max_mb in be.conf.", size, s.options.MaxBodyBytes)
}

// receive reads a body. cutShort is set if the client went away in the middle.
func (s *Server) receive(st *stream, body io.Reader) (size int64, cutShort bool, err error) {
	if st.copies != nil {
		body = io.TeeReader(body, st.copies)
	}
	size, err = st.intake.Receive(io.LimitReader(body, s.options.MaxBodyBytes+1))
	if st.received += size; size > s.options.MaxBodyBytes {
		return size, false, s.bodyTooLarge(size)
	}
	return size, err != nil, err
}

// conclude validates what a stream received and prepares it. With commit set it goes on to commit.
func (s *Server) conclude(st *stream, preparedTimeout time.Duration, commit bool) error {
	var err error
	if st.outcome, err = st.intake.Finish(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.prepare(st.txn, st.outcome.Write, st.outcome.Loaded, preparedTimeout); err != nil {
		return err
	}
	s.forget(st)
	if commit {
		return s.commit(st.txn)
	}
	return nil
}

// withErrorURL publishes the stream's error log, if it has one.
func (s *Server) withErrorURL(r reply, st *stream) reply {
	if st.outcome.ErrorLog == "" {
		return r
	}
	name := fmt.Sprintf("error_log_%x", st.txn.id)
	s.mu.Lock()
	s.errorLogs[name] = st.outcome.ErrorLog
	s.mu.Unlock()
	r["ErrorURL"] = "http://" + s.backendAddress() + "/api/_load_error_log?file=" + name
	return r
}

func (s *Server) handleErrorLog(w http.ResponseWriter, r *http.Request) {
	log := locked(s, func() string { return s.errorLogs[r.URL.Query().Get("file")] })
	if log == "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, log) // The client may be gone.
}

func (s *Server) handleStreamLoad(w http.ResponseWriter, r *http.Request) {
	label := cmp.Or(r.Header.Get("label"), uuid.NewString())
	if err := s.authenticate(r); err != nil {
		streamLoadReply(label, -1, err).withCounts(load.Outcome{}, 0).send(w, http.StatusOK)
		return
	}
	call := Call{Op: OpStreamLoad, Label: label, Database: r.PathValue("db"), Table: r.PathValue("table"), Header: r.Header}
	s.answer(w, call, func(scripted error) reply {
		if !load.IsTrue(r.Header, "enable_merge_commit") {
			return s.streamLoad(call, r, scripted)
		}
		// Each request is a merged transaction of its own, under a label that the client did not choose.
		call.Label = "merge_commit_" + uuid.NewString()
		for _, name := range []string{"merge_commit_interval_ms", "merge_commit_parallel"} {
			if r.Header.Get(name) == "" {
				scripted = cmp.Or(scripted, status.InvalidArgument.Errorf("%s must be set for merge commit", name))
			}
		}
		merged := s.streamLoad(call, r, scripted)
		merged["RequestId"] = label
		return merged
	})
}

func (s *Server) streamLoad(call Call, r *http.Request, scripted error) reply {
	st := &stream{}
	timeout, err := secondsHeader(r.Header, "timeout", defaultLoadTimeout)
	if err = cmp.Or(load.CheckFormat(r.Header), err); err == nil {
		s.mu.Lock()
		st.txn, err = s.begin(call.Database, call.Table, call.Label, timeout)
		s.mu.Unlock()
	}
	if err != nil {
		return streamLoadReply(call.Label, -1, cmp.Or(scripted, err)).withCounts(st.outcome, 0)
	}
	if err = scripted; err == nil {
		err = s.admit(st, r, false)
	}
	if err == nil {
		_, _, err = s.receive(st, r.Body)
	}
	if err == nil {
		err = s.conclude(st, timeout, true)
	}
	if err == nil {
		err = s.awaitVisible(st.txn, min(timeout, defaultPublishTimeout))
	} else {
		s.mu.Lock()
		s.abort(st.txn, err.Error())
		s.mu.Unlock()
	}
	return s.withErrorURL(streamLoadReply(call.Label, st.txn.id, err).withCounts(st.outcome, st.received), st)
}
