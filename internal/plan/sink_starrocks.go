package plan

import (
	"context"
	"log/slog"
	"time"

	"sidereal/internal/job"
	"sidereal/starrocks"
)

// StarRocks is a StarRocks sink.
type StarRocks struct {
	starrocks.Config
	Flush job.Flush
}

// StarRocksFlush is the default of its batches.
var StarRocksFlush = job.Flush{Interval: time.Second, Rows: 500_000, Bytes: 64 << 20, Tables: 500}

const starRocksSink = "starrocks"

var starRocksKind = sinkKind{
	name:      starRocksSink,
	slot:      slotOf(func(p *Pipeline) **StarRocks { return &p.StarRocks }),
	readsLake: true,
	shape:     func(j *job.Job) { j.KeepsRows, j.Upsert = true, true },
	open:      openStarRocks,
}

func openStarRocks(_ context.Context, p *Pipeline, j *job.Job, _ Environment) (err error) {
	j.Flush = p.StarRocks.Flush
	j.Sink, err = starrocks.NewSink(p.starRocksConfig(j.Logger))
	return err
}

func (p *Pipeline) starRocksConfig(logger *slog.Logger) starrocks.Config {
	config := p.StarRocks.Config
	config.LabelPrefix, config.Logger = "sidereal-"+p.Name, logger
	return config
}
