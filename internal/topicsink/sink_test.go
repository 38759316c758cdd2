package topicsink_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/encode"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/survey"
	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/topicsink"
)

type rig struct {
	*testing.T
	*testbed.Servers
	topic  string
	config topicsink.Config
	tries  int
}

func newRig(t *testing.T, partitions int, format string) *rig {
	t.Parallel()
	r := &rig{T: t, Servers: testbed.Shared(t)}
	namespace, err := r.NewNamespace(t.Context())
	laketest.Must(t, err)
	r.topic = "persistent://" + namespace + "/out"
	laketest.Must(t, r.CreateTopic(t.Context(), r.topic, partitions))
	r.config = topicsink.Config{
		PublisherConfig: ingest.PublisherConfig{URL: r.PulsarURL, Job: "job", Logger: slog.New(slog.DiscardHandler)},
		Topics:          []string{r.topic}, Value: encode.Config{Name: format},
	}
	return r
}

func (r *rig) upserts() *rig {
	r.config.Upsert, r.config.HashKeys, r.config.Key = true, true, &topicsink.Key{Config: encode.Config{Name: "csv"}}
	return r
}

func (r *rig) sink() cdc.Sink {
	sink, err := topicsink.New(r.config)
	laketest.Must(r, err)
	r.Cleanup(func() { _ = sink.Close() })
	return sink
}

// batch takes changes as in +I 1 a, of a table of an id and a text.
func (r *rig) batch(lines ...string) *cdc.Batch {
	table := laketest.Shape(r, "id INT, v STRING NOT NULL")
	var rows []string
	var kinds []cdc.Kind
	for _, line := range lines {
		parts := strings.SplitN(line, " ", 3)
		kinds = append(kinds, cdc.Kind(slices.Index([]string{"+I", "-U", "+U", "-D", "-T"}, parts[0])))
		if len(parts) == 2 {
			rows = append(rows, fmt.Sprintf(`{"id":%s}`, parts[1]))
		} else {
			rows = append(rows, fmt.Sprintf(`{"id":%s,"v":%q}`, parts[1], parts[2]))
		}
	}
	changes := laketest.Inserts(table, 0, laketest.Record(r, table, rows...))
	changes.Kinds = kinds
	r.tries++
	return &cdc.Batch{ID: fmt.Sprint(r.tries), Tables: []*cdc.Changes{changes}}
}

func prepare(ctx context.Context, sink cdc.Sink, batch *cdc.Batch) error {
	_, err := sink.Prepare(ctx, batch)
	return err
}

// read returns a partition's messages as key=value.
func (r *rig) read(suffix string) (lines []string) {
	client, err := r.Client()
	laketest.Must(r, err)
	defer client.Close()
	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: r.topic + suffix, StartMessageID: pulsar.EarliestMessageID()})
	laketest.Must(r, err)
	for reader.HasNext() {
		m, err := reader.Next(r.Context())
		laketest.Must(r, err)
		key, _ := base64.StdEncoding.DecodeString(m.Key())
		if m.IsNullValue() {
			lines = append(lines, string(key)+" deleted")
		} else {
			lines = append(lines, fmt.Sprintf("%s=%s", key, m.Payload()))
		}
	}
	return lines
}

func (r *rig) wantMessages(want ...string) {
	r.Helper()
	if got := r.read(""); !slices.Equal(got, want) {
		r.Fatalf("the topic has %.300q, want %.300q", got, want)
	}
}

func TestAnUpdateThatChangesItsKeyLeavesATombstone(t *testing.T) {
	r := newRig(t, 0, "raw").upserts()
	laketest.Must(t, prepare(t.Context(), r.sink(), r.batch("+I 1 a", "-U 1 a", "+U 1 b", "-U 1 b", "+U 2 b", "-D 2", "-U 3 filtered")))
	r.wantMessages("1=a", "1=b", "1 deleted", "2=b", "2 deleted", "3 deleted")
}

func TestABadChangeKeepsItsWholeBatchBack(t *testing.T) {
	r := newRig(t, 0, "debezium-json")
	changelog := r.sink()
	r.config.Job, r.config.Value.Name = "inserts", "raw"
	r.config.Key = &topicsink.Key{Config: encode.Config{Name: "raw"}}
	inserts := r.sink()
	r.config.Job = "upserts"
	upserts := r.upserts().sink()
	partial := r.batch("+I 1 a", "+U 1")
	partial.Tables[0].Partials = []cdc.Partial{{Row: 1, Unchanged: []int{1}, From: -1}}
	for _, c := range []struct {
		sink  cdc.Sink
		batch *cdc.Batch
		want  string
	}{
		{changelog, partial, "as unchanged"},
		{upserts, partial, "as unchanged"},
		{changelog, r.batch("+I 1 a", "-D 1"), "holds only its key"},
		{changelog, r.batch("+I 1 a", "-T null"), "truncation"},
		{changelog, r.batch("+I 1 a", "+I 2 "+strings.Repeat("x", 5<<20)), "the broker's limit of 5242880"},
		{inserts, r.batch("+I 1 a", "+U 1 b"), "has only inserts"},
		{inserts, r.batch("+I 1 a", "+I null b"), "the message key is NULL"},
		{upserts, r.batch("+I 1 a", "+I 2 "), "take it for a delete"},
	} {
		err := prepare(t.Context(), c.sink, c.batch)
		if blame, is := errors.AsType[*cdc.MessageError](err); !is || blame.Position.Entry != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want the second message blamed for %q", err, c.want)
		}
	}
	r.wantMessages()
	largest := strings.Repeat("x", 5<<20-50<<10)
	laketest.Must(t, prepare(t.Context(), upserts, r.batch("+I 1 a", "+I 2 "+largest)))
	r.wantMessages("1=a", "2="+largest)
}

func TestAnEmptyKeyIsNeverSentAsNone(t *testing.T) {
	r := newRig(t, 0, "json").upserts()
	batch := r.batch("+I 1 a", "-D 2 ")
	batch.Tables[0].Table.Key = []int{1}
	laketest.Must(t, prepare(t.Context(), r.sink(), batch))
	r.config.Job, r.config.Key = "raw", &topicsink.Key{Config: encode.Config{Name: "raw"}}
	if err := prepare(t.Context(), r.sink(), batch); !errors.As(err, new(*cdc.MessageError)) || !strings.Contains(err.Error(), "NULL or empty") {
		t.Error("an empty raw key gave", err)
	}
	r.wantMessages(`a={"id":1}`, `"" deleted`)
}

// The client cannot set the mark, so ingest does that behind its back.
func TestKeysAreMarkedAsBase64InEveryKindOfEntry(t *testing.T) {
	r := newRig(t, 0, "raw").upserts()
	var want []string
	for _, r.config.Compression = range ingest.Compressions {
		for _, r.config.Unbatched = range []bool{false, true} {
			r.config.Job += "-"
			laketest.Must(t, prepare(t.Context(), r.sink(), r.batch("+I 1 a", "-D 2", "+I 3 c")))
			want = append(want, `"MQ==" true "a" false`, `"Mg==" true "" true`, `"Mw==" true "c" false`)
		}
	}
	source, err := ingest.NewPulsar(ingest.PulsarConfig{
		URL: r.PulsarURL, AdminURL: r.AdminURL, Topics: []string{r.topic}, Job: "reader", Envelopes: true, QueueBytes: 8 << 20, Logger: r.config.Logger,
	})
	laketest.Must(t, err)
	defer source.Close()
	groups, err := source.Discover(t.Context(), subscriber{})
	laketest.Must(t, err)
	start, end, err := source.Bounds(t.Context(), groups[0][0])
	laketest.Must(t, err)
	reader := source.NewReader()
	defer reader.Close()
	laketest.Must(t, reader.Add(t.Context(), cdc.Range{Partition: groups[0][0], After: start, Until: &end}))
	for i := range want {
		m, err := reader.Next(t.Context(), nil)
		laketest.Must(t, err)
		if got := fmt.Sprintf("%q %t %q %t", m.Envelope.Key, m.Envelope.KeyIsBase64, m.Value, m.Envelope.NullPayload); got != want[i] {
			t.Errorf("message %d has the key, mark, value and null %s, want %s", i, got, want[i])
		}
	}
}

type subscriber struct{ survey.AnyIdentity }

func (subscriber) ID() string { return "test" }
func (subscriber) Share(_ context.Context, topic []*cdc.Partition) ([]*cdc.Partition, error) {
	return topic, nil
}

func TestTheBrokerIsAskedForTheNamedListener(t *testing.T) {
	r := newRig(t, 0, "json")
	r.config.Security.ListenerName = "elsewhere"
	if err := r.sink().Open(t.Context(), nil, nil); !fault.IsPassing(err) || !strings.Contains(err.Error(), `no listener "elsewhere"`) {
		t.Error("got", err)
	}
}

func TestATopicsOwnLimitStopsTheJob(t *testing.T) {
	r := newRig(t, 0, "raw").upserts()
	laketest.Must(t, r.Admin(t.Context(), http.MethodPost, "persistent/"+strings.TrimPrefix(r.topic, "persistent://")+"/maxMessageSize", 1000, nil))
	sink := r.sink()
	var err error
	for err == nil { // until the policy has reached the topic
		err = prepare(t.Context(), sink, r.batch("+I 1 "+strings.Repeat("x", 2000)))
	}
	laketest.WantSetup(t, err, "raise the topic's own limit")
}

func TestOnlyAConfirmedOwnerWritesAndOneAtATime(t *testing.T) {
	r := newRig(t, 0, "raw").upserts()
	first, second := r.sink(), r.sink()
	term, endTerm := context.WithCancel(t.Context())
	defer endTerm()
	laketest.Must(t, prepare(term, first, r.batch("+I 1 first")))
	if err := prepare(t.Context(), second, r.batch("+I 1 early")); !fault.IsPassing(err) || !strings.Contains(err.Error(), "still has the producer sidereal-job") {
		t.Fatal("a second owner got", err)
	}
	endTerm()
	errDeposed := errors.New("deposed")
	untilFree := func(sink cdc.Sink, batch *cdc.Batch) (err error) {
		for err = prepare(t.Context(), sink, batch); fault.IsPassing(err); {
			err = prepare(t.Context(), sink, batch)
		}
		return err
	}
	stale := r.batch("+I 1 stale")
	stale.Confirm = func(context.Context) error { return errDeposed }
	for range 2 { // nor does it keep what it has opened
		if err := untilFree(first, stale); !errors.Is(err, errDeposed) {
			t.Fatal("a replaced owner got", err)
		}
	}
	laketest.Must(t, untilFree(second, r.batch("+I 1 second")))
	r.wantMessages("1=first", "1=second")
}

func TestARetryGoesOnFromTheWindowThatFailed(t *testing.T) {
	r := newRig(t, 0, "raw").upserts()
	var cut atomic.Bool
	proxy, err := faultproxy.Pulsar(r.PulsarURL, func(frame faultproxy.Frame) faultproxy.Verdict {
		if frame.Type == faultproxy.SendReceipt && strings.Contains(string(frame.Payload), "<2500>") && cut.CompareAndSwap(false, true) {
			return faultproxy.Cut
		}
		return faultproxy.Forward
	})
	laketest.Must(t, err)
	defer proxy.Close()
	r.config.URL = proxy.URL()
	var lines, want []string
	for i := range ingest.MaxSent + 600 {
		lines, want = append(lines, fmt.Sprintf("+U %d <%d>", i%7, i)), append(want, fmt.Sprintf("%d=<%d>", i%7, i))
	}
	sink, batch := r.sink(), r.batch(lines...)
	for err = prepare(t.Context(), sink, batch); fault.IsPassing(err); {
		err = prepare(t.Context(), sink, batch)
	}
	laketest.Must(t, err)
	r.wantMessages(slices.Concat(want, want[ingest.MaxSent:])...)
}

func TestRoundRobinKeepsTheChangesOfARowTogether(t *testing.T) {
	r := newRig(t, 3, "maxwell-json")
	var lines []string
	for i := range 2400 {
		lines = append(lines, fmt.Sprintf("%s %d a", []string{"+I", "-D"}[i/30%2], i%30))
	}
	laketest.Must(t, prepare(t.Context(), r.sink(), r.batch(lines...)))
	homes := map[string]int{}
	for partition := range 3 {
		messages := r.read(fmt.Sprint("-partition-", partition))
		for _, line := range messages {
			id, _, _ := strings.Cut(line, ",")
			if home, has := homes[id]; has && home != partition {
				t.Fatalf("%s is on partitions %d and %d", id, home, partition)
			}
			homes[id] = partition
		}
		if len(messages) == 0 {
			t.Errorf("partition %d has nothing", partition)
		}
	}
	if len(homes) != 30 {
		t.Errorf("%d rows of 30 have come", len(homes))
	}
}

func TestTablesNeverShareATopicUnasked(t *testing.T) {
	r := newRig(t, 0, "json")
	sink, other := r.sink(), r.batch("+I 2 b")
	laketest.Must(t, prepare(t.Context(), sink, r.batch("+I 1 a")))
	other.Tables[0].Table.Name = "../other"
	laketest.WantSetup(t, prepare(t.Context(), sink, other), "would both be written to", "{table}")
	r.config.Topics = []string{r.topic + ".{table}"}
	laketest.WantSetup(t, prepare(t.Context(), r.sink(), other), "cannot be part of a topic's")
	r.config.Topics = []string{"persistent://public/missing/out"}
	laketest.WantSetup(t, r.sink().Open(t.Context(), nil, nil), "does not exist")
}
