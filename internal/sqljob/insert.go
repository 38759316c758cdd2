package sqljob

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// insert checks a statement, and gives each of its branches to the pipeline of its two tables.
func (j *job) insert(s *flinksql.Insert) {
	target, r := j.lookup(s.Path), j.query(s.Query, nil)
	if target != nil && target.table == nil {
		j.fail(s, "%s is a view; insert into a table", target)
		return
	} else if target == nil || r == nil {
		return
	}
	stored := target.table.stored()
	sources := j.sourcesOf(s, target.table, len(r.names))
	for _, b := range r.branches {
		failed := j.report.Watch()
		if sources != nil {
			values := make([]flinksql.Expr, len(stored))
			for i, source := range sources {
				if values[i] = (&flinksql.Literal{Pos: s.Pos, Kind: flinksql.NullLiteral}); source >= 0 {
					values[i] = b.values[source]
				}
			}
			b.values = values
			j.checkBranch(b, target.table)
		}
		p := j.pipelineFor(s, reading{target.table, pairsOf(s.Hints...)}, b.from)
		p.branches, p.faulty = append(p.branches, b), p.faulty || sources == nil || failed()
	}
}

// sourcesOf returns, for each stored column, which of the query's fills it, or -1. It returns nil after a problem.
func (j *job) sourcesOf(s *flinksql.Insert, target *table, selected int) []int {
	failed := j.report.Watch()
	stored := target.stored()
	var names []string
	sources := make([]int, len(stored))
	for i, c := range stored {
		if names, sources[i] = append(names, c.Name), i; s.Columns != nil {
			sources[i] = -1
		}
	}
	for position, listed := range s.Columns[:min(len(s.Columns), len(stored)+1)] {
		switch i := indexOfColumn(stored, listed.Name); {
		case i < 0 && target.columnIndex(listed.Name) >= 0:
			j.fail(listed, "column %s is computed or virtual, and stores nothing; leave it out", listed.Name)
		case i < 0:
			j.fail(listed, "table %s has no column %s; %s", target.address, listed.Name, adviceAmong(listed.Name, names))
		case sources[i] >= 0:
			j.fail(listed, "column %s is listed twice; remove one", listed.Name)
		default:
			sources[i] = position
		}
	}
	for i, c := range stored {
		if sources[i] < 0 && target.refusesNull(c) && !failed() {
			j.fail(s, "column %s of table %s cannot be NULL; add it to the list of columns", c.Name, target.address)
		}
	}
	if s.Columns != nil && selected != len(s.Columns) {
		j.fail(s, "this lists %d columns, and the query has %d; give one value for each", len(s.Columns), selected)
	} else if s.Columns == nil && selected != len(stored) {
		j.fail(s, "table %s takes %d columns, and the query has %d; select one value for each of %s", target.address, len(stored), selected, strings.Join(names, ", "))
	}
	if failed() {
		return nil
	}
	return sources
}

// checkBranch checks the types of a branch whose values are those of the target's stored columns.
func (j *job) checkBranch(b branch, target *table) {
	columns := b.from.readable()
	for i, c := range target.stored() {
		if isNull(b.values[i]) {
			continue
		}
		_, err := expr.CompileAs(b.values[i], c.Type, columns, expr.Options{})
		if located, is := errors.AsType[*flinksql.Error](err); is {
			located.Err = fmt.Errorf("for column %s of table %s: %w", c.Name, target.address, located.Err)
		}
		j.check(err)
	}
	for _, condition := range b.conditions {
		if compiled, err := expr.Compile(condition, columns, expr.Options{}); j.check(err) && compiled.Type().ID != cdc.Boolean {
			j.fail(condition, "a WHERE must be BOOLEAN, and this is %s; compare it with something", compiled.Type())
		}
	}
	j.checkDrawnOnce(b)
}

// randomFunctions give another value at each call.
var randomFunctions = []string{"UUID", "RAND", "RAND_INTEGER"}

// checkDrawnOnce refuses a random value that inlining has repeated, since its uses would no longer agree.
func (j *job) checkDrawnOnce(b branch) {
	drawn := map[flinksql.Pos]bool{}
	for _, e := range slices.Concat(b.values, b.conditions) {
		walk(e, 0, func(e flinksql.Expr, _ int) bool {
			if call, is := e.(*flinksql.Call); is && slices.Contains(randomFunctions, call.Name) {
				if drawn[call.Pos] {
					j.fail(call, "this %s is used more than once, and each use would get another value; use it once, or derive the value from the row, as by MD5", call.Name)
				}
				drawn[call.Pos] = true
			}
			return true
		})
	}
}
