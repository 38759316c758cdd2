package config

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"sidereal/internal/flinksql"
	"sidereal/internal/transform"
)

// readQuery returns nil for a rule that has none. The key and the zone are for the caller to add.
func readQuery(s *section) *transform.Query {
	q := &transform.Query{File: s.path}
	selected, where, union := s.get("select"), s.get("where"), s.get("union_all")
	switch hasOwn := !selected.isEmpty() || !where.isEmpty(); {
	case hasOwn && !union.isEmpty():
		union.fail("each branch has its own `select` and `where`; move the rule's into the list")
	case hasOwn:
		addBranch(q, selected, where)
	case !union.isEmpty() && len(union.items()) == 0:
		union.fail("the list is empty; fill it in")
	}
	for _, item := range union.items() {
		branch := item.section()
		addBranch(q, branch.get("select"), branch.get("where"))
	}
	columns, shared, sourceKey := s.get("result_columns"), s.get("shared_keys"), s.get("source_key")
	if len(q.Branches) == 0 {
		for _, setting := range []value{columns, shared, sourceKey} {
			if !setting.isEmpty() && union.isEmpty() {
				setting.fail("this is for a query; add `select` or `where`, or remove it")
			}
		}
		return nil
	}
	sharing := shared.choice("auto", "true", "false")
	q.Columns, q.KeyIdentifies, q.Shared, q.Disjoint = columns.columns(), sourceKey.isEmpty(), sharing == "true", sharing == "false"
	return q
}

func addBranch(q *transform.Query, selected, where value) {
	var branch transform.Branch
	if selected.isEmpty() {
		q.Lines = append(q.Lines, transform.Line{Number: selected.line, Setting: selected.name})
		branch.Select = []flinksql.Item{{Pos: flinksql.Pos{Line: len(q.Lines), Column: 1}}}
	} else if len(selected.items()) == 0 {
		selected.fail("the list is empty; fill it in")
	}
	for _, item := range selected.items() {
		branch.Select = append(branch.Select, parseSetting(q, item, flinksql.ParseSelectList)...)
	}
	if !where.isEmpty() {
		branch.Where = parseSetting(q, where, flinksql.ParseExpression)
	}
	q.Branches = append(q.Branches, branch)
}

var loneVariable = regexp.MustCompile(`^\s*\$\{[^}]*\}\s*$`)

// expandSQL fills in variables as a job file does. Only one that is the whole value holds SQL.
func (v value) expandSQL(text string) string {
	if loneVariable.MatchString(text) {
		return v.expand(text)
	}
	filled, err := flinksql.FillVariables(text, v.expand)
	v.check(err)
	return filled
}

// parseSetting reads a setting as the next lines of the query's text, so that a place in the query tells its setting.
func parseSetting[T any](q *transform.Query, v value, parse func(string) (T, error)) (parsed T) {
	text := strings.TrimRight(v.textBy(v.expandSQL, ""), " \t\r\n")
	if text == "" {
		v.fail("the value is empty; fill it in")
		return parsed
	}
	keepsLines, before := v.node.Style&yaml.LiteralStyle != 0, strings.Repeat("\n", len(q.Lines))
	for i := range strings.Count(text, "\n") + 1 {
		line := transform.Line{Number: v.line, Setting: v.name}
		if keepsLines {
			line.Number = v.node.Line + 1 + i
		}
		q.Lines = append(q.Lines, line)
	}
	parsed, err := parse(before + text)
	if err != nil {
		reportQuery(v, q, err)
	} else if _, err := parse(text + " )"); err == nil && !keepsLines {
		v.fail("YAML joins this value's lines, so a comment would hide all that follows it; start the value with |, or use /* */")
	}
	return parsed
}

// reportQuery gives an error, which may be nil, the line and the setting of its place in a query.
func reportQuery(v value, q *transform.Query, err error) {
	placed, has := errors.AsType[*flinksql.Error](err)
	if !has {
		v.check(err)
		return
	}
	line := q.LineOf(placed.Pos)
	v.name, v.line = line.Setting, line.Number
	v.fail("at character %d: %v", placed.Column, placed.Err)
}
