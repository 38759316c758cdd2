package sqljob

import (
	"slices"
	"strings"

	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// A view that uses a column twice doubles its expression, so a few lines can stand for any size. These bound it.
const (
	// maxNodes is the most names, literals and operators in a SELECT with its views written out, and maxFileNodes in all of a file's.
	maxNodes     = 200_000
	maxFileNodes = 5_000_000
	maxDepth     = 5 * flinksql.MaxNesting
	// A text counts once more for each nodeBytes of it, and a column or an option that LIKE copies counts copiedNodes times.
	nodeBytes   = 32
	copiedNodes = 10
)

// scope has the columns that the expressions of one SELECT can name.
type scope struct {
	*job
	names []string
	// indexes has those of the names that differ only in letter case, under the name in lower case.
	indexes map[string][]int
	// qualifier is the whole name of what the SELECT reads, of which any end may come before a column.
	qualifier []string
}

func newScope(j *job, names, qualifier []string) *scope {
	s := &scope{j, names, map[string][]int{}, qualifier}
	for i, name := range names {
		s.indexes[strings.ToLower(name)] = append(s.indexes[strings.ToLower(name)], i)
	}
	return s
}

func (s *scope) isQualifier(parts []string) bool {
	return len(parts) <= len(s.qualifier) && slices.EqualFunc(parts, s.qualifier[len(s.qualifier)-len(parts):], strings.EqualFold)
}

// inline puts the columns' values in the place of their names.
func (s *scope) inline(e flinksql.Expr, values []flinksql.Expr) flinksql.Expr {
	return flinksql.ReplaceNames(e, func(name *flinksql.Name) flinksql.Expr {
		column, fields := s.resolve(name)
		if column < 0 {
			return name
		}
		value := values[column]
		if inner, is := value.(*flinksql.Name); is {
			return &flinksql.Name{Pos: name.Pos, Parts: slices.Concat(inner.Parts, fields)}
		}
		for _, field := range fields {
			value = &flinksql.Call{Pos: name.Pos, Name: "FIELD", Args: []flinksql.Expr{value, &flinksql.Literal{Pos: name.Pos, Kind: flinksql.StringLiteral, Text: field}}}
		}
		return value
	})
}

// resolve returns the column of a name, and the fields that follow it. The column is -1 after a problem.
func (s *scope) resolve(name *flinksql.Name) (column int, fields []string) {
	parts := s.unqualified(name.Parts)
	found := s.indexes[strings.ToLower(parts[0])]
	if exact := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return s.names[i] != parts[0] }); len(exact) > 0 {
		found = exact
	}
	switch {
	case len(found) == 1:
		return found[0], parts[1:]
	case len(found) > 1:
		s.fail(name, "there are %d columns %s; give each its own name with AS", len(found), parts[0])
	case s.report.Full(): // the advice looks at every column
		s.fail(name, "there is no column %s", parts[0])
	default:
		s.fail(name, "there is no column %s; %s", parts[0], adviceAmong(parts[0], s.names))
	}
	return -1, nil
}

// unqualified takes the table's name off the start of a name. What Flink finds, which tells letter case, comes first.
func (s *scope) unqualified(parts []string) []string {
	isSpelled := func(name string) bool {
		return slices.ContainsFunc(s.indexes[strings.ToLower(name)], func(i int) bool { return s.names[i] == name })
	}
	longest := min(len(parts)-1, len(s.qualifier))
	for n := longest; n > 0; n-- {
		if slices.Equal(parts[:n], s.qualifier[len(s.qualifier)-n:]) && isSpelled(parts[n]) {
			return parts[n:]
		}
	}
	for n := longest; n > 0 && !isSpelled(parts[0]); n-- {
		if s.isQualifier(parts[:n]) && (s.indexes[strings.ToLower(parts[n])] != nil || s.indexes[strings.ToLower(parts[0])] == nil) {
			return parts[n:]
		}
	}
	return parts
}

func adviceAmong(missing string, names []string) string {
	const shown = 20
	if closest := translate.Closest(missing, names); closest != "" {
		return "did you mean " + closest + "?"
	} else if len(names) > shown {
		return "use one of " + strings.Join(names[:shown], ", ") + " and so on"
	}
	return "use one of " + strings.Join(names, ", ")
}

// afford reports whether expressions are within the limits, and takes no longer than these allow.
func (j *job) afford(at placed, expressions ...flinksql.Expr) bool {
	limit, tooDeep := min(j.nodes+maxNodes, maxFileNodes), false
	fits := !slices.ContainsFunc(expressions, func(e flinksql.Expr) bool {
		return !walk(e, 0, func(e flinksql.Expr, depth int) bool {
			j.nodes, tooDeep = j.nodes+1+textBytes(e)/nodeBytes, depth > maxDepth
			return j.nodes <= limit && !tooDeep
		})
	})
	switch {
	case fits:
	case tooDeep:
		j.fail(at, "with its views written out, this nests more than %d deep, which is the limit", maxDepth)
	case j.nodes > maxFileNodes:
		j.spend(0)
	default:
		j.fail(at, "with its views written out, this has more than %d parts, which is the limit; have fewer views use a column more than once", maxNodes)
	}
	return fits
}

// spend counts parts against the file's limit, and reports whether they are within it.
func (j *job) spend(nodes int) bool {
	if j.nodes += nodes; j.nodes > maxFileNodes {
		j.report.Fail(translate.Place{Line: 1}, "with its views and LIKE written out, the file has more than %d parts, which is the limit; split it", maxFileNodes)
	}
	return j.nodes <= maxFileNodes
}

func textBytes(e flinksql.Expr) (size int) {
	switch e := e.(type) {
	case *flinksql.Literal:
		size = len(e.Text)
	case *flinksql.Name:
		for _, part := range e.Parts {
			size += len(part)
		}
	case *flinksql.Cast:
		if e.To.Nested() {
			size = len(e.To.String())
		}
	}
	return size
}

// walk visits an expression and all within it, until visit returns false. It reports whether it got through.
func walk(e flinksql.Expr, depth int, visit func(e flinksql.Expr, depth int) bool) bool {
	if !visit(e, depth) {
		return false
	}
	switch e := e.(type) {
	case *flinksql.Cast:
		return walk(e.Value, depth+1, visit)
	case *flinksql.Call:
		return !slices.ContainsFunc(e.Args, func(arg flinksql.Expr) bool { return !walk(arg, depth+1, visit) })
	}
	return true
}
