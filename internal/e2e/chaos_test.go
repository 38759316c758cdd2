//go:build chaos

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

func TestCrashesWithMoreSeeds(t *testing.T) {
	for seed := uint64(2); seed <= 4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, violation := range runCrashes(newRig(t, standin.Options{}), crashPlan{seed: seed, rounds: 3, randomKills: 28}) {
				t.Error(violation)
			}
		})
	}
}

// The messages are too large for the consumer's queue, so most expire unseen, and none follows to show the gap.
func TestExpiryAtTheEndOfATopicStopsARunningJob(t *testing.T) {
	r, topic := newTrimmingRig(t, testbed.Shared(t))
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: "flush: {rows: 1}"})
	run := r.daemon().logs("started")
	r.starrocks.SetHook(func(call standin.Call) standin.Action { return standin.Action{Drop: call.Op == standin.OpBegin} })
	var messages []message
	for id := range 300 {
		messages = append(messages, event("t", "c", "", fmt.Sprintf(`{"id":%d,"v":"%0200000d"}`, id, 0)))
	}
	ledger := r.publish(topic, unbatched, messages...)[0].LedgerID()
	r.expire(topic)
	r.starrocks.SetHook(nil)
	time.Sleep(time.Minute) // a partition is looked at once it has been silent for one to two
	run.logs("dropped unread messages of " + topic).kill()
	if bounds := fmt.Sprintf("after entry %d:%d and before entry %[1]d:300", ledger, len(r.table("t"))-1); !strings.Contains(run.log(), bounds) {
		t.Errorf("the log lacks %q:\n%s", bounds, run.log())
	}
}

// The crash test means something only if it fails when the protocol is broken.
func TestCrashesExposeABrokenProtocol(t *testing.T) {
	for _, c := range []struct{ name, file, sound, broken, violation string }{
		{"the next owner ignores intents", "internal/job/term.go",
			"range intents {", "range intents[:0] {", "the append-only table repeats"},
		{"done before the commit", "internal/job/commit.go",
			"record{End: id, Intent: promise}", "record{End: id, Intent: promise, Done: b.to}", "the append-only table lacks"},
		{"an expired load counts as committed", "starrocks/transaction.go",
			"return cdc.Absent, nil", "return cdc.Committed, nil", "lacks"},
		{"a load is made again in halves", "internal/job/recover.go",
			"return t.commit(ctx, b, &pacer{})", reloadInHalves, "went back to an older version"},
		{"the lake ignores its marks", "offload/holdings.go",
			"origin.Position.Compare(before.mark) > 0", "true", "the lake repeats"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			violations := runCrashes(r, crashPlan{seed: 1, rounds: 2, randomKills: 12, binary: testbed.Mutant(t, c.file, c.sound, c.broken)})
			t.Logf("found:\n%.1500s", strings.Join(violations, "\n"))
			if !slices.ContainsFunc(violations, func(v string) bool { return strings.Contains(v, c.violation) }) {
				t.Errorf("the crash test did not find that %s", c.violation)
			}
		})
	}
}

// reloadInHalves first loads only the range's early changes, as a recovery that cut batches anew would.
const reloadInHalves = `var early []*cdc.Changes
	tables, _ := t.sift(b)
	for _, whole := range tables {
		if late := make([]bool, len(whole.Kinds)); len(whole.Table.Key) > 0 {
			for row := (len(late) + 1) / 2; row < len(late); row++ {
				late[row] = true
			}
			half, _ := whole.Without(late)
			early = append(early, half)
		}
	}
	_, tokens, _ := t.prepare(ctx, early, nil, &pacer{})
	for _, token := range tokens {
		_, _ = t.commitToken(ctx, token)
	}
	return t.commit(ctx, b, &pacer{})`
