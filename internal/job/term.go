package job

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

const (
	// discoveryInterval is how often new topics and partitions are looked for, and identities checked.
	discoveryInterval = 30 * time.Second
	// regroupInterval is how often a shard that should have whole tables looks whether it does.
	regroupInterval = 10 * time.Second
)

var errRegroup = errors.New("a table is fed by topics of several shards")

// term is one spell of work by an owner.
type term struct {
	*ownership
	// id and batches make up batch ids.
	id      string
	batches atomic.Int64
	// stop is done once the lanes are to commit what they have, and end.
	stop   context.Context
	memory *semaphore.Weighted
	// messages and changes count what this term has committed.
	messages, changes atomic.Int64

	// drain ends stop, and abort the commits too.
	drain func()
	abort context.CancelCauseFunc
	// reads is set for a term that runs lanes, and started once the sink is open.
	reads   bool
	started atomic.Bool
	// helpers are the goroutines beside the lanes. They end once stop is done and their commits are.
	helpers sync.WaitGroup
	turns   turns
	watches keyWatches
	// discovering is held for the whole of a discovery. partitions are those that the last one found.
	discovering sync.Mutex
	partitions  atomic.Pointer[[]*cdc.Partition]
	// partitioned holds the names of the topics with several partitions, whoever reads them.
	partitioned sync.Map
	// doubted holds the names of what was found missing once. See Check.
	doubted sync.Map
	// backlogs holds each topic's last *backlog.
	backlogs sync.Map
	// recoveries has the commits that the last owner left, by partition. It is complete before any lane starts.
	recoveries map[string]*recovery
	admission  admission
	// waitingReaders counts the lanes that wait with their readers full.
	waitingReaders atomic.Int64
	// droppingRepeats holds the names of the tables with a source whose repeats are dropped.
	droppingRepeats sync.Map
	// redirected holds the names of the tables with a source whose earlier changes went elsewhere, or nowhere.
	redirected sync.Map
	// watchingDrops holds, for each table whose dropped columns matter, the shape whose additions were last noted.
	watchingDrops sync.Map

	lanes laneSet
	// spreading is the one lane that has a crew, or is about to.
	spreading atomic.Pointer[lane]
	// ends holds where each partition ended at the start, for a run that goes only that far.
	ends cdc.Positions
}

// run starts a lane for each group of partitions, and looks after the lanes.
func (t *term) run(ctx context.Context) error {
	if view(t.journal, func(s *state) bool { return s.Retired }) {
		t.watch.enter(Ended, "retired", nil)
		t.Logger.Warn("not running, as the job is retired; remove it from the config, or give it a new `name` to start afresh")
		return nil
	}
	t.reads = true
	t.watch.enter(Starting, "", t)
	t.helpers.Go(func() { t.listen(ctx) })
	t.helpers.Go(t.measureBacklogs)
	// Starting up has nothing in flight that the next owner could not finish, so a stop ends it at once.
	groups, err := t.start(t.untilStop(ctx))
	if t.stop.Err() != nil {
		return nil //nolint:nilerr // a stop is no failure
	} else if err != nil {
		return t.failedToStart(err)
	}
	t.startedBefore = true
	for _, group := range groups {
		t.assign(ctx, group)
	}
	t.watch.enter(Running, "", t)
	t.Logger.Info("started", "partitions", len(slices.Concat(groups...)))
	err = t.supervise(ctx)
	_ = t.awaitRecoveries(ctx) // some may be of partitions that the config no longer has
	t.Logger.Info("stopped", "messages", t.messages.Load(), "changes", t.changes.Load())
	return err
}

// start opens the source and the sink, and sets about what the last owner left.
func (t *term) start(ctx context.Context) (groups [][]*cdc.Partition, err error) {
	if err := t.retryAs(ctx, t.SourceRetries, "list the source's partitions", func() (err error) {
		groups, err = t.discover(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	if t.DeadLetters.Enabled {
		if err := t.Retry(ctx, "open the dead letters", func() error { return t.Source.OpenLetters(ctx) }); err != nil {
			return nil, err
		}
	}
	if err := t.runPrelude(ctx); err != nil {
		return nil, err
	}
	if err := t.retryAs(ctx, t.SinkRetries, "open the sink", func() error { return t.Sink.Open(ctx, t.Declared, t) }); err != nil {
		return nil, err
	}
	if err := t.forgetUnusedMarks(ctx); err != nil {
		return nil, err
	}
	begun, intents := t.journal.unfinished()
	for _, batchID := range begun {
		if !isRepair(batchID) {
			t.abandon(ctx, batchID)
		} else if err := t.rollBackRepair(ctx, batchID); err != nil {
			return nil, err
		}
	}
	t.recoveries = map[string]*recovery{}
	for _, promise := range intents {
		t.recover(promise)
	}
	t.started.Store(true)
	return groups, nil
}

// supervise looks after the lanes until none is left.
func (t *term) supervise(ctx context.Context) error {
	var discoveries, regroupings <-chan time.Time
	if !t.UntilCaughtUp {
		if discoveries = time.Tick(discoveryInterval); t.WholeTables && t.shard.Count > 0 {
			regroupings = time.Tick(regroupInterval)
		}
	}
	stopping := t.stop.Done()
	var fatal error
	// A job whose pattern matches nothing yet waits for its first topic, and a paused one for its order to resume.
	for t.lanes.running > 0 || (len(t.lanes.byGroup) == 0 || t.lanes.paused > 0) && !t.UntilCaughtUp && stopping != nil {
		var act func(context.Context) error
		endWait := pulse.Wait(ctx)
		select {
		case l := <-t.lanes.ended:
			act = func(ctx context.Context) error { t.retire(ctx, l); return nil }
		case <-stopping:
			stopping, discoveries, regroupings = nil, nil, nil
		case <-discoveries:
			act = t.rediscover
		case <-regroupings:
			act = t.checkGrouping
		}
		if endWait(); act == nil {
			continue
		}
		if err := act(ctx); err != nil && t.stop.Err() == nil {
			fatal = err
			t.drain()
		}
	}
	if errors.Is(fatal, errRegroup) {
		return fatal
	} else if fatal == nil && t.stop.Err() != nil {
		return errors.Join(t.lanes.failures[t.lanes.failedBeforeStop:]...) // the others were reported in their time
	}
	return errors.Join(append(t.lanes.failures, fatal)...)
}

func (t *term) rediscover(ctx context.Context) error {
	groups, err := t.discover(t.untilStop(ctx))
	if fault.IsPassing(err) && t.stop.Err() == nil {
		t.watch.noteError("", err)
		t.Logger.Warn("cannot list the source's partitions; trying again later", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	for _, group := range groups {
		t.assign(ctx, group)
	}
	return nil
}

// checkGrouping has the shard make way, as all others soon will, so that one of them can deal the topics anew.
func (t *term) checkGrouping(ctx context.Context) error {
	if err := t.commons.refresh(t.untilStop(ctx)); err != nil || !view(t.commons.known(), t.regroups) {
		return err
	}
	t.Logger.Info("regrouping the shards, as " + errRegroup.Error())
	return errRegroup
}
