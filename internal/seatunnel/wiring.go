package seatunnel

import (
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/seatunnel/zeta"
	"sidereal/internal/translate"
)

// sourceTable is one table of a source.
type sourceTable struct {
	schema
	// draft has the keys under `source`.
	draft translate.Draft
	// name goes into those of its pipelines.
	name string
	// updates is set unless all changes are inserts.
	updates bool
	own     []translate.Option
}

// flow is the rows of a source table, as the transforms so far have made them. It is passed by value, and its lists are never modified.
type flow struct {
	from       *sourceTable
	columns    []zeta.Column
	key        []string
	conditions []flinksql.Expr
	// size counts the parts of the conditions.
	size int
	// zoned has the places that depend on a time zone.
	zoned []flinksql.Pos
}

// The plugins, by their names in lower case.
var (
	sources = map[string]func(j *job, plugin *hocon.Value) []*sourceTable{"starrocks": starRocksSource, "pulsar": pulsarSource}
	sinks   = map[string]func(*block, *pipeline){"starrocks": starRocksSink, "console": consoleSink}
)

// stage is a source or a transform.
type stage struct {
	plugin *hocon.Value
	flows  []flow
	read   bool
}

// ends are a plugin's inputs and its output, and its block without them.
type ends struct {
	plugin        *hocon.Value
	input, output translate.Option
	inputs        []string
}

// endKeys are those that wire plugins together.
var endKeys = []string{hocon.PluginName, "plugin_input", "source_table_name", "plugin_output", "result_table_name"}

func nameOf(plugin *hocon.Value) string { return plugin.Get(hocon.PluginName).Text }

// only returns a block with some of its fields.
func only(v *hocon.Value, keeps func(key string) bool) *hocon.Value {
	return &hocon.Value{Place: v.Place, Kind: v.Kind, Fields: slices.DeleteFunc(slices.Clone(v.Fields), func(f hocon.Field) bool { return !keeps(lower(f.Key)) })}
}

func among(keys ...string) func(string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}

func except(keys ...string) func(string) bool {
	return func(key string) bool { return !slices.Contains(keys, key) }
}

func (j *job) endsOf(plugin *hocon.Value, section string) ends {
	b := j.block("the "+section+" "+nameOf(plugin), only(plugin, among(endKeys...)))
	e := readEnds(b)
	if e.plugin = plugin; section == "source" {
		e.input.NoEffect("a source has no input")
	} else if section == "sink" {
		e.output.NoEffect("a sink has no output")
	}
	b.finish()
	return e
}

func readEnds(b *block) (e ends) {
	b.take(hocon.PluginName)
	e.input, e.inputs = b.list("plugin_input", "source_table_name")
	e.output = b.take("plugin_output", "result_table_name")
	return e
}

// wiring has the stages so far.
type wiring struct {
	*job
	stages []*stage
	// outputs has them by name. The last without one has the empty name.
	outputs map[string]*stage
	// simple is set for one source, one sink and at most one transform, whose names SeaTunnel does not check. sole is set for one source.
	simple, sole bool
}

func (j *job) wire(sourcePlugins, transformPlugins, sinkPlugins []*hocon.Value) {
	if sourcePlugins == nil || sinkPlugins == nil {
		return
	}
	failed := j.report.Watch()
	w := &wiring{job: j, outputs: map[string]*stage{}, sole: len(sourcePlugins) == 1}
	w.simple = w.sole && len(sinkPlugins) == 1 && len(transformPlugins) <= 1
	for _, plugin := range sourcePlugins {
		e := j.endsOf(plugin, "source")
		w.add(e, j.sourceFlows(e))
	}
	var waiting []ends
	for _, plugin := range transformPlugins {
		waiting = append(waiting, j.endsOf(plugin, "transform"))
	}
	for len(waiting) > 0 { // one may read a later one's output
		i := max(0, slices.IndexFunc(waiting, w.hasInputs))
		e := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)
		w.add(e, j.transform(e.plugin, w.inputOf(e)))
	}
	for _, plugin := range sinkPlugins {
		j.sink(plugin, w.inputOf(j.endsOf(plugin, "sink")))
	}
	for _, s := range w.stages {
		if !s.read && !failed() {
			j.report.Fail(s.plugin.Place, "nothing reads this %s; give it a plugin_output, and name that as another's plugin_input, or remove it", nameOf(s.plugin))
		}
	}
}

func (w *wiring) add(e ends, flows []flow) {
	name, added := e.output.Text(""), &stage{plugin: e.plugin, flows: flows}
	if earlier := w.outputs[name]; earlier != nil && name != "" && !w.simple {
		e.output.Fail("the plugin at %s has that output too; give each its own", earlier.plugin.Place)
	}
	w.stages, w.outputs[name] = append(w.stages, added), added
}

func (w *wiring) hasInputs(e ends) bool {
	return !slices.ContainsFunc(e.inputs, func(name string) bool { return w.outputs[name] == nil })
}

// inputOf finds a plugin's input as SeaTunnel does: by its name, which may be the empty one, or else the last that was made.
func (w *wiring) inputOf(e ends) (flows []flow) {
	names := e.inputs
	if len(names) == 0 {
		names = []string{""}
	}
	for i, name := range names {
		from := w.outputs[name]
		switch {
		case slices.Contains(names[:i], name):
			e.input.Fail("this names %s twice; remove one", name)
			continue
		case from == nil && (w.simple || w.sole && name == ""):
			if from = w.stages[len(w.stages)-1]; name != "" {
				w.told = append(w.told, translate.Note(e.input.Place, "'"+e.input.Key+"'", "no plugin has that output, so this reads the one before it"))
			}
		case from == nil:
			known := slices.DeleteFunc(slices.Sorted(maps.Keys(w.outputs)), func(name string) bool { return name == "" })
			e.input.Fail("no source or transform before this has the plugin_output %q; name one that has: %.200s", name, strings.Join(known, ", "))
			return nil
		}
		if from.read, flows = true, append(flows, from.flows...); len(flows) > maxPipelines {
			e.input.Fail("this reads more than %d tables, which is the limit; split the file", maxPipelines)
			return nil
		}
	}
	return flows
}

func (j *job) sourceFlows(e ends) (flows []flow) {
	read := lookUp(j, sources, e.plugin, "source", "StarRocks or Pulsar")
	if read == nil {
		return nil
	}
	failed := j.report.Watch()
	for _, table := range read(j, e.plugin) {
		if table.path == nil { // SeaTunnel names it after the source's output
			table.path = strings.Split(e.output.Text("default.default.default"), ".")
		}
		f := flow{from: table, key: table.key}
		for _, c := range table.columns {
			f.columns = append(f.columns, zeta.SourceColumn(flinksql.Pos(table.at), c))
		}
		flows = append(flows, f)
	}
	if failed() {
		return nil
	}
	return flows
}

// lookUp returns what reads a plugin, or nil.
func lookUp[T any](j *job, plugins map[string]T, plugin *hocon.Value, section, possible string) T {
	name := nameOf(plugin)
	found, known := plugins[lower(name)]
	advice := "use " + possible + ", or keep this job in SeaTunnel"
	if closest := translate.Closest(lower(name), slices.Sorted(maps.Keys(plugins))); closest != "" {
		advice = "did you mean " + closest + "?"
	} else if strings.HasSuffix(lower(name), "-cdc") {
		advice = "have Debezium publish the database's changes to Pulsar, and read them with a pipeline in YAML"
	}
	if !known {
		j.report.Fail(plugin.Place, "sidereal has no %s %.60s; %s", section, name, advice)
	}
	return found
}

// result returns the columns that a flow ends in.
func (f flow) result() (columns []cdc.Column) {
	for _, c := range f.columns {
		columns = append(columns, cdc.Column{Name: c.Name, Type: c.Type})
	}
	return columns
}
