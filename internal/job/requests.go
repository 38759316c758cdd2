package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"

	"sidereal/cdc"
	"sidereal/internal/secret"
)

// Action is what a command wants of a job's owner.
type Action string

// The actions. The first two concern a dead letter.
const (
	Retry      Action = "retry"
	Discard    Action = "discard"
	Pause      Action = "pause"
	Resume     Action = "resume"
	Rewind     Action = "rewind"
	AcceptLoss Action = "accept-loss"
	Retire     Action = "retire"
	// Adopt has the job go on with a table that a replay has filled.
	Adopt Action = "replay"
	// repairAction is a step of a Repair.
	repairAction Action = "repair"
)

const (
	// requestVersion is the format of a request.
	requestVersion = 1
	maxAnswerBytes = 4 * maxReasonBytes
)

// request is what a command sends to the owners of all shards.
type request struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Shard   cdc.Shard `json:"shard,omitzero"`
	Letter  string    `json:"letter"`
	Wish
	Repair *repairStep `json:"repair,omitempty"`
}

// Wish is an action with its arguments.
type Wish struct {
	Action Action `json:"action"`
	// Force retries a letter that may overwrite newer changes, or pauses a table that the job has not seen.
	Force bool `json:"force,omitempty"`
	// Preview only asks what would be done.
	Preview bool `json:"preview,omitempty"`
	// Tables are to be paused or resumed, and Topics to be rewound To a message. None means all.
	Tables []string  `json:"tables,omitempty"`
	Topics []string  `json:"topics,omitempty"`
	To     cdc.Start `json:"to,omitzero"`
	// Filled is the table to adopt.
	Filled *Filled `json:"filled,omitempty"`
}

// Answer is what became of a request. Its JSON form is part of the commit log's format.
type Answer struct {
	Request string `json:"request"`
	Letter  string `json:"letter"`
	// Closed is set if the request has ended the letter.
	Closed bool `json:"closed,omitempty"`
	// Failed is set if it was refused, and Changes if another kind of request has, or would have, an effect.
	Failed  bool   `json:"failed,omitempty"`
	Changes bool   `json:"changes,omitempty"`
	Text    string `json:"text"`
	// Details are for the command alone.
	Details json.RawMessage `json:"details,omitempty"`
}

// listen serves the requests of commands until the term stops.
func (t *term) listen(ctx context.Context) {
	var serving sync.Map
	for delays := (backoff{}); ; {
		err := t.Source.Listen(t.stop, func(text []byte) {
			var r request
			if err := json.Unmarshal(text, &r); err != nil || r.ID == "" || len(r.ID)+len(r.Letter) > maxReasonBytes {
				t.Logger.Warn("passing over a message in the request topic that is no request")
			} else if r.Shard != t.shard {
				return
			} else if _, again := serving.LoadOrStore(r.ID, true); !again {
				t.helpers.Go(func() {
					defer serving.Delete(r.ID)
					ctx, end := t.loop(ctx, "a request")
					defer end()
					_, _ = t.serve(ctx, &r) // without an answer, the command asks again
				})
			}
		})
		if t.stop.Err() != nil {
			return
		}
		t.Logger.Warn("cannot listen for commands; trying again", "error", err)
		if delays.forgive(); !delays.wait(t.stop) {
			return
		}
	}
}

// errAskAgain leaves a request without an answer for now.
var errAskAgain = errors.New("ask again")

// serve carries out a request unless that was done before, and records the answer. It fails only if the
// term ends first, or the request is for a later one.
func (t *term) serve(ctx context.Context, r *request) (*Answer, error) {
	answered := func() *Answer { return view(t.journal, func(s *state) *Answer { return s.answerTo(r.ID) }) }
	if answer := answered(); answer != nil {
		return answer, nil
	}
	letter := t.journal.letter(r.Letter)
	err := t.carryOut(ctx, r, letter)
	answer := answered() // perhaps by finishing the last owner's commit
	if answer == nil {
		if t.stop.Err() != nil || errors.Is(err, errAskAgain) {
			return nil, cmp.Or(context.Cause(t.stop), err)
		}
		if blames := blamesIn(err); blames != nil {
			err = errors.New("it still fails: " + reasonOf(blames[0]))
		}
		answer = &Answer{Request: r.ID, Letter: r.Letter, Failed: true, Text: abridge(secret.Scrub(cmp.Or(err, errNotOpen).Error()), maxAnswerBytes)}
		if err := t.journal.append(ctx, record{Answer: answer}); err != nil {
			return nil, err
		}
	}
	if r.Letter != "" {
		t.Logger.Info("answered `sidereal dlq "+string(r.Action)+"`", "letter", r.Letter, "closed", answer.Closed, "answer", answer.Text)
	} else if !r.Preview && (r.Repair == nil || answer.Failed) {
		t.Logger.Info("answered `sidereal "+string(r.Action)+"`", "failed", answer.Failed, "answer", answer.Text)
	}
	if answer.Closed {
		t.release(ctx, letter)
	}
	return answer, nil
}

var (
	errNotOpen      = errors.New("it is not open; it may just have been retried or discarded")
	errOlderRelease = errors.New("the job's owner runs an older release, which does not know this request")
)

// carryOut records the answer itself if it succeeds.
func (t *term) carryOut(ctx context.Context, r *request, letter []*aside) error {
	switch {
	case r.Version > requestVersion || r.Action != Retry && r.Action != Discard && r.Action != repairAction && controls[r.Action] == nil:
		return errOlderRelease
	case controls[r.Action] != nil:
		return t.control(ctx, r)
	case r.Action == repairAction && t.started.Load():
		return t.serveRepair(ctx, r)
	case r.Action == repairAction:
		return errAskAgain
	case len(letter) == 0:
		return errNotOpen
	case r.Action == Discard:
		return t.discardLetter(ctx, r, letter)
	case !t.started.Load():
		return errAskAgain
	}
	return t.retryLetter(ctx, r, letter)
}
