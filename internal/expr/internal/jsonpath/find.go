package jsonpath

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

const (
	// MaxDepth bounds the nesting of what is searched through with .., or spelled anew.
	MaxDepth = 200
	// maxFound bounds the bytes that a step finds, which may be the same ones many times over.
	maxFound = 64 << 20
)

// Errors of Find. Flink has the first two as well, and ON ERROR applies to those.
var (
	ErrMalformed = errors.New("the text is not JSON")
	ErrMissing   = errors.New("the JSON has nothing at this path")
	ErrLimit     = fmt.Errorf("the JSON nests more than %d deep, or the path finds more than %d MiB, which are the limits", MaxDepth, maxFound>>20)
)

// Value is valid JSON, with no blanks round it.
type Value []byte

// Read returns the value that a text starts with. Like Flink, it ignores what follows.
func Read(text []byte) (Value, error) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	text = bytes.TrimLeft(text, " \t\r\n")
	d.ResetBytes(text)
	raw, err := d.Raw()
	if err != nil {
		return nil, ErrMalformed
	}
	// A number must end at a blank, and a word such as true where no longer word goes on.
	v := Value(raw)
	next, _ := utf8.DecodeRune(text[len(v):])
	if len(text) > len(v) && (v.IsNumber() && next > ' ' || v.IsScalar() && !v.IsString() && (unicode.IsLetter(next) || unicode.IsDigit(next) || next == '_')) {
		return nil, ErrMalformed
	}
	return v, nil
}

// IsScalar reports whether the value is neither an object nor an array.
func (v Value) IsScalar() bool { return !v.IsObject() && !v.IsArray() }

// IsObject reports whether the value is one.
func (v Value) IsObject() bool { return v[0] == '{' }

// IsArray reports whether the value is one.
func (v Value) IsArray() bool { return v[0] == '[' }

// IsNull reports whether the value is JSON's null.
func (v Value) IsNull() bool { return v[0] == 'n' }

// each visits an object's members or an array's elements, which have no name. The name is not to be kept.
func (v Value) each(visit func(name []byte, part Value)) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(v)
	next := func(d *jx.Decoder, name []byte) error {
		raw, err := d.Raw()
		if err == nil {
			visit(name, bytes.TrimLeft(raw, " \t\r\n"))
		}
		return err
	}
	// Neither fails on what Read has taken.
	if v.IsObject() {
		_ = d.ObjBytes(next)
	} else if v.IsArray() {
		_ = d.Arr(func(d *jx.Decoder) error { return next(d, nil) })
	}
}

// Parts returns an array's elements, or an object's values and names. A name that repeats has its first place and its last value.
func (v Value) Parts() (parts []Value, names []string) {
	places := map[string]int{}
	v.each(func(name []byte, part Value) {
		if place, repeats := places[string(name)]; repeats {
			parts[place] = part
			return
		} else if v.IsObject() {
			places[string(name)], names = len(parts), append(names, string(name))
		}
		parts = append(parts, part)
	})
	return parts, names
}

// ArrayOf joins values.
func ArrayOf(elements ...Value) Value {
	array := Value{'['}
	for i, element := range elements {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, element...)
	}
	return append(array, ']')
}

// Find returns nil for an empty result. A path that may lead to several values gives an array of them.
func (p *Path) Find(text []byte) (Value, error) {
	root, err := Read(text)
	switch {
	case err != nil && p.Lax:
		return nil, nil
	case err != nil:
		return nil, err
	case root.IsNull():
		return nil, ErrMissing
	}
	found, single := []Value{root}, true
	for _, s := range p.steps {
		var next findings
		for _, v := range found {
			if applies := next.follow(s, v, 0); !applies && single && !p.Lax {
				return nil, ErrMissing
			}
		}
		if found, single = next.values, single && s.single(); next.bytes > maxFound {
			return nil, ErrLimit
		}
	}
	switch {
	case !single:
		return ArrayOf(found...), nil
	case len(found) > 0 && !found[0].IsNull():
		return found[0], nil
	case p.Lax:
		return nil, nil
	}
	return nil, ErrMissing
}

type findings struct {
	values []Value
	bytes  int
}

func (f *findings) add(values ...Value) {
	for _, v := range values {
		if f.bytes += len(v) + 24; f.bytes <= maxFound {
			f.values = append(f.values, v)
		}
	}
}

// follow adds what a step finds in a value, and reports whether the value has what the step asks for.
func (f *findings) follow(s step, v Value, depth int) bool {
	if s.kind == member || s.kind == descendant {
		var last Value
		v.each(func(name []byte, part Value) {
			if v.IsObject() && string(name) == s.name {
				last = part
			}
		})
		if last != nil {
			f.add(last)
		}
		if s.kind == member {
			return last != nil
		}
	}
	parts, _ := v.Parts()
	switch {
	case s.kind == wildcard:
		f.add(parts...)
	case s.kind == descendant && depth > MaxDepth:
		f.bytes = maxFound + 1
	case s.kind == descendant:
		for _, part := range parts {
			f.follow(s, part, depth+1)
		}
	case s.kind == size && !v.IsScalar():
		f.add(fmt.Append(nil, len(parts)))
	case !v.IsArray():
		return false
	case s.kind == span:
		first := min(max(fromEnd(s.indexes[0], parts), 0), len(parts))
		f.add(parts[first:max(first, min(fromEnd(s.indexes[1], parts), len(parts)))]...)
	default:
		for _, index := range s.indexes {
			if index = fromEnd(index, parts); index >= 0 && index < len(parts) {
				f.add(parts[index])
			}
		}
	}
	return true
}

// fromEnd turns a negative index into one from the start.
func fromEnd(index int, elements []Value) int {
	if index < 0 {
		return index + len(elements)
	}
	return index
}
