package plan

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// notInName matches what a pipeline's name cannot have, as it goes into topic names and labels.
var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// MaxNameLength is the length of the longest name of a pipeline.
const MaxNameLength = 64

// CheckName fails for a text that cannot be a pipeline's name.
func CheckName(name string) error {
	if notInName.MatchString(name) || len(name) > MaxNameLength {
		return fmt.Errorf("%q is not possible; use up to %d letters, digits, - and _", name, MaxNameLength)
	}
	return nil
}

// PlainName puts _ for each character that a name cannot have.
func PlainName(text string) string { return notInName.ReplaceAllString(text, "_") }

// NameOfFile returns the name that a file gives its pipeline unless it says another.
func NameOfFile(path string) string {
	return PlainName(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}
