package seed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/survey"
	"sidereal/lakehouse"
	"sidereal/offload"
	"sidereal/starrocks"
)

// table is what the pipeline knows of the table, apart from StarRocks.
type table struct {
	source cdc.SourceTable
	route  cdc.Route
	topics []string
	// known has the columns and the key that the lake's job gives it, as far as those can be told.
	known *cdc.Table
	// declared is set if the config lists all columns.
	declared bool
}

// examine refuses what it can before anything is paused.
func (s *Seed) examine(ctx context.Context) (*table, error) {
	owner, err := s.Owner.Progress(ctx)
	if err != nil {
		return nil, err
	}
	t := &table{topics: owner.Feeds[s.Table]}
	var leadsThere bool
	switch t.source, t.route, leadsThere = s.Owner.RouteTo(owner, s.Table); {
	case len(owner.Positions) == 0:
		return nil, fault.Setupf("job %s has never run, so nothing says which messages table %s holds; start it with `sidereal run`", s.Owner.Name, s.Table)
	case owner.Retired:
		return nil, fault.Setupf("job %s is retired, so its table is no longer current", s.Owner.Name)
	case len(t.topics) == 0:
		return nil, fault.Setupf("job %s has loaded no table %q; it has loaded %s", s.Owner.Name, s.Table, job.Listed(slices.Sorted(maps.Keys(owner.Feeds))))
	case !leadsThere:
		return nil, fault.Setupf("table %s was fed by %s, and the config no longer leads there; restore its rule under `tables`", s.Table, job.Listed(owner.Sources(s.Table)))
	case len(t.route.Expressions) > 0:
		return nil, fault.Setupf("table %s has `expressions`, so StarRocks may hold other values than the source's; have the source publish a snapshot instead", s.Table)
	case t.route.PartialUpdate:
		return nil, fault.Setupf("table %s has `partial_update`, so StarRocks may hold other writers' rows and values; have the source publish a snapshot instead", s.Table)
	}
	reached, _ := owner.Reached(s.Table)
	if _, err := s.checkLetters(owner, reached); err != nil {
		return nil, err
	}
	stored, err := s.describe(ctx, owner)
	if err != nil {
		return nil, err
	}
	if err := s.learnShape(ctx, t, stored); err != nil {
		return nil, err
	}
	_, err = t.mapFrom(stored)
	return t, err
}

func (s *Seed) newScanner(columns []string) (*starrocks.Scanner, error) {
	return starrocks.NewScanner(starrocks.ScanConfig{Config: s.StarRocks, Table: s.Table, Columns: columns, BackendAddrs: s.Backends})
}

// describe returns the StarRocks table without its sketches, provided that it is the one which the job has loaded.
func (s *Seed) describe(ctx context.Context, owner *job.Progress) (stored *cdc.Table, err error) {
	scanner, err := s.newScanner(nil)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	tables, err := starrocks.NewShadows(s.StarRocks)
	if err != nil {
		return nil, err
	}
	defer tables.Close()
	var id string
	var sketches []string
	if err := s.Owner.Retry(ctx, "describe table "+s.Table, func() (err error) {
		if stored, err = scanner.Describe(ctx); err != nil {
			return err
		} else if sketches, err = scanner.Sketches(ctx); err != nil {
			return err
		}
		id, err = tables.ID(ctx, s.Table)
		return err
	}); err != nil {
		return nil, err
	}
	name := tables.IdentityName(s.Table)
	if known := owner.Identity(name); known != "" && known != id {
		return nil, fault.Setupf("%s is not the table that job %s has loaded, so nothing says which messages it holds; see `sidereal accept-loss`", name, s.Owner.Name)
	} else if len(stored.Key) == 0 {
		return nil, fault.Setupf("%s has no primary key, and only a table with a key has a mirror to seed", name)
	}
	return withColumns(stored, func(name string) bool { return !slices.Contains(sketches, name) }), nil
}

// withColumns keeps the key's columns too.
func withColumns(t *cdc.Table, keep func(name string) bool) *cdc.Table {
	kept := &cdc.Table{Name: t.Name}
	for i, column := range t.Columns {
		if keep(column.Name) || slices.Contains(t.Key, i) {
			kept.Columns = append(kept.Columns, column)
		}
	}
	for _, name := range keyNames(t) {
		kept.Key = append(kept.Key, kept.ColumnIndex(name))
	}
	return kept
}

func keyNames(t *cdc.Table) (names []string) {
	for _, i := range t.Key {
		names = append(names, t.Columns[i].Name)
	}
	return names
}

func isSinksOwn(column string) bool {
	return strings.HasPrefix(strings.ToLower(column), cdc.MetadataPrefix)
}

// learnShape sets what is known, from the lake's tables, the config and the messages that Pulsar has. StarRocks' own
// types will not do: it has a DATETIME for an instant too, and text for much else.
func (s *Seed) learnShape(ctx context.Context, t *table, stored *cdc.Table) error {
	var shapes []*cdc.Table
	for _, open := range []func(context.Context, *lakehouse.Warehouse, string, string) (*offload.Kept, error){offload.OpenChangelog, offload.OpenMirror} {
		kept, err := s.openKept(ctx, open)
		if err != nil {
			return err
		} else if kept != nil {
			shapes = append(shapes, renamed(kept.Shape(), t.route.Renames))
		}
	}
	// As for the lake's job, the target settles what the messages do not.
	target := withColumns(stored, func(name string) bool { return !isSinksOwn(name) })
	if len(shapes) > 0 {
		target = joined(shapes[0], target, func(old, _ cdc.Type) cdc.Type { return old })
	}
	if i := slices.IndexFunc(s.Owner.Declared, func(d *cdc.Table) bool { return d.Name == s.Table }); i >= 0 {
		shapes, t.declared = append(shapes, s.Owner.Declared[i]), true
	} else if sampled, err := s.sample(ctx, t.topics, target); err != nil {
		return err
	} else if sampled != nil {
		shapes, t.declared = append(shapes, sampled), t.route.Columns != nil && t.route.Derivation.Digest == ""
	}
	if len(shapes) == 0 {
		return fault.Setupf("the types of table %s are not known, as neither the lake nor Pulsar has a row of it; change a row in the source and run this again, "+
			"or give the table a `name`, its `columns` and its `primary_key` under `tables`", s.Table)
	}
	t.known = shapes[0]
	for _, shape := range shapes[1:] {
		t.known = joined(t.known, shape, func(old, now cdc.Type) cdc.Type {
			if wide, ok := cdc.Widen(old, now); ok {
				return wide
			}
			return now // for the lake to refuse
		})
	}
	// The key is the latest one, though a changelog has only that of its last commit.
	t.known = withKey(t.known, keyNames(shapes[len(shapes)-1]))
	return nil
}

func withKey(t *cdc.Table, names []string) *cdc.Table {
	keyed := &cdc.Table{Name: t.Name, Columns: t.Columns}
	for _, name := range names {
		keyed.Key = append(keyed.Key, keyed.ColumnIndex(name))
	}
	return keyed
}

// joined returns a table with the columns of another too.
func joined(t, other *cdc.Table, choose func(old, now cdc.Type) cdc.Type) *cdc.Table {
	both := &cdc.Table{Name: t.Name, Columns: slices.Clone(t.Columns), Key: t.Key}
	for _, column := range other.Columns {
		if i := both.ColumnIndex(column.Name); i >= 0 {
			both.Columns[i].Type = choose(both.Columns[i].Type, column.Type)
		} else {
			both.Columns = append(both.Columns, column)
		}
	}
	return both
}

func renamed(t *cdc.Table, renames map[string]string) *cdc.Table {
	t = &cdc.Table{Name: t.Name, Columns: slices.Clone(t.Columns), Key: t.Key}
	for old, name := range renames {
		if i := t.ColumnIndex(old); i >= 0 && t.ColumnIndex(name) < 0 {
			t.Columns[i].Name = name
		}
	}
	return t
}

const samplePatience = 10 * time.Second

// sampleBounds are for each of the topics' two ends. A topic may have many tables.
var sampleBounds = survey.Request{Messages: 20_000, Bytes: 16 << 20, PerPartition: 2000}

// sample returns the shape that the lake's decoder makes of the newest messages, or if those have no row of the table,
// of the oldest. It is nil if these have none either.
func (s *Seed) sample(ctx context.Context, topics []string, target *cdc.Table) (*cdc.Table, error) {
	source, err := s.Peek(ctx, topics)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	decoder := s.Lake.Job.NewDecoder(func(table cdc.SourceTable) (cdc.Route, error) {
		route, _ := s.Lake.Job.Route(table)
		route.Skip = route.Skip || route.Name != s.Table
		route.OnTruncate, route.OnDroppedColumn = cdc.Ignore, cdc.Ignore
		route.Describe = func() (*cdc.Table, error) { return target, nil }
		return route, nil
	})
	for _, start := range []cdc.Start{{Latest: true}, {}} {
		request := sampleBounds
		request.Start = start
		for _, topic := range source.(survey.Source).Sample(ctx, &survey.Report{Patience: samplePatience}, request).Topics {
			for _, message := range topic.Messages {
				if message.Unreadable == nil {
					_ = decoder.Decode(&message.Message) // a bad one tells nothing
				}
			}
		}
		for _, changes := range decoder.Flush() {
			if changes.Unfit != nil {
				return nil, changes.Unfit
			} else if slices.ContainsFunc(changes.Kinds, func(k cdc.Kind) bool { return !k.Retracts() }) {
				return changes.Table, nil
			}
		}
	}
	return nil, context.Cause(ctx)
}
