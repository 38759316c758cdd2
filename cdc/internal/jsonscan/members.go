package jsonscan

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-faster/jx"
)

// Members picks the members with some names out of objects.
type Members struct {
	scanner Scanner
	stencil Stencil[int]
	into    []*[]byte
}

// Pick has Read store a member's text, or nil if it is missing or null.
func (m *Members) Pick(members map[string]*[]byte) {
	var names []string
	for name, into := range members {
		names, m.into = append(names, name), append(m.into, into)
	}
	m.stencil.Layout.Resolve = func(name string) (int, error) { return slices.Index(names, name), nil }
}

// Read validates an object, and stores the members that were picked.
func (m *Members) Read(object []byte) error {
	for _, into := range m.into {
		*into = nil
	}
	s := &m.scanner
	s.Reset(object)
	for _, found := range m.stencil.Read(s) {
		if found.Meaning >= 0 && found.Token != nil && found.Token[0] != 'n' {
			*m.into[found.Meaning] = found.Token
		}
	}
	return s.End()
}

// Items appends the text of each of an array's items.
func Items(dst [][]byte, array []byte) ([][]byte, error) {
	var s Scanner
	if s.Reset(array); !s.accept('[') {
		return dst, errors.New("expected an array")
	}
	for first := true; s.err == nil && !s.accept(']'); first = false {
		if !first && !s.accept(',') {
			s.unexpected("a comma or a closing bracket")
		} else if item := s.Value(); item != nil {
			dst = append(dst, item)
		}
	}
	return dst, s.End()
}

// Each calls a function for each member of an object, with its text.
func Each(object []byte, do func(name string, token []byte) error) error {
	var s Scanner
	s.Reset(object)
	for first := true; ; first = false {
		name := s.memberName(first)
		token := []byte(nil)
		if name != nil {
			token = s.Value()
		}
		if token == nil {
			return s.End()
		}
		if err := do(string(Scalar(name)), token); err != nil {
			return err
		}
	}
}

// Scalar returns a valid string's content or a number's text, and nil for any other token.
func Scalar(token []byte) []byte {
	switch {
	case len(token) == 0 || token[0] > '9':
		return nil
	case token[0] != '"':
		return token
	case !slices.Contains(token, '\\'):
		return token[1 : len(token)-1]
	}
	content, _ := jx.DecodeBytes(token).StrBytes()
	return content
}

// IsObject reports whether a token starts like an object.
func IsObject(token []byte) bool { return len(token) > 0 && token[0] == '{' }

// Trim drops a byte order mark and white space. It returns nil if nothing is left, or null.
func Trim(text []byte) []byte {
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(text) == 0 || string(text) == "null" {
		return nil
	}
	return text
}
