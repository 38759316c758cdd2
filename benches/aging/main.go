// Command aging commits to a changelog and to a mirror thousands of times, with the default upkeep, and compares their
// commits and scans with those of fresh tables of the same rows. docs/upkeep.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

const (
	// The rounds are spread over the commits that follow the aging, to meet upkeep at any point of its cycles.
	rounds, commitsPerRound = 10, 50
	// freshCommits are timed on each fresh table, which is still fresh after them.
	freshCommits = 10
	scansEach    = 3
)

type settings struct {
	commits, rows, keys int
	folder, only        string
	noUpkeep, cpu       bool
}

func main() {
	var s settings
	flag.IntVar(&s.commits, "commits", 5000, "commits before the measurements")
	flag.IntVar(&s.rows, "rows", 100, "updates per commit")
	flag.IntVar(&s.keys, "keys", 100_000, "rows of the source table")
	flag.StringVar(&s.folder, "dir", "", "where the lakes are made (default the temporary folder)")
	flag.BoolVar(&s.noUpkeep, "no-upkeep", false, "show what happens without upkeep")
	flag.StringVar(&s.only, "only", "", "changelog or mirror (default both)")
	flag.BoolVar(&s.cpu, "cpu", false, "count the process's CPU time, which a busy machine bends less than the clock's")
	flag.Parse()
	rig.Main("aging", func(ctx context.Context) error { return run(ctx, s) })
}

func run(ctx context.Context, s settings) error {
	if s.commits < 0 || s.rows < 1 || s.keys < 1 {
		return errors.New("-rows and -keys must be positive, and -commits not negative")
	}
	kinds := map[string][]string{"": {changelog, mirror}, changelog: {changelog}, mirror: {mirror}}[s.only]
	if kinds == nil {
		return errors.New("-only must be changelog or mirror")
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(out, "Table\tCommit, fresh, ms\tAged\tRatio\tScan, fresh, ms\tAged\tRatio\tWorst round\t")
	for _, kind := range kinds {
		fmt.Fprintln(os.Stderr, "Aging the", kind)
		fresh, aged, err := compare(ctx, s, kind)
		if err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
		var ratios []float64
		for i := range aged.scans {
			ratios = append(ratios, float64(aged.scans[i])/float64(fresh.scans[i]))
		}
		fmt.Fprintf(out, "%s\t%.1f\t%.1f\t%.2f\t%.1f\t%.1f\t%.2f\t%.2f\t\n", kind,
			meanMs(fresh.commits), meanMs(aged.commits), meanMs(aged.commits)/meanMs(fresh.commits),
			meanMs(fresh.scans), meanMs(aged.scans), meanMs(aged.scans)/meanMs(fresh.scans), slices.Max(ratios))
	}
	return out.Flush()
}

// times has every commit's, and the best scan's of each round.
type times struct{ commits, scans []time.Duration }

func compare(ctx context.Context, s settings, kind string) (fresh, aged times, err error) {
	old, err := newLake(ctx, s, kind, !s.noUpkeep)
	if err != nil {
		return fresh, aged, err
	}
	defer func() { err = errors.Join(err, old.close()) }()
	if err := old.load(ctx, firstRows(s.keys)); err != nil {
		return fresh, aged, err
	} else if _, err := old.update(ctx, s.commits); err != nil {
		return fresh, aged, err
	}
	for range rounds {
		commits, err := old.update(ctx, commitsPerRound)
		if aged.commits = append(aged.commits, commits...); err != nil {
			return fresh, aged, err
		} else if err := round(ctx, s, old, &fresh, &aged); err != nil {
			return fresh, aged, err
		}
	}
	return fresh, aged, nil
}

// round writes a fresh table of an aged one's rows, scans the two in turn, and commits to the fresh one.
func round(ctx context.Context, s settings, old *lake, fresh, aged *times) (err error) {
	young, err := newLake(ctx, s, old.kind, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, young.close()) }()
	if err := young.load(ctx, old.model); err != nil {
		return err
	}
	scans := map[*lake][]time.Duration{}
	for range scansEach {
		for _, l := range []*lake{old, young} {
			took, err := l.scan(ctx)
			if scans[l] = append(scans[l], took); err != nil {
				return err
			}
		}
	}
	aged.scans, fresh.scans = append(aged.scans, slices.Min(scans[old])), append(fresh.scans, slices.Min(scans[young]))
	commits, err := young.update(ctx, freshCommits)
	fresh.commits = append(fresh.commits, commits...)
	return err
}

var started = time.Now()

// now returns the time that has passed, or been used.
func (s settings) now() time.Duration {
	var usage syscall.Rusage
	if s.cpu && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return time.Since(started)
}

func meanMs(times []time.Duration) float64 {
	var sum time.Duration
	for _, t := range times {
		sum += t
	}
	return sum.Seconds() * 1000 / float64(len(times))
}
