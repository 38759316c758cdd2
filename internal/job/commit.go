package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// parallelCommits is how many of a batch's tokens are committed at once.
const parallelCommits = 8

// deliver commits a batch that a lane has read.
func (t *term) deliver(ctx context.Context, b *batch, pace *pacer) error {
	end, err := t.turns.await(ctx, b.scope())
	if err != nil {
		return err
	}
	defer end()
	if err := b.unfit(); err != nil {
		return err
	}
	// A retry that failed after its intent has no lane that stops. This batch would replace the intent.
	if _, intents := t.journal.unfinished(); slices.ContainsFunc(intents, func(i *intent) bool { return i.Answer != nil && sharePartition(i.To, b.to) }) {
		return errors.New("the retry of a dead letter could not be committed; the next start finishes it")
	}
	if err := t.noteTopics(ctx, b.tables); err != nil {
		return err
	}
	if err := t.noteGaps(ctx, b.gaps); err != nil {
		return err
	}
	if err := t.noteAdditions(ctx, b); err != nil {
		return err
	}
	if err := t.noteMoves(ctx, b.decoded()); err != nil {
		return err
	}
	b.marks = t.dropRepeats(b)
	if err = t.setAsideUndecoded(ctx, b); err == nil {
		err = t.commit(ctx, b, pace)
	}
	if blamed := (*cdc.MessageError)(nil); errors.As(err, &blamed) && b.reload == nil {
		until := maps.Clone(b.to)
		until[blamed.Partition.Name] = blamed.Position.Before()
		return b.reject(blamed, until)
	}
	return err
}

// commit takes a batch through the protocol: begin, prepare, intent, commit each token, done. When it
// returns nil, everything up to the positions is in the sink or a dead letter, and may be acknowledged.
// The caller has the batch's turn.
//
// A batch of many tables goes through it in waves. Each intent owes the tables of the later ones, like
// those whose loads were lost.
func (t *term) commit(ctx context.Context, b *batch, pace *pacer) (err error) {
	if err := t.noteChanges(ctx, b); err != nil {
		return err
	}
	var lost backoff
	defer func() {
		if t.watch.endRetry(&lost); err == nil {
			t.watch.noteRows(b.loaded)
		}
	}()
	for {
		id, tokens, later, err := t.prepareAllGood(ctx, b, pace)
		if err != nil {
			return err
		}
		if len(tokens)+len(later) == 0 {
			return t.journal.append(ctx, record{End: id, Done: b.to, Marks: b.marks, Answer: b.answer})
		}
		// From here on the tokens are never rolled back: a failed append may have been stored.
		promise := &intent{To: b.to, Tokens: tokens, Reload: later, Marks: b.marks, Answer: b.answer}
		if err := t.journal.append(ctx, record{End: id, Intent: promise}); err != nil {
			return err
		}
		if b.reload, err = t.settle(ctx, promise); err != nil || len(b.reload) == 0 {
			return err
		} else if len(b.reload) == len(later) {
			continue
		}
		if again, err := t.tryAgain(ctx, "commit", fault.Passing(errors.New("the sink lost a prepared load")), &lost); !again {
			return err
		}
	}
}

// prepareAllGood prepares a batch's next wave, again and again without the changes that turn out to be dead
// letters. It also names the tables that are left for later.
func (t *term) prepareAllGood(ctx context.Context, b *batch, pace *pacer) (id string, tokens []cdc.Token, later []string, err error) {
	for {
		tables, err := t.siftFaults(ctx, b)
		if err != nil {
			return "", nil, nil, err
		}
		if later = nil; len(tables) > t.Flush.Tables && b.answer == nil { // a retry is taken or refused whole
			for _, changes := range tables[t.Flush.Tables:] {
				later = append(later, changes.Table.Name)
			}
			tables = tables[:t.Flush.Tables]
		}
		// What a replay has loaded supersedes dead letters like any other change.
		superseded, err := t.review(b, tables)
		if err == nil && b.answer == nil {
			tables, err = t.aboveFloors(tables)
		}
		if err == nil {
			id, tokens, err = t.prepare(ctx, underAlias(tables, b.alias), superseded, pace)
		}
		blames := blamesIn(err)
		if blames == nil {
			for _, changes := range tables {
				b.loaded = merged(b.loaded, map[string]*kindCounts{changes.Table.Name: countKinds(changes.Kinds)})
			}
			return id, tokens, later, err
		}
		if err := t.withdraw(ctx, superseded, blames); err != nil {
			return "", nil, nil, err
		}
		if !t.DeadLetters.Enabled || b.answer != nil {
			return "", nil, nil, err
		}
		if err := t.setAsideRefused(ctx, b, blames); err != nil {
			return "", nil, nil, err
		}
	}
}

// prepare stores changes in the sink under a new batch id, of which the next owner will know.
func (t *term) prepare(ctx context.Context, tables []*cdc.Changes, superseded []supersession, pace *pacer) (id string, tokens []cdc.Token, err error) {
	if len(tables) == 0 && len(superseded) == 0 {
		return "", nil, nil
	} else if len(tables) == 0 {
		return "", nil, t.journal.append(ctx, record{Superseded: superseded})
	}
	id = fmt.Sprintf("%s-%d", t.id, t.batches.Add(1))
	tokens, err = t.prepareAs(ctx, id, tables, superseded, pace)
	return id, tokens, err
}

func (t *term) prepareAs(ctx context.Context, id string, tables []*cdc.Changes, superseded []supersession, pace *pacer) (tokens []cdc.Token, err error) {
	batch := &cdc.Batch{ID: id, Tables: tables, Past: past{t}}
	batch.Confirm = func(ctx context.Context) error { return t.journal.append(ctx, record{}) }
	if err := t.journal.append(ctx, record{Begin: batch.ID, Superseded: superseded, Firsts: t.newFirsts(tables)}); err != nil {
		return nil, err
	}
	err = t.retryAs(ctx, t.SinkRetries, "load a batch", func() (err error) {
		if tokens, err = t.Sink.Prepare(ctx, batch); fault.IsOverload(err) {
			pace.slowDown()
		}
		return err
	})
	if err != nil {
		t.abandon(ctx, batch.ID)
	}
	return tokens, err
}

// abandon is a courtesy to the sink, whose own timeouts clean up too. After a failure the next owner tries.
func (t *term) abandon(ctx context.Context, batchID string) {
	if err := t.Sink.Abandon(ctx, batchID); err == nil {
		_ = t.journal.append(ctx, record{End: batchID}) // a failure ends the term
	} else if ctx.Err() == nil {
		t.Logger.Warn("cannot roll back an unfinished batch", "batch", batchID, "error", err)
	}
}

// settle commits an intent's tokens. It returns the tables that have to be loaded again, or else
// records that the intent is done.
func (t *term) settle(ctx context.Context, promise *intent) (reload []string, err error) {
	reload = slices.Clone(promise.Reload)
	var mutex sync.Mutex
	var commits errgroup.Group
	commits.SetLimit(parallelCommits)
	for _, token := range promise.Tokens {
		commits.Go(func() error {
			committed, err := t.commitToken(ctx, token)
			if err == nil && !committed {
				mutex.Lock()
				defer mutex.Unlock()
				reload = append(reload, token.Table)
			}
			return err
		})
	}
	if err := commits.Wait(); err != nil {
		return nil, err
	}
	if len(reload) == 0 {
		return nil, t.journal.append(ctx, record{Done: promise.To, Marks: promise.Marks, Answer: promise.Answer})
	}
	// What is known now is written down before the sink can forget it.
	return reload, t.journal.append(ctx, record{Intent: &intent{To: promise.To, Reload: reload, Marks: promise.Marks, Answer: promise.Answer}})
}

// commitToken returns false if the token's changes have to be loaded again.
func (t *term) commitToken(ctx context.Context, token cdc.Token) (committed bool, err error) {
	var outcome cdc.Outcome
	if err := t.retryAs(ctx, t.SinkRetries, "commit a load", func() (err error) {
		outcome, err = t.Sink.Commit(ctx, token)
		return err
	}); err != nil {
		return false, err
	}
	if told, ok := t.Settle[token.Label]; ok && outcome == cdc.Unknown {
		outcome = told
	}
	switch {
	case outcome == cdc.Committed:
		return true, nil
	case outcome == cdc.Absent:
		t.Logger.Warn("loading changes again, as their prepared load has expired", "table", token.Table, "label", token.Label)
		return false, nil
	case token.Repeatable:
		t.Logger.Warn("loading changes again, as their load is forgotten", "table", token.Table, "label", token.Label)
		return false, nil
	case time.Now().Before(token.KeptUntil):
		return true, nil // only a finished load is forgotten, and this one cannot have expired
	}
	return false, fmt.Errorf("table %s: the sink has forgotten whether load %s was committed, and loading it twice would repeat rows; "+
		"look whether the table has rows past the last commit, then start once with --settle %[2]s=committed or --settle %[2]s=absent",
		token.Table, token.Label)
}
