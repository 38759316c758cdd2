package plan

import (
	"context"
	"time"

	"sidereal/internal/job"
	"sidereal/internal/topicsink"
)

// PulsarSink is a Pulsar sink.
type PulsarSink struct {
	topicsink.Config
	Flush job.Flush
}

// MessageFlush is the default of the batches of a sink that writes each change by itself.
var MessageFlush = job.Flush{Interval: 200 * time.Millisecond, Rows: 50_000, Bytes: 16 << 20, Tables: 10_000}

var pulsarSinkKind = sinkKind{
	name:  "pulsar",
	slot:  slotOf(func(p *Pipeline) **PulsarSink { return &p.PulsarSink }),
	shape: func(*job.Job) {},
	open: func(_ context.Context, p *Pipeline, j *job.Job, _ Environment) (err error) {
		config := p.PulsarSink.Config
		config.Job, config.Shard, config.Reads, config.Logger = j.Name, j.Shard, p.Pulsar, j.Logger
		j.KeepsRows, j.Upsert, j.Flush = config.Upsert, config.Upsert, p.PulsarSink.Flush
		j.WholeOldRows = !config.Upsert && !config.KeyOnlyOldRows
		j.Sink, err = topicsink.New(config)
		return err
	},
}

// CheckPulsarSink fails if the Pulsar sink cannot write a table whose shape the rules give.
func (p *Pipeline) CheckPulsarSink() error {
	for _, table := range p.Tables.declared() {
		if err := p.PulsarSink.Check(table); err != nil {
			return err
		}
	}
	return nil
}
