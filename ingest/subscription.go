package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// A subscription's properties say which commit log holds its position, tell it from a namesake, and say when its lease ends.
const (
	logProperty      = "sidereal.log"
	identityProperty = "sidereal.id"
	expiryProperty   = "sidereal.expires"
	// draftProperty marks one that may not stand at the earliest message yet.
	draftProperty = "sidereal.draft"
)

func (s *pulsarSource) subscriptionPath(partition string) string {
	return topicPath(partition) + "/subscription/" + s.subscription()
}

// IdentityName returns the name under which a job knows a partition's identity.
func IdentityName(partition string) string { return "topic " + partition }

// subscribe fills in a partition's identity, and creates or checks the job's subscription to it.
func (s *pulsarSource) subscribe(ctx context.Context, partition *cdc.Partition, logID string, identities cdc.Identities) error {
	var stats partitionStats
	if err := s.admin.get(ctx, topicPath(partition.Name)+"/stats", &stats); errors.Is(err, errNotFound) {
		return fault.Passing(err) // a topic that is being created or deleted
	} else if err != nil {
		return err
	}
	partition.Identity = stats.identity()
	s.deleteExpired(ctx, partition.Name, &stats)
	name := fmt.Sprintf("subscription %s of %s", s.subscription(), partition.Name)
	existing, exists := stats.Subscriptions[s.subscription()]
	properties := existing.SubscriptionProperties
	// Both are checked, so that the operator accepts both at once, but a new topic explains its missing subscription.
	topicErr := identities.Check(ctx, IdentityName(partition.Name), partition.Identity)
	if err := cmp.Or(topicErr, identities.Check(ctx, name, properties[identityProperty])); err != nil {
		return err
	}
	isDraft := properties[draftProperty] != ""
	if properties[logProperty] == logID && s.Lease == 0 && !isDraft {
		return nil
	}
	if properties[logProperty] != "" && properties[logProperty] != logID {
		problem := fmt.Sprintf("%s belongs to another commit log than %s, so what was committed last is unknown: "+
			"the log was deleted or has expired, or a job of the same name keeps its log in another namespace", name, s.logTopic(""))
		if !s.AcceptLoss {
			return fault.Setupf("%s; give the job another `name`, or start once with --accept-loss to go on from the last acknowledgement", problem)
		}
		s.Logger.Warn("going on, as --accept-loss says", "problem", problem)
	}
	identity := cmp.Or(properties[identityProperty], rand.Text())
	properties = map[string]string{logProperty: logID, identityProperty: identity}
	if s.Lease > 0 {
		properties[expiryProperty] = time.Now().Add(s.Lease).UTC().Format(time.RFC3339)
	}
	var err error
	if !exists {
		err = s.createDraft(ctx, partition, properties)
	} else if isDraft {
		err = s.seekEarliest(ctx, partition)
	} // Any other stays where it is: it may have been made ahead of the job, to keep the messages for it.
	if err == nil {
		err = s.admin.call(ctx, http.MethodPut, s.subscriptionPath(partition.Name)+"/properties", properties, nil)
	}
	if err != nil {
		return whileDeleted(err)
	}
	return identities.Check(ctx, name, identity)
}

// createDraft creates the subscription at the earliest message. The broker makes it at the end and then moves it,
// so a call that fails can leave one that has skipped the backlog.
func (s *pulsarSource) createDraft(ctx context.Context, partition *cdc.Partition, properties map[string]string) error {
	properties = maps.Clone(properties)
	properties[draftProperty] = "true"
	err := s.admin.call(ctx, http.MethodPut, s.subscriptionPath(partition.Name), map[string]any{"ledgerId": -1, "entryId": -1, "properties": properties}, nil)
	if errors.Is(err, errExists) {
		return fault.Passing(err)
	}
	return err
}

func (s *pulsarSource) seekEarliest(ctx context.Context, partition *cdc.Partition) error {
	earliest, err := s.Locate(ctx, partition, cdc.Start{})
	if err != nil {
		return err
	}
	return s.Seek(ctx, partition, earliest)
}

// deleteExpired deletes the subscriptions that killed commands have left. The broker refuses while one has a
// consumer, and the next look tries again.
func (s *pulsarSource) deleteExpired(ctx context.Context, partition string, stats *partitionStats) {
	for name, other := range stats.Subscriptions {
		expiry, err := time.Parse(time.RFC3339, other.SubscriptionProperties[expiryProperty])
		if err != nil || time.Now().Before(expiry) || !strings.HasPrefix(name, namePrefix) || name == s.subscription() {
			continue
		}
		if s.admin.call(ctx, http.MethodDelete, topicPath(partition)+"/subscription/"+url.PathEscape(name), nil, nil) == nil {
			s.Logger.Info("deleted a subscription that a killed command has left", "topic", partition, "subscription", name)
		}
	}
}

func (s *pulsarSource) Unsubscribe(ctx context.Context, partition string) error {
	if err := s.admin.call(ctx, http.MethodDelete, s.subscriptionPath(partition), nil, nil); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

func (s *pulsarSource) Bounds(ctx context.Context, partition *cdc.Partition) (start, end cdc.Position, err error) {
	storage, err := s.admin.storage(ctx, partition.Name)
	if err != nil {
		return start, end, err
	}
	if start, err = storage.acknowledged(s.subscription()); err != nil {
		return start, end, err
	}
	// On a topic that is trimmed to nothing, a new subscription stands at the start of the last ledger that has gone.
	if len(storage.Ledgers) > 0 && start.Ledger < storage.Ledgers[0].ID {
		start = wholeEntry(storage.Ledgers[0].ID, -1)
	}
	return start, storage.lastEntry(start), nil
}

// lastEntry returns the position of the last entry, or another if there is none.
func (s *storage) lastEntry(none cdc.Position) cdc.Position {
	for _, ledger := range slices.Backward(s.Ledgers) {
		if ledger.Entries > 0 {
			return wholeEntry(ledger.ID, ledger.Entries-1)
		}
	}
	return none
}

// Backlog scales the broker's count of entries by the messages per entry since it loaded the topic.
func (s *pulsarSource) Backlog(ctx context.Context, partition *cdc.Partition) (backlog cdc.Backlog, err error) {
	var stats struct {
		MsgInCounter  float64
		Subscriptions map[string]struct{ MsgBacklog, EarliestMsgPublishTimeInBacklog int64 }
	}
	path := topicPath(partition.Name)
	if err := s.admin.get(ctx, path+"/stats?getPreciseBacklog=true&subscriptionBacklogSize=false&getEarliestTimeInBacklog=true"+
		"&excludePublishers=true&excludeConsumers=true", &stats); err != nil {
		return backlog, err
	}
	subscription := stats.Subscriptions[s.subscription()]
	if backlog.Messages = subscription.MsgBacklog; backlog.Messages == 0 {
		return backlog, nil
	}
	if subscription.EarliestMsgPublishTimeInBacklog > 0 {
		backlog.Oldest = time.UnixMilli(subscription.EarliestMsgPublishTimeInBacklog)
	}
	var stored struct{ EntriesAddedCounter float64 }
	if err := s.admin.get(ctx, path+"/internalStats", &stored); err != nil {
		return backlog, err
	}
	if stored.EntriesAddedCounter > 0 {
		backlog.Messages = int64(math.Round(float64(backlog.Messages) * max(1, stats.MsgInCounter/stored.EntriesAddedCounter)))
	}
	return backlog, nil
}
