// Package javaregex matches regular expressions as java.util.regex does in Java 17.
//
// Go's own have no look-around, back-references or possessive repeats, and differ in much that they do have, such as
// $, the dot, \b, (?i) and classes within classes. These backtrack as Java's do, but only for so many steps.
package javaregex

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxSteps bounds the work on one text, beyond stepsPerByte for each of its bytes.
	MaxSteps     = 20_000_000
	stepsPerByte = 16
	// maxDepth bounds the stack: it is the lengths of the groups that one match repeats, summed over their rounds.
	maxDepth = 500_000
)

var (
	// ErrUnsupported marks a pattern that Java would take.
	ErrUnsupported = errors.New("is not supported in a regular expression")
	// ErrTooMuchWork ends a search that has reached a limit.
	ErrTooMuchWork = fmt.Errorf("the regular expression needs more than %d million steps for this text, or repeats a group too often; "+
		"anchor it with ^, or take out repeats within repeats", MaxSteps/1_000_000)
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	start         matcher
	groups, loops int
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// Each calls found with each match in turn, until it returns false. Group n lies between bounds[2n] and bounds[2n+1],
// which are -1 if it took no part. The slice is reused.
func (re *Regexp) Each(text string, found func(bounds []int) bool) error {
	ints := make([]int, 3*(re.groups+1))
	m := &machine{text: text, steps: MaxSteps + stepsPerByte*len(text), opened: ints[:re.groups+1], bounds: ints[re.groups+1:], loops: make([]loop, re.loops)}
	for at, fresh := 0, true; at <= len(text); {
		for i := 0; fresh && i < len(m.bounds); i++ {
			m.bounds[i] = -1
		}
		fresh = re.start(m, at)
		if m.spend(1) {
			return ErrTooMuchWork
		} else if fresh {
			if m.bounds[0], m.bounds[1], m.previous = at, m.end, m.end; !found(m.bounds) {
				break
			}
		}
		if fresh && m.end > at {
			at = m.end
		} else {
			_, size := m.next(at)
			at += max(size, 1)
		}
	}
	return nil
}

// machine is the state of a search.
type machine struct {
	text   string
	bounds []int
	// opened has where each group was last entered.
	opened       []int
	loops        []loop
	steps, depth int
	// end is that of what has just matched, and previous that of the last whole match.
	end, previous int
	// behind is where the pattern of a look-behind must end.
	behind int
}

type loop struct{ count, start int }

// matcher reports whether the rest of a pattern matches at an offset. Once the steps are spent it says yes, to end the search.
type matcher func(m *machine, at int) bool

func accept(m *machine, at int) bool {
	m.end = at
	return true
}

func (m *machine) spend(steps int) (spent bool) {
	m.steps -= steps
	return m.steps < 0
}

// next has size 0 at the end.
func (m *machine) next(at int) (r rune, size int) {
	if at < len(m.text) && m.text[at] < utf8.RuneSelf {
		return rune(m.text[at]), 1
	}
	return utf8.DecodeRuneInString(m.text[at:])
}

func (m *machine) before(at int) (r rune, size int) { return utf8.DecodeLastRuneInString(m.text[:at]) }

// unbounded stands for any number of repeats or characters.
const unbounded = 1 << 30

// piece is a part of a pattern.
type piece struct {
	// then returns a matcher for the piece and what follows it. It is called once.
	then func(next matcher) matcher
	// longest bounds the characters that it matches.
	longest int
	// class is set if it matches one character of a class.
	class *class
}

func single(c *class) piece {
	return piece{longest: 1, class: c, then: func(next matcher) matcher {
		return func(m *machine, at int) bool {
			r, size := m.next(at)
			return m.spend(1) || size > 0 && c.has(r) && next(m, at+size)
		}
	}}
}

func assertion(holds matcher) piece {
	return piece{then: func(next matcher) matcher {
		return func(m *machine, at int) bool { return m.spend(1) || holds(m, at) && next(m, at) }
	}}
}

func sequence(pieces []piece) piece {
	if len(pieces) == 1 {
		return pieces[0]
	}
	longest := 0
	for _, p := range pieces {
		longest = min(longest+p.longest, unbounded)
	}
	return piece{longest: longest, then: func(next matcher) matcher {
		for i := len(pieces) - 1; i >= 0; i-- {
			next = pieces[i].then(next)
		}
		return next
	}}
}

func either(choices []piece) piece {
	if len(choices) == 1 {
		return choices[0]
	}
	longest := 0
	for _, p := range choices {
		longest = max(longest, p.longest)
	}
	return piece{longest: longest, then: func(next matcher) matcher {
		matchers := make([]matcher, len(choices))
		for i, choice := range choices {
			matchers[i] = choice.then(next)
		}
		return func(m *machine, at int) bool {
			for _, match := range matchers {
				if m.spend(1) || match(m, at) {
					return true
				}
			}
			return false
		}
	}}
}

func capture(group int, body piece) piece {
	return piece{longest: body.longest, then: func(next matcher) matcher {
		inner := body.then(func(m *machine, at int) bool {
			start, end := m.bounds[2*group], m.bounds[2*group+1]
			if m.bounds[2*group], m.bounds[2*group+1] = m.opened[group], at; m.spend(1) || next(m, at) {
				return true
			}
			m.bounds[2*group], m.bounds[2*group+1] = start, end
			return false
		})
		return func(m *machine, at int) bool {
			outer := m.opened[group]
			m.opened[group] = at
			matched := inner(m, at)
			m.opened[group] = outer
			return matched
		}
	}}
}

// atomic never gives back what its body has first matched.
func atomic(body piece) piece {
	return piece{longest: body.longest, then: func(next matcher) matcher {
		inner := body.then(accept)
		return func(m *machine, at int) bool { return inner(m, at) && (m.spend(1) || next(m, m.end)) }
	}}
}

func lookAhead(body piece, wanted bool) piece {
	inner := body.then(accept)
	return assertion(func(m *machine, at int) bool { return inner(m, at) == wanted })
}

func lookBehind(body piece, wanted bool) piece {
	inner := body.then(func(m *machine, at int) bool { return at == m.behind })
	return assertion(func(m *machine, at int) bool {
		outer, matched := m.behind, false
		m.behind = at
		for back, size := 0, 1; !matched && back <= body.longest && size > 0; back++ {
			matched = m.spend(1) || inner(m, at)
			_, size = m.before(at)
			at -= size
		}
		m.behind = outer
		return matched == wanted
	})
}

func backReference(group int, same func(a, b rune) bool) piece {
	return piece{longest: unbounded, then: func(next matcher) matcher {
		return func(m *machine, at int) bool {
			if 2*group >= len(m.bounds) || m.bounds[2*group] < 0 {
				return false
			}
			for _, wanted := range m.text[m.bounds[2*group]:m.bounds[2*group+1]] {
				r, size := m.next(at)
				if at += size; m.spend(1) || size == 0 || !same(r, wanted) {
					return false
				}
			}
			return next(m, at)
		}
	}}
}

// repeatClass needs no stack for its repeats.
func repeatClass(c *class, least, most int, lazy bool) piece {
	return piece{longest: most, then: func(next matcher) matcher {
		return func(m *machine, at int) bool {
			count := 0
			for ; ; count++ {
				if m.spend(1) || lazy && count >= least && next(m, at) {
					return true
				}
				r, size := m.next(at)
				if count == most || size == 0 || !c.has(r) {
					break
				}
				at += size
			}
			for ; !lazy && count >= least; count-- {
				if m.spend(1) || next(m, at) {
					return true
				}
				_, size := m.before(at)
				at -= size
			}
			return false
		}
	}}
}

// repeat keeps its count in one of the machine's loops. A round that matches nothing is the last.
// The length of the body's pattern bounds the stack that a round takes.
func repeat(index int, body piece, length, least, most int, lazy bool) piece {
	return piece{longest: min(body.longest*most, unbounded), then: func(next matcher) matcher {
		var inner matcher
		round := func(m *machine, at int, state loop) bool {
			if m.depth += length; m.depth > maxDepth {
				m.steps = 0
			}
			outer := m.loops[index]
			m.loops[index] = loop{state.count + 1, at}
			matched := m.spend(1) || inner(m, at)
			m.loops[index] = outer
			m.depth -= length
			return matched
		}
		decide := func(m *machine, at int, state loop) bool {
			switch {
			case at == state.start || state.count == most:
				return next(m, at)
			case state.count < least:
				return round(m, at, state)
			case lazy:
				return next(m, at) || round(m, at, state)
			}
			return round(m, at, state) || next(m, at)
		}
		inner = body.then(func(m *machine, at int) bool { return decide(m, at, m.loops[index]) })
		return func(m *machine, at int) bool { return decide(m, at, loop{start: -1}) }
	}}
}

// Quote returns a pattern that matches just the text.
func Quote(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		fmt.Fprintf(&pattern, `\x{%x}`, r)
	}
	return pattern.String()
}
