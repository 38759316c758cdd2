package hocon

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sidereal/internal/translate"
)

const (
	// MaxNesting is how deep blocks and lists may nest.
	MaxNesting = 64
	// MaxFilled is how many bytes and values a file's variables may add to it.
	MaxFilled = 4 << 20
)

// Sections are the keys of a file whose blocks are a list of plugins. Each has its name under PluginName.
var Sections = []string{"source", "transform", "sink"}

// PluginName is the key that SeaTunnel adds to a plugin's block.
const PluginName = "plugin_name"

// Document is a file.
type Document struct {
	Root *Value
	// Replaced has the fields that a later one of the same key hides.
	Replaced []Replacement
	// Used has the keys of Root that a variable names.
	Used map[string]bool
}

// Replacement is a field, and the place of the one that holds instead.
type Replacement struct {
	Field
	By translate.Place
}

// Variables says what a ${name} stands for that the file does not define.
type Variables struct {
	Lookup func(name string) (string, bool)
	// IsPlaceholder reports whether a name stays as it is written, within the value of a key.
	IsPlaceholder func(key, name string) bool
}

// parser keeps the first fault, and is at the end from then on.
type parser struct {
	Document
	Variables
	rest string
	at   translate.Place
	err  *Error
	// key is the innermost one whose value is being read.
	key           string
	depth, filled int
	// defined has the file's own keys so far, and sought the first place of each name that a variable has looked for there.
	defined *object
	sought  map[string]translate.Place
}

// Parse reads a text whose lines end in \n. Its error is an *Error.
func Parse(text string, variables Variables) (*Document, error) {
	p := &parser{Variables: variables, rest: text, at: translate.Place{Line: 1, Column: 1}, sought: map[string]translate.Place{}}
	p.Used, p.defined = map[string]bool{}, newObject(p.at)
	p.skipLines()
	if opened := p.at; p.accept("{") {
		p.fields(opened, "}", p.setRoot)
	} else {
		p.fields(opened, "", p.setRoot)
	}
	if p.skipLines(); p.rest != "" {
		p.fail(p.at, "nothing may follow the } that closes the file")
	}
	if p.err != nil {
		return nil, p.err
	}
	p.Root = p.defined.Value
	return &p.Document, nil
}

func (p *parser) fail(at translate.Place, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{at, fmt.Sprintf(format, args...)}
	}
	p.rest = ""
}

func (p *parser) sees(text string) bool { return strings.HasPrefix(p.rest, text) }

func (p *parser) take(size int) string {
	taken := p.rest[:size]
	p.rest, p.at = p.rest[size:], after(p.at, taken)
	return taken
}

func (p *parser) accept(text string) bool { return p.sees(text) && p.take(len(text)) != "" }

func isBlank(r rune) bool { return r != '\n' && (unicode.IsSpace(r) || r == '\uFEFF') }

// blanks takes those of one line, and a comment after them.
func (p *parser) blanks() string {
	taken := p.take(len(p.rest) - len(strings.TrimLeftFunc(p.rest, isBlank)))
	if p.sees("#") || p.sees("//") {
		line, _, _ := strings.Cut(p.rest, "\n")
		p.take(len(line))
	}
	return taken
}

func (p *parser) skipLines() {
	for p.blanks(); p.accept("\n"); {
		p.blanks()
	}
}

// elements reads what stands between commas or line breaks, and the closing symbol. The empty one is the file's end.
func (p *parser) elements(opened translate.Place, closing string, read func()) {
	if p.depth++; p.depth > MaxNesting {
		p.tooDeep(opened)
	}
	defer func() { p.depth-- }()
	for p.skipLines(); p.rest != ""; p.skipLines() {
		if closing != "" && p.accept(closing) {
			return
		}
		read()
		p.blanks()
		at, endsLine := p.at, p.sees("\n")
		if p.skipLines(); !p.accept(",") && !endsLine && p.rest != "" && (closing == "" || !p.sees(closing)) {
			p.unexpected(at)
		}
	}
	if closing != "" {
		p.fail(opened, "what opens here has no closing %s", closing)
	}
}

func (p *parser) tooDeep(at translate.Place) {
	p.fail(at, "this nests more than %d deep, which is the limit", MaxNesting)
}

func (p *parser) unexpected(at translate.Place) {
	if p.sees("}") || p.sees("]") {
		p.fail(at, "this bracket closes nothing, or a bracket of another kind")
	} else {
		p.fail(at, "expected a comma or a new line; put a value in \"double quotes\" if it has any of %s", reserved)
	}
}

func (p *parser) fields(opened translate.Place, closing string, set func(Field)) {
	isRoot := p.depth == 0
	p.elements(opened, closing, func() {
		at := p.at
		if p.seesInclude() {
			p.fail(at, "sidereal reads no other file; put its content here, or give the values by variables")
		}
		path := p.path()
		p.skipLines()
		switch {
		case p.sees("+="):
			p.fail(p.at, "+= is not supported; write the whole list")
		case !p.sees("{") && !p.accept("=") && !p.accept(":"):
			p.fail(at, "this key has no = and no { after it; put a value in \"double quotes\" if it has a comma or a line break")
		}
		p.skipLines()
		outer, value := p.key, (*Value)(nil)
		if p.key = path[len(path)-1]; isRoot && len(path) == 1 && slices.Contains(Sections, path[0]) && p.sees("{") {
			value = p.plugins()
		} else {
			value = p.value()
		}
		if p.key = outer; value == nil {
			return
		}
		for _, key := range slices.Backward(path[1:]) {
			wrapper := newObject(at)
			p.set(wrapper, Field{at, key, value})
			value = wrapper.Value
		}
		set(Field{at, path[0], value})
	})
}

func (p *parser) plugins() *Value {
	list := &Value{Place: p.at, Kind: List}
	p.take(len("{"))
	p.fields(list.Place, "}", func(f Field) {
		if f.Value.Kind != Object {
			p.fail(f.Place, "expected a plugin's block here, as in StarRocks { … }")
			return
		}
		plugin := p.reopen(f.Value)
		if plugin.Place = f.Place; f.Value.Get(PluginName) == nil {
			p.set(plugin, Field{f.Place, PluginName, &Value{Place: f.Place, Kind: Text, Text: f.Key}})
		}
		p.push(list, plugin.Value)
	})
	return list
}

// value reads the parts that stand on one line, and joins them. It is nil if all are optional variables without a value.
func (p *parser) value() *Value {
	var parts []*Value
	start, count := p.at, 0
	for ; ; count++ {
		at := p.at
		gap := p.blanks()
		part, found := p.part()
		if !found {
			break
		} else if part == nil {
			continue
		}
		if gap != "" && len(parts) > 0 && part.Kind <= Text {
			parts = append(parts, textAt(at, gap, true))
		}
		parts = append(parts, part)
	}
	if count == 0 {
		p.fail(start, "expected a value; put one in \"double quotes\" if it is empty, or has any of %s", reserved)
	}
	return p.join(parts)
}

func (p *parser) part() (part *Value, found bool) {
	switch at := p.at; {
	case p.accept("{"):
		o := newObject(at)
		p.fields(at, "}", func(f Field) { p.set(o, f) })
		return o.Value, true
	case p.accept("["):
		list := &Value{Place: at, Kind: List}
		p.elements(at, "]", func() {
			if item := p.value(); item != nil {
				p.push(list, item)
			}
		})
		return list, true
	case p.sees(`"`):
		return p.quoted(true), true
	case p.sees("${"):
		return p.substitution(), true
	}
	at := p.at
	word := p.unquoted()
	if word == "null" {
		return &Value{Place: at, Text: word}, true
	}
	return textAt(at, word, true), word != ""
}
