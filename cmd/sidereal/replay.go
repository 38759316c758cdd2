package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/memory"
	"sidereal/internal/plan"
	"sidereal/internal/replay"
)

// replayRetryLimit has a replay sit out some minutes of an outage.
const replayRetryLimit = 20

type replayFlags struct {
	replay.Options
	abort     bool
	memory    string
	pipelines []string
}

func newReplayCommand() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:   "replay [flags] FILE TABLE",
		Short: "Rebuild a StarRocks table from the lake, while the pipeline runs",
		Long: `Load a new table from the lake and then from Pulsar, and swap it in once it has caught up.
The pipeline goes on from there. The old table, if there is one, is kept under another name.

It refuses unless the lake and Pulsar hold the table's whole history. A replay that was
interrupted goes on when it is run again; until then or --abort, Pulsar keeps messages for it.`,
		Example: `  sidereal replay pipeline.yaml orders
  sidereal replay pipeline.yaml orders --from changelog --recreate
  sidereal replay pipeline.yaml orders --abort`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("name a pipeline file and a table, as in: sidereal replay pipeline.yaml orders")
			}
			return nil
		},
		RunE: flags.run,
	}
	set := command.Flags()
	set.StringVar(&flags.From, "from", replay.FromEither, "mirror, which is faster, changelog, or auto for the mirror if it will do")
	set.BoolVar(&flags.AcceptPartial, "accept-partial", false, "go on although a part of the table's history may be missing")
	set.BoolVar(&flags.Recreate, "recreate", false, "define the new table by the config, and not like the old one")
	addPipelineFlag(set, &flags.pipelines)
	set.BoolVar(&flags.abort, "abort", false, "give up an interrupted replay")
	set.StringVar(&flags.memory, "memory", "256MiB", "the memory budget of the process")
	set.DurationVar(&flags.Patience, "timeout", 3*time.Minute, "how long a running pipeline is given to answer")
	return command
}

func (f *replayFlags) run(cmd *cobra.Command, args []string) error {
	if f.From = strings.ToLower(f.From); !slices.Contains([]string{replay.FromEither, replay.FromMirror, replay.FromChangelog}, f.From) {
		return fault.Setupf("--from is %q; use auto, mirror or changelog", f.From)
	}
	env := plan.Environment{Options: job.Options{RetryLimit: replayRetryLimit, ShutdownTimeout: 30 * time.Second}, Logger: newLogger(cmd, slog.LevelWarn)}
	budget, err := config.ParseSize(f.memory)
	if err == nil {
		env.Share, err = memory.Divide(budget, 1)
	}
	if err != nil {
		return fault.Setupf("--memory: %w", err)
	}
	pipeline, err := pipelineToReplay(args[0], args[1], f.pipelines)
	if err != nil {
		return err
	}
	r, err := pipeline.Replay(cmd.Context(), args[1], env)
	if err != nil {
		return err
	}
	defer r.Close()
	r.Options = f.Options
	r.Say = func(format string, args ...any) { fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...) }
	if f.abort {
		return r.Abort(cmd.Context())
	}
	if err = r.Run(cmd.Context()); err != nil && r.Started() {
		return fmt.Errorf("%w\nthe replay is unfinished, and Pulsar keeps messages for it: run it again to go on, or add --abort", err)
	}
	return err
}
