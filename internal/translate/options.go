package translate

import (
	"maps"
	"slices"
	"strings"

	"sidereal/internal/plan"
	"sidereal/internal/secret"
)

// Fate is what a front end does with an option.
type Fate string

// The fates. An option that is honoured may still have values that are refused, or that have no effect.
const (
	Honoured Fate = "honoured"
	NoEffect Fate = "no effect"
	Refused  Fate = "refused"
)

// Options accounts for the options of one thing, such as a table, so that none is dropped silently: Finish refuses
// whatever has been given no fate. Keys ignore letter case. A pattern is a key, or a prefix with a star after it;
// it matches only what has no fate yet, so the particular comes before the general.
type Options struct {
	report *Report
	// owner is what messages call the thing, as in "table orders".
	owner   string
	place   Place
	entries []*entry
	byKey   map[string]*entry
	// fates has each pattern that was asked about, given or not.
	fates map[string]Fate
}

type entry struct {
	Pair
	settled, failed bool
	// why is set for an option that has no effect.
	why string
}

// NewOptions starts the accounting. Of two pairs with one key the later holds, and the earlier has no effect.
func NewOptions(report *Report, owner string, at Place, pairs []Pair) *Options {
	o := &Options{report: report, owner: owner, place: at, byKey: map[string]*entry{}, fates: map[string]Fate{}}
	for _, pair := range pairs {
		if IsCredential(pair.Key) {
			secret.Register(pair.Value)
		}
		added, key := &entry{Pair: pair}, strings.ToLower(pair.Key)
		if earlier := o.byKey[key]; earlier != nil {
			earlier.settled, earlier.why = true, "it is set again at "+pair.String()
		}
		o.entries, o.byKey[key] = append(o.entries, added), added
	}
	return o
}

// Take returns an option to be honoured.
func (o *Options) Take(key string) Option {
	o.fates[key] = Honoured
	found := o.byKey[strings.ToLower(key)]
	if found == nil {
		return Option{Pair: Pair{Place: o.place, Key: key}, of: o}
	}
	found.settled = true
	return Option{found.Pair, o, found}
}

// TakeAny is Take for an option with several names. The first that is given holds, and the others have no effect.
func (o *Options) TakeAny(keys ...string) Option {
	chosen := o.Take(keys[0])
	for _, key := range keys[1:] {
		if other := o.Take(key); chosen.Given() {
			other.NoEffect("'" + chosen.Key + "' is set too")
		} else if other.Given() {
			chosen = other
		}
	}
	return chosen
}

// TakeRest returns the options with a prefix that have no fate yet, to be honoured.
func (o *Options) TakeRest(prefix string) []Option { return o.settle(Honoured, prefix+"*") }

// NoEffect has the user told that options change nothing here, and why.
func (o *Options) NoEffect(why string, patterns ...string) {
	for _, option := range o.settle(NoEffect, patterns...) {
		option.NoEffect(why)
	}
}

// Refuse refuses options. The text says why, and after a semicolon what to do.
func (o *Options) Refuse(text string, patterns ...string) {
	for _, option := range o.settle(Refused, patterns...) {
		option.Fail("%s", text)
	}
}

func (o *Options) settle(fate Fate, patterns ...string) (matched []Option) {
	for _, pattern := range patterns {
		if o.fates[pattern] == "" {
			o.fates[pattern] = fate
		}
		for _, e := range o.entries {
			if !e.settled && matches(pattern, e.Key) {
				e.settled, matched = true, append(matched, Option{e.Pair, o, e})
			}
		}
	}
	return matched
}

func matches(pattern, key string) bool {
	if prefix, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
		return len(key) >= len(prefix) && strings.EqualFold(key[:len(prefix)], prefix)
	}
	return strings.EqualFold(pattern, key)
}

// Rehearsal returns a fresh accounting of the same options, whose problems are told to nobody.
func (o *Options) Rehearsal() *Options {
	var pairs []Pair
	for _, e := range o.entries {
		pairs = append(pairs, e.Pair)
	}
	return NewOptions(&Report{}, o.owner, o.place, pairs)
}

// NoEffectLike is NoEffect for the options to which a rehearsal has given a fate.
func (o *Options) NoEffectLike(rehearsal *Options, why string) {
	for i, e := range o.entries {
		if !e.settled && rehearsal.entries[i].settled {
			e.settled, e.why = true, why
		}
	}
}

// Fail refuses the thing as a whole.
func (o *Options) Fail(format string, args ...any) {
	o.report.Fail(o.place, "%s: "+format, append([]any{o.owner}, args...)...)
}

// Fates returns the fate of each pattern that has been asked about, whether or not the file has such an option.
func (o *Options) Fates() map[string]Fate { return maps.Clone(o.fates) }

// Finish refuses the options that have no fate, and returns the notes on those that have no effect.
func (o *Options) Finish() (notes []plan.Note) {
	known := slices.Sorted(maps.Keys(o.fates))
	for _, e := range o.entries {
		switch option := (Option{e.Pair, o, e}); {
		case e.settled && e.why != "":
			notes = append(notes, Note(e.Place, "'"+e.Key+"'", e.why))
		case e.settled:
		default:
			if closest := Closest(strings.ToLower(e.Key), known); closest != "" {
				option.Fail("%s has no such option; did you mean '%s'?", o.owner, closest)
			}
			option.Fail("%s has no such option; remove it, or check its spelling", o.owner)
		}
	}
	return notes
}

// Note says that something has no effect here.
func Note(at Place, subject, why string) plan.Note {
	return plan.Note{Line: at.Line, Column: at.Column, Subject: subject, Why: why}
}
