package plan

import (
	"context"
	"errors"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/seed"
)

// Seed returns what seeds the mirror of one of the pipeline's tables. The caller closes it. Nothing is connected yet.
func (p *Pipeline) Seed(ctx context.Context, table string, env Environment) (s *seed.Seed, err error) {
	switch {
	case p.StarRocks == nil || p.Lake == nil || p.Pulsar == nil:
		return nil, fault.Setupf("a seed needs a Pulsar source, a StarRocks sink and a lake sink, and %s lacks one; "+
			"to copy a table just once, read it with `source.starrocks`", p.File)
	case p.Lake.Sink.NoMirror:
		return nil, fault.Setupf("%s has `mirror: false`, so nothing would keep a seeded mirror current; switch it on", p.File)
	}
	s = &seed.Seed{Table: table, StarRocks: p.starRocksConfig(env.Logger)}
	if s.Lake, err = p.openLake(ctx, env); err != nil {
		return nil, err
	}
	var errs [2]error
	s.Owner, errs[0] = p.newJob(ctx, p.Name+"-"+starRocksSink, starRocksSink, env)
	s.Keeper, errs[1] = p.newJob(ctx, p.replayName(table), starRocksSink, env)
	s.Peek = func(ctx context.Context, topics []string) (cdc.Source, error) {
		narrow := *p
		narrow.Pulsar = new(*p.Pulsar)
		narrow.Pulsar.Topics, narrow.Pulsar.Pattern = topics, nil
		j, err := narrow.newJob(ctx, p.replayName(table), lakeSink, env)
		return j.Source, err
	}
	return s, errors.Join(errs[:]...)
}
