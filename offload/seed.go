package offload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// Seeding gives a mirror the rows that a table had at some positions, in the place of its own and in one commit.
type Seeding struct {
	*lakehouse.Refill
	warehouse *lakehouse.Warehouse
	database  string
	table     *cdc.Table
	base      *state
	key       []string
}

// BeginSeeding writes nothing to a mirror that exists. The table has the rows' columns, and the job's policy.
func BeginSeeding(ctx context.Context, warehouse *lakehouse.Warehouse, database string, table *cdc.Table) (*Seeding, error) {
	s := &Seeding{warehouse: warehouse, database: database, table: table}
	var err error
	if s.base, err = s.load(ctx); errors.Is(err, lakehouse.ErrNoTable) {
		s.base = &state{role: mirrorRole}
		if s.base.table, err = warehouse.Draft(database, table.Name, table.Columns); err == nil {
			s.base.table, err = s.base.table.Stage(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	change := alteration(s.base.table, table, nil)
	plan, err := s.base.table.PlanMerge(change, table)
	if err != nil {
		return nil, err
	}
	s.key = keyNames(table, plan.Columns)
	s.Refill, err = s.base.table.BeginRefill(change, table)
	return s, err
}

func (s *Seeding) load(ctx context.Context) (*state, error) {
	table, err := mirrorRole.load(ctx, s.warehouse, s.database, s.table.Name)
	if err != nil {
		return nil, err
	}
	found, err := readContents(table, mirrorRole)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label(s.database, s.table.Name), err)
	}
	return &state{table: table, role: mirrorRole, stored: true, contents: found}, nil
}

// Commit fails if the mirror has taken a change past the seed. After a passing error it may be called again.
func (s *Seeding) Commit(ctx context.Context, source cdc.SourceTable, seed Seed) (err error) {
	for range commitAttempts {
		if err = s.commit(ctx, source, seed); !errors.Is(err, lakehouse.ErrConflict) {
			return err
		}
	}
	return fault.Passing(fmt.Errorf("%w, %d times in a row: another process is writing it", err, commitAttempts))
}

func (s *Seeding) commit(ctx context.Context, source cdc.SourceTable, seed Seed) error {
	now, err := s.load(ctx)
	if errors.Is(err, lakehouse.ErrNoTable) && !s.base.stored {
		now = s.base
	} else if err != nil {
		return err
	}
	if earlier := now.history.Seed; earlier != nil && earlier.ID == seed.ID { // the reply was lost
		_, err := now.confirm(ctx)
		return err
	}
	changelog, err := OpenChangelog(ctx, s.warehouse, s.database, s.table.Name)
	if err != nil {
		return err
	}
	// The marks of topics that are gone stay, and the changelog's are taken: a mirror without them would be filled from it.
	held := holdings{}
	if changelog != nil {
		held.reach(changelog.holdings)
	}
	held.reach(now.holdings)
	for partition, at := range seed.Positions {
		current := streamOf(&cdc.Partition{Name: partition, Identity: seed.Identities[partition]})
		if own := now.holdings[current]; own != nil && at.Precedes(own.mark) {
			return fmt.Errorf("%s has taken changes past the snapshot, as its table was not left paused", label(s.database, s.table.Name))
		}
		held[current] = &holding{mark: at}
	}
	seed.Replaced = now.changeMarks()
	next := &state{table: now.table, role: mirrorRole}
	next.history = history{Source: []string{source.Database, source.Schema, source.Name}, Query: s.table.Derivation, Seed: &seed}
	_, err = next.commitBy(lakehouse.Change{}, contents{key: s.key, holdings: held}, func(change lakehouse.Change) (*lakehouse.Table, error) {
		return s.Refill.Commit(ctx, now.table, change.Properties, change.Summary)
	})
	return err
}

// reach moves the marks up to those of other holdings.
func (h holdings) reach(other holdings) {
	for s, held := range other {
		if h[s] == nil || h[s].mark.Compare(held.mark) < 0 {
			h[s] = &holding{mark: held.mark}
		}
	}
}

// Seed says that a mirror was given its rows from elsewhere. Its JSON form is part of the lake's format.
type Seed struct {
	// ID is never that of another.
	ID string `json:"id"`
	// Positions are those up to which the rows had every change, and Identities those of their partitions.
	Positions  cdc.Positions     `json:"positions"`
	Identities map[string]string `json:"identities"`
	// Gaps are what they lacked all the same.
	Gaps cdc.Gaps `json:"gaps,omitempty"`
	// Replaced has the marks that changes had given the mirror before.
	Replaced cdc.Positions `json:"replaced,omitempty"`
}

// omitSeeded leaves out the changes that a seed has, which may be nil. Marks do not cover a dead letter's retry, nor
// the rest of an entry at which a job began.
func (s *Seed) omitSeeded(changes *cdc.Changes) (*cdc.Changes, error) {
	if s == nil {
		return changes, nil
	}
	var (
		partition *cdc.Partition
		until     cdc.Position
		isSeeded  bool
	)
	omit := make([]bool, len(changes.Origins))
	for row := range changes.Origins {
		origin := &changes.Origins[row]
		if origin.Partition != partition {
			partition = origin.Partition
			name, _, isRetry := strings.Cut(partition.Name, retrySuffix)
			until, isSeeded = s.Positions[name]
			isSeeded = isSeeded && (isRetry || s.Identities[name] == partition.Identity)
		}
		omit[row] = isSeeded && !until.Precedes(origin.Position)
	}
	return changes.Without(omit)
}

// changeMarks returns the marks that changes have given a table, and none that a seed has.
func (c contents) changeMarks() cdc.Positions {
	marks, seed := c.holdings.marks(), c.history.Seed
	if seed == nil {
		return marks
	}
	for partition, at := range seed.Positions {
		if marks[partition].Compare(at) > 0 {
			continue
		}
		delete(marks, partition)
		if before, had := seed.Replaced[partition]; had {
			marks[partition] = before
		}
	}
	return marks
}

// Seed returns the mirror's last seed, or nil. The table may be nil.
func (k *Kept) Seed() *Seed {
	if k == nil {
		return nil
	}
	return k.history.Seed
}

// BeyondSeed returns those of its job's gaps that count for a table: all but the ones that a seed has filled.
func (k *Kept) BeyondSeed(gaps cdc.Gaps) cdc.Gaps {
	seed := k.Seed()
	if seed == nil {
		return gaps
	}
	gaps = maps.Clone(gaps)
	maps.DeleteFunc(gaps, func(partition string, gap cdc.Gap) bool {
		at, isSeeded := seed.Positions[partition]
		return isSeeded && !at.Precedes(gap.Until)
	})
	return gaps
}

// Reached returns the positions up to which a mirror has every change, given those that its job has committed.
func (k *Kept) Reached(committed cdc.Positions) cdc.Positions {
	reached := cdc.Positions{}
	if maps.Copy(reached, committed); k.Seed() != nil {
		for partition, seeded := range k.Seed().Positions {
			if at, isRead := reached[partition]; !isRead || at.Precedes(seeded) {
				reached[partition] = seeded
			}
		}
	}
	return reached
}

// Identity returns the name by which the table's job knows it, and what tells it from a namesake.
func (k *Kept) Identity() (name, identity string) { return k.label, k.table.UUID() }

// IsSeededFrom reports whether a seed has all that earlier partitions of the same name had given the table.
func (k *Kept) IsSeededFrom(partition *cdc.Partition) bool {
	seed := k.Seed()
	return seed != nil && seed.Identities[partition.Name] == partition.Identity
}
