package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"sidereal/internal/fault"
	"sidereal/internal/progress"
	"sidereal/internal/seed"
)

const maxSeedParallelism = 64

type seedFlags struct {
	seed.Options
	abort     bool
	pipelines []string
}

func newLakeSeedCommand() *cobra.Command {
	var flags seedFlags
	command := &cobra.Command{
		Use:   "seed [flags] FILE TABLE",
		Short: "Fill a mirror from its StarRocks table, while the pipeline runs",
		Long: `Replace the rows of a table's mirror with those of the StarRocks table, as of a known position
in its topics. The mirror follows the topics from there. It is for a lake that began after
Pulsar had dropped the table's first messages.

The table is paused in the lake's job for as long as the copy takes, and in the StarRocks job for
a moment. If the command is killed it may stay paused, until it is run again or with --abort.`,
		Example: `  sidereal lake seed pipeline.yaml orders
  sidereal lake seed pipeline.yaml orders --abort`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("name a pipeline file and a table, as in: sidereal lake seed pipeline.yaml orders")
			}
			return nil
		},
		RunE: flags.run,
	}
	set := command.Flags()
	set.BoolVar(&flags.AcceptPartial, "accept-partial", false, "go on although the StarRocks job has open dead letters")
	set.BoolVar(&flags.abort, "abort", false, "end the pauses of an interrupted seed")
	addBackendsFlag(set, &flags.Backends)
	addPipelineFlag(set, &flags.pipelines)
	set.IntVar(&flags.Parallelism, "parallelism", 2, "how many tablets are copied at once")
	set.DurationVar(&flags.Patience, "timeout", 3*time.Minute, "how long a running pipeline is given to answer, or to get further")
	return command
}

func (f *seedFlags) run(cmd *cobra.Command, args []string) error {
	if f.Parallelism < 1 || f.Parallelism > maxSeedParallelism {
		return fault.Setupf("--parallelism is %d; use 1 to %d", f.Parallelism, maxSeedParallelism)
	} else if err := checkBackends(f.Backends); err != nil {
		return err
	}
	pipeline, err := pipelineToSeed(args[0], args[1], f.pipelines)
	if err != nil {
		return err
	}
	display := newDisplay(cmd)
	env := commandEnvironment(cmd)
	env.RetryLimit = replayRetryLimit
	s, err := pipeline.Seed(cmd.Context(), args[1], env)
	if err != nil {
		return err
	}
	defer s.Close()
	meter, out := display.Meter(newLogger(cmd, slog.LevelInfo), "seeding"), display.Yielding(cmd.OutOrStdout(), cmd.OutOrStdout())
	defer meter.End()
	s.Options = f.Options
	s.Say = func(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }
	s.Show = func(done, total int64) { meter.Show(progress.Count{Done: done, Total: total}) }
	if f.abort {
		return s.Abort(cmd.Context())
	}
	if err = s.Run(cmd.Context()); err != nil && s.Unfinished() {
		return fmt.Errorf("%w\nthe table may still be paused: run the seed again, or add --abort", err)
	}
	return err
}
