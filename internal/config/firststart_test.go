package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"sidereal/internal/job"
	"sidereal/starrocks"
)

func withSinkKeys(keys string) string { return edit("    password: secret\n", "    "+keys+"\n") }

func TestFirstStartAndRetries(t *testing.T) {
	s := load(t, withSinkKeys("first_start: {tables: Truncate, sql: SYNC}\n    missing_tables: stop\n    retry: {limit: 0, step: 2s, max_delay: 1m}")).StarRocks
	got := []any{s.FirstStart, s.NeverCreates, s.Retries}
	want := []any{
		starrocks.FirstStart{Tables: []string{"orders"}, Existing: starrocks.TruncateTable, SQL: "SYNC"}, true,
		job.Retries{Limit: new(0), Step: 2 * time.Second, MaxDelay: time.Minute},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFirstStartThatCouldLoseRowsIsRefused(t *testing.T) {
	truncating, running := withSinkKeys("first_start: {tables: truncate}"), withSinkKeys("first_start: {sql: SYNC}")
	renamed := strings.NewReplacer("name: shop", "name: other", "localhost", "127.0.0.1").Replace
	for want, files := range map[string][]string{
		"names of all targets":            {strings.Replace(truncating, "    name: orders\n", "", 1)},
		"end them with {skip: true}":      {strings.Replace(truncating, `match: "*"`, "match: orders", 1)},
		"must be created again":           {withSinkKeys("first_start: {tables: recreate}\n    missing_tables: stop")},
		"first start of shop may come":    {truncating, renamed(sample)},
		"first start of other may come":   {sample, renamed(truncating)},
		"each run the same statement at ": {running, renamed(strings.Replace(running, "name: orders", "name: items", 1))},
	} {
		folder := t.TempDir()
		for i, content := range files {
			write(t, folder, "ab"[i:i+1]+".yaml", content)
		}
		if _, err := Load(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
