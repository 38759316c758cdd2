package assemble

import (
	"bytes"
	"errors"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
)

// Guess reads an event's rows in the format's own pass over the message, before it is known whose they
// are, by the plan of an earlier event. It keeps them only if they are plainly what Add would have made.
// Otherwise the format calls the Assembler's Rollback, and goes the usual way.
type Guess struct {
	plan *Plan
	// oldText is that of the old row. Unless old is set, only its key was noted.
	oldText  []byte
	old, new bool
}

// errReshapes ends a guess that would add or widen a column. That takes time for every row of the batch,
// and is most often a sign that the rows are another table's.
var errReshapes = errors.New("the rows do not fit the guessed table")

// Start begins a message. It returns false if the plan cannot be used.
func (g *Guess) Start(p *Plan) bool {
	if p == nil || p.stale() || p.sparse() || len(p.source.Metadata) > 0 || p.assembler.Key != nil {
		return false
	}
	*g, p.guessing = Guess{plan: p}, true
	p.table.Touch()
	return true
}

// ReadOld reads the object at the scanner as the old row, which must come before the new one.
func (g *Guess) ReadOld(s *jsonscan.Scanner) error {
	if g.plan.upsert() {
		g.oldText = g.plan.skimAt(s)
		return nil
	}
	start := s.Rest()
	if err := g.read(s, true); err != nil {
		return err
	} else if g.plan.currentGaps() != nil {
		return errReshapes
	}
	g.old, g.oldText = true, start[:len(start)-len(s.Rest())]
	return nil
}

// ReadNew reads the object at the scanner as the new row.
func (g *Guess) ReadNew(s *jsonscan.Scanner) error {
	g.new = true
	return g.read(s, false)
}

// read is Plan.read for the object at a scanner, in a plan without metadata.
func (g *Guess) read(s *jsonscan.Scanner, retracts bool) error {
	p := g.plan
	p.beginRow(retracts)
	if err := p.readMembers(s, &p.layout, retracts, false); err != nil {
		return err
	}
	if err := s.Err(); err != nil {
		return err
	}
	return p.table.EndRow(p.filled, retracts, p.currentGaps())
}

// Keep labels the rows as those of an event that has the plan's schema, or returns false.
func (g *Guess) Keep(m *cdc.Message, e *Event) bool {
	p := g.plan
	if !p.source.is(&e.Name) || e.Traits != p.traits || p.needsOldRow || g.new && p.placeholderIn != "" || p.checkMessageKey(m) != nil {
		return false
	}
	switch e.Old.Text = g.oldText; {
	case e.Op == Insert && g.new && !g.old:
		p.label(m, e, cdc.Insert)
	case e.Op == Update && g.new && (g.old || g.oldText == nil || bytes.Equal(p.oldKey, p.newKey) && p.vouchesFor(e.Old)):
		if g.old {
			p.label(m, e, cdc.UpdateBefore)
		}
		p.label(m, e, cdc.UpdateAfter)
	case e.Op == Delete && !g.new && g.old:
		p.label(m, e, cdc.Delete)
	case e.Op == Delete && !g.new && g.oldText != nil:
		return p.addOld(m, e, cdc.Delete) == nil
	default:
		return false
	}
	return true
}
