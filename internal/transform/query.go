// Package transform runs a query without state over the changes of a source table: SELECT, WHERE and UNION ALL.
//
// It is a decoder around a format's, and evaluates whole columns when a batch is flushed. The text of a query gives a
// selection. Together with the source's key, that gives the way in which updates and deletes are followed, and together
// with the source's columns, a program. A pass runs the program over one batch: it judges each row by the
// conditions, picks the rows of the result, and projects them.
package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/expr"
	"sidereal/internal/flinksql"
)

// MaxBranches is the most branches of a query.
const MaxBranches = 100

// Query makes a target's rows of a source table's. It names only the source's columns and metadata columns,
// with no table before them. It is never modified.
type Query struct {
	// Branches are the parts of a UNION ALL.
	Branches []Branch
	// Columns are the target's, if they are declared. Items go to them by position.
	Columns []cdc.Column
	// Key names the target's key among the results. Nil follows the source's, and empty means that there is none.
	Key []string
	// KeyIdentifies has Key stand for the source's key, where that is not known and a change comes without its old row.
	KeyIdentifies bool
	// Shared is set if other sources feed the target, and may give it the same keys. That is also supposed
	// of source tables that turn out to be merged, unless Disjoint is set.
	Shared, Disjoint bool
	Options          expr.Options

	// File is where the query is written. If its text is gathered from settings, Lines places each line of that.
	File  string
	Lines []Line
}

// Branch is one SELECT. Where may be nil.
type Branch struct {
	Select []flinksql.Item
	Where  flinksql.Expr
}

// Line is where a line of a query's text comes from. Number is 0 for a setting that is in no file.
type Line struct {
	Number  int
	Setting string
}

// Check finds the faults that show without a message. If the source's columns are declared, it checks the types
// too, and returns the target's table. That has a key if the query or the route gives one.
// An error that has a place is a *flinksql.Error.
func (q *Query) Check(source cdc.Route) (*cdc.Table, error) {
	if err := q.checkText(source); err != nil {
		return nil, err
	}
	t := newTable(q, source)
	w, err := t.wayFor(source.Key)
	if err != nil || source.Columns == nil {
		return nil, err
	}
	p, err := t.compile(&cdc.Table{Columns: declaredColumns(source), Policy: source.Policy}, w.key)
	if err != nil {
		return nil, err
	}
	return p.output, nil
}

// CheckWithoutOldRows fails if a query that has passed Check cannot follow a source that never sends old rows.
// It can tell only if the route gives the source's key.
func (q *Query) CheckWithoutOldRows(source cdc.Route) error {
	w, err := newTable(q, source).wayFor(source.Key)
	if err != nil || len(source.Key) == 0 || w.withoutOldRows == "" {
		return err
	}
	return q.start().Errorf("this format has no old rows, and %s; give the target the source's key (%s), and no other source, or keep this query in Flink",
		w.withoutOldRows, strings.Join(source.Key, ", "))
}

func (q *Query) checkText(source cdc.Route) error {
	if len(q.Branches) > MaxBranches {
		return q.Branches[MaxBranches].Select[0].Errorf("the query has more than %d branches, which is the limit", MaxBranches)
	} else if len(q.Branches) > 1 && q.Key == nil {
		return q.start().Errorf("several branches may each make a row of one source row; set `primary_key`, to [] if there is none")
	}
	for e := range q.expressions {
		if err := expr.Check(e); err != nil {
			return err
		}
	}
	for _, branch := range q.Branches {
		if i := slices.IndexFunc(branch.Select, func(item flinksql.Item) bool { return item.Table != nil }); i >= 0 {
			return branch.Select[i].Errorf("there is only one table, so write * alone; list the fields of a ROW one by one")
		} else if source.Columns != nil {
			continue
		}
		if stars := starsOf(branch); len(stars) > 0 && q.Columns != nil {
			return branch.Select[stars[0]].Errorf("a * cannot fill `result_columns` while the source's columns may change; list them, or declare them under `columns`")
		} else if !slices.Equal(stars, starsOf(q.Branches[0])) {
			return branch.Select[0].Errorf("the branches have a * in different places; list the columns, or declare them under `columns`")
		}
	}
	return nil
}

func starsOf(branch Branch) (stars []int) {
	for i, item := range branch.Select {
		if item.Value == nil {
			stars = append(stars, i)
		}
	}
	return stars
}

func (q *Query) start() flinksql.Pos { return q.Branches[0].Select[0].Pos }

// expressions yields all that the query evaluates.
func (q *Query) expressions(yield func(flinksql.Expr) bool) {
	for _, branch := range q.Branches {
		for _, item := range branch.Select {
			if item.Value != nil && !yield(item.Value) {
				return
			}
		}
		if branch.Where != nil && !yield(branch.Where) {
			return
		}
	}
}

// LineOf says where a place in the query's text is written.
func (q *Query) LineOf(at flinksql.Pos) Line {
	if at.Line < 1 || at.Line > len(q.Lines) {
		return Line{Number: at.Line}
	}
	return q.Lines[at.Line-1]
}

// Explain words a *flinksql.Error with its place in the query's file.
func (q *Query) Explain(err error) error {
	if placed, has := errors.AsType[*flinksql.Error](err); has {
		return &placedError{q, placed.Pos, placed.Err}
	}
	return err
}

// explainAt is Explain for an error that may have no place of its own.
func (q *Query) explainAt(at flinksql.Pos, err error) error {
	if errors.As(err, new(*flinksql.Error)) {
		return q.Explain(err)
	}
	return &placedError{q, at, err}
}

// placedError is worded only when it is read, as every row of a batch may have one.
type placedError struct {
	query *Query
	at    flinksql.Pos
	err   error
}

func (e *placedError) Unwrap() error { return e.err }

func (e *placedError) Error() string {
	var parts []string
	line := e.query.LineOf(e.at)
	if e.query.File != "" {
		parts = append(parts, e.query.File)
	}
	if line.Number > 0 {
		parts = append(parts, fmt.Sprint("line ", line.Number))
	}
	if line.Setting != "" {
		parts = append(parts, line.Setting, fmt.Sprint("character ", e.at.Column))
	} else if e.at.Column > 0 {
		parts = append(parts, fmt.Sprint("column ", e.at.Column))
	}
	return strings.TrimPrefix(strings.Join(parts, ", ")+": ", ": ") + e.err.Error()
}
