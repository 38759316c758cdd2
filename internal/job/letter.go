package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"sidereal/cdc"
)

// DeadLetters says what becomes of bad messages.
type DeadLetters struct {
	// Enabled sets them aside. Otherwise they stop their lane.
	Enabled bool
	// ErrorLimit is the most errors in a topic's open letters that were published within ErrorWindow of a
	// bad message. No clock but the messages' own is read, so neither a restart nor a wait lets more through.
	ErrorLimit  int
	ErrorWindow time.Duration
}

// These keep a snapshot of the commit log well within one Pulsar message.
const (
	// MaxOpenLetters is the most messages that one job holds aside.
	MaxOpenLetters = 1000
	maxOpenChanges = 5000
	// maxKeysOfMessage is the most keys that are kept of a message that could not be decoded.
	maxKeysOfMessage = 1000
	maxReasonBytes   = 500
)

// place identifies a message within a job.
type place struct {
	Partition string       `json:"partition"`
	Position  cdc.Position `json:"position"`
}

// placeAt leaves out what may differ between two readings of a message.
func placeAt(partition *cdc.Partition, at cdc.Position) place {
	return place{partition.Name, cdc.Position{Ledger: at.Ledger, Entry: at.Entry, Index: at.Index}}
}

func placeOf(origin *cdc.Origin) place { return placeAt(origin.Partition, origin.Position) }

// letterID is the same in all jobs of a pipeline, and whenever the message is read again.
func letterID(partition *cdc.Partition, at cdc.Position) string {
	sum := sha256.Sum256([]byte(partition.Locate(at)))
	return fmt.Sprintf("%x", sum[:5])
}

// aside is the commit log's entry for a message of which some or all changes are not loaded. A dead
// letter is one such message, or the two that make up one update or change of key.
type aside struct {
	Letter string `json:"letter"`
	place
	Topic     string    `json:"topic"`
	File      bool      `json:"file,omitempty"`
	Published int64     `json:"published,omitempty"`
	Time      time.Time `json:"time"`
	// Address is where the LetterStore has the message.
	Address string `json:"address"`
	// Reason is the first of the Errors. A message that is only the other half of a bad one has none.
	Reason string `json:"reason,omitempty"`
	Errors int    `json:"errors,omitempty"`
	// Whole is set if the message could not be decoded. It then has Changes only if their keys could be.
	Whole   bool     `json:"whole,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Run is the run of retries that the letter belongs to, from its first retry on.
	Run int `json:"run,omitempty"`
}

// Change is one of a dead letter's changes.
type Change struct {
	Table string `json:"table"`
	// Number tells it from the message's other changes of the table. See changeNumbers.
	Number int    `json:"number"`
	Kind   string `json:"kind"`
	// Key is empty if the table has none.
	Key string `json:"key,omitempty"`
	// OldKey is set on the retraction of a change of key. The new row may need what is stored under it.
	OldKey bool `json:"old_key,omitempty"`
	// SupersededBy names the message of a later change to the key, or of a truncation.
	SupersededBy string `json:"superseded_by,omitempty"`
}

func findAside(asides []*aside, p place) int {
	return slices.IndexFunc(asides, func(a *aside) bool { return a.place == p })
}

func (a *aside) clone() *aside {
	clone := *a
	clone.Changes = slices.Clone(a.Changes)
	return &clone
}

func (a *aside) locate() string {
	return (&cdc.Partition{Name: a.Partition, File: a.File}).Locate(a.Position)
}

func (a *aside) holds(table string, number int) bool {
	return a.Whole || slices.ContainsFunc(a.Changes, func(c Change) bool { return c.Table == table && c.Number == number })
}

// keyed reports whether every later change that concerns the message is noticed.
func (a *aside) keyed() bool {
	return len(a.Changes) > 0 && !slices.ContainsFunc(a.Changes, func(c Change) bool { return c.Key == "" && c.SupersededBy == "" })
}

// changeNumbers counts each message's changes of one table from 0, with a -U as part of the next. Unlike
// ordinals, the numbers do not depend on which -U rows and which other tables a decoder leaves out, nor
// on which rows a query keeps: all that it makes of one change have that change's number.
func changeNumbers(changes *cdc.Changes) []int {
	numbers := make([]int, len(changes.Kinds))
	if changes.Numbers != nil {
		for row, number := range changes.Numbers {
			numbers[row] = int(number)
		}
		return numbers
	}
	for row := 1; row < len(numbers); row++ {
		if sameMessage(changes, row-1, row) {
			if numbers[row] = numbers[row-1]; changes.Kinds[row-1] != cdc.UpdateBefore {
				numbers[row]++
			}
		}
	}
	return numbers
}

func sameMessage(changes *cdc.Changes, a, b int) bool {
	return changes.Origins[a].Partition == changes.Origins[b].Partition && changes.Origins[a].Position == changes.Origins[b].Position
}

// reasonOf words an error without its message's place.
func reasonOf(blame *cdc.MessageError) (reason string) {
	if blame.Table != "" {
		reason = "table " + blame.Table + ": "
	}
	if blame.Column != "" {
		reason += fmt.Sprintf("column %q: ", blame.Column)
	}
	return reason + blame.Err.Error()
}

// abridge keeps the start and the end of a long text. An error's end names the fix.
func abridge(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most/2], "") + "…" + strings.ToValidUTF8(text[len(text)-most/2:], "")
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// letterVersion is the format of StoredMessage.
const letterVersion = 1

// StoredMessage is what the LetterStore holds for each message of a dead letter.
type StoredMessage struct {
	Version int    `json:"version"`
	Letter  string `json:"letter"`
	Job     string `json:"job"`
	place
	Reason string `json:"reason"`
	cdc.Original
}

func (j *Job) loadMessage(ctx context.Context, a *aside) (*StoredMessage, error) {
	text, err := j.Source.LoadLetter(ctx, a.Address)
	if err != nil {
		return nil, fmt.Errorf("read dead letter %s: %w", a.Letter, err)
	}
	var stored StoredMessage
	if err := json.Unmarshal(text, &stored); stored.Version > letterVersion {
		return nil, fmt.Errorf("dead letter %s has format version %d, and this release reads up to %d; run a newer release", a.Letter, stored.Version, letterVersion)
	} else if err != nil || stored.place != a.place {
		return nil, fmt.Errorf("dead letter %s is no longer at %s, where it was stored; it can only be discarded", a.Letter, a.Address)
	}
	return &stored, nil
}
