// Package sqljob turns a Flink SQL job file into drafts of pipelines: one for each pair of sink table and source table.
//
// Statements declare tables (declare.go) in a namespace (namespace.go). An INSERT's views and subqueries are inlined
// (relation.go, scope.go) and checked against its sink (insert.go). Each pipeline (pipeline.go) then gets its settings
// from the connectors of its two tables (connector.go) and from the SET statements before it (settings.go).
package sqljob

import (
	"errors"
	"slices"
	"strings"

	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/translate"
)

// job is a file as far as it has been read.
type job struct {
	report *translate.Report
	namespace
	// settings are the SET statements in force.
	settings  []translate.Pair
	pipelines []*pipeline
	// notes are on what has no effect somewhere. Those at a place that has an effect in any pipeline are dropped.
	notes     []plan.Note
	effective map[translate.Place]bool
	// retargeted has the sink to which each SET of a target's name has been applied.
	retargeted map[translate.Place]*table
	// nodes counts the parts of expressions that inlining has made.
	nodes int
}

// Translate returns the drafts of a file's pipelines, without those that are at fault. Their amendments, too, tell
// their problems to the report.
func Translate(report *translate.Report, text string, getenv func(string) (string, bool)) []*translate.Draft {
	j := &job{report: report, namespace: newNamespace(), effective: map[translate.Place]bool{}, retargeted: map[translate.Place]*table{}}
	failed := report.Watch()
	expand := func(text, key string) (string, error) {
		return translate.Expand(text, translate.IsCredential(key), getenv)
	}
	statements := flinksql.ParseScript(text, expand)
	for _, statement := range statements {
		if j.run(statement); report.Full() {
			return nil
		}
	}
	if len(j.pipelines) == 0 && !failed() {
		report.Fail(translate.Place{Line: 1}, "the file has no INSERT INTO, and so nothing to run; add one")
	}
	drafts := j.drafts()
	for _, statement := range statements {
		if set, is := statement.(*flinksql.Set); is {
			j.note(set, "'"+set.Key+"'", "no INSERT comes while it holds")
		}
	}
	j.noteUnused()
	if len(drafts) > 0 {
		drafts[0].Notes = j.finalNotes()
	}
	return drafts
}

func (j *job) run(statement flinksql.Statement) {
	switch s := statement.(type) {
	case *flinksql.Set:
		j.reset(s.Key)
		if len(j.settings) == flinksql.MaxOptions {
			j.fail(s, "more than %d settings would hold at once, which is the limit", flinksql.MaxOptions)
		} else {
			j.settings = append(j.settings, pairsOf(s.Option)...)
		}
	case *flinksql.Reset:
		j.reset(s.Key)
	case *flinksql.CreateCatalog:
		j.createCatalog(s)
	case *flinksql.CreateDatabase:
		for _, option := range s.Options {
			j.note(option.Pos, "'"+option.Key+"'", "sidereal creates a missing database with its first table, and gives it no properties")
		}
	case *flinksql.CreateTable:
		j.declare(s.Creation, func(o *object) { o.table = j.table(s) })
	case *flinksql.CreateView:
		j.declare(s.Creation, func(o *object) {
			j.viewing = o
			o.view, j.viewing = j.view(s, nil), nil
		})
	case *flinksql.Use:
		j.use(s)
	case *flinksql.Drop:
		j.drop(s)
	case *flinksql.Insert:
		j.insert(s)
	case *flinksql.Idle:
		j.note(s, s.What, s.Why)
	case *flinksql.Faulty:
		if j.check(s.Err); s.Declares != nil && len(s.Declares.Parts) > 0 {
			j.declare(*s.Declares, func(*object) {})
		}
	}
}

// reset ends the setting of a key, or of all for the empty one.
func (j *job) reset(key string) {
	j.settings = slices.DeleteFunc(slices.Clone(j.settings), func(p translate.Pair) bool { return key == "" || strings.EqualFold(p.Key, key) })
}

// placed is whatever has a place in the file.
type placed interface{ Position() flinksql.Pos }

func placeOf(p placed) translate.Place { return translate.Place(p.Position()) }

func pairsOf(options ...flinksql.Option) (pairs []translate.Pair) {
	for _, option := range options {
		pairs = append(pairs, translate.Pair{Place: placeOf(option), Key: option.Key, Value: option.Value})
	}
	return pairs
}

func (j *job) fail(at placed, format string, args ...any) {
	j.report.Fail(placeOf(at), format, args...)
}

// check reports an error of package flinksql or expr, and whether there was none.
func (j *job) check(err error) (ok bool) { return j.checkAt(flinksql.Pos{Line: 1}, err) }

// checkAt is check for an error that may have no place of its own.
func (j *job) checkAt(at placed, err error) (ok bool) {
	if located, is := errors.AsType[*flinksql.Error](err); is {
		if err = located.Err; located.Line > 0 {
			at = located
		}
	}
	if err != nil {
		j.fail(at, "%v", err)
	}
	return err == nil
}

func (j *job) note(at placed, subject, why string) {
	j.notes = append(j.notes, translate.Note(placeOf(at), subject, why))
}

func placeOfNote(n plan.Note) translate.Place { return translate.Place{Line: n.Line, Column: n.Column} }

// finalNotes has the first note on each thing that has an effect nowhere, in the order of the file.
func (j *job) finalNotes() (notes []plan.Note) {
	told := map[plan.Note]bool{}
	for _, n := range j.notes {
		thing := n
		if thing.Why = ""; !told[thing] && (n.Assumed || !j.effective[placeOfNote(n)]) {
			told[thing], notes = true, append(notes, n)
		}
	}
	slices.SortStableFunc(notes, func(a, b plan.Note) int { return placeOfNote(a).Compare(placeOfNote(b)) })
	return notes
}
