package starrocks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fold"
)

// part is one table's share of a batch.
type part struct {
	// binding is nil until the changes have been checked against one.
	*binding
	// given are the batch's changes, and changes what the binding makes of them.
	given, changes *cdc.Changes
	needs          needs
	// folded has one op per key, because some versions lose an upsert that follows a delete in the same load.
	// For an append-only table it has one per row. It is made once, since a load may change what it has read.
	folded *fold.Result
	// loads write disjoint sets of keys, so they may be committed in any order.
	loads    []*load
	finished bool
	// readable is set once the table's earlier loads are known to be visible.
	readable bool
}

// load is one Stream Load.
type load struct {
	content
	attempt
	// trial is for finding a rejected row.
	trial attempt
	// sent is set once nothing is left to do but to commit, and prepared if there is a transaction for that.
	sent, prepared bool
}

// content is what a load writes.
type content struct {
	ops []fold.Op
	// omitted, unless nil, marks the source columns that the load leaves as they are.
	omitted []bool
	// partial is set for a partial update, and reads if values come from the stored rows.
	partial, reads bool
	// sweeps is set if the load also carries out a truncation, on the stored keys that have no op.
	sweeps bool
}

func (c *content) omits(column int) bool { return c.omitted != nil && c.omitted[column] }

func newPart(changes *cdc.Changes) *part {
	p := &part{given: changes, changes: changes, needs: needs{hasPartials: len(changes.Partials) > 0}}
	for _, drop := range changes.Drops {
		p.needs.drops = append(p.needs.drops, drop.Column)
	}
	return p
}

// plan makes the target fit, checks the values and folds them, as far as the last try has not.
func (p *part) plan(ctx context.Context, c *catalog) error {
	b, err := c.bind(ctx, p.given.Table, &p.needs)
	if err != nil {
		return err
	}
	if p.binding != nil && b.plain != p.plain { // the ops count the rows that the last binding took
		return fmt.Errorf("StarRocks table %s got or lost the column %s while a batch was being loaded; start the job again", b.name, kindColumn)
	} else if b != p.binding {
		changes, err := b.conform(p.given)
		if err != nil {
			return err
		}
		if larger := b.outgrown(changes); len(larger) > 0 {
			if b, err = c.bind(ctx, p.given.Table, &needs{hasPartials: p.needs.hasPartials, larger: larger}); err != nil {
				return err
			}
		}
		if err := b.checkValues(changes); err != nil {
			return err
		}
		if len(changes.Kinds) < len(p.given.Kinds) && !c.stateOf(p.given.Table.Name).warned.Swap(true) {
			c.Logger.Warn("the table has no primary key, so it takes no deletes, and keeps the old rows of updates", "table", b.name)
		}
		p.binding, p.changes = b, changes
	}
	switch {
	case p.folded != nil:
	case b.keyed():
		p.folded, err = p.fold(ctx, c)
	default:
		p.folded = &fold.Result{Ops: make([]fold.Op, len(p.changes.Kinds))}
		for row := range p.folded.Ops {
			p.folded.Ops[row] = fold.Op{Row: int32(row), Action: fold.Upsert}
		}
	}
	return err
}

// fold folds a second time if key changes ask what is stored.
func (p *part) fold(ctx context.Context, c *catalog) (*fold.Result, error) {
	var asked storedRequest
	folded, err := fold.Fold(p.changes, p.key, func(row, column int) (bool, bool) {
		asked.add(row, column)
		return false, false
	})
	if len(asked.rows) == 0 {
		return folded, err
	}
	for i, row := range asked.firstRows { // a question about an old key comes from the row that left it
		if n := slices.IndexFunc(p.changes.Partials, func(partial cdc.Partial) bool { return partial.From == row }); n >= 0 {
			asked.firstRows[i] = p.changes.Partials[n].Row
		}
	}
	if err := p.checkReadable(asked); err != nil {
		return nil, err
	}
	if err := p.awaitReadable(ctx, c); err != nil {
		return nil, err
	}
	stored, err := newStoredRows(c, p).presence(ctx, asked)
	if err != nil {
		return nil, err
	}
	return fold.Fold(p.changes, p.key, stored)
}

func (p *part) awaitReadable(ctx context.Context, c *catalog) (err error) {
	if !p.readable {
		err = c.awaitVisible(ctx, p.source.Name)
		p.readable = err == nil
	}
	return err
}

func (p *part) checkReadable(request storedRequest) error {
	for i, column := range request.columns {
		if target := p.columns[column]; target.replaced {
			return p.blame(p.changes, []badRow{{request.firstRows[i], target.name, errors.New(
				"the value is unchanged, and cannot be read back since an expression stores another in its place; " +
					"give the source table REPLICA IDENTITY FULL, or the expression a column of its own")}})
		}
	}
	return nil
}

// divide shares the ops out among at most limit loads. The first is of whole rows and deletes. Each other
// is a partial update of one set of columns, the largest sets first. A partial row that gets no such load
// goes into the first, and is made whole from what is stored.
//
// Changes that are not repeatable go into one load. Were one of several to expire, all would be loaded again.
func (p *part) divide(limit int) error {
	whole, sets := &load{content: content{sweeps: p.folded.Others == fold.Delete}}, []*load(nil)
	if !p.keyed() || len(p.changes.Partials) == 0 && p.source.Deletes != cdc.SoftDeletes {
		whole.ops = p.folded.Ops
	} else {
		whole.ops, sets = p.columnSets()
	}
	isUsed := func() bool { return len(whole.ops) > 0 || whole.sweeps }
	for len(sets) > 0 && (!p.folded.Repeatable || len(sets) > limit || len(sets) == limit && isUsed()) {
		last := sets[len(sets)-1]
		whole.ops, whole.sweeps, sets = append(whole.ops, last.ops...), whole.sweeps || last.sweeps, sets[:len(sets)-1]
	}
	if p.loads = sets; !isUsed() {
		return nil
	}
	p.loads = slices.Insert(sets, 0, whole)
	return p.inspectWhole(&whole.content)
}

// columnSets groups the ops that a partial update can carry out, and returns the others apart.
func (p *part) columnSets() (others []fold.Op, sets []*load) {
	byColumns := map[string]*load{}
	name, omitted := make([]byte, len(p.columns)), make([]bool, len(p.columns))
	setOf := func() *load {
		for i, omits := range omitted {
			if name[i] = 0; omits {
				name[i] = 1
			}
		}
		if byColumns[string(name)] == nil {
			sets = append(sets, &load{content: content{omitted: slices.Clone(omitted), partial: true}})
			byColumns[string(name)] = sets[len(sets)-1]
		}
		return byColumns[string(name)]
	}
	if p.folded.Others == fold.Mark {
		for i, column := range p.columns {
			omitted[i] = !column.isKey
		}
		setOf().sweeps = true
	}
	for _, op := range p.folded.Ops {
		cells, moves := p.folded.Cells(op), false
		for i, cell := range cells {
			omitted[i], moves = cell.Source == fold.Kept, moves || cell.Source == fold.Moved
		}
		// A moved value must arrive in the load that deletes its old key.
		if cells == nil || moves || !slices.Contains(omitted, true) || p.splitsExpression(omitted) {
			others = append(others, op)
		} else {
			set := setOf()
			set.ops = append(set.ops, op)
		}
	}
	bySize := sets
	if p.folded.Others == fold.Mark {
		bySize = sets[1:] // the sweep may be larger than any
	}
	slices.SortStableFunc(bySize, func(a, b *load) int { return len(b.ops) - len(a.ops) })
	return others, sets
}

// splitsExpression reports whether an expression reads both a column that is omitted and one that may have changed.
func (p *part) splitsExpression(omitted []bool) bool {
	return slices.ContainsFunc(p.expressions, func(e expression) bool {
		return slices.ContainsFunc(e.inputs, func(i int) bool { return omitted[i] }) &&
			slices.ContainsFunc(e.inputs, func(i int) bool { return !omitted[i] && !p.columns[i].isKey })
	})
}

// inspectWhole finds out what the load of whole rows reads. If it stands in for a partial update it is
// sent as one, so that the target's other columns stay just the same.
func (p *part) inspectWhole(whole *content) error {
	var request storedRequest
	whole.partial = p.keyed() && p.source.PartialUpdate
	for _, op := range whole.ops {
		for column, cell := range p.folded.Cells(op) {
			if _, isStored := storedUnder(op, cell); isStored {
				request.add(int(op.Row), column)
				whole.reads, whole.partial = true, whole.partial || cell.Source == fold.Kept
			}
		}
	}
	if whole.sweeps && p.folded.Others == fold.Mark {
		whole.partial = true
		for column := range p.columns {
			request.add(slices.Index(p.changes.Kinds, cdc.Truncate), column)
		}
	}
	return p.checkReadable(request)
}

// describe names the part's messages, for an error that is not pinned on one of them.
func (p *part) describe() string {
	first, last := &p.changes.Origins[0], &p.changes.Origins[len(p.changes.Origins)-1]
	if first.Partition == last.Partition && first.Position == last.Position {
		return first.Partition.Locate(first.Position)
	}
	return fmt.Sprintf("from %s to %s", first.Partition.Locate(first.Position), last.Partition.Locate(last.Position))
}
