package offload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// catchUpBytes is the size of the batches in which a mirror is filled from its changelog.
const catchUpBytes = 16 << 20

// reconcile comes before a table's changes are stored. It has the table's history recorded, and once after Open,
// deals with a changelog or a mirror that lacks what came before: it was switched off, or deleted. past may be nil.
func (s *sink) reconcile(ctx context.Context, changes *cdc.Changes, past cdc.Past) error {
	name := changes.Table.Name
	log, mirror := s.target(name, changelogRole), s.target(name, mirrorRole)
	told, query := historyOf(changes, past), history{Query: changes.Table.Derivation, knowsQuery: true}
	if past == nil {
		told = told.with(query)
	}
	log.learn(told)
	mirror.learn(told)
	if past == nil || log.reconciled.Load() {
		return nil
	}
	var kept [2]*Kept
	for i, r := range []*role{changelogRole, mirrorRole} {
		err := acquire(ctx, s.commits)
		if err == nil {
			kept[i], err = openKept(ctx, s.warehouse, s.database, name, r)
			s.commits.Release(1)
		}
		if err != nil {
			return err
		}
	}
	// No commit may record a new query without the gap that it leaves.
	for i, t := range []*target{log, mirror} {
		query.Gaps = kept[i].GapsUnder(query.Query, past.Positions())
		t.learn(query)
	}
	logged, mirrored := kept[0].Marks(), kept[1].Marks()
	if past.Began(name) {
		if len(logged) == 0 && (len(mirrored) == 0 || len(kept[1].changeMarks()) == 0) {
			late := history{Gaps: gapsUpTo(onTopicsOf(changes, past.Positions()), "the table began there, after the first changes of its source")}
			if log.learn(late); len(mirrored) == 0 { // or else it was seeded
				mirror.learn(late)
			}
		}
		log.learn(history{Gaps: kept[0].MissedOf(kept[1])})
	}
	if !s.config.NoMirror && isMirrored(changes.Table) && len(logged) > 0 {
		if err := s.catchUp(ctx, changes.Table, kept[0], kept[1], past.Positions()); err != nil {
			return err
		}
	}
	log.reconciled.Store(true)
	return nil
}

// catchUp gives a mirror, which may be nil, the changes of its changelog that the job will not bring again.
func (s *sink) catchUp(ctx context.Context, source *cdc.Table, changelog, stored *Kept, committed cdc.Positions) error {
	var held holdings
	if stored != nil {
		held = stored.holdings
	}
	rounds := lagOf(changelog.holdings, held, committed)
	if len(rounds) == 0 {
		return nil
	}
	mirror := s.mirror(source)
	gaps, err := changelog.Gaps(ctx)
	if err != nil {
		return err
	}
	gaps, marks := maps.Clone(gaps.With(changelog.GapsUnder(source.Derivation, committed))), held.marks()
	maps.DeleteFunc(gaps, func(partition string, gap cdc.Gap) bool {
		mark, has := marks[partition]
		return has && !mark.Precedes(gap.Until)
	})
	// The changelog may have had no key, or another.
	shape := &cdc.Table{Name: source.Name, Columns: changelog.shape.Columns, Policy: source.Policy}
	for _, name := range keyNames(source, source.Columns) {
		if shape.Key = append(shape.Key, shape.ColumnIndex(name)); slices.Contains(shape.Key, -1) {
			return errCannotFill(mirror, fmt.Errorf("the changelog lacks the key column %s", name))
		}
	}
	announced := false
	for _, ranges := range rounds {
		for changes, err := range batchesOf(Stream(ctx, []*Kept{changelog}, ranges, catchUpBytes), shape) {
			if err == nil && !announced {
				announced = true
				s.config.Logger.Info("filling a mirror from its changelog", "table", source.Name)
				mirror.learn(history{Gaps: gaps.With(retriesMissed(changelog.holdings, held))})
			}
			if err == nil {
				err = checkKeys(changes)
			}
			if err == nil {
				err = mirror.apply(ctx, changes)
			}
			if errors.As(err, new(*cdc.MessageError)) { // which is none of the job's batch
				return errCannotFill(mirror, errors.New(err.Error()))
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func errCannotFill(m mirror, cause error) error {
	return fault.Setupf("%s cannot be filled from its changelog: %w; set `mirror: false`, or give the table a new `name` and have the source publish a snapshot",
		label(m.sink.database, m.name), cause)
}

// checkKeys fails for a NULL in the key, as from before the table had one.
func checkKeys(changes *cdc.Changes) error {
	for _, column := range changes.Table.Key {
		values := changes.Record.Column(column)
		for row := 0; values.NullN() > 0 && row < values.Len(); row++ {
			if values.IsNull(row) && changes.Kinds[row] != cdc.Truncate {
				return changes.Blame(row, changes.Table.Columns[column].Name, errors.New("the key is NULL"))
			}
		}
	}
	return nil
}

// lagOf returns the ranges that a mirror lacks, up to what is committed. A topic that was created again has its
// ranges in one round after another.
func lagOf(logged, mirrored holdings, committed cdc.Positions) (rounds [][]cdc.Range) {
	streams := slices.DeleteFunc(logged.sortedStreams(), stream.isRetry)
	slices.SortStableFunc(streams, func(a, b stream) int { return logged[a].mark.Compare(logged[b].mark) })
	earlier := map[string][]cdc.Position{}
	for _, s := range streams {
		after, until, round := cdc.Beginning, bound(logged[s].mark), len(earlier[s.Partition])
		if held := mirrored[s]; held != nil {
			after = bound(held.mark)
		} else if round > 0 {
			after = earlier[s.Partition][round-1]
		}
		earlier[s.Partition] = append(earlier[s.Partition], until)
		if position, isRead := committed[s.Partition]; isRead && position.Compare(until) < 0 {
			until = position
		}
		if !after.Precedes(until) {
			continue
		}
		for len(rounds) <= round {
			rounds = append(rounds, nil)
		}
		partition := &cdc.Partition{Name: s.Partition, Topic: cdc.TopicOf(s.Partition), Identity: s.Identity, File: !strings.Contains(s.Partition, "://")}
		rounds[round] = append(rounds[round], cdc.Range{Partition: partition, After: after, Until: &until})
	}
	return rounds
}

// retriesMissed returns a gap for each partition with a dead letter from before the mirror's mark that only the changelog has taken.
func retriesMissed(logged, mirrored holdings) cdc.Gaps {
	gaps, marks := cdc.Gaps{}, mirrored.marks()
	for s, held := range logged {
		partition, _, isRetry := strings.Cut(s.Partition, retrySuffix)
		mark, has := marks[partition]
		if isRetry && has && (mirrored[s] == nil || mirrored[s].mark.Compare(held.mark) < 0) && len(held.ledgers) > 0 &&
			!mark.Precedes(cdc.Position{Ledger: held.ledgers[0].Ledger, Entry: held.ledgers[0].FirstEntry}) {
			gaps[partition] = cdc.Gap{Until: mark, Why: "a dead letter was retried while the mirror was switched off"}
		}
	}
	return gaps
}
