package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// everyTable stands among the paused tables for all, also those that are yet to be seen.
const everyTable = "*"

// pausedError ends a lane before the first message of a paused table.
type pausedError string

func (e pausedError) Error() string {
	return fmt.Sprintf("table %s is paused, and nothing after its next message is read; `sidereal resume` goes on", string(e))
}

func isPaused(paused []string, table string) bool {
	return slices.Contains(paused, table) || slices.Contains(paused, everyTable)
}

// chooseTables spells the named tables as the job does.
func (t *term) chooseTables(ctx context.Context, names []string) (tables []string, err error) {
	if err := t.commons.refresh(ctx); err != nil {
		return nil, err
	}
	known := view(t.commons.known(), (*state).targets)
	known = append(known, t.paused()...)
	for _, table := range t.Declared {
		known = append(known, table.Name)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(known), func(table string) bool { return !strings.EqualFold(table, name) })
		if slices.Contains(found, name) {
			found = []string{name}
		} else if len(found) != 1 {
			return nil, fmt.Errorf("the job loads no table %q; it has seen %s", name, Listed(known))
		}
		tables = append(tables, found[0])
	}
	return tables, nil
}

func (t *term) paused() []string { return view(t.journal, func(s *state) []string { return s.Paused }) }

func (t *term) planPause(ctx context.Context, r *request) (effect, error) {
	tables, err := t.chooseTables(ctx, r.Tables)
	if r.Force {
		tables, err = r.Tables, nil
	}
	text := "paused " + Listed(tables)
	if len(tables) == 0 {
		tables, text = []string{everyTable}, "paused every table"
	}
	paused := slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.paused(), tables))))
	if len(paused) == len(t.paused()) {
		return effect{text: text + " already"}, err
	}
	return effect{text, recording(record{Paused: &paused})}, err
}

// planResume always has an effect, as the next term also tries the topics that have stopped.
func (t *term) planResume(ctx context.Context, r *request) (effect, error) {
	tables, err := t.chooseTables(ctx, r.Tables)
	if len(tables) == 0 {
		return effect{"resumed every table", recording(record{Paused: &[]string{}})}, err
	} else if slices.Contains(t.paused(), everyTable) {
		return effect{}, errors.New("the whole job is paused; name no table to resume it")
	}
	paused := slices.DeleteFunc(append([]string{}, t.paused()...), func(table string) bool { return slices.Contains(tables, table) })
	text := "resumed " + Listed(tables)
	if len(paused) > 0 {
		text += "; still paused: " + Listed(paused)
	}
	return effect{text, recording(record{Paused: &paused})}, nil
}
