// Package seatunnel turns a SeaTunnel job file into drafts of pipelines: one for each pair of sink and source table.
//
// Each source (source_starrocks.go, source_pulsar.go, schema.go) gives a flow of rows for each of its tables. The plugins' inputs
// and outputs (wiring.go) lead those through transforms (transforms.go), which are written out as one query, to the sinks
// (sink_starrocks.go, template.go, pipeline.go). A block accounts for the options of each (block.go), and of `env` (env.go).
package seatunnel

import (
	"errors"
	"slices"

	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/translate"
)

// The limits of one file.
const (
	maxPlugins   = 1000
	maxPipelines = 1000
	// maxOptions are those of one block, and maxElements the blocks of one list. A draft takes the square of its keys to fill.
	maxOptions  = 1000
	maxElements = 5000
	// maxWork counts the options, the columns and the parts of expressions, once for each table that they apply to.
	maxWork = 2_000_000
)

// job is a file as far as it has been read.
type job struct {
	report    *translate.Report
	env       *env
	pipelines []*pipeline
	// notes are on what has no effect somewhere. Those at a place that has an effect for any table are dropped.
	notes     []plan.Note
	effective map[translate.Place]bool
	// told are the notes that stay in any case.
	told []plan.Note
	work int
	// onFinish, unless nil, is shown each block once its options have their fates.
	onFinish func(*block)
}

// Translate returns the drafts of a file's pipelines, or none if it is at fault. Their amendments, too, tell their problems to the report.
func Translate(report *translate.Report, text string, getenv func(string) (string, bool)) []*translate.Draft {
	return (&job{report: report}).translate(text, getenv)
}

func (j *job) translate(text string, getenv func(string) (string, bool)) []*translate.Draft {
	report := j.report
	report.HOCON, j.effective = true, map[translate.Place]bool{}
	document, err := hocon.Parse(text, hocon.Variables{Lookup: getenv, IsPlaceholder: isPlaceholder})
	if placed, is := errors.AsType[*hocon.Error](err); is {
		report.Fail(placed.Place, "%s", placed.Text)
		return nil
	}
	failed := report.Watch()
	j.checkSections(document)
	j.env = readEnv(j.block("env", j.section(document.Root, "env")))
	j.wire(j.plugins(document.Root, "source"), j.plugins(document.Root, "transform"), j.plugins(document.Root, "sink"))
	j.env.finish()
	if failed() {
		return nil
	}
	drafts := j.drafts()
	if len(drafts) > 0 {
		drafts[0].Notes = j.finalNotes()
	}
	return drafts
}

// checkSections refuses what SeaTunnel would pass over, since a misspelled `transform` would change every row.
func (j *job) checkSections(document *hocon.Document) {
	known := append([]string{"env"}, hocon.Sections...)
	for _, f := range document.Root.Fields {
		if slices.Contains(known, f.Key) || document.Used[f.Key] {
			continue
		} else if closest := translate.Closest(lower(f.Key), known); closest != "" {
			j.report.Fail(f.Place, "a job has no such section; did you mean %s?", closest)
		} else {
			j.report.Fail(f.Place, "a job has the sections env, source, transform and sink, and no variable names this; remove it, or move it into one")
		}
	}
	for _, r := range document.Replaced {
		j.told = append(j.told, translate.Note(r.Place, "'"+r.Key+"'", "it is set again at "+r.By.String()))
	}
}

// section returns a block that may be left out.
func (j *job) section(root *hocon.Value, key string) *hocon.Value {
	v := root.Get(key)
	if v != nil && v.Kind == hocon.Object {
		return v
	} else if v != nil {
		j.report.Fail(v.Place, "%s must be a block, as in %[1]s { … }", key)
	}
	return &hocon.Value{Place: root.Place, Kind: hocon.Object}
}

// plugins returns the blocks of a section. Only `transform` may have none.
func (j *job) plugins(root *hocon.Value, key string) (plugins []*hocon.Value) {
	list := root.Get(key)
	if list == nil {
		list = &hocon.Value{Place: root.Place, Kind: hocon.List}
	}
	isPlugin := func(v *hocon.Value) bool { return v.Get(hocon.PluginName) != nil }
	switch {
	case list.Kind != hocon.List || slices.ContainsFunc(list.Items, func(v *hocon.Value) bool { return !isPlugin(v) }):
		j.report.Fail(list.Place, "%s must hold plugins, as in %[1]s { Name { … } }", key)
	case len(list.Items) == 0 && key != "transform":
		j.report.Fail(list.Place, "the job has no %s; add one, as in %[1]s { StarRocks { … } }", key)
	case len(list.Items) > maxPlugins:
		j.report.Fail(list.Place, "%s has more than %d plugins, which is the limit; split the file", key, maxPlugins)
	default:
		return list.Items
	}
	return nil
}

// spend reports whether the file is still within maxWork.
func (j *job) spend(work int) bool {
	if j.work += work; j.work > maxWork {
		j.report.Fail(translate.Place{Line: 1}, "written out for each table, the job has more than %d options, columns and operators, which is the limit; split the file", maxWork)
	}
	return j.work <= maxWork
}

// check reports an error, which may have no place of its own, and whether there was none.
func (j *job) check(at translate.Place, err error) (ok bool) {
	if located, is := errors.AsType[*flinksql.Error](err); is {
		if err = located.Err; located.Line > 0 {
			at = translate.Place(located.Pos)
		}
	}
	if err != nil {
		j.report.Fail(at, "%v", err)
	}
	return err == nil
}

func placeOfNote(n plan.Note) translate.Place { return translate.Place{Line: n.Line, Column: n.Column} }

// assume has the user told of something that is not surely as in SeaTunnel.
func (j *job) assume(at translate.Place, subject, what string) {
	j.told = append(j.told, plan.Note{Line: at.Line, Column: at.Column, Subject: subject, Why: what, Assumed: true})
}

// finalNotes has the first note on each thing, in the order of the file.
func (j *job) finalNotes() (notes []plan.Note) {
	idle := slices.DeleteFunc(j.notes, func(n plan.Note) bool { return j.effective[placeOfNote(n)] })
	seen := map[plan.Note]bool{}
	for _, n := range append(j.told, idle...) {
		thing := n
		if thing.Why = ""; !seen[thing] {
			seen[thing], notes = true, append(notes, n)
		}
	}
	slices.SortStableFunc(notes, func(a, b plan.Note) int { return placeOfNote(a).Compare(placeOfNote(b)) })
	return notes
}
