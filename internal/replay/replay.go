// Package replay rebuilds one StarRocks table while its pipeline runs.
//
// A job of its own, the filler, loads a shadow table from the lake and then from Pulsar, in rounds that each go
// to the topics' end. Before the last round the table is paused in the pipeline's job, its owner. The shadow is
// then swapped in, and the owner told how far it is filled. A memo in Pulsar lets a second run finish the first.
package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"sidereal/cdc"
	"sidereal/internal/errand"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/tiers"
	"sidereal/starrocks"
)

// shortRound is one after which the table is paused, for about as long.
const shortRound = 5 * time.Second

// The places that a replay can start from.
const (
	FromEither    = "auto"
	FromMirror    = "mirror"
	FromChangelog = "changelog"
)

// Replay is the rebuilding of one table.
type Replay struct {
	Table string
	// Owner is only given orders. Filler reads both tiers.
	Owner, Filler *job.Job
	Lake          *tiers.Lake
	Shadows       *starrocks.Shadows
	// SharedTable is set if the config says that others write some of the table's columns.
	SharedTable bool
	// SharedKeys is set if it says that others write rows there.
	SharedKeys bool
	// NoMirror is set if the config has mirrors switched off, so that one which exists is not kept current.
	NoMirror bool
	Options

	source *source
	memo   *memo
	owner  *errand.Orders
	// sources names the first source tables that either job has loaded into the table.
	sources []string
	// owned are the owner's positions, and earliest those before the first message that Pulsar has.
	owned, earliest cdc.Positions
	// inPulsar says of each of the table's partitions whether Pulsar has all its messages.
	inPulsar map[string]bool
	// accepted has what the operator has been told may be missing.
	accepted []string
}

// Options are the operator's choices.
type Options struct {
	From string
	// AcceptPartial goes on although the new table may lack changes.
	AcceptPartial bool
	// Recreate defines the shadow as the config would a missing table, and not like the old one.
	Recreate bool
	// Patience is how long the owner is given for each answer.
	Patience time.Duration
	// Say tells the operator of a step.
	Say func(format string, args ...any)
}

// Close frees the connections.
func (r *Replay) Close() {
	r.Shadows.Close()
	_ = errors.Join(r.Owner.Source.Close(), r.Filler.Source.Close(), r.Filler.Sink.Close()) // the work is done
}

// Run rebuilds the table, or finishes an earlier run. After an error that leaves something behind, Started reports true.
func (r *Replay) Run(ctx context.Context) (err error) {
	if err := r.open(ctx); err != nil {
		return err
	}
	defer r.memo.Close()
	swapped, err := r.isSwapped(ctx)
	switch {
	case err != nil || swapped:
	case r.memo.Begun:
		r.Say("going on with the replay into %s", r.memo.Shadow)
	default:
		err = r.begin(ctx)
	}
	if err == nil && !swapped {
		err = r.catchUpAndSwap(ctx)
	}
	if err != nil {
		return err
	}
	return r.handOver(ctx)
}

// Abort leaves nothing of an earlier run, unless that has swapped the table: it is then finished.
func (r *Replay) Abort(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	defer r.memo.Close()
	if r.memo.Shadow == "" {
		r.Say("no replay of %s is under way", r.Table)
		return nil
	}
	if swapped, err := r.isSwapped(ctx); err != nil {
		return err
	} else if swapped {
		r.Say("the new table is already swapped in, so the replay is finished instead")
		return r.handOver(ctx)
	}
	shadow := r.memo.Shadow
	if err := r.discard(ctx); err != nil {
		return err
	}
	r.Say("aborted: %s and the replay's subscriptions are gone, and %s is as it was", shadow, r.Table)
	return nil
}

// Started reports whether a replay has subscriptions or a shadow that wait for another run.
func (r *Replay) Started() bool { return r.memo != nil && r.memo.Shadow != "" }

func (r *Replay) open(ctx context.Context) (err error) {
	r.source = r.adaptFiller()
	if r.memo, err = claimMemo(ctx, r.Filler, r.Table); err != nil {
		return err
	}
	r.owner = &errand.Orders{Job: r.Owner, Table: r.Table, Patience: r.Patience, Paused: &r.memo.Paused, Save: r.memo.save}
	return nil
}

// begin subscribes before it looks at the lake, so that Pulsar keeps all that the lake does not have yet.
func (r *Replay) begin(ctx context.Context) error {
	if err := r.discard(ctx); err != nil { // an earlier run may have died here
		return err
	}
	if err := r.findTopics(ctx); err != nil {
		return err
	}
	r.memo.Shadow = r.Table + "__replay_" + time.Now().UTC().Format("20060102_150405")
	// The name is about to be the replay's to drop, and may be that of the table which the last one replaced.
	if id, err := r.tableID(ctx, r.memo.Shadow); err != nil || id != "" {
		if r.memo.Shadow += "_" + id; err != nil {
			r.memo.Shadow = ""
			return err
		}
	}
	if err := r.memo.save(ctx); err != nil {
		return err
	}
	start, err := r.subscribeAndChoose(ctx)
	if err != nil {
		return errors.Join(err, r.discard(context.WithoutCancel(ctx)))
	}
	old, err := r.tableID(ctx, r.Table)
	if err == nil && old != "" && !r.Recreate {
		err = r.Filler.Retry(ctx, "create the shadow table", func() error { return r.Shadows.CreateLike(ctx, r.memo.Shadow, r.Table) })
	}
	if err == nil && start != nil {
		err = r.loadMirror(ctx, start)
	} else if err == nil {
		r.Say("loading %s from the changelog, and then from Pulsar", r.memo.Shadow)
	}
	if err != nil {
		return err
	}
	r.memo.Begun = true
	return r.memo.save(ctx)
}

func (r *Replay) catchUpAndSwap(ctx context.Context) (err error) {
	r.memo.ShadowID = ""
	defer func() {
		// Once the swap has been tried, only a look at the table tells whether the owner may go on.
		if err != nil && r.memo.ShadowID == "" {
			err = errors.Join(err, r.owner.Resume(context.WithoutCancel(ctx)))
		}
	}()
	for last := time.Duration(math.MaxInt64); ; {
		began := time.Now()
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		took := time.Since(began)
		if took < shortRound || took >= last {
			break
		}
		last = took
	}
	for _, step := range []func(context.Context) error{r.checkStillWhole, r.pause, r.catchUp, r.checkStillWhole, r.swap} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replay) swap(ctx context.Context) error {
	filled, err := r.Filler.Progress(ctx)
	if err != nil {
		return err
	}
	id, err := r.tableID(ctx, r.memo.Shadow)
	if err != nil {
		return err
	} else if id == "" {
		return fmt.Errorf("neither the lake nor Pulsar has a row for table %s, so there is nothing to build it from", r.Table)
	}
	delete(filled.Positions, mirrorPartition.Name)
	r.memo.ShadowID, r.memo.UpTo = id, filled.Positions
	if err := r.memo.save(ctx); err != nil {
		return err
	}
	err = r.Filler.Retry(ctx, "swap the table", func() error { return r.Shadows.Install(ctx, r.memo.Shadow, id, r.Table) })
	if fault.IsSetup(err) {
		r.memo.ShadowID = "" // the server has refused, so the old table is in place
	}
	return err
}

func (r *Replay) isSwapped(ctx context.Context) (bool, error) {
	if r.memo.ShadowID == "" {
		return false, nil
	}
	id, err := r.tableID(ctx, r.Table)
	return id == r.memo.ShadowID, err
}

func (r *Replay) tableID(ctx context.Context, table string) (id string, err error) {
	err = r.Filler.Retry(ctx, "look for table "+table, func() (err error) {
		id, err = r.Shadows.ID(ctx, table)
		return err
	})
	return id, err
}

// discard undoes a replay that has not swapped.
func (r *Replay) discard(ctx context.Context) error {
	if r.memo.Shadow == "" {
		return nil
	}
	r.memo.Begun, r.memo.ShadowID = false, ""
	if err := r.memo.save(ctx); err != nil {
		return err
	}
	if err := r.owner.Resume(ctx); err != nil {
		return err
	}
	if err := r.Filler.Retry(ctx, "drop the shadow table", func() error { return r.Shadows.Drop(ctx, r.memo.Shadow) }); err != nil {
		return err
	}
	return r.forget(ctx)
}

// forget removes the filler's traces, and then the memo.
func (r *Replay) forget(ctx context.Context) error {
	if err := r.Filler.Erase(ctx, r.memo.Partitions); err != nil {
		return err
	}
	r.memo.notes = notes{}
	return r.memo.save(ctx)
}
