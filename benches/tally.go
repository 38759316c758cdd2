package main

import (
	"fmt"
	"maps"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

// tally counts what was published, and judges what a destination counted.
type tally struct{ inserts, updates, deletes, payloadBytes int64 }

func (t *tally) add(op shop.Op, payload []byte) {
	t.payloadBytes += int64(len(payload))
	switch op {
	case shop.Insert:
		t.inserts++
	case shop.Update:
		t.updates++
	case shop.Delete:
		t.deletes++
	}
}

func (t tally) events() int64 { return t.inserts + t.updates + t.deletes }

// checkLoadedRows finds repeats, which final rows do not show. Folding may make the rows fewer than the events.
func (t tally) checkLoadedRows(loaded int64) error {
	if loaded > t.events() {
		return fmt.Errorf("%d rows were loaded for %d events, so some were repeated", loaded, t.events())
	}
	return nil
}

func (t tally) checkChangelog(rowsByKind map[string]int64) error {
	want := map[string]int64{rig.Insert: t.inserts, rig.UpdateBefore: t.updates, rig.UpdateAfter: t.updates, rig.Delete: t.deletes}
	maps.DeleteFunc(want, func(_ string, rows int64) bool { return rows == 0 })
	if !maps.Equal(rowsByKind, want) {
		return fmt.Errorf("the lake's rows by kind are %v; want %v", rowsByKind, want)
	}
	return nil
}

func (t tally) checkPayloadBytes(received int64) error {
	if received != t.payloadBytes {
		return fmt.Errorf("%d payload bytes were received; want %d", received, t.payloadBytes)
	}
	return nil
}
