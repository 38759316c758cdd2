package jsonscan

import (
	"bytes"
	"slices"
)

const (
	maxStencilBytes = 4096
	// missesPerCut keeps objects that never repeat from paying for a new stencil each.
	missesPerCut = 1024
)

// Member is a value in an object.
type Member[Meaning any] struct {
	Meaning Meaning
	Token   []byte
}

// Stencil reads objects in which most members keep their values. It compares all the text between the
// values that have been seen to change with that of an earlier object, and scans only those values.
type Stencil[Meaning comparable] struct {
	Layout Layout[Meaning]
	// members are the earlier object's, with the last one's tokens in the holes.
	members []Member[Meaning]
	holes   []hole
	// tail is the text after the last hole, and empty before the first cut.
	tail   string
	misses int
	walked []Member[Meaning]
}

type hole struct {
	lead   string
	member int
}

// Read consumes the object at the scanner. Its members are valid until the next call, and their tokens for as
// long as the scanner's text. After an error, which is the scanner's, some may be missing or nil.
func (t *Stencil[Meaning]) Read(s *Scanner) []Member[Meaning] {
	start := s.at
	if s.err == nil {
		if t.fits(s) {
			return t.members
		}
		s.at, s.err = start, nil
	}
	t.walked = t.walked[:0]
	for n := 0; ; n++ {
		meaning, ok := t.Layout.Next(s, n)
		if !ok {
			break
		}
		t.walked = append(t.walked, Member[Meaning]{meaning, s.Value()})
	}
	t.misses++
	if isDue := t.misses&(t.misses-1) == 0 || t.misses%missesPerCut == 0; isDue && s.err == nil && s.at-start <= maxStencilBytes {
		t.cut(s.text[start:s.at])
	}
	return t.walked
}

func (t *Stencil[Meaning]) fits(s *Scanner) bool {
	for _, h := range t.holes {
		if !s.acceptLead(h.lead) {
			return false
		}
		t.members[h.member].Token = s.Value()
	}
	end := s.at + len(t.tail)
	if t.tail == "" || end > len(s.text) || string(s.text[s.at:end]) != t.tail {
		return false
	}
	s.at = end
	return true
}

// cut makes the stencil from the object that was just walked.
func (t *Stencil[Meaning]) cut(object []byte) {
	members, from := slices.Clone(t.walked), 0
	var holes []hole
	for i, now := range members {
		wasHole := slices.ContainsFunc(t.holes, func(h hole) bool { return h.member == i })
		if i < len(t.members) && t.members[i].Meaning == now.Meaning && (wasHole || !bytes.Equal(t.members[i].Token, now.Token)) {
			at := cap(object) - cap(now.Token) // both are slices of one text
			holes, from = append(holes, hole{string(object[from:at]), i}), at+len(now.Token)
		}
		members[i].Token = bytes.Clone(now.Token)
	}
	t.members, t.holes, t.tail = members, holes, string(object[from:])
}
