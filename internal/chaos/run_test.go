package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sidereal/internal/testbed"
)

// keepAlive is the broker's. It drops a silent process after once to twice that.
const keepAlive = 2 * time.Second

// restless are the settings of a broker that rolls its ledgers over and trims them every few seconds.
var restless = []string{
	fmt.Sprint("keepAliveIntervalSeconds=", keepAlive.Seconds()),
	"managedLedgerMaxEntriesPerLedger=50", "managedLedgerMinLedgerRolloverTimeMinutes=0", "retentionCheckIntervalInSeconds=1",
	"brokerDeduplicationEntriesInterval=20", "messageExpiryCheckIntervalInMinutes=1",
	// After a kill this broker may never finish reading them, and then serves no topic of the namespace.
	"topicLevelPoliciesEnabled=false",
}

// plan is a run. The seed decides the events, the faults, their steps and which of them overlap; how they
// meet the processes is left to the machine.
type plan struct {
	setup
	// The run goes on until so many faults have hit, one of every kind among them, so many events are published,
	// and each of the wantedSigns was seen.
	faults, events int
	// rate is in events a second.
	rate  int
	kinds []kind
}

func setting(t *testing.T, name string, usual int) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(usual)))
	if err != nil || value < 0 {
		t.Fatalf("%s must be a whole number, not %q", name, os.Getenv(name))
	}
	return value
}

func seeded(t *testing.T) model { return model{seed: uint64(setting(t, "SIDEREAL_CHAOS_SEED", 1))} }

func TestEveryKindOfFault(t *testing.T) {
	run(t, plan{setup: brisk(t), rate: 1000, kinds: kinds})
}

// brisk is the setup of a short run.
func brisk(t *testing.T) setup {
	return setup{model: seeded(t), starrocks: "flush: {interval: 150ms}", lake: "flush: {interval: 400ms}, " + eagerUpkeep}
}

// deck deals every kind once, and then shuffled packs that have each as often as its weight.
type deck struct {
	random *rand.Rand
	cards  []kind
}

func (d *deck) add(pack []kind) {
	d.random.Shuffle(len(pack), func(i, j int) { pack[i], pack[j] = pack[j], pack[i] })
	d.cards = append(d.cards, pack...)
}

func (d *deck) addWeightedPack(kinds []kind) {
	var pack []kind
	for _, k := range kinds {
		pack = append(pack, slices.Repeat([]kind{k}, k.weight)...)
	}
	d.add(pack)
}

func (d *deck) deal(most int) (hand []kind) {
	n := min(most, len(d.cards))
	hand, d.cards = d.cards[:n:n], d.cards[n:]
	return hand
}

const (
	// A round has up to so many faults at once. Then both sinks must catch up.
	mostAtOnce = 8
	// mostTries ends a run in which some kind of fault keeps missing.
	mostTries = 8
)

func run(t *testing.T, p plan) {
	settings := restless
	if p.seed%2 == 0 {
		settings = slices.Concat(settings, testbed.MessageIndex)
	}
	broker := testbed.OwnBroker(t, settings...)
	p.play(t, &arena{rig: newRig(t, broker.Servers, p.setup), broker: broker})
}

func (p plan) play(t *testing.T, a *arena) {
	a.fleet.startShards(0)
	a.begin(p.rate)

	cards := &deck{random: rand.New(rand.NewPCG(p.seed, 1))}
	cards.add(slices.Clone(p.kinds))
	hits, tries, total, began := map[string]int{}, map[string]int{}, 0, time.Now()
	var catchUps []time.Duration
	for dealt := uint64(0); a.ctx.Err() == nil; {
		wantsMore := total < p.faults || a.traffic.sent.Load() < int64(p.events)
		if missing := a.signs.missing(); len(missing) > 0 && len(hits) == len(p.kinds) {
			if wantsMore = true; time.Since(began) > patience {
				a.fail(fmt.Errorf("amid the faults there were no %s", strings.Join(missing, ", and no ")))
			}
		}
		if wantsMore && len(cards.cards) < mostAtOnce {
			cards.addWeightedPack(p.kinds)
		} else if !wantsMore {
			if cards.cards = nil; len(hits) == len(p.kinds) {
				break
			}
			cards.add(slices.DeleteFunc(slices.Clone(p.kinds), func(k kind) bool { return hits[k.name] > 0 }))
		}
		hand := cards.deal(mostAtOnce/2 + cards.random.IntN(mostAtOnce/2+1))
		for i, hit := range a.round(hand, dealt) {
			if name := hand[i].name; hit {
				hits[name]++
				total++
			} else if tries[name]++; hits[name] == 0 && tries[name] >= mostTries {
				a.fail(fmt.Errorf("in %d tries, this fault never hit: %s", tries[name], name))
			}
		}
		dealt += uint64(len(hand))
		over := time.Now()
		a.catchUp(sinks...)
		catchUps = append(catchUps, time.Since(over))
		a.note("caught up in %.1f s, after %d faults and %d events", time.Since(over).Seconds(), total, a.traffic.sent.Load())
	}

	seen := a.signs.now()
	logged := a.conclude()
	t.Logf("seed %d: %d faults hit in %d rounds, %s and %d processes; seconds to catch up after a round: %s",
		p.seed, total, len(catchUps), time.Since(began).Round(time.Second), a.fleet.started, spread(catchUps))
	t.Logf("faults that hit:\n%sfaults that missed:\n%sseen amid them:\n%sthe processes logged:\n%s", listed(hits), listed(tries), listed(seen), listed(logged))
}

// round injects faults at the same time, each within a second or so of the others.
func (a *arena) round(hand []kind, dealt uint64) (hit []bool) {
	hit = make([]bool, len(hand))
	var injecting sync.WaitGroup
	for i, k := range hand {
		injecting.Go(func() {
			f := fault{a, rand.New(rand.NewPCG(a.seed, 2+dealt+uint64(i)))}
			f.sleep(f.upTo(1500 * time.Millisecond))
			began := time.Now()
			a.note("begins: %s", k.name)
			hit[i] = k.inject(f) && a.ctx.Err() == nil
			a.note("ends after %.1f s, hit %t: %s", time.Since(began).Seconds(), hit[i], k.name)
		})
	}
	injecting.Wait()
	return hit
}

func listed(counts map[string]int) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%6d %s\n", counts[name], name)
	}
	return text.String()
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "none"
	}
	sorted := slices.Sorted(slices.Values(times))
	return fmt.Sprintf("least %.2f, median %.2f, most %.2f", sorted[0].Seconds(), sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds())
}
