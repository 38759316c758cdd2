// Package plan is what a config means, whatever its syntax, and turns that into jobs.
package plan

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"time"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/ingest"
	"sidereal/internal/job"
	"sidereal/internal/memory"
	"sidereal/internal/tiers"
	"sidereal/lakehouse"
	"sidereal/offload"
	"sidereal/starrocks"
)

// Pipeline is one source, and the sinks that it feeds. Each sink is a job of its own.
type Pipeline struct {
	Name string
	// File is the path of the config, as it was given.
	File string
	// One of Pulsar and Files is set.
	Pulsar *ingest.PulsarConfig
	Files  *Files
	Start  cdc.Start
	Format format.Config
	Tables Tables
	// DeadLetters binds each of the jobs.
	DeadLetters job.DeadLetters
	// At least one sink is set.
	StarRocks *StarRocks
	Lake      *Lake
	// below is the lake that the StarRocks job reads, if the lake's own job is another pipeline's. See PerSink.
	below *Lake
}

// Files is a source of files.
type Files struct {
	// Paths start at Folder unless they are absolute.
	Paths  []string
	Folder string
	// StateDir holds the jobs' commit logs.
	StateDir string
}

// StarRocks is a StarRocks sink.
type StarRocks struct {
	starrocks.Config
	Flush job.Flush
}

// Lake is a lake sink.
type Lake struct {
	lakehouse.Config
	Sink  offload.Config
	Flush job.Flush
}

// The defaults of a sink's batches.
var (
	StarRocksFlush = job.Flush{Interval: time.Second, Rows: 500_000, Bytes: 64 << 20, Tables: 500}
	LakeFlush      = job.Flush{Interval: 30 * time.Second, Rows: 2_000_000, Bytes: 128 << 20, Tables: 10_000}
)

// The kinds of sink, with which the names of jobs end.
const (
	starRocksSink = "starrocks"
	lakeSink      = "lake"
)

// SinkKinds lists every kind of sink.
var SinkKinds = []string{starRocksSink, lakeSink}

// Sinks returns the kinds of the pipeline's sinks.
func (p *Pipeline) Sinks() (kinds []string) {
	if p.StarRocks != nil {
		kinds = append(kinds, starRocksSink)
	}
	if p.Lake != nil {
		kinds = append(kinds, lakeSink)
	}
	return kinds
}

// PerSink returns a pipeline for each sink, which holds only what that sink's job depends on.
func (p *Pipeline) PerSink() (perSink []*Pipeline) {
	starrocks, lake := *p, *p
	if starrocks.Lake, lake.StarRocks = nil, nil; p.Lake != nil {
		starrocks.below = &Lake{Config: p.Lake.Config, Sink: offload.Config{Database: p.Lake.Sink.Database}}
	}
	for _, narrowed := range []*Pipeline{&starrocks, &lake} {
		if narrowed.JobCount() > 0 {
			perSink = append(perSink, narrowed)
		}
	}
	return perSink
}

// JobCount returns the number of the pipeline's sinks.
func (p *Pipeline) JobCount() int { return len(p.Sinks()) }

// Environment is what a job gets from the process.
type Environment struct {
	job.Options
	Logger *slog.Logger
	memory.Share
}

// Jobs returns the pipeline's jobs, whose sources and sinks the caller closes. Nothing is connected yet.
func (p *Pipeline) Jobs(ctx context.Context, env Environment) (jobs []*job.Job, err error) {
	for _, kind := range p.Sinks() {
		j, sourceErr := p.JobWithoutSink(ctx, kind, env)
		jobs, err = append(jobs, j), errors.Join(err, sourceErr, p.addSink(ctx, kind, j, env.Share))
	}
	return jobs, err
}

// JobWithoutSink returns a job that can only take orders. The pipeline need not have that kind of sink any more.
func (p *Pipeline) JobWithoutSink(ctx context.Context, kind string, env Environment) (*job.Job, error) {
	j, err := p.newJob(p.Name+"-"+kind, kind, env)
	if err == nil && kind != lakeSink && cmp.Or(p.Lake, p.below) != nil && p.Pulsar != nil {
		// A lake that cannot be opened is for its own job to report, and must not block an order to this one.
		if lake, err := p.openLake(ctx, env); err == nil {
			tiers.Extend(j, lake)
		}
	}
	return j, err
}

// openLake returns the lake as other jobs read it.
func (p *Pipeline) openLake(ctx context.Context, env Environment) (*tiers.Lake, error) {
	lake := cmp.Or(p.Lake, p.below)
	warehouse, err := lakehouse.Open(ctx, lake.Config)
	if err != nil {
		return nil, err
	}
	filler, err := p.newJob(p.Name+"-"+lakeSink, lakeSink, env)
	return &tiers.Lake{Warehouse: warehouse, Database: lake.Sink.Database, Job: filler}, err
}

func (p *Pipeline) newJob(name, kind string, env Environment) (j *job.Job, err error) {
	j = &job.Job{
		Name: name, Route: p.Tables.Route, Declared: p.Tables.declared(),
		KeepsRows: kind == starRocksSink, Upsert: kind == starRocksSink, WholeTables: kind == lakeSink, KeepsHistory: kind == lakeSink,
		Start: p.Start, DeadLetters: p.DeadLetters, BatchBytes: env.BatchBytes, Logger: env.Logger.With("job", name), Options: env.Options,
	}
	if env.Shard.Count > 0 {
		j.Logger = j.Logger.With("shard", env.Shard.String())
	}
	decoding := p.Format
	decoding.Logger = j.Logger
	j.NewDecoder = decoding.NewDecoder
	j.Source, err = p.newSource(name, env, j.Logger)
	return j, err
}

func (p *Pipeline) addSink(ctx context.Context, kind string, j *job.Job, share memory.Share) (err error) {
	if kind == lakeSink {
		warehouse, err := lakehouse.Open(ctx, p.Lake.Config)
		config := p.Lake.Sink
		config.Logger, config.IndexBytes = j.Logger, cmp.Or(config.IndexBytes, share.IndexBytes)
		j.KeepsRows, j.Upsert = !config.NoMirror, config.NoChangelog
		config.Upkeep.Job, config.Upkeep.Shard = j.Name, j.Shard
		if j.UntilCaughtUp || p.Files != nil {
			config.Upkeep.FinishUntil = ctx
		}
		j.Sink, j.Flush = offload.NewSink(warehouse, config), p.Lake.Flush
		return err
	}
	j.Flush = p.StarRocks.Flush
	j.Sink, err = starrocks.NewSink(p.starRocksConfig(j.Logger))
	return err
}

func (p *Pipeline) starRocksConfig(logger *slog.Logger) starrocks.Config {
	config := p.StarRocks.Config
	config.LabelPrefix, config.Logger = "sidereal-"+p.Name, logger
	return config
}

func (p *Pipeline) newSource(jobName string, env Environment, logger *slog.Logger) (cdc.Source, error) {
	if p.Files != nil {
		return ingest.NewFiles(ingest.FileConfig{Paths: p.Files.Paths, Folder: p.Files.Folder, CSV: p.Format.Name == "csv", LogPath: filepath.Join(p.Files.StateDir, jobName+".log")}), nil
	}
	config := *p.Pulsar
	config.Job, config.QueueBytes, config.AcceptLoss, config.Logger = jobName, env.QueueBytes, env.AcceptLoss, logger
	return ingest.NewPulsar(config)
}
