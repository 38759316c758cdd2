package contract

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Request is an HTTP call. Headers are "name: value"; a later one wins, and an empty one is not sent.
type Request struct {
	Method, Path string
	Headers      []string
	Body         string
	// Stream replaces Body. It is sent in chunks unless Length is set, and only to the node that asks for it.
	Stream io.Reader
	Length int64
}

// Reply is an HTTP response.
type Reply struct {
	Code   int
	Header http.Header
	// Closed tells whether the server announced the end of the connection.
	Closed bool
	Body   string
	// Fields holds the members of a JSON body, as text.
	Fields map[string]string
	t      testing.TB
}

// Want checks fields, given as "name=value" for equality or "name~fragment".
func (r Reply) Want(expectations ...string) Reply {
	r.t.Helper()
	for _, expectation := range expectations {
		split := strings.IndexAny(expectation, "=~")
		got, present := r.Fields[expectation[:split]]
		want := expectation[split+1:]
		if !present || expectation[split] == '=' && got != want || !strings.Contains(got, want) {
			r.t.Fatalf("want %s in HTTP %d: %s", expectation, r.Code, r.Body)
		}
	}
	return r
}

// Hop sends a request to one URL and follows no redirect.
func (d *Database) Hop(target string, request Request) (Reply, error) {
	body := request.Stream
	if body == nil {
		body = strings.NewReader(request.Body)
	} else {
		body = io.NopCloser(body)
	}
	outgoing, err := http.NewRequestWithContext(d.t.Context(), request.Method, target, body)
	if err != nil {
		return Reply{}, err
	}
	if request.Stream != nil {
		outgoing.ContentLength = request.Length
	}
	outgoing.SetBasicAuth(d.User, d.Password)
	for _, header := range request.Headers {
		name, value, _ := strings.Cut(header, ":")
		outgoing.Header.Set(name, strings.TrimSpace(value))
		if value == "" {
			outgoing.Header.Del(name)
		}
	}
	// A transport for each hop never repeats a call, and still shows whether the server closes the connection.
	hop := &http.Transport{ExpectContinueTimeout: time.Minute}
	defer hop.CloseIdleConnections()
	response, err := hop.RoundTrip(outgoing)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, response.Close, string(text), jsonFields(string(text)), d.t}, err
}

func jsonFields(body string) map[string]string {
	var members map[string]any
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&members) != nil {
		return nil
	}
	fields := map[string]string{}
	for name, value := range members {
		fields[name] = fmt.Sprint(value)
	}
	return fields
}

// Try sends a request to the FE and follows its redirects, with the credentials and the body.
func (d *Database) Try(request Request) (Reply, error) {
	reply, err := d.Hop(d.LoadURL+request.Path, request)
	for hops := 0; err == nil && reply.Code == http.StatusTemporaryRedirect && hops < 3; hops++ {
		reply, err = d.Hop(reply.Header.Get("Location"), request)
	}
	return reply, err
}

// Send is Try for a request that must be answered.
func (d *Database) Send(request Request) Reply {
	d.t.Helper()
	reply, err := d.Try(request)
	if err != nil {
		d.t.Fatal(err)
	}
	return reply
}

// Fetch returns the text at a URL that the server handed out.
func (d *Database) Fetch(target string) string {
	d.t.Helper()
	reply, err := d.Hop(target, Request{Method: http.MethodGet})
	if err != nil || reply.Code != http.StatusOK {
		d.t.Fatalf("fetch %q: HTTP %d, %v", target, reply.Code, err)
	}
	return reply.Body
}

// LoadRequest is a synchronous load into t.
func (d *Database) LoadRequest(body string, headers ...string) Request {
	return Request{
		Method: http.MethodPut, Path: "/api/" + d.Name + "/t/_stream_load", Body: body,
		Headers: append([]string{"Expect: 100-continue"}, headers...),
	}
}

// Load sends a synchronous load into t.
func (d *Database) Load(body string, headers ...string) Reply {
	d.t.Helper()
	return d.Send(d.LoadRequest(body, headers...))
}

// Txn is a label. A transaction exists under it once Begin has been called.
type Txn struct {
	Label string
	db    *Database
}

// NewTxn returns a label that no database has used.
func (d *Database) NewTxn() Txn { return d.Txn("contract-" + rand.Text()) }

// Txn returns the given label.
func (d *Database) Txn(label string) Txn { return Txn{label, d} }

// Open begins a transaction and loads a body, both of which must succeed.
func (d *Database) Open(body string, headers ...string) Txn {
	d.t.Helper()
	txn := d.NewTxn()
	txn.Begin().Want("Status=OK")
	txn.Load(body, headers...).Want("Status=OK")
	return txn
}

// Prepared is Open followed by a prepare that must succeed.
func (d *Database) Prepared(body string, headers ...string) Txn {
	d.t.Helper()
	txn := d.Open(body, headers...)
	txn.Prepare().Want("Status=OK")
	return txn
}

// Request is a call of the transaction API: begin, load, prepare, commit or rollback.
func (x Txn) Request(op, body string, headers ...string) Request {
	request := Request{Method: http.MethodPost, Path: "/api/transaction/" + op, Body: body}
	request.Headers = []string{"label: " + x.Label, "db: " + x.db.Name}
	if op == "begin" || op == "load" {
		request.Headers = append(request.Headers, "table: t")
	}
	if op == "load" {
		request.Method, request.Headers = http.MethodPut, append(request.Headers, "Expect: 100-continue")
	}
	request.Headers = append(request.Headers, headers...)
	return request
}

// Begin calls begin.
func (x Txn) Begin(headers ...string) Reply { return x.db.Send(x.Request("begin", "", headers...)) }

// Load calls load.
func (x Txn) Load(body string, headers ...string) Reply {
	return x.db.Send(x.Request("load", body, headers...))
}

// Prepare calls prepare.
func (x Txn) Prepare(headers ...string) Reply { return x.db.Send(x.Request("prepare", "", headers...)) }

// Commit calls commit.
func (x Txn) Commit(headers ...string) Reply { return x.db.Send(x.Request("commit", "", headers...)) }

// Rollback calls rollback.
func (x Txn) Rollback() Reply { return x.db.Send(x.Request("rollback", "")) }

// StateRequest is a call of get_load_state.
func (x Txn) StateRequest() Request {
	return Request{Method: http.MethodGet, Path: "/api/" + x.db.Name + "/get_load_state?label=" + x.Label}
}

// State returns the label's state.
func (x Txn) State() string { return x.db.Send(x.StateRequest()).Want("status=OK").Fields["state"] }

// WantState checks the label's state.
func (x Txn) WantState(want string) {
	x.db.t.Helper()
	x.db.Send(x.StateRequest()).Want("status=OK", "state="+want)
}
