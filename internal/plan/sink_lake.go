package plan

import (
	"cmp"
	"context"
	"time"

	"sidereal/internal/job"
	"sidereal/lakehouse"
	"sidereal/offload"
)

// Lake is a lake sink.
type Lake struct {
	lakehouse.Config
	Sink  offload.Config
	Flush job.Flush
}

// LakeFlush is the default of its batches.
var LakeFlush = job.Flush{Interval: 30 * time.Second, Rows: 2_000_000, Bytes: 128 << 20, Tables: 10_000}

const lakeSink = "lake"

var lakeKind = sinkKind{
	name:  lakeSink,
	slot:  slotOf(func(p *Pipeline) **Lake { return &p.Lake }),
	shape: func(j *job.Job) { j.WholeTables, j.KeepsHistory = true, true },
	open:  openLakeSink,
}

func openLakeSink(ctx context.Context, p *Pipeline, j *job.Job, env Environment) error {
	warehouse, err := lakehouse.Open(ctx, p.Lake.Config)
	config := p.Lake.Sink
	config.Logger, config.IndexBytes = j.Logger, cmp.Or(config.IndexBytes, env.IndexBytes)
	j.KeepsRows, j.Upsert = !config.NoMirror, config.NoChangelog
	config.Upkeep.Job, config.Upkeep.Shard = j.Name, j.Shard
	if j.UntilCaughtUp || p.Bounded() {
		config.Upkeep.FinishUntil = ctx
	}
	j.Sink, j.Flush = offload.NewSink(warehouse, config), p.Lake.Flush
	return err
}
