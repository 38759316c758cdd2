package standin

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
)

// frontendRoutes is the HTTP interface of the FE with this index.
func (s *Server) frontendRoutes(index int) http.Handler {
	onLeader := func(handle http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if leader := locked(s, func() int { return s.leader }); leader != index {
				redirect(w, r, s.frontends[leader].address())
				return
			}
			handle(w, r)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load", s.routeStreamLoad)
	mux.HandleFunc("POST /api/{db}/{table}/_query_plan", s.handleQueryPlan)
	mux.HandleFunc("GET /api/{db}/get_load_state", onLeader(s.handleLoadState))
	mux.HandleFunc("POST /api/transaction/{op}", onLeader(s.routeTransaction))
	mux.HandleFunc("PUT /api/transaction/{op}", onLeader(s.routeTransaction))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if headerBytes(r.Header) > maxHeaderBytes {
			http.Error(w, "HTTP header is larger than 32768 bytes.", http.StatusBadRequest)
			return
		}
		if err := s.authenticate(r); err != nil {
			if _, _, given := r.BasicAuth(); !given {
				err = status.NotAuthorized.Errorf("Need auth information.")
			}
			w.Header().Set("WWW-Authenticate", `Basic realm=""`)
			restReply(err).send(w, http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// maxHeaderBytes is the FE's http_max_header_size, which the columns and jsonpaths of a wide table can reach.
const maxHeaderBytes = 32768

func headerBytes(header http.Header) int {
	size := 0
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": ") + len(value)
		}
	}
	return size
}

// redirect answers without reading the body, and closes the connection. The FE decodes the path and
// encodes it anew, so an escaped slash becomes a plain one.
func redirect(w http.ResponseWriter, r *http.Request, address string) {
	w.Header().Set("Location", (&url.URL{Scheme: "http", Host: address, Path: r.URL.Path, RawQuery: r.URL.RawQuery}).String())
	w.Header().Set("Connection", "close")
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func (s *Server) backendAddress() string {
	if s.options.RedirectAcrossHosts {
		return s.backend.addressOn("localhost")
	}
	return s.backend.address()
}

func (s *Server) routeStreamLoad(w http.ResponseWriter, r *http.Request) {
	if !strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		frontendFailure(status.Refuse("There is no 100-continue header")).send(w, http.StatusOK)
		return
	}
	if err := locked(s, func() error { return s.authorize("INSERT", r.PathValue("db"), r.PathValue("table")) }); err != nil {
		w.Header().Set("WWW-Authenticate", `Basic realm=""`)
		restReply(err).send(w, http.StatusUnauthorized)
		return
	}
	s.redirectToBackend(w, r)
}

func (s *Server) redirectToBackend(w http.ResponseWriter, r *http.Request) {
	if !s.backend.running() {
		frontendFailure(status.Refuse("No backend alive.")).send(w, http.StatusOK)
		return
	}
	redirect(w, r, s.backendAddress())
}

func (s *Server) handleLoadState(w http.ResponseWriter, r *http.Request) {
	call := Call{Op: OpState, Label: r.URL.Query().Get("label"), Database: r.PathValue("db"), Header: r.Header}
	s.answer(w, call, func(scripted error) reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		db := s.databases[call.Database]
		switch {
		case scripted != nil:
			return restReply(scripted)
		case call.Label == "":
			return restReply(status.Refuse("No label selected."))
		case db == nil:
			return restReply(status.Refuse("unknown database, database=%s", call.Database))
		}
		state := restReply(nil)
		state["state"] = stateUnknown
		if txn := db.labels[call.Label]; txn != nil {
			state["state"] = txn.state
		}
		return state
	})
}

// routeTransaction sends a call on to the BE, unless the leader refuses it or settles it itself.
func (s *Server) routeTransaction(w http.ResponseWriter, r *http.Request) {
	call := transactionCall(r)
	if !slices.Contains([]Op{OpBegin, OpLoad, OpPrepare, OpCommit, OpRollback}, call.Op) {
		frontendFailure(status.Refuse("Unknown transaction operation: %s", call.Op)).send(w, http.StatusOK)
		return
	}
	s.mu.Lock()
	txn, refusal := s.transactionFor(call)
	s.mu.Unlock()
	if txn == nil && refusal == nil {
		s.redirectToBackend(w, r)
		return
	}
	s.answer(w, call, func(scripted error) reply {
		var message string
		err := scripted
		if err == nil {
			txn, message, err = s.settle(call, refusal)
		}
		if err != nil {
			return frontendFailure(err)
		}
		return reply{"Status": "OK", "Message": message, "Label": txn.label, "TxnId": txn.id}
	})
}

// transactionFor returns the transaction that the leader settles for a call, or nil if the BE is to act.
func (s *Server) transactionFor(call Call) (*transaction, error) {
	db := s.databases[call.Database]
	switch {
	case call.Database == "":
		return nil, status.Refuse("No database selected.")
	case call.Label == "":
		return nil, status.Refuse("Empty label.")
	case call.Header.Get("transaction_type") != "":
		return nil, status.NotModelled("multi-table transactions")
	case db == nil:
		return nil, status.Refuse("Database[%s] does not exist.", call.Database)
	case call.Op == OpBegin:
		return nil, nil
	}
	txn := db.labels[call.Label]
	switch {
	case txn == nil && call.Op == OpLoad:
		return nil, status.Refuse("Can't find the transaction with db[%s] and label[%s]", call.Database, call.Label)
	case txn == nil:
		return nil, status.Refuse("No transaction found with db[%s] and label[%s]", call.Database, call.Label)
	case call.Op == OpLoad, call.Op == OpPrepare, txn.state == statePrepare:
		return nil, nil
	}
	return txn, nil
}

// settle commits or rolls back a transaction that is past PREPARE.
func (s *Server) settle(call Call, refusal error) (txn *transaction, message string, err error) {
	if refusal != nil {
		return nil, "", refusal
	}
	wait, err := secondsHeader(call.Header, "timeout", defaultPublishTimeout)
	if err != nil {
		return nil, "", err
	}
	committed := locked(s, func() bool {
		// A hook may have held the call up, so look again.
		if txn, err = s.transactionFor(call); err != nil {
			return false
		}
		if txn == nil {
			err = status.Refuse("transaction with label %s is not prepared", call.Label)
			return false
		}
		committing := call.Op == OpCommit && txn.state == statePrepared
		message, err = s.decide(call.Op, txn)
		return committing && err == nil
	})
	if committed {
		err = s.awaitVisible(txn, wait)
	}
	return txn, message, err
}

func (s *Server) decide(op Op, txn *transaction) (message string, err error) {
	switch {
	case txn.state == statePrepared && op == OpCommit:
		return "", s.commit(txn)
	case txn.state == statePrepared:
		s.abort(txn, "User Aborted")
		return "", nil
	case txn.state == stateAborted && op == OpCommit:
		return "", status.Refuse("Can not commit ABORTED transaction %d, label is %s", txn.id, txn.label)
	case txn.state == stateAborted:
		return fmt.Sprintf("Transaction %d has already aborted, label is %s", txn.id, txn.label), nil
	case op == OpCommit:
		return fmt.Sprintf("Transaction %d has already committed, label is %s", txn.id, txn.label), nil
	}
	return "", status.Refuse("Can not abort %s transaction %d, label is %s", txn.state, txn.id, txn.label)
}
