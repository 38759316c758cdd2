package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/internal/testbed/demo/rig"
)

type settings struct {
	// arguments are the flags as they were given.
	arguments []string

	events, runs int
	// courses has the names of workloads too. No contestants means each course's usual ones.
	courses, contestants []string

	binary, otherBinary                    string
	siderealFlags, siderealEnv, floorFlags []string
	flinkOptions                           []string
	warmUps                                int

	tables, idleTables int
	idle               time.Duration

	rate      int
	window    time.Duration
	intervals []time.Duration

	keys    []int
	updates int
	memory  string

	own       rig.Own
	starRocks rig.Cluster

	jsonPath, chartPath string
	reports             []string
}

// parseFlags also prints any error to usage.
func parseFlags(args []string, usage io.Writer) (s settings, err error) {
	s = settings{
		arguments: args, keys: []int{mirrorKeys / 10, mirrorKeys},
		courses:   slices.DeleteFunc(courseNames(), func(name string) bool { return name == updatesCourse }),
		intervals: []time.Duration{50 * time.Millisecond, 200 * time.Millisecond, time.Second},
	}
	flags := flag.NewFlagSet("benches", flag.ContinueOnError)
	flags.SetOutput(usage)
	words := func(name string, into *[]string, help string) {
		flags.Func(name, help, func(text string) error { *into = append(*into, strings.Fields(text)...); return nil })
	}
	flags.IntVar(&s.events, "events", 1_000_000, "events in the bare workload; the others have a share of them")
	flags.IntVar(&s.runs, "runs", 5, "runs of each contestant on each workload")
	flags.Func("workloads", "some of `"+strings.Join(courseNames(), ",")+"` (default all but the last)", list(&s.courses, oneOf("workload", courseNames())))
	flags.Func("contestants", "some of `"+strings.Join(contestantNames(), ",")+"` (default each workload's usual ones)",
		list(&s.contestants, oneOf("contestant", contestantNames())))
	flags.StringVar(&s.binary, "binary", "", "race this sidereal `program`, and build none")
	flags.StringVar(&s.otherBinary, "against", "", "a second sidereal `program`, which runs beside each of the first's contestants")
	words("sidereal-flags", &s.siderealFlags, "more `flags` for sidereal run, as in '--memory 512MiB'")
	words("sidereal-env", &s.siderealEnv, "more `settings` for sidereal's environment, as in 'GOGC=400 GOMAXPROCS=1'")
	words("floor-flags", &s.floorFlags, "other `flags` for the floor, as in '-queue 1000 -procs 2'")
	words("flink-options", &s.flinkOptions, "more `options` for Flink's JVM, as in '-Xmx4g'")
	flags.IntVar(&s.warmUps, "warm-ups", 3, "the most runs of Flink that are discarded on each workload, while its compiler is busy")
	flags.IntVar(&s.tables, "tables", 500, "tables in the tables workload")
	flags.IntVar(&s.idleTables, "idle-tables", 1000, "tables in the idle workload")
	flags.DurationVar(&s.idle, "idle", time.Minute, "how long the idle workload is watched")
	flags.IntVar(&s.rate, "rate", targetRate, "events a second in the latency workload")
	flags.DurationVar(&s.window, "window", 4*time.Second, "how long each run of the latency workload is measured")
	flags.Func("intervals", "the flush and checkpoint `intervals` that the latency workload tries (default 50ms,200ms,1s)", list(&s.intervals, parseInterval))
	flags.Func("keys", "the `sizes` of the table in the updates workload (default 2000000,20000000)", list(&s.keys, parseKeys))
	flags.IntVar(&s.updates, "updates", 5_000_000, "updates in each run of the updates workload, but no more than its keys")
	flags.StringVar(&s.memory, "memory", "960MiB", "the daemon's --memory in the updates workload")
	flags.StringVar(&s.own.PulsarURL, "pulsar-url", "", "your own Pulsar, as pulsar://host:6650")
	flags.StringVar(&s.own.AdminURL, "pulsar-admin-url", "", "its admin API, as http://host:8080")
	flags.StringVar(&s.own.Bucket, "s3-bucket", "", "your own bucket; the keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	flags.StringVar(&s.own.S3Endpoint, "s3-endpoint", "", "its server, as https://host")
	flags.StringVar(&s.own.S3Region, "s3-region", "us-east-1", "its region")
	flags.StringVar(&s.starRocks.LoadURL, "starrocks-load-url", "", "your own StarRocks, as http://fe:8030; the password comes from STARROCKS_PASSWORD")
	flags.StringVar(&s.starRocks.QueryURL, "starrocks-query-url", "", "its MySQL port, as fe:9030")
	flags.StringVar(&s.starRocks.User, "starrocks-user", "root", "its account, which may create and drop databases")
	flags.StringVar(&s.jsonPath, "json", "", "also write the results, with every run, to this `file`")
	flags.StringVar(&s.chartPath, "chart", "", "also draw them into this SVG `file`")
	merge := flags.Bool("report", false, "run nothing, and merge the JSON files that follow the flags")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.reports, s.starRocks.Password = flags.Args(), os.Getenv("STARROCKS_PASSWORD")
	s.own.S3AccessKey, s.own.S3SecretKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if err = s.check(*merge); err != nil {
		fmt.Fprintln(usage, err)
	}
	return s, err
}

func (s settings) check(merge bool) error {
	switch {
	case merge != (len(s.reports) > 0):
		return errors.New("benches takes only flags, or else -report and then JSON files")
	case min(s.events, s.runs, s.tables, s.idleTables, s.rate) < 1 || s.updates < 2:
		return errors.New("-events, -runs, -tables, -idle-tables and -rate take 1 or more, and -updates 2 or more")
	case s.idle <= 0 || s.window.Seconds()*float64(s.rate) < leastLatencies:
		return fmt.Errorf("-idle takes a time above zero, and -window one that holds %d events at -rate", leastLatencies)
	case slices.ContainsFunc(s.siderealEnv, func(setting string) bool { return !strings.Contains(setting, "=") }):
		return errors.New("-sidereal-env takes settings as NAME=value")
	case (s.own.PulsarURL == "") != (s.own.AdminURL == ""):
		return errors.New("-pulsar-url and -pulsar-admin-url go together")
	case (s.own.Bucket == "") != (s.own.S3Endpoint == ""):
		return errors.New("-s3-bucket and -s3-endpoint go together")
	case s.own.Bucket != "" && (s.own.S3AccessKey == "" || s.own.S3SecretKey == ""):
		return errors.New("-s3-bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case (s.starRocks.LoadURL == "") != (s.starRocks.QueryURL == ""):
		return errors.New("-starrocks-load-url and -starrocks-query-url go together")
	}
	for _, program := range []string{s.binary, s.otherBinary} {
		if _, err := os.Stat(cmp.Or(program, ".")); err != nil {
			return fmt.Errorf("-binary and -against take the path of a program: %w", err)
		}
	}
	return nil
}

func (s settings) mayRunFlink() bool {
	return len(s.contestants) == 0 || slices.Contains(s.contestants, flinkContestant) || slices.Contains(s.contestants, icebergContestant)
}

// list reads a flag of items with commas between, in place of its default.
func list[T comparable](into *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		*into = nil
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			if !slices.Contains(*into, value) {
				*into = append(*into, value)
			}
		}
		return nil
	}
}

func oneOf(noun string, names []string) func(string) (string, error) {
	return func(name string) (string, error) {
		if !slices.Contains(names, name) {
			return "", fmt.Errorf("there is no %s %q; choose from %s", noun, name, strings.Join(names, ","))
		}
		return name, nil
	}
}

func parseKeys(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 2 {
		return 0, fmt.Errorf("it takes numbers of 2 or more, and not %q", text)
	}
	return count, nil
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil || interval < 10*time.Millisecond {
		return 0, fmt.Errorf("it takes times of 10ms or more, as Flink does, and not %q", text)
	}
	return interval, nil
}
