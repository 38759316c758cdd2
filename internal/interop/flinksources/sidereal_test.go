package flinksources

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/config"
	"sidereal/internal/encode"
	"sidereal/internal/job"
	"sidereal/internal/memory"
	"sidereal/internal/plan"
)

func TestSiderealPrintsWhatFlinkHas(t *testing.T) {
	for _, s := range scenarios(t) {
		readings := []string{format.Flink, format.FlinkLossy}
		if strings.HasPrefix(s.name, "pulsar") { // what is on a topic is read by the same decoders
			readings = readings[:1]
		}
		for _, reading := range readings {
			t.Run(s.name+"/"+reading, func(t *testing.T) {
				t.Parallel()
				flink := listing{}
				for line := range strings.Lines(s.read(t, "flink")) {
					if table, row, isRow := strings.Cut(strings.TrimSuffix(line, "\n"), "> "); isRow {
						flink[table] = append(flink[table], row)
					}
				}
				got := s.runInSidereal(t, reading)
				differences := s.differences(t, reading)
				for _, table := range s.printed() {
					if len(flink[table])+len(got[table]) == 0 {
						t.Errorf("%s has no row in either engine", table)
					}
					compare(t, table, flink[table], got[table], differences[table])
					delete(differences, table)
				}
				for table := range differences {
					t.Errorf("a difference is listed for %s, which is no table", table)
				}
			})
		}
	}
}

const refused, nothing = "refused: ", "nothing"

// difference has a line of each engine, or nothing. Sidereal's may be a part of a dead letter's reason, after refused.
type difference struct{ flink, sidereal string }

// differences reads lines such as "table, other> +I[1, null] => refused: is too large". Each holds for the reading named
// above it in brackets, or for both, and a comment before it says why.
func (s *scenario) differences(t *testing.T, reading string) map[string][]difference {
	byTable, applies, explained := map[string][]difference{}, true, false
	for line := range strings.Lines(s.read(t, "differences")) {
		line = strings.TrimSpace(line)
		tables, rest, _ := strings.Cut(line, "> ")
		flink, sidereal, isDifference := strings.Cut(rest, " => ")
		switch {
		case line == "" || line[0] == '#':
			explained = line != ""
		case line[0] == '[':
			applies = line == "["+reading+"]" || line == "[both]"
		case !isDifference || !explained:
			t.Fatalf("%q is no difference, or has no reason above it", line)
		case applies:
			for table := range strings.SplitSeq(tables, ", ") {
				byTable[table] = append(byTable[table], difference{flink, sidereal})
			}
		}
	}
	return byTable
}

// compare takes each difference out of the two lists, and expects the same of the rest, in the same order.
func compare(t *testing.T, table string, flink, sidereal []string, differences []difference) {
	remove := func(lines *[]string, engine, wanted string) {
		reason, isRefusal := strings.CutPrefix(wanted, refused)
		if i := slices.IndexFunc(*lines, func(line string) bool {
			return line == wanted || isRefusal && strings.HasPrefix(line, refused) && strings.Contains(line, reason)
		}); i >= 0 {
			*lines = slices.Delete(*lines, i, i+1)
		} else if wanted != nothing {
			t.Errorf("%s: a difference is listed, but %s does not give %s", table, engine, wanted)
		}
	}
	for _, d := range differences {
		if d.flink == d.sidereal {
			t.Errorf("%s: %s is no difference", table, d.flink)
		}
		remove(&flink, "Flink", d.flink)
		remove(&sidereal, "sidereal", d.sidereal)
	}
	if !slices.Equal(flink, sidereal) {
		t.Errorf("%s differs (-Flink +sidereal):\n%s", table, cmp.Diff(flink, sidereal))
	}
}

// runInSidereal returns what each table's job has printed, and its dead letters.
func (s *scenario) runInSidereal(t *testing.T, reading string) listing {
	var written inputs
	if s.writer != "" {
		must(t, json.Unmarshal([]byte(s.read(t, "written")), &written))
	}
	g := s.setUp(t, s.inputs, written)
	settings := fmt.Sprintf("SET 'sidereal.source.values' = '%s';\nSET 'sidereal.on_error' = 'dead-letter';\n", reading)
	if g.broker != nil {
		settings += "SET 'sidereal.source.pulsar.admin_url' = '${ADMIN_URL}';\n"
	}
	path := filepath.Join(g.folder, "job.sql")
	must(t, os.WriteFile(path, []byte(g.expand(t, settings+s.job())), 0o644))
	pipelines, err := config.Load(path)
	must(t, err)

	standing := func() (positions []string) {
		for _, subscription := range s.subscriptions {
			positions = append(positions, g.broker.stats(t, subscription[0]).Cursors[subscription[1]].MarkDeletePosition)
		}
		return positions
	}
	before := standing()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	got, running := listing{}, errgroup.Group{}
	var noting sync.Mutex
	running.SetLimit(8)
	for _, p := range pipelines {
		running.Go(func() error {
			return run(ctx, p, func(row string) {
				noting.Lock()
				defer noting.Unlock()
				g.note(got, p.Print.Identifier, row)
			})
		})
	}
	must(t, running.Wait())
	must(t, ctx.Err())
	if after := standing(); !slices.Equal(before, after) || slices.Contains(after, "") {
		t.Errorf("Flink's subscriptions were at %q, and are at %q", before, after)
	}
	return got
}

func run(ctx context.Context, p *plan.Pipeline, note func(string)) error {
	jobs, err := p.Jobs(ctx, plan.Environment{
		Options: job.Options{RetryLimit: 8}, Logger: slog.New(letterNoter{slog.DiscardHandler, note}), Share: memory.Share{BatchBytes: 8 << 20, QueueBytes: 1 << 20},
	})
	if err != nil {
		return err
	}
	j := jobs[0]
	defer j.Source.Close()
	j.Sink = rowNoter{j.Sink, note}
	if err := j.Run(ctx); err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	return nil
}

// rowNoter takes the lines of a print sink.
type rowNoter struct {
	cdc.Sink
	note func(string)
}

func (n rowNoter) Prepare(_ context.Context, batch *cdc.Batch) ([]cdc.Token, error) {
	for _, changes := range batch.Tables {
		spell := encode.Printed(changes)
		for row := range changes.Kinds {
			n.note(string(spell(nil, row)))
		}
	}
	return nil, nil
}

// letterNoter takes the reasons of dead letters from a job's log.
type letterNoter struct {
	slog.Handler
	note func(string)
}

func (n letterNoter) Enabled(context.Context, slog.Level) bool { return true }
func (n letterNoter) WithAttrs([]slog.Attr) slog.Handler       { return n }

func (n letterNoter) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "error" && strings.HasPrefix(r.Message, "set aside as a dead letter") {
			n.note(refused + a.Value.String())
		}
		return true
	})
	return nil
}
