package job

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
)

// past implements cdc.Past.
type past struct{ *term }

func (p past) Positions() cdc.Positions {
	return view(p.journal, func(s *state) cdc.Positions { return maps.Clone(s.Positions) })
}

func (p past) Gaps() cdc.Gaps { return view(p.journal, func(s *state) cdc.Gaps { return s.Gaps }) }

// Began is false again after a rewind to before the table's first change.
func (p past) Began(table string) bool {
	_, redirected := p.redirected.Load(table)
	return redirected || view(p.journal, func(s *state) bool {
		first, known := s.Firsts[table]
		return known && s.committed(first)
	})
}

// newFirsts returns the first change of each table that has none on record.
func (t *term) newFirsts(tables []*cdc.Changes) (firsts map[string]place) {
	for _, changes := range tables {
		first := placeOf(&changes.Origins[0])
		if t.KeepsHistory && view(t.journal, func(s *state) bool {
			_, known := s.Firsts[changes.Table.Name]
			_, isRead := s.Positions[first.Partition] // unlike the alias of a retry
			return !known && isRead
		}) {
			firsts = merged(firsts, map[string]place{changes.Table.Name: first})
		}
	}
	return firsts
}

// onlyTarget names the fact that holds the targetOf a source table, or "several".
func onlyTarget(source string) string { return "only target of " + source }

func targetOf(route cdc.Route) string {
	if route.Skip {
		return "none"
	}
	return "table " + route.Name
}

// noteTarget notices a source table that was once skipped, or loaded under another name or by another query.
// That may have kept no row, and so left no table to record it.
func (t *term) noteTarget(ctx context.Context, source cdc.SourceTable, route cdc.Route) error {
	if !t.KeepsHistory {
		return nil
	}
	if fact := "only query of " + source.String(); !route.Skip && (route.Derivation.Digest != "" || t.fact(fact) != "") {
		if err := t.noteOnly(ctx, fact, cmp.Or(route.Derivation.Digest, "none"), route); err != nil {
			return err
		}
	}
	return t.noteOnly(ctx, onlyTarget(source.String()), targetOf(route), route)
}

// noteOnly records a fact about a route, or that it has had several values.
func (t *term) noteOnly(ctx context.Context, fact, value string, route cdc.Route) error {
	first, err := t.establish(ctx, fact, value, false)
	if err != nil || first == value {
		return err
	}
	if !route.Skip {
		t.redirected.Store(route.Name, true)
	}
	_, err = t.establish(ctx, fact, "several", true)
	return err
}

// findGapBefore adds a gap unless a partition that is new to the job is read from its very first message.
func (t *term) findGapBefore(ctx context.Context, partition *cdc.Partition, start cdc.Position, gaps cdc.Gaps) error {
	if !t.KeepsHistory {
		return nil
	}
	whole, err := t.Source.Opens(ctx, partition, start)
	if !whole {
		gaps[partition.Name] = cdc.Gap{Until: start, Why: "the lake began there, and nothing shows that no message came before"}
	}
	return err
}

func (t *term) gapOfLoss(partition string, until cdc.Position) cdc.Gaps {
	if !t.KeepsHistory {
		return nil
	}
	return cdc.Gaps{partition: {Until: until, Why: "a loss of messages was accepted"}}
}

// gapsOfReplaced returns the gap that the deletion of a named thing leaves, if that is a topic or a subscription.
// How far it reaches is not known.
func (t *term) gapsOfReplaced(name string) cdc.Gaps {
	partition := name[strings.LastIndexByte(name, ' ')+1:]
	at, isRead := t.journal.position(partition)
	if !isRead {
		return nil
	}
	at.Entry++
	return t.gapOfLoss(partition, at)
}

func (t *term) noteGaps(ctx context.Context, gaps cdc.Gaps) error {
	if len(gaps) == 0 {
		return nil
	}
	return t.journal.append(ctx, record{Gaps: gaps})
}

// doubtEarlierHistory is for a log of format 3 or less, which did not record gaps.
func (s *state) doubtEarlierHistory() {
	if s.Chronicled {
		return
	}
	gaps := cdc.Gaps{}
	for partition, position := range s.Positions {
		gaps[partition] = cdc.Gap{Until: position, Why: "the release that read up to there kept no record of gaps"}
	}
	s.Gaps, s.Chronicled = gaps, true
}

// Progress is what a job's commit logs say, of all its shards together.
type Progress struct {
	// Positions is empty for a job that has never run.
	Positions cdc.Positions
	Gaps      cdc.Gaps
	// Feeds lists the topics that have fed each table.
	Feeds map[string][]string
	// Letters has the open dead letters as gaps, by table. Those whose table is not known are under "".
	Letters map[string]cdc.Gaps
	// Paused and Committing list the tables that are paused by name, and those of unfinished commits.
	Paused, Committing []string
	Retired            bool

	facts  map[string]string
	floors map[string]cdc.Positions
	// promised has the partitions of unfinished commits.
	promised cdc.Positions
}

// Reached returns the positions up to which a table holds every change, on the partitions that feed it.
// Unless it is settled, a commit is under way, and the table may hold more.
func (p *Progress) Reached(table string) (positions cdc.Positions, settled bool) {
	positions = reachedBy(table, p.Feeds[table], p.Positions, p.floors)
	return positions, !sharePartition(positions, p.promised) && !slices.Contains(p.Committing, table)
}

// Identity returns the one on record for a name, as cdc.Identities has it, or nothing.
func (p *Progress) Identity(name string) string { return p.facts[name] }

// IsPaused reports whether a table is paused, by name or with all others.
func (p *Progress) IsPaused(table string) bool { return isPaused(p.Paused, table) }

// Sources names the first source tables of a table, two at most.
func (p *Progress) Sources(table string) []string {
	return slices.DeleteFunc([]string{p.facts[firstSource+table], p.facts[secondSource(table)]}, func(source string) bool { return source == "" })
}

// Diverted reports whether a job that keeps history has skipped changes of a source table, or loaded them into another table than this.
func (p *Progress) Diverted(source, table string) bool {
	target := p.facts[onlyTarget(source)]
	return target != "" && target != targetOf(cdc.Route{Name: table})
}

// Progress needs no owner.
func (j *Job) Progress(ctx context.Context) (*Progress, error) {
	logs, err := j.readLogs(ctx)
	if err != nil {
		return nil, err
	}
	main := logs[0].state
	if logs[0].name != mainLog { // read last, so that it has the feeds of all that the shards have committed
		if main, err = j.readState(ctx, mainLog); err != nil {
			return nil, err
		}
	}
	p := &Progress{Positions: cdc.Positions{}, Feeds: main.Feeds, Letters: map[string]cdc.Gaps{}, facts: main.Facts}
	for _, log := range logs {
		maps.Copy(p.Positions, log.Positions)
		p.Retired = p.Retired || log.Retired
		p.Gaps, p.Paused = p.Gaps.With(log.Gaps), append(p.Paused, log.Paused...)
		for _, promise := range log.Intents {
			p.Committing, p.promised = append(p.Committing, promise.scope().tables...), merged(p.promised, promise.To)
		}
		for table, floors := range log.Floors {
			p.floors = merged(p.floors, map[string]cdc.Positions{table: merged(p.floors[table], floors)})
		}
		for _, a := range log.Asides {
			gap := cdc.Gaps{a.Partition: {Until: a.Position, Why: "dead letter " + a.Letter + " of job " + j.Name + " is open"}}
			if len(a.Changes) == 0 {
				p.Letters[""] = p.Letters[""].With(gap)
			}
			for _, change := range a.Changes {
				if table := change.Table; change.SupersededBy == "" {
					p.Letters[table] = p.Letters[table].With(gap)
				}
			}
		}
	}
	return p, nil
}
