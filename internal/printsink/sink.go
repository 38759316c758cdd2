// Package printsink is the sink that prints a line for each change, as Flink's connector print does, at least once.
package printsink

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"sidereal/cdc"
	"sidereal/internal/encode"
	"sidereal/internal/progress"
	"sidereal/internal/pulse"
	"sidereal/internal/survey"
)

// chunkBytes is about how much is written at once, always in whole lines.
const chunkBytes = 32 << 10

// Config describes the sink.
type Config struct {
	// Identifier, unless empty, starts each line.
	Identifier    string
	StandardError bool
	// Display, unless nil, gives way to the lines.
	Display *progress.Display
}

type sink struct {
	prefix string
	out    io.Writer
}

// printing keeps the lines of a process's jobs apart.
var printing sync.Mutex

// New returns the sink.
func New(config Config) cdc.Sink {
	s := &sink{out: os.Stdout}
	if config.Identifier != "" {
		s.prefix = config.Identifier + "> "
	}
	if config.StandardError {
		s.out = os.Stderr
	}
	s.out = config.Display.Yielding(s.out, s.out)
	return s
}

func (s *sink) Prepare(ctx context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	var lines []byte
	for _, changes := range batch.Tables {
		spell := encode.Printed(changes)
		for row := range changes.Kinds {
			if lines = append(spell(append(lines, s.prefix...), row), '\n'); len(lines) < chunkBytes && row < len(changes.Kinds)-1 {
				continue
			}
			if err := s.print(ctx, lines); err != nil {
				return nil, err
			}
			lines = lines[:0]
		}
	}
	return nil, nil
}

// print waits for as long as the reader of a pipe does, unless the job is cut short.
func (s *sink) print(ctx context.Context, lines []byte) error {
	defer pulse.Wait(ctx)()
	written := make(chan error, 1)
	go func() {
		printing.Lock()
		defer printing.Unlock()
		_, err := s.out.Write(lines)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return fmt.Errorf("print: %w", err)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (*sink) Open(context.Context, []*cdc.Table, cdc.Identities) error { return nil }
func (*sink) Describe(context.Context, string) (*cdc.Table, error)     { return nil, nil }
func (*sink) Commit(context.Context, cdc.Token) (cdc.Outcome, error)   { return cdc.Unknown, nil }
func (*sink) Abandon(context.Context, string) error                    { return nil }
func (*sink) Close() error                                             { return nil }

// Probe implements survey.Sink.
func (s *sink) Probe(context.Context, *survey.Report) survey.Targets { return preview{s} }

type preview struct{ *sink }

func (preview) Close() {}

// Preview has nothing to refuse.
func (preview) Preview(_ context.Context, r *survey.Report, load survey.Load) error {
	r.Plan("print", load.Table.Name, "print each change")
	return nil
}
