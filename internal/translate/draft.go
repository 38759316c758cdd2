package translate

import (
	"slices"
	"strings"

	"sidereal/internal/plan"
)

// Draft is a pipeline in the keys of a YAML file, each with the place that it comes from. A key is written with
// dots, as in source.pulsar.url. There is one rule for all source tables, whose keys are tables.name and so on.
type Draft struct {
	// Place is blamed for a key that is missing.
	Place
	// Settings are in order. None is within another.
	Settings []Setting
	// Shown are not read, but printed with the plan: the keys that would do in YAML what the amendments do.
	// A number in a path counts a list's elements from 0.
	Shown []Setting
	Notes []plan.Note
	// Amendments finish a valid plan with what no text carries, such as parsed expressions with their places.
	Amendments []func(*plan.Pipeline)
}

// Setting is the value of one key.
type Setting struct {
	Path []string
	// Values has one element unless List is set.
	Values []string
	List   bool
	// Separated is set if a key that takes a list is to cut the value at its semicolons.
	Separated bool
	// Place and From, which is an option's key or empty, are blamed for a bad value.
	Place
	From string
}

// Set gives a key the value of an option, if that is given.
func (d *Draft) Set(key string, from Option) {
	if from.Given() {
		d.SetText(key, from.Value, from)
	}
}

// SetText gives a key a value, whether or not the option that is to blame for it is given. The zero Option blames the draft's place.
func (d *Draft) SetText(key, text string, from Option) {
	d.put(Setting{Path: strings.Split(key, "."), Values: []string{text}}, from)
}

// SetList is SetText for a list, which may be empty.
func (d *Draft) SetList(key string, list []string, from Option) {
	d.put(Setting{Path: strings.Split(key, "."), Values: list, List: true}, from)
}

// SetEntry is SetText for an entry of a mapping whose names are the user's, and may have dots.
func (d *Draft) SetEntry(key, name, text string, from Option) {
	d.put(Setting{Path: append(strings.Split(key, "."), name), Values: []string{text}}, from)
}

// put replaces the settings of the same key, within it and around it.
func (d *Draft) put(s Setting, from Option) {
	if s.Place = from.Place; s.Place == (Place{}) {
		s.Place = d.Place
	}
	if from.Given() {
		s.From = from.Key
	}
	d.Settings = append(slices.DeleteFunc(d.Settings, func(old Setting) bool { return overlap(old.Path, s.Path) }), s)
}

func overlap(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.EqualFunc(a[:n], b[:n], strings.EqualFold)
}

// Has reports whether a key, or any within it, has a value.
func (d *Draft) Has(key string) bool {
	path := strings.Split(key, ".")
	return slices.ContainsFunc(d.Settings, func(s Setting) bool { return overlap(s.Path, path) })
}

// Assume has the user told of a value that the front end has made up for a key, unless Override gives it another.
func (d *Draft) Assume(key, what string, from Option) {
	d.Notes = append(d.Notes, plan.Note{Line: from.Line, Column: from.Column, Subject: key, Why: what, Assumed: true})
}

// Text returns the value of a key, or of the first within it, or "".
func (d *Draft) Text(key string) string {
	for _, s := range d.Settings {
		if overlap(s.Path, strings.Split(key, ".")) {
			return strings.Join(s.Values, ";")
		}
	}
	return ""
}

// Override is Set for what the user says in sidereal's own keys, where a list has semicolons. An option that gave the
// key its value has no effect then, nor has one that gave the secret for which the key names a file.
func (d *Draft) Override(key string, from Option) {
	path, inline := strings.Split(key, "."), strings.Split(strings.TrimSuffix(strings.ToLower(key), "_file"), ".")
	d.Notes = slices.DeleteFunc(d.Notes, func(n plan.Note) bool { return n.Assumed && strings.EqualFold(n.Subject, key) })
	d.Settings = slices.DeleteFunc(d.Settings, func(old Setting) bool {
		replaced := overlap(old.Path, path) || overlap(old.Path, inline)
		if replaced && old.From != "" {
			d.Notes = append(d.Notes, Note(old.Place, "'"+old.From+"'", "'"+from.Key+"' takes its place"))
		}
		return replaced
	})
	d.put(Setting{Path: path, Values: []string{from.Value}, Separated: true}, from)
}

// Show adds to Shown.
func (d *Draft) Show(key, text string) {
	d.Shown = append(d.Shown, Setting{Path: strings.Split(key, "."), Values: []string{text}})
}

// Amend adds an amendment. Prefer a key: only keys show in the plan that `check` prints.
func (d *Draft) Amend(amend func(*plan.Pipeline)) { d.Amendments = append(d.Amendments, amend) }
