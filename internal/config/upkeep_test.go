package config

import (
	"strings"
	"testing"
	"time"

	"sidereal/lakehouse"
)

func TestUpkeepSettings(t *testing.T) {
	with := func(settings string) string {
		return "source: {format: json, pulsar: {url: 'pulsar://localhost:6650', admin_url: 'http://localhost:8080', topics: [t]}}\n" +
			"sinks: {lake: {url: lake, database: db, upkeep: {" + settings + "}}}\n"
	}
	for settings, want := range map[string]lakehouse.UpkeepPolicy{
		"":               lakehouse.DefaultUpkeep,
		"enabled: false": {},
		"file_size: 64MiB, snapshots: 5, history: 90m, safe_age: 3 D, changelog_retention: 30d": {
			FileBytes: 64 << 20, Snapshots: 5, History: 90 * time.Minute, SafeAge: 3 * day, Retention: 30 * day,
		},
	} {
		if got := load(t, with(settings)).Lake.Sink.Upkeep.UpkeepPolicy; got != want {
			t.Errorf("%q: got %+v", settings, got)
		}
	}
	for settings, want := range map[string]string{
		"history: 7": "as in 90m", "changelog_retention: 0s": "from 1s", "safe_age: -1h": "from 1s", "history: 99999d": "to 36500d",
		"file_size: 8": "64KiB to 1GiB", "snapshots: 0": "whole number", "retention: 1d": "changelog_retention",
		"enabled: false, changelog_retention: 1d": "remove one",
	} {
		if _, err := Load(write(t, t.TempDir(), "a.yaml", with(settings))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
