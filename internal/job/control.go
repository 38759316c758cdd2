package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
)

// controlTimeout keeps an order that Pulsar does not let through from holding up the job, or coming true much later.
const controlTimeout = 2 * time.Minute

// effect is what an order would do.
type effect struct {
	// text says so to the operator.
	text string
	// apply does all but the last step, while no lane runs, and returns the record that is that step. It is nil
	// if there is nothing to do.
	apply func(context.Context) (record, error)
}

// control answers an order about the job's reading, or interrupts the term so that the next one can.
func (t *term) control(ctx context.Context, r *request) error {
	ctx, cancel := context.WithTimeoutCause(t.untilStop(ctx), controlTimeout, fmt.Errorf("it could not be done within %s; see the job's log", controlTimeout))
	defer cancel()
	if view(t.journal, func(s *state) bool { return s.Retired }) && r.Action != Retire {
		return errors.New("the job is retired")
	}
	e, err := controls[r.Action](t, ctx, r)
	if err != nil {
		return err
	}
	var done record
	if e.apply != nil && !r.Preview {
		if t.reads {
			t.interrupt(r)
			return errAskAgain
		} else if done, err = e.apply(ctx); err != nil {
			return err
		}
	}
	// One record holds both, or after a crash between two the command would ask again, and the job rewind twice.
	done.Answer = &Answer{Request: r.ID, Text: abridge(e.text, maxAnswerBytes), Changes: e.apply != nil}
	return t.journal.append(ctx, done)
}

var controls = map[Action]func(*term, context.Context, *request) (effect, error){
	Pause: (*term).planPause, Resume: (*term).planResume, Rewind: (*term).planRewind,
	AcceptLoss: (*term).planAcceptLoss, Retire: (*term).planRetire, Adopt: (*term).planAdopt,
}

func recording(r record) func(context.Context) (record, error) {
	return func(context.Context) (record, error) { return r, nil }
}

// Listed names the first few of many.
func Listed(names []string) string {
	const most = 10
	if len(names) == 0 {
		return "none"
	} else if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// checkSettled refuses to move partitions whose commit is promised: their positions are not yet what they will be.
func (t *term) checkSettled(partitions cdc.Positions) error {
	if _, intents := t.journal.unfinished(); slices.ContainsFunc(intents, func(i *intent) bool { return sharePartition(i.To, partitions) }) {
		return errors.New("a commit is unfinished; let `sidereal run` finish it, and see its log if it cannot")
	}
	return nil
}

// spell leaves out the index where all of an entry is meant.
func spell(p cdc.Position) string {
	if p == cdc.Beginning {
		return "the lake's beginning"
	} else if p.Partial {
		return p.String()
	}
	return fmt.Sprintf("%d:%d", p.Ledger, p.Entry)
}
