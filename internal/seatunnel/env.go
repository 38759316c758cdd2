package seatunnel

import (
	"encoding/base64"
	"time"

	"sidereal/internal/secret"
	"sidereal/internal/translate"
)

// env is the section of that name. Its options have no effect until a plugin uses them.
type env struct {
	*block
	mode, parallelism translate.Option
	streaming         bool
	// intervals are those at which SeaTunnel's sinks flush.
	intervals []translate.Option
	// inBase64 is set if accounts and passwords are.
	inBase64 bool
	own      []translate.Option
}

func readEnv(b *block) *env {
	e := &env{block: b, mode: b.take("job.mode"), parallelism: b.take("parallelism", "execution.parallelism"), own: ownOptions(b)}
	e.streaming = e.mode.Choice("BATCH", "STREAMING") == "STREAMING"
	e.parallelism.NoEffect("it is for a StarRocks source without one of its own; all of Pulsar's partitions are read side by side")
	e.intervals = []translate.Option{b.take("checkpoint.interval", "execution.checkpoint.interval"), b.take("sink.flush.interval")}
	for _, interval := range e.intervals {
		interval.NoEffect("no StarRocks sink flushes at this interval")
	}
	e.inBase64 = b.take("shade.identifier").Choice("default", "base64") == "base64"

	b.NoEffect("a job's name here is also its place in the source, so only 'sidereal.name' sets it", "job.name")
	b.NoEffect("sidereal tries a failed call again, and not the job; a sink's 'max_retries' bounds that", "job.retry.times", "job.retry.interval.seconds")
	b.NoEffect("sidereal keeps no state but its positions, which it commits with each batch", "checkpoint.*", "min-pause")
	b.NoEffect("sidereal reads as fast as its sink takes the rows; 'batch_max_rows' and 'sidereal.sinks.starrocks.max_loads_per_second' bound that", "read_limit.*")
	b.NoEffect("it concerns SeaTunnel's own engines", "*")
	return e
}

// checkMode has the user told if a source does not end as the job's mode says.
func (e *env) checkMode(bounded bool) {
	if bounded == e.streaming {
		e.mode.NoEffect("the source decides whether a job ends")
	}
}

// flushInterval gives a key the shortest interval at which SeaTunnel would flush.
func (e *env) flushInterval(draft *translate.Draft, key string) {
	var shortest translate.Option
	for _, interval := range e.intervals {
		if interval.Int(0) > 0 && (!shortest.Given() || interval.Int(0) < shortest.Int(0)) {
			shortest = interval
		}
	}
	if shortest.NoEffect(""); shortest.Given() {
		draft.Set(key, duration(shortest, time.Millisecond))
	}
}

// unshaded returns an account or a password in plain text.
func (e *env) unshaded(o translate.Option) translate.Option {
	if !e.inBase64 {
		return o
	}
	plain, err := base64.StdEncoding.DecodeString(o.Value)
	if err != nil {
		o.Fail("this is not in base64, as 'shade.identifier' says; encode it, or remove that")
	} else if translate.IsCredential(o.Key) {
		secret.Register(string(plain))
	}
	return o.As(string(plain))
}
