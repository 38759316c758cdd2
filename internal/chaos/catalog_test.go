//go:build chaos

package chaos

import (
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/faultproxy"
)

// A commit whose reply is spoilt has taken effect, and its writer cannot know.
func TestFaultsOfARESTCatalog(t *testing.T) {
	t.Parallel()
	commit, reply := call{server: catalogPort, step: "commit"}, call{server: catalogPort, step: "commit", after: true}
	spoil := func(step call, verdicts ...faultproxy.Verdict) func(fault) bool {
		return func(f fault) bool {
			return f.at(step, func(call) faultproxy.Verdict { return pick(f, verdicts...) })
		}
	}
	s := brisk(t)
	s.catalog = testbed.RESTCatalog(t)
	plan{setup: s, faults: setting(t, "SIDEREAL_CHAOS_CATALOG_FAULTS", 80), rate: 1000, kinds: []kind{
		{"lost reply to a commit", 6, spoil(reply, faultproxy.Cut)},
		{"half a reply to a commit", 2, spoil(reply, faultproxy.Halve)},
		{"500 or 503 after a commit", 3, spoil(reply, faultproxy.InternalError, faultproxy.SlowDown)},
		{"lost commit", 2, spoil(commit, faultproxy.Cut)},
		{"kill -9 at a commit", 2, func(f fault) bool { return f.killAt(pick(f, commit, reply)) }},
		{"a commit that arrives after its writer has died", 1, func(f fault) (hit bool) {
			f.at(commit, func(call) faultproxy.Verdict {
				hit = f.killOwner(lake)
				f.sleep(f.upTo(4 * time.Second))
				return faultproxy.Forward
			})
			return hit
		}},
		{"kill -9 of lake compact", 2, fault.killCompactor},
		{"lake compact stalled beside the job", 2, fault.stallCompactor},
	}}.play(t, &arena{rig: newRig(t, testbed.Shared(t), s)})
}
