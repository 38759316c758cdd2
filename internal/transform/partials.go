package transform

import (
	"bytes"
	"errors"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fold"
)

var errEntering = errors.New("the change leaves this column as it was, but the target may lack its value, as the row may not have met `where` before; " +
	sendWholeRows + ", or go on without the value by `unavailable_values: null`")

// addPartials says where each row's unchanged results are to be found. The target has them only if the row was in it.
func (p *pass) addPartials(out *cdc.Changes, projections []*projection) {
	if !slices.ContainsFunc(projections, func(j *projection) bool { return len(j.unchanged) > 0 }) {
		return
	}
	retractions, appendKey := map[slot]int{}, fold.Keys(out, out.Table.Key)
	for i, k := range p.picks {
		if k.kind.Retracts() {
			retractions[k.slot()] = i
			continue
		}
		partial := cdc.Partial{Row: i, Unchanged: projections[k.branch].unchanged[int(k.row)], From: none}
		if partial.Unchanged == nil {
			continue
		}
		source, branch := p.partialOf(int(k.row)), int(k.branch)
		// unsure is set if the row may have been outside the filter, although something stands for its old self.
		unsure, entered := p.failures(branch, p.wayOf(source.Row))&(failsLoose|failsFickle), false
		if from, has := retractions[slot{branch, source.From}]; has {
			// A flattened delete may come twice, as a row and as a tombstone. The first finds the values.
			if first, has := retractions[slot{branch, source.From - 1}]; has && p.keyed() && p.picks[first].kind == cdc.Delete && k.kind == cdc.Insert &&
				out.Origins[first].Partition == out.Origins[from].Partition && bytes.Equal(appendKey(nil, first), appendKey(nil, from)) {
				from = first
			}
			if partial.From = from; k.kind == cdc.UpdateAfter && p.verdicts[branch][source.From] == 0 {
				unsure &= failsFickle
			}
			// If another branch may have made the stored row, its values are those of other expressions.
			for other := range p.branches {
				if twin, has := retractions[slot{other, source.From}]; has && other != branch && p.keyed() {
					entered = entered || bytes.Equal(appendKey(nil, twin), appendKey(nil, from))
				}
			}
		} else if k.kind == cdc.Insert {
			unsure, entered = 0, source.From != none || p.in.Kinds[k.row] == cdc.UpdateAfter
		} else if p.keptItsVerdict(source.Row) {
			unsure &= failsFickle
		}
		switch {
		case out.Table.NullIfUnavailable:
		case entered, unsure != 0 && p.keyed() && out.Table.Deletes != cdc.ApplyDeletes: // a row that was kept when it left is out of date
			p.blame(k.slot(), cdc.Fault{Column: out.Table.Columns[partial.Unchanged[0]].Name, Err: errEntering})
		case unsure != 0 && p.keyed() && partial.From == none:
			partial.From = i
		}
		if last := len(out.Partials) - 1; last >= 0 && slices.Equal(out.Partials[last].Unchanged, partial.Unchanged) {
			partial.Unchanged = out.Partials[last].Unchanged
		}
		out.Partials = append(out.Partials, partial)
	}
}
