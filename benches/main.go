// Command benches fills a Pulsar topic, drains it with each contestant in turn, and reports what that cost.
// docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"sidereal/internal/testbed/demo/rig"
)

type settings struct {
	events, runs int
	workloads    []workload
	floorFlags   []string
	jsonPath     string
}

func main() {
	s, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	rig.Main("benches", func(ctx context.Context) error {
		results, err := run(ctx, s, os.Stderr)
		if err != nil {
			return err
		}
		if err := results.print(os.Stdout); err != nil || s.jsonPath == "" {
			return err
		}
		return results.writeJSON(s.jsonPath)
	})
}

// parseFlags also prints any error to usage.
func parseFlags(args []string, usage io.Writer) (s settings, err error) {
	flags := flag.NewFlagSet("benches", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.IntVar(&s.events, "events", 2_000_000, "events in the bare workload; one of larger events has fewer")
	flags.IntVar(&s.runs, "runs", 3, "runs of each contestant on each workload")
	flags.StringVar(&s.jsonPath, "json", "", "also write the results, with every run, to this `file`")
	names := flags.String("workloads", workloadNames(), "the workloads, separated by commas")
	floorFlags := flags.String("floor-flags", "", "other settings for the floor, as in '-queue 1000 -procs 2'")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.floorFlags = strings.Fields(*floorFlags)
	s.workloads, err = chooseWorkloads(*names)
	if s.events < 1 || s.runs < 1 || flags.NArg() > 0 {
		err = errors.New("benches takes only flags, with -events and -runs of 1 or more")
	}
	if err != nil {
		fmt.Fprintln(usage, err)
	}
	return s, err
}
