package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"sidereal/benches/internal/dataset"
)

const (
	floorContestant     = "floor"
	starRocksContestant = "sidereal-starrocks"
	// againContestant is the last once more, to show the noise.
	againContestant     = "sidereal-again"
	queryContestant     = "sidereal-query"
	changelogContestant = "sidereal-changelog"
	mirrorContestant    = "sidereal-mirror"
	lakeContestant      = "sidereal-lake"
	flinkContestant     = "flink-starrocks"
	icebergContestant   = "flink-iceberg"
)

// destination is where a contestant delivers. The zero value is nowhere, and upserts is Flink's table in the lake.
type destination struct{ starRocks, query, changelog, mirror, upserts bool }

type contestant struct {
	name string
	program
	destination
}

func (c contestant) String() string { return c.name }

// program moves a topic's events, from its start and under a new subscription.
type program interface {
	// drain measures a job that ends with the backlog.
	drain(ctx context.Context, j *job) (usage, error)
}

// daemon is a program that can also follow a topic into StarRocks.
type daemon interface {
	// follow starts a job that runs until it is stopped. Under cold it has a new process.
	follow(ctx context.Context, j *job, cold bool) (*follower, error)
}

// follower is a running job.
type follower struct {
	subscription string
	// readerName starts the names of the consumers that read, if the job also has others.
	readerName string
	pid        int
	started    time.Time
	// failed returns why the job has ended, if it has.
	failed func() error
	stop   func() error
}

func (h *harness) allContestants() []contestant {
	starRocks := destination{starRocks: true}
	return []contestant{
		{floorContestant, floor{h}, destination{}},
		{starRocksContestant, h.sidereal, starRocks},
		{flinkContestant, h.flinkToStarRocks, starRocks},
		{againContestant, h.sidereal, starRocks},
		{queryContestant, h.sidereal, destination{starRocks: true, query: true}},
		{changelogContestant, h.sidereal, destination{changelog: true}},
		{mirrorContestant, h.sidereal, destination{mirror: true}},
		{lakeContestant, h.sidereal, destination{changelog: true, mirror: true}},
		{icebergContestant, h.flinkToIceberg, destination{upserts: true}},
	}
}

func contestantNames() (names []string) {
	for _, c := range new(harness).allContestants() {
		names = append(names, c.name)
	}
	return names
}

// otherName is a contestant's name when the second binary runs it.
func otherName(name string) string { return strings.Replace(name, "sidereal-", "other-", 1) }

// choose returns the contestants that the flags name, or else the usual ones, each of sidereal's with its twin if
// there is a second binary.
func (h *harness) choose(usual ...string) (chosen []contestant) {
	if len(h.contestants) > 0 {
		usual = h.contestants
	}
	for _, c := range h.allContestants() {
		if !slices.Contains(usual, c.name) {
			continue
		}
		chosen = append(chosen, c)
		if c.program == h.sidereal && h.otherBinary != "" && c.name != againContestant {
			chosen = append(chosen, contestant{otherName(c.name), h.other, c.destination})
		}
	}
	return chosen
}

// chooseDaemons is choose for a course that only loads StarRocks, with no query.
func (h *harness) chooseDaemons(usual ...string) []contestant {
	return slices.DeleteFunc(h.choose(usual...), func(c contestant) bool { return c.destination != destination{starRocks: true} })
}

func (c contestant) isFlink() bool {
	_, is := c.program.(*flink)
	return is
}

// cannotRun says why a contestant cannot run a workload, or nothing if it can.
func (c contestant) cannotRun(w workload) string {
	switch {
	case c.isFlink():
		return w.notInFlink
	case c.query && (w.spec.Wide || w.spec.Format == dataset.Canal):
		return "the query is for other columns"
	}
	return ""
}
