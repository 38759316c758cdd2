package offload

import (
	"context"
	"slices"

	"sidereal/cdc"
)

const changelogSuffix = "_changelog"

var changelogRole = &role{noun: "changelog", suffix: changelogSuffix, columns: changelogColumns}

// changelog appends every change to its table.
type changelog struct{ *target }

// declare creates the table, or checks that it can take the source's rows.
func (c changelog) declare(ctx context.Context, source *cdc.Table) error {
	return c.update(ctx, source, func(now *state, _ bool) (*state, error) {
		change := alteration(now.table, source, nil)
		if !now.stored {
			return now.commit(ctx, change, contents{key: keyNames(source, source.Columns)})
		}
		if _, err := now.table.Plan(change); err != nil {
			return nil, err
		}
		return now.confirm(ctx)
	})
}

// append commits the changes that the table does not hold yet, together with what they do to its schema.
func (c changelog) append(ctx context.Context, changes *cdc.Changes) error {
	return c.update(ctx, changes.Table, func(now *state, mayRewrite bool) (*state, error) {
		held, isNew, count := now.holdings.admit(changes.Origins)
		if count == 0 {
			return now.confirm(ctx)
		}
		drops := slices.DeleteFunc(slices.Clone(changes.Drops), func(d cdc.Drop) bool { return now.holdings.covers(d.Origin) })
		change := alteration(now.table, changes.Table, drops)
		plan, err := now.table.Plan(change)
		if err != nil {
			return nil, err
		}
		var mentioned mentions
		change.Amend, mentioned = now.mentions.amend(now.table, change, plan.Columns)
		if (plan.Rewrites || change.Amend != nil) && !mayRewrite {
			return nil, errRewrites
		}
		added := &rows{Changes: changes, columns: plan.Columns}
		change.Rows = added.records(isNew)
		return now.commit(ctx, change, contents{key: keyNames(changes.Table, plan.Columns), holdings: held, mentions: mentioned.with(added)})
	})
}
