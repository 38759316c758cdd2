package cdc

import (
	"errors"
	"time"
)

// Start names a first message to read on each partition. At most one of Latest, Time, Messages, From and
// Subscription is set, and none for the earliest message that the source holds.
type Start struct {
	// Latest is the next message that is published.
	Latest bool `json:"latest,omitempty"`
	// Time is the first message that was published then or later.
	Time time.Time `json:"time,omitzero"`
	// Messages names the message by partition. The empty name stands for any other partition.
	Messages Positions `json:"messages,omitempty"`
	// From is the first message whose id is this one or a later one.
	From *Position `json:"from,omitempty"`
	// Subscription is the first entry that another's subscription of this name has not acknowledged in full.
	// Otherwise, unless nil, holds for a topic that has no such subscription.
	Subscription string `json:"subscription,omitempty"`
	Otherwise    *Start `json:"otherwise,omitempty"`
}

// Earliest reports whether no field is set.
func (s Start) Earliest() bool {
	return !s.Latest && s.Time.IsZero() && len(s.Messages) == 0 && s.From == nil && s.Subscription == ""
}

// ErrNoSubscription says that a topic lacks the subscription that a Start names.
var ErrNoSubscription = errors.New("no subscription")

// End names the first message of each partition that is not read. At most one field is set, and none to read on for ever.
type End struct {
	// Latest is the first message that is published after the job has started.
	Latest bool
	// Time is the first message that was published then or later.
	Time time.Time
	// Entry is the first message of this entry, or of a later one.
	Entry *Position
}

// Never reports whether no field is set.
func (e End) Never() bool { return !e.Latest && e.Time.IsZero() && e.Entry == nil }
