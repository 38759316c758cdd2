package plan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/replay"
	"sidereal/internal/tiers"
	"sidereal/starrocks"
)

// Replay returns what rebuilds one of the pipeline's StarRocks tables. The caller closes it. Nothing is connected yet.
func (p *Pipeline) Replay(ctx context.Context, table string, env Environment) (r *replay.Replay, err error) {
	switch {
	case p.StarRocks == nil:
		return nil, fault.Setupf("%s has no StarRocks sink, and so no table to rebuild", p.File)
	case p.Lake == nil && p.Pulsar != nil && p.Line > 0:
		return nil, fault.Setupf("a replay needs a lake as the second sink of %s itself, by SET 'sidereal.for.<table>.sinks.lake.url' and '.database'; "+
			"to load again what the source still holds, see `sidereal rewind --help`", p.Name)
	case p.Lake == nil || p.Pulsar == nil:
		return nil, fault.Setupf("a replay needs a Pulsar source and a lake sink, and %s lacks one; "+
			"to load again what the source still holds, see `sidereal rewind --help`", p.File)
	}
	r = &replay.Replay{Table: table, NoMirror: p.Lake.Sink.NoMirror}
	if r.Lake, err = p.openLake(ctx, env); err != nil {
		return nil, err
	}
	r.Lake.Table = table
	// The job is like the pipeline's own, with its own subscription, commit log and dead letters.
	own := *p
	own.Start, own.Stop, own.Pulsar = cdc.Start{}, cdc.End{}, new(*p.Pulsar)
	own.Pulsar.LetterTopic = ""
	var errs [4]error
	r.Owner, errs[0] = p.newJob(ctx, p.Name+"-"+starRocksSink, starRocksSink, env)
	r.Filler, errs[1] = own.newJob(ctx, p.replayName(table), starRocksSink, env)
	errs[2] = openStarRocks(ctx, &own, r.Filler, env)
	r.Shadows, errs[3] = starrocks.NewShadows(p.starRocksConfig(env.Logger))
	tiers.Extend(r.Filler, r.Lake)
	for _, rule := range p.Tables {
		if rule.Name == table || !rule.hasFixedName() && rule.matches(cdc.SourceTable{Name: table}) {
			r.SharedTable = r.SharedTable || rule.PartialUpdate
			r.SharedKeys = r.SharedKeys || rule.Query != nil && rule.Query.Shared
		}
	}
	return r, errors.Join(errs[:]...)
}

func (p *Pipeline) replayName(table string) string {
	return fmt.Sprintf("%s-replay-%.4x", p.Name, sha256.Sum256([]byte(table)))
}
