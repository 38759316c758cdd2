// Command benches races sidereal against Flink and a bare consumer on real Pulsar, and reports what each cost.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"sidereal/internal/testbed/demo/rig"
)

func main() {
	s, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	rig.Main("benches", func(ctx context.Context) (err error) {
		var results *report
		if len(s.reports) > 0 {
			results, err = mergeFiles(s.reports)
		} else {
			results, err = run(ctx, s, os.Stderr)
		}
		if results == nil {
			return err
		}
		if len(results.Failures) > 0 {
			err = errors.Join(err, fmt.Errorf("these failed:\n%s", strings.Join(results.Failures.lines(), "\n")))
		}
		return errors.Join(err, results.save(s), results.print(os.Stdout))
	})
}
