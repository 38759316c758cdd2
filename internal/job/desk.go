package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Letter describes an open dead letter. Its JSON form is what `sidereal dlq list --json` prints.
type Letter struct {
	ID  string `json:"id"`
	Job string `json:"job"`
	// State is open, no-key, superseded or uncommitted.
	State string `json:"state"`
	// Time is when it was set aside.
	Time time.Time `json:"time"`
	// Partition and Position are those of the bad message: a message id, or a line number.
	Partition string   `json:"partition"`
	Position  string   `json:"position"`
	Reason    string   `json:"reason"`
	Changes   []Change `json:"changes"`

	// Places names the letter's messages for an operator, and Blamed is the index of the bad one.
	Places []string `json:"-"`
	Blamed int      `json:"-"`
	asides []*aside
}

// Letters returns the job's open dead letters, in the order in which to retry them. It needs no owner.
func (j *Job) Letters(ctx context.Context) (letters []*Letter, err error) {
	logs, err := j.readLogs(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, log := range logs {
		for _, a := range log.Asides {
			if !listed[a.Letter] && a.Reason != "" {
				listed[a.Letter], letters = true, append(letters, j.describeLetter(log.state, a))
			}
		}
	}
	slices.SortStableFunc(letters, func(a, b *Letter) int {
		x, y := a.asides[0], b.asides[0]
		return cmp.Or(cmp.Compare(x.Partition, y.Partition), x.Position.Compare(y.Position))
	})
	return letters, nil
}

func (j *Job) describeLetter(s *state, blamed *aside) *Letter {
	letter := &Letter{
		ID: blamed.Letter, Job: j.Name, State: "open", Time: blamed.Time, Partition: blamed.Partition, Position: blamed.Position.String(),
		Reason: blamed.Reason, Changes: []Change{}, asides: s.letter(blamed.Letter),
	}
	if blamed.File {
		letter.Position = fmt.Sprint(blamed.Position.Entry)
	}
	for _, a := range letter.asides {
		letter.Changes, letter.Places = append(letter.Changes, a.Changes...), append(letter.Places, a.locate())
	}
	letter.Blamed = findAside(letter.asides, blamed.place)
	switch {
	case !s.committed(letter.asides[len(letter.asides)-1].place):
		letter.State = "uncommitted"
	case outOfDate(letter.asides):
		letter.State = "superseded"
	case slices.ContainsFunc(letter.asides, func(a *aside) bool { return !a.keyed() }):
		letter.State = "no-key"
	}
	return letter
}

// Messages fetches a letter's messages.
func (j *Job) Messages(ctx context.Context, letter *Letter) ([]*StoredMessage, error) {
	messages := make([]*StoredMessage, len(letter.asides))
	for i, a := range letter.asides {
		if err := j.Retry(ctx, "read a dead letter", func() (err error) {
			messages[i], err = j.loadMessage(ctx, a)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return messages, nil
}
