package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/plan"
)

type dlqFlags struct {
	sink                      string
	pipelines                 []string
	json, payload, all, force bool
	timeout                   time.Duration
}

func newDLQCommand() *cobra.Command {
	var flags dlqFlags
	dlq := &cobra.Command{
		Use: "dlq", Short: "List, show, retry and discard dead letters", Args: cobra.NoArgs,
		Long: `With "on_error: dead-letter", bad messages are set aside as dead letters. Each sink
has its own. These commands take the pipeline's file, and work whether or not it runs.`,
		Example: `  sidereal dlq list pipeline.yaml
  sidereal dlq show pipeline.yaml 5f0c1d9a7e
  sidereal dlq retry pipeline.yaml --all
  sidereal dlq discard pipeline.yaml 5f0c1d9a7e`,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	dlq.PersistentFlags().StringVar(&flags.sink, "sink", "", "only the letters of this sink: "+sinkChoice)
	addPipelineFlag(dlq.PersistentFlags(), &flags.pipelines)

	list := &cobra.Command{
		Use: "list [flags] FILE", Short: "List the open dead letters",
		Args: fileAndIDs(func(ids int) bool { return ids == 0 }, "list pipeline.yaml"), RunE: flags.withLetters(flags.list),
	}
	list.Flags().BoolVar(&flags.json, "json", false, "print a JSON object per letter")

	show := &cobra.Command{
		Use: "show [flags] FILE ID", Short: "Show a dead letter with its message",
		Args: fileAndIDs(func(ids int) bool { return ids == 1 }, "show pipeline.yaml ID"), RunE: flags.withLetters(flags.show),
	}
	show.Flags().BoolVar(&flags.payload, "payload", false, "print only the bad message's bytes, as they were")

	retry := flags.orderCommand(job.Retry, "Load dead letters, once their cause is mended")
	retry.Long = `Load dead letters, once their cause is mended. If the pipeline is running, that
process does it, by the config that it has loaded. A change is never loaded over
a newer one; a letter that is wholly superseded is just closed.

The status is 1 if a letter stays open.`
	retry.Flags().BoolVar(&flags.force, "force", false, "also load changes whose key is unknown, which may overwrite newer ones")
	dlq.AddCommand(list, show, retry, flags.orderCommand(job.Discard, "Give up dead letters for good"))
	return dlq
}

func (f *dlqFlags) orderCommand(action job.Action, short string) *cobra.Command {
	command := &cobra.Command{
		Use: string(action) + " [flags] FILE (ID... | --all)", Short: short,
		Args: fileAndIDs(func(ids int) bool { return ids > 0 != f.all }, fmt.Sprintf("%s pipeline.yaml ID, or with --all in place of ids", action)),
		RunE: f.withLetters(func(cmd *cobra.Command, found []jobLetters) error { return f.order(cmd, action, found) }),
	}
	command.Flags().BoolVar(&f.all, "all", false, "every open letter")
	command.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long a running pipeline is given for each letter")
	return command
}

func fileAndIDs(fits func(ids int) bool, example string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || !fits(len(args)-1) {
			return fmt.Errorf("write it as in: sidereal dlq %s", example)
		}
		return nil
	}
}

// jobLetters are those of a job's letters that the command line names.
type jobLetters struct {
	job     *job.Job
	letters []*job.Letter
}

// withLetters makes a command of a function that works on the letters named, or on all if none is.
func (f *dlqFlags) withLetters(work func(*cobra.Command, []jobLetters) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		jobs, err := f.jobs(cmd, args[0])
		if err != nil {
			return err
		}
		defer closeJobs(jobs)
		found, err := findLetters(cmd.Context(), jobs, args[1:])
		if err != nil {
			return err
		}
		return work(cmd, found)
	}
}

func (f *dlqFlags) jobs(cmd *cobra.Command, path string) (jobs []*job.Job, err error) {
	if f.sink != "" && !slices.Contains(plan.SinkKinds, f.sink) {
		return nil, fault.Setupf("--sink is %q; use %s", f.sink, sinkChoice)
	}
	pipelines, err := loadPipelines(path, f.pipelines)
	if err != nil {
		return nil, err
	}
	for _, pipeline := range pipelines {
		if f.sink != "" {
			pipeline = pipeline.Only(f.sink)
		}
		more, err := pipeline.Jobs(cmd.Context(), commandEnvironment(cmd))
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, more...)
	}
	if len(jobs) == 0 {
		return nil, fault.Setupf("%s has no %s sink", path, f.sink)
	}
	return jobs, nil
}

func findLetters(ctx context.Context, jobs []*job.Job, ids []string) (found []jobLetters, err error) {
	missing := slices.Clone(ids)
	for _, j := range jobs {
		letters, err := j.Letters(ctx)
		if err != nil {
			return nil, err
		}
		letters = slices.DeleteFunc(letters, func(l *job.Letter) bool { return len(ids) > 0 && !slices.Contains(ids, l.ID) })
		for _, letter := range letters {
			missing = slices.DeleteFunc(missing, func(id string) bool { return id == letter.ID })
		}
		if len(letters) > 0 {
			found = append(found, jobLetters{j, letters})
		}
	}
	if len(missing) > 0 {
		return nil, fault.Setupf("no open dead letter has the id %s; `sidereal dlq list` shows those that are open", strings.Join(missing, " or "))
	}
	return found, nil
}

const noLetters = "There is no open dead letter."

// order goes on with the next job if one cannot be served.
func (f *dlqFlags) order(cmd *cobra.Command, action job.Action, found []jobLetters) (err error) {
	if len(found) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), noLetters)
	}
	open, hint := 0, ""
	for _, of := range found {
		order := job.Order{Wish: job.Wish{Action: action, Force: f.force}, Patience: f.timeout, Report: func(answer *job.Answer, _ cdc.Shard, remote bool) {
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s: %s\n", answer.Letter, of.job.Name, printable(answer.Text))
			if !answer.Closed {
				if open++; remote && action == job.Retry {
					hint = "; if you have changed the config, reload the running pipeline first"
				}
			}
		}}
		for _, letter := range of.letters {
			order.Letters = append(order.Letters, letter.ID)
		}
		err = errors.Join(err, of.job.Submit(cmd.Context(), order))
	}
	if open > 0 {
		err = errors.Join(err, fmt.Errorf("letters that stay open: %d%s", open, hint))
	}
	return err
}
