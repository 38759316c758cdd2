package sqljob

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/translate"
)

// maxPipelines is the most that a file makes.
const maxPipelines = 1000

// pipeline is what an INSERT moves from one table to another. Later INSERTs between the same two are merged into it.
type pipeline struct {
	// at is the place of the INSERT, and submitted that of its statement set, or else its own.
	at, submitted flinksql.Pos
	source, sink  reading
	settings      []translate.Pair
	// branches have a value for each of the sink's stored columns, unless the pipeline is faulty.
	branches []branch
	faulty   bool
}

// pipelineFor returns the pipeline of an INSERT and one of its sources.
func (j *job) pipelineFor(at *flinksql.Insert, sink, source reading) *pipeline {
	for _, p := range j.pipelines {
		if p.at == at.Position() && p.source.table == source.table && slices.Equal(p.source.hints, source.hints) {
			return p
		}
	}
	p := &pipeline{at: at.Position(), submitted: cmp.Or(at.Set, at.Position()), source: source, sink: sink, settings: j.settings}
	if len(j.pipelines) == maxPipelines {
		j.report.Fail(translate.Place{Line: 1}, "the file makes more than %d pipelines, which is the limit; split it", maxPipelines)
	} else {
		j.pipelines = append(j.pipelines, p)
	}
	return p
}

// name depends on nothing but the two tables' names and a prefix, so that no other statement can change it.
func (p *pipeline) name(prefix string) string {
	parts := slices.Concat([]string{prefix}, p.sink.parts(), p.source.parts())
	whole := strings.Join(parts, "-")
	if plan.CheckName(whole) == nil {
		return whole
	}
	digest := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
	plain := plan.PlainName(whole)
	return plain[:min(len(plain), plan.MaxNameLength-len(digest))] + digest
}

// drafting is a pipeline on its way to a draft.
type drafting struct {
	*job
	*pipeline
	draft   *translate.Draft
	session *session
	read    source
	written sink
	// sharing is the value of 'sidereal.tables.shared_keys'.
	sharing string
	// origins and targets are what is read and written. declaredDatabases are the targets' before any SET.
	origins, targets  []store
	declaredDatabases map[string]string
}

// drafts returns those of the pipelines whose options have no fault.
func (j *job) drafts() (drafts []*translate.Draft) {
	var settled, all []*drafting
	names := map[string]*drafting{}
	for _, p := range j.pipelines {
		d := &drafting{job: j, pipeline: p, draft: &translate.Draft{Place: placeOf(p.at)}, sharing: "auto"}
		if !d.settle() {
			continue
		}
		d.checkTurn(settled)
		d.checkRedirection(settled)
		settled = append(settled, d)
		switch name := d.draft.Text("name"); {
		case names[name] == nil:
			names[name], all = d, append(all, d)
		case names[name].agrees(d):
			names[name].branches, names[name].faulty = append(names[name].branches, p.branches...), names[name].faulty || p.faulty
		default:
			j.fail(p.at, "this and the INSERT at %s would both be the pipeline %s, but their options or declarations differ; "+
				"read from a second table, declared with LIKE, or SET 'sidereal.name' to another before one of them", placeOf(names[name].at), name)
		}
	}
	for _, d := range all {
		if !d.faulty {
			d.addQuery(slices.ContainsFunc(all, func(other *drafting) bool { return other != d && meet(d.targets, other.targets) }))
		}
		drafts = append(drafts, d.draft)
	}
	return drafts
}

// agrees reports whether two pipelines differ in nothing but their branches.
func (d *drafting) agrees(other *drafting) bool {
	values := func(draft *translate.Draft) map[string][]string {
		byKey := map[string][]string{}
		for _, s := range draft.Settings {
			byKey[strings.Join(s.Path, "\x00")] = s.Values
		}
		return byKey
	}
	return d.source.table == other.source.table && d.sink.table == other.sink.table && d.session.enforcers == other.session.enforcers &&
		d.sharing == other.sharing && maps.EqualFunc(values(d.draft), values(other.draft), slices.Equal)
}

// settle puts all settings into the draft, and reports whether they have no fault.
func (d *drafting) settle() bool {
	failed := d.report.Watch()
	set := translate.NewOptions(d.report, "the job", d.draft.Place, d.pipeline.settings)
	d.session = readSession(set, d.draft, d.report.File)
	d.draft.SetText("name", d.name(d.session.prefix), translate.Option{})
	var notes []plan.Note
	var pairs []translate.Pair
	account := func(u *use, given []translate.Pair) {
		notes, pairs = append(notes, u.options.Finish()...), append(pairs, given...)
	}
	reader, given := d.use(d.source)
	d.read = connect(reader, sourceConnectors, sinkConnectors, "read", "written")
	account(reader, given)
	writer, given := d.use(d.sink)
	d.written = connect(writer, sinkConnectors, sourceConnectors, "written", "read")
	account(writer, given)
	d.draft.SetText("tables.name", d.written.name, translate.Option{})
	d.declaredDatabases = map[string]string{"starrocks": d.draft.Text("sinks.starrocks.database"), "lake": d.draft.Text("sinks.lake.database")}
	d.override(set)
	d.locateStores()
	notes = slices.Concat(notes, set.Finish(), d.draft.Notes)

	idle := map[translate.Place]bool{}
	for _, n := range notes {
		idle[placeOfNote(n)] = !n.Assumed || idle[placeOfNote(n)]
	}
	for _, pair := range slices.Concat(pairs, d.pipeline.settings) {
		d.effective[pair.Place] = d.effective[pair.Place] || !idle[pair.Place]
	}
	d.notes, d.draft.Notes = append(d.notes, notes...), nil
	if !failed() && d.read.updates && d.written.appendOnly != "" {
		d.fail(d.at, "table %s takes only inserts, and table %s has updates and deletes; %s", d.sink.address, d.source.address, d.written.appendOnly)
	}
	for _, c := range d.sink.stored() {
		if c.metadata != "" && !slices.Contains(d.written.metadata, c.metadata) && !failed() {
			d.report.Fail(c.at, "table %s cannot write the metadata '%s'; add VIRTUAL to the column, or remove it", d.sink.address, c.metadata)
		}
	}
	return !failed()
}

// use also returns the options that are given, of which a later one holds over an earlier.
func (d *drafting) use(r reading) (*use, []translate.Pair) {
	pairs := slices.Concat(r.pairs, r.hints)
	if r.keeper != nil {
		pairs = slices.Concat(r.keeper.pairs, pairs)
	}
	return &use{table: r.table, options: translate.NewOptions(d.report, "table "+r.String(), r.at, pairs), draft: d.draft, session: d.session}, pairs
}

// connect runs a table's connector in one role, and accounts for the options of the other.
func connect[Role, Other any](u *use, connectors map[string]func(*use) Role, others map[string]func(*use) Other, role, otherRole string) (described Role) {
	option, name := u.options.Take("connector"), "iceberg"
	if u.keeper == nil {
		name = strings.ToLower(option.Required("pulsar").Text(""))
	}
	if connectors[name] == nil {
		if name != "" {
			option.Fail("%q cannot be %s here; %s", name, role, adviceOnConnector(name, slices.Sorted(maps.Keys(connectors))))
		}
		u.options.TakeRest("") // they are another connector's
		return described
	}
	described = connectors[name](u)
	if other := others[name]; other != nil {
		// A trial shows which options the other role knows.
		trial := &use{table: u.table, options: u.options.Rehearsal(), draft: &translate.Draft{}, session: &session{}}
		other(trial)
		u.options.NoEffectLike(trial.options, "it is for when the table is "+otherRole)
	}
	return described
}

func adviceOnConnector(name string, possible []string) string {
	switch closest := translate.Closest(name, possible); {
	case closest != "":
		return "did you mean " + closest + "?"
	case strings.HasSuffix(name, "-cdc"):
		return "have Debezium publish the database's changes to Pulsar, and read them with the connector pulsar"
	}
	return "use one of " + strings.Join(possible, ", ") + ", or keep this job in Flink"
}
