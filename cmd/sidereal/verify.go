package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidereal/internal/config"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/memory"
	"sidereal/internal/plan"
	"sidereal/internal/progress"
	"sidereal/internal/secret"
	"sidereal/internal/verify"
)

const (
	// The exit statuses of verify, beside 0 and exitUsage.
	exitDifferent    = 1
	exitInconclusive = 3
	// verifyRetryLimit has a verification sit out about half a minute of an outage.
	verifyRetryLimit = 8
	maxListed        = 100_000
)

type verifyFlags struct {
	verify.Options
	against, memory string
	lag             time.Duration
	pipelines       []string
	json            bool
	// Under verify.OtherTable, either database and perhaps table are set, or others.
	database, table string
	others          []*plan.Pipeline
}

func newVerifyCommand() *cobra.Command {
	var flags verifyFlags
	command := &cobra.Command{
		Use:   "verify [flags] FILE [TABLE...]",
		Short: "Compare StarRocks tables with the lake, the topic or other tables, while the pipeline runs",
		Long: `Compare the pipeline's StarRocks tables, or the named ones, with a reference by key and value, and print
the rows that are missing, extra or different. Changes in flight raise no alarm.

The reference is each table's mirror in the lake, or without one, the topic folded by key. --against chooses:
  mirror, topic, source        the last is for a pipeline that reads files or a table
  starrocks:DATABASE[.TABLE]   other tables of the cluster; --subscription or --lag says how far they are loaded
  another pipeline's FILE      its StarRocks tables

Exit status: 0 equal or repaired, 1 a difference, 2 bad usage, 3 some rows could not be compared.`,
		Example: `  sidereal verify pipeline.yaml
  sidereal verify pipeline.yaml orders --against topic --repair
  sidereal verify shadow.sql --against starrocks:shop --subscription flink`,
		Args: atLeastOne("a pipeline file, as in: sidereal verify pipeline.yaml"),
		RunE: flags.run,
	}
	set := command.Flags()
	set.StringVar(&flags.against, "against", verify.Either, "the `REFERENCE`: auto, mirror, topic, source, starrocks:DATABASE[.TABLE], or a pipeline's file")
	set.StringVar(&flags.Subscription, "subscription", "", "the `NAME` of the subscription of a writer that is not sidereal, such as Flink")
	set.DurationVar(&flags.lag, "lag", 0, "the most by which such a writer lags behind its subscription (default 5s), or without one behind the topic")
	set.StringSliceVar(&flags.Ignore, "ignore", nil, "do not compare the `COLUMNS` of these names")
	set.IntVar(&flags.Limit, "limit", 20, "how many of a table's differences are listed; all are counted")
	set.BoolVar(&flags.json, "json", false, "print one JSON object")
	set.DurationVar(&flags.Wait, "wait", time.Minute, "how long to wait for changes in flight before their rows are looked at again")
	set.BoolVar(&flags.Repair, "repair", false, "mend the StarRocks tables, but for the rows that have changed since they were compared")
	set.BoolVar(&flags.AssumeWhole, "assume-whole", false, "take the reference to have every row, although that is not proved")
	set.DurationVar(&flags.Patience, "timeout", 3*time.Minute, "how long a running pipeline is given to answer a repair")
	set.StringVar(&flags.memory, "memory", "256MiB", "the memory budget of the process")
	set.StringVar(&flags.TempDir, "temp-dir", "", "the `FOLDER` in which the rows are sorted (default $TMPDIR, or else /var/tmp)")
	addBackendsFlag(set, &flags.Backends)
	addPipelineFlag(set, &flags.pipelines)
	return command
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	display := newDisplay(cmd)
	f.Meter = func(doing string) *progress.Meter { return display.Meter(newLogger(cmd, slog.LevelInfo), doing) }
	env := plan.Environment{Options: job.Options{RetryLimit: verifyRetryLimit, ShutdownTimeout: 30 * time.Second}, Logger: newLogger(cmd, slog.LevelWarn)}
	if err := f.check(cmd, &env); err != nil {
		return err
	}
	all, err := loadOneFile(args[0], nil)
	if err != nil {
		return err
	}
	chosen, tables, err := f.choose(args[0], args[1:])
	if err != nil {
		return err
	}
	results := []*verify.Result{}
	for i, p := range chosen {
		others := where(all, func(other *plan.Pipeline) bool { return other.Name != p.Name })
		var found []*verify.Result
		found, err = f.verify(cmd.Context(), p, others, tables[i], env)
		for _, result := range found {
			if results = append(results, result); !f.json && (err == nil || result.Found() > 0) {
				result.Print(cmd.OutOrStdout())
			}
		}
		if err != nil {
			break
		}
	}
	return f.conclude(cmd, results, err)
}

func (f *verifyFlags) check(cmd *cobra.Command, env *plan.Environment) error {
	budget, err := config.ParseSize(f.memory)
	if err == nil {
		env.Share, err = memory.Divide(budget, 1)
	}
	switch {
	case err != nil:
		return fault.Setupf("--memory: %w", err)
	case f.Limit < 0 || f.Limit > maxListed:
		return fault.Setupf("--limit is %d; use 0 to %d", f.Limit, maxListed)
	case f.lag < 0 || f.Wait < 0:
		return fault.Setupf("--lag and --wait cannot be negative; give a time such as 30s")
	case cmd.Flags().Changed("lag"):
		f.Lag = &f.lag
	}
	if err := checkBackends(f.Backends); err != nil {
		return err
	}
	f.Memory, f.TempDir = env.BatchBytes*2/3, cmp.Or(f.TempDir, os.Getenv("TMPDIR"), "/var/tmp")
	env.BatchBytes /= 3 // for a source's own reading ahead
	f.Say = func(format string, args ...any) {
		fmt.Fprintln(cmd.ErrOrStderr(), secret.Scrub(fmt.Sprintf(format, args...)))
	}
	return f.checkAgainst()
}

func (f *verifyFlags) checkAgainst() (err error) {
	kind, place, _ := strings.Cut(f.against, ":")
	switch f.Against = verify.OtherTable; strings.ToLower(kind) {
	case verify.Either, verify.Mirror, verify.Source:
		f.Against = strings.ToLower(kind)
	case "topic":
		f.Against = verify.Source
	case "starrocks":
		if f.database, f.table, _ = strings.Cut(place, "."); f.database != "" {
			return nil
		}
	default:
		if _, err := os.Stat(f.against); err == nil {
			f.others, err = loadOneFile(f.against, nil)
			return err
		}
	}
	if f.Against == verify.OtherTable || place != "" {
		return fault.Setupf("--against is %q; use auto, mirror, topic, source, starrocks:DATABASE, starrocks:DATABASE.TABLE, or the file of a pipeline", f.against)
	}
	return nil
}

// choose returns the pipelines to verify, each with those of the named tables that are its own.
func (f *verifyFlags) choose(path string, named []string) (chosen []*plan.Pipeline, tables [][]string, err error) {
	pipelines, err := loadOneFile(path, f.pipelines)
	if err != nil {
		return nil, nil, err
	} else if pipelines = where(pipelines, func(p *plan.Pipeline) bool { return p.StarRocks != nil }); len(pipelines) == 0 {
		return nil, nil, fault.Setupf("%s has no StarRocks sink, and so no table to verify", path)
	}
	left := slices.Clone(named)
	for _, p := range pipelines {
		isOwn := func(table string) bool { return len(pipelines) == 1 || p.Tables.MayFill(table) }
		own := slices.DeleteFunc(slices.Clone(left), func(table string) bool { return !isOwn(table) })
		if left = slices.DeleteFunc(left, isOwn); len(own) > 0 || len(named) == 0 {
			chosen, tables = append(chosen, p), append(tables, own)
		}
	}
	if len(left) > 0 {
		return nil, nil, fault.Setupf("no pipeline of %s loads a StarRocks table %s; name the table as StarRocks does", path, strings.Join(left, " or "))
	}
	return chosen, tables, nil
}

func (f *verifyFlags) verify(ctx context.Context, p *plan.Pipeline, others []*plan.Pipeline, tables []string, env plan.Environment) ([]*verify.Result, error) {
	var scratch string
	if p.Pulsar == nil {
		var err error
		if scratch, err = os.MkdirTemp(f.TempDir, "sidereal-verify-"); err != nil {
			return nil, fault.Setupf("%w; name a folder that can be written as --temp-dir", err)
		}
		defer os.RemoveAll(scratch)
	}
	v, err := p.Verifier(ctx, others, f.Options, scratch, env)
	if err != nil {
		return nil, err
	}
	defer v.Close()
	if f.database != "" {
		v.Other = &verify.Other{Cluster: v.Cluster, Table: f.table}
		v.Other.Cluster.Database = f.database
	} else if f.others != nil {
		if len(tables) == 0 && len(f.others) > 1 {
			tables = v.Declared
		}
		fitting := where(f.others, func(other *plan.Pipeline) bool {
			return other.StarRocks != nil && (len(f.others) == 1 || !slices.ContainsFunc(tables, func(table string) bool { return !other.Tables.MayFill(table) }))
		})
		if len(fitting) != 1 {
			return nil, fault.Setupf("%d pipelines of %s load such StarRocks tables as %s does; name a table that one of them loads", len(fitting), f.against, p.Name)
		} else if v.Other, err = fitting[0].AsReference(ctx, env); err != nil {
			return nil, err
		}
	}
	return v.Run(ctx, tables)
}

// conclude lets nothing but equal tables end in the status 0.
func (f *verifyFlags) conclude(cmd *cobra.Command, results []*verify.Result, failure error) error {
	named := func(statuses ...string) (tables []string) {
		for _, result := range results {
			if slices.Contains(statuses, result.Status) {
				tables = append(tables, result.Table)
			}
		}
		return tables
	}
	report := struct {
		Status string           `json:"status"`
		Error  string           `json:"error,omitempty"`
		Tables []*verify.Result `json:"tables"`
	}{Status: verify.Equal, Tables: results}
	for _, status := range []string{verify.Repaired, verify.Incomplete, verify.Failed, verify.Different} {
		if len(named(status)) > 0 {
			report.Status = status
		}
	}
	if failure != nil {
		report.Status, report.Error = verify.Failed, secret.Scrub(failure.Error())
	}
	if f.json {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetEscapeHTML(false)
		failure = errors.Join(failure, encoder.Encode(report))
	}
	switch {
	case fault.IsSetup(failure):
		return failure
	case failure != nil:
		return exitError{exitInconclusive, fmt.Errorf("cannot compare: %w", failure)}
	case report.Status == verify.Different:
		return exitError{exitDifferent, fmt.Errorf("differences in %s", job.Listed(named(verify.Different)))}
	case report.Status == verify.Failed || report.Status == verify.Incomplete:
		return exitError{exitInconclusive, fmt.Errorf("not every row could be compared in %s", job.Listed(named(verify.Failed, verify.Incomplete)))}
	}
	return nil
}
