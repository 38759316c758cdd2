package jsonscan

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
	meaning Meaning
}

// Next moves to the value of the object's n-th member, counting from 0 where the scanner is at the
// object's start. The caller consumes that value. Next returns false at the object's end, or an error.
func (l *Layout[Meaning]) Next(s *Scanner, n int) (meaning Meaning, ok bool) {
	if n < len(l.members) {
		expected := &l.members[n]
		// A byte above the space rules out more white space before the value.
		if end := s.at + len(expected.lead); end < len(s.text) && string(s.text[s.at:end]) == expected.lead && s.text[end] > ' ' {
			s.at = end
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
		if found.lead = string(lead); l.known == nil || len(l.known) == maxMembers {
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
