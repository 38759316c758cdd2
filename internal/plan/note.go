package plan

import "fmt"

// Note says that something in a job file has no effect here.
type Note struct {
	// Line is 0 for what is in no line of the file.
	Line, Column int
	// Subject is an option's key or a statement, and never a value.
	Subject string
	Why     string
	// Assumed is set if the note says instead, in Why, what is assumed for a key that the file has no option for.
	Assumed bool
}

func (n Note) String() string {
	if n.Line == 0 {
		return n.Subject + " has no effect: " + n.Why
	} else if n.Assumed {
		return fmt.Sprintf("line %d, column %d: it is assumed that %s", n.Line, n.Column, n.Why)
	}
	return fmt.Sprintf("line %d, column %d: %s has no effect: %s", n.Line, n.Column, n.Subject, n.Why)
}
