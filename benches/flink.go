package main

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/engine"
)

// fixedCompilerThreads keeps the compiler's threads alive, so that their CPU time can be told apart.
const fixedCompilerThreads = "-XX:-UseDynamicNumberOfCompilerThreads"

const (
	// flinkReader tells a job's readers from the consumers with which it sets their positions.
	flinkReader = "flink-reader"
	// startAttempts allows for Pulsar's connector, which at times loses its connection while it sets those positions.
	// With 500 topics that is more than every second time.
	startAttempts = 12
)

// flink is a JVM that starts with its first job, and stays warm for the later ones. Each job has a cluster of its own in it.
type flink struct {
	*harness
	jvm engine.FlinkEngine
}

func (f *flink) launch(ctx context.Context) error {
	if f.jvm.Engine != nil {
		return nil
	}
	jvm, err := engine.LaunchFlink(ctx, append([]string{fixedCompilerThreads}, f.flinkOptions...)...)
	if err != nil {
		return err
	}
	f.jvm = jvm
	return f.writeHadoopSettings()
}

// writeHadoopSettings lets Iceberg's Hadoop catalog commit on S3.
func (f *flink) writeHadoopSettings() error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	type configuration struct {
		Properties []property `xml:"property"`
	}
	s := f.Servers
	text, err := xml.Marshal(configuration{[]property{
		{"fs.s3.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem"}, {"fs.s3a.path.style.access", "true"},
		{"fs.s3a.endpoint", s.S3Endpoint}, {"fs.s3a.endpoint.region", s.S3Region}, {"fs.s3a.directory.marker.retention", "keep"},
		{"fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"},
		{"fs.s3a.access.key", s.S3AccessKey}, {"fs.s3a.secret.key", s.S3SecretKey},
	}})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.jvm.Folder, "core-site.xml"), text, 0o600)
}

func (f *flink) close() {
	if f.jvm.Engine != nil {
		f.jvm.Close()
		f.jvm.Engine = nil
	}
}

// submit starts a job. If that fails it ends the JVM, which may be the cause.
func (f *flink) submit(ctx context.Context, j *job, held bool) (*engine.Job, *follower, error) {
	if err := f.launch(ctx); err != nil {
		return nil, nil, err
	}
	started := time.Now()
	running, err := f.jvm.Submit(ctx, f.jobFile(j, held), "")
	if err != nil {
		f.close()
		return nil, nil, err
	}
	return running, &follower{
		subscription: j.name, readerName: flinkReader, pid: f.jvm.PID(), started: started,
		failed: func() error { _, err := running.Finished(ctx); return err },
		stop:   func() error { return running.Cancel(ctx) },
	}, nil
}

// submitReading returns once the job reads every partition.
func (f *flink) submitReading(ctx context.Context, j *job, held bool) (*engine.Job, *follower, error) {
	for attempt := 1; ; attempt++ {
		running, following, err := f.submit(ctx, j, held)
		if err != nil {
			return nil, nil, err
		}
		if err = j.awaitConsumers(ctx, following); err == nil {
			return running, following, nil
		}
		if stopErr := following.stop(); stopErr != nil || attempt == startAttempts {
			return nil, nil, errors.Join(err, stopErr)
		}
		fmt.Fprintf(f.progress, "%s: Flink's job failed to start, and is submitted again\n", f.course)
	}
}

func (f *flink) follow(ctx context.Context, j *job, cold bool) (*follower, error) {
	if !cold {
		_, following, err := f.submitReading(ctx, j, false)
		return following, err
	}
	fresh := &flink{harness: f.harness}
	_, following, err := fresh.submit(ctx, j, false)
	if err != nil {
		fresh.close()
		return nil, err
	}
	following.stop = func() error { fresh.close(); return nil }
	return following, nil
}

// drain leaves out the start and the end of the job. The job starts with nothing to read; the clock runs from the rewind
// of its subscription to its last commit.
func (f *flink) drain(ctx context.Context, j *job) (cost usage, err error) {
	running, following, err := f.submitReading(ctx, j, true)
	if err != nil {
		return cost, err
	}
	defer func() { err = errors.Join(err, following.stop()) }()
	trace := startTrace(rig.ProcessOf(following.pid))
	if err = j.topic.Rewind(ctx, following.subscription); err == nil {
		err = await(ctx, "the end of the job", func() (bool, error) { return running.Finished(ctx) })
	}
	if err := errors.Join(err, trace.stop()); err != nil {
		return cost, err
	}
	end, err := lastCommit(ctx, j)
	if err != nil {
		return cost, err
	}
	return trace.until(end)
}

// lastCommit can only say "by now" of the user's StarRocks.
func lastCommit(ctx context.Context, j *job) (time.Time, error) {
	if j.upserts {
		return lastUpsert(ctx, j.lake, j.spec)
	}
	if j.database.receiver == nil {
		return time.Now(), nil
	}
	loads := j.database.receiver.Committed()
	if len(loads) == 0 {
		return time.Time{}, errors.New("nothing was committed")
	}
	return loads[len(loads)-1].CommittedAt, nil
}
