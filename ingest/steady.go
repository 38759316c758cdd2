package ingest

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"sidereal/cdc"
)

// steadyInterval is how often, in a crowd of topics, one is looked at that gives no cause.
const steadyInterval = 10 * time.Minute

// link says since when a consumer has been connected. The broker disconnects it to delete its topic or subscription.
type link struct{ since atomic.Int64 }

const disconnected = math.MaxInt64

// reconnecting is the consumer's BackOffPolicyFunc. The client resets the policy once it has succeeded.
func (l *link) reconnecting() backoff.Policy {
	l.since.Store(disconnected)
	return relink{newPromptBackoff(), l}
}

type relink struct {
	backoff.Policy
	link *link
}

func (r relink) Reset() { r.link.since.Store(time.Now().UnixNano()) }

// steadiness spares a crowd of idle topics most calls of the admin API, which would be nearly all that they cost.
type steadiness struct {
	// links has the *link of each partition that has a consumer, and looks each topic's last *look.
	links, looks sync.Map
}

// look is what a discovery has found of a topic, all in order.
type look struct {
	partitions []*cdc.Partition
	// listed counts the topic's names in its namespace's list.
	listed     int
	began, due time.Time
}

// remember spreads the first looks that follow over the interval.
func (s *steadiness) remember(topic string, l look) {
	l.due = l.began.Add(steadyInterval)
	if last, known := s.looks.Load(topic); !known {
		l.due = l.began.Add(rand.N(steadyInterval))
	} else if due := last.(*look).due; due.After(l.began) {
		l.due = due
	}
	s.looks.Store(topic, &l)
}

// recall returns a topic's last look, unless it may have got partitions since, or another look is due.
func (s *steadiness) recall(topic string, listed int) *look {
	last, known := s.looks.Load(topic)
	if !known {
		return nil
	}
	l := last.(*look)
	// The list may show new partitions before the topic's metadata does.
	if l.listed != listed || listed > len(l.partitions) || listed == 0 && l.partitions[0].Number >= 0 || time.Now().After(l.due) {
		return nil
	}
	return l
}

// vouchesFor reports whether partitions of a look have had their consumers from before it until now.
func (s *steadiness) vouchesFor(l *look, partitions []*cdc.Partition) bool {
	return !slices.ContainsFunc(partitions, func(p *cdc.Partition) bool {
		found, open := s.links.Load(p.Name)
		return !open || p.Identity == "" || found.(*link).since.Load() > l.began.UnixNano()
	})
}

// skipsAudit leaves one audit in each steadyInterval, the first at random.
func (c *cursor) skipsAudit() bool {
	const audits = int(steadyInterval / auditInterval)
	if c.auditsToSkip == 0 {
		c.auditsToSkip = 1 + rand.N(audits)
	}
	if c.auditsToSkip--; c.auditsToSkip > 0 {
		return true
	}
	c.auditsToSkip = audits
	return false
}
