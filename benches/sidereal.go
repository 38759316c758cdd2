package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed/demo/rig"
)

// sidereal is a build of the product, at its default settings but for the user's.
type sidereal struct {
	*harness
	path string
}

var formatNames = map[dataset.Format]string{
	dataset.Debezium: "debezium-json", dataset.DebeziumWithSchema: "debezium-json", dataset.Avro: "debezium-avro", dataset.Canal: "canal-json",
}

func pipelineOf(j *job) rig.Pipeline {
	p := rig.Pipeline{
		Name: j.name, Topic: j.topic, Format: formatNames[j.spec.Format], Columns: flinkColumns(j.spec),
		Lake: j.lake, NoChangelog: !j.changelog, NoMirror: !j.mirror, ClusterInterval: j.interval,
	}
	if j.starRocks {
		p.Cluster = &j.database.Cluster
	}
	if j.query {
		p.Select, p.Where = querySelect, queryWhere
	}
	return p
}

func subscriptionOf(p rig.Pipeline) string {
	if p.Lake != nil {
		return p.LakeSubscription()
	}
	return p.StarRocksSubscription()
}

func (s *sidereal) command(p rig.Pipeline, flags ...string) ([]string, error) {
	config, err := s.WriteConfig(p)
	if err != nil {
		return nil, err
	}
	path, err := filepath.Abs(s.path)
	command := slices.Concat([]string{path, "run", config}, flags, s.siderealFlags)
	if len(s.siderealEnv) > 0 {
		command = slices.Concat([]string{"env"}, s.siderealEnv, command)
	}
	return command, err
}

func (s *sidereal) drain(ctx context.Context, j *job) (usage, error) {
	return s.catchUp(ctx, pipelineOf(j))
}

// catchUp measures a process from its start to its exit, and checks that it leaves no backlog.
func (s *sidereal) catchUp(ctx context.Context, p rig.Pipeline, flags ...string) (usage, error) {
	command, err := s.command(p, append(flags, "--until-caught-up")...)
	if err != nil {
		return usage{}, err
	}
	cost, err := s.Measure(ctx, nil, command...)
	if err != nil {
		return usage{}, err
	}
	return usage{Usage: cost}, p.Topic.AwaitAcknowledged(ctx, subscriptionOf(p), statsPatience)
}

func (s *sidereal) follow(ctx context.Context, j *job, _ bool) (*follower, error) {
	p := pipelineOf(j)
	command, err := s.command(p)
	if err != nil {
		return nil, err
	}
	var log tail
	cmd := s.Command(ctx, command[0], command[1:]...)
	cmd.Stderr = &log
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	var exit error
	go func() {
		defer close(exited)
		exit = cmd.Wait()
	}()
	f := &follower{subscription: subscriptionOf(p), pid: cmd.Process.Pid, started: started}
	f.failed = func() error {
		select {
		case <-exited:
			return fmt.Errorf("sidereal has ended with %s:\n%s", cmd.ProcessState, log)
		default:
			return nil
		}
	}
	f.stop = func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		if <-exited; exit != nil {
			return f.failed()
		}
		return nil
	}
	return f, nil
}

// tail keeps the end of a log.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const kept = 4000
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(text), nil
}
