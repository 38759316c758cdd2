package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sidereal/cdc"
)

// loss is one that has stopped the job or a lane. It is on record so that an operator can accept just that,
// and no later one. Its JSON form is part of the commit log's format.
type loss struct {
	What string `json:"what"`
	// Identity is set for a thing that was deleted: it is the fact of the loss's name.
	Identity string `json:"identity,omitempty"`
	// Partitions are those of a lane that has met a gap. What dropped messages of one has most likely done so in all.
	Partitions []string      `json:"partitions,omitempty"`
	Past       cdc.Positions `json:"past,omitempty"`
}

func (s *state) applyToLosses(r *record) {
	maps.DeleteFunc(s.Losses, func(_ string, l *loss) bool {
		return slices.ContainsFunc(l.Partitions, func(partition string) bool { _, moved := r.Done[partition]; return moved })
	})
	s.Losses = merged(s.Losses, r.Losses)
	maps.DeleteFunc(s.Losses, func(_ string, l *loss) bool { return l == nil })
}

// noteLoss records a loss, or with nil, that there is none.
func (t *term) noteLoss(ctx context.Context, name string, l *loss) error {
	return t.journal.update(ctx, func(s *state) *record {
		if reflect.DeepEqual(s.Losses[name], l) {
			return nil
		}
		return &record{Losses: map[string]*loss{name: l}}
	})
}

// noteGap records the loss, if any, for which a lane has stopped.
func (t *term) noteGap(ctx context.Context, l *lane, err error) {
	if gap := (*cdc.LossError)(nil); errors.As(err, &gap) {
		noted := &loss{What: gap.What, Past: gap.Past}
		for _, partition := range t.lanes.partitionsFrom(l, 0) {
			noted.Partitions = append(noted.Partitions, partition.Name)
		}
		_ = t.noteLoss(ctx, "gap in "+l.name, noted) // a failure ends the term
	}
}

func (t *term) planAcceptLoss(ctx context.Context, _ *request) (effect, error) {
	losses := view(t.journal, func(s *state) map[string]*loss { return maps.Clone(s.Losses) })
	if len(losses) == 0 {
		return effect{text: "it has reported no loss"}, nil
	}
	var texts []string
	accepted := record{Done: cdc.Positions{}, Losses: map[string]*loss{}}
	for _, name := range slices.Sorted(maps.Keys(losses)) {
		if accepted.Losses[name] = nil; losses[name].Identity != "" {
			texts, accepted.Gaps = append(texts, losses[name].What), accepted.Gaps.With(t.gapsOfReplaced(name))
		}
		for _, partition := range losses[name].Partitions {
			now, _ := t.journal.position(partition)
			next, err := t.pastGap(ctx, partition, now, losses[name].Past)
			if err != nil {
				return effect{}, err
			} else if next.Proof == cdc.Offloaded && next != now {
				accepted.Done[partition], texts = next, append(texts, fmt.Sprintf("the lake may lack changes of %s after %s", partition, spell(now)))
			} else if next != now {
				accepted.Done[partition], accepted.Gaps = next, accepted.Gaps.With(t.gapOfLoss(partition, next))
				texts = append(texts, fmt.Sprintf("%s is not read after %s up to %s", partition, spell(now), spell(next)))
			}
		}
	}
	if texts == nil {
		texts = []string{"a gap was reported, which is no longer there"}
	}
	return effect{"going on although " + strings.Join(texts, "; "), func(ctx context.Context) (record, error) {
		if err := t.checkSettled(accepted.Done); err != nil {
			return record{}, fmt.Errorf("%w; for a gap within that commit, start once with --accept-loss", err)
		}
		return accepted, t.commons.update(ctx, func(s *state) *record {
			forgotten := map[string]string{}
			for name, l := range losses {
				if l.Identity != "" && s.Facts[name] == l.Identity {
					forgotten[name] = ""
				}
			}
			if len(forgotten) == 0 {
				return nil
			}
			return &record{Facts: forgotten}
		})
	}}, nil
}

// pastGap returns the position from which a partition can be read on.
func (t *term) pastGap(ctx context.Context, partition string, now cdc.Position, past cdc.Positions) (next cdc.Position, err error) {
	var start, end cdc.Position
	if err := t.Retry(ctx, "measure a gap", func() (err error) {
		start, end, err = t.Source.Bounds(ctx, &cdc.Partition{Name: partition})
		return err
	}); err != nil {
		return now, err
	}
	if next = now; now.Precedes(start) || now.Entry >= 0 && end.Precedes(now) { // or the topic has lost its end
		next = start
	}
	if entry, given := past[partition]; given && (next.Precedes(entry) || entry.Proof == cdc.Offloaded) {
		next = entry
	}
	return next, nil
}
