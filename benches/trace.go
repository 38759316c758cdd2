package main

import (
	"errors"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

const (
	sampleInterval = 25 * time.Millisecond
	// compilerThreads is in the names of a JVM's, as Linux shortens them.
	compilerThreads = "CompilerThre"
)

type sample struct {
	at                          time.Time
	cpuSeconds, compilerSeconds float64
	rss                         int64
}

// trace samples a JVM from outside, so that its cost up to some moment can be told afterwards.
type trace struct {
	jvm       rig.Process
	compilers []rig.Process
	samples   []sample
	stopping  chan struct{}
	ended     chan error
}

func startTrace(jvm rig.Process) *trace {
	t := &trace{jvm: jvm, compilers: jvm.Threads(compilerThreads), stopping: make(chan struct{}), ended: make(chan error, 1)}
	err := t.sample()
	go func() {
		for stopped := false; !stopped && err == nil; err = t.sample() {
			select {
			case <-t.stopping:
				stopped = true
			case <-time.After(sampleInterval):
			}
		}
		t.ended <- err
	}()
	return t
}

func (t *trace) sample() error {
	var s sample
	var cpuErr, rssErr error
	s.cpuSeconds, cpuErr = t.jvm.CPUSeconds()
	s.rss, rssErr = t.jvm.RSS()
	for _, thread := range t.compilers {
		seconds, err := thread.CPUSeconds()
		s.compilerSeconds, cpuErr = s.compilerSeconds+seconds, errors.Join(cpuErr, err)
	}
	s.at = time.Now()
	t.samples = append(t.samples, s)
	return errors.Join(cpuErr, rssErr)
}

func (t *trace) stop() error {
	close(t.stopping)
	return <-t.ended
}

// until returns the cost up to the last sample before end, without the compiler's.
func (t *trace) until(end time.Time) (cost usage, err error) {
	first := t.samples[0]
	for _, s := range t.samples {
		if s.at.After(end) {
			break
		}
		cost.WallSeconds, cost.PeakRSSBytes = s.at.Sub(first.at).Seconds(), max(cost.PeakRSSBytes, s.rss)
		cost.CompilerSeconds = s.compilerSeconds - first.compilerSeconds
		cost.CPUSeconds = s.cpuSeconds - first.cpuSeconds - cost.CompilerSeconds
	}
	if cost.CPUSeconds <= 0 {
		err = errors.New("the run was too short to measure; raise -events")
	}
	return cost, err
}
