package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

var published = tally{inserts: 84_000, updates: 30_000, deletes: 6000, payloadBytes: 72_000_000}

func TestMedianOfOddAndEvenRuns(t *testing.T) {
	runs := []usage{{CPUSeconds: 9}, {CPUSeconds: 1}, {CPUSeconds: 2}, {CPUSeconds: 4}}
	for count, want := range map[int]spread{1: {9, 9, 9}, 3: {2, 1, 9}, 4: {3, 1, 9}} {
		if got := spreadOf(runs[:count], func(cost usage) float64 { return cost.CPUSeconds }); got != want {
			t.Errorf("%d runs: got %v, want %v", count, got, want)
		}
	}
}

// reportOf gives the floor one CPU-second for the published events.
func reportOf(workloadName string, starRocks ...usage) *report {
	return newReport([]workloadResult{summarize(workloadName, published, map[string][]usage{
		floorContestant:     {{1, 1, 200 * mebibyte}},
		starRocksContestant: starRocks,
		queryContestant:     {{3, 2.4, 200 * mebibyte}},
		changelogContestant: {{4, 4, 200 * mebibyte}},
		mirrorContestant:    {{8, 8, 200 * mebibyte}},
		lakeContestant:      {{10, 10, 300 * mebibyte}},
	})}, nil, settings{})
}

func TestReportAsTableAndJSON(t *testing.T) {
	results := reportOf(bareWorkload, usage{1, 2, 100 * mebibyte}, usage{4, 3, 120 * mebibyte}, usage{3, 1.5, 90 * mebibyte})
	var table strings.Builder
	if err := results.print(&table); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"bare: 120000 events of 600 bytes",
		"sidereal-starrocks 40 (30-120) 60 (40-80) 100 (90-120) 0.50",
		"Met: 0.500 of the floor, with at most 120 MiB.",
		"Target: sidereal-changelog on bare, 0.333 of the floor's events per CPU-second under 256 MiB. Missed: 0.250",
		"Target: sidereal-query on bare, at most 15% fewer events per CPU-second than sidereal-starrocks. Missed: 16.7% fewer.",
	} {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), want) {
			t.Errorf("no %q in:\n%s", want, table.String())
		}
	}

	path := filepath.Join(t.TempDir(), "results.json")
	if err := results.writeJSON(path); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var read *report
	if err := json.Unmarshal(text, &read); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(results, read); diff != "" {
		t.Error(diff)
	}
}

func TestTarget(t *testing.T) {
	lean := usage{1, 1, 100 * mebibyte}
	for name, c := range map[string]struct {
		results *report
		want    string
	}{
		"exactly a third":      {reportOf(bareWorkload, usage{1, 3, 255 * mebibyte}), "Met"},
		"under a third":        {reportOf(bareWorkload, usage{1, 3.1, 100 * mebibyte}), "Missed"},
		"one run at the limit": {reportOf(bareWorkload, lean, usage{1, 1, 256 * mebibyte}, lean), "Missed"},
	} {
		if got := c.results.Targets[0].describe(); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
	if got := reportOf(bareWorkload, usage{1, 2.05, 0}).Targets[2].describe(); got != "Met: 14.6% fewer." {
		t.Errorf("the query: got %q", got)
	}
	if judged := reportOf("schema", lean).Targets; len(judged) > 0 {
		t.Errorf("a workload without a target was judged: %v", judged)
	}
}

func TestTheMirrorsTargets(t *testing.T) {
	// Each table has two runs, whose floors take a CPU-second and whose starts take one per 20 million keys.
	sized := func(keys int, first, second float64, peakMiB int64) updatesResult {
		floor, start := usage{1, 1, 0}, usage{1, float64(keys) / mirrorKeys, 0}
		return summarizeUpdates(keys, tally{updates: 1_000_000}, []updatesRun{{floor, start, usage{1, first, peakMiB * mebibyte}}, {floor, start, usage{1, second, 1}}})
	}
	few := sized(2_000_000, 4.1, 4.1, 800)
	for name, c := range map[string]struct {
		many      updatesResult
		met, flat bool
	}{
		"a start is not held against flatness": {sized(mirrorKeys, 5.9, 5.9, 900), true, true},
		"one run has all the rewrites":         {sized(mirrorKeys, 4, 8.2, 900), false, false},
		"memory grows":                         {sized(mirrorKeys, 5, 5, 1023), true, false},
		"at the limit of memory":               {sized(mirrorKeys, 5, 5, 1024), false, false},
	} {
		if got := judgeUpdates([]updatesResult{few, c.many}); got[0].Met != c.met || got[1].Met != c.flat {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheDigestSeesEveryColumnButNoOrder(t *testing.T) {
	orders := slices.Collect(shop.NewStock(seed, 3).Orders)
	digestWith := func(change func(first, second *shop.Order)) digest {
		changed := slices.Clone(orders)
		changed[0].Note = nil
		change(&changed[0], &changed[1])
		d, err := digestOf(slices.Values(changed))
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	want := digestWith(func(a, b *shop.Order) { *a, *b = *b, *a })
	if got := digestWith(func(_, _ *shop.Order) {}); got != want {
		t.Errorf("the order of rows changes %v to %v", want, got)
	}
	for i, change := range []func(a, b *shop.Order){
		func(a, b *shop.Order) { a.ID, b.ID = b.ID, a.ID },
		func(a, _ *shop.Order) { a.CustomerID++ },
		func(a, _ *shop.Order) { a.Product += " " },
		func(a, _ *shop.Order) { a.Quantity++ },
		func(a, _ *shop.Order) { a.TotalCents++ },
		func(a, _ *shop.Order) { a.WeightKG *= -1 },
		func(a, _ *shop.Order) { a.Gift = !a.Gift },
		func(a, _ *shop.Order) { a.Status = "" },
		func(a, _ *shop.Order) { a.DeliverOn = a.DeliverOn.AddDate(0, 0, 1) },
		func(a, _ *shop.Order) { a.PlacedAt = a.PlacedAt.Add(time.Microsecond) },
		func(a, _ *shop.Order) { a.Note = new("") },
		func(a, _ *shop.Order) { a.Revision++ },
	} {
		if digestWith(change) == want {
			t.Errorf("a change of %s goes unseen", shop.ColumnNames()[i])
		}
	}
}

func TestChecksAtTheDestination(t *testing.T) {
	changelog := func(inserts, befores int64) map[string]int64 {
		return map[string]int64{"+I": inserts, "-U": befores, "+U": 30_000, "-D": 6000}
	}
	for name, c := range map[string]struct {
		err    error
		passes bool
	}{
		"a row per key":          {published.checkLoadedRows(84_000), true},
		"a row per event":        {published.checkLoadedRows(120_000), true},
		"a key is lost":          {published.checkLoadedRows(83_999), false},
		"a row too many":         {published.checkLoadedRows(120_001), false},
		"the whole changelog":    {published.checkChangelog(changelog(84_000, 30_000)), true},
		"inserts alone":          {tally{inserts: 1}.checkChangelog(map[string]int64{"+I": 1}), true},
		"a change is lost":       {published.checkChangelog(changelog(84_000, 29_999)), false},
		"a repeat hides a loss":  {published.checkChangelog(changelog(84_001, 29_999)), false},
		"every byte":             {published.checkPayloadBytes(72_000_000), true},
		"a message is not heard": {published.checkPayloadBytes(71_999_400), false},
	} {
		if (c.err == nil) != c.passes {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-events 0": "1 or more", "-runs 0": "1 or more", "bare": "only flags", "-workloads bare,avro": `no workload "avro"`,
		"-keys 100,2e6": `not "2e6"`, "-updates 1": "2 or more",
	} {
		var said strings.Builder
		if _, err := parseFlags(strings.Fields(args), &said); err == nil || !strings.Contains(said.String(), want) {
			t.Errorf("%s: got %v and %q, want %q", args, err, said.String(), want)
		}
	}
}

func TestPeakRSSIsTheChildsOwn(t *testing.T) {
	h := &harness{Rig: &rig.Rig{Servers: &testbed.Servers{}, Folder: t.TempDir()}}
	if err := h.BuildProgram("meter"); err != nil {
		t.Fatal(err)
	}
	ballast := bytes.Repeat([]byte{1}, 200*mebibyte)
	defer runtime.KeepAlive(ballast)
	cost, err := h.measure(t.Context(), nil, "dd", "if=/dev/zero", "of=/dev/null", "bs=67108864", "count=1")
	if got := cost.PeakRSSBytes / mebibyte; err != nil || got < 64 || got > 128 {
		t.Errorf("a child with a buffer of 64 MiB, of a parent with 200, peaked at %d MiB: %v", got, err)
	}
	if _, err := h.measure(t.Context(), nil, "false"); err == nil {
		t.Error("a child that failed was measured")
	}
}

func TestEveryContestantDrainsEveryWorkload(t *testing.T) {
	results, err := run(t.Context(), settings{events: 2000, runs: 1, workloads: workloads, keys: []int{1000}, updates: 2000, memory: "256MiB"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got := results.Updates[0].Updates; got != 1000 {
		t.Errorf("1000 keys had %d updates", got)
	}
	for i, w := range workloads {
		if got, want := results.Workloads[i].Events, int64(2000/w.divisor); got != want {
			t.Errorf("%s had %d events, want %d", w.name, got, want)
		}
	}
}
