package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/errand"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/tiers"
	"sidereal/offload"
)

// mirrorPatience is how long a mirror is given to reach its changelog, which commits first.
const mirrorPatience = 5 * time.Second

// mirrorStart is a mirror that holds every change up to some positions, and perhaps later ones.
type mirrorStart struct {
	*offload.Kept
	positions cdc.Positions
}

// subscribeAndChoose returns the mirror to start from, or nil for the changelog. It fails if the table's history is not whole.
func (r *Replay) subscribeAndChoose(ctx context.Context) (*mirrorStart, error) {
	if err := r.fill(ctx, true, nil); err != nil {
		return nil, err
	}
	progress, err := r.Lake.Progress(ctx)
	if err != nil {
		return nil, err
	}
	var pair tiers.Pair
	if err := r.Filler.Retry(ctx, "open the lake's tables", func() (err error) {
		pair, err = r.Lake.Open(ctx, progress, r.Table)
		return err
	}); err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc([]*offload.Kept{pair.Changelog, pair.Mirror}, func(k *offload.Kept) bool { return k == nil })
	if err := r.checkRoute(kept); err != nil {
		return nil, err
	}
	if err := r.findInPulsar(ctx, kept); err != nil {
		return nil, err
	}
	lacks := r.lacksByChangelog(progress, pair.Gaps, kept)
	var start *mirrorStart
	if r.From != FromChangelog {
		mirror, unfit, err := r.openMirror(ctx, pair.Changelog)
		switch {
		case err != nil:
			return nil, err
		case unfit != "" && r.From == FromMirror:
			return nil, fault.Setupf("%s; use --from changelog", unfit)
		case unfit == "":
			// Pulsar by itself may have more than a mirror that began late.
			gaps := mirror.RecordedGaps().With(r.Lake.UnderOtherQuery(progress, mirror)).With(mirror.BeyondSeed(r.withJobs(nil, progress)))
			own := append(r.describe(gaps), r.diverted(progress)...)
			if r.From == FromMirror || len(own) == 0 || len(lacks) > 0 {
				start = &mirrorStart{mirror, mirror.Reached(progress.Positions)}
				lacks = append(own, r.neverRead(start.positions, progress.Retired)...)
			}
		}
	}
	for _, partition := range r.source.found {
		if !hadNamesake(kept, partition) || start != nil && start.IsSeededFrom(partition) {
			continue
		}
		if lacks = append(lacks, partition.Name+": it was deleted and created again"); start == nil {
			r.memo.Starts, r.memo.FromLake = maps.Collect(maps.All(r.memo.Starts)), true
			r.memo.Starts[partition.Name] = cdc.Beginning
		}
	}
	if r.SharedTable {
		lacks = append(lacks, "the table has `partial_update`, and the columns that others write would be empty")
	}
	if r.SharedKeys {
		lacks = append(lacks, "the table has `shared_keys`, and the rows that other pipelines write would be missing")
	}
	return start, r.refuse(lacks)
}

// checkRoute fails if the filler would pass over the lake's rows, which all go where their table's first source does.
func (r *Replay) checkRoute(kept []*offload.Kept) error {
	for _, k := range kept {
		source, known := k.Source()
		if !known {
			continue
		}
		route, _ := r.Owner.Route(source)
		if route.Skip || route.Name != r.Table {
			return fault.Setupf("%s was fed by %s, and the config no longer leads from there to table %s; restore its rule under `tables`", k, source, r.Table)
		}
		r.SharedTable = r.SharedTable || route.PartialUpdate
	}
	return nil
}

func hadNamesake(kept []*offload.Kept, partition *cdc.Partition) bool {
	return slices.ContainsFunc(kept, func(k *offload.Kept) bool { return k.HadNamesake(partition) })
}

func (r *Replay) openChangelog(ctx context.Context) (changelog *offload.Kept, err error) {
	err = r.Filler.Retry(ctx, "open the changelog", func() (err error) {
		changelog, err = offload.OpenChangelog(ctx, r.Lake.Warehouse, r.Lake.Database, r.Table)
		return err
	})
	return changelog, err
}

// openMirror says why the mirror will not do, if it has less than the changelog, which may be nil.
func (r *Replay) openMirror(ctx context.Context, changelog *offload.Kept) (mirror *offload.Kept, unfit string, err error) {
	if r.NoMirror {
		return nil, "the config has `mirror: false`", nil
	}
	for giveUp := time.Now().Add(mirrorPatience); ; time.Sleep(errand.PollInterval) {
		if err := r.Filler.Retry(ctx, "open the mirror", func() (err error) {
			mirror, err = offload.OpenMirror(ctx, r.Lake.Warehouse, r.Lake.Database, r.Table)
			return err
		}); err != nil || mirror == nil {
			return nil, "the lake has no mirror of table " + r.Table, err
		}
		if isAbreast := len(mirror.Lacks(changelog)) == 0; isAbreast && len(mirror.Marks()) == 0 { // it may stand for one that was deleted
			return nil, mirror.String() + " has never had a change", nil
		} else if isAbreast {
			return mirror, "", nil
		} else if time.Now().After(giveUp) {
			return nil, mirror.String() + " is behind its changelog", nil
		}
	}
}

func (r *Replay) withJobs(gaps cdc.Gaps, progress *job.Progress) cdc.Gaps {
	return gaps.With(progress.Gaps).With(progress.Letters[""]).With(progress.Letters[r.Table])
}

// findInPulsar sets inPulsar and earliest. A topic that was created again has its own first message, but not the table's.
func (r *Replay) findInPulsar(ctx context.Context, kept []*offload.Kept) error {
	r.inPulsar, r.earliest = map[string]bool{}, cdc.Positions{}
	for _, partition := range r.source.found {
		if err := r.Filler.Retry(ctx, "look at a topic", func() error {
			earliest, err := r.Owner.Source.Locate(ctx, partition, cdc.Start{})
			if err != nil {
				return err
			}
			opens, err := r.Owner.Source.Opens(ctx, partition, earliest)
			r.inPulsar[partition.Name], r.earliest[partition.Name] = opens && !hadNamesake(kept, partition), earliest
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// lacksByChangelog says what a changelog with some gaps and Pulsar together may lack.
func (r *Replay) lacksByChangelog(progress *job.Progress, gaps cdc.Gaps, kept []*offload.Kept) (lacks []string) {
	gaps = maps.Clone(r.withJobs(gaps, progress))
	maps.DeleteFunc(gaps, func(partition string, _ cdc.Gap) bool { return r.inPulsar[partition] })
	fed := cdc.Positions{}
	for _, k := range kept {
		maps.Copy(fed, k.Marks())
	}
	for _, partition := range slices.Sorted(maps.Keys(fed)) {
		if _, isRead := r.inPulsar[partition]; !isRead {
			lacks = append(lacks, partition+": it has fed the table, and the pipeline no longer reads it")
		}
	}
	if slices.Contains(slices.Collect(maps.Values(r.inPulsar)), false) {
		lacks = append(lacks, r.diverted(progress)...)
	}
	return slices.Concat(lacks, r.neverRead(progress.Positions, progress.Retired), r.describe(gaps))
}

// diverted names the sources of which the lake's tables have not had every change.
func (r *Replay) diverted(progress *job.Progress) (lacks []string) {
	for _, source := range r.sources {
		if progress.Diverted(source, r.Table) {
			lacks = append(lacks, source+": for a time, the lake has skipped it or given it another name")
		}
	}
	return lacks
}

// neverRead names the partitions of which Pulsar may have trimmed what the lake's job had not read. Such a loss
// leaves no trace in the topic, so the filler would not notice it.
func (r *Replay) neverRead(read cdc.Positions, retired bool) (lacks []string) {
	for _, partition := range r.source.found {
		end, isRead := read[partition.Name]
		owned, earliest := r.owned[partition.Name], r.earliest[partition.Name]
		switch {
		case r.inPulsar[partition.Name]:
		case !isRead:
			lacks = append(lacks, partition.Name+": the lake has never read it, and nothing shows that Pulsar still has its first message")
		case retired && end.Precedes(earliest):
			lacks = append(lacks, partition.Name+": the lake's job is retired, and Pulsar has trimmed the topic past where it stopped")
		case owned.Entry >= 0 && end.Precedes(owned) && owned.Ledger < earliest.Ledger:
			lacks = append(lacks, partition.Name+": Pulsar has trimmed messages that the StarRocks job has read, and the lake's has not")
		}
	}
	return lacks
}

// describe words the gaps on the table's topics.
func (r *Replay) describe(gaps cdc.Gaps) (lacks []string) {
	for _, partition := range slices.Sorted(maps.Keys(gaps)) {
		if slices.Contains(r.source.topics, cdc.TopicOf(partition)) {
			lacks = append(lacks, partition+", "+gaps[partition].String())
		}
	}
	return lacks
}

func (r *Replay) refuse(lacks []string) error {
	if len(lacks) == 0 {
		return nil
	}
	const most = 10
	if len(lacks) > most {
		lacks = append(lacks[:most], fmt.Sprintf("and %d more", len(lacks)-most))
	}
	list := "\n  " + strings.Join(lacks, "\n  ")
	if !r.AcceptPartial {
		return fault.Setupf("the whole history of table %s may not be at hand, so a rebuilt one could lack rows:%s\n"+
			"to rebuild it from what there is, as after a new snapshot of the source, add --accept-partial", r.Table, list)
	}
	if r.memo.Partial = true; !slices.Contains(r.accepted, list) {
		r.accepted = append(r.accepted, list)
		r.Say("going on, as --accept-partial says, although the table may lack changes:%s", list)
	}
	return nil
}

// checkStillWhole looks for what has gone missing while the shadow was filled.
func (r *Replay) checkStillWhole(ctx context.Context) error {
	letters, err := r.Filler.Letters(ctx)
	if err != nil {
		return err
	}
	var lacks []string
	for _, letter := range letters {
		if letter.State != "superseded" {
			lacks = append(lacks, fmt.Sprintf("%s cannot be loaded: %s", letter.Places[letter.Blamed], letter.Reason))
		}
	}
	if r.memo.FromLake { // of all gaps, only retention's can open behind the subscriptions
		if changelog, err := r.openChangelog(ctx); err != nil {
			return err
		} else if changelog != nil && changelog.Trimmed() {
			lacks = append(lacks, "retention has dropped rows of "+changelog.String())
		}
	}
	return r.refuse(lacks)
}
