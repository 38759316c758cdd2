package offload_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/offload"
)

func seedAt(entry int64) offload.Seed {
	name := laketest.Partition.Name
	return offload.Seed{ID: rand.Text(), Positions: cdc.Positions{name: {Ledger: 7, Entry: entry}}, Identities: map[string]string{name: laketest.Partition.Identity}}
}

// staged returns a seeding that only lacks its commit.
func staged(t *testing.T, warehouse *lakehouse.Warehouse, table *cdc.Table, rows ...string) *offload.Seeding {
	t.Helper()
	seeding, err := offload.BeginSeeding(t.Context(), warehouse, laketest.Database, table)
	laketest.Must(t, err)
	for _, row := range rows {
		part := seeding.NewPart()
		laketest.Must(t, part.Add(t.Context(), laketest.Record(t, table, row), nil))
		laketest.Must(t, part.Finish(t.Context()))
	}
	return seeding
}

func openMirror(t *testing.T, warehouse *lakehouse.Warehouse) *offload.Kept {
	t.Helper()
	mirror, err := offload.OpenMirror(t.Context(), warehouse, laketest.Database, "orders")
	laketest.Must(t, err)
	return mirror
}

var ordersSource = cdc.SourceTable{Name: "orders"}

func TestASeedReplacesTheRowsAtOnceAndTheMirrorGoesOnFromIt(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse, table := laketest.Open(t, config), laketest.Shape(t, "id BIGINT, v STRING")
		table.PartitionBy = []string{"bucket(2, id)"}
		sink := laketest.Sink(t, warehouse)
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 0, `+I {"id":1,"v":"a"}`, `+I {"id":2,"v":"b"}`)))
		laketest.Must(t, laketest.Prepare(t, sink, changed(t, table, 2, `+U {"id":1,"v":"c"}`)))

		wider := laketest.Shape(t, "id BIGINT, v STRING, n INT")
		wider.PartitionBy = table.PartitionBy
		seeding, seed := staged(t, warehouse, wider, `{"id":1,"v":"seeded","n":1}`, `{"id":3,"v":"seeded"}`, `{"id":4,"v":"seeded"}`), seedAt(5)
		wantMirror(t, warehouse, `{"id":1,"v":"c"}`, `{"id":2,"v":"b"}`)
		stored, err := warehouse.Load(t.Context(), laketest.Database, "orders")
		laketest.Must(t, err)
		_, err = stored.Keep(t.Context(), lakehouse.Upkeep{UpkeepPolicy: lakehouse.DefaultUpkeep, Thorough: true})
		laketest.Must(t, err)
		laketest.Must(t, seeding.Commit(t.Context(), ordersSource, seed))

		retry := changed(t, table, 4, `+U {"id":4,"v":"retried"}`)
		retry.Origins[0].Partition = &cdc.Partition{Name: laketest.Partition.Name + "#retry-1", Topic: laketest.Partition.Topic, Identity: "job"}
		restOfEntry := changed(t, table, 5, `+U {"id":1,"v":"seen"}`, `-D {"id":3}`)
		restOfEntry.Origins[0].Position.Index = 3
		for _, changes := range []*cdc.Changes{changed(t, table, 3, `+I {"id":2,"v":"seen"}`), retry, restOfEntry} {
			laketest.Must(t, laketest.Prepare(t, sink, changes))
		}
		laketest.Must(t, seeding.Commit(t.Context(), ordersSource, seed)) // as after a lost reply
		wantMirror(t, warehouse, `{"id":1,"v":"seeded","n":1}`, `{"id":4,"v":"seeded","n":null}`)
		wantEqual(t, len(laketest.IDs(t, warehouse, ordersChangelog, "")), 7)
	})
}

func TestASeedIsRefusedIfTheMirrorHasMovedOn(t *testing.T) {
	table := laketest.Shape(t, "id BIGINT, v STRING")
	for want, meanwhile := range map[string]func(*lakehouse.Warehouse) error{
		"changes past the snapshot": func(w *lakehouse.Warehouse) error {
			return laketest.Prepare(t, laketest.Sink(t, w), changed(t, table, 6, `+U {"id":1,"v":"a"}`))
		},
		"columns or its partitions have changed": func(w *lakehouse.Warehouse) error {
			return laketest.Prepare(t, laketest.Sink(t, w), changed(t, laketest.Shape(t, "id BIGINT, v STRING, n INT"), 1, `-D {"id":9}`))
		},
		"deleted unused files": func(w *lakehouse.Warehouse) error {
			stored, err := w.Load(t.Context(), laketest.Database, "orders")
			laketest.Must(t, err)
			time.Sleep(20 * time.Millisecond)
			policy := lakehouse.UpkeepPolicy{FileBytes: 1 << 20, Snapshots: 1, History: time.Millisecond, SafeAge: time.Millisecond}
			_, err = stored.Keep(t.Context(), lakehouse.Upkeep{UpkeepPolicy: policy, Thorough: true, Sweep: true})
			return err
		},
	} {
		warehouse := newWarehouse(t)
		laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, warehouse), changed(t, table, 0, `+I {"id":1,"v":"a"}`)))
		seeding := staged(t, warehouse, table, `{"id":2,"v":"seeded"}`)
		laketest.Must(t, meanwhile(warehouse))
		if err := seeding.Commit(t.Context(), ordersSource, seedAt(5)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		wantEqual(t, laketest.IDs(t, warehouse, "orders", ""), []int64{1})
	}
}

func TestASeedFillsTheMirrorsGapsAndNotTheChangelogs(t *testing.T) {
	warehouse, table := newWarehouse(t), laketest.Shape(t, "id BIGINT, v STRING")
	gapUpTo := func(entry int64, why string) cdc.Gaps {
		return cdc.Gaps{laketest.Partition.Name: {Until: cdc.Position{Ledger: 7, Entry: entry}, Why: why}}
	}
	write := func(table *cdc.Table, entry int64, gaps cdc.Gaps) {
		laketest.Must(t, prepareAfter(t, warehouse, offload.Config{}, changed(t, table, entry, `+U {"id":1,"v":"a"}`), gaps))
	}
	reseed := func(entry int64) {
		laketest.Must(t, staged(t, warehouse, table, `{"id":2,"v":"seeded"}`).Commit(t.Context(), ordersSource, seedAt(entry)))
		wantEqual(t, openMirror(t, warehouse).RecordedGaps(), cdc.Gaps{})
	}
	write(table, 3, gapUpTo(2, "began late"))
	reseed(5)
	write(table, 4, gapUpTo(2, "began late"))
	write(table, 6, gapUpTo(2, "began late"))
	wantEqual(t, openMirror(t, warehouse).RecordedGaps(), cdc.Gaps{})
	wantEqual(t, openChangelog(t, warehouse, "orders").RecordedGaps(), gapUpTo(2, "began late"))
	wantEqual(t, slices.Sorted(slices.Values(laketest.IDs(t, warehouse, "orders", ""))), []int64{1, 2})

	write(table, 9, gapUpTo(8, "a loss"))
	wantGap(t, openMirror(t, warehouse), "a loss")

	// The seed's marks are no sign that the changelog has missed anything, but those that they replace still are.
	reseed(20)
	wantEqual(t, openChangelog(t, warehouse, "orders").MissedOf(openMirror(t, warehouse)), cdc.Gaps{})
	laketest.Must(t, prepareAfter(t, warehouse, offload.Config{NoChangelog: true}, changed(t, table, 21, `-D {"id":1}`), nil))
	reseed(30)
	wantEqual(t, openChangelog(t, warehouse, "orders").MissedOf(openMirror(t, warehouse))[laketest.Partition.Name].Until.Entry, int64(21))

	queried := new(*table)
	queried.Derivation = cdc.Derivation{Text: "SELECT 1", Digest: "1"}
	write(queried, 31, nil)
	wantGap(t, openMirror(t, warehouse), "without the config's `select`")
}
