package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/fault"
)

const (
	// feedRows is how many changes are decoded before they are sorted. Twice as many may be, to keep the halves of an update together.
	feedRows = 20_000
	// maxMoving bounds the keys between which values are followed in one look.
	maxMoving = 200_000
)

// feed reads the source through the pipeline's decoder, and hands the changes to the look that is under way.
type feed struct {
	*session
	*subscription
	decoder cdc.Decoder
	// partitions are numbered as they are met. read has the positions up to which they are read.
	partitions []*cdc.Partition
	numbers    map[string]int64
	read       cdc.Positions
	// taken counts the changes.
	taken atomic.Int64
	// lost counts the messages of which not even the keys could be read.
	lost      int
	firstLost error
}

func newFeed(s *session) *feed {
	f := &feed{session: s, subscription: newSubscription(s.Reader), numbers: map[string]int64{}, read: cdc.Positions{}}
	f.decoder = s.Reader.NewDecoder(s.route)
	return f
}

// route is the job's, for the tables that are compared, but stops at nothing.
func (s *session) route(source cdc.SourceTable) (cdc.Route, error) {
	route, _ := s.Reader.Route(source)
	t := s.byName[route.Name]
	if route.Skip = route.Skip || t == nil || t.Error != ""; route.Skip {
		return route, nil
	}
	if route.OnDroppedColumn = cdc.Ignore; route.OnTruncate != cdc.Ignore {
		route.OnTruncate = cdc.Apply
	}
	route.Target = cdc.Target{
		Upsert: true, Merged: len(s.progress.Sources(t.Table)) > 1,
		Describe: func() (*cdc.Table, error) { return t.definition.Target, nil },
	}
	return route, nil
}

// advance reads up to the source's present end, or to some positions if those are later.
func (f *feed) advance(ctx context.Context, least cdc.Positions) error {
	partitions, err := f.discover(ctx)
	if err != nil {
		return err
	}
	var ranges []cdc.Range
	for _, partition := range partitions {
		var start, end cdc.Position
		if err := f.Reader.Retry(ctx, "look at "+partition.Name, func() (err error) {
			start, end, err = f.Reader.Source.Bounds(ctx, partition)
			return err
		}); err != nil {
			return err
		}
		if _, known := f.numbers[partition.Name]; !known {
			if err := f.takeUp(ctx, partition, start); err != nil {
				return err
			}
		}
		if at, has := least[partition.Name]; has && end.Precedes(at) {
			end = at
		}
		ranges = append(ranges, cdc.Range{Partition: partition, Until: &end})
	}
	for ended := false; !ended; {
		if err := f.Reader.Retry(ctx, "read the source", func() error {
			before := maps.Clone(f.read)
			err := f.readRanges(ctx, ranges)
			if ended = err == nil; fault.IsPassing(err) && !maps.Equal(before, f.read) {
				return nil // a long reading may meet any number of failures
			}
			return err
		}); err != nil {
			return err
		}
	}
	return f.flush()
}

// takeUp starts a partition where the first change that matters may be.
func (f *feed) takeUp(ctx context.Context, partition *cdc.Partition, earliest cdc.Position) error {
	if known := f.progress.Identity(ingest.IdentityName(partition.Name)); f.Follows && known != "" && known != partition.Identity {
		return fmt.Errorf("%s was deleted and created again, so the positions of job %s mean nothing; see `sidereal accept-loss --help`", partition.Name, f.Job.Name)
	}
	start := endOfAll
	for _, t := range f.tables {
		if t.Error != "" {
			continue
		}
		floor := positionOn(t.floor, partition.Name)
		if t.against == Source && !t.mayBeFedBy(partition) {
			floor = positionOn(t.loaded, partition.Name)
		} else if t.against == Source {
			if err := f.checkWhole(ctx, t, partition, earliest); err != nil {
				return err
			}
		}
		if floor.Compare(start) < 0 {
			start = floor
		}
	}
	if start == cdc.Beginning || start == endOfAll {
		start = earliest
	} else if earliest.Precedes(start) {
		if err := f.Reader.Retry(ctx, "move the subscription", func() error { return f.Reader.Source.Seek(ctx, partition, start) }); err != nil {
			return err
		}
	} else if f.isRetired && start.Ledger < earliest.Ledger {
		return fmt.Errorf("a job is retired, and Pulsar has trimmed %s past where it stopped, so what has changed since is not known", partition.Name)
	}
	f.numbers[partition.Name], f.read[partition.Name] = int64(len(f.partitions)), start
	f.partitions = append(f.partitions, partition)
	return nil
}

func (t *table) mayBeFedBy(partition *cdc.Partition) bool {
	return len(t.topics) == 0 || slices.Contains(t.topics, partition.Topic)
}

func (f *feed) checkWhole(ctx context.Context, t *table, partition *cdc.Partition, earliest cdc.Position) error {
	return f.Reader.Retry(ctx, "look at "+partition.Name, func() error {
		opens, err := f.Reader.Source.Opens(ctx, partition, earliest)
		if err == nil && !opens {
			f.noteGap(t, partition.Name+": nothing shows that the source still has its first message")
		}
		return err
	})
}

func (f *feed) readRanges(ctx context.Context, ranges []cdc.Range) error {
	reader := f.Reader.Source.NewReader()
	defer reader.Close()
	var added []cdc.Range
	for _, stretch := range ranges {
		if stretch.After = f.read[stretch.Partition.Name]; stretch.After.Precedes(*stretch.Until) {
			if err := reader.Add(ctx, stretch); err != nil {
				return err
			}
			added = append(added, stretch)
		}
	}
	for messages := 1; len(added) > 0; messages++ {
		message, err := reader.Next(ctx, nil)
		if err == io.EOF { //nolint:errorlint // a connection's error may wrap it
			break
		} else if message == nil && err == nil {
			continue
		} else if err = f.decode(message, err); err != nil {
			return err
		}
		f.read[message.Partition.Name] = message.Position
		size := f.decoder.Pending()
		if full := max(size.Rows/feedRows, size.Bytes/(f.Memory/8)); full > 1 || full == 1 && !size.EndsInRetraction {
			if err := f.flush(); err != nil {
				return err
			}
		}
		if messages%feedRows == 0 {
			_ = reader.Acknowledge(ctx, f.read) // it only frees what has been read
		}
	}
	_ = reader.Acknowledge(ctx, f.read)
	for _, stretch := range added {
		if f.read[stretch.Partition.Name].Precedes(*stretch.Until) {
			f.read[stretch.Partition.Name] = *stretch.Until
		}
	}
	return nil
}

func blamesMessage(err error) bool {
	return errors.As(err, new(*cdc.MessageError)) && !fault.IsSetup(err) && !fault.IsPassing(err)
}

// decode takes what a reader has returned. Of a bad message it takes the keys, as a job does for a dead letter.
func (f *feed) decode(message *cdc.Message, readErr error) error {
	err := readErr
	if err == nil {
		err = f.decoder.Decode(message)
	}
	if message == nil || !blamesMessage(err) {
		return err
	}
	var keys []*cdc.Changes
	if readErr == nil {
		var keysErr error
		if keys, keysErr = f.decodeAlone(message, true); fault.IsPassing(keysErr) {
			return keysErr
		}
	}
	if len(keys) == 0 || slices.ContainsFunc(keys, func(changes *cdc.Changes) bool {
		t := f.byName[changes.Table.Name]
		return !t.keyed() || !t.canKey(changes.Table)
	}) {
		f.noteLost(err)
		return nil
	} else if err := f.flush(); err != nil {
		return err
	}
	for _, changes := range keys {
		if err := f.take(changes, unreadable); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) noteLost(err error) {
	if f.lost++; f.firstLost == nil {
		f.firstLost = err
	}
}

func (s *session) decodeAlone(message *cdc.Message, keysOnly bool) ([]*cdc.Changes, error) {
	decoder := s.Reader.NewDecoder(func(source cdc.SourceTable) (cdc.Route, error) {
		route, err := s.route(source)
		route.KeysOnly = keysOnly
		return route, err
	})
	err := decoder.Decode(message)
	return slices.DeleteFunc(decoder.Flush(), func(changes *cdc.Changes) bool { return changes.Unfit != nil }), err
}

func (f *feed) flush() error {
	for _, changes := range f.decoder.Flush() {
		if err := f.take(changes, 0); err != nil {
			return err
		}
	}
	return nil
}
