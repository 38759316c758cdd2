package ingest

import (
	"log/slog"
	"testing"

	"sidereal/internal/fault"
)

func TestARefusalConcernsOnlyTheOutletsThatWaitForIt(t *testing.T) {
	// Outlets without topics need no broker.
	publisher, err := NewPublisher(PublisherConfig{URL: "pulsar://127.0.0.1:1", Logger: slog.New(slog.DiscardHandler)})
	wantKind(t, isNil, err, "")
	defer publisher.Close()
	refused, err := publisher.Connect(t.Context(), nil)
	wantKind(t, isNil, err, "")
	other, err := publisher.Connect(t.Context(), nil)
	wantKind(t, isNil, err, "")

	publisher.heard.sending.Store(refused, nil)
	publisher.heard.refused("NotAllowedError: too large")
	publisher.heard.sending.Delete(refused)
	wantKind(t, fault.IsSetup, refused.failure(t.Context()), "too large")

	publisher.heard.refused("NotAllowedError: its next message is too large as well")
	other.end(errDisconnected)
	wantKind(t, fault.IsPassing, other.Send(t.Context(), nil), "the connection was lost")
}
