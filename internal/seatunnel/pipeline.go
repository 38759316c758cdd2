package seatunnel

import (
	"path/filepath"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/seatunnel/zeta"
	"sidereal/internal/transform"
	"sidereal/internal/translate"
)

// pipeline is what one sink takes from one source table. Its flow is the first of its branches.
type pipeline struct {
	flow
	branches []flow
	plugin   *hocon.Value
	draft    *translate.Draft
	// target is the name of the table that is written.
	target string
	// prefix starts the pipeline's name, and sharing is the value of 'sidereal.tables.shared_keys'.
	prefix, sharing string
}

func (j *job) sink(plugin *hocon.Value, input []flow) {
	write := lookUp(j, sinks, plugin, "sink", "StarRocks or Console")
	first := len(j.pipelines)
	for i := 0; write != nil && i < len(input); i++ {
		f := input[i]
		if same := slices.IndexFunc(j.pipelines[first:], func(p *pipeline) bool { return p.from == f.from }); same >= 0 {
			j.addBranch(j.pipelines[first+same], f)
			continue
		} else if len(j.pipelines) == maxPipelines {
			j.report.Fail(plugin.Place, "the file makes more than %d pipelines, which is the limit; split it", maxPipelines)
			return
		}
		p := &pipeline{flow: f, branches: []flow{f}, plugin: plugin, sharing: "auto"}
		p.draft = &translate.Draft{Place: plugin.Place, Settings: slices.Clone(f.from.draft.Settings), Notes: slices.Clone(f.from.draft.Notes)}
		p.prefix = strings.TrimSuffix(filepath.Base(j.report.File), filepath.Ext(j.report.File))
		b := j.block("the sink "+nameOf(plugin), only(plugin, except(endKeys...)))
		write(b, p)
		b.NoEffect("a table's batches are loaded one after another, each while the next one fills", "parallelism", "multi_table_sink_replica")
		p.draft.SetText("tables.name", p.target, translate.Option{})
		j.applyOwn(p, ownOptions(b))
		b.finish()
		j.pipelines = append(j.pipelines, p)
	}
}

// addBranch is for a table that reaches a sink by several ways.
func (j *job) addBranch(p *pipeline, f flow) {
	alike := func(a, b cdc.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }
	if p.branches = append(p.branches, f); !slices.EqualFunc(p.result(), f.result(), alike) || !slices.Equal(p.key, f.key) {
		j.report.Fail(p.plugin.Place, "this sink's inputs differ in their columns or keys; give them the same")
	}
}

func consoleSink(b *block, p *pipeline) {
	p.target = "console"
	p.draft.SetText("sinks.print.standard_error", "false", translate.Option{})
	if prints := b.take("log.print.data"); !prints.Bool(true) {
		prints.Fail("sidereal drops no row; remove this, or send the output to /dev/null")
	}
	b.NoEffect("sidereal prints without a pause", "log.print.delay.ms")
}

// ownPrefix starts the keys that SeaTunnel ignores, and that set one of a YAML pipeline's.
const ownPrefix = "sidereal."

// ownOptions gives a list as one value, with semicolons.
func ownOptions(b *block) (options []translate.Option) {
	for _, o := range b.TakeRest(ownPrefix) {
		if v := b.values[lower(o.Key)]; v.Kind == hocon.List {
			var texts []string
			for _, item := range v.Items {
				texts = append(texts, item.Text)
			}
			o = o.As(strings.Join(texts, ";"))
		}
		options = append(options, o)
	}
	return options
}

// declaredKeys are those of a pipeline that the schema and the transforms give.
var declaredKeys = []string{
	"source.format", "tables.match", "tables.name", "tables.skip", "tables.columns", "tables.types", "tables.include_columns", "tables.exclude_columns",
	"tables.metadata_columns", "tables.primary_key", "tables.source_key", "tables.select", "tables.where", "tables.union_all", "tables.result_columns",
}

// applyOwn applies sidereal's keys in `env`, then those in the source, and then those in the sink.
func (j *job) applyOwn(p *pipeline, ofSink []translate.Option) {
	all := slices.Concat(j.env.own, p.from.own, ofSink)
	for i, o := range all {
		key := o.Key[len(ownPrefix):]
		path := strings.Split(lower(key), ".")
		section := strings.Join(path[:min(2, len(path))], ".")
		isKind := len(path) > 1 && (path[0] == "sinks" && slices.Contains(plan.SinkKinds, path[1]) ||
			path[0] == "source" && slices.Contains([]string{"pulsar", "starrocks", "file", "lake"}, path[1]))
		switch {
		case section == "name":
			p.prefix = o.Required("shop").Text("")
		case slices.Contains(path, "") || slices.Contains([]string{"source", "tables", "sinks"}, section) || isKind && len(path) == 2:
			o.Fail("this is no whole key; write it as in sidereal.sinks.starrocks.load_timeout")
		case slices.Contains(declaredKeys, section):
			o.Fail("the plugins say this; remove it, and change them")
		case section == "tables.shared_keys":
			p.sharing = o.Choice("auto", "true", "false")
		case isKind && !p.draft.Has(section) && (path[0] == "source" || i < len(all)-len(ofSink)): // only a sink's block adds a sink
			j.told = append(j.told, translate.Note(o.Place, "'"+o.Key+"'", "a pipeline that it is for has no `"+section+"`"))
		default:
			p.draft.Override(key, o)
		}
	}
}

// drafts names the pipelines, and gives each its rule.
func (j *job) drafts() (drafts []*translate.Draft) {
	named, feeders := map[string]*pipeline{}, map[string]int{}
	for _, p := range j.pipelines {
		feeders[p.store()]++
	}
	for _, p := range j.pipelines {
		name := translate.PipelineName(translate.NamePrefix(p.prefix), p.target, p.from.name)
		if other := named[name]; other != nil {
			j.report.Fail(p.plugin.Place, "two pipelines, of this sink and of that at %s, would both be %s; "+
				`give one of their sinks or sources a name, as in sidereal.name = "second"`, other.plugin.Place, name)
			continue
		}
		named[name] = p
		p.draft.SetText("name", name, translate.Option{})
		j.addRule(p, feeders[p.store()] > 1)
		j.told, p.draft.Notes = append(j.told, p.draft.Notes...), nil
		drafts = append(drafts, p.draft)
	}
	return drafts
}

// store tells the table that is written, by whichever sink.
func (p *pipeline) store() string {
	return p.draft.Text("sinks.starrocks.database") + "\x00" + p.target
}

// addRule gives the draft the source's columns, and a query unless they are passed on as they are.
func (j *job) addRule(p *pipeline, othersFeed bool) {
	blamed := translate.Option{Pair: translate.Pair{Place: p.from.at}}
	p.draft.SetList("tables.columns", translate.SpellColumns(p.from.columns), blamed)
	if len(p.branches) == 1 && p.isUnchanged() {
		p.draft.SetList("tables.primary_key", p.key, blamed)
		return
	}
	query := &transform.Query{File: j.report.File, Key: append([]string{}, p.key...)}
	// SeaTunnel deletes only rows that met the filter, so jobs in other files may load the rest of the table.
	filtersUpdates := p.from.updates && slices.ContainsFunc(p.branches, func(f flow) bool { return len(f.conditions) > 0 })
	query.Shared = p.sharing == "true" || p.sharing == "auto" && (othersFeed || filtersUpdates) && p.draft.Has("sinks.starrocks")
	query.Disjoint = p.sharing == "false"
	for _, f := range p.branches {
		branch, trees, size := transform.Branch{}, slices.Clone(f.conditions), f.size
		for _, c := range f.columns {
			branch.Select = append(branch.Select, flinksql.Item{Pos: c.Tree.Position(), Value: c.Tree, Alias: c.Name})
			trees, size = append(trees, c.Tree), size+c.Size()
		}
		if len(f.conditions) == 1 {
			branch.Where = f.conditions[0]
		} else if len(f.conditions) > 1 {
			branch.Where = &flinksql.Call{Pos: f.conditions[0].Position(), Name: "AND", Args: f.conditions}
		}
		if !j.spend(size) || !j.check(p.plugin.Place, zeta.CheckChance(trees)) {
			return
		}
		if query.Branches = append(query.Branches, branch); len(f.zoned) > 0 && !p.draft.Has("tables.time_zone") {
			j.assume(translate.Place(f.zoned[0]), "tables.time_zone", "the time zone is UTC, where SeaTunnel takes its host's; set sidereal.tables.time_zone in `env` for another")
		}
	}
	p.draft.SetQuery(query, p.from.key, func(err error) { j.check(p.plugin.Place, err) })
}

// isUnchanged reports whether the flow is its source table's rows.
func (f flow) isUnchanged() bool {
	return f.conditions == nil && slices.Equal(f.key, f.from.key) && slices.EqualFunc(f.columns, f.from.columns, func(c zeta.Column, declared cdc.Column) bool {
		name, is := c.Tree.(*flinksql.Name)
		return is && name.Parts[0] == declared.Name && c.Name == declared.Name
	})
}
