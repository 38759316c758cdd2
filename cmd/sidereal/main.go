// Sidereal keeps StarRocks tables and an Iceberg lake in step with CDC changelog topics in Pulsar.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sidereal/internal/fault"
	"sidereal/internal/monitor"
	"sidereal/internal/secret"
	"sidereal/internal/version"
)

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// exitError ends a command with a status of its own.
type exitError struct {
	status int
	error
}

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, restoreSignals) // a second signal ends the process at once
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sidereal",
		Short: "Load CDC changelogs from Pulsar into StarRocks and Iceberg, exactly once",
		Example: `  sidereal init localhost
  sidereal check pipeline.yaml
  sidereal run pipeline.yaml`,
		Version:       version.This().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	lake := &cobra.Command{
		Use: "lake", Short: "Look into the lake", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	lake.AddCommand(newLakeScanCommand(), newLakeSegmentsCommand())
	lake.AddCommand(newLakeCompactCommand(), newLakeSeedCommand())
	lake.AddCommand(newLakeTablesCommand(), newLakeSnapshotsCommand())
	root.AddCommand(newControlCommands()...)
	root.AddCommand(newReplayCommand(), newVerifyCommand())
	root.AddCommand(newInitCommand(), newCheckCommand())
	root.AddCommand(newRunCommand(), newDecodeCommand(), newDLQCommand(), lake)
	root.AddCommand(newVersionCommand())
	root.AddCommand(newStatusCommand(monitor.DefaultAddresses()))
	root.SetVersionTemplate("{{.Version}}\n")
	addRedactFlag(root)
	addCompletion(root)
	shareExamples(root)
	return root
}

// execute runs the command line, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	// Cobra's own errors are all about usage. Only its checks of flags would come after this hook.
	parsed := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.As(err, new(loggedError)) {
		fmt.Fprintln(root.ErrOrStderr(), "sidereal:", secret.Scrub(err.Error()))
	}
	if !parsed {
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", command.CommandPath())
	}
	if own, has := errors.AsType[exitError](err); has {
		return own.status
	} else if !parsed || fault.IsSetup(err) {
		return exitUsage
	}
	return exitFailed
}

// atLeastOne is a cobra.PositionalArgs that says what is missing.
func atLeastOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name %s", what)
		}
		return nil
	}
}
