// Package tiers makes one stream of a pipeline's lake and its topics. A job whose position has left Pulsar reads
// the changelogs up to where its subscription begins, and the topic from there.
//
// The lake's job acknowledges only what it has committed. So what Pulsar has trimmed is in the lake, unless that
// job's commit log or a changelog records a gap.
package tiers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/pulse"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// Lake is the lower tier. It is safe for concurrent use.
type Lake struct {
	Warehouse *lakehouse.Warehouse
	Database  string
	// Job is the one that fills it. Only its commit log is read.
	Job *job.Job
	// Table, if set, is the only one that is read.
	Table string

	mutex    sync.Mutex
	progress *job.Progress
	asked    time.Time
}

// Progress is the lake's as of the call or later. Lanes that start together share one reading of the commit log.
func (l *Lake) Progress(ctx context.Context) (*job.Progress, error) {
	called := time.Now()
	endWait := pulse.Wait(ctx)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if endWait(); l.asked.After(called) {
		return l.progress, nil
	}
	asked := time.Now()
	progress, err := l.Job.Progress(ctx)
	if err == nil {
		l.progress, l.asked = progress, asked
	}
	return progress, err
}

// Close frees the connections.
func (l *Lake) Close() {
	_ = l.Job.Source.Close() // nothing was written
	l.Warehouse.Close()
}

// tablesFedBy returns the tables that the lake's job has had changes for from a partition's topic.
func (l *Lake) tablesFedBy(progress *job.Progress, partition *cdc.Partition) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(progress.Feeds)), func(table string) bool {
		return l.Table != "" && table != l.Table || !slices.Contains(progress.Feeds[table], cdc.TopicOf(partition.Name))
	})
}

// shelf has the changelogs of some partitions, as of a moment after their job's progress was read.
type shelf struct {
	changelogs []*offload.Kept
	// gaps are those of the job and of all these tables.
	gaps cdc.Gaps
}

func (l *Lake) open(ctx context.Context, progress *job.Progress, ranges []cdc.Range) (*shelf, error) {
	s, opened := &shelf{gaps: progress.Gaps.With(progress.Letters[""])}, map[string]bool{}
	for _, stretch := range ranges {
		for _, table := range l.tablesFedBy(progress, stretch.Partition) {
			if opened[table] {
				continue
			}
			opened[table] = true
			pair, err := l.Open(ctx, progress, table)
			if err != nil {
				return nil, err
			}
			if s.gaps = s.gaps.With(pair.Gaps); pair.Changelog != nil {
				s.changelogs = append(s.changelogs, pair.Changelog)
			}
		}
	}
	return s, nil
}

// Pair is what the lake has of one table. Either of the two may be nil.
type Pair struct {
	Changelog, Mirror *offload.Kept
	// Gaps are what the changelog lacks of what the lake's job has read.
	Gaps cdc.Gaps
}

// Open also looks at the mirror, which alone shows that a changelog is switched off: that records its gap only with its next commit.
func (l *Lake) Open(ctx context.Context, progress *job.Progress, table string) (p Pair, err error) {
	if p.Mirror, err = offload.OpenMirror(ctx, l.Warehouse, l.Database, table); err != nil && !fault.IsSetup(err) { // it may be another's table
		return p, err
	}
	if p.Changelog, err = offload.OpenChangelog(ctx, l.Warehouse, l.Database, table); err != nil {
		return p, err
	}
	if len(p.Changelog.Marks()) > 0 {
		gaps, err := p.Changelog.Gaps(ctx)
		p.Gaps = gaps.With(p.Changelog.MissedOf(p.Mirror)).With(progress.Letters[table]).With(l.UnderOtherQuery(progress, p.Changelog))
		return p, err
	}
	// An empty one may have been created in the place of one that was deleted.
	p.Gaps = cdc.Gaps{}
	for partition, position := range progress.Positions {
		// Before its first commit, the job is where it began.
		if position.Entry >= 0 && slices.Contains(progress.Feeds[table], cdc.TopicOf(partition)) {
			p.Gaps[partition] = cdc.Gap{Until: position, Why: "the lake has no changelog of table " + table}
		}
	}
	return p, nil
}

// UnderOtherQuery returns as gaps what a table has had, if that was not made by the config's query.
func (l *Lake) UnderOtherQuery(progress *job.Progress, kept *offload.Kept) cdc.Gaps {
	source, _ := kept.Source()
	route, _ := l.Job.Route(source)
	if route.Skip {
		return nil
	}
	return kept.GapsUnder(route.Derivation, progress.Positions)
}

func (s *shelf) holds(stretch cdc.Range) bool {
	return slices.ContainsFunc(s.changelogs, func(k *offload.Kept) bool { return k.Holds(stretch.Partition.Name, stretch.After, *stretch.Until) })
}
