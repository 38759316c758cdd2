package chaos

import (
	"bytes"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

// server is a port that sidereal talks to.
type server string

const (
	pulsarPort server = "Pulsar"
	adminPort  server = "Pulsar's admin API"
	loadPort   server = "StarRocks' HTTP"
	queryPort  server = "StarRocks' MySQL"
	s3Port     server = "S3"
	// catalogPort is only in a run with a REST catalog, and not among the servers.
	catalogPort server = "the REST catalog"
)

var servers = []server{pulsarPort, adminPort, loadPort, queryPort, s3Port}

// call is a step of a protocol, on its way to a server or, if after is set, on its way back.
type call struct {
	server server
	step   string
	after  bool
	// label is that of a call to StarRocks, or the path of one to S3.
	label string
}

func (c call) String() string {
	return map[bool]string{false: "before ", true: "after "}[c.after] + c.step + " at " + string(c.server)
}

// wire decides the fate of the calls that it is for, and may hold them up. It is asked by many at once.
type wire func(call) (verdict faultproxy.Verdict, isFor bool)

// wires lie across all connections of every sidereal process.
type wires struct {
	mutex sync.Mutex
	laid  []*wire
}

func (w *wires) lay(added wire) (remove func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.laid = append(w.laid, &added)
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.laid = slices.DeleteFunc(slices.Clone(w.laid), func(laid *wire) bool { return laid == &added })
	}
}

func (w *wires) pass(c call) faultproxy.Verdict {
	w.mutex.Lock()
	laid := w.laid
	w.mutex.Unlock()
	for _, next := range laid {
		if verdict, isFor := (*next)(c); isFor {
			return verdict
		}
	}
	return faultproxy.Forward
}

var toBroker = []faultproxy.FrameType{faultproxy.Lookup, faultproxy.Subscribe, faultproxy.Send, faultproxy.Ack}

func (w *wires) onFrame(frame faultproxy.Frame) faultproxy.Verdict {
	c := call{server: pulsarPort, step: "other record", after: !slices.Contains(toBroker, frame.Type)}
	switch frame.Type {
	case faultproxy.Ack, faultproxy.AckResponse:
		c.step = "acknowledgement"
	case faultproxy.Message:
		c.step = "delivery"
	case faultproxy.Lookup:
		c.step = "lookup"
	case faultproxy.Subscribe:
		c.step = "subscription"
	case faultproxy.ProducerSuccess:
		c.step = "election"
	}
	for _, record := range [][2]string{
		{`"number":0}`, "claim record"}, {`"snapshot":true`, "snapshot record"}, {`"intent":{`, "intent record"}, {`"done":`, "done record"}, {`"begin":`, "begin record"},
	} {
		if bytes.Contains(frame.Payload, []byte(record[0])) {
			c.step = record[1]
			break
		}
	}
	return w.pass(c)
}

func (w *wires) onAdmin(request faultproxy.Request) faultproxy.Verdict {
	return w.pass(call{server: adminPort, step: path.Base(request.Path), after: request.After})
}

func (w *wires) onS3(request faultproxy.Request) faultproxy.Verdict { return w.pass(s3Call(request)) }

func s3Call(request faultproxy.Request) call {
	c := call{server: s3Port, step: "read", after: request.After, label: request.Path}
	switch {
	case request.Method == http.MethodGet, request.Method == http.MethodHead:
	case request.Method != http.MethodPut:
		c.step = "deletion"
	case strings.HasSuffix(request.Path, ".metadata.json"):
		c.step = "version file"
	default:
		c.step = map[string]string{".parquet": "data file", ".avro": "manifest", ".json": "history file", ".text": "version hint"}[strings.ToLower(path.Ext(request.Path))]
	}
	return c
}

func (w *wires) onCatalog(request faultproxy.Request) faultproxy.Verdict {
	return w.pass(call{server: catalogPort, step: map[bool]string{true: "commit", false: "read"}[request.Method == http.MethodPost], after: request.After})
}

func (w *wires) onStarRocks(c standin.Call) standin.Action {
	port := loadPort
	if c.Op == standin.OpSQL {
		port = queryPort
	}
	verdict := w.pass(call{port, string(c.Op), c.After, c.Label})
	return standin.Action{Drop: verdict == faultproxy.Cut, Halve: verdict == faultproxy.Halve}
}
