// Command copy has sidereal copy a StarRocks table of 12 columns to another cluster, at one size and at ten times
// that, and reports what its process cost. docs/benchmarks.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/standin"
)

const (
	// The table has as many tablets at both sizes, so that they grow tenfold too.
	backends, tablets = 3, 12
	// checkedRows bounds the untimed run, whose rows are all held in memory.
	checkedRows = 100_000

	targetRowsPerCPUSecond = 500_000
	// flatGrowth is by how much the peak of memory may rise at ten times the size.
	flatGrowth = 1.1
	mebibyte   = 1 << 20
)

type settings struct {
	rows   int64
	runs   int
	memory string
}

func main() {
	var s settings
	flag.Int64Var(&s.rows, "rows", 2_000_000, "rows of the smaller table")
	flag.IntVar(&s.runs, "runs", 3, "runs at each size")
	flag.StringVar(&s.memory, "memory", "256MiB", "sidereal's --memory")
	if flag.Parse(); s.rows < 1 || s.runs < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "copy takes only flags, with -rows and -runs of 1 or more")
		os.Exit(2)
	}
	rig.Main("copy", func(ctx context.Context) error { return run(ctx, s, os.Stdout) })
}

type bench struct {
	*rig.Rig
	settings
	copies int
}

func run(ctx context.Context, s settings, out io.Writer) (err error) {
	folder, err := os.MkdirTemp("", "sidereal-copy-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	b := &bench{Rig: &rig.Rig{Servers: &testbed.Servers{}, Folder: folder}, settings: s} // it needs neither Pulsar nor S3
	fmt.Fprintln(os.Stderr, "Building")
	if err := errors.Join(b.BuildProgram("meter"), b.Build(ctx)); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Checking every value of %d rows, untimed\n", min(s.rows, checkedRows))
	if _, err := b.copyTable(ctx, min(s.rows, checkedRows), true); err != nil {
		return err
	}
	sizes := []size{{rows: s.rows}, {rows: 10 * s.rows}}
	for round := range s.runs {
		for i, size := range sizes {
			cost, err := b.copyTable(ctx, size.rows, false)
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "%d rows, run %d of %d: %.2f s, %.2f CPU-s, %d MiB\n", size.rows, round+1, s.runs, cost.WallSeconds, cost.CPUSeconds, cost.PeakRSSBytes/mebibyte)
			sizes[i].costs = append(size.costs, cost)
		}
	}
	return report(out, sizes[0], sizes[1])
}

// copyTable checks that as many rows have arrived as the source has, and if it keeps them, also their values.
func (b *bench) copyTable(ctx context.Context, rows int64, keep bool) (cost rig.Usage, err error) {
	source, err := standin.Start(standin.Options{BEs: backends})
	if err != nil {
		return cost, err
	}
	defer source.Close()
	target, err := standin.Start(standin.Options{DiscardRows: !keep})
	if err != nil {
		return cost, err
	}
	defer target.Close()
	b.copies++
	path := filepath.Join(b.Folder, fmt.Sprintf("copy%d.yaml", b.copies))
	config := fmt.Sprintf("source: {starrocks: {load_url: %q, query_url: %q, database: %s, table: %s}}\nsinks: {starrocks: {load_url: %q, query_url: %q, database: %[3]s}}\n",
		source.LoadURLs()[0], source.QueryAddr(), rig.Database, rig.Table, target.LoadURLs()[0], target.QueryAddr())
	if err := errors.Join(source.Exec("CREATE DATABASE "+rig.Database), source.Generate(rig.Database, rig.Table, standin.Generated{Rows: rows, Buckets: tablets}),
		os.WriteFile(path, []byte(config), 0o600)); err != nil {
		return cost, err
	}
	if cost, err = b.Measure(ctx, nil, b.Binary(), "run", "--memory", b.memory, "--listen", "off", path); err != nil {
		return cost, err
	} else if loaded := target.LoadedRows(rig.Database, rig.Table); loaded != rows {
		return cost, fmt.Errorf("%d of %d rows have arrived", loaded, rows)
	} else if keep {
		err = checkValues(target, rows)
	}
	return cost, err
}

func checkValues(target *standin.Server, rows int64) error {
	stored, err := target.Rows(rig.Database, rig.Table)
	if err != nil {
		return err
	}
	var want, got []rig.Row
	for id := range rows {
		want = append(want, withoutNulls(standin.GeneratedRow(id)))
	}
	for _, values := range stored {
		got = append(got, withoutNulls(values))
	}
	return rig.Compare(want, got, "id")
}

func withoutNulls(values map[string]*string) rig.Row {
	row := rig.Row{}
	for column, value := range values {
		if value != nil {
			row[column] = *value
		}
	}
	return row
}

// size is the runs on one table.
type size struct {
	rows  int64
	costs []rig.Usage
}

// spread returns the median of a figure, its least and its greatest.
func (s size) spread(figure func(rig.Usage) float64) (median, least, most float64) {
	sorted := slices.SortedFunc(slices.Values(s.costs), func(a, b rig.Usage) int { return cmp.Compare(figure(a), figure(b)) })
	n := len(sorted)
	return (figure(sorted[(n-1)/2]) + figure(sorted[n/2])) / 2, figure(sorted[0]), figure(sorted[n-1])
}

func (s size) perSecond(cost rig.Usage) float64    { return float64(s.rows) / cost.WallSeconds / 1000 }
func (s size) perCPUSecond(cost rig.Usage) float64 { return float64(s.rows) / cost.CPUSeconds / 1000 }
func peakMiB(cost rig.Usage) float64               { return float64(cost.PeakRSSBytes) / mebibyte }

func report(out io.Writer, small, large size) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nMedians, with ranges. Both clusters are stand-ins, and the target only counts rows.")
	fmt.Fprintln(table, "ROWS\t1000 ROWS/S\t1000 ROWS/CPU-S\tPEAK RSS, MiB")
	for _, s := range []size{small, large} {
		fmt.Fprint(table, s.rows)
		for _, figure := range []func(rig.Usage) float64{s.perSecond, s.perCPUSecond, peakMiB} {
			median, least, most := s.spread(figure)
			fmt.Fprintf(table, "\t%.0f (%.0f-%.0f)", median, least, most)
		}
		fmt.Fprintln(table)
	}
	verdicts := map[bool]string{true: "Met", false: "Missed"}
	smallSpeed, _, _ := small.spread(small.perCPUSecond)
	largeSpeed, _, _ := large.spread(large.perCPUSecond)
	slower := 1000 * min(smallSpeed, largeSpeed)
	fmt.Fprintf(table, "\nTarget: %d rows per CPU-second at both sizes.\n%s: %.0f at the slower.\n", targetRowsPerCPUSecond, verdicts[slower >= targetRowsPerCPUSecond], slower)
	_, _, smallPeak := small.spread(peakMiB)
	_, _, largePeak := large.spread(peakMiB)
	fmt.Fprintf(table, "\nTarget: at most %.1f times the highest peak of memory at ten times the size.\n%s: %.2f times.\n",
		flatGrowth, verdicts[largePeak <= flatGrowth*smallPeak], largePeak/smallPeak)
	return table.Flush()
}
