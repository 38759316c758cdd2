package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed/standin"
)

// busy is a source whose first keys change all the time, the next now and then, and the last never.
type busy struct {
	*rig
	producer pulsar.Producer
	random   *rand.Rand
	rows     map[int]string
	warm     int
	sent     atomic.Int64
}

const (
	hotKeys    = 5
	quietKey   = 1_000_000
	busyTables = `{match: t, primary_key: [id], columns: "id INT, v STRING, big STRING"}, {match: log, primary_key: [], columns: "id INT, v STRING"}`
)

func (b *busy) send(key int, m message) {
	m.Key = strconv.Itoa(key)
	b.sent.Add(1)
	b.producer.SendAsync(context.Background(), &m, func(_ pulsar.MessageID, _ *message, err error) {
		if err != nil {
			b.Errorf("publish: %v", err)
		}
	})
}

// change toggles a value, with or without the large one, or deletes the row, or inserts it again.
func (b *busy) change(key int) {
	old, exists := b.rows[key]
	v, big := map[string]string{"on": "off", "off": "on", "": "on"}[old], fmt.Sprint("big", b.random.IntN(3))
	switch choice := b.random.IntN(6); {
	case !exists:
		b.send(key, event("t", "c", "", fmt.Sprintf(`{"id":%d,"v":%q,"big":%q}`, key, v, big)))
	case choice == 0:
		b.send(key, event("t", "d", fmt.Sprintf(`{"id":%d}`, key), ""))
		b.send(key, event("log", "c", "", fmt.Sprintf(`{"id":%d,"v":%q}`, key, old)))
		delete(b.rows, key)
		return
	case choice < 3:
		big = "__debezium_unavailable_value"
		fallthrough
	default:
		b.send(key, event("t", "u", fmt.Sprintf(`{"id":%d}`, key), fmt.Sprintf(`{"id":%d,"v":%q,"big":%q}`, key, v, big)))
	}
	b.rows[key] = v
}

// keepChanging makes so many changes every 10 ms until the test ends.
func (b *busy) keepChanging(changes int) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
			for range changes / 2 {
				b.change(b.random.IntN(hotKeys))
				b.change(b.random.IntN(b.warm))
			}
		}
	})
	b.Cleanup(func() {
		stopped.Store(true)
		writer.Wait()
		b.must(b.producer.FlushWithCtx(context.Background()))
	})
}

// verifyBusyPipeline compares two running pipelines of one topic, first as they are, and then with a wrong row. With
// outages, it also does so while either is stopped.
func verifyBusyPipeline(t *testing.T, warm, changes, rounds int, outages bool) {
	b := &busy{rig: newRig(t, standin.Options{BEs: 2}), random: rand.New(rand.NewPCG(3, 4)), rows: map[int]string{}, warm: warm}
	topic := b.topic("busy", 2)
	b.configure(pipeline{topics: []string{topic}, tables: busyTables, starrocks: "flush: {interval: 200ms}", lake: "flush: {interval: 1500ms}"})
	text, err := os.ReadFile(b.config)
	b.must(err)
	shadow := filepath.Join(filepath.Dir(b.config), "shadow.yaml")
	own, _, _ := strings.Cut(string(text), "  lake:")
	b.must(os.WriteFile(shadow, []byte(strings.NewReplacer("database: db", "database: shadow", "200ms", "700ms").Replace(own)), 0o600))
	b.producer, err = b.client.CreateProducer(pulsar.ProducerOptions{Topic: topic})
	b.must(err)
	b.send(quietKey, event("t", "c", "", fmt.Sprintf(`{"id":%d,"v":"on","big":"big"}`, quietKey)))
	b.send(0, inserts("log", 1, 1)[0])
	for key := range warm {
		b.change(key)
	}
	b.must(b.producer.FlushWithCtx(context.Background()))
	first := b.sidereal("run", "--until-caught-up", shadow)
	b.catchUp().want(0)
	first.want(0)
	main, second := b.daemon(), b.sidereal("run", shadow)
	b.keepChanging(changes)

	references := [][]string{{"mirror", "t"}, {"topic"}, {shadow}, {"starrocks:shadow", "--subscription", "sidereal-shadow-starrocks", "--lag", "0s"}}
	if outages {
		references = append(references, []string{"starrocks:shadow", "--lag", "20s"})
	}
	want := func(when string, references [][]string, planted []string, flags ...string) {
		var runs []*process
		for _, against := range references {
			runs = append(runs, b.order("verify", slices.Concat([]string{"--json", "--against"}, against, flags)...))
		}
		for i, run := range runs {
			results := run.results(len(planted))
			r := results["t"]
			t.Logf("%s, against %s: %d rows, %d equal, %d still changing, %d changes in flight", when, filepath.Base(references[i][0]), r.Rows, r.Equal, r.Changing, r.InFlight)
			b.equal("the differences", planted, differences(r))
			if log := results["log"]; r.Equal == 0 || log != nil && (log.Status != "equal" || log.Equal == 0) {
				t.Errorf("nothing is compared, or the table without a key is not equal: %+v", log)
			}
		}
	}
	for range rounds {
		want("correct", references, nil)
	}
	b.exec(fmt.Sprintf("INSERT INTO db.t VALUES (%d, 'bent', 'big')", quietKey))
	planted := []string{fmt.Sprintf(`different id=%d: v is "bent", not "on"`, quietKey)}
	want("with a wrong row", references, planted)
	if outages {
		second.kill()
		want("with the shadow killed", references[2:4], planted, "--wait", "2s")
		second = b.sidereal("run", shadow)
		b.order("pause", "--sink", "starrocks").want(0)
		want("with StarRocks behind", references[:4], planted, "--wait", "2s")
		b.order("resume", "--sink", "starrocks").want(0)
		b.order("pause", "--sink", "lake").want(0)
		want("with the lake behind", references[:1], planted, "--wait", "2s")
		b.equal("the repair", int64(1), b.verified(0, "t", "--repair", "--wait", "2s")["t"].Repair.Mended)
		b.order("resume", "--sink", "lake").want(0)
		want("repaired", references[:4], nil)
	}
	t.Logf("%d messages", b.sent.Load())
	main.stop()
	second.kill()
}

func TestVerifyRaisesNoAlarmOnABusyPipeline(t *testing.T) { verifyBusyPipeline(t, 300, 2, 0, false) }
