package offload_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/faultproxy"
	"sidereal/lakehouse"
	"sidereal/offload"
)

func TestRepeatedBatchWritesNothing(t *testing.T) {
	root := t.TempDir()
	warehouse := laketest.Open(t, lakehouse.Config{URL: root})
	sink := changelogSink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 5)))
	files := filesUnder(t, root)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 5)))
	laketest.Must(t, laketest.Prepare(t, changelogSink(t, warehouse), entries(t, 2, 4)))
	wantEqual(t, filesUnder(t, root), files)
}

func TestOverlapAcrossRecordsOfALargeBatch(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	sink := changelogSink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 5000)))
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 20_000)))
	wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, "id = _cdc_entry"), span(0, 20_000))
}

// randomMessages interleaves partitions, one of them under two identities, with batched entries,
// ledgers that roll over, and messages of several changes.
func randomMessages(random *rand.Rand, count int) [][]cdc.Origin {
	partitions := []*cdc.Partition{{Name: "a", Identity: "old"}, {Name: "a", Identity: "new"}, {Name: "b\xff"}}
	positions := make([]cdc.Position, len(partitions))
	messages := make([][]cdc.Origin, count)
	for i := range messages {
		p := random.IntN(len(partitions))
		switch at := &positions[p]; random.IntN(6) {
		case 0:
			*at = cdc.Position{Ledger: at.Ledger + 3}
		case 1, 2:
			at.Index++
		default:
			*at = cdc.Position{Ledger: at.Ledger, Entry: at.Entry + 1}
		}
		for ordinal := range 1 + random.Int32N(2) {
			messages[i] = append(messages[i], cdc.Origin{Partition: partitions[p], Position: positions[p], Ordinal: ordinal})
		}
	}
	return messages
}

func TestWritersThatRepeatAndOvertakeStoreEachRowOnce(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		random := rand.New(rand.NewPCG(1, 2))
		var origins []cdc.Origin
		starts := []int64{0}
		for _, message := range randomMessages(random, 150) {
			origins = append(origins, message...)
			starts = append(starts, int64(len(origins)))
		}
		warehouse := laketest.Open(t, config)
		sinks := []cdc.Sink{changelogSink(t, warehouse), laketest.Sink(t, warehouse), laketest.Sink(t, warehouse)}
		for done, last := 0, len(starts)-1; done < last; {
			from := max(done-random.IntN(6), 0)
			to := min(from+1+random.IntN(8), last)
			changes := entries(t, starts[from], starts[to])
			changes.Origins = origins[starts[from]:starts[to]]
			writer := random.IntN(len(sinks))
			if random.IntN(10) == 0 {
				sinks[writer] = changelogSink(t, warehouse)
			}
			laketest.Must(t, laketest.Prepare(t, sinks[writer], changes))
			done = max(done, to)
		}
		wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), span(0, int64(len(origins))))

		want := map[string]offload.Segment{}
		for _, o := range origins {
			name := strings.ToValidUTF8(o.Partition.Name, "\uFFFD")
			key := fmt.Sprint(name, o.Partition.Identity, o.Position.Ledger)
			segment, seen := want[key]
			if !seen {
				segment = offload.Segment{
					Table: ordersChangelog, Partition: name, Identity: o.Partition.Identity, Ledger: o.Position.Ledger, FirstEntry: o.Position.Entry,
				}
			}
			segment.LastEntry, segment.Rows = o.Position.Entry, segment.Rows+1
			want[key] = segment
		}
		segments, err := offload.Segments(t.Context(), warehouse, laketest.Database)
		laketest.Must(t, err)
		got := map[string]offload.Segment{}
		for _, s := range segments {
			got[fmt.Sprint(s.Partition, s.Identity, s.Ledger)] = s
		}
		wantEqual(t, len(segments), len(want))
		wantEqual(t, got, want)
	})
}

func TestRacingWritersStoreEachRowOnce(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		const rows = 36
		warehouse := laketest.Open(t, config)
		shared := changelogSink(t, warehouse)
		sinks := []cdc.Sink{shared, shared, changelogSink(t, warehouse), laketest.Sink(t, warehouse)}
		failures := make([]error, len(sinks))
		var writers sync.WaitGroup
		for i, sink := range sinks {
			var batches []*cdc.Batch
			for from, size := int64(0), int64(i+1); from < rows; from += size {
				batches = append(batches, &cdc.Batch{Tables: []*cdc.Changes{entries(t, from, from+size)}})
			}
			writers.Go(func() {
				for len(batches) > 0 && failures[i] == nil {
					if _, err := sink.Prepare(t.Context(), batches[0]); err == nil {
						batches = batches[1:]
					} else if !fault.IsPassing(err) {
						failures[i] = err
					}
				}
			})
		}
		writers.Wait()
		laketest.Must(t, errors.Join(failures...))
		wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), span(0, rows))
	})
}

func TestWriterThatSleptThroughManyCommitsRepeatsNothing(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		sleeper, successor := changelogSink(t, warehouse), laketest.Sink(t, warehouse)
		laketest.Must(t, laketest.Prepare(t, sleeper, entries(t, 0, 1)))
		for entry := range int64(40) {
			laketest.Must(t, laketest.Prepare(t, successor, entries(t, entry, entry+1)))
		}
		laketest.Must(t, laketest.Prepare(t, sleeper, entries(t, 1, 42)))
		wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), span(0, 42))
	})
}

// behindProxy returns the same warehouse as reached through a hook.
func behindProxy(t *testing.T, config lakehouse.Config, hook func(faultproxy.Request) faultproxy.Verdict) *lakehouse.Warehouse {
	proxy, err := faultproxy.HTTP(config.S3.Endpoint, hook)
	laketest.Must(t, err)
	t.Cleanup(func() { proxy.Close() })
	config.S3.Endpoint = proxy.URL()
	return laketest.Open(t, config)
}

// To the store, a connection that is cut for good is the same as a process that was killed.
func TestWriterCutOffAtEachStep(t *testing.T) {
	config := laketest.S3(t)
	base := config.URL
	const unlimited = 1 << 30
	for steps := int64(0); ; steps++ {
		config.URL = fmt.Sprint(base, steps)
		var left atomic.Int64
		left.Store(unlimited)
		victim := changelogSink(t, behindProxy(t, config, func(faultproxy.Request) faultproxy.Verdict {
			if left.Add(-1) < 0 {
				return faultproxy.Cut
			}
			return faultproxy.Forward
		}))
		left.Store(steps)
		done := int64(0)
		var err error
		for ; done < 4; done += 2 {
			if err = laketest.Prepare(t, victim, entries(t, done, done+2)); err != nil {
				break
			}
		}
		if err == nil {
			if steps < 20 {
				t.Fatalf("two commits took only %d steps", steps)
			}
			return
		}
		if !fault.IsPassing(err) {
			t.Fatalf("after %d steps: want a passing error, got %v", steps, err)
		}
		left.Store(unlimited)
		warehouse := laketest.Open(t, config)
		writers := []cdc.Sink{victim, changelogSink(t, warehouse)}
		// A step is a request or its reply; both kinds of writer get to go first after both kinds of step.
		laketest.Must(t, laketest.Prepare(t, writers[steps/2%2], entries(t, done, 3)))
		laketest.Must(t, laketest.Prepare(t, writers[1-steps/2%2], entries(t, done, 5)))
		wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), span(0, 5))
	}
}

func TestLostRepliesCostNoSecondCommit(t *testing.T) {
	var (
		answered  sync.Map
		dataFiles atomic.Int64
	)
	warehouse := behindProxy(t, laketest.S3(t), func(r faultproxy.Request) faultproxy.Verdict {
		if r.Method != http.MethodPut || !r.After {
			return faultproxy.Forward
		}
		if _, again := answered.LoadOrStore(r.Path, true); again {
			return faultproxy.Forward
		}
		if strings.HasSuffix(r.Path, ".parquet") {
			dataFiles.Add(1)
		}
		return faultproxy.Cut
	})
	sink := changelogSink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 2)))
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 2, 4)))
	wantEqual(t, laketest.IDs(t, warehouse, ordersChangelog, ""), span(0, 4))
	wantEqual(t, dataFiles.Load(), int64(2))
}

func TestCommitReloadsNothing(t *testing.T) {
	var requests, manifestReads atomic.Int64
	warehouse := behindProxy(t, laketest.S3(t), func(r faultproxy.Request) faultproxy.Verdict {
		if r.After {
			requests.Add(1)
			if r.Method == http.MethodGet && strings.HasSuffix(r.Path, ".avro") {
				manifestReads.Add(1)
			}
		}
		return faultproxy.Forward
	})
	sink := changelogSink(t, warehouse)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 0, 1)))
	requests.Store(0)
	laketest.Must(t, laketest.Prepare(t, sink, entries(t, 1, 2)))
	// Data, manifest, list, version and hint are written; three reads look at version files' heads.
	wantEqual(t, requests.Load(), int64(8))
	wantEqual(t, manifestReads.Load(), int64(0))
}
