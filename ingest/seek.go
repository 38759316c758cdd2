package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

func (s *pulsarSource) Locate(ctx context.Context, partition *cdc.Partition, start cdc.Start) (cdc.Position, error) {
	// The end is read first, so that a message which comes meanwhile is after it.
	storage, err := s.admin.storage(ctx, partition.Name)
	if err != nil {
		return cdc.Position{}, err
	}
	end := cdc.Position(storage.LastConfirmedEntry)
	switch {
	case start.Subscription != "":
		return s.locateSubscription(ctx, partition, storage, start.Subscription)
	case start.From != nil:
		return storage.beforeNext(wholeEntry(start.From.Ledger, start.From.Entry-1)), nil
	case start.Latest || len(storage.Ledgers) == 0 && len(start.Messages) == 0:
		return end, nil
	case start.Earliest():
		return wholeEntry(storage.Ledgers[0].ID, -1), nil
	case len(start.Messages) > 0:
		return s.locateMessage(ctx, partition, storage, start.Messages)
	}
	var first struct{ LedgerID, EntryID int64 }
	if err := s.admin.get(ctx, fmt.Sprintf("%s/messageid/%d", topicPath(partition.Name), start.Time.UnixMilli()), &first); err != nil {
		return cdc.Position{}, err
	}
	if before := wholeEntry(first.LedgerID, max(-1, first.EntryID-1)); before.Compare(end) < 0 {
		return before, nil
	}
	return end, nil
}

// locateSubscription only reads where another's subscription stands. A partition that was added since that was last
// used lacks it, and is read from its start.
func (s *pulsarSource) locateSubscription(ctx context.Context, partition *cdc.Partition, stored *storage, name string) (cdc.Position, error) {
	if acknowledged, found := stored.standing(name); found {
		return stored.beforeNext(acknowledged), nil
	}
	if partition.Number > 0 {
		first, err := s.admin.storage(ctx, partition.Topic+"-partition-0")
		if err != nil {
			return cdc.Position{}, err
		} else if _, found := first.standing(name); found {
			return stored.beforeNext(wholeEntry(-1, -1)), nil
		}
	}
	return cdc.Position{}, fault.Setupf("%w of %s has the name %q", cdc.ErrNoSubscription, partition.Name, name)
}

// standing is acknowledged for a subscription whose name the broker may have escaped.
func (s *storage) standing(subscription string) (_ cdc.Position, found bool) {
	for escaped, cursor := range s.Cursors {
		if name, _ := url.QueryUnescape(escaped); name == subscription {
			return cdc.Position(cursor.MarkDeletePosition), true
		}
	}
	return cdc.Position{}, false
}

// beforeNext returns the position just before the first entry that follows any position, or else the end.
func (s *storage) beforeNext(after cdc.Position) cdc.Position {
	for next := range s.entriesBetween(after, cdc.Position{Ledger: math.MaxInt64}) {
		return wholeEntry(next.Ledger, next.Entry-1)
	}
	return cdc.Position(s.LastConfirmedEntry)
}

// Opens goes by the version of the partition's list of ledgers. Adding a ledger counts one, and so does trimming
// or any other change, such as dropping an empty ledger: a partition can be whole without this proof.
func (s *pulsarSource) Opens(ctx context.Context, partition *cdc.Partition, at cdc.Position) (bool, error) {
	var list struct {
		Version int
		Ledgers []struct{ LedgerID int64 }
	}
	if err := s.admin.get(ctx, topicPath(partition.Name)+"/internal-info", &list); errors.Is(err, errDenied) {
		return false, nil
	} else if err != nil {
		return false, whileDeleted(err)
	}
	return list.Version == len(list.Ledgers) && list.Version > 0 && at.Compare(wholeEntry(list.Ledgers[0].LedgerID, -1)) <= 0, nil
}

// locateMessage reads the message, as a position that names none would later look like a loss.
func (s *pulsarSource) locateMessage(ctx context.Context, partition *cdc.Partition, storage *storage, ids cdc.Positions) (cdc.Position, error) {
	id, named := ids[partition.Name]
	if !named {
		id, named = ids[""]
	}
	found := false
	for _, ledger := range storage.Ledgers {
		if !named || ledger.ID != id.Ledger || id.Entry >= ledger.Entries {
			continue
		}
		if err := s.peek(ctx, partition.Name, id, func(at cdc.Position, message pulsar.Message) (bool, error) {
			found = at.Compare(id) == 0
			return at.Compare(id) < 0 && (at.Entry < id.Entry || at.Index+1 < message.ID().BatchSize()), nil
		}); err != nil {
			return cdc.Position{}, err
		}
	}
	switch {
	case !named:
		return id, fault.Setupf("%w is named for %s", cdc.ErrNoMessage, partition.Name)
	case !found:
		return id, fault.Setupf("%w of %s has the id %s", cdc.ErrNoMessage, partition.Name, id)
	case id.Index > 0:
		return id.Before(), nil
	}
	return wholeEntry(id.Ledger, id.Entry-1), nil
}

func (s *pulsarSource) Seek(ctx context.Context, partition *cdc.Partition, after cdc.Position) error {
	next := map[string]any{"ledgerId": after.Ledger, "entryId": after.Entry + 1, "batchIndex": -1}
	if after.Partial {
		next["entryId"] = after.Entry
	}
	return s.admin.call(ctx, http.MethodPost, s.subscriptionPath(partition.Name)+"/resetcursor", next, nil)
}
