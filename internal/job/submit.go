package job

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// Order is what a command wants done.
type Order struct {
	Wish
	// Letters are those to retry or discard, in order.
	Letters []string
	// Patience is how long another process is given for each answer.
	Patience time.Duration
	// Report is told each answer, the shard that it is of, and whether it is another process's.
	Report func(answer *Answer, shard cdc.Shard, remote bool)
}

const (
	// askInterval is how often a request is sent, and the job claimed in case that its owner has gone.
	askInterval    = 2 * time.Second
	answerInterval = 50 * time.Millisecond
)

// shardLog is the commit log of a shard, or of a whole job, as a command finds it.
type shardLog struct {
	shard cdc.Shard
	name  string
	*state
}

func (j *Job) readLogs(ctx context.Context) (logs []shardLog, err error) {
	main, err := j.readState(ctx, mainLog)
	if err != nil || main.Layout == nil {
		return []shardLog{{state: main}}, err
	}
	for index := range main.Layout.Count {
		log := shardLog{shard: cdc.Shard{Index: index, Count: main.Layout.Count}, name: main.Layout.logOf(index)}
		if log.state, err = j.readState(ctx, log.name); err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

// Submit has the owners of the job's shards carry out an order: each letter's own, or else all.
func (j *Job) Submit(ctx context.Context, order Order) error {
	logs, err := j.readLogs(ctx)
	if err != nil {
		return err
	} else if len(logs) == 1 && !logs[0].Opened && len(logs[0].Positions) == 0 && (order.Action != Retire || len(logs[0].Subscribed) == 0) {
		return fault.Setupf("job %s has never run with this source", j.Name)
	}
	if err := checkTopics(logs, order.Topics); err != nil {
		return fault.Setupf("job %s: %w", j.Name, err)
	}
	if order.Action == Retire && refuseRetirement(logs, order) {
		return nil
	}
	pending := make([][]*request, len(logs))
	add := func(log int, letter string) {
		pending[log] = append(pending[log], &request{Version: requestVersion, ID: rand.Text(), Shard: logs[log].shard, Letter: letter, Wish: order.Wish})
	}
	for _, letter := range order.Letters {
		add(max(0, slices.IndexFunc(logs, func(log shardLog) bool { return len(log.letter(letter)) > 0 })), letter)
	}
	for i, log := range logs {
		if controls[order.Action] != nil {
			add(i, "")
		}
		err = errors.Join(err, j.submitTo(ctx, log, pending[i], order))
	}
	return err
}

func (j *Job) guestSeat(log shardLog) *seat {
	return &seat{Job: j, shard: log.shard, layout: log.Layout, guest: true}
}

// Subscribe has the source keep messages for the job from now on, as the job's start would. It leaves that to an owner, if there is one.
func (j *Job) Subscribe(ctx context.Context) error {
	logs, err := j.readLogs(ctx)
	for i := 0; i < len(logs) && err == nil; i++ {
		if logs[i].Retired {
			return fault.Setupf("job %s is retired", j.Name)
		}
		var owner *ownership
		if owner, err = j.guestSeat(logs[i]).take(ctx, ctx); errors.Is(err, cdc.ErrOwned) {
			err = nil
		} else if err == nil {
			err = owner.term(ctx, func(t *term, ctx context.Context) error {
				return t.Retry(ctx, "list the source's partitions", func() error { _, err := t.discover(ctx); return err })
			})
			owner.close()
		}
	}
	return err
}

// submitTo makes this process the owner while there is no other. It reads no message then.
func (j *Job) submitTo(ctx context.Context, log shardLog, pending []*request, order Order) error {
	progress := time.Now()
	// work goes through the requests until one gets no answer.
	work := func(remote bool, serve func(*request) (*Answer, error)) error {
		for ; len(pending) > 0; pending, progress = pending[1:], time.Now() {
			answer, err := serve(pending[0])
			if answer == nil {
				return err
			}
			order.Report(answer, log.shard, remote)
		}
		return nil
	}
	for seat := j.guestSeat(log); len(pending) > 0; {
		if time.Since(progress) > order.Patience {
			return errNoAnswer(j.Name, pending[0], order.Patience)
		}
		owner, err := seat.take(ctx, ctx)
		if errors.Is(err, cdc.ErrOwned) {
			err = work(true, func(r *request) (*Answer, error) { return j.ask(ctx, log.name, r) })
		} else if err == nil {
			err = owner.term(ctx, func(t *term, ctx context.Context) error {
				if order.Action == Retry { // all else must work while the sink is down
					if _, err := t.start(ctx); err != nil {
						return err
					}
				}
				return work(false, func(r *request) (*Answer, error) { return t.serve(ctx, r) })
			})
			owner.close()
		}
		if err != nil && !errors.Is(err, errDeposed) {
			return err
		}
	}
	return nil
}

func errNoAnswer(job string, r *request, patience time.Duration) error {
	if r.Shard.Count > 0 {
		job += ", shard " + r.Shard.String() + ","
	}
	if r.Letter == "" {
		return fmt.Errorf("the process that owns job %s has not answered within %s; see its log for whether it has done the work since", job, patience)
	}
	return fmt.Errorf("the process that owns job %s has not answered for letter %s within %s; "+
		"see its log, and `sidereal dlq list` for whether it has done the work since", job, r.Letter, patience)
}

// ask sends a request, and returns nil unless it is answered soon.
func (j *Job) ask(ctx context.Context, log string, r *request) (*Answer, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	if err := j.Retry(ctx, "reach the job's owner", func() error { return j.Source.Ask(ctx, text) }); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(askInterval); time.Now().Before(deadline) && sleep(ctx, answerInterval); {
		s, err := j.readState(ctx, log)
		if answer := s.answerTo(r.ID); answer != nil || err != nil {
			return answer, err
		}
	}
	return nil, context.Cause(ctx)
}
