package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"sidereal/internal/testbed/standin/internal/load"
	"sidereal/internal/testbed/standin/internal/status"
)

// reply is a JSON body. The server has four shapes, made by the functions below.
type reply map[string]any

// restReply is the shape of the FE's plain REST actions.
func restReply(err error) reply {
	if err != nil {
		return reply{"status": "FAILED", "code": "1", "msg": err.Error(), "message": err.Error()}
	}
	return reply{"status": "OK", "code": "0", "msg": "Success", "message": "OK"}
}

// frontendFailure is the shape of a transaction call that the FE refuses.
func frontendFailure(err error) reply {
	return reply{"Status": "FAILED", "Message": "class com.starrocks.common.StarRocksException: " + err.Error()}
}

// backendReply is the shape of a transaction call that the BE answers.
func backendReply(label string, err error) reply {
	outcome := status.Of(err)
	r := reply{"Status": outcome.Code, "Message": outcome.Message}
	switch outcome.Code {
	case status.OK, status.TxnInProcessing:
		r["Label"] = label
	case status.LabelExists:
		r["ExistingJobStatus"] = outcome.ExistingJob
	}
	return r
}

// streamLoadReply is the shape of a synchronous load.
func streamLoadReply(label string, txnID int64, err error) reply {
	outcome := status.Of(err)
	r := reply{"TxnId": txnID, "Label": label, "Status": "Fail", "Message": outcome.Message}
	switch outcome.Code {
	case status.OK:
		r["Status"], r["Message"] = "Success", "OK"
	case status.PublishTimeout:
		r["Status"] = "Publish Timeout"
	case status.LabelExists:
		r["Status"], r["ExistingJobStatus"] = "Label Already Exists", outcome.ExistingJob
	}
	return r.withTimes("BeginTxnTimeMs", "ReadDataTimeMs")
}

func (r reply) withCounts(outcome load.Outcome, bytes int64) reply {
	r["NumberTotalRows"], r["NumberLoadedRows"] = outcome.Loaded+outcome.Filtered, outcome.Loaded
	r["NumberFilteredRows"], r["NumberUnselectedRows"] = outcome.Filtered, 0
	r["LoadBytes"] = bytes
	return r.withTimes("LoadTimeMs", "StreamLoadPlanTimeMs", "WriteDataTimeMs", "CommitAndPublishTimeMs")
}

// withTimes adds timings, which the stand-in does not measure.
func (r reply) withTimes(names ...string) reply {
	for _, name := range names {
		r[name] = 0
	}
	return r
}

func (r reply) send(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	_ = encoder.Encode(r) // The client may be gone.
}

// answer runs an HTTP call between its hooks. Failures too are HTTP 200.
func (s *Server) answer(w http.ResponseWriter, call Call, act func(scripted error) reply) {
	s.answerWithCode(w, call, func(scripted error) (reply, int) { return act(scripted), http.StatusOK })
}

func (s *Server) answerWithCode(w http.ResponseWriter, call Call, act func(scripted error) (reply, int)) {
	var (
		r    reply
		code int
	)
	verdict := s.intercept(call, func(scripted error) { r, code = act(scripted) })
	if !verdict.Drop && !verdict.Halve {
		if verdict.Fail != "" && call.Op == OpStreamLoad {
			r["Status"], r["Message"] = "Fail", verdict.Fail
		}
		r.send(w, code)
		return
	}
	// Aborting the handler would first drain the body, which a client that awaits 100 Continue is holding back.
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		if body, _ := json.Marshal(r); !verdict.Drop {
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Length: %d\r\n\r\n%s", code, http.StatusText(code), len(body), body[:len(body)/2])
		}
		_ = conn.Close()
	}
}

func transactionCall(r *http.Request) Call {
	h := r.Header
	return Call{Op: Op(r.PathValue("op")), Label: h.Get("label"), Database: h.Get("db"), Table: h.Get("table"), Header: h}
}

// secondsHeader reads a header that holds whole seconds.
func secondsHeader(h http.Header, name string, absent time.Duration) (time.Duration, error) {
	if h.Get(name) == "" {
		return absent, nil
	}
	seconds, err := strconv.ParseUint(h.Get(name), 10, 31)
	if err != nil {
		return 0, status.InvalidArgument.Errorf("Invalid %s format", name)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (s *Server) authenticate(r *http.Request) error {
	user, password, ok := r.BasicAuth()
	switch {
	case !ok:
		return status.Internal.Errorf("no valid Basic authorization")
	case user != s.options.User || password != s.options.Password:
		return status.NotAuthorized.Errorf("Access denied for %s@127.0.0.1", user)
	}
	return nil
}
