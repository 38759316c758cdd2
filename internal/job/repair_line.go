package job

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sidereal/cdc"
)

// ownerLine takes a repair's steps to one term of a shard's owner, which may be this process.
type ownerLine struct {
	seat     *seat
	log      string
	patience time.Duration
	// watch is empty until the owner has one, and again once that is lost.
	watch string
	guest *guestTerm
}

func (j *Job) lineTo(log shardLog, patience time.Duration) *ownerLine {
	return &ownerLine{seat: j.guestSeat(log), log: log.name, patience: patience}
}

func (l *ownerLine) ask(ctx context.Context, step repairStep) (reply repairReply, err error) {
	step.Watch = l.watch
	answer, err := l.deliver(ctx, &request{Version: requestVersion, ID: rand.Text(), Shard: l.seat.shard, Wish: Wish{Action: repairAction}, Repair: &step})
	switch {
	case errors.Is(err, errDeposed) || errors.Is(err, ErrRepairLost):
	case err != nil:
		return reply, err
	case answer.Failed:
		return reply, fmt.Errorf("job %s refuses the repair: %s", l.seat.Name, answer.Text)
	default:
		if err := json.Unmarshal(answer.Details, &reply); err != nil || !reply.Lost {
			return reply, err
		}
	}
	l.watch = ""
	return repairReply{}, ErrRepairLost
}

func (l *ownerLine) deliver(ctx context.Context, r *request) (*Answer, error) {
	for began, asks := time.Now(), l.watch != ""; l.guest == nil; asks = false {
		if time.Since(began) > l.patience {
			return nil, errNoAnswer(l.seat.Name, r, l.patience)
		}
		if !asks {
			owner, err := l.seat.take(ctx, ctx)
			if err == nil {
				l.guest = startGuestTerm(ctx, owner) // which also rolls back what the last owner had of this repair
				break
			} else if !errors.Is(err, cdc.ErrOwned) {
				return nil, err
			}
		}
		if answer, err := l.seat.ask(ctx, l.log, r); answer != nil || err != nil {
			return answer, err
		}
	}
	return l.guest.serve(r)
}

func (l *ownerLine) close(ctx context.Context) {
	if l.watch != "" && ctx.Err() == nil {
		l.patience = min(l.patience, askInterval)
		_, _ = l.ask(ctx, repairStep{Step: stepEnd}) // or else it expires
	}
	if l.watch = ""; l.guest != nil {
		close(l.guest.requests)
		<-l.guest.ended
		l.guest = nil
	}
}

// guestTerm is a term in which a command serves its own requests, for as long as it likes.
type guestTerm struct {
	requests chan *request
	answers  chan *Answer
	ended    chan struct{}
	// err is why it has ended.
	err error
}

func startGuestTerm(ctx context.Context, owner *ownership) *guestTerm {
	g := &guestTerm{requests: make(chan *request), answers: make(chan *Answer), ended: make(chan struct{})}
	go func() {
		defer close(g.ended)
		defer owner.close()
		g.err = owner.term(ctx, func(t *term, ctx context.Context) error {
			if _, err := t.start(ctx); err != nil {
				return err
			}
			for r := range g.requests {
				answer, err := t.serve(ctx, r)
				if err != nil {
					return err
				}
				g.answers <- answer
			}
			return nil
		})
	}()
	return g
}

func (g *guestTerm) serve(r *request) (*Answer, error) {
	select {
	case g.requests <- r:
		select {
		case answer := <-g.answers:
			return answer, nil
		case <-g.ended:
		}
	case <-g.ended:
	}
	return nil, g.err
}
