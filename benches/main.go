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
	"strconv"
	"strings"

	"sidereal/internal/testbed/demo/rig"
)

type settings struct {
	events, runs int
	workloads    []workload
	floorFlags   []string
	jsonPath     string
	// These are for the updates workload, which has no keys if it is left out.
	keys    []int
	updates int
	memory  string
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
	flags.IntVar(&s.updates, "updates", 5_000_000, "updates in each run of the updates workload, but no more than its keys")
	flags.StringVar(&s.memory, "memory", "960MiB", "the daemon's --memory in the updates workload")
	keys := flags.String("keys", fmt.Sprint(mirrorKeys/10, ",", mirrorKeys), "the sizes of the table in the updates workload, separated by commas")
	names := flags.String("workloads", workloadNames(), "the workloads, separated by commas")
	floorFlags := flags.String("floor-flags", "", "other settings for the floor, as in '-queue 1000 -procs 2'")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.floorFlags = strings.Fields(*floorFlags)
	var withUpdates bool
	if s.workloads, withUpdates, err = chooseWorkloads(*names); withUpdates {
		s.keys, err = parseKeys(*keys)
	}
	if s.events < 1 || s.runs < 1 || s.updates < 2 || flags.NArg() > 0 {
		err = errors.New("benches takes only flags, with -events and -runs of 1 or more, and -updates of 2 or more")
	}
	if err != nil {
		fmt.Fprintln(usage, err)
	}
	return s, err
}

func parseKeys(list string) (counts []int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		count, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || count < 2 {
			return nil, fmt.Errorf("-keys takes numbers of 2 or more, and not %q", item)
		}
		counts = append(counts, count)
	}
	return counts, nil
}
