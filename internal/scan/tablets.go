package scan

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/gather"
	"sidereal/starrocks"
)

// tablets is a snapshot of a StarRocks table.
type tablets struct {
	*starRocks
	plan   *starrocks.ScanPlan
	table  *cdc.Table
	source *cdc.SourceTable
	// filters is set if the scan leaves out rows.
	filters bool
	// splits has each one's tablets by its name, and splitOf that name by a tablet's id.
	splits  map[string][]starrocks.Tablet
	splitOf map[int64]string
	// scanner reads the pinned versions, and latest, which is nil unless snapshots may be mixed, the present ones.
	scanner, latest *starrocks.Scanner
	// spools is nil for a look.
	spools *spools
	// mixed is set once a tablet has come from a later snapshot.
	mixed atomic.Bool
}

func (t *starRocks) newTablets(pin *Pin, pinned *starRocksPin, state *State) (_ Snapshot, err error) {
	s := &tablets{
		starRocks: t, plan: pinned.Scan, table: pinned.Scan.Table(), source: new(t.Source()), filters: pinned.Filter != "",
		splits: map[string][]starrocks.Tablet{}, splitOf: map[int64]string{},
	}
	for n, ids := range pinned.Tablets {
		for _, id := range ids {
			s.splitOf[id] = pin.Splits[n]
		}
	}
	for _, tablet := range s.plan.Tablets {
		s.splits[s.splitOf[tablet.ID]] = append(s.splits[s.splitOf[tablet.ID]], tablet)
	}
	var columns []string
	for _, column := range s.table.Columns {
		columns = append(columns, column.Name)
	}
	if s.scanner, err = t.newScanner(columns, pinned.Filter, false); err == nil && t.MixesSnapshots {
		s.latest, err = t.newScanner(columns, pinned.Filter, true)
	}
	if err == nil && state != nil {
		err = s.resume(state)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *tablets) resume(state *State) (err error) {
	if s.spools, err = openSpools(state); err != nil {
		return err
	}
	for _, tablet := range s.plan.Tablets {
		if begun, is := s.spools.lookUp(tablet.ID); is {
			s.noteVersion(tablet, begun.Version)
		}
	}
	return nil
}

// unpinned stands for the version of a tablet that was read as it happened to be.
const unpinned = -1

func (s *tablets) noteVersion(tablet starrocks.Tablet, read int64) {
	if read != tablet.Version && !s.mixed.Swap(true) {
		s.Logger.Warn(s.Warnings()[0])
	}
}

func (s *tablets) Warnings() []string {
	if !s.mixed.Load() {
		return nil
	}
	return []string{fmt.Sprintf("StarRocks has lost the snapshot of %s at which the job began, and under `on_lost_snapshot: continue` "+
		"some tablets are read as they were later; the copy shows no one moment of the table", s.Source())}
}

func (s *tablets) Close() {
	for _, scanner := range []*starrocks.Scanner{s.scanner, s.latest} {
		if scanner != nil {
			scanner.Close()
		}
	}
	if s.spools != nil {
		s.spools.close()
	}
}

// endOf is the position after a tablet's rows. A message without rows has it, so that the commit log tells a tablet that is done.
func endOf(tablet, rows int64) cdc.Position {
	return cdc.Position{Ledger: tablet, Entry: rows, Index: 1}
}

func isPast(at cdc.Position, tablet int64) bool {
	return at.Ledger > tablet || at.Ledger == tablet && at.Index > 0
}

// rowsUpTo counts a tablet's rows at or before a position.
func rowsUpTo(at cdc.Position, tablet, rows int64) int64 {
	switch {
	case at.Ledger < tablet:
		return 0
	case at.Ledger > tablet:
		return rows
	case at.Index < 0:
		return min(at.Entry-1, rows)
	}
	return min(at.Entry, rows)
}

// within returns the tablets that a range reaches into.
func (s *tablets) within(stretch cdc.Range) []starrocks.Tablet {
	return slices.DeleteFunc(slices.Clone(s.splits[stretch.Partition.Name]), func(tablet starrocks.Tablet) bool {
		return isPast(stretch.After, tablet.ID) || stretch.Until.Ledger < tablet.ID
	})
}

func (s *tablets) Release(split string, upTo cdc.Position) error {
	return s.spools.remove(func(tablet int64) bool { return s.splitOf[tablet] == split && isPast(upTo, tablet) })
}

// fetch returns a tablet's spool, which it makes unless there is one. It adds the rows that it gets to a count.
func (s *tablets) fetch(ctx context.Context, tablet starrocks.Tablet, count *atomic.Int64) (*spoolReader, error) {
	if spool, err := s.spools.open(tablet.ID); spool != nil || err != nil {
		return spool, err
	}
	spool, err := createSpool(s.spools.path(tablet.ID))
	if err != nil {
		return nil, errCannotKeep(err)
	}
	defer spool.close()
	begin := func() error {
		count.Add(-spool.rows)
		return errCannotKeep(spool.reset())
	}
	take := func(record arrow.RecordBatch) error {
		count.Add(record.NumRows())
		return errCannotKeep(spool.add(record))
	}
	version, err := tablet.Version, s.scanner.Read(ctx, s.plan, tablet, begin, take)
	if errors.Is(err, starrocks.ErrSnapshotGone) {
		version, err = unpinned, s.readLatest(ctx, tablet.ID, err, begin, take)
	}
	if errors.Is(err, starrocks.ErrUnreadable) {
		return nil, startAfresh{fmt.Errorf("%w; a job that has begun keeps its columns, types and filter", err)}
	} else if err != nil {
		return nil, err
	} else if err := s.spools.seal(tablet.ID, version, spool); err != nil {
		return nil, err
	}
	sealed, err := openSpool(spool.path)
	return sealed, errCannotKeep(err)
}

// readLatest reads a tablet whose pinned version is gone. A key stays in its tablet, so no row comes twice.
func (s *tablets) readLatest(ctx context.Context, id int64, gone error, begin func() error, take func(arrow.RecordBatch) error) error {
	if s.latest == nil {
		return startAfresh{fmt.Errorf("%w; to read the tablets that are left as they are now, set `on_lost_snapshot: continue`", gone)}
	}
	plan, err := s.latest.Plan(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(plan.Tablets, func(tablet starrocks.Tablet) bool { return tablet.ID == id })
	if i < 0 {
		return startAfresh{fmt.Errorf("%w, and it is not known which tablets have its rows now", gone)}
	} else if !slices.EqualFunc(plan.Table().Columns, s.table.Columns, func(a, b cdc.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) {
		return startAfresh{fmt.Errorf("%w, and the table's columns have changed since", gone)}
	}
	if err = s.latest.Read(ctx, plan, plan.Tablets[i], begin, take); errors.Is(err, starrocks.ErrSnapshotGone) {
		return fault.Passing(err)
	}
	return err
}

const (
	// A run has at most so many bytes, and so small a share of a batch's rows, as a batch is only cut between messages.
	maxRunBytes  = 256 << 10
	runsPerBatch = 16
	// rowOverhead is the memory that a row takes beside its values.
	rowOverhead = 100
)

// messages returns the rows of a record as runs. The first is the tablet's row of some number.
func (s *tablets) messages(split *cdc.Partition, tablet, first int64, record arrow.RecordBatch) (messages []cdc.Message) {
	rows, bytes := int(record.NumRows()), 0
	changes := &cdc.Changes{Table: s.table, Record: record, Kinds: make([]cdc.Kind, rows), Origins: make([]cdc.Origin, rows)}
	for row := range changes.Origins {
		origin := &changes.Origins[row]
		origin.Partition, origin.Source, origin.Unordered = split, s.source, true
		origin.Position.Ledger, origin.Position.Entry = tablet, first+int64(row)
	}
	for _, column := range record.Columns() {
		bytes += int(column.Data().SizeInBytes())
	}
	bytes = bytes/rows + rowOverhead
	length := max(1, min(maxRunBytes/bytes, s.use.BatchRows()/runsPerBatch))
	for from := 0; from < rows; from += length {
		run := cdc.Stored{Changes: changes, From: from, To: min(from+length, rows), RowBytes: bytes}
		messages = append(messages, cdc.Message{Partition: split, Position: changes.Origins[run.To-1].Position, Stored: []cdc.Stored{run}})
	}
	return messages
}

var errEnough = errors.New("a look needs no more rows")

// look yields the first record of each tablet, straight from its BE.
func (s *tablets) look(ctx context.Context, ranges []cdc.Range) iter.Seq2[[]cdc.Message, error] {
	return func(yield func([]cdc.Message, error) bool) {
		for _, stretch := range ranges {
			for _, tablet := range s.within(stretch) {
				var messages []cdc.Message
				err := s.scanner.Read(ctx, s.plan, tablet, func() error { return nil }, func(record arrow.RecordBatch) error {
					messages = s.messages(stretch.Partition, tablet.ID, 1, record)
					return errEnough
				})
				if errors.Is(err, errEnough) {
					err = nil
				}
				if !yield(messages, err) || err != nil {
					return
				}
			}
		}
	}
}

// rowProperty is the property of a dead letter that holds its row as an Arrow file, in base64.
const rowProperty = "sidereal.arrow"

func (s *tablets) Pack(message *cdc.Message) (map[string]string, error) {
	part := message.Stored[0]
	row, err := gather.Record([]arrow.RecordBatch{part.Record}, []gather.Pick{{Row: int32(part.From)}})
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	err = encodeRecord(&encoded, row)
	return map[string]string{rowProperty: base64.StdEncoding.EncodeToString(encoded.Bytes())}, err
}

func (s *tablets) Unpack(split *cdc.Partition, at cdc.Position, properties map[string]string) (*cdc.Message, error) {
	var row arrow.RecordBatch
	encoded, err := base64.StdEncoding.DecodeString(properties[rowProperty])
	if err == nil {
		row, err = decodeRecord(encoded)
	}
	if err == nil && (row.NumRows() != 1 || !row.Schema().Equal(s.table.ArrowSchema())) {
		err = errSpoolDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the letter's copy of its row: %w", err)
	}
	return &s.messages(split, at.Ledger, at.Entry, row)[0], nil
}
