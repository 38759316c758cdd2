package main

import (
	"context"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/shop"
)

func TestPublishesTheShopsEventsAtTheRate(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	servers := testbed.Shared(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	namespace, err := servers.NewNamespace(ctx)
	check(err)
	s := settings{url: servers.PulsarURL, topic: namespace + "/orders", rate: 100, count: 51, seed: 7}

	started := time.Now()
	published, err := publish(ctx, s)
	check(err)
	if took := time.Since(started); published != s.count || took < 500*time.Millisecond {
		t.Fatalf("published %d events in %s, want %d in half a second or more", published, took, s.count)
	}

	client, err := servers.Client()
	check(err)
	defer client.Close()
	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: s.topic, StartMessageID: pulsar.EarliestMessageID()})
	check(err)
	defer reader.Close()
	source := shop.New(s.seed)
	for range s.count {
		message, err := reader.Next(ctx)
		check(err)
		if want := source.Next(); message.Key() != want.Key || string(message.Payload()) != string(want.Value) {
			t.Fatalf("read %s %s, want %s %s", message.Key(), message.Payload(), want.Key, want.Value)
		}
	}
}
