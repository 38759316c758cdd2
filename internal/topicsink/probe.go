package topicsink

import (
	"context"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/survey"
)

// Probe implements survey.Sink.
func (s *sink) Probe(ctx context.Context, r *survey.Report) survey.Targets {
	if !s.publisher.Probe(ctx, r, strings.ReplaceAll(s.config.Topics[0], TablePlaceholder, "table")) {
		return nil
	}
	if !s.config.PerTable() {
		s.probeTopics(ctx, r, s.config.Topics)
	}
	return preview{s}
}

func (s *sink) probeTopics(ctx context.Context, r *survey.Report, topics []string) {
	for _, topic := range topics {
		s.publisher.ProbeTopic(ctx, r, cdc.TopicOf(topic))
	}
}

type preview struct{ *sink }

func (preview) Close() {}

func (p preview) Preview(ctx context.Context, r *survey.Report, load survey.Load) error {
	t, err := p.targetOf(load.Table.Name)
	if err != nil || load.Incomplete {
		return err
	} else if err := p.config.Check(load.Table); err != nil {
		return err
	}
	if p.config.PerTable() {
		p.probeTopics(ctx, r, t.topics)
	}
	form := p.config.Value.Name
	if p.config.Upsert {
		form = "upserts in " + form
	}
	r.Plan("pulsar", load.Table.Name, fmt.Sprintf("publish to %s, as %s", strings.Join(t.topics, ", "), form))
	if load.Changes == nil {
		return nil
	}
	w, err := p.config.newWriter(load.Changes)
	if err != nil {
		return err
	}
	for blame := range p.refusals(w) {
		load.Refuse(blame)
	}
	return nil
}
