package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sidereal/internal/testbed"
)

// Partitions is the number of partitions of a Topic from NewTopic.
const Partitions = 2

const (
	topicScheme = "persistent://"
	// debeziumPrefix is the server's name and the schema, which Debezium puts before a table's name.
	debeziumPrefix = "shop.public."
	cleanupTimeout = 5 * time.Minute
	pollInterval   = 100 * time.Millisecond
)

// Topic is a partitioned topic, or a plain one for each of some tables, in a namespace of its own that retains every message.
type Topic struct {
	// Name is persistent://tenant/namespace/orders, or a pattern for the tables' topics.
	Name string
	// Names holds every topic, in the order of the tables.
	Names       []string
	partitioned bool
	namespace   string
	servers     *testbed.Servers
}

// NewTopic creates a partitioned topic, which the caller must Delete.
func (r *Rig) NewTopic(ctx context.Context) (*Topic, error) {
	t := &Topic{partitioned: true, namespace: "public/" + UniqueName(), servers: r.Servers}
	t.Name = topicScheme + t.namespace + "/" + Table
	t.Names = []string{t.Name}
	return t, t.create(ctx, Partitions)
}

// NewTableTopics creates a topic for each table, named as by Debezium. The caller must Delete them.
func (r *Rig) NewTableTopics(ctx context.Context, tables []string) (*Topic, error) {
	t := &Topic{namespace: "public/" + UniqueName(), servers: r.Servers}
	t.Name = topicScheme + t.namespace + "/" + regexp.QuoteMeta(debeziumPrefix) + ".*"
	for _, table := range tables {
		t.Names = append(t.Names, topicScheme+t.namespace+"/"+debeziumPrefix+table)
	}
	return t, t.create(ctx, 0)
}

func (t *Topic) create(ctx context.Context, partitions int) error {
	// A request that is given up could still create something, and nobody would delete it.
	ctx = context.WithoutCancel(ctx)
	policies := json.RawMessage(`{"bundles": {"numBundles": 1}, "retention_policies": {"retentionTimeInMinutes": -1, "retentionSizeInMB": -1}}`)
	if err := t.servers.Admin(ctx, http.MethodPut, "namespaces/"+t.namespace, policies, nil); err != nil {
		return err
	}
	if err := t.each(func(_ int, name string) error { return t.servers.CreateTopic(ctx, name, partitions) }); err != nil {
		return errors.Join(err, t.Delete())
	}
	return nil
}

// each works on several topics at once.
func (t *Topic) each(do func(i int, name string) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range t.Names {
		group.Go(func() error { return do(i, name) })
	}
	return group.Wait()
}

func (t *Topic) partitions() (names []string) {
	if !t.partitioned {
		return t.Names
	}
	for i := range Partitions {
		names = append(names, fmt.Sprint(t.Name, "-partition-", i))
	}
	return names
}

type subscriptionStats struct {
	MsgBacklog int64
	Consumers  []struct{ ConsumerName string }
}

// await polls each partition until a subscription exists on it and passes a check. It gives up if failed gives an error.
func (t *Topic) await(ctx context.Context, subscription string, patience time.Duration, failed func() error, check func(subscriptionStats) error) error {
	for waiting, deadline := t.partitions(), time.Now().Add(patience); len(waiting) > 0; {
		var stats struct{ Subscriptions map[string]subscriptionStats }
		if err := t.servers.Admin(ctx, http.MethodGet, adminPath(waiting[0])+"/stats?getPreciseBacklog=true", nil, &stats); err != nil {
			return err
		}
		err := errors.New("does not exist")
		if state, exists := stats.Subscriptions[subscription]; exists {
			err = check(state)
		}
		switch {
		case err == nil:
			waiting = waiting[1:]
		case time.Now().After(deadline):
			return fmt.Errorf("subscription %s of %s %w", subscription, waiting[0], err)
		default:
			if err := failed(); err != nil {
				return err
			}
			time.Sleep(pollInterval)
		}
	}
	return nil
}

// AwaitAcknowledged waits until a subscription exists and has no backlog.
func (t *Topic) AwaitAcknowledged(ctx context.Context, subscription string, patience time.Duration) error {
	return t.AwaitDrained(ctx, subscription, patience, func() error { return nil })
}

// AwaitDrained is AwaitAcknowledged for a consumer that still runs, until failed gives an error.
func (t *Topic) AwaitDrained(ctx context.Context, subscription string, patience time.Duration, failed func() error) error {
	return t.await(ctx, subscription, patience, failed, func(s subscriptionStats) error {
		if s.MsgBacklog > 0 {
			return fmt.Errorf("still has a backlog of %d entries", s.MsgBacklog)
		}
		return nil
	})
}

// AwaitConsumers waits until a subscription has a consumer on every partition whose name starts with a prefix, or until
// failed gives an error.
func (t *Topic) AwaitConsumers(ctx context.Context, subscription, prefix string, patience time.Duration, failed func() error) error {
	return t.await(ctx, subscription, patience, failed, func(s subscriptionStats) error {
		if len(s.Consumers) == 0 || !strings.HasPrefix(s.Consumers[0].ConsumerName, prefix) {
			return errors.New("lacks a consumer")
		}
		return nil
	})
}

// Rewind moves a subscription to the first message. Its consumers connect again by themselves.
func (t *Topic) Rewind(ctx context.Context, subscription string) error {
	return t.each(func(_ int, name string) error {
		return t.servers.Admin(ctx, http.MethodPost, adminPath(name)+"/subscription/"+url.PathEscape(subscription)+"/resetcursor/0", nil, nil)
	})
}

// Delete removes the topics and their namespace, with the commit logs that sidereal keeps there.
func (t *Topic) Delete() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if t.partitioned {
		if err := t.servers.Admin(ctx, http.MethodDelete, adminPath(t.Name)+"/partitions?force=true", nil, nil); err != nil {
			return err
		}
	}
	return t.servers.DeleteNamespace(t.namespace)
}

func adminPath(topic string) string { return "persistent/" + strings.TrimPrefix(topic, topicScheme) }
