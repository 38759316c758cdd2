package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sidereal/internal/check"
	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/plan"
	"sidereal/internal/survey"
)

// pipelinesAtOnce bounds the samples that are held together.
const pipelinesAtOnce = 8

type checkFlags struct {
	check.Options
	json bool
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check [flags] FILE...",
		Short: "Find all that would keep pipelines from running, and show their DDL",
		Long: `Validate pipelines, connect to their servers, decode a sample of their messages,
and print their plans, each problem with its fix, and the DDL that run would issue.
Nothing is written, so it is safe beside a running job. For a folder of Flink SQL or
SeaTunnel jobs, it ends with which of them run unchanged, and why the others do not.

The status is 2 after an error, 1 if a server is only unreachable, and else 0.`,
		Example: `  sidereal check pipeline.yaml
  sidereal check --offline flink-jobs/`,
		Args: atLeastOne("a pipeline file, as in: sidereal check pipeline.yaml"),
		RunE: flags.run,
	}
	set := command.Flags()
	set.BoolVar(&flags.Offline, "offline", false, "check the config alone, and connect to nothing")
	set.BoolVar(&flags.json, "json", false, "print one JSON object")
	addTimeoutFlag(command, &flags.Patience)
	return command
}

func addTimeoutFlag(command *cobra.Command, patience *time.Duration) {
	command.Flags().DurationVar(patience, "timeout", 5*time.Second, "how long a server may take to answer; all topics together get three times as long")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *patience <= 0 || *patience > time.Hour {
			return fault.Setupf("--timeout is %s; give up to an hour, as in 5s", *patience)
		}
		return nil
	}
}

func (f *checkFlags) run(cmd *cobra.Command, paths []string) error {
	files := config.LoadEach(paths...)
	var pipelines []*plan.Pipeline
	var configErr error
	for _, file := range files {
		pipelines, configErr = append(pipelines, file.Pipelines...), errors.Join(configErr, file.Err)
	}
	// The verdicts are for a team that asks which of its Flink or SeaTunnel jobs it can move.
	isSurvey := (len(files) > 1 || files[0].Path != paths[0]) && slices.ContainsFunc(files, func(file config.File) bool { return config.IsJobFile(file.Path) })
	if configErr != nil && f.Offline && !f.json && !isSurvey {
		return fault.Setup(configErr)
	}
	checked := make(check.Results, len(pipelines))
	var checks errgroup.Group
	checks.SetLimit(pipelinesAtOnce)
	for i, pipeline := range pipelines {
		checks.Go(func() error { checked[i] = check.Pipeline(cmd.Context(), pipeline, f.Options); return nil })
	}
	_ = checks.Wait()
	if cmd.Context().Err() != nil {
		return errors.New("interrupted")
	}
	var verdicts check.Verdicts
	rest := checked
	for _, file := range files {
		verdicts, rest = append(verdicts, check.VerdictOn(file.Path, file.Err, rest[:len(file.Pipelines)])), rest[len(file.Pipelines):]
	}
	if configErr != nil {
		checked = append(checked, check.ConfigProblems("configuration", configErr))
	}
	if !isSurvey && !f.json {
		verdicts = nil
	}
	return f.conclude(cmd, checked, verdicts)
}

func (f *checkFlags) conclude(cmd *cobra.Command, results check.Results, verdicts check.Verdicts) error {
	write := results.WriteText
	if f.json {
		write = results.WriteJSON
	}
	switch err := write(cmd.OutOrStdout(), verdicts); {
	case err != nil:
		return err
	case results.Count(survey.Error) > 0:
		return fault.Setup(errors.New(results.Summary()))
	case results.Count(survey.Unreachable) > 0:
		return errors.New(results.Summary())
	case !f.json:
		fmt.Fprintln(cmd.OutOrStdout(), results.Summary())
	}
	return nil
}
