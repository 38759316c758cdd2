package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sidereal/cdc"
	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/plan"
)

func addPipelineFlag(flags *pflag.FlagSet, names *[]string) {
	flags.StringSliceVar(names, "pipeline", nil, "only the pipeline of this `NAME`, in a .sql file that has several")
}

func namesOf(pipelines []*plan.Pipeline) (names []string) {
	for _, p := range pipelines {
		names = append(names, p.Name)
	}
	return names
}

func where(pipelines []*plan.Pipeline, holds func(*plan.Pipeline) bool) []*plan.Pipeline {
	return slices.DeleteFunc(slices.Clone(pipelines), func(p *plan.Pipeline) bool { return !holds(p) })
}

// loadPipelines returns those that --pipeline names, or else all.
func loadPipelines(path string, names []string) ([]*plan.Pipeline, error) {
	all, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	return pipelinesNamed(path, all, names)
}

func pipelinesNamed(path string, all []*plan.Pipeline, names []string) ([]*plan.Pipeline, error) {
	for _, name := range names {
		if !slices.Contains(namesOf(all), name) {
			return nil, fault.Setupf("%s has no pipeline %q; use one of %s", path, name, strings.Join(namesOf(all), ", "))
		}
	}
	return where(all, func(p *plan.Pipeline) bool { return len(names) == 0 || slices.Contains(names, p.Name) }), nil
}

// loadOneFile is loadPipelines for a command that must not take a whole folder by mistake.
func loadOneFile(path string, names []string) ([]*plan.Pipeline, error) {
	pipelines, err := loadPipelines(path, names)
	if err == nil && pipelines[0].File != pipelines[len(pipelines)-1].File {
		return nil, fault.Setupf("%s has %d pipelines; name the file of one", path, len(pipelines))
	}
	return pipelines, err
}

func pipelineToReplay(path, table string, names []string) (*plan.Pipeline, error) {
	return pipelineOfTable(path, table, names, "a replay would keep the rows of only one; to load it again, see `sidereal rewind --help`")
}

func pipelineToSeed(path, table string, names []string) (*plan.Pipeline, error) {
	return pipelineOfTable(path, table, names, "no one position says what it holds; have the source publish a snapshot instead")
}

// pipelineOfTable returns the one that loads a table, and is told why several will not do.
// Names, unless empty, choose among namesakes in several databases.
func pipelineOfTable(path, table string, names []string, why string) (*plan.Pipeline, error) {
	all, err := loadOneFile(path, nil)
	if err != nil {
		return nil, err
	}
	chosen, err := pipelinesNamed(path, all, names)
	if err != nil {
		return nil, err
	} else if len(all) == 1 {
		return all[0], nil
	}
	if chosen = where(chosen, func(p *plan.Pipeline) bool { return p.StarRocks != nil && p.Tables.MayFill(table) }); len(chosen) == 0 {
		return nil, fault.Setupf("no pipeline of %s loads a StarRocks table %s; name the table as StarRocks does", path, table)
	}
	feeders := where(all, func(p *plan.Pipeline) bool { return chosen[0].SharesStarRocksTable(p, table) })
	if len(feeders) > 1 && len(feeders) >= len(chosen) {
		return nil, fault.Setupf("%s all load a table %s, and %s", strings.Join(namesOf(feeders), ", "), table, why)
	} else if len(chosen) > 1 {
		return nil, fault.Setupf("%s has several tables %s; give one as --pipeline: %s", path, table, strings.Join(namesOf(chosen), ", "))
	}
	return chosen[0], nil
}

// soleLake returns the lake sink of a file's pipelines, which must agree on all that the lake commands use.
func soleLake(path string, names []string) (*plan.Lake, error) {
	pipelines, err := loadPipelines(path, names)
	if err != nil {
		return nil, err
	}
	if pipelines = where(pipelines, func(p *plan.Pipeline) bool { return p.Lake != nil }); len(pipelines) == 0 {
		return nil, fault.Setupf("--config %s has 0 pipelines with a `lake` sink; name a file that has one", path)
	}
	first := pipelines[0].Lake
	for _, p := range pipelines {
		if !reflect.DeepEqual(p.Lake.Config, first.Config) || !reflect.DeepEqual(p.Lake.Sink, first.Sink) {
			return nil, fault.Setupf("--config %s has %d pipelines with a `lake` sink, which differ; give one as --pipeline: %s",
				path, len(pipelines), strings.Join(namesOf(pipelines), ", "))
		}
	}
	return first, nil
}

// addressee is a pipeline, those of its jobs that get an order, and what of the order concerns it.
type addressee struct {
	pipeline *plan.Pipeline
	sinks    []string
	wish     job.Wish
}

// addressees returns every pipeline of the file that has the order's sink, and any of its tables or topics.
func (f *controlFlags) addressees(path string) (addressees []addressee, err error) {
	sink := strings.ToLower(f.sink)
	if sink != "" && !slices.Contains(plan.SinkKinds, sink) {
		return nil, fault.Setupf("--sink is %q; use %s", f.sink, sinkChoice)
	}
	pipelines, err := loadOneFile(path, f.pipelines)
	if err != nil {
		return nil, err
	} else if f.name != "" {
		return f.formerPipeline(pipelines, sink)
	}
	unknown := slices.Concat(f.Tables, f.Topics)
	for _, p := range pipelines {
		a := addressee{p, p.Sinks(), f.Wish}
		if len(pipelines) > 1 { // a sole one answers for itself, and may have had the sink once
			a.wish.Tables = slices.DeleteFunc(slices.Clone(f.Tables), func(table string) bool { return !p.Tables.MayFill(table) })
			a.wish.Topics = slices.DeleteFunc(slices.Clone(f.Topics), func(topic string) bool { return !mayRead(p, topic) })
			if sink != "" && !slices.Contains(a.sinks, sink) || len(f.Tables)+len(f.Topics) > 0 && len(a.wish.Tables)+len(a.wish.Topics) == 0 {
				continue
			}
		}
		if sink != "" {
			a.sinks = []string{sink}
		}
		addressees = append(addressees, a)
		unknown = slices.DeleteFunc(unknown, func(name string) bool {
			return slices.Contains(a.wish.Tables, name) || slices.Contains(a.wish.Topics, name)
		})
	}
	if len(unknown) > 0 {
		return nil, fault.Setupf("no such pipeline of %s has %s; name a table or a topic as its server does, and as `sidereal check` shows it", path, strings.Join(unknown, " or "))
	} else if len(addressees) == 0 {
		return nil, fault.Setupf("%s has no %s sink; if a pipeline had one, name that as --pipeline", path, sink)
	}
	return addressees, nil
}

// mayRead takes a topic's or a partition's name, of which the start may be left out.
func mayRead(p *plan.Pipeline, name string) bool {
	goesBy := func(whole string) bool {
		return strings.HasSuffix("/"+whole, "/"+name) || strings.HasSuffix("/"+whole, "/"+cdc.TopicOf(name)) || strings.HasSuffix("/"+cdc.TopicOf(whole), "/"+name)
	}
	if p.Pulsar == nil {
		return p.Files != nil && slices.ContainsFunc(p.Files.Paths, func(path string) bool { return goesBy(path) || strings.HasPrefix(name, path+"/") })
	}
	topic := cdc.TopicOf(name)
	return slices.ContainsFunc(p.Pulsar.Topics, goesBy) || p.Pulsar.Pattern != nil && p.Pulsar.Pattern.MatchString(topic[strings.LastIndex(topic, "/")+1:])
}

// formerPipeline returns that of --name, whose commit logs must be where those of all the file's pipelines are.
func (f *controlFlags) formerPipeline(pipelines []*plan.Pipeline, sink string) ([]addressee, error) {
	if err := plan.CheckName(f.name); err != nil {
		return nil, fault.Setupf("--name: %w", err)
	}
	former := addressee{pipeline: pipelines[0], wish: f.Wish}
	home := func(p *plan.Pipeline) string {
		if p.Pulsar == nil {
			return ""
		}
		return p.Pulsar.URL + " " + p.Pulsar.Namespace
	}
	for _, p := range pipelines {
		if home(p) != home(former.pipeline) {
			return nil, fault.Setupf("the pipelines of %s read from different places; give one that reads where %s did as --pipeline: %s",
				p.File, f.name, strings.Join(namesOf(pipelines), ", "))
		}
		former.sinks = append(former.sinks, slices.DeleteFunc(p.Sinks(), func(kind string) bool { return slices.Contains(former.sinks, kind) })...)
	}
	if former.pipeline.Name = f.name; sink != "" {
		former.sinks = []string{sink}
	}
	return []addressee{former}, nil
}
