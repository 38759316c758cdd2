package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/job"
)

const (
	// Lease is how long Pulsar keeps messages for a verification that has been killed.
	Lease = 10 * time.Minute
	// endTimeout bounds the deleting of the subscriptions.
	endTimeout = 30 * time.Second
)

// subscription keeps the topics' messages for as long as a verification runs. It implements cdc.Subscriber.
type subscription struct {
	owner *job.Job
	id    string

	mutex sync.Mutex
	// chosen are the topics to subscribe to, unless all are.
	chosen     []string
	choosesAll bool
	subscribed map[string]bool
	identities map[string]string
}

func newSubscription(owner *job.Job) *subscription {
	return &subscription{owner: owner, id: rand.Text(), subscribed: map[string]bool{}, identities: map[string]string{}}
}

// choose adds some topics, and with none, all.
func (s *subscription) choose(topics []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.chosen, s.choosesAll = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.chosen, topics)))), s.choosesAll || len(topics) == 0
}

// discover subscribes to what is new, and renews the lease of the rest.
func (s *subscription) discover(ctx context.Context) (partitions []*cdc.Partition, err error) {
	err = s.owner.Retry(ctx, "subscribe", func() error {
		groups, err := s.owner.Source.Discover(ctx, s)
		partitions = slices.Concat(groups...)
		return err
	})
	return partitions, err
}

// keep renews the lease until the result is called, which deletes the subscriptions.
func (s *subscription) keep(ctx context.Context) (end func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for sleep(ctx, Lease/5) == nil {
			_, _ = s.owner.Source.Discover(ctx, s) // the next reading notices a subscription that has gone
		}
	})
	return func() error {
		cancel()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), endTimeout)
		defer cancel()
		var errs []error
		for _, partition := range slices.Sorted(maps.Keys(s.subscribed)) {
			errs = append(errs, s.owner.Retry(ctx, "delete a subscription", func() error { return s.owner.Source.Unsubscribe(ctx, partition) }))
		}
		return errors.Join(errs...)
	}
}

func (s *subscription) ID() string { return s.id }

func (s *subscription) Share(_ context.Context, partitions []*cdc.Partition) ([]*cdc.Partition, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.choosesAll && !slices.Contains(s.chosen, partitions[0].Topic) {
		return nil, nil
	}
	for _, partition := range partitions {
		s.subscribed[partition.Name] = true
	}
	return partitions, nil
}

func (s *subscription) Check(_ context.Context, name, identity string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if known := s.identities[name]; known != "" && known != identity {
		return fmt.Errorf("%s was deleted meanwhile; verify again", name)
	}
	s.identities[name] = identity
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
