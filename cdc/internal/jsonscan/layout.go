package jsonscan

import "encoding/binary"

// A Layout remembers at most this many members, each with this much text before its value.
const maxMembers, maxLead = 8192, 512

// Layout remembers the members of the last object that was walked with it, and what each meant.
type Layout[Meaning any] struct {
	// Resolve says what a member means. Its error ends the walk, and becomes the scanner's.
	Resolve func(name string) (Meaning, error)
	members []member[Meaning]
	// known spares the allocations where objects take turns with a few shapes.
	known map[string]member[Meaning]
}

type member[Meaning any] struct {
	// lead is the text from the last value, or the object's start, to this member's value.
	lead    string
	short   words
	meaning Meaning
}

const shortLead = 16

// words hold the start of a text, which they compare without a call.
type words struct{ first, firstMask, second, secondMask uint64 }

func wordsOf(text []byte) words {
	var padded, mask [shortLead]byte
	for i := range copy(padded[:], text) {
		mask[i] = 0xff
	}
	word := binary.LittleEndian.Uint64
	return words{word(padded[:]), word(mask[:]), word(padded[8:]), word(mask[8:])}
}

func (w *words) starts(text []byte) bool {
	return binary.LittleEndian.Uint64(text)&w.firstMask == w.first && binary.LittleEndian.Uint64(text[8:])&w.secondMask == w.second
}

// acceptLead consumes a text if it comes next. A byte above the space after it rules out more white space before the value.
func (s *Scanner) acceptLead(lead string) bool {
	end := s.at + len(lead)
	if end >= len(s.text) || string(s.text[s.at:end]) != lead || s.text[end] <= ' ' {
		return false
	}
	s.at = end
	return true
}

// Next moves to the value of the object's n-th member, counting from 0 where the scanner is at the
// object's start. The caller consumes that value. Next returns false at the object's end, or an error.
func (l *Layout[Meaning]) Next(s *Scanner, n int) (meaning Meaning, ok bool) {
	if n < len(l.members) {
		expected := &l.members[n]
		if rest := s.text[s.at:]; len(expected.lead) <= shortLead && len(rest) > shortLead {
			if expected.short.starts(rest) && rest[len(expected.lead)] > ' ' {
				s.at += len(expected.lead)
				return expected.meaning, true
			}
		} else if s.acceptLead(expected.lead) {
			return expected.meaning, true
		}
	}
	if n > 0 && s.Peek() == '}' {
		s.at++
		return meaning, false
	}
	return l.learn(s, n)
}

func (l *Layout[Meaning]) learn(s *Scanner, n int) (meaning Meaning, ok bool) {
	start := s.at
	name := s.memberName(n == 0)
	if name == nil {
		return meaning, false
	}
	lead := s.text[start:s.at]
	found, ok := l.known[string(lead)]
	if !ok {
		s.general.ResetBytes(name)
		text, err := s.general.Str()
		if err == nil {
			found.meaning, err = l.Resolve(text)
		}
		if err != nil {
			s.fail(err)
			return meaning, false
		}
		if len(lead) > maxLead {
			return found.meaning, true
		}
		if found.lead, found.short = string(lead), wordsOf(lead); l.known == nil || len(l.known) == maxMembers {
			l.known = map[string]member[Meaning]{}
		}
		l.known[found.lead] = found
	}
	if n < len(l.members) {
		l.members[n] = found
	} else if n == len(l.members) && n < maxMembers {
		l.members = append(l.members, found)
	}
	return found.meaning, true
}

// memberName moves to the next member's value, and returns its name in quotes, or nil if there is none.
func (s *Scanner) memberName(first bool) []byte {
	switch {
	case first && !s.accept('{'):
		s.unexpected("an object")
		return nil
	case s.accept('}'):
		return nil
	case !first && !s.accept(','):
		s.unexpected("a comma or a closing brace")
		return nil
	case s.Peek() != '"':
		s.unexpected("a name in quotes")
		return nil
	}
	name := s.Value()
	if !s.accept(':') {
		s.unexpected("a colon")
		return nil
	}
	return name
}
