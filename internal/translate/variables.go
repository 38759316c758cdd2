package translate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// Expand fills in ${NAME} and ${NAME:-default}, and returns the first problem. That of a secret names no part of it.
// It is for a value that has been parsed, so that a variable's content is never syntax.
func Expand(text string, isSecret bool, getenv func(string) (string, bool)) (expanded string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if match == "$${" {
			return "${"
		} else if parts[1] == "" {
			err = cmp.Or(err, errors.New("`${` starts no variable; write ${NAME} or ${NAME:-default}, or $${ for the characters themselves"))
			return ""
		}
		content, set := getenv(parts[1])
		if fallback, ok := strings.CutPrefix(parts[2], ":-"); ok && content == "" {
			return fallback
		} else if !set && isSecret && match != text {
			err = cmp.Or(err, errors.New("it has a ${…} whose environment variable is not set; set it, or write $${ for the characters themselves"))
		} else if !set {
			err = cmp.Or(err, fmt.Errorf("the environment variable %s is not set; set it, or give a default as ${%[1]s:-value}", parts[1]))
		}
		return content
	})
	return expanded, err
}
