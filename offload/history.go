package offload

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"sidereal/cdc"
)

// history says where a table's changes come from, and whether it has them all.
type history struct {
	// Source is the database, schema and name of the first source table.
	Source []string `json:"source,omitempty"`
	Gaps   cdc.Gaps `json:"gaps,omitempty"`
	// Query has made the rows after the gaps. knowsQuery is set where that is news, even if there is none.
	Query      cdc.Derivation `json:"query,omitzero"`
	knowsQuery bool
	// Seed, which only a mirror can have, makes up for the Gaps that it reaches.
	Seed *Seed `json:"seed,omitempty"`
}

func (h history) with(more history) history {
	if h.Source == nil {
		h.Source = more.Source
	}
	if more.knowsQuery && h.Seed != nil && more.Query.Digest != h.Query.Digest { // its rows are the old query's too
		h.Seed = new(*h.Seed)
		h.Seed.Gaps = h.Seed.Gaps.With(more.Gaps)
	}
	if more.knowsQuery {
		h.Query, h.knowsQuery = more.Query, true
	}
	h.Gaps = h.Gaps.With(more.Gaps)
	return h
}

// chronicle is what a target has learnt of its table's history. Each commit records it.
type chronicle struct {
	learning sync.Mutex
	learnt   history
	// reconciled is set on a changelog's target once reconcile has looked at both tables.
	reconciled atomic.Bool
}

func (c *chronicle) learn(more history) {
	c.learning.Lock()
	defer c.learning.Unlock()
	c.learnt = c.learnt.with(more)
}

// informed returns a version whose next commit records what has been learnt.
func (c *chronicle) informed(now *state) *state {
	c.learning.Lock()
	defer c.learning.Unlock()
	now = new(*now)
	now.history = now.history.with(c.learnt)
	return now
}

// historyOf returns what a batch tells of a table's history. past may be nil.
func historyOf(changes *cdc.Changes, past cdc.Past) (h history) {
	if source := changes.Origins[0].Source; source != nil {
		h.Source = []string{source.Database, source.Schema, source.Name}
	}
	if past != nil && len(past.Gaps()) > 0 {
		h.Gaps = onTopicsOf(changes, past.Gaps())
	}
	return h
}

// onTopicsOf keeps the partitions of the topics that some changes come from.
func onTopicsOf[M ~map[string]V, V any](changes *cdc.Changes, byPartition M) M {
	var topics []string
	var last *cdc.Partition
	for row := range changes.Origins {
		if p := changes.Origins[row].Partition; p != last && !slices.Contains(topics, p.Topic) {
			topics = append(topics, p.Topic)
		}
		last = changes.Origins[row].Partition
	}
	kept := maps.Clone(byPartition)
	maps.DeleteFunc(kept, func(partition string, _ V) bool { return !slices.Contains(topics, cdc.TopicOf(partition)) })
	return kept
}

func gapsUpTo(positions cdc.Positions, why string) cdc.Gaps {
	gaps := cdc.Gaps{}
	for partition, position := range positions {
		gaps[partition] = cdc.Gap{Until: position, Why: why}
	}
	return gaps
}
