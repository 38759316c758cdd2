// Package scan is the source that reads one version of a table to its end, and the decoder of its rows.
//
// The rows come ready made, as cdc.Stored, in splits that the job takes for partitions. As for files, the commit
// log and the dead letters are in a local folder. Beside them is the pin, which says what version is read.
//
// A lake table (lake.go) gives the same rows in the same order each time. A StarRocks table does not. It is asked only
// for what the job needs (starrocks.go, pushdown.go), and each tablet is fetched (tablets.go) into a local file
// (spool.go, spools.go), from which it is handed over (tablets_read.go).
package scan

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/fault"
)

// Table is what can be scanned. It is safe for concurrent use.
type Table interface {
	// String names the table for an operator, with the version that the config asks for, if any.
	fmt.Stringer
	// Pin chooses a version.
	Pin(ctx context.Context) (*Pin, error)
	// Open asks no server. Without a state it is for a look, which writes nothing and needs only some of the rows.
	Open(pin *Pin, state *State) (Snapshot, error)
	Close()
}

// State is where a Snapshot may keep files.
type State struct {
	// Stem starts their paths.
	Stem string
	// ID differs for each commit log and pin. It consists of letters and digits.
	ID string
}

// Snapshot is a version of a table. It is safe for concurrent use.
type Snapshot interface {
	// Read yields the messages of some ranges of splits, all of which have an end: each once, in order within its
	// split, and at the same positions each time. A message may be a run. A slice may be empty. An error ends the sequence.
	Read(ctx context.Context, ranges []cdc.Range) iter.Seq2[[]cdc.Message, error]
}

// fleeting is a Snapshot that can give a row again only until that is committed.
type fleeting interface {
	// Release says that a split is committed up to a position.
	Release(split string, upTo cdc.Position) error
	// Pack returns the properties of a dead letter, of which Unpack makes its message again.
	Pack(*cdc.Message) (map[string]string, error)
	Unpack(split *cdc.Partition, at cdc.Position, properties map[string]string) (*cdc.Message, error)
	// Warnings is that of cdc.Source.
	Warnings() []string
	Close()
}

// startAfresh is a Table's or a Snapshot's error that a new job would not meet. It may end in another way out.
type startAfresh struct{ error }

func (e startAfresh) Unwrap() error { return e.error }

// Pin is a version of a table. Its JSON form is a stored format.
type Pin struct {
	// Version and Plan mean something only to the Table.
	Version string          `json:"version"`
	Plan    json.RawMessage `json:"plan,omitempty"`
	// Splits are the names of topics' partitions or of files, or start with cdc.TableScheme.
	Splits []string `json:"splits"`
	// Gaps say what the table lacks of its history.
	Gaps []string `json:"gaps,omitempty"`
	// Notes tell a check how it is read.
	Notes []string `json:"-"`
}

// opened is a pin with its snapshot.
type opened struct {
	*Pin
	Snapshot
}

func (o *opened) close() {
	if f, is := o.Snapshot.(fleeting); is {
		f.Close()
	}
}

// pinFile binds a pin to a commit log, and to the config's table.
type pinFile struct {
	Log   string `json:"log"`
	Table string `json:"table"`
	Pin
}

// The positions around all of a split's.
var (
	beforeAll = cdc.Position{Ledger: -1}
	afterAll  = cdc.Position{Ledger: math.MaxInt64}
)

// finished is the Proof of a split's last position, once all of it is read.
const finished = 1

type source struct {
	// Source is one of no files, for the commit log and the store of dead letters.
	cdc.Source
	table   Table
	logPath string
	logger  *slog.Logger
	// opened has no pin until the first Discover.
	opened atomic.Pointer[opened]
}

// New returns the source of a job whose commit log is in a file. Closing it closes the table.
func New(table Table, logPath string, logger *slog.Logger) cdc.Source {
	s := &source{Source: ingest.NewFiles(ingest.FileConfig{LogPath: logPath}), table: table, logPath: logPath, logger: logger}
	s.opened.Store(&opened{})
	return s
}

func (s *source) stem() string    { return strings.TrimSuffix(s.logPath, filepath.Ext(s.logPath)) }
func (s *source) pinPath() string { return s.stem() + ".pin" }

// Discover pins a version for a new commit log, whose identity the splits take. Nobody may be reading.
func (s *source) Discover(ctx context.Context, job cdc.Subscriber) ([][]*cdc.Partition, error) {
	var stored pinFile
	content, err := os.ReadFile(s.pinPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Setup(err)
	}
	// A crash may have cut the file short, but then no position was recorded yet. Check notices any other damage.
	if json.Unmarshal(content, &stored) != nil || stored.Log != job.ID() {
		pin, err := s.table.Pin(ctx)
		if err != nil {
			return nil, err
		}
		stored = pinFile{Log: job.ID(), Table: s.table.String(), Pin: *pin}
		if content, err = writePin(s.pinPath(), &stored); err != nil {
			return nil, fault.Setupf("cannot keep what the job reads: %w; set `state_dir` to a folder that can be written", err)
		}
	} else if stored.Table != s.table.String() {
		return nil, fault.Setupf("the job has begun to read %s, and the config now asks for %s; %s", stored.Table, s.table, s.howToStartAfresh())
	} else if len(stored.Splits) == 0 && s.opened.Load().Pin == nil { // no reader will say so
		s.warnOfEarlierRun()
	}
	digest := fmt.Sprintf("%.8x", sha256.Sum256(content))
	if err := job.Check(ctx, "the job's file "+filepath.Base(s.pinPath()), digest); err != nil {
		return nil, err
	} else if err := s.open(&stored.Pin, &State{Stem: s.stem(), ID: digest}); err != nil {
		return nil, err
	}
	partitions, byTopic := partitionsOf(&stored.Pin, job.ID()), map[string][]*cdc.Partition{}
	for _, partition := range partitions {
		byTopic[partition.Topic] = append(byTopic[partition.Topic], partition)
	}
	for _, topic := range byTopic {
		if _, err := job.Share(ctx, topic); err != nil { // so that the job knows which topics have no order
			return nil, err
		}
	}
	if len(partitions) == 0 {
		return nil, nil
	}
	return [][]*cdc.Partition{partitions}, nil
}

// open replaces the last term's snapshot, whose files another owner may have changed since.
func (s *source) open(pin *Pin, state *State) error {
	last := s.opened.Swap(&opened{Pin: pin})
	if last.close(); last.Pin == nil {
		for _, gap := range pin.Gaps {
			s.logger.Warn(gap)
		}
	}
	snapshot, err := s.table.Open(pin, state)
	s.opened.Store(&opened{pin, snapshot})
	return s.explain(err)
}

// explain adds the way out to a startAfresh.
func (s *source) explain(err error) error {
	if errors.As(err, new(startAfresh)) {
		return fault.Setupf("%w; %s", err, s.howToStartAfresh())
	}
	return err
}

func (s *source) howToStartAfresh() string {
	return fmt.Sprintf("to read the table anew, delete %s, or give the job another `name`; a target without a key then has rows twice, unless it is emptied", s.logPath)
}

func (s *source) warnOfEarlierRun() {
	s.logger.Warn(fmt.Sprintf("an earlier run has read all of %s; %s", s.table, s.howToStartAfresh()))
}

func writePin(path string, pin *pinFile) ([]byte, error) {
	content, err := json.Marshal(pin)
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o666)
	if pin.Plan != nil { // a BE gives the rows to whoever has the plan
		mode = 0o600
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	return content, syncFolderOf(path)
}

func partitionsOf(pin *Pin, identity string) (partitions []*cdc.Partition) {
	for _, name := range pin.Splits {
		p := &cdc.Partition{Name: name, Topic: name, Number: -1, Identity: identity, File: !strings.HasPrefix(name, "persistent://")}
		if topic := cdc.TopicOf(name); (!p.File || strings.HasPrefix(name, cdc.TableScheme)) && topic != name {
			p.Number, _ = strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
			p.Topic = topic
		}
		partitions = append(partitions, p)
	}
	return partitions
}

func (s *source) Bounds(context.Context, *cdc.Partition) (start, end cdc.Position, err error) {
	return beforeAll, afterAll, nil
}

func (s *source) Opens(_ context.Context, _ *cdc.Partition, at cdc.Position) (bool, error) {
	return at == beforeAll && len(s.Warnings()) == 0, nil
}

func (s *source) Locate(_ context.Context, _ *cdc.Partition, start cdc.Start) (cdc.Position, error) {
	if _, is := s.opened.Load().Snapshot.(fleeting); is {
		return cdc.Position{}, fault.Setupf("%s gives its rows in another order each time, so the job cannot go back; %s", s.table, s.howToStartAfresh())
	} else if !start.Earliest() {
		return cdc.Position{}, fault.Setupf("a table can only be read again from its start; use earliest")
	}
	return beforeAll, nil
}

func (s *source) Warnings() []string {
	now := s.opened.Load()
	if f, is := now.Snapshot.(fleeting); is {
		return f.Warnings()
	} else if now.Pin != nil {
		return now.Gaps
	}
	return nil
}

func (s *source) NewReader() cdc.Reader {
	return &reader{source: s, snapshot: s.opened.Load().Snapshot}
}

func (s *source) Close() error {
	s.opened.Load().close()
	s.table.Close()
	return s.Source.Close()
}
