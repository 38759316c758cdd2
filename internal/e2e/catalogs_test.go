package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/gluestandin"
	"sidereal/internal/testbed/standin"
)

func TestJobsCommitThroughACatalog(t *testing.T) {
	for _, kind := range []string{"rest", "glue"} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			server, settings := gluestandin.Start(t).URL, "catalog: {type: glue, endpoint: %q}"
			if kind == "rest" {
				server, settings = testbed.RESTCatalog(t), "catalog: {type: rest, uri: %q, warehouse: 's3://"+r.bucket+"/lake'}"
			}
			// While it is set, each seventh reply to a POST is lost, and the daemon is killed at the tenth.
			var (
				victim  atomic.Pointer[process]
				replies atomic.Int64
			)
			proxy, err := faultproxy.HTTP(server, func(request faultproxy.Request) faultproxy.Verdict {
				if daemon := victim.Load(); daemon != nil && request.After && request.Method == http.MethodPost {
					if n := replies.Add(1); n == 10 {
						daemon.kill()
					} else if n%7 == 0 {
						return faultproxy.Cut
					}
				}
				return faultproxy.Forward
			})
			r.must(err)
			t.Cleanup(proxy.Close)
			topic := r.topic("t", 0)
			job := pipeline{topics: []string{topic}, tables: simple, lake: "flush: {interval: 50ms, rows: 2}, " + fmt.Sprintf(settings, proxy.URL())}
			r.configure(job)
			r.publish(topic, unbatched, inserts("t", 1, 2)...)
			if said := r.sidereal("check", r.config).want(0).stdout.bytes(); !bytes.Contains(said, []byte("db will be created")) {
				t.Errorf("check says:\n%s", said)
			}
			r.catchUp().want(0)

			daemon := r.daemon()
			victim.Store(daemon)
			r.publish(topic, unbatched, append(inserts("t", 3, 20), event("t", "d", `{"id":1}`, ""))...)
			daemon.wait()
			victim.Store(nil)
			r.catchUp().want(0)
			r.sidereal("lake", "compact", "--config", r.config).want(0)
			changes := r.changelog("t", "--config", r.config)
			r.equal("the changes", 21, len(changes))
			r.equal("the rows", 19, len(folded(changes, "id")))
			r.equal("the mirror", folded(changes, "id"), byKey(r.lakeRows("t", "--config", r.config), "id"))
			r.sidereal("lake", "segments", r.config).want(0)

			job.lake = quick
			r.configure(job)
			r.publish(topic, unbatched, inserts("t", 21, 21)...)
			if astray := r.catchUp("--accept-loss"); astray.wait() == 0 {
				t.Error("the job went on without its catalog")
			} else {
				astray.logs("it belongs to the")
			}
		})
	}
}
