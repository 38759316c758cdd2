//go:build interop

package flinkjobs

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

const (
	trafficPartitions = 2
	// trafficBatch is the most messages in an entry.
	trafficBatch = 4
)

// traffic writes the topics of the guide's job, and is the model of its tables.
type traffic struct {
	*rig
	// writing is held by the producer for each round, and by whoever pauses it.
	writing sync.Mutex
	shop    *shop
	clicks  int
}

func (r *rig) startTraffic(batches bool) *traffic {
	tr := &traffic{rig: r, shop: newShop()}
	producers := map[string]pulsar.Producer{}
	for _, topic := range []string{"orders", "clicks"} {
		r.createTopic(topic, trafficPartitions)
		producer, err := r.client.CreateProducer(pulsar.ProducerOptions{
			Topic: r.topicName(topic), DisableBatching: !batches, BatchingMaxPublishDelay: time.Hour,
		})
		r.must(err)
		r.Cleanup(producer.Close)
		producers[topic] = producer
	}
	var running sync.WaitGroup
	running.Go(func() {
		for r.Context().Err() == nil {
			tr.writing.Lock()
			// Orders soon change no more, so that no later change makes up for a lost one.
			tr.shop.oldest += trafficBatch
			r.send(producers["orders"], tr.shop.changes(trafficBatch))
			r.send(producers["clicks"], tr.moreClicks())
			tr.writing.Unlock()
			time.Sleep(50 * time.Millisecond)
		}
	})
	r.Cleanup(running.Wait)
	return tr
}

func (tr *traffic) moreClicks() (messages []message) {
	for range trafficBatch {
		tr.clicks++
		messages = append(messages, message{Key: fmt.Sprint(tr.clicks), Payload: fmt.Appendf(nil, `{"id":%d,"page":"/%[1]d"}`, tr.clicks)})
	}
	return messages
}

// settle lets a loader get as far as the producer is now, and then pauses that until the tables equal the model.
// It returns how many clicks are there twice.
func (tr *traffic) settle(until func(check func() error), read func(table string) []row, database string) (repeats int) {
	tr.Helper()
	tr.writing.Lock()
	published := tr.clicks
	tr.writing.Unlock()
	until(func() error {
		if loaded := len(distinct(read(database + ".clicks"))); loaded <= published {
			return fmt.Errorf("%s.clicks has %d rows, want more than %d", database, loaded, published)
		}
		return nil
	})

	tr.writing.Lock()
	defer tr.writing.Unlock()
	until(func() (err error) {
		repeats, err = tr.compare(read, database)
		return err
	})
	return repeats
}

// compare wants the producer paused.
func (tr *traffic) compare(read func(table string) []row, database string) (repeats int, err error) {
	var orders, clicks []row
	for _, o := range tr.shop.orders {
		if o.paid {
			orders = append(orders, row{"id": fmt.Sprint(o.id), "customer": customerName(o.customer), "total": money(o.cents)})
		}
	}
	for id := 1; id <= tr.clicks; id++ {
		clicks = append(clicks, row{"id": fmt.Sprint(id), "page": fmt.Sprint("/", id)})
	}
	loaded := read(database + ".clicks")
	return len(loaded) - len(clicks), errors.Join(
		difference(database+".paid_orders", orders, read(database+".paid_orders")), difference(database+".clicks", clicks, distinct(loaded)))
}

// distinct drops repeated rows.
func distinct(rows []row) []row {
	seen := map[string]bool{}
	return slices.DeleteFunc(rows, func(values row) bool {
		line := fmt.Sprintf("%q", values)
		repeated := seen[line]
		seen[line] = true
		return repeated
	})
}
