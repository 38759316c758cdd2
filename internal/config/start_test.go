package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"sidereal/cdc"
)

func TestParseStart(t *testing.T) {
	eight := cdc.Start{Time: time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)}
	message := func(index int32) cdc.Start {
		return cdc.Start{Messages: cdc.Positions{"": {Ledger: 12, Entry: 345, Index: index}}}
	}
	for text, want := range map[string]cdc.Start{
		" Earliest ": {}, "LATEST": {Latest: true},
		"2026-03-01T08:00:00Z": eight, "2026-03-01t09:00+01:00": eight, "2026-03-01 08:00:00 UTC": eight, "2026-03-01 03:00:00.000 -05": eight,
		"Subscription: Flink:a b": {Subscription: "Flink:a b"}, "from:12:345:-1": {From: &cdc.Position{Ledger: 12, Entry: 345}},
		"12:345": message(0), "12:345:0": message(0), "12:345:-1": message(0), "12:345:3:-1": message(0), "12:345:-1:2": message(2),
	} {
		if got, err := ParseStart(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"2026-03-01 08:00:00": "no time with a zone", "2026-03-01": "no time with a zone",
		"subscription:": "subscription:NAME", "from:now": "no message id",
		"12:345:2": "may be a partition or an index", "": "use earliest", "1772352000000": "use earliest",
	} {
		if _, err := ParseStart(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
