package plan

import (
	"context"
	"log/slog"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/starrocks"
)

// StarRocks is a StarRocks sink.
type StarRocks struct {
	starrocks.Config
	Flush   job.Flush
	Retries job.Retries
}

// StarRocksFlush is the default of its batches.
var StarRocksFlush = job.Flush{Interval: time.Second, Rows: 500_000, Bytes: 64 << 20, Tables: 500}

const starRocksSink = "starrocks"

var starRocksKind = sinkKind{
	name:      starRocksSink,
	slot:      slotOf(func(p *Pipeline) **StarRocks { return &p.StarRocks }),
	readsLake: true,
	shape:     func(j *job.Job) { j.KeepsRows, j.Upsert = true, true },
	open: func(ctx context.Context, p *Pipeline, j *job.Job, env Environment) error {
		if p.StarRocks.FirstStart.Acts() {
			j.Prelude = func(ctx context.Context) ([]string, error) {
				var source *starrocks.ScanConfig
				if p.StarRocksSource != nil {
					source = &p.StarRocksSource.ScanConfig
				}
				return starrocks.RunFirstStart(ctx, p.starRocksConfig(j.Logger), j.Declared, source)
			}
		}
		return openStarRocks(ctx, p, j, env)
	},
}

// openStarRocks also serves the jobs that work beside the pipeline's own, and so must leave its tables' rows alone.
func openStarRocks(_ context.Context, p *Pipeline, j *job.Job, _ Environment) (err error) {
	j.Flush, j.AtLeastOnce, j.SinkRetries = p.StarRocks.Flush, p.StarRocks.AtLeastOnce, p.StarRocks.Retries
	j.Sink, err = starrocks.NewSink(p.starRocksConfig(j.Logger))
	return err
}

// StarRocksJob returns the pipeline's StarRocks job, for a command that may have to load through it. The caller closes
// its source and its sink. Nothing is connected yet.
func (p *Pipeline) StarRocksJob(ctx context.Context, env Environment) (*job.Job, error) {
	if p.StarRocks == nil {
		return nil, fault.Setupf("%s has no StarRocks sink", p.File)
	}
	j, err := p.JobWithoutSink(ctx, starRocksSink, env)
	if err != nil {
		return nil, err
	}
	return j, openStarRocks(ctx, p, j, env)
}

func (p *Pipeline) starRocksConfig(logger *slog.Logger) starrocks.Config {
	config := p.StarRocks.Config
	config.LabelPrefix, config.Logger = "sidereal-"+p.Name, logger
	return config
}
