package types

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxJSONLength = 16 << 20

// Node is a JSON value that remembers its spelling, on which the server's behaviour depends.
type Node struct {
	Raw string
	// Text is a string's content.
	Text string
	// Items is an array's elements or an object's values; Keys is an object's keys.
	Items, Keys []Node
}

// IsNull reports whether the node is the JSON null.
func (n Node) IsNull() bool { return n.Raw == "null" }

// IsObject reports whether the node is an object.
func (n Node) IsObject() bool { return n.Raw[0] == '{' }

// IsArray reports whether the node is an array.
func (n Node) IsArray() bool { return n.Raw[0] == '[' }

func (n Node) isString() bool { return n.Raw[0] == '"' }
func (n Node) isNumber() bool { return n.Raw[0] == '-' || n.Raw[0] >= '0' && n.Raw[0] <= '9' }

// Null is the JSON null, which also stands for a member that is missing.
var Null = Node{Raw: "null"}

// Member returns the value under a key, which must match in case.
func (n Node) Member(key string) (Node, bool) {
	for i := range n.Keys {
		if n.Keys[i].Text == key {
			return n.Items[i], true
		}
	}
	return Null, false
}

// MemberSpelled is Member without unescaping the keys first, as jsonpaths compares them.
func (n Node) MemberSpelled(key string) Node {
	for i := range n.Keys {
		if raw := n.Keys[i].Raw; raw[1:len(raw)-1] == key {
			return n.Items[i]
		}
	}
	return Null
}

// ParseJSON parses one document. Unlike encoding/json it refuses bad UTF-8 and lone surrogates.
func ParseJSON(text string) (Node, error) {
	if !utf8.ValidString(text) {
		return Null, errors.New("the input is not valid UTF-8")
	}
	if !json.Valid([]byte(text)) {
		return Null, errors.New("the JSON document has an improper structure")
	}
	walker := jsonWalker{text: text}
	node := walker.value()
	return node, walker.err
}

// jsonWalker builds the tree of a document that is known to be well formed.
type jsonWalker struct {
	text string
	at   int
	err  error
}

func (w *jsonWalker) skipPunctuation() {
	for strings.IndexByte(" \t\r\n,:", w.text[w.at]) >= 0 {
		w.at++
	}
}

func (w *jsonWalker) value() Node {
	w.skipPunctuation()
	var node Node
	start := w.at
	switch opening := w.text[w.at]; opening {
	case '{', '[':
		w.at++
		for w.skipPunctuation(); w.text[w.at] != '}' && w.text[w.at] != ']'; w.skipPunctuation() {
			if opening == '{' {
				node.Keys = append(node.Keys, w.value())
			}
			node.Items = append(node.Items, w.value())
		}
		w.at++
	case '"':
		node.Text = w.quoted()
	default:
		for w.at < len(w.text) && strings.IndexByte(" \t\r\n,]}", w.text[w.at]) < 0 {
			w.at++
		}
	}
	node.Raw = w.text[start:w.at]
	return node
}

func (w *jsonWalker) quoted() string {
	start, escaped := w.at, false
	for w.at++; w.text[w.at] != '"'; w.at++ {
		if w.text[w.at] != '\\' {
			continue
		}
		escaped = true
		if first := codeUnit(w.text[w.at:]); utf16.IsSurrogate(first) {
			if utf16.DecodeRune(first, codeUnit(w.text[w.at+6:])) == utf8.RuneError {
				w.err = errors.New("problem while parsing a string")
			} else {
				w.at += 6
			}
		}
		w.at++
	}
	w.at++
	content := w.text[start+1 : w.at-1]
	if escaped {
		w.err = errors.Join(w.err, json.Unmarshal([]byte(w.text[start:w.at]), &content))
	}
	return content
}

// codeUnit returns the value of a leading \u escape, or zero.
func codeUnit(text string) rune {
	if !strings.HasPrefix(text, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit)
}

// stored is what a JSON column keeps of the node: keys sorted, and numbers as int64, uint64 or double.
func (n Node) stored() (Value, bool) {
	var out strings.Builder
	if !n.writeStored(&out) {
		return nil, false
	}
	return out.String(), true
}

func (n Node) writeStored(out *strings.Builder) bool {
	switch {
	case n.isString():
		writeJSONString(out, n.Text)
	case n.isNumber():
		number, ok := storedNumber(n.Raw)
		out.WriteString(number)
		return ok
	case n.IsObject(), n.IsArray():
		return n.writeStoredItems(out)
	default:
		out.WriteString(n.Raw)
	}
	return true
}

func (n Node) writeStoredItems(out *strings.Builder) bool {
	order := make([]int, len(n.Items))
	for i := range order {
		order[i] = i
	}
	if n.IsObject() {
		slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(n.Keys[a].Text, n.Keys[b].Text) })
	}
	out.WriteByte(n.Raw[0])
	for position, i := range order {
		if position > 0 {
			out.WriteString(", ")
		}
		if n.IsObject() {
			writeJSONString(out, n.Keys[i].Text)
			out.WriteString(": ")
		}
		if !n.Items[i].writeStored(out) {
			return false
		}
	}
	out.WriteByte(n.Raw[len(n.Raw)-1])
	return true
}

func writeJSONString(out *strings.Builder, text string) {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out.WriteByte('"')
	for _, c := range []byte(text) {
		if i := strings.IndexByte(special, c); i >= 0 {
			out.WriteString(`\` + letters[i:i+1])
		} else if c < ' ' {
			fmt.Fprintf(out, `\u%04X`, c)
		} else {
			out.WriteByte(c)
		}
	}
	out.WriteByte('"')
}

func storedNumber(raw string) (string, bool) {
	if n, err := strconv.ParseInt(raw, 10, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	if _, err := strconv.ParseUint(raw, 10, 64); err == nil {
		return raw, true
	}
	number, err := strconv.ParseFloat(raw, 64)
	if err != nil {
		return "", false
	}
	digits, exponent := shortestDigits(math.Abs(number), 64)
	count := len(strings.Replace(digits, ".", "", 1))
	if shift := exponent - count + 1; shift >= 0 && shift < 8 || shift < 0 && (shift > -7 || max(exponent, -exponent) < 4) {
		return strconv.FormatFloat(number, 'f', -1, 64), true
	}
	if number < 0 {
		digits = "-" + digits
	}
	return fmt.Sprintf("%se%+d", digits, exponent), true
}
