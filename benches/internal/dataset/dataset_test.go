package dataset

import (
	"bytes"
	"slices"
	"testing"

	"sidereal/internal/testbed/shop"
)

func TestBareEventsHaveTheShopsRows(t *testing.T) {
	stream, source := New(Spec{}, 7), shop.New(7)
	for range 1000 {
		got, _, _ := bytes.Cut(stream.Next().Payload, []byte(`"source"`))
		if want, _, _ := bytes.Cut(source.Next().Value, []byte(`"source"`)); !bytes.Equal(got, want) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAStreamFollowsFromItsSeed(t *testing.T) {
	spec := Spec{Wide: true, Hot: true, Tables: 3}
	last := func(seed uint64) (payload []byte) {
		stream := New(spec, seed)
		for range 100 {
			payload = stream.Next().Payload
		}
		return payload
	}
	if first := last(1); !bytes.Equal(first, last(1)) || bytes.Equal(first, last(2)) {
		t.Error("the events do not follow the seed, or not it alone")
	}
}

func TestMostHotEventsFallOnFewKeys(t *testing.T) {
	stream, keys := New(Spec{Hot: true}, 1), map[int64]bool{}
	for range 20_000 {
		keys[stream.Next().ID] = true
	}
	if len(keys) < hotRows || len(keys) > hotRows+2000 {
		t.Errorf("20,000 events have %d keys", len(keys))
	}
}

func TestTheDigestSeesEveryValueButNoOrder(t *testing.T) {
	stream := New(Spec{Wide: true}, 1)
	for range 10 {
		stream.Next()
	}
	var rows []Row
	for _, row := range stream.Rows() {
		rows = append(rows, slices.Clone(row))
	}
	digestOf := func(rows ...Row) (d Digest) {
		for _, row := range rows {
			d.Add(0, row)
		}
		return d
	}
	want := digestOf(rows[0], rows[1])
	if err := digestOf(rows[1], rows[0]).Check(want); err != nil {
		t.Errorf("in another order: %v", err)
	}
	for i, column := range stream.columns {
		for _, other := range []Value{{Null: true}, {}, {Number: rows[0][i].Number + 1}, {Text: rows[0][i].Text + " "}} {
			changed := slices.Clone(rows[0])
			if changed[i] = other; other != rows[0][i] && digestOf(changed, rows[1]) == want {
				t.Errorf("%s of %v in place of %v goes unseen", column.Name, other, rows[0][i])
			}
		}
	}
	if rows[0][ID], rows[1][ID] = rows[1][ID], rows[0][ID]; digestOf(rows[0], rows[1]) == want {
		t.Error("rows that swap their keys go unseen")
	}
}

func TestParseReadsEachContestantsSpellingExactly(t *testing.T) {
	for _, c := range []struct {
		kind Kind
		text string
		want int64
	}{
		{Decimal, "12.5", 1250}, {Decimal, "12.500", 1250}, {Decimal, "12", 1200}, {Boolean, "true", 1}, {Boolean, "0", 0}, {Date, "1970-01-03", 2},
		{Instant, "1970-01-01T00:01", 60_000_000}, {Instant, "1970-01-01 00:00:01.000002", 1_000_002},
	} {
		if got, err := Parse(c.kind, c.text); err != nil || got.Number != c.want {
			t.Errorf("%s: got %v and %v, want %d", c.text, got, err, c.want)
		}
	}
	if got, err := Parse(Decimal, "12.501"); err == nil {
		t.Errorf("a third digit was dropped: %v", got)
	}
}
