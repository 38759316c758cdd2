//go:build interop

package flinkjobs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed"
)

// spending is the aggregate of testdata/aggregate/flink.sql.
func (s *shop) spending() (rows []row) {
	totals := map[int][]int{}
	for _, o := range s.orders {
		if o.paid {
			totals[o.customer] = append(totals[o.customer], o.cents)
		}
	}
	for customer, cents := range totals {
		sum := 0
		for _, total := range cents {
			sum += total
		}
		rows = append(rows, row{"customer": customerName(customer), "orders": fmt.Sprint(len(cents)), "spent": money(sum)})
	}
	return rows
}

func TestLoadsTheChangelogOfFlinksAggregate(t *testing.T) {
	r, model := newFlinkRig(t), newShop()
	for topic, partitions := range map[string]int{"orders": 2, "unpartitioned": 0, "upserts": 3, "hashed": 3, "scattered": 3} {
		r.createTopic(topic, partitions)
	}
	for _, name := range []string{"unpartitioned.yaml", "partitioned.sql"} {
		r.write(name, r.testdata("aggregate/"+name))
	}
	tables := []string{"shop.unpartitioned", "shop.hashed", "shop.upserts"}
	compare := func(read func(table string) []row) (err error) {
		for _, table := range tables {
			err = errors.Join(err, difference(table, model.spending(), read(table)))
		}
		return err
	}

	loader := r.start(testbed.Binary(t), "run", ".")
	job := r.submit(r.testdata("aggregate/flink.sql"), "")
	vanished := 0
	for range 4 {
		before := model.spending()
		r.publish("orders", model.changes(300))
		loader.until(func() error {
			_, err := job.Finished(t.Context())
			r.must(err)
			return compare(r.stored)
		})
		for _, group := range before {
			if !slices.ContainsFunc(model.spending(), func(now row) bool { return now["customer"] == group["customer"] }) {
				vanished++
			}
		}
	}
	if vanished < 10 {
		t.Errorf("only %d groups vanished after they were loaded", vanished)
	}

	_, err := job.Stop(t.Context())
	r.must(err)
	loader.stop()
	r.sidereal("run", "--until-caught-up", ".")
	r.must(errors.Join(compare(r.stored), compare(r.scan)))

	for topic, want := range map[string]bool{"upserts": false, "hashed": false, "scattered": true} {
		if used, scattered := r.spreadOfKeys(topic, 3); used != 3 || scattered != want {
			t.Errorf("%s uses %d partitions, and has a key in several: %t; want 3 and %t", topic, used, scattered, want)
		}
	}
}

// docs/flink-handover.md warns of this.
func TestFlinksUpsertSinkFailsOnADelete(t *testing.T) {
	r := newFlinkRig(t)
	r.createTopic("upserts", 0)
	job := r.submit(`
		CREATE TABLE upserts (word STRING, n BIGINT, PRIMARY KEY (word) NOT ENFORCED) WITH (
			'connector' = 'upsert-pulsar', 'service-url' = '${PULSAR_URL}',
			'topics' = 'persistent://${NAMESPACE}/upserts', 'key.format' = 'json', 'value.format' = 'json');
		INSERT INTO upserts SELECT word, COUNT(*) FROM (VALUES ('a'), ('a')) AS words (word) GROUP BY word HAVING COUNT(*) < 2;`, "")
	if err := job.Await(t.Context()); err == nil || !strings.Contains(err.Error(), "Message should be provided") {
		t.Errorf("got %v, want the connector's refusal of a null value", err)
	}
}

// spreadOfKeys counts a topic's partitions that have messages, and reports whether any key is in more than one.
func (r *rig) spreadOfKeys(topic string, partitions int) (used int, scattered bool) {
	homes := map[string]int{}
	for partition := range partitions {
		reader, err := r.client.CreateReader(pulsar.ReaderOptions{
			Topic: fmt.Sprintf("%s-partition-%d", r.topicName(topic), partition), StartMessageID: pulsar.EarliestMessageID(),
		})
		r.must(err)
		if reader.HasNext() {
			used++
		}
		for reader.HasNext() {
			next, err := reader.Next(r.Context())
			r.must(err)
			home, seen := homes[next.Key()]
			scattered = scattered || seen && home != partition
			homes[next.Key()] = partition
		}
		reader.Close()
	}
	return used, scattered
}
