package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
)

// pass is a program at work on one batch.
type pass struct {
	table *table
	*program
	in *cdc.Changes
	// truncations and keyOnly list the rows that hold nothing, and nothing but the source's key.
	truncations, keyOnly []int

	// verdicts is by branch, and then by row.
	verdicts [][]verdict
	// doubts says why a row has no verdict.
	doubts map[slot]error
	picks  []pick
	faults map[slot]cdc.Fault
}

// slot is one of the source's rows in one branch.
type slot struct{ branch, row int }

func (p *pass) run() *cdc.Changes {
	for row, kind := range p.in.Kinds {
		if kind == cdc.Truncate {
			p.truncations = append(p.truncations, row)
		} else if kind.Retracts() && p.in.Origins[row].Old == cdc.OldKeyOnly {
			p.keyOnly = append(p.keyOnly, row)
		}
	}
	p.doubts, p.faults = map[slot]error{}, map[slot]cdc.Fault{}
	for number := range p.branches {
		p.verdicts = append(p.verdicts, p.judge(number))
	}
	if p.pickAll(); len(p.picks) == 0 {
		return nil
	}
	return p.project()
}

func (p *pass) wayOf(row int) *way { return p.table.ways[p.in.Origins[row].Reading] }

func (p *pass) keyed() bool { return len(p.output.Key) > 0 }

// verdict is what a branch's conditions make of a row. It is 0 if the row meets them all.
type verdict uint8

const (
	// failsFixed: it fails one that it has always failed, as that reads only the source's key, or one that chooses
	// messages by their metadata.
	failsFixed verdict = 1 << iota
	// failsLoose: it fails one that it may have met before an update.
	failsLoose
	// failsFickle: it fails one that it may have met earlier with the same values. Only a key allows to make up for that.
	failsFickle
	// inDoubt: one lacks a value, or could not be evaluated. That does not matter if the row fails another.
	inDoubt

	fails = failsFixed | failsLoose | failsFickle
)

// failure returns the verdict on a row that fails a condition.
func (p *pass) failure(condition term, w *way) verdict {
	switch {
	case p.keyed() && !condition.Deterministic():
		return failsFickle
	case w.fixed.hasAll(condition.reads):
		return failsFixed
	}
	return failsLoose
}

// failures returns all the ways in which a row may fail a branch.
func (p *pass) failures(branch int, w *way) (all verdict) {
	for _, condition := range p.branches[branch].conditions {
		all |= p.failure(condition, w)
	}
	return all
}

func (p *pass) judge(branch int) []verdict {
	verdicts := make([]verdict, len(p.in.Kinds))
	for _, condition := range p.branches[branch].conditions {
		failure := make([]verdict, len(p.table.ways))
		for number, w := range p.table.ways {
			failure[number] = p.failure(condition, w)
		}
		// A row that has failed is judged further only if that could show that it never was in the target.
		settled, skip := fails, make([]bool, len(verdicts))
		if slices.Contains(failure, failsFixed) {
			settled = failsFixed
		}
		for row, v := range verdicts {
			skip[row] = v&settled != 0
		}
		for _, row := range p.truncations {
			skip[row] = true
		}
		doubt := func(row int, err error) {
			if verdicts[row]&inDoubt == 0 && !skip[row] {
				verdicts[row], p.doubts[slot{branch, row}] = verdicts[row]|inDoubt, err
			}
			skip[row] = true
		}
		for _, g := range p.gaps(condition) {
			doubt(g.row, p.errAbsent(condition, g))
		}
		values, errs := condition.Eval(p.in.Record, skip)
		for _, failed := range errs {
			doubt(failed.Row, p.table.query.explainAt(condition.at, failed.Err))
		}
		met, hasNulls := values.(*array.Boolean), values.NullN() > 0
		for row, skipped := range skip {
			if !skipped && (!met.Value(row) || hasNulls && met.IsNull(row)) {
				verdicts[row] |= failure[p.in.Origins[row].Reading]
			}
		}
	}
	return verdicts
}

// gap is a row that lacks a value which an expression reads.
type gap struct {
	row    int
	column string
	// total is set if it has none of them.
	total bool
}

func (p *pass) gaps(t term) (gaps []gap) {
	var lastWay *way
	var lacking int
	for _, row := range p.keyOnly {
		if w := p.wayOf(row); w != lastWay {
			lastWay, lacking = w, slices.IndexFunc(t.reads, func(column string) bool { return !names(w.Key).has(column) })
		}
		if lacking >= 0 {
			gaps = append(gaps, gap{row: row, column: t.reads[lacking]})
		}
	}
	for _, partial := range p.in.Partials {
		g, count := gap{row: partial.Row}, 0
		for _, column := range t.Columns() {
			if _, unchanged := slices.BinarySearch(partial.Unchanged, column); unchanged {
				g.column, count = p.input.Columns[column].Name, count+1
			}
		}
		if g.total = count == len(t.Columns()) && count == len(t.reads); count > 0 {
			gaps = append(gaps, g)
		}
	}
	return gaps
}

const sendWholeRows = "have the source send whole rows: on Postgres, set REPLICA IDENTITY FULL"

// absentError is worded only when it is read: most are of deletes that do without the value.
type absentError struct {
	column string
	// way is set for an old row.
	way *way
}

func (p *pass) errAbsent(t term, g gap) error {
	err := &absentError{column: g.column}
	if p.in.Kinds[g.row].Retracts() {
		err.way = p.wayOf(g.row)
	}
	return &placedError{p.table.query, t.at, err}
}

func (e *absentError) Error() string {
	switch {
	case e.way == nil:
		return fmt.Sprintf("this needs column %q, which the change leaves as it was and does not give; %s", e.column, sendWholeRows)
	case e.way.withoutOldRows == "":
		return fmt.Sprintf("this needs column %q, which the old row does not give; %s", e.column, sendWholeRows)
	}
	return fmt.Sprintf("this needs column %q, which the old row does not give, and %s; %s", e.column, e.way.withoutOldRows, sendWholeRows)
}

func errNoOldRow(w *way) error {
	fix := sendWholeRows
	if len(w.sourceKey) == 0 && len(w.key) > 0 {
		fix = "name the source's key (`source_key`, or its PRIMARY KEY), or " + fix
	}
	return errors.New("the update has no old row, which the query needs, as " + w.withoutOldRows + "; " + fix)
}
