package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

const (
	// leadInDivisor scales -window to the time before it, whose events are not measured.
	leadInDivisor = 2
	// leastLatencies is the fewest events of a run that give a 99th percentile.
	leastLatencies = 100
	// A run has kept up if the median latency of its last third is within an interval and lagAllowance of that of its
	// first, and the publisher has reached rateAllowance of the rate.
	lagAllowance  = 100 * time.Millisecond
	rateAllowance = 0.95
)

type latencyRun struct {
	IntervalMillis float64 `json:"interval_ms"`
	P50Millis      float64 `json:"p50_ms"`
	P99Millis      float64 `json:"p99_ms"`
	// Rate is what the publisher reached.
	Rate   float64 `json:"rate"`
	KeptUp bool    `json:"kept_up"`
}

func (r latencyRun) String() string {
	line := fmt.Sprintf("every %4.0f ms: p50 %5.0f ms, p99 %5.0f ms, at %.0f events/s", r.IntervalMillis, r.P50Millis, r.P99Millis, r.Rate)
	if !r.KeptUp {
		line += ", fell behind"
	}
	return line
}

// latencyResult has a trial at each interval, and the runs at the best of them.
type latencyResult struct {
	Name      string       `json:"name"`
	Rate      int          `json:"rate"`
	P50Millis spread       `json:"p50_ms"`
	P99Millis spread       `json:"p99_ms"`
	Trials    []latencyRun `json:"trials"`
	Runs      []latencyRun `json:"runs"`
}

func (r latencyResult) runsKeptUp() (count int) {
	for _, run := range r.Runs {
		if run.KeptUp {
			count++
		}
	}
	return count
}

// bestOf prefers a trial that kept up, and then the lowest p99.
func bestOf(trials []latencyRun) latencyRun {
	keptUp := slices.DeleteFunc(slices.Clone(trials), func(r latencyRun) bool { return !r.KeptUp })
	if len(keptUp) > 0 {
		trials = keptUp
	}
	return slices.MinFunc(trials, func(a, b latencyRun) int { return cmp.Compare(a.P99Millis, b.P99Millis) })
}

// raceForLatency publishes at a fixed rate to running jobs.
func (h *harness) raceForLatency(ctx context.Context) error {
	contestants := h.chooseDaemons(starRocksContestant, flinkContestant)
	if i := slices.IndexFunc(contestants, contestant.isFlink); i >= 0 && h.warmUps > 0 {
		if err := h.withBacklog(ctx, workload{name: latencyCourse}, h.events/2, func(b *backlog) error {
			return h.warmUp(ctx, contestants[i], b)
		}); err != nil {
			return fmt.Errorf("warming Flink up: %w", err)
		}
	}
	measured := int(h.window.Seconds() * float64(h.rate))
	p := &pacer{harness: h, leadIn: measured / leadInDivisor}
	p.published.workload = bare
	_ = p.published.generate(func(next func() dataset.Event) error {
		for range p.leadIn + measured {
			p.events = append(p.events, next())
		}
		return nil
	})

	// A backlog takes few checkpoints, and so leaves their code cold.
	for _, c := range contestants {
		if c.isFlink() && h.warmUps > 0 {
			if _, err := p.run(ctx, c, slices.Min(h.intervals)); err != nil {
				return fmt.Errorf("warming Flink up: %w", err)
			}
		}
	}

	trials, runs := map[string][]latencyRun{}, map[string][]latencyRun{}
	try := func(c contestant, interval time.Duration, into map[string][]latencyRun) (string, error) {
		run, err := p.run(ctx, c, interval)
		if err == nil {
			into[c.name] = append(into[c.name], run)
		}
		return run.String(), err
	}
	for _, interval := range h.intervals {
		alternate(ctx, h, 1, contestants, func(c contestant) (string, error) { return try(c, interval, trials) })
	}
	contestants = slices.DeleteFunc(contestants, func(c contestant) bool { return len(trials[c.name]) == 0 })
	alternate(ctx, h, h.runs, contestants, func(c contestant) (string, error) {
		return try(c, time.Duration(bestOf(trials[c.name]).IntervalMillis*float64(time.Millisecond)), runs)
	})
	for _, c := range contestants {
		if own := runs[c.name]; len(own) > 0 {
			h.results.Latencies = append(h.results.Latencies, latencyResult{
				Name: c.name, Rate: h.rate, Trials: trials[c.name], Runs: own,
				P50Millis: spreadOf(own, func(r latencyRun) float64 { return r.P50Millis }),
				P99Millis: spreadOf(own, func(r latencyRun) float64 { return r.P99Millis }),
			})
		}
	}
	return nil
}

// pacer publishes the same events in every run, each time to a new topic.
type pacer struct {
	*harness
	published backlog
	events    []dataset.Event
	leadIn    int
}

func (p *pacer) run(ctx context.Context, c contestant, interval time.Duration) (run latencyRun, err error) {
	b := p.published
	if b.topic, err = p.NewTopic(ctx); err != nil {
		return run, err
	}
	defer func() { err = errors.Join(err, b.topic.Delete()) }()
	err = p.withJob(ctx, &b, c.destination, rig.Cluster{}, func(j *job) error {
		j.interval = interval
		f, err := c.program.(daemon).follow(ctx, j, false)
		if err != nil {
			return err
		}
		sent, err := p.publishTo(ctx, j, f)
		if err := errors.Join(err, f.stop()); err != nil {
			return err
		}
		committed, err := commitTimes(p.events, j.database)
		if err == nil {
			run = summarizeLatencies(sent[p.leadIn:], committed[p.leadIn:], interval, p.rate)
		}
		return err
	})
	return run, err
}

// publishTo returns when each event was handed to the producer, which batches for up to 10 ms as by default.
func (p *pacer) publishTo(ctx context.Context, j *job, f *follower) (sent []time.Time, err error) {
	if err := j.awaitConsumers(ctx, f); err != nil {
		return nil, err
	}
	sent = make([]time.Time, 0, len(p.events))
	if err := j.topic.Send(ctx, pulsar.ProducerOptions{}, len(p.events), func() rig.Message {
		i := len(sent)
		if i > 0 {
			if early := time.Until(sent[0].Add(time.Duration(i) * time.Second / time.Duration(p.rate))); early > time.Millisecond {
				time.Sleep(early)
			}
		}
		sent = append(sent, time.Now())
		return messageOf(p.events[i])
	}); err != nil {
		return nil, err
	}
	return sent, j.awaitDelivered(ctx, f)
}

// commitTimes gives each event the time of the first commit that holds its row as of that event or later.
func commitTimes(events []dataset.Event, d *database) ([]time.Time, error) {
	waiting := map[int64][]int{}
	for i, event := range events {
		waiting[event.ID] = append(waiting[event.ID], i)
	}
	times := make([]time.Time, len(events))
	for _, load := range d.receiver.Committed() {
		if err := load.Rows(d.columns, func(row dataset.Row, deleted bool) {
			id := row[dataset.ID].Number
			queue := waiting[id]
			for len(queue) > 0 && (deleted || events[queue[0]].Op != shop.Delete && events[queue[0]].Revision <= row[dataset.Revision].Number) {
				times[queue[0]], queue = load.CommittedAt, queue[1:]
			}
			waiting[id] = queue
		}); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(times, time.Time.IsZero); i >= 0 {
		return nil, fmt.Errorf("revision %d of order %d was never committed", events[i].Revision, events[i].ID)
	}
	return times, nil
}

func summarizeLatencies(sent, committed []time.Time, interval time.Duration, rate int) latencyRun {
	millis := make([]float64, len(sent))
	for i := range millis {
		millis[i] = 1000 * committed[i].Sub(sent[i]).Seconds()
	}
	third := len(millis) / 3
	growth := percentile(millis[len(millis)-third:], 50) - percentile(millis[:third], 50)
	run := latencyRun{
		IntervalMillis: float64(interval) / float64(time.Millisecond), P50Millis: percentile(millis, 50), P99Millis: percentile(millis, 99),
		Rate: float64(len(sent)-1) / sent[len(sent)-1].Sub(sent[0]).Seconds(),
	}
	run.KeptUp = growth <= 1000*(interval+lagAllowance).Seconds() && run.Rate >= rateAllowance*float64(rate)
	return run
}

func percentile(values []float64, percent float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(percent*float64(len(values))/100))-1]
}
