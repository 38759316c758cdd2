package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

// recovery is the finishing of one commit that the last owner began.
type recovery struct {
	ended chan struct{}
	err   error
}

// recover finishes a commit in the background. Only the lanes of its partitions and tables wait for it.
func (t *term) recover(promise *intent) {
	r, endTurn := &recovery{ended: make(chan struct{})}, t.turns.seize(promise.scope())
	for partition := range promise.To {
		t.recoveries[partition] = r
	}
	t.Logger.Info("finishing a commit that the last owner began", "to", promise.To)
	t.helpers.Go(func() {
		defer close(r.ended)
		defer endTurn()
		ctx, end := t.loop(t.stop, "the last owner's commit")
		defer end()
		if r.err = t.finish(ctx, promise); t.stop.Err() != nil {
			r.err = t.stop.Err()
		} else if r.err == nil {
			t.Logger.Info("finished the last owner's commit", "to", promise.To)
		} else if t.stillOwns(ctx) {
			t.Logger.Error("cannot finish the last owner's commit", "to", promise.To, "error", r.err)
		}
	})
}

// awaitRecovery returns once a partition's position is settled.
func (t *term) awaitRecovery(ctx context.Context, partition string) error {
	r := t.recoveries[partition]
	if r == nil {
		return nil
	}
	defer pulse.Wait(ctx)()
	<-r.ended
	return r.err
}

func (t *term) awaitRecoveries(ctx context.Context) (first error) {
	for partition := range t.recoveries {
		first = cmp.Or(first, t.awaitRecovery(ctx, partition))
	}
	return first
}

// finish keeps an earlier owner's promise.
func (t *term) finish(ctx context.Context, promise *intent) error {
	reload, err := t.settle(ctx, promise)
	if err != nil || len(reload) == 0 {
		return err
	}
	// The whole range goes into one batch: a part of it could take rows back to older versions.
	var ranges []cdc.Range
	for _, partition := range *t.partitions.Load() {
		if until, ok := promise.To[partition.Name]; ok {
			after, _ := t.journal.position(partition.Name)
			ranges = append(ranges, cdc.Range{Partition: partition, After: after, Until: &until})
		}
	}
	var b *batch
	if err := t.Retry(ctx, "read a batch again", func() (err error) {
		if promise.Answer != nil && len(ranges) > 0 {
			b, err = t.rereadLetter(ctx, promise.Answer.Letter)
		} else {
			b, err = t.reread(ctx, ranges)
		}
		return err
	}); err != nil {
		return err
	}
	leadsThere := len(ranges) == len(promise.To)
	for _, table := range reload {
		leadsThere = leadsThere && slices.Contains(b.scope().tables, table)
	}
	if !leadsThere && !t.AcceptLoss {
		return fault.Setupf("the last commit has to be loaded again into %v, but the config no longer leads there from %v; "+
			"start once with the earlier topics and table names, or with --accept-loss", reload, promise.To)
	}
	b.to, b.marks, b.answer, b.reload = promise.To, promise.Marks, promise.Answer, reload
	if err := t.setAsideUndecoded(ctx, b); err != nil {
		return err
	}
	return t.commit(ctx, b, &pacer{})
}

func (t *term) reread(ctx context.Context, ranges []cdc.Range) (*batch, error) {
	reader, intake := t.Source.NewReader(), t.newIntake(func(source cdc.SourceTable) (cdc.Route, error) { return t.route(ctx, source) })
	defer reader.Close()
	for _, stretch := range ranges {
		if err := reader.Add(ctx, stretch); err != nil {
			return nil, err
		}
	}
	for {
		message, err := reader.Next(ctx, nil)
		if err == io.EOF { //nolint:errorlint // a connection's error may wrap it
			b := intake.flush(nil)
			t.dropRepeats(b)
			return b, nil
		}
		pulse.Beat(ctx)
		if err := intake.add(message, err); err != nil {
			return nil, fmt.Errorf("load the last commit again: %w", err)
		}
	}
}
