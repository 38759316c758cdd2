package transform

import (
	"slices"

	"sidereal/cdc"
)

// pick is a row of the result. A row of the source gives at most one in each branch.
type pick struct {
	row    int32
	branch uint8
	kind   cdc.Kind
	// bare is set on a retraction of which only the key is given.
	bare bool
}

func (k pick) slot() slot { return slot{int(k.branch), int(k.row)} }

// none stands for the row that a change does not have.
const none = -1

// pickAll goes through the source's changes, each of which has an old row, a new one, or both.
func (p *pass) pickAll() {
	kinds, origins := p.in.Kinds, p.in.Origins
	p.picks = make([]pick, 0, len(kinds))
	keyless := p.oldRowsWithoutKey()
	for row := 0; row < len(kinds); row++ {
		switch kind := kinds[row]; {
		case kind == cdc.Truncate, kind == cdc.Insert && len(p.branches) == 1 && p.verdicts[0][row] == 0:
			p.picks = append(p.picks, pick{row: int32(row), kind: kind})
		case !kind.Retracts():
			p.pickChange(none, row)
		case kind == cdc.Delete || row+1 == len(kinds) || !p.continuesUpdate(row+1):
			p.pickChange(row, none)
		case keyless[row] && p.wayOf(row).keyFixed: // it would have the key if that had changed
			origins[row+1].Old = cdc.OldUnknown
		default:
			p.pickChange(row, row+1)
			row++
		}
	}
}

func sameMessage(a, b *cdc.Origin) bool {
	return a.Position == b.Position && a.Partition == b.Partition
}

// continuesUpdate reports whether a row is the +U of the -U before it.
func (p *pass) continuesUpdate(row int) bool {
	before, origin := &p.in.Origins[row-1], &p.in.Origins[row]
	return p.in.Kinds[row] == cdc.UpdateAfter && (sameMessage(before, origin) || origin.Old == cdc.OldApart && before.Partition == origin.Partition)
}

func (p *pass) oldRowsWithoutKey() map[int]bool {
	keyless := map[int]bool{}
	for _, b := range p.branches {
		for _, column := range p.output.Key {
			for _, g := range p.gaps(b.results[column]) {
				keyless[g.row] = true
			}
		}
	}
	return keyless
}

// pickChange puts the retractions of all branches first, or one could take away what another has just added.
func (p *pass) pickChange(old, now int) {
	var room [4]pick
	first, additions := len(p.picks), room[:0]
	for branch := range p.branches {
		var retraction, addition pick
		var retracts, adds bool
		if old != none {
			retraction, retracts = p.retraction(branch, old)
		} else if p.in.Kinds[now] == cdc.UpdateAfter {
			retraction, retracts = p.unaidedRetraction(branch, now)
		}
		if now != none {
			addition, adds = p.addition(branch, now)
		}
		if old != none && now != none && !adds {
			retraction.kind = cdc.Delete
		} else if old != none && !retracts {
			addition.kind = cdc.Insert
		}
		if retracts {
			p.picks = append(p.picks, retraction)
		}
		if adds {
			additions = append(additions, addition)
		}
	}
	if old == none && len(additions) > 0 && len(p.picks) > first && p.sameKeys && p.wayOf(now).blind && p.partialOf(now) == nil {
		p.picks = p.picks[:first] // the whole row is replaced anyway
	}
	p.picks = append(p.picks, additions...)
}

func (p *pass) partialOf(row int) *cdc.Partial {
	if i, found := slices.BinarySearchFunc(p.in.Partials, row, func(partial cdc.Partial, row int) int { return partial.Row - row }); found {
		return &p.in.Partials[i]
	}
	return nil
}

// blame notes a row's first fault, and whether any has cost it its key.
func (p *pass) blame(at slot, fault cdc.Fault) {
	if first, has := p.faults[at]; has {
		first.Keyless = first.Keyless || fault.Keyless
		fault = first
	}
	p.faults[at] = fault
}

func (p *pass) addition(branch, row int) (pick, bool) {
	v, at := p.verdicts[branch][row], slot{branch, row}
	if v == inDoubt {
		p.blame(at, cdc.Fault{Err: p.doubts[at]})
	}
	return pick{row: int32(row), branch: uint8(branch), kind: p.in.Kinds[row]}, v&fails == 0
}

// retraction takes an old row away, unless it is certain that the target does not have it.
func (p *pass) retraction(branch, row int) (_ pick, retracts bool) {
	v, w, kind := p.verdicts[branch][row], p.wayOf(row), p.in.Kinds[row]
	// Postgres may fill a delete with its columns' defaults, which nothing gives away.
	trusted := !w.blind || p.in.Origins[row].Old == cdc.OldWhole && (w.assumed || kind != cdc.Delete)
	if v&failsFixed != 0 || v&failsLoose != 0 && trusted {
		return pick{}, false
	}
	if at := (slot{branch, row}); v&inDoubt != 0 && !w.blind {
		p.blame(at, cdc.Fault{Err: p.doubts[at]})
	}
	// The values of a row that fails the filter are not for the target to see.
	bare := p.keyed() && !p.table.route.WholeOldRows && (v != 0 || p.table.route.Upsert || p.in.Origins[row].Old == cdc.OldKeyOnly)
	return pick{int32(row), uint8(branch), kind, bare}, true
}

// unaidedRetraction deletes the key of a +U that has come without a -U, if the row may just have left the filter.
func (p *pass) unaidedRetraction(branch, row int) (_ pick, retracts bool) {
	v, w, old := p.verdicts[branch][row], p.wayOf(row), p.in.Origins[row].Old
	switch {
	case v&failsFixed != 0:
	case old == cdc.OldUnknown && w.withoutOldRows != "" && (!w.keyFixed || p.failures(branch, w)&failsLoose != 0):
		p.blame(slot{branch, row}, cdc.Fault{Err: errNoOldRow(w)})
		retracts = v&fails != 0 // or the fault would have no row
	case v&fails == 0:
	case old == cdc.OldApart: // its -U, if it has one, has done the work
		retracts = w.blind
	case p.keptItsVerdict(row):
		retracts = v&failsLoose == 0
	default:
		retracts = true
	}
	return pick{int32(row), uint8(branch), cdc.Delete, true}, retracts
}

// keptItsVerdict reports whether the -U of a +U was left out for having the same values in all that the conditions read.
func (p *pass) keptItsVerdict(row int) bool {
	return p.in.Origins[row].Old == cdc.OldWhole && !p.wayOf(row).Identifies
}
