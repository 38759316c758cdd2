package job

import (
	"errors"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// batch is a range of messages on its way to the sink. Its changes stay as they were decoded, and each
// try to load it sifts them anew.
type batch struct {
	tables    []*cdc.Changes
	undecoded []*undecoded
	to        cdc.Positions
	// gaps are the accepted losses within it.
	gaps cdc.Gaps
	// omitted marks the rows that are repeats, or that a retry does not want.
	omitted map[*cdc.Changes][]bool
	// marks and answer are recorded when the batch is done. Only a retry has an answer.
	marks  marks
	answer *Answer
	// alias stands in for the partition of a retry.
	alias *cdc.Partition
	// reload is set once the batch has an intent, and names the tables that it still owes.
	reload []string
	// loaded counts the changes that the sink has taken, by table.
	loaded map[string]*kindCounts
	// unsent has, by table, the Drops that the sink was not given, as the table had no row left.
	unsent map[string][]cdc.Drop
}

// undecoded is a bad message.
type undecoded struct {
	blame     *cdc.MessageError
	published int64
	// keys are its changes with only their key columns, if those could be read.
	keys []*cdc.Changes
}

// decoded returns all changes, also those of which only the keys are known.
func (b *batch) decoded() []*cdc.Changes {
	all := slices.Clip(b.tables)
	for _, bad := range b.undecoded {
		all = append(all, bad.keys...)
	}
	return all
}

func (b *batch) scope() scope {
	s := scope{to: b.to}
	for _, changes := range b.decoded() {
		s.tables = append(s.tables, changes.Table.Name)
	}
	return s
}

func (b *batch) omit(changes *cdc.Changes, row int) {
	if b.omitted == nil {
		b.omitted = map[*cdc.Changes][]bool{}
	}
	if b.omitted[changes] == nil {
		b.omitted[changes] = make([]bool, len(changes.Kinds))
	}
	b.omitted[changes][row] = true
}

func (b *batch) omits(changes *cdc.Changes, row int) bool {
	return b.omitted[changes] != nil && b.omitted[changes][row]
}

// adopt takes over the Drops that earlier batches could not give to the sink.
func (b *batch) adopt(unsent map[string][]cdc.Drop) {
	b.unsent = unsent
	for _, changes := range b.tables {
		changes.Drops = append(unsent[changes.Table.Name], changes.Drops...)
		delete(unsent, changes.Table.Name)
	}
}

// sift returns the changes to load. The commit log says which are dead letters, so whoever reads the
// range again leaves out the same.
func (t *term) sift(b *batch) (tables []*cdc.Changes, err error) {
	asides := map[place]*aside{}
	for _, a := range t.journal.asides() {
		if _, ours := b.to[a.Partition]; ours && !t.journal.committed(a.place) {
			asides[a.place] = a
		}
	}
	for _, changes := range b.tables {
		if b.reload != nil && !slices.Contains(b.reload, changes.Table.Name) {
			continue
		}
		omit := b.omitted[changes]
		if len(asides) > 0 {
			omit = make([]bool, len(changes.Kinds))
			copy(omit, b.omitted[changes])
			for row, number := range changeNumbers(changes) {
				if a := asides[placeOf(&changes.Origins[row])]; a != nil && a.holds(changes.Table.Name, number) {
					omit[row] = true
				}
			}
		}
		if changes, err = changes.Without(omit); err != nil {
			return nil, err
		} else if len(changes.Kinds) > 0 {
			tables = append(tables, changes)
		} else if len(changes.Drops) > 0 && b.unsent != nil {
			b.unsent[changes.Table.Name] = changes.Drops
		}
	}
	return tables, nil
}

// intake turns messages into batches.
type intake struct {
	term      *term
	router    cdc.Router
	decoder   cdc.Decoder
	undecoded []*undecoded
	gaps      cdc.Gaps
}

func (t *term) newIntake(router cdc.Router) *intake {
	in := &intake{term: t, router: func(source cdc.SourceTable) (cdc.Route, error) {
		route, err := router(source)
		return route, asOwn(err)
	}}
	in.decoder = t.NewDecoder(in.router)
	return in
}

// add takes what a reader returned. A bad message is no error if it is to be a dead letter, or is one.
func (in *intake) add(message *cdc.Message, readErr error) error {
	err := readErr
	if err == nil {
		if message.Lost {
			in.gaps = in.gaps.With(in.term.gapOfLoss(message.Partition.Name, message.Position))
		}
		if err = in.decoder.Decode(message); err == nil {
			return nil
		}
	}
	blames := blamesIn(err)
	if message == nil || blames == nil {
		return err
	}
	bad := &undecoded{blame: blames[0], published: message.PublishTime}
	if !in.term.DeadLetters.Enabled && findAside(in.term.journal.asides(), placeAt(message.Partition, message.Position)) < 0 {
		return err
	}
	if readErr == nil {
		if bad.keys, err = in.keysOf(message); err != nil {
			return err
		}
	}
	in.undecoded = append(in.undecoded, bad)
	return nil
}

// keysOf returns nothing if even the keys of a message cannot be read.
func (in *intake) keysOf(message *cdc.Message) ([]*cdc.Changes, error) {
	decoder := in.term.NewDecoder(func(source cdc.SourceTable) (cdc.Route, error) {
		route, err := in.router(source)
		route.KeysOnly, route.OnDroppedColumn = true, cdc.Ignore
		return route, err
	})
	if err := decoder.Decode(message); errors.As(err, new(ownError)) || fault.IsPassing(err) {
		return nil, err
	}
	return slices.DeleteFunc(decoder.Flush(), func(keys *cdc.Changes) bool { return keys.Unfit != nil }), nil
}

func (in *intake) flush(to cdc.Positions) *batch {
	b := &batch{tables: in.decoder.Flush(), undecoded: in.undecoded, to: to, gaps: in.gaps}
	in.undecoded, in.gaps = nil, nil
	return b
}

// ownError is one that the job gave to a decoder. However the decoder wraps it, no message is to blame.
type ownError struct{ error }

func (e ownError) Unwrap() error { return e.error }

func asOwn(err error) error {
	if err == nil {
		return nil
	}
	return ownError{err}
}

// blamesIn returns the bad messages that an error names, and nil if something else is at fault.
func blamesIn(err error) (blames []*cdc.MessageError) {
	if fault.IsSetup(err) || fault.IsPassing(err) || errors.As(err, new(ownError)) {
		return nil
	}
	switch err := err.(type) { //nolint:errorlint // errors.As finds only the first
	case *cdc.MessageError:
		return []*cdc.MessageError{err}
	case interface{ Unwrap() error }:
		return blamesIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			blames = append(blames, blamesIn(part)...)
		}
	}
	return blames
}
