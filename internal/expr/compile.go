package expr

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

type compiler struct {
	columns []cdc.Column
	zone    *time.Location
	// done has what is compiled, since a tree may hold one part many times.
	done map[flinksql.Expr]*node
}

func newCompiler(columns []cdc.Column, o Options) *compiler {
	return &compiler{columns, cmp.Or(o.Zone, time.UTC), map[flinksql.Expr]*node{}}
}

// call is an operator that is being compiled. It keeps the first reason to refuse it, so that a builder
// may go on with whatever refuse has returned.
type call struct {
	*compiler
	flinksql.Pos
	name string
	args []*node
	err  error
}

func (c *call) refuse(format string, args ...any) *node {
	if c.err == nil {
		c.err = c.Errorf(format, args...)
	}
	return constantOf(nullType, nil)
}

// mismatch refuses the types of the arguments.
func (c *call) mismatch(advice string) *node {
	var types []string
	for _, arg := range c.args {
		if arg.keyword == "" {
			types = append(types, spell(arg.Type))
		}
	}
	return c.refuse("%s does not take (%s); %s", c.name, strings.Join(types, ", "), advice)
}

// arg returns an argument that may have been left out, or else a constant.
func (c *call) arg(i int, t cdc.Type, otherwise any) *node {
	if i < len(c.args) {
		return c.args[i]
	}
	return constantOf(t, otherwise)
}

func (p *compiler) compile(e flinksql.Expr) (*node, error) {
	if n := p.done[e]; n != nil {
		return n, nil
	}
	c := &call{compiler: p, Pos: e.Position()}
	var n *node
	switch e := e.(type) {
	case *flinksql.Literal:
		n = c.literal(e, "")
	case *flinksql.Keyword:
		n = constantOf(nullType, nil)
		n.keyword = e.Text
	case *flinksql.Name:
		n = c.column(e.Parts)
	case *flinksql.Cast:
		if c.name = "CAST"; c.compileArgs(e.Value) {
			n = c.explicitCast(c.args[0], e.To, e.Try)
		}
	case *flinksql.Call:
		n = c.function(e)
	}
	if c.err != nil {
		return nil, c.err
	}
	p.done[e] = n
	return n, nil
}

func (c *call) compileArgs(args ...flinksql.Expr) bool {
	c.args = make([]*node, len(args))
	for i := 0; i < len(args) && c.err == nil; i++ {
		c.args[i], c.err = c.compile(args[i])
	}
	return c.err == nil
}

func (c *call) function(e *flinksql.Call) *node {
	if e.Name == "-" && len(e.Args) == 1 {
		// The sign is part of a number, or the smallest integer of each type would be of the next.
		if number, is := e.Args[0].(*flinksql.Literal); is && number.Kind == flinksql.NumberLiteral {
			return c.literal(number, "-")
		}
	}
	var f function
	if f, c.err = lookUp(e); c.err != nil || !c.compileArgs(e.Args...) {
		return nil
	}
	if c.name = e.Name; !c.conform(f.takes) {
		return nil
	}
	return f.build(c)
}

func (c *call) column(parts []string) *node {
	index := findColumn(c.columns, parts[0])
	if index < 0 && len(parts) == 1 && strings.EqualFold(parts[0], "PI") {
		return constantOf(doubleType, math.Pi)
	} else if index < 0 {
		return c.refuse("there is no column `%s`; %s", parts[0], listColumns(c.columns))
	}
	n := pathNode(c.columns[index].Type, []int{index})
	for _, name := range parts[1:] {
		n = c.field(n, name)
	}
	return n
}

func (c *call) field(of *node, name string) *node {
	index := findColumn(of.Fields, name)
	switch {
	case of.ID == cdc.Map:
		return c.refuse("a MAP has no fields; write ['%s']", name)
	case isText(of.Type):
		return c.refuse("%s has no fields; for one in JSON, write JSON_VALUE(…, '$.%s')", of.Type, name)
	case of.ID != cdc.Row:
		return c.refuse("there is no field `%s`, since only a ROW has fields, and this is %s", name, spell(of.Type))
	case index < 0:
		return c.refuse("there is no field `%s`; %s", name, listColumns(of.Fields))
	case of.path != nil:
		return pathNode(of.Fields[index].Type, append(of.path[:len(of.path):len(of.path)], index))
	}
	return applyBoxed(c, of.Fields[index].Type, []*node{of}, 1, func(v list) (any, error) { return v[0].(list)[index], nil })
}

func findColumn(columns []cdc.Column, name string) int {
	return (&cdc.Table{Columns: columns}).ColumnIndex(name)
}

func listColumns(columns []cdc.Column) string {
	const shown = 30
	names := generate(min(len(columns), shown), func(i int) string { return columns[i].Name })
	switch {
	case len(columns) == 0:
		return "there are none"
	case len(columns) > shown:
		names = append(names, fmt.Sprintf("and %d more", len(columns)-shown))
	}
	return "there are " + strings.Join(names, ", ")
}
