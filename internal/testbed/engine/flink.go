package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// FlinkEngine is a running Flink. Its jobs outlive the session that submitted them.
type FlinkEngine struct{ *Engine }

// StartFlink is Start for Flink.
func StartFlink(t testing.TB, javaOptions ...string) FlinkEngine {
	t.Helper()
	return FlinkEngine{Start(t, Flink, javaOptions...)}
}

// LaunchFlink starts a Flink for a benchmark, with the parallel collector and the optimizing compiler. It returns once
// the process exists, and the caller must Close it.
func LaunchFlink(ctx context.Context, javaOptions ...string) (f FlinkEngine, err error) {
	f.Engine = &Engine{Kind: Flink}
	if f.cmd, err = javaCommand(ctx, Flink, slices.Concat(forThroughput, javaOptions)); err != nil {
		return f, err
	}
	return f, f.start()
}

// NewSession forgets every setting, table, view and catalog.
func (f FlinkEngine) NewSession(ctx context.Context) error {
	_, err := f.Run(ctx, "NEW SESSION")
	return err
}

// First returns the first n rows of a query that may never end, and cancels it.
func (f FlinkEngine) First(ctx context.Context, n int, query string) (*Result, error) {
	return f.Run(ctx, fmt.Sprintf("FIRST %d OF %s", n, query))
}

// RunFile runs the statements of a job file's text in the current session, as sql-client.sh -f does, and returns the
// job of each INSERT or statement set. The jobs run on; on an error, those that had started are cancelled.
func (f FlinkEngine) RunFile(ctx context.Context, text string) ([]*Job, error) {
	var jobs []*Job
	for _, statement := range Statements(text) {
		result, err := f.Run(ctx, statement)
		if err != nil {
			for _, job := range jobs {
				err = errors.Join(err, job.Cancel(ctx))
			}
			return nil, err
		}
		if len(result.Columns) == 1 && result.Columns[0].Name == "job id" {
			jobs = append(jobs, &Job{flink: f, ID: result.text()})
		}
	}
	return jobs, nil
}

// Submit runs a file of one job in a new session, from a savepoint or a retained checkpoint unless that is empty.
func (f FlinkEngine) Submit(ctx context.Context, text, savepoint string) (*Job, error) {
	if err := f.NewSession(ctx); err != nil {
		return nil, err
	}
	if savepoint != "" {
		text = "SET 'execution.state-recovery.path' = " + quoted(savepoint) + ";\n" + text
	}
	jobs, err := f.RunFile(ctx, text)
	if err != nil {
		return nil, err
	}
	if len(jobs) != 1 {
		err = fmt.Errorf("the file starts %d jobs: use RunFile", len(jobs))
		for _, job := range jobs {
			err = errors.Join(err, job.Cancel(ctx))
		}
		return nil, err
	}
	return jobs[0], nil
}

// Job is a job that was submitted to Flink.
type Job struct {
	ID    string
	flink FlinkEngine
}

// Finished reports whether the job has come to its end. The error is why it failed, or that it was cancelled.
func (j *Job) Finished(ctx context.Context) (bool, error) {
	result, err := j.flink.Run(ctx, "STATE OF JOB "+quoted(j.ID))
	return err == nil && result.text() == "FINISHED", err
}

// Await waits for a bounded job to finish.
func (j *Job) Await(ctx context.Context) error {
	for {
		if finished, err := j.Finished(ctx); finished || err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// Until polls check until it returns nil. It gives up, with check's last error, when the job ends or after patience.
func (j *Job) Until(ctx context.Context, patience time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		finished, failure := j.Finished(ctx)
		err := check()
		switch {
		case failure != nil:
			return errors.Join(err, failure)
		case err == nil:
			return nil
		case finished:
			return fmt.Errorf("the job has finished: %w", err)
		case time.Now().After(deadline):
			return fmt.Errorf("after %s: %w", patience, err)
		}
	}
}

// Cancel ends the job with no last checkpoint, and waits until it has gone. It may have ended already.
func (j *Job) Cancel(ctx context.Context) error {
	_, err := j.flink.Run(ctx, "STOP JOB "+quoted(j.ID))
	return err
}

// Stop ends the job with a savepoint, whose path it returns. Flink refuses until all of the job's tasks run.
func (j *Job) Stop(ctx context.Context) (savepoint string, err error) {
	folder := "file://" + filepath.Join(j.flink.Folder, "savepoints")
	if _, err := j.flink.Run(ctx, "SET 'execution.checkpointing.savepoint-dir' = "+quoted(folder)); err != nil {
		return "", err
	}
	result, err := j.flink.Run(ctx, "STOP JOB "+quoted(j.ID)+" WITH SAVEPOINT")
	if err != nil {
		return "", err
	}
	return result.text(), nil
}

const pollInterval = 200 * time.Millisecond

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// text returns the value of a result that is one string.
func (r *Result) text() string {
	text, _ := r.Rows[0][r.Columns[0].Name].(string)
	return text
}
