package main

import (
	"fmt"
	"io"
	"strings"
)

// narrator prints numbered steps, and indented text under them.
type narrator struct {
	out   io.Writer
	steps int
}

func (n *narrator) step(format string, args ...any) {
	n.steps++
	fmt.Fprintf(n.out, "\n%d. %s\n", n.steps, fmt.Sprintf(format, args...))
}

func (n *narrator) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(n.out, strings.TrimRight("   "+line, " \n"))
	}
}
