package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/standin"
)

func TestAJobGoesOnFromAnothersSubscriptionAndIsRewoundToIt(t *testing.T) {
	r := newRig(t, standin.Options{})
	const name = "flink orders"
	topic := r.topic("t", 0)
	r.publish(topic, unbatched, inserts("t", 1, 2)...)
	r.admin(http.MethodPut, topic, "/unload", nil, nil) // the subscription will stand at the end of a ledger
	r.publish(topic, oneBatch, inserts("t", 3, 5)...)
	r.configure(pipeline{source: "topics: [" + topic + "]\n    start: subscription:" + name, tables: keyless, starrocks: quick})
	r.catchUp().want(2, `has the name "flink orders"`, "otherwise: earliest")

	consumer, err := r.client.Subscribe(pulsar.ConsumerOptions{
		Topic: topic, SubscriptionName: name, SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest, AckWithResponse: true,
	})
	r.must(err)
	defer consumer.Close()
	for range 3 { // the last is the first of its batch
		received, err := consumer.Receive(r.Context())
		r.must(err)
		r.must(consumer.Ack(received))
	}
	standing := func() string {
		var stats struct {
			Cursors map[string]struct{ MarkDeletePosition string }
		}
		r.admin(http.MethodGet, topic, "/internalStats", nil, &stats)
		return stats.Cursors[url.QueryEscape(name)].MarkDeletePosition
	}
	before := standing()
	r.catchUp().want(0, "going on from another's subscription")
	r.awaitIDs("t", ids(3, 5))

	r.order("rewind", "--to", "subscription:other", "--yes").prints(1, `has the name "other"`)
	r.order("rewind", "--to", "subscription:"+name, "--yes").want(0)
	r.catchUp().want(0)
	r.awaitIDs("t", slices.Concat(ids(3, 5), ids(3, 5)))
	if after := standing(); after != before || after == "" {
		t.Errorf("the other subscription was at %q, and is at %q", before, after)
	}
}

func TestAJobWaitsForItsStopAndReadsNoFurther(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	ledger := r.publish(topic, unbatched, inserts("t", 1, 1)...)[0].LedgerID()
	stopAt := func(stop string) {
		r.configure(pipeline{source: fmt.Sprintf("topics: [%s]\n    stop: %q", topic, stop), tables: keyless, starrocks: quick})
	}
	stopAt(fmt.Sprint(ledger, ":3"))
	run := r.daemon()
	r.awaitIDs("t", ids(1, 1))
	r.publish(topic, unbatched, inserts("t", 2, 5)...)
	run.want(0)
	r.daemon().want(0)
	r.equal("ids at the stop", ids(1, 3), r.column("t", "id"))
	r.equal("backlog", 2, r.backlog(topic, "starrocks"))

	// A time that has passed ends the job also where no later message comes.
	silent := r.topic("silent", 0)
	r.configure(pipeline{source: fmt.Sprintf("topics: [%s, %s]\n    stop: %s", topic, silent, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)), tables: keyless, starrocks: quick})
	r.daemon().want(0)
	r.equal("ids after an earlier stop", ids(1, 3), r.column("t", "id"))
	stopAt("latest")
	r.daemon().want(0)
	r.equal("ids at the end", ids(1, 5), r.column("t", "id"))
}

func TestADeadLetterKeepsItsKeyAndMetadata(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.publish(topic, pulsar.ProducerOptions{Name: "maker"}, message{Key: "YWJj", Payload: []byte(`{"total":1.25}`), SequenceID: new(int64(7))})
	r.config = filepath.Join(filepath.Dir(r.config), "job.sql")
	job := fmt.Sprintf(`SET 'sidereal.source.pulsar.admin_url' = '%s';
		CREATE TABLE s (k STRING, total DECIMAL(3, 1), producer_name STRING METADATA, sequenceId BIGINT METADATA) WITH ('connector' = 'pulsar', 'service-url' = '%s',
			'topics' = '%s', 'key.format' = 'raw', 'key.fields' = 'k', 'format' = 'json', 'json.ignore-parse-errors' = 'true');
		CREATE TABLE p (k STRING, total DECIMAL(3, 1), maker STRING, n BIGINT) WITH ('connector' = 'print');
		INSERT INTO p SELECT * FROM s;`, r.AdminURL, r.pulsarURL, topic)
	r.must(os.WriteFile(r.config, []byte(job), 0o600))
	r.catchUp().want(0, "set aside as a dead letter", "flink-lossy")

	r.must(os.WriteFile(r.config, []byte("SET 'sidereal.source.values' = 'flink-lossy';"+job), 0o600))
	r.sidereal("dlq", "retry", r.config, "--all", "--force").prints(0, "+I[YWJj, 1.3, maker, 7]")
}
