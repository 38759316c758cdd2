package transform

import (
	"slices"

	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// Volatile names the results in which a clock or chance has a say, and reports whether it has one in a WHERE too.
// It needs no types. The query may be nil.
func (q *Query) Volatile() (results []string, filters bool) {
	if q == nil {
		return nil, false
	}
	for _, branch := range q.Branches {
		filters = filters || q.isVolatile(branch.Where)
		for i, item := range branch.Select {
			if !q.isVolatile(item.Value) {
				continue
			}
			name := nameOf(q.Branches[0].Select[min(i, len(q.Branches[0].Select)-1)])
			if i < len(q.Columns) && len(starsOf(branch)) == 0 {
				name = q.Columns[i].Name
			}
			results = names(results).with(name)
		}
	}
	return results, filters
}

// isVolatile compiles the parts that read no column. Only RAND_INTEGER can be volatile by itself and read one.
func (q *Query) isVolatile(e flinksql.Expr) bool {
	switch e := e.(type) {
	case *flinksql.Cast:
		return q.isVolatile(e.Value)
	case *flinksql.Call:
		if e.Name == "RAND_INTEGER" || slices.ContainsFunc(e.Args, q.isVolatile) {
			return true
		} else if len(columnsIn(e)) == 0 {
			compiled, err := expr.Compile(e, nil, q.Options)
			return err == nil && !compiled.Deterministic()
		}
	}
	return false
}
