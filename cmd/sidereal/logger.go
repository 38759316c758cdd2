package main

import (
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"sidereal/internal/fault"
	"sidereal/internal/progress"
	"sidereal/internal/secret"
)

// newLogger returns a command's logger: text without secrets on standard error, from a level on.
func newLogger(cmd *cobra.Command, level slog.Level) *slog.Logger {
	return slog.New(secret.Handler(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})))
}

// newDisplay returns the bar on standard error, or nil if that is no terminal. It gives way to the loggers that are made from now on.
func newDisplay(cmd *cobra.Command) *progress.Display {
	stderr := cmd.ErrOrStderr()
	display := progress.New(stderr)
	cmd.SetErr(display.Yielding(stderr, stderr))
	return display
}

// logFlags are the operator's choices for the log.
type logFlags struct{ level, format string }

func (f logFlags) logger(cmd *cobra.Command) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.level)); err != nil {
		return nil, fault.Setupf("--log-level is %q; use debug, info, warn or error", f.level)
	}
	switch strings.ToLower(f.format) {
	case "text":
		return newLogger(cmd, level), nil
	case "json":
		return slog.New(secret.Handler(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))), nil
	}
	return nil, fault.Setupf("--log-format is %q; use text or json", f.format)
}

// loggedError is a command's error that needs no printing, since the log has it.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

// conclude keeps a log in JSON so to its last line, by making a record of the error that ends the command.
func (f logFlags) conclude(logger *slog.Logger, err error) error {
	if err == nil || !strings.EqualFold(f.format, "json") {
		return err
	}
	logger.Error("exiting", "error", err)
	return loggedError{err}
}
