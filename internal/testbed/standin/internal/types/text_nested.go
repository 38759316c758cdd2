package types

import (
	"slices"
	"strings"
)

func readArray(element Type, text string) (Value, bool) {
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return nil, false
	}
	items, ok := splitElements(text[1 : len(text)-1])
	if !ok {
		return nil, false
	}
	values := make([]Value, len(items))
	for i, item := range items {
		if values[i], ok = readElement(element, item); !ok {
			return nil, false
		}
	}
	return values, true
}

func splitElements(text string) (items []string, balanced bool) {
	if text == "" {
		return nil, true
	}
	depth, start, quoted := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c == ',' && depth == 0:
			items = append(items, text[start:i])
			start = i + 1
		}
	}
	return append(items, text[start:]), depth == 0 && !quoted
}

// readMap keeps the last of the entries whose keys are spelled alike.
func readMap(key, value Type, text string) (Value, bool) {
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return nil, false
	}
	keys, items, ok := splitEntries(text[1 : len(text)-1])
	if !ok {
		return nil, false
	}
	parts := []Value{}
	for i := range keys {
		if slices.Contains(keys[i+1:], keys[i]) {
			continue
		}
		k, keyFits := readElement(key, keys[i])
		v, valueFits := readElement(value, items[i])
		if !keyFits || !valueFits {
			return nil, false
		}
		parts = append(parts, k, v)
	}
	return parts, true
}

// splitEntries knows quotes and braces but not brackets, so the comma of an array inside a map spoils the map.
func splitEntries(text string) (keys, items []string, ok bool) {
	if text == "" {
		return nil, nil, true
	}
	depth, start, quoted := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == ':' && depth == 0:
			keys, start = append(keys, text[start:i]), i+1
		case c == ',' && depth == 0:
			items, start = append(items, text[start:i]), i+1
		}
	}
	items = append(items, text[start:])
	return keys, items, depth == 0 && !quoted && len(keys) == len(items) && !slices.Contains(slices.Concat(keys, items), "")
}

// readElement wants everything but numbers, arrays and maps in double quotes. A backslash is not an escape.
func readElement(t Type, text string) (Value, bool) {
	if text == "null" {
		return nil, true
	}
	if t.Kind == Boolean || t.Kind.IsNumber() || t.Kind.IsNested() {
		return t.ReadText(text)
	}
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return nil, false
	}
	text = text[1 : len(text)-1]
	if t.Kind.IsText() {
		text = strings.ReplaceAll(text, `""`, `"`)
	}
	return t.ReadText(text)
}
