// Package jsonpath finds values in JSON text, and spells them, as Flink's JSON functions do through Jayway's JsonPath and Jackson.
package jsonpath

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// maxSteps bounds a path, each of whose steps reads its part of the text again.
const maxSteps = 64

// Path is a compiled path. It is safe for concurrent use.
type Path struct {
	// Lax is set if what is missing or malformed counts as empty, and not as an error.
	Lax   bool
	steps []step
}

type stepKind uint8

const (
	member stepKind = iota
	// descendant is a member at any depth.
	descendant
	wildcard
	indexes
	// span is the elements from the first index, and before the second.
	span
	size
)

type step struct {
	kind    stepKind
	name    string
	indexes []int
}

// single reports whether a step finds one value at most.
func (s step) single() bool {
	return s.kind == member || s.kind == size || s.kind == indexes && len(s.indexes) == 1
}

var (
	modePrefix = regexp.MustCompile(`^\s*(?i:(strict|lax))\s+`)
	// stepForms are tried in turn. Each has one group, which is a name or numbers.
	stepForms = []struct {
		kind stepKind
		form *regexp.Regexp
	}{
		{size, regexp.MustCompile(`^\.(length|size)\(\)$`)},
		{wildcard, regexp.MustCompile(`^(\.\*|\.?\[ *\* *\])`)},
		{descendant, regexp.MustCompile(`^\.\.([^.\[ (*][^.\[ (]*)`)},
		{member, regexp.MustCompile(`^\.([^.\[ (]+)`)},
		{member, regexp.MustCompile(`^\.?\[ *'([^'\\]*)' *\]`)},
		{member, regexp.MustCompile(`^\.?\[ *"([^"\\]*)" *\]`)},
		{indexes, regexp.MustCompile(`^\.?\[( *-?\d{1,9} *(?:, *-?\d{1,9} *)*)\]`)},
		{span, regexp.MustCompile(`^\.?\[(\d{1,9}:\d{1,9}|-?\d{1,9}:|:-?\d{1,9})\]`)},
	}

	errForm = errors.New("a path is $ followed by .name, ['name'], ..name, [1], [1,2], [1:3] or [*]; filters are not supported, nor any function but .length() of one value")
)

// Compile reads a path, which may start with lax or strict.
func Compile(text string) (*Path, error) {
	p := &Path{}
	if mode := modePrefix.FindStringSubmatch(text); mode != nil {
		p.Lax, text = strings.EqualFold(mode[1], "lax"), text[len(mode[0]):]
	}
	text, rooted := strings.CutPrefix(strings.Trim(text, " "), "$")
	if !rooted {
		text = "." + strings.TrimPrefix(text, "@.")
	}
	for single := true; text != ""; {
		next, length := nextStep(text)
		if length == 0 || next.kind == size && !single {
			return nil, errForm
		} else if len(p.steps) == maxSteps {
			return nil, fmt.Errorf("a path has at most %d steps", maxSteps)
		}
		p.steps, text, single = append(p.steps, next), text[length:], single && next.single()
	}
	return p, nil
}

func nextStep(text string) (next step, length int) {
	for _, f := range stepForms {
		match := f.form.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		next = step{kind: f.kind, name: match[1]}
		if f.kind == indexes || f.kind == span {
			for i, number := range strings.Split(strings.ReplaceAll(match[1], ":", ","), ",") {
				n, err := strconv.Atoi(strings.TrimSpace(number))
				if err != nil { // an open end of a span
					n = i * math.MaxInt32
				}
				next.indexes = append(next.indexes, n)
			}
		}
		return next, len(match[0])
	}
	return next, 0
}
