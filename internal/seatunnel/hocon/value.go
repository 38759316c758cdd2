// Package hocon reads HOCON as SeaTunnel does, and keeps the place of everything.
//
// It differs from plain HOCON: a dot in a key is part of the key, and -> separates a path; fields keep their order; the
// blocks within source, transform and sink are a list, in which a name may repeat; and variables are also filled in within quotes.
package hocon

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sidereal/internal/translate"
)

// Kind is what a value is. Numbers and truth values are text, as they are written.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Text
	List
	Object
)

func (k Kind) String() string { return [...]string{"null", "a single value", "a list", "a block"}[k] }

// Value is never modified once it is read.
type Value struct {
	translate.Place
	Kind   Kind
	Text   string
	Items  []*Value
	Fields []Field
	// runs say where the parts of Text are written, in order.
	runs []run
	// size counts the bytes and the parts within, and depth the levels, each time that a variable brings them.
	size, depth int
}

// Field is a key, at its place, and its value.
type Field struct {
	translate.Place
	Key   string
	Value *Value
}

// run is the part of a text from an offset on. Unless it is written as it stands, all of it has one place.
type run struct {
	translate.Place
	offset  int
	written bool
}

// Get returns the value of one of an object's keys, or nil.
func (v *Value) Get(key string) *Value {
	if i := slices.IndexFunc(v.Fields, func(f Field) bool { return f.Key == key }); i >= 0 {
		return v.Fields[i].Value
	}
	return nil
}

func (v *Value) add(text string, at translate.Place, written bool, to *strings.Builder) {
	v.runs = append(v.runs, run{at, to.Len(), written})
	to.WriteString(text)
}

// Locator returns where in the file each line and column of a Text is written.
func (v *Value) Locator() func(translate.Place) translate.Place {
	lines, at, next := [][]translate.Place{nil}, v.Place, 0
	for offset, r := range v.Text + " " {
		for ; next < len(v.runs) && v.runs[next].offset <= offset; next++ {
			at = v.runs[next].Place
		}
		if lines[len(lines)-1] = append(lines[len(lines)-1], at); r == '\n' {
			lines = append(lines, nil)
		}
		if next > 0 && v.runs[next-1].written {
			at = after(at, string(r))
		}
	}
	return func(within translate.Place) translate.Place {
		if within.Line < 1 || within.Line > len(lines) || within.Column < 1 || within.Column > len(lines[within.Line-1]) {
			return v.Place
		}
		return lines[within.Line-1][within.Column-1]
	}
}

func after(at translate.Place, text string) translate.Place {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		at, text = translate.Place{Line: at.Line + strings.Count(text, "\n"), Column: 1}, text[last+1:]
	}
	at.Column += utf8.RuneCountInString(text)
	return at
}

// Error is a fault at a place. It repeats no value, as any may be a password.
type Error struct {
	translate.Place
	Text string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Place, e.Text) }
