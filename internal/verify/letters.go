package verify

import (
	"context"
	"fmt"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
)

// letter is a dead letter that was open when a look began.
type letter struct {
	*job.Letter
	// closed is set if it was retried or discarded during the look, so that either side may or may not have its change.
	closed bool
}

// listLetters returns the open dead letters of the jobs that write either side.
func (s *session) listLetters(ctx context.Context, each func(*job.Job, *job.Letter) error) error {
	for _, j := range s.writers {
		var letters []*job.Letter
		if err := j.Retry(ctx, "list the dead letters", func() (err error) {
			letters, err = j.Letters(ctx)
			return err
		}); err != nil {
			return err
		}
		for _, l := range letters {
			if err := each(j, l); err != nil {
				return err
			}
		}
	}
	return nil
}

// readLetters files the letters under their keys, which it takes from their messages as from any other.
func (s *session) readLetters(ctx context.Context) error {
	s.letters = nil
	for _, t := range s.tables {
		t.letters = map[string]*letter{}
	}
	return s.listLetters(ctx, func(j *job.Job, open *job.Letter) error {
		l := &letter{Letter: open}
		if s.letters = append(s.letters, l); !slices.ContainsFunc(open.Changes, func(c job.Change) bool {
			return c.SupersededBy == "" && s.byName[c.Table] != nil && s.byName[c.Table].isWrittenBy(j, s)
		}) {
			return nil
		}
		for _, c := range open.Changes {
			if t := s.byName[c.Table]; t != nil && t.against == Mirror && j != s.Job && t.keyed() && c.Key == "" && c.SupersededBy == "" {
				s.noteGap(t, fmt.Sprintf("dead letter %s of job %s is open, and its key is not known", open.ID, open.Job))
			}
		}
		messages, err := j.Messages(ctx, open)
		for _, stored := range messages {
			if err == nil {
				err = j.Retry(ctx, "read a dead letter", func() error { return s.fileLetter(ctx, j, l, stored) })
			}
		}
		if err != nil && ctx.Err() == nil {
			s.Say("cannot tell which rows dead letter %s concerns: %v", open.ID, err)
		}
		return ctx.Err()
	})
}

func (t *table) isWrittenBy(j *job.Job, s *session) bool {
	return s.Lake == nil || j != s.Lake.Job || t.against == Mirror
}

func (s *session) fileLetter(ctx context.Context, j *job.Job, l *letter, stored *job.StoredMessage) error {
	partition := &cdc.Partition{Name: stored.Partition, Topic: cdc.TopicOf(stored.Partition), Number: -1, File: !s.Follows}
	if s.feed != nil {
		if number, known := s.feed.numbers[stored.Partition]; known {
			partition = s.feed.partitions[number]
		}
	}
	message, err := j.Source.Revive(ctx, partition, stored.Position, &stored.Original)
	if err != nil {
		return err
	}
	all, err := s.decodeAlone(message, false)
	if err != nil && !fault.IsPassing(err) {
		all, err = s.decodeAlone(message, true)
	}
	for _, changes := range all {
		if t := s.byName[changes.Table.Name]; t.canKey(changes.Table) && t.isWrittenBy(j, s) {
			speller := t.speller(changes.Table, changes.Record, changes.Kinds)
			for row := range changes.Kinds {
				t.letters[string(speller.appendKey(nil, row))] = l
			}
		}
	}
	return err
}

// markClosedLetters comes after the scans.
func (s *session) markClosedLetters(ctx context.Context) error {
	if len(s.letters) == 0 {
		return nil
	}
	open := map[[2]string]bool{}
	err := s.listLetters(ctx, func(_ *job.Job, l *job.Letter) error {
		open[[2]string{l.Job, l.ID}] = true
		return nil
	})
	for _, l := range s.letters {
		l.closed = !open[[2]string{l.Job, l.ID}]
	}
	return err
}
