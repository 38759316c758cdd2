package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

// save writes a config beside the rig's own.
func (r *rig) save(name, text string, args ...any) (path string) {
	path = filepath.Join(filepath.Dir(r.config), name)
	r.must(os.WriteFile(path, fmt.Appendf(nil, text, args...), 0o600))
	return path
}

// fromTopic is the section `pulsar` of a source.
func (r *rig) fromTopic(topic string) string {
	return fmt.Sprintf("pulsar: {url: %q, admin_url: %q, topics: [%q]}", r.pulsarURL, r.AdminURL, topic)
}

// published returns the messages of a partition, each as its decoded key, a space and its value.
func (r *rig) published(partition string) (lines []string) {
	r.Helper()
	reader, err := r.client.CreateReader(pulsar.ReaderOptions{Topic: partition, StartMessageID: pulsar.EarliestMessageID()})
	r.must(err)
	defer reader.Close()
	for reader.HasNext() {
		m, err := reader.Next(r.Context())
		r.must(err)
		key, err := base64.StdEncoding.DecodeString(m.Key())
		r.must(err)
		lines = append(lines, strings.TrimSpace(string(key)+" "+string(m.Payload())))
	}
	return lines
}

// sinkProxy leads to Pulsar, and shows the hook what is sent.
func (r *rig) sinkProxy(hook func(faultproxy.Frame) faultproxy.Verdict) (url string) {
	proxy, err := faultproxy.Pulsar(r.PulsarURL, hook)
	r.must(err)
	r.Cleanup(proxy.Close)
	return proxy.URL()
}

// cutEvery breaks the connection at every nth receipt, whose messages are stored by then.
func cutEvery(n int64, receipts *atomic.Int64) func(faultproxy.Frame) faultproxy.Verdict {
	return func(frame faultproxy.Frame) faultproxy.Verdict {
		if frame.Type == faultproxy.SendReceipt && receipts.Add(1)%n == 0 {
			return faultproxy.Cut
		}
		return faultproxy.Forward
	}
}

func TestLayeredTopicsEndInTheSourcesRows(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.setNamespace("deduplication", true) // it must take no new message of a restarted job for an old one
	raw, bronze, silver := r.topic("raw", 0), r.topic("bronze", 3), r.topic("silver", 2)
	var receipts atomic.Int64
	const rule = `{name: t, primary_key: [id], columns: "id INT, v STRING"}`
	r.save("bronze.yaml", "source: {format: debezium-json, %s}\ntables: [%s]\nsinks: {pulsar: {url: %q, topics: [%q], format: canal-json, flush: {interval: 20ms, rows: 40}}}",
		r.fromTopic(raw), rule, r.sinkProxy(cutEvery(17, &receipts)), bronze)
	r.save("silver.yaml", "source: {format: canal-json, %s}\ntables: [%s]\nsinks: {pulsar: {topics: [%q], upsert: true, format: json, compression: zstd, %s}}",
		r.fromTopic(bronze), rule, silver, quick)
	r.configure(pipeline{topics: []string{silver}, format: "upsert", tables: rule, starrocks: quick})

	random, source := rand.New(rand.NewPCG(7, 7)), map[string]row{}
	change := func(count int) {
		var messages []message
		for range count {
			id := fmt.Sprint(random.IntN(40))
			spell := func(values row) string {
				if values == nil {
					return ""
				}
				return fmt.Sprintf(`{"id":%s,"v":%q}`, id, values["v"])
			}
			key, now := keyOf(row{"id": id}, []string{"id"}), row{"id": id, "v": fmt.Sprint(random.Uint32())}
			old, op := source[key], "c"
			if source[key] = now; old != nil && random.IntN(4) == 0 {
				op, now = "d", nil
				delete(source, key)
			} else if old != nil {
				op = "u"
			}
			messages = append(messages, event("t", op, spell(old), spell(now)))
		}
		r.publish(raw, unbatched, messages...)
	}
	change(300)
	all := r.sidereal("run", filepath.Dir(r.config))
	r.eventually("rows have gone through all layers", func() bool { return len(r.table("t")) > 0 })
	change(100)
	all.kill()
	change(100)
	for _, layer := range []string{"bronze.yaml", "silver.yaml", "job.yaml"} {
		r.sidereal("run", "--until-caught-up", filepath.Join(filepath.Dir(r.config), layer)).want(0)
	}
	r.equal("the table", source, byKey(r.table("t"), "id"))
	if receipts.Load() < 17 {
		t.Errorf("no connection was cut in %d receipts", receipts.Load())
	}
}

// The first owner freezes with a message that it has not got through, and wakes once its successor has come and gone.
func TestAnOwnerThatWakesWritesNoOlderRow(t *testing.T) {
	r := newRig(t, standin.Options{})
	in, out := r.topic("t", 0), r.topic("out", 0)
	var holding atomic.Bool
	release := make(chan struct{})
	url := r.sinkProxy(func(frame faultproxy.Frame) faultproxy.Verdict {
		if frame.Type == faultproxy.Send && bytes.Contains(frame.Payload, []byte("old")) && holding.CompareAndSwap(false, true) {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return faultproxy.Forward
	})
	r.save("job.yaml", "source: {format: debezium-json, %s}\ntables: [%s]\nsinks: {pulsar: {url: %q, topics: [%q], upsert: true, format: json, %s}}",
		r.fromTopic(in), simple, url, out, quick)
	r.publish(in, unbatched, event("t", "c", "", `{"id":1,"v":"old"}`))
	replaced := r.daemon()
	r.eventually("its message is held", holding.Load)
	replaced.signal(syscall.SIGSTOP)
	r.publish(in, unbatched, event("t", "u", "", `{"id":1,"v":"new"}`))
	successor := r.daemon()
	r.eventually("all is acknowledged", func() bool { return r.backlog(in, "pulsar") == 0 })
	successor.stop()
	close(release)
	replaced.signal(syscall.SIGCONT).logs("standing by")
	r.publish(in, unbatched, event("t", "c", "", `{"id":2,"v":"later"}`))
	r.eventually("it owns the job again", func() bool { return r.backlog(in, "pulsar") == 0 })
	replaced.stop()
	r.equal("the topic", []string{`{"id":1} {"v":"old"}`, `{"id":1} {"v":"new"}`, `{"id":2} {"v":"later"}`}, r.published(out))
}

func TestAPulsarSinkIsOperatedLikeAnother(t *testing.T) {
	r := newRig(t, standin.Options{})
	in, out := r.topic("in", 0), r.topic("out.t", 0)
	r.save("job.yaml", "source: {format: debezium-json, %s}\ntables: [%s]\nsinks: {pulsar: {topics: [%q], upsert: true, format: json, %s}}",
		r.fromTopic(in), simple, strings.Replace(out, "out.t", "out.{table}", 1), quick)
	r.publish(in, oneBatch, inserts("t", 1, 1)[0], event("t", "u", "", `{"id":1,"v":"`+unchangedValue+`"}`), inserts("t", 2, 2)[0], event("t", "d", `{"id":1}`, ""))
	before := r.footprint()
	r.equal("the steps of check", []string{"publish to " + out + ", as upserts in json"},
		r.check(2).notes("error", "as unchanged…REPLICA IDENTITY FULL").notes("ok", "would write to its 1 partition").statements("pulsar"))
	r.equal("what check leaves", before, r.footprint())

	r.catchUp().want(1, `column "v"`, "REPLICA IDENTITY FULL")
	want := []string{`{"id":1} {"v":"v1"}`}
	r.equal("the topic up to the bad message", want, r.published(out))

	r.editConfig(`\z`, "\non_error: dead-letter\n")
	daemon, w := r.watch()
	r.eventually("the rest is counted", func() bool { return w.rows("pulsar", "t")[3] == 1 })
	w.status(0, "job-pulsar")
	want = append(want, `{"id":2} {"v":"v2"}`, `{"id":1}`)
	r.equal("the topic without the letter", want, r.published(out))
	r.equal("the letters", []string{"[{1}] superseded"}, summary(r.letters("pulsar")))

	r.order("pause", "--sink", "pulsar").want(0)
	r.admin(http.MethodPut, out, "/unload", nil, nil)
	r.publish(in, unbatched, inserts("t", 3, 3)...)
	r.order("resume").want(0)
	r.eventually("the job has gone on", func() bool { return r.backlog(in, "pulsar") == 0 })
	want = append(want, `{"id":3} {"v":"v3"}`)
	r.order("rewind", "--to", "earliest", "--yes").want(0)
	r.eventually("all is written again", func() bool { return len(r.published(out)) >= 2*len(want) })
	daemon.stop()
	r.equal("the topic after a rewind", append(want, want...), r.published(out))
}

func TestAJobThatReadsItsOwnTopicIsRefused(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 2)
	r.publish(topic, unbatched, inserts("t", 1, 1)...)
	// Only the broker can tell that the two URLs are one cluster's.
	r.save("job.yaml", "source: {format: debezium-json, %s}\ntables: [%s]\nsinks: {pulsar: {url: %q, topics: [%q], format: debezium-json}}",
		r.fromTopic(topic), simple, r.sinkProxy(nil), topic)
	r.catchUp().want(2, "go round for ever")
	r.equal("messages", 1, len(r.published(topic+"-partition-0"))+len(r.published(topic+"-partition-1")))
}
