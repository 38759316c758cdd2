package e2e

import (
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/standin"
)

var (
	compressions = map[string]pulsar.CompressionType{"plain": pulsar.NoCompression, "compressed": pulsar.ZSTD}
	// longText takes four chunks, or two if it is compressed.
	longText = func() string {
		noise := make([]byte, 3000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		return hex.EncodeToString(noise)
	}()
)

// publishInChunks sends row 100 over a connection that is cut at the frames for which cut is true.
// Cutting, unlike blocking, lets the producer outlast the broker's keep-alive.
func (r *rig) publishInChunks(topic string, compression pulsar.CompressionType, cut func(faultproxy.Frame) bool) (published <-chan struct{}) {
	proxy, err := faultproxy.Pulsar(r.PulsarURL, func(frame faultproxy.Frame) faultproxy.Verdict {
		if !cut(frame) {
			return faultproxy.Forward
		}
		time.Sleep(300 * time.Millisecond)
		return faultproxy.Cut
	})
	r.must(err)
	r.Cleanup(proxy.Close)
	slow := *r
	slow.Servers = new(*r.Servers)
	slow.PulsarURL = proxy.URL()
	slow.client, err = slow.Client()
	r.must(err)
	r.Cleanup(slow.client.Close)
	done := make(chan struct{})
	go func() {
		defer close(done)
		slow.publish(topic, pulsar.ProducerOptions{DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: 2000,
			CompressionType: compression, SendTimeout: -1}, event("t", "c", "", `{"id":100,"v":"`+longText+`"}`))
	}()
	return done
}

func (r *rig) entries(topic string) int {
	var stats struct{ NumberOfEntries int }
	r.admin(http.MethodGet, topic, "/internalStats", nil, &stats)
	return stats.NumberOfEntries
}

// publishFirstChunk returns once an empty topic holds one chunk. The rest follows on finish.
func (r *rig) publishFirstChunk(topic string, compression pulsar.CompressionType) (finish func()) {
	var sends atomic.Int32
	var released atomic.Bool
	published := r.publishInChunks(topic, compression, func(frame faultproxy.Frame) bool {
		return frame.Type == faultproxy.Send && sends.Add(1) > 1 && !released.Load()
	})
	r.eventually("the first chunk is stored", func() bool { return r.entries(topic) == 1 })
	return func() { released.Store(true); <-published }
}

// Messages that arrive between the chunks of another must not take them along when they are acknowledged.
func TestRestartBetweenTheChunksOfAMessage(t *testing.T) {
	for name, compression := range compressions {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			finish := r.publishFirstChunk(topic, compression)
			r.publish(topic, unbatched, inserts("t", 1, 17)...)

			// The first commit waits until the consumer has been replaced by one with a larger queue, and
			// is acknowledged while that one is still asking about the chunk.
			var looks atomic.Int32
			replaced := make(chan struct{})
			admin, err := faultproxy.HTTP(r.AdminURL, func(request faultproxy.Request) faultproxy.Verdict {
				if !request.After && strings.HasSuffix(request.Path, "/t/internalStats") && looks.Add(1) == 5 {
					close(replaced)
					time.Sleep(time.Second)
				}
				return faultproxy.Forward
			})
			r.must(err)
			defer admin.Close()
			r.starrocks.SetHook(func(call standin.Call) standin.Action {
				if call.Op == standin.OpCommit {
					<-replaced
				}
				return standin.Action{}
			})
			r.Servers = new(*r.Servers)
			r.AdminURL = admin.URL()
			r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: "flush: {rows: 16}"})
			r.catchUp().want(0, "messages=17")
			r.equal("backlog", 18, r.backlog(topic, "starrocks"))

			finish()
			r.catchUp().want(0, "messages=1 ")
			r.equal("ids", append(ids(1, 17), "100"), r.column("t", "id"))
			r.equal("the long text", longText, r.table("t")[17]["v"])
			r.equal("backlog", 0, r.backlog(topic, "starrocks"))
		})
	}
}

func TestLastChunkSentTwice(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	var receipts atomic.Int32
	<-r.publishInChunks(topic, pulsar.NoCompression, func(frame faultproxy.Frame) bool {
		return frame.Type == faultproxy.SendReceipt && receipts.Add(1) == 4
	})
	if entries := r.entries(topic); entries < 5 {
		t.Fatalf("%d entries, so no chunk was sent twice", entries)
	}
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0, "messages=1 ")
	r.publish(topic, unbatched, inserts("t", 101, 102)...)
	r.catchUp().want(0, "messages=2 ")
	r.equal("ids", ids(100, 102), r.column("t", "id"))
}

func TestMessageWhoseFirstChunkWasSkippedIsALoss(t *testing.T) {
	for name, compression := range compressions {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
			r.catchUp().want(0)
			<-r.publishInChunks(topic, compression, func(faultproxy.Frame) bool { return false })
			r.publish(topic, unbatched, inserts("t", 1, 1)...)
			r.admin(http.MethodPost, topic, "/subscription/sidereal-job-starrocks/skip/1", nil, nil)
			r.catchUp().want(1, "dropped unread messages")
			r.catchUp("--accept-loss").want(0)
			r.catchUp().want(0)
			r.equal("ids", ids(1, 1), r.column("t", "id"))
		})
	}
}

func TestBoundedRunSaysThatItWaitsForAChunk(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	finish := r.publishFirstChunk(topic, pulsar.ZSTD)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	run := r.catchUp().logs("ends in a chunked message that is incomplete")
	finish()
	run.want(0)
	r.catchUp().want(0)
	r.equal("ids", []string{"100"}, r.column("t", "id"))
}
