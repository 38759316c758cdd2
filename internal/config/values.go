package config

import (
	"fmt"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// text returns a setting as it is written, or the fallback if it is missing.
func (v value) text(fallback string) string { return v.textBy(v.expand, fallback) }

// textBy is text with its own way to fill in variables.
func (v value) textBy(expand func(string) string, fallback string) string {
	if v.isEmpty() {
		return fallback
	}
	if v.node.Kind != yaml.ScalarNode {
		v.fail("expected a single value here; put it in quotes if it has brackets, braces or a colon")
		return fallback
	}
	if !strings.HasPrefix(v.node.Tag, "!!") {
		v.fail("YAML takes what starts with ! for a tag; put the value in quotes")
	}
	return v.shownAs(expand(v.node.Value))
}

// shownAs returns a text, and has the outline show it for the setting. The last call holds.
func (v value) shownAs(text string) string {
	if !v.isEmpty() {
		v.readAs[v.node] = text
	}
	return text
}

// filled is text that may not be empty.
func (v value) filled(fallback string) string {
	text := strings.TrimSpace(v.text(fallback))
	if text == "" && !v.isEmpty() {
		v.fail("the value is empty; fill it in")
	}
	return text
}

// items returns a list's elements. A single value counts as a list of one.
func (v value) items() []value {
	if v.isEmpty() {
		return nil
	}
	if v.separated[v.node] {
		v.separate(v.node)
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.value(fmt.Sprintf("%s[%d]", v.name, i+1), node, node.Line)
	}
	return items
}

// list reads a list that may not be empty, without its repeats.
func (v value) list(read func(value) string) (texts []string) {
	for _, item := range v.items() {
		if item.isEmpty() {
			item.fail("the value is empty; fill it in")
		} else if text := read(item); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	if v.given() && len(v.items()) == 0 {
		v.fail("the list is empty; fill it in")
	}
	return texts
}

// textMap reads a mapping whose keys are the user's.
func (v value) textMap() map[string]string {
	if !v.isEmpty() && v.node.Kind != yaml.MappingNode {
		v.fail("expected `name: value` pairs here")
	}
	pairs := map[string]string{}
	for key, node := range v.pairs {
		item := v.child(key.Value, node, key.Line)
		if _, repeated := pairs[key.Value]; repeated {
			item.fail("this is set twice; remove one")
		}
		pairs[key.Value] = item.text("")
	}
	return pairs
}

// choice returns one of the choices, of which the first is the default.
func (v value) choice(choices ...string) string {
	text := strings.ToLower(v.filled(choices[0]))
	if !slices.Contains(choices, text) {
		v.fail("%q is not possible; use one of %s", text, strings.Join(choices, ", "))
	}
	return text
}

// choose returns what the chosen word means. The word null is one, although YAML takes it for nothing.
func choose[T any](v value, meanings []T, words ...string) T {
	word := v.choice(words...)
	if v.given() && v.isEmpty() && strings.EqualFold(v.node.Value, "null") {
		word = "null"
	}
	return meanings[max(0, slices.Index(words, word))]
}

func (v value) flag() bool { return v.choice("false", "true") == "true" }

func (v value) optionalBool() *bool {
	if v.isEmpty() {
		return nil
	}
	return new(v.flag())
}

func (v value) count(fallback int) int {
	text := v.filled(strconv.Itoa(fallback))
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || n < 1 {
		v.fail("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	return int(n)
}

func (v value) duration(fallback, least, most time.Duration) time.Duration {
	text := v.filled(fallback.String())
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		v.fail("%q is not a duration; give a number and its unit, as in 500ms, 30s or 5m", text)
	} else if d < least || d > most {
		v.fail("%s is out of range; give %s to %s", d, least, most)
	}
	v.shownAs(d.String())
	return d
}

func (v value) size(fallback int) int {
	n, err := ParseSize(v.filled(strconv.Itoa(fallback)))
	v.check(err)
	return n
}

var sizeSyntax = regexp.MustCompile(`^(\d{1,12}) *(?:([kmg])i?b?|b?)$`)

// ParseSize reads a number of bytes such as 65536, 512KiB or 64MB. Units are powers of 1024, as in Flink.
func ParseSize(text string) (int, error) {
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts != nil {
		n, _ := strconv.Atoi(parts[1])
		if shift := map[string]int{"k": 10, "m": 20, "g": 30}[parts[2]]; n > 0 && n <= 1<<40>>shift {
			return n << shift, nil
		}
	}
	return 0, fmt.Errorf("%q is not a size from 1 byte to 1 TiB; write it as in 512KiB or 64MiB", text)
}

// address reads where a server is. It refuses the parts that could hold a credential, without repeating them,
// as addresses are printed wherever a call fails.
func (v value) address() string {
	text := v.filled("")
	if strings.Contains(text, "@") {
		v.fail("an address may not hold an account; remove what comes before the @")
	} else if strings.Contains(text, "?") {
		v.fail("an address may not hold parameters; remove all from the ? on")
	}
	return text
}

// credentialInWarehouse matches a URL with an account or parameters. A folder's name may have an @.
var credentialInWarehouse = regexp.MustCompile(`^\w+:(//)?([^/]*@|[^/]*:.*@)|^(?i:s3|https?):.*\?`)

// warehouse is address for what may also be a directory.
func (v value) warehouse() string {
	if text := v.filled(""); !credentialInWarehouse.MatchString(text) {
		return text
	}
	return v.address()
}

// url reads a URL with one of the schemes.
func (v value) url(example string, schemes ...string) string {
	text := v.address()
	u, err := url.Parse(text)
	switch {
	case v.isEmpty():
	case slices.Contains(schemes, "http") && strings.ContainsAny(text, ",;"):
		v.fail("%q holds several addresses; give one, or a list in [ ] where the setting takes it", text)
	case err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme):
		v.fail("%q is not a URL that starts with %s://; write it as in %s", text, strings.Join(schemes, ":// or "), example)
	default:
		return u.String()
	}
	return text
}

func (v value) hostPort() string {
	text := v.address()
	host, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/,; ") {
		v.fail("%q is not a host and port; write it as in localhost:9030", text)
	}
	return text
}
