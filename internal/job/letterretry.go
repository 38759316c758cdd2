package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/secret"
)

// retryRun is a series of retries from one partition, in the order of their positions.
//
// The lake drops changes at or before its mark for a partition, so it is told that retried changes come
// from another: one per run. A letter keeps its run, and no other joins that run while it is open. So
// however often a retry is cut short, the lake takes it once; and the changes keep their positions.
type retryRun struct {
	Number int          `json:"number"`
	Last   cdc.Position `json:"last"`
}

// retrying gives a letter its run.
type retrying struct {
	Letter string   `json:"letter"`
	Run    retryRun `json:"run"`
}

func (s *state) runFor(letter []*aside) retryRun {
	first, run := letter[0], s.Runs[letter[0].Partition]
	if run.Number == 0 || first.Position.Compare(run.Last) <= 0 ||
		slices.ContainsFunc(s.Asides, func(a *aside) bool { return a.Partition == first.Partition && a.Run == run.Number }) {
		run.Number++
	}
	run.Last = letter[len(letter)-1].Position
	return run
}

// underAlias returns changes that come from the given partition, unless that is nil.
func underAlias(tables []*cdc.Changes, alias *cdc.Partition) []*cdc.Changes {
	if alias == nil {
		return tables
	}
	aliased := make([]*cdc.Changes, len(tables))
	for i, changes := range tables {
		aliased[i] = new(*changes)
		aliased[i].Origins = slices.Clone(changes.Origins)
		for row := range aliased[i].Origins {
			aliased[i].Origins[row].Partition = alias
		}
	}
	return aliased
}

// standstill is the range of a batch that moves its partition no further.
func (t *term) standstill(partition string) cdc.Positions {
	position, _ := t.journal.position(partition)
	return cdc.Positions{partition: position}
}

// retryLetter commits a letter's changes as an ordinary batch, whose done record closes the letter.
func (t *term) retryLetter(ctx context.Context, r *request, letter []*aside) error {
	b := &batch{}
	if !outOfDate(letter) { // which need not even decode
		var err error
		if b, err = t.decodeLetter(ctx, letter); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(b.tables, func(c *cdc.Changes) bool { return isPaused(t.paused(), c.Table.Name) }); i >= 0 {
		return fmt.Errorf("table %s is paused; run `sidereal resume` first", b.tables[i].Table.Name)
	}
	letter, endTurn, err := t.awaitLetter(ctx, letter, b.scope().tables)
	if err != nil {
		return err
	}
	defer endTurn()
	b.to, b.answer = t.standstill(letter[0].Partition), &Answer{Request: r.ID, Letter: r.Letter, Closed: true}
	if outOfDate(letter) {
		b.answer.Text = "closed without loading: superseded by " + letter[len(letter)-1].Changes[0].SupersededBy
		return t.journal.append(ctx, record{Answer: b.answer})
	} else if b.tables == nil {
		return errors.New("its message gives no change under the present config; discard it")
	}
	if b.answer.Text, err = b.choose(letter, r.Force); err != nil {
		return err
	}
	if letter[0].Run == 0 {
		run := view(t.journal, func(s *state) retryRun { return s.runFor(letter) })
		if err := t.journal.append(ctx, record{Retrying: &retrying{r.Letter, run}}); err != nil {
			return err
		}
	}
	b.alias = t.aliasOf(b, r.Letter)
	return t.commit(ctx, b, &pacer{})
}

// rereadLetter returns the batch of a retry once more. Nothing can have superseded any of it meanwhile.
func (t *term) rereadLetter(ctx context.Context, id string) (*batch, error) {
	letter := t.journal.letter(id)
	b, err := t.decodeLetter(ctx, letter)
	if err != nil || b.tables == nil {
		return b, err
	}
	b.alias = t.aliasOf(b, id)
	_, err = b.choose(letter, true)
	return b, err
}

func (t *term) aliasOf(b *batch, letter string) *cdc.Partition {
	alias := *b.tables[0].Origins[0].Partition
	alias.Name, alias.Identity = fmt.Sprintf("%s#retry-%d", alias.Name, t.journal.letter(letter)[0].Run), t.ID()
	return &alias
}

// outOfDate reports whether all of a letter is superseded.
func outOfDate(letter []*aside) bool {
	return !slices.ContainsFunc(letter, func(a *aside) bool {
		return len(a.Changes) == 0 || slices.ContainsFunc(a.Changes, func(c Change) bool { return c.SupersededBy == "" })
	})
}

// decodeLetter reads a letter's messages by the present config. Being old, they may destroy nothing.
func (t *term) decodeLetter(ctx context.Context, letter []*aside) (*batch, error) {
	partitions := *t.partitions.Load()
	i := slices.IndexFunc(partitions, named(letter[0].Partition))
	if i < 0 {
		return nil, fmt.Errorf("the config no longer reads %s", letter[0].Partition)
	}
	decoder := t.NewDecoder(func(source cdc.SourceTable) (cdc.Route, error) {
		route, err := t.route(t.untilStop(ctx), source)
		route.OnDroppedColumn = cdc.Ignore
		return route, err
	})
	for _, a := range letter {
		stored, err := t.loadMessage(ctx, a)
		if err != nil {
			return nil, err
		}
		message, err := t.Source.Revive(ctx, partitions[i], a.Position, &stored.Original)
		if err == nil {
			err = decoder.Decode(message)
		}
		if err != nil {
			return nil, err
		}
	}
	b := &batch{}
	b.tables = append(b.tables, decoder.Flush()...)
	return b, b.unfit()
}

// choose omits the rows that were loaded with their message, or are superseded, and says what is left.
func (b *batch) choose(letter []*aside, force bool) (summary string, err error) {
	loaded, superseded := 0, 0
	for _, changes := range b.tables {
		name, appendKey := changes.Table.Name, keyTexts(changes)
		for row, number := range changeNumbers(changes) {
			a := letter[findAside(letter, placeOf(&changes.Origins[row]))]
			key := string(appendKey(nil, row))
			i := slices.IndexFunc(a.Changes, func(c Change) bool { return c.Table == name && c.Number == number && c.Key == key })
			switch {
			case !a.holds(name, number):
				b.omit(changes, row)
			case changes.Kinds[row] == cdc.Truncate:
				return "", errors.New("it is a truncation, which would take newer rows too; discard it")
			case i >= 0 && a.Changes[i].SupersededBy != "":
				b.omit(changes, row)
				superseded++
			case (i < 0 || key == "") && !force:
				return "", errNeedsForce(name, key, len(a.Changes) > 0)
			default:
				loaded++
			}
		}
	}
	switch {
	case loaded+superseded == 0:
		return "", errors.New("its message no longer leads to the table that refused it; restore that rule, or discard the letter")
	case superseded > 0:
		return fmt.Sprintf("loaded, but for the superseded changes (%d of %d)", superseded, loaded+superseded), nil
	}
	return "loaded", nil
}

func errNeedsForce(table, key string, hadKeys bool) error {
	why := fmt.Sprintf("its key, %s, could not be read at the time", secret.Value(key))
	if key == "" {
		why = "the table has no key"
	} else if hadKeys {
		why = fmt.Sprintf("its table or its key, now %s, is not what it was", secret.Value(key))
	}
	return fmt.Errorf("it is unknown whether table %s has a newer change, as %s; if you are sure that it has none, add --force", table, why)
}

func (t *term) discardLetter(ctx context.Context, r *request, letter []*aside) error {
	_, endTurn, err := t.awaitLetter(ctx, letter, nil)
	if err != nil {
		return err
	}
	defer endTurn()
	return t.journal.append(ctx, record{Answer: &Answer{Request: r.ID, Letter: r.Letter, Closed: true, Text: "discarded"}})
}

// awaitLetter takes the turn of a letter's partition and of some tables, and returns the letter as it is then.
func (t *term) awaitLetter(ctx context.Context, letter []*aside, tables []string) (now []*aside, endTurn func(), err error) {
	last := letter[len(letter)-1]
	touched := scope{to: t.standstill(last.Partition), tables: tables}
	if endTurn, err = t.turns.await(t.untilStop(ctx), touched); err != nil {
		return nil, nil, err
	}
	_, intents := t.journal.unfinished()
	switch now = t.journal.letter(last.Letter); {
	case len(now) == 0:
		err = errNotOpen
	case slices.ContainsFunc(intents, func(i *intent) bool { return i.scope().overlaps(touched) }):
		err = errors.New("an earlier commit to its table is unfinished; see what `sidereal run` says of that")
	case len(now) != len(letter) || !t.journal.committed(last.place):
		err = fmt.Errorf("the job has not yet committed what comes before %s; let `sidereal run` get past it first", last.locate())
	default:
		return now, endTurn, nil
	}
	endTurn()
	return nil, nil, err
}

// release lets the source forget a closed letter.
func (t *term) release(ctx context.Context, letter []*aside) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	for _, a := range letter {
		if err := t.Source.ReleaseLetter(ctx, a.Address); err != nil {
			t.Logger.Warn("cannot release a closed dead letter, so its topic keeps it", "letter", a.Letter, "error", err)
		}
	}
}
