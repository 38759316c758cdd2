package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseYAML returns the root of a file's only document.
func parseYAML(path string, content []byte) (root *yaml.Node, err error) {
	if err := checkText(path, content); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s is empty; it needs a `source` and `sinks`", path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, errSyntax(path, content, err)
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf("%s, line %d: a second document starts here; put each pipeline in a file of its own", path, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func checkText(path string, content []byte) error {
	if at := firstNonText(content); at >= 0 {
		return fmt.Errorf("%s, line %d: the byte %#02x is not text; save the file as UTF-8", path, lineAt(content, at), content[at])
	}
	return nil
}

// firstNonText finds what the YAML library would refuse without naming a line, or returns -1.
func firstNonText(content []byte) int {
	for at := 0; at < len(content); {
		r, size := utf8.DecodeRune(content[at:])
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && !strings.ContainsRune("\t\n\r\u0085", r) {
			return at
		}
		at += size
	}
	return -1
}

func lineAt(content []byte, offset int) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// errSyntax adds the line where the library has none: for the first line, and for an unquoted *word.
func errSyntax(path string, content []byte, err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if !strings.HasPrefix(text, "line ") {
		at := 0
		if anchor := unknownAnchor.FindStringSubmatch(text); anchor != nil {
			// The word is not repeated, as it may be a password.
			at, text = max(0, bytes.Index(content, []byte("*"+anchor[1]))), "YAML takes what starts with * for an alias, and it has no anchor"
		}
		text = fmt.Sprintf("line %d: %s", lineAt(content, at), text)
	}
	return fmt.Errorf("%s, %s; indent with spaces, and quote a value that starts with * or `, has `: ` in it, "+
		"or has ${…} inside [ ] or { }", path, text)
}
