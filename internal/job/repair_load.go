package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/secret"
)

// maxRefusals is how many of the sink's reasons an answer has. Like all answers, it stays in the commit log for a while.
const maxRefusals = 16

// serveRepair answers one step.
func (t *term) serveRepair(ctx context.Context, r *request) error {
	if r.Repair == nil {
		return errors.New("the request names no step")
	}
	reply, err := t.takeStep(t.untilStop(ctx), r.Repair)
	if err != nil {
		return err
	}
	details, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	return t.journal.append(ctx, record{Answer: &Answer{Request: r.ID, Text: r.Repair.Step, Details: details}})
}

func (t *term) takeStep(ctx context.Context, step *repairStep) (reply repairReply, err error) {
	id := step.Watch
	if id == "" && step.Step == stepWatch {
		if err = t.commons.refresh(ctx); err == nil {
			id, err = t.startWatch(step)
		}
		if err != nil {
			return reply, err
		}
	}
	w := t.watches.use(id)
	if w == nil {
		return repairReply{Lost: true}, nil
	}
	defer w.serving.enter(ctx)()
	if t.watches.use(id) == nil {
		return repairReply{Lost: true}, nil
	}
	defer t.watches.use(id)
	switch step.Step {
	case stepWatch:
		reply.Watch = id
		if reply.From, err = t.watchKeys(ctx, w, readDigests(step.Keys)); err != nil {
			w.end()
		}
	case stepSend:
		return w.receive(step)
	case stepStage:
		return t.stage(ctx, w, step)
	case stepGuard:
		reply.Changed, err = t.guardFor(ctx, w, step)
	case stepCommit:
		reply.Committed, err = t.commitRepair(ctx, w, step.Batch)
	case stepEnd:
		err = t.rollBack(ctx, w, t.watches.guardedBy(w))
		w.end()
	default:
		err = errOlderRelease
	}
	return reply, err
}

// receive passes over a piece that it has had.
func (w *keyWatch) receive(step *repairStep) (repairReply, error) {
	if step.Offset == 0 && (step.Load > w.load || step.Load == w.load && w.packed == nil) {
		w.load, w.packed = step.Load, nil
	}
	switch {
	case step.Load != w.load || step.Offset > len(w.packed):
		return repairReply{Lost: true}, nil
	case step.Offset+len(step.Piece) > maxLoadBytes:
		return repairReply{}, fmt.Errorf("a load of a repair has at most %d MiB", maxLoadBytes>>20)
	case step.Offset == len(w.packed):
		w.packed = append(w.packed, step.Piece...)
	}
	return repairReply{}, nil
}

// stage prepares the rows whose keys have not changed. A job without shards commits them too.
func (t *term) stage(ctx context.Context, w *keyWatch, step *repairStep) (reply repairReply, err error) {
	if step.Load != w.load || w.packed == nil {
		return repairReply{Lost: true}, nil
	}
	changes, err := unpackRows(w.packed, w.table, w.key)
	if err != nil {
		return reply, err
	}
	if err := t.rollBack(ctx, w, t.watches.guardedBy(w)); err != nil {
		return reply, err
	}
	load, err := t.prepareRepair(ctx, w, changes, step.Omit, &reply)
	if blames := blamesIn(err); blames != nil {
		for _, blame := range blames[:min(len(blames), maxRefusals)] {
			reason := strings.TrimPrefix(reasonOf(blame), "table "+w.table+": ")
			reply.Refused = merged(reply.Refused, map[int]string{int(blame.Position.Entry): abridge(secret.Scrub(reason), maxReasonBytes)})
		}
		return reply, nil
	} else if load == nil {
		return reply, err
	}
	if t.shard.Count > 1 {
		reply.Batch = load.batch
		return reply, nil
	}
	reply.Committed, err = t.commitRepair(ctx, w, load.batch)
	return reply, err
}

// prepareRepair adds to the reply what it leaves out. It returns no load if that is all.
func (t *term) prepareRepair(ctx context.Context, w *keyWatch, changes *cdc.Changes, omitted rowSet, reply *repairReply) (*guardedLoad, error) {
	endTurn, err := t.turns.await(ctx, scope{tables: []string{w.table}})
	if err != nil {
		return nil, err
	}
	defer endTurn()
	shared, err := t.applyPolicy(ctx, changes)
	if err != nil {
		return nil, err
	}
	digest, _ := digester(changes, w.key)
	keys, omit := make([]keyDigest, len(changes.Kinds)), make([]bool, len(changes.Kinds))
	for row := range keys {
		keys[row] = digest(row)
	}
	load := &guardedLoad{batch: fmt.Sprintf("%s%s%d", t.id, repairMark, t.batches.Add(1))}
	reply.Changed = t.watches.changed(w, keys)
	for row, kind := range changes.Kinds {
		if shared && kind.Retracts() && (row == 0 || keys[row-1] != keys[row]) {
			reply.Shared.add(row)
		}
		if omit[row] = omitted.has(row) || reply.Changed.has(row) || reply.Shared.has(row); !omit[row] {
			load.keys = append(load.keys, keys[row])
		}
	}
	if changes, err = changes.Without(omit); err != nil || len(changes.Kinds) == 0 {
		return nil, err
	}
	if load.tokens, err = t.prepareAs(ctx, load.batch, []*cdc.Changes{changes}, nil, &pacer{}); err != nil {
		return nil, err
	}
	if t.watches.guard(w, load) != nil {
		return nil, errors.New("a key has changed out of turn")
	}
	// If this is stored, the next owner comes after the prepared load, and finds it.
	return load, t.journal.append(ctx, record{})
}

// applyPolicy has the rows loaded by the owner's config, and reports whether others may write the table too.
func (t *term) applyPolicy(ctx context.Context, changes *cdc.Changes) (shared bool, err error) {
	table := changes.Table
	_, route, _ := t.routeFrom(t.fact(firstSource+table.Name), table.Name)
	table.Policy = route.Policy
	table.FixedTarget = true // the rows may be of another shape than the job's, which the table follows
	var target *cdc.Table
	if err := t.Retry(ctx, "describe table "+table.Name, func() (err error) {
		target, err = t.Sink.Describe(ctx, table.Name)
		return err
	}); err != nil {
		return false, err
	} else if target == nil {
		return false, fmt.Errorf("table %s does not exist", table.Name)
	}
	// A whole row would reset the columns of which the repair knows nothing.
	for _, column := range target.Columns {
		isFilled := table.ColumnIndex(column.Name) >= 0
		for name := range table.Expressions {
			isFilled = isFilled || strings.EqualFold(name, column.Name)
		}
		table.PartialUpdate = table.PartialUpdate || !isFilled
	}
	if table.Deletes == cdc.IgnoreDeletes {
		table.Deletes = cdc.ApplyDeletes
	}
	return route.PartialUpdate, nil
}

// guardFor guards another shard's load, as will whoever owns this one next, unless some of its keys have changed.
func (t *term) guardFor(ctx context.Context, w *keyWatch, step *repairStep) (changed rowSet, err error) {
	if !isRepair(step.Batch) || len(step.Batch) > maxReasonBytes {
		return nil, errors.New("the request names no load of a repair")
	}
	if earlier := t.watches.guardedBy(w); earlier != nil && earlier.batch != step.Batch {
		if err := t.rollBack(ctx, w, earlier); err != nil {
			return nil, err
		}
	}
	if changed = t.watches.guard(w, &guardedLoad{batch: step.Batch, keys: readDigests(step.Keys)}); changed != nil {
		return changed, nil
	}
	return nil, t.journal.update(ctx, func(s *state) *record {
		if slices.Contains(s.Begun, step.Batch) {
			return nil
		}
		return &record{Begin: step.Batch}
	})
}

// commitRepair reports false if the load, or a part of it, was rolled back or has expired.
func (t *term) commitRepair(ctx context.Context, w *keyWatch, batchID string) (committed bool, err error) {
	load := t.watches.guardedBy(w)
	if load == nil || load.batch != batchID {
		return false, nil
	}
	for _, token := range load.tokens {
		var outcome cdc.Outcome
		if err := t.Retry(ctx, "commit a repair", func() (err error) {
			outcome, err = t.Sink.Commit(ctx, token)
			return err
		}); err != nil {
			return false, err
		} else if outcome != cdc.Committed {
			return false, t.rollBack(ctx, w, load)
		}
	}
	t.watches.unguard(w, load)
	t.Logger.Info("repaired rows for `sidereal verify`", "table", w.table, "rows", len(load.keys))
	return true, t.journal.append(ctx, record{End: batchID})
}
