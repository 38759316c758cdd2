package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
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
	changelog, err := r.openChangelog(ctx)
	if err != nil {
		return nil, err
	}
	lacks, err := r.lacksByChangelog(ctx, progress, changelog)
	if err != nil {
		return nil, err
	}
	var start *mirrorStart
	if r.From != FromChangelog {
		mirror, unfit, err := r.openMirror(ctx, changelog)
		switch {
		case err != nil:
			return nil, err
		case unfit != "" && r.From == FromMirror:
			return nil, fault.Setupf("%s; use --from changelog", unfit)
		case unfit == "":
			// Pulsar by itself may have more than a mirror that began late.
			if own := r.describe(r.withJobs(mirror.RecordedGaps(), progress)); r.From == FromMirror || len(own) == 0 || len(lacks) > 0 {
				start, lacks = &mirrorStart{mirror, progress.Positions}, append(own, r.neverRead(progress)...)
			}
		}
	}
	if r.SharedTable {
		lacks = append(lacks, "the table has `partial_update`, and the columns that others write would be empty")
	}
	return start, r.refuse(lacks)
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
	for giveUp := time.Now().Add(mirrorPatience); ; time.Sleep(pollInterval) {
		if err := r.Filler.Retry(ctx, "open the mirror", func() (err error) {
			mirror, err = offload.OpenMirror(ctx, r.Lake.Warehouse, r.Lake.Database, r.Table)
			return err
		}); err != nil || mirror == nil {
			return nil, "the lake has no mirror of table " + r.Table, err
		}
		if changelog == nil || !mirror.IsBehind(changelog) {
			return mirror, "", nil
		} else if time.Now().After(giveUp) {
			return nil, mirror.String() + " is behind its changelog", nil
		}
	}
}

func (r *Replay) withJobs(gaps cdc.Gaps, progress *job.Progress) cdc.Gaps {
	return gaps.With(progress.Gaps).With(progress.Letters[""]).With(progress.Letters[r.Table])
}

// lacksByChangelog says what the changelog, which may be nil, and Pulsar together may lack.
func (r *Replay) lacksByChangelog(ctx context.Context, progress *job.Progress, changelog *offload.Kept) (lacks []string, err error) {
	var gaps cdc.Gaps
	if err := r.Filler.Retry(ctx, "read the changelog", func() (err error) {
		gaps, err = tiers.ChangelogGaps(ctx, changelog, progress, r.Table)
		return err
	}); err != nil {
		return nil, err
	}
	gaps, r.inPulsar = maps.Clone(r.withJobs(gaps, progress)), map[string]bool{}
	for _, partition := range r.source.found {
		if err := r.Filler.Retry(ctx, "look at a topic", func() error {
			earliest, err := r.Owner.Source.Locate(ctx, partition, cdc.Start{})
			if err == nil {
				r.inPulsar[partition.Name], err = r.Owner.Source.Opens(ctx, partition, earliest)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(gaps, func(partition string, _ cdc.Gap) bool { return r.inPulsar[partition] })
	if changelog != nil {
		for _, partition := range slices.Sorted(maps.Keys(changelog.Marks())) {
			if _, isRead := r.inPulsar[partition]; !isRead {
				lacks = append(lacks, partition+": it has fed the table, and the pipeline no longer reads it")
			}
		}
	}
	return slices.Concat(lacks, r.neverRead(progress), r.describe(gaps)), nil
}

// neverRead names the partitions whose start neither tier is sure to have.
func (r *Replay) neverRead(progress *job.Progress) (lacks []string) {
	for _, partition := range r.source.found {
		if _, isRead := progress.Positions[partition.Name]; !isRead && !r.inPulsar[partition.Name] {
			lacks = append(lacks, partition.Name+": the lake has never read it, and nothing shows that Pulsar still has its first message")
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
	if !slices.Contains(r.accepted, list) {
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
