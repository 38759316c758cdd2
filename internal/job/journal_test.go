package job

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
)

type memoryLog struct {
	records [][]byte
	err     error
}

func (l *memoryLog) Append(_ context.Context, record []byte) error {
	l.records = append(l.records, record)
	return l.err
}

func (l *memoryLog) Snapshot(ctx context.Context, record []byte) error {
	l.records = nil
	return l.Append(ctx, record)
}

func (l *memoryLog) Close() {}

func open(t *testing.T, log *memoryLog) *journal {
	j, err := openJournal(t.Context(), log, log.records)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// Every release must read this log alike.
const formatVersion1 = `{"snapshot":{"log_id":"L","positions":{"a":{"ledger":3,"entry":-1,"index":2147483647}},"facts":{"topic a":"17"},"begun":["x-1"],"intents":null}}
{"facts":{"StarRocks table db.t":"10001"}}
{"begin":"y-1"}
{"end":"y-1","intent":{"to":{"a":{"ledger":3,"entry":4,"index":0}},"tokens":[{"table":"t","label":"y-1-0","kept_until":"2030-01-01T00:00:00Z"}]}}
{"done":{"a":{"ledger":3,"entry":4,"index":0}}}
{}
{"begin":"y-2"}
{"end":"y-2","intent":{"to":{"a":{"ledger":3,"entry":9,"index":2,"partial":true,"proof":12}},"tokens":[{"table":"t","label":"y-2-0","repeatable":true,"kept_until":"2030-01-01T00:00:00Z"}]}}
{"intent":{"to":{"b":{"ledger":5,"entry":1,"index":0}},"tokens":[{"table":"u","label":"y-3-0","kept_until":"2030-01-01T00:00:00Z"}]}}
{"intent":{"to":{"b":{"ledger":5,"entry":1,"index":0}},"reload":["u"]}}`

func TestFormatVersion1(t *testing.T) {
	want := state{
		LogID: "L", Opened: true, Positions: cdc.Positions{"a": {Ledger: 3, Entry: 4}}, Begun: []string{"x-1"},
		Facts: map[string]string{"topic a": "17", "StarRocks table db.t": "10001"},
		// It recorded no gaps, so all that it has read may have some.
		Chronicled: true, Gaps: cdc.Gaps{"a": {Until: cdc.Position{Ledger: 3, Entry: 4}, Why: "the release that read up to there kept no record of gaps"}},
		Intents: []*intent{
			{To: cdc.Positions{"a": {Ledger: 3, Entry: 9, Index: 2, Partial: true, Proof: 12}},
				Tokens: []cdc.Token{{Table: "t", Label: "y-2-0", Repeatable: true, KeptUntil: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}}},
			{To: cdc.Positions{"b": {Ledger: 5, Entry: 1}}, Reload: []string{"u"}},
		},
	}
	log := &memoryLog{records: bytes.Split([]byte(formatVersion1), []byte("\n"))}
	for _, from := range []string{"the records", "their snapshot"} {
		if diff := cmp.Diff(want, open(t, log).state); diff != "" {
			t.Errorf("from %s:\n%s", from, diff)
		}
	}
}

func TestNothingIsAppendedAfterAFailure(t *testing.T) {
	log := &memoryLog{}
	j := open(t, log)
	log.err = errors.New("fenced")
	first := j.append(t.Context(), record{Begin: "x"})
	log.err = nil
	second := j.append(t.Context(), record{Begin: "y"})
	if !errors.Is(first, errDeposed) || !errors.Is(second, errDeposed) || len(log.records) != 2 {
		t.Errorf("got %v, then %v, and %d records", first, second, len(log.records))
	}
}

func TestTheTopicsOfFormatVersion2BecomeFeeds(t *testing.T) {
	s, err := replay([][]byte{[]byte(`{"facts":{"topic of table t":"b","second topic of table t":"a","topic a":"17"}}`)})
	must(t, err)
	if diff := cmp.Diff([]any{map[string][]string{"t": {"a", "b"}}, map[string]string{"topic a": "17"}}, []any{s.Feeds, s.Facts}); diff != "" {
		t.Error(diff)
	}
}
