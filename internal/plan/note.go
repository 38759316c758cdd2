package plan

import "fmt"

// Note says that something in a job file has no effect here.
type Note struct {
	Line, Column int
	// Subject is an option's key or a statement, and never a value.
	Subject string
	Why     string
}

func (n Note) String() string {
	return fmt.Sprintf("line %d, column %d: %s has no effect: %s", n.Line, n.Column, n.Subject, n.Why)
}
