package offload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/survey"
	"sidereal/lakehouse"
)

// targets looks at a sink's tables.
type targets struct{ *sink }

func (s *sink) Probe(ctx context.Context, r *survey.Report) survey.Targets {
	if !s.warehouse.Probe(ctx, r, s.database) {
		return nil
	}
	return targets{s}
}

func (targets) Close() {}

func (t targets) Preview(ctx context.Context, r *survey.Report, load survey.Load) error {
	c := &target{sink: t.sink, role: changelogRole, name: load.Table.Name + changelogSuffix, identities: survey.AnyIdentity{}}
	now, err := survey.Ask(ctx, r, func(ctx context.Context) (*state, error) { return c.load(ctx, load.Table) })
	if err != nil {
		return err
	}
	var drops []cdc.Drop
	if load.Changes != nil {
		drops = slices.DeleteFunc(slices.Clone(load.Changes.Drops), func(d cdc.Drop) bool { return now.holdings.covers(d.Origin) })
	}
	subject, whole := label(t.database, c.name), alteration(now.table, load.Table, drops)
	for i, column := range load.Table.Columns {
		one := whole
		one.Columns = []cdc.Column{column}
		plan, err := now.table.Plan(one)
		if r.Fail(subject, errors.Unwrap(err), "") || load.Changes == nil {
			continue
		}
		added := &rows{Changes: load.Changes, columns: slices.Clone(load.Table.Columns)}
		added.columns[i] = plan.Columns[0]
		_, err = added.values(i, 0, len(load.Changes.Kinds))
		if refused, ok := errors.AsType[*cdc.MessageError](err); ok {
			load.Refuse(refused)
		} else {
			r.Fail(subject, err, "")
		}
	}
	plan, err := now.table.Plan(whole)
	if !r.Fail(subject, errors.Unwrap(err), "") && !load.Incomplete {
		for _, step := range now.steps(whole, plan, len(load.Table.Columns)) {
			r.Plan("lake", c.name, fmt.Sprintf("%s.%s: %s", t.database, c.name, step))
		}
	}
	return nil
}

// steps says in words what a change does to the first columns of its plan, which are the source's.
func (s *state) steps(change lakehouse.Change, plan lakehouse.Plan, columns int) (steps []string) {
	stored := map[string]cdc.Type{}
	for _, column := range sourceColumns(s.table) {
		if name, renamed := change.Renames[column.Name]; renamed {
			stored[name] = column.Type
		} else if s.stored && !slices.Contains(change.Drops, column.Name) {
			stored[column.Name] = column.Type
		}
	}
	for _, old := range slices.Sorted(maps.Keys(change.Renames)) {
		steps = append(steps, fmt.Sprintf("rename %s to %s", old, change.Renames[old]))
	}
	for _, name := range change.Drops {
		steps = append(steps, "drop "+name)
	}
	var added []string
	for _, column := range plan.Columns[:columns] {
		if was, exists := stored[column.Name]; !exists {
			added = append(added, fmt.Sprint(column.Name, " ", column.Type))
		} else if !was.Equal(column.Type) {
			steps = append(steps, fmt.Sprintf("widen %s from %s to %s", column.Name, was, column.Type))
		}
	}
	if !s.stored {
		return []string{"create with " + strings.Join(added, ", ") + ", and the " + cdc.MetadataPrefix + " columns"}
	} else if len(added) > 0 {
		steps = append(steps, "add "+strings.Join(added, ", "))
	}
	if plan.Rewrites {
		steps = append(steps, "copy all its rows, since Iceberg cannot promote a type")
	}
	return steps
}
