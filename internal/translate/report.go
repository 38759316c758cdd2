// Package translate is what the front ends for other tools' job files share. A front end accounts for each of the
// tool's options (options.go), and turns those that it honours into the keys of a YAML pipeline (draft.go). Package
// config reads those keys as it reads YAML, so there is one set of defaults and checks.
package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/secret"
)

// Place is where something is written. Both numbers start at 1; Column is 0 where only the line is known.
type Place struct{ Line, Column int }

func (p Place) String() string {
	if p.Column == 0 {
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("line %d, column %d", p.Line, p.Column)
}

// Compare orders places as their file does.
func (p Place) Compare(q Place) int { return cmp.Or(p.Line-q.Line, p.Column-q.Column) }

// maxProblems is the most that are told of one file.
const maxProblems = 100

// Report gathers the problems of one file, so that all are reported at once.
type Report struct {
	File string
	// HOCON is set for a file in which an option is written as key = "value", and not as in SQL.
	HOCON    bool
	problems []problem
	// failures counts repeats too.
	failures int
}

// Spell writes an option as the file would.
func (r *Report) Spell(key, value string) string {
	if !r.HOCON {
		return "'" + key + "' = '" + value + "'"
	} else if strings.IndexAny(value, "[{") == 0 {
		return key + " = " + value
	}
	return key + " = " + strconv.Quote(value)
}

type problem struct {
	Place
	text string
}

// Fail notes a problem. The same one at the same place is told once.
func (r *Report) Fail(at Place, format string, args ...any) {
	r.failures++
	if p := (problem{at, fmt.Sprintf(format, args...)}); !r.Full() && !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

// Full reports whether no further problem would be told.
func (r *Report) Full() bool { return len(r.problems) > maxProblems }

// Watch returns the test of whether Fail has been called since.
func (r *Report) Watch() (failed func() bool) {
	before := r.failures
	return func() bool { return r.failures > before }
}

// Err returns the problems in the order of their places, or nil.
func (r *Report) Err() error {
	slices.SortStableFunc(r.problems, func(a, b problem) int { return a.Compare(b.Place) })
	var errs []error
	for _, p := range r.problems[:min(len(r.problems), maxProblems)] {
		errs = append(errs, fmt.Errorf("%s, %s: %s", r.File, p.Place, secret.Scrub(p.text)))
	}
	if r.Full() {
		errs = append(errs, fmt.Errorf("%s has more problems than these %d", r.File, maxProblems))
	}
	return errors.Join(errs...)
}

// Closest returns the known word that a word may be a misspelling of, or "".
func Closest(word string, known []string) (closest string) {
	const longest = 200 // as a distance takes the product of two lengths
	least := 3
	for _, candidate := range known {
		if len(word) >= len(candidate)+least || len(candidate) >= len(word)+least || len(word) > longest {
			continue
		}
		if d := distance(word, candidate); d < least {
			closest, least = candidate, d
		}
	}
	return closest
}

// distance counts the single-character edits between two short texts.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
