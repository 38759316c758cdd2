package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// listTopics returns the named topics, then those that the pattern matches. The broker leaves out its own.
func listTopics(ctx context.Context, admin *admin, config *PulsarConfig) ([]string, error) {
	topics, _, err := listAndCount(ctx, admin, config)
	return topics, err
}

// listAndCount is listTopics, and under a pattern, also counts the partitions that each topic has in the namespace's list.
func listAndCount(ctx context.Context, admin *admin, config *PulsarConfig) (topics []string, listed map[string]int, err error) {
	topics = slices.Clone(config.Topics)
	if config.Pattern == nil {
		return topics, nil, nil
	}
	var all []string
	if err := admin.get(ctx, "persistent/"+topicName(config.Namespace), &all); err != nil {
		return nil, nil, err
	}
	slices.Sort(all)
	listed = map[string]int{}
	for _, partition := range all {
		topic := cdc.TopicOf(partition)
		if listed[topic]++; listed[topic] > 1 {
			continue
		}
		name := strings.TrimPrefix(topic, topicScheme+config.Namespace+"/")
		isOurs := ownTopicName.MatchString(name) || topic == config.LetterTopic
		if config.Pattern.MatchString(name) && !isOurs && !slices.Contains(config.Topics, topic) {
			topics = append(topics, topic)
		}
	}
	return topics, listed, nil
}

// partitionsOf returns a topic's partitions, without their identities.
func (a *admin) partitionsOf(ctx context.Context, topic string) ([]*cdc.Partition, error) {
	var metadata struct{ Partitions int }
	if err := a.get(ctx, topicPath(topic)+"/partitions", &metadata); errors.Is(err, errNotFound) {
		return nil, fault.Setupf("topic %s does not exist; correct `topics` or create it, "+
			"or use `topic_pattern` to wait for it (%w)", topic, err)
	} else if err != nil {
		return nil, err
	}
	if metadata.Partitions == 0 {
		return []*cdc.Partition{{Name: topic, Topic: topic, Number: -1}}, nil
	}
	partitions := make([]*cdc.Partition, metadata.Partitions)
	for i := range partitions {
		partitions[i] = &cdc.Partition{Name: fmt.Sprintf("%s-partition-%d", topic, i), Topic: topic, Number: i}
	}
	return partitions, nil
}

type partitionStats struct {
	TopicCreationTimeStamp int64
	Subscriptions          map[string]struct{ SubscriptionProperties map[string]string }
}

func (s *partitionStats) identity() string { return strconv.FormatInt(s.TopicCreationTimeStamp, 10) }

// Discover goes on after a refusal, so that the job hears of every topic that is not what it was.
func (s *pulsarSource) Discover(ctx context.Context, job cdc.Subscriber) ([][]*cdc.Partition, error) {
	topics, listed, err := listAndCount(ctx, s.admin, &s.PulsarConfig)
	if err != nil {
		return nil, err
	}
	groups, refusals := make([][]*cdc.Partition, len(topics)), make([]error, len(topics))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i, topic := range topics {
		calls.Go(func() (err error) {
			if last := s.steady.recall(topic, listed[topic]); last != nil && len(topics) > crowd && s.Lease == 0 {
				if groups[i], err = job.Share(ctx, slices.Clone(last.partitions)); err != nil || s.steady.vouchesFor(last, groups[i]) {
					return err
				}
			}
			groups[i], refusals[i], err = s.discoverTopic(ctx, job, topic, listed[topic])
			return err
		})
	}
	err = calls.Wait()
	return slices.DeleteFunc(groups, func(group []*cdc.Partition) bool { return len(group) == 0 }), cmp.Or(cmp.Or(refusals...), err)
}

// discoverTopic returns the partitions of a topic that the job reads, and what is wrong with the first that it refuses.
func (s *pulsarSource) discoverTopic(ctx context.Context, job cdc.Subscriber, topic string, listed int) (ours []*cdc.Partition, refusal, err error) {
	found := look{listed: listed, began: time.Now()}
	defer func() {
		if refusal == nil && err == nil {
			s.steady.remember(topic, found)
		} else {
			s.steady.looks.Delete(topic)
		}
	}()
	if found.partitions, err = s.admin.partitionsOf(ctx, topic); err != nil {
		return nil, nil, err
	}
	if ours, err = job.Share(ctx, slices.Clone(found.partitions)); err != nil || len(ours) == 0 {
		return ours, nil, err
	}
	for _, partition := range ours {
		if err := s.subscribe(ctx, partition, job.ID(), job); fault.IsSetup(err) {
			refusal = cmp.Or(refusal, err)
		} else if err != nil {
			return ours, refusal, err
		}
	}
	s.warnOfDroppingPolicies(ctx, topic)
	return ours, refusal, nil
}

// Ledger is a segment of a partition that Pulsar holds.
type Ledger struct {
	Partition          *cdc.Partition
	ID, Entries, Bytes int64
	// Open is set on the ledger that is still being written.
	Open bool
}

// Ledgers lists the ledgers of the configured topics, partition by partition. It changes nothing.
func Ledgers(ctx context.Context, config PulsarConfig) ([]Ledger, error) {
	admin := newAdmin(&config)
	topics, err := listTopics(ctx, admin, &config)
	if err != nil {
		return nil, err
	}
	var ledgers []Ledger
	for _, topic := range topics {
		partitions, err := admin.partitionsOf(ctx, topic)
		if err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			var stats partitionStats
			if err := admin.get(ctx, topicPath(partition.Name)+"/stats", &stats); err != nil {
				return nil, err
			}
			partition.Identity = stats.identity()
			storage, err := admin.storage(ctx, partition.Name)
			if err != nil {
				return nil, err
			}
			for i, ledger := range storage.Ledgers {
				ledgers = append(ledgers, Ledger{partition, ledger.ID, ledger.Entries, ledger.Size, i == len(storage.Ledgers)-1})
			}
		}
	}
	return ledgers, nil
}
