package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
)

// route adds to the config's route what the job knows of the target.
func (t *term) route(ctx context.Context, source cdc.SourceTable) (cdc.Route, error) {
	route, named := t.Route(source)
	if err := t.noteTarget(ctx, source, route); err != nil || route.Skip {
		return route, err
	}
	name := route.Name
	if t.dropsRepeats(route) {
		t.droppingRepeats.Store(name, true)
	}
	if route.OnDroppedColumn == cdc.Stop || route.OnDroppedColumn == cdc.Apply {
		t.watchingDrops.Store(name, nil)
	}
	route.Target = cdc.Target{
		Upsert:       t.Upsert,
		WholeOldRows: t.WholeOldRows,
		Describe:     func() (*cdc.Table, error) { return t.describe(ctx, name) },
		CheckSole:    func(partition *cdc.Partition) error { return t.checkSole(ctx, name, partition) },
		Progress:     func() { pulse.Beat(ctx) },
	}
	// Two source tables that merely have the same name must not overwrite each other's rows.
	first, err := t.establish(ctx, firstSource+name, source.String(), false)
	switch {
	case err != nil || first == source.String():
	case named:
		_, err = t.establish(ctx, secondSource(name), source.String(), false)
	default:
		err = fmt.Errorf("%s and %s would both be loaded into table %s; give %[2]s a `name` under `tables`: "+
			"another one, or this one to merge them", first, source, name)
	}
	route.Merged = t.fact(secondSource(name)) != ""
	return route, err
}

// RouteTo returns a table's first source table and the config's route for that, unless the config no longer leads there.
func (j *Job) RouteTo(progress *Progress, table string) (source cdc.SourceTable, route cdc.Route, found bool) {
	return j.routeFrom(progress.facts[firstSource+table], table)
}

// routeFrom tries each source table that is spelled as a fact has it, those with most parts first.
func (j *Job) routeFrom(spelled, table string) (cdc.SourceTable, cdc.Route, bool) {
	var ofThree, ofTwo []cdc.SourceTable
	parts := strings.Split(spelled, ".")
	for i := 1; i < len(parts); i++ {
		first, rest := strings.Join(parts[:i], "."), strings.Join(parts[i:], ".")
		ofTwo = append(ofTwo, cdc.SourceTable{Database: first, Name: rest}, cdc.SourceTable{Schema: first, Name: rest})
		for k := i + 1; k < len(parts); k++ {
			ofThree = append(ofThree, cdc.SourceTable{Database: first, Schema: strings.Join(parts[i:k], "."), Name: strings.Join(parts[k:], ".")})
		}
	}
	for _, source := range append(slices.Concat(ofThree, ofTwo), cdc.SourceTable{Name: spelled}) {
		if route, _ := j.Route(source); spelled != "" && !route.Skip && route.Name == table {
			return source, route, true
		}
	}
	return cdc.SourceTable{}, cdc.Route{}, false
}

// secondSource names the fact that a table is fed by more than one source table.
func secondSource(table string) string { return "second source of table " + table }

// firstSource starts the name of the fact that every table has from its first message on.
const firstSource = "source of table "

// targets names the tables that the job has met.
func (s *state) targets() (tables []string) {
	for fact := range s.Facts {
		if table, is := strings.CutPrefix(fact, firstSource); is {
			tables = append(tables, table)
		}
	}
	return tables
}

// noteTopics records which topics feed the tables; one source table may come on several. It fails if that shows a
// truncation or a drop to be unsafe, which the decoder could not know while the other topic's first rows were not yet committed.
func (t *term) noteTopics(ctx context.Context, tables []*cdc.Changes) error {
	feeds := map[string][]string{}
	var destructive []string
	for _, changes := range tables {
		name := changes.Table.Name
		for row := range changes.Origins {
			partition := changes.Origins[row].Partition
			if (row == 0 || partition != changes.Origins[row-1].Partition) && !partition.File && !slices.Contains(feeds[name], partition.Topic) {
				feeds[name] = append(feeds[name], partition.Topic)
			}
		}
		if len(changes.Drops) > 0 || slices.Contains(changes.Kinds, cdc.Truncate) {
			destructive = append(destructive, name)
		}
	}
	if err := t.commons.update(ctx, func(s *state) *record {
		unknown := only(feeds, func(table string) bool {
			return slices.ContainsFunc(feeds[table], func(topic string) bool { return !slices.Contains(s.Feeds[table], topic) })
		})
		if len(unknown) == 0 {
			return nil
		}
		return &record{Feeds: unknown}
	}); err != nil {
		return err
	}
	for _, name := range destructive {
		if topics, err := t.topicsOf(ctx, name); err != nil {
			return err
		} else if len(topics) > 1 {
			return fault.Setupf("table %s holds rows from both %s and %s, so neither may truncate it or drop a column; "+
				"set `on_truncate: ignore` or `on_dropped_column: keep`", name, topics[0], topics[1])
		}
	}
	return nil
}

// topicsOf returns the topics that have fed a table, in any shard.
func (t *term) topicsOf(ctx context.Context, table string) ([]string, error) {
	err := t.commons.refresh(ctx)
	return view(t.commons.known(), func(s *state) []string { return s.Feeds[table] }), err
}

func (t *term) checkSole(ctx context.Context, table string, partition *cdc.Partition) error {
	topics, err := t.topicsOf(ctx, table)
	if err != nil {
		return asOwn(err)
	}
	if other := t.fact(secondSource(table)); other != "" {
		return fmt.Errorf("table %s also holds the rows of other source tables, such as %s", table, other)
	}
	for _, other := range topics {
		if other != partition.Topic && !partition.File {
			return fmt.Errorf("table %s also holds rows from topic %s", table, other)
		}
	}
	if _, several := t.partitioned.Load(partition.Topic); several {
		return fmt.Errorf("topic %s has several partitions, whose messages are in no order", partition.Topic)
	}
	return nil
}
