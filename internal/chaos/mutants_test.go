//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"sidereal/internal/testbed"
)

// A run means something only if it fails when the lake is broken. Each mutant meets one of the run's own kinds of
// fault again and again, until the run fails.
func TestFaultsExposeABrokenLake(t *testing.T) {
	t.Parallel()
	broker := testbed.OwnBroker(t, restless...)
	pause := func(f fault) bool { return f.pauseAt(call{server: s3Port, step: "manifest"}) }
	for _, c := range []struct {
		name, file, sound, broken string
		fault                     func(fault) bool
		finding                   string
	}{
		{"a compaction does not carry over deletes", "lakehouse/internal/upkeep/copy.go",
			"each.HasNext() && int64", "false && int64", fault.stallCompactor, "(duplicated|moved backwards) in mirror table.*replace"},
		{"a compaction joins files in the wrong order", "lakehouse/internal/upkeep/copy.go",
			"	return func(yield func(arrow.RecordBatch, error) bool) {\n		for _, file := range r.Files {",
			"	return func(yield func(arrow.RecordBatch, error) bool) {\n		for i := range r.Files {\n file := r.Files[len(r.Files)-1-i]",
			fault.stallCompactor, "wrong in lake table.*has become.*replace"},
		{"a sweep deletes files that are in use", "lakehouse/internal/upkeep/garbage.go",
			"g.spare(file.FilePath())", "", fault.stallCompactor, "has not expired is gone"},
		{"a mirror ignores its marks", "offload/mirror.go",
			"held, isNew, count := s.holdings.admit(changes.Origins)",
			"held, isNew, count := s.holdings.admit(changes.Origins)\n isNew, count = slices.Repeat([]bool{true}, len(isNew)), count+1",
			pause, "moved backwards in mirror table"},
		{"a mirror skips deletes", "lakehouse/mirror_fold.go",
			"rows[i] = op.Row", "if rows[i] = op.Row; op.Action == fold.Delete { rows[i] = ops[0].Row }", fault.stallCompactor, "lost in mirror table"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := brisk(t)
			s.binary = testbed.Mutant(t, c.file, c.sound, c.broken)
			a := &arena{rig: newRig(t, broker.Servers, s), broker: broker}
			a.fleet.startShards(0)
			a.begin(1000)
			f := fault{a, rand.New(rand.NewPCG(a.seed, 2))}
			a.within(patience, func() bool { c.fault(f); a.sleep(500 * time.Millisecond); return false })
			a.stopWatching()
			found := a.oracle.soFar()
			if cause := context.Cause(a.ctx); cause != nil {
				found = append(found, cause.Error())
			}
			if t.Logf("found:\n%.1500s", strings.Join(found, "\n")); !regexp.MustCompile(c.finding).MatchString(strings.Join(found, "\n")) {
				t.Errorf("the run did not find %q", c.finding)
			}
		})
	}
}
