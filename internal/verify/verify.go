// Package verify compares StarRocks tables with a reference, by key and value, while their pipeline runs.
//
// A look (look.go) notes the positions up to which both sides have every change (standing.go), scans them (scan.go), and reads
// the source from those positions to its end (feed.go). Rows and changes are spelled in the types of the table's columns
// (rows.go, values.go), and sorted by key on disk (sorter.go). Each key's changes then bring the reference's row up to
// where the table stands, and tell which rows the table may have beyond that (history.go, judge.go). A key that is at
// none of those is a difference, unless one of its changes is in flight: it then goes on to another look.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/progress"
	"sidereal/internal/secret"
	"sidereal/internal/tiers"
	"sidereal/starrocks"
)

// The kinds of reference.
const (
	// Either is a table's mirror if that will do, and otherwise the source.
	Either     = "auto"
	Mirror     = "mirror"
	Source     = "source"
	OtherTable = "table"
)

const (
	maxLooks = 3
	// staleAfter is the age at which a standing is taken anew before a scan, lest many keys count as in flight.
	staleAfter = 20 * time.Second
)

// Verifier compares the tables of one pipeline.
type Verifier struct {
	Options
	// Job writes the tables. Reader is one of the same source that never runs, with a subscription of its own.
	Job, Reader *job.Job
	// Follows is set for a source that goes on. Counts is set for one that ends, if its positions are the same for every reader.
	Follows, Counts bool
	Cluster         starrocks.Config
	// Lake is nil unless it keeps mirrors. Other is set under OtherTable.
	Lake  *tiers.Lake
	Other *Other
	// Rule is given a table, and its first source if that is known. The rule skips if none leads to the table.
	Rule func(table string, source *cdc.SourceTable) Rule
	// Declared names the tables that the config is known to fill.
	Declared []string
}

// Other says where the tables are that serve as references.
type Other struct {
	Cluster starrocks.Config
	// Table is empty for those of the same names.
	Table string
	// Job writes them, and is nil if another program does.
	Job *job.Job
}

func (o *Other) name(table string) string { return cmp.Or(o.Table, table) }

// Rule is what the config says of a table.
type Rule struct {
	cdc.Route
	// Volatile and FiltersByChance are as transform.Query gives them.
	Volatile        []string
	FiltersByChance bool
	// Shared is set if other pipelines fill the table too.
	Shared bool
}

// Options are the operator's choices.
type Options struct {
	// Against is a kind of reference.
	Against string
	// Subscription and Lag place a writer that has no commit log. Lag counts from the subscription, or else from the topic's end.
	Subscription string
	Lag          *time.Duration
	// Ignore names columns.
	Ignore []string
	// Limit is how many of a table's differences are listed.
	Limit int
	// Wait is how long the sides are given to load the changes of keys that are to be looked at again.
	Wait time.Duration
	// AssumeWhole takes the reference to have every row, whatever is known of its gaps.
	AssumeWhole bool
	// Repair gives the job's owner so much Patience for each answer.
	Repair   bool
	Patience time.Duration
	// Memory is for sorting, which goes on in TempDir. All else takes about as much again.
	Memory  int
	TempDir string
	// Backends is as starrocks.ScanConfig.BackendAddrs.
	Backends map[string]string
	// Say tells the operator of a step, and a Meter of how far it is.
	Say   func(format string, args ...any)
	Meter func(doing string) *progress.Meter
}

// Close frees the connections.
func (v *Verifier) Close() {
	_ = errors.Join(v.Job.Source.Close(), v.Job.Sink.Close(), v.Reader.Source.Close()) // the work is done
	if v.Lake != nil {
		v.Lake.Close()
	}
	if v.Other != nil && v.Other.Job != nil {
		_ = v.Other.Job.Source.Close()
	}
}

// session is one run.
type session struct {
	*Verifier
	tables []*table
	byName map[string]*table
	// writers are the pipeline's job, and then that of the references if it has one.
	writers []*job.Job
	// progress is the job's latest, and lakeProgress the lake's first.
	progress, lakeProgress *job.Progress
	lastSeen               map[*job.Job]cdc.Positions
	isRetired              bool
	standing               standing
	letters                []*letter
	// feed is nil if the source is not read.
	feed    *feed
	look    *look
	mending *mending
}

func (t *table) isActive() bool { return t.wanted && t.Error == "" }

// fail ends the comparison of one table, unless the error is nil.
func (t *table) fail(err error) {
	if err != nil && t.Error == "" {
		t.Error = err.Error()
	}
}

// Run compares some tables, or with none all that the pipeline has filled. A failure that concerns only one of them is
// in its result. The results of a run that fails may be incomplete.
func (v *Verifier) Run(ctx context.Context, names []string) (results []*Result, err error) {
	s := &session{Verifier: v, byName: map[string]*table{}, writers: []*job.Job{v.Job}, lastSeen: map[*job.Job]cdc.Positions{}}
	if err := checkFolder(v.TempDir); err != nil {
		return nil, err
	} else if err := s.findTables(ctx, names); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.tables, (*table).isActive) {
		err = s.compare(ctx)
	}
	for _, t := range s.tables {
		t.fail(err)
		results = append(results, t.finish())
	}
	return results, err
}

func checkFolder(folder string) error {
	file, err := os.CreateTemp(folder, "sidereal-verify-")
	if err != nil {
		return fault.Setupf("%w; name a folder that can be written as --temp-dir", err)
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (s *session) findTables(ctx context.Context, named []string) (err error) {
	if s.progress, err = s.progressOf(ctx, s.Job); err != nil {
		return err
	}
	names := named
	if len(names) == 0 {
		names = slices.DeleteFunc(s.progress.Tables(), func(name string) bool {
			_, _, isFed := s.Job.RouteTo(s.progress, name)
			return !isFed
		})
	}
	if len(names) == 0 {
		names = s.Declared
	}
	if len(names) == 0 {
		return fault.Setupf("job %s has loaded no table; name the tables to verify", s.Job.Name)
	} else if s.Other != nil && s.Other.Table != "" && len(names) > 1 {
		return fault.Setupf("--against names one table; name the one to compare with it: %s", job.Listed(names))
	}
	for _, name := range names {
		if s.byName[name] != nil {
			continue
		}
		t := &table{Result: &Result{Table: name, limit: s.Limit}, number: len(s.tables), wanted: true}
		s.tables, s.byName[name] = append(s.tables, t), t
		err := s.prepare(ctx, t)
		if err != nil && (len(named) > 0 || len(names) == 1 || !fault.IsSetup(err)) {
			return err
		}
		t.fail(err)
	}
	if err := s.checkIgnored(); err != nil {
		return err
	} else if s.Other != nil && s.Other.Job != nil {
		s.writers = append(s.writers, s.Other.Job)
	} else if s.uses(Mirror) {
		s.writers = append(s.writers, s.Lake.Job)
	}
	return nil
}

// checkIgnored keeps a repair from overwriting a column whose name was mistyped. A comparison goes on, as the name may be
// meant for another pipeline.
func (s *session) checkIgnored() error {
	for _, name := range s.Ignore {
		if slices.ContainsFunc(s.tables, func(t *table) bool { return t.Error != "" || t.skips(name) }) {
			continue
		}
		err := fault.Setupf("--ignore names %q, which is of a key, or in none of the tables of job %s", name, s.Job.Name)
		if s.Repair {
			return err
		}
		s.Say("%v", err)
	}
	return nil
}

func (s *session) uses(reference string) bool {
	return slices.ContainsFunc(s.tables, func(t *table) bool { return t.Error == "" && t.against == reference })
}

func (s *session) compare(ctx context.Context) error {
	if s.Follows || s.uses(Source) {
		if s.feed = newFeed(s); !s.Follows {
			s.feed.choose(nil)
		}
		end := s.feed.keep(ctx)
		defer func() {
			if err := end(); err != nil {
				s.Say("%v; the pipeline or the next verify deletes it once its lease of %v has ended", err, Lease)
			}
		}()
	}
	s.look = s.newLook(s.Memory, nil)
	defer func() { s.look.entries.close() }()
	if err := s.begin(ctx); err != nil {
		return err
	}
	for looks, patience := 1, s.Wait; ; looks++ {
		if err := s.lookOnce(ctx); err != nil {
			return err
		}
		var changing int64
		for _, t := range s.tables {
			if t.wanted = t.Changing > 0; t.isActive() {
				changing += t.Changing
			}
		}
		if changing == 0 || looks == maxLooks || s.Wait == 0 || !s.Follows {
			break
		}
		s.Say("looking again at the rows that were changing: %d", changing)
		giveUp := time.Now().Add(patience)
		if reached, err := s.awaitSides(ctx, s.look.awaited, giveUp); err != nil {
			return err
		} else if patience = time.Until(giveUp); !reached {
			break
		}
	}
	s.noteUnseen()
	return nil
}

// noteUnseen says what no row shows.
func (s *session) noteUnseen() {
	for _, t := range s.tables {
		if t.Error != "" {
			continue
		}
		if s.feed != nil && s.feed.lost > 0 {
			t.Notes = append(t.Notes, fmt.Sprintf("messages that cannot be read, and may be the table's: %d; the first: %s",
				s.feed.lost, secret.Scrub(s.feed.firstLost.Error())))
		}
		if !s.Follows && (!s.Counts || t.against != Source) {
			t.Notes = append(t.Notes, "no topic tells of changes in flight, so both sides are taken to be at rest")
		}
	}
}
