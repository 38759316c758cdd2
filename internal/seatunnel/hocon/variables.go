package hocon

import (
	"regexp"
	"strings"

	"sidereal/internal/translate"
)

// spend counts what is not written where it stands, so that a short file cannot take long.
func (p *parser) spend(at translate.Place, size int) {
	if p.filled += size; p.filled > MaxFilled {
		p.fail(at, "variables and repeated keys add more than %d MiB to the file, which is the limit", MaxFilled>>20)
	}
}

// variable fills in one within quotes, from the parts of variableSyntax. As in SeaTunnel, an empty one has its default.
func (p *parser) variable(v *Value, text *strings.Builder, parts []string, escapes bool) {
	at, whole, name := p.at, parts[0], parts[1]
	if p.IsPlaceholder(p.key, name) {
		v.add(p.take(len(whole)), at, true, text)
		return
	}
	content, set := p.Lookup(name)
	fallback, hasFallback := strings.CutPrefix(parts[2], ":")
	switch {
	case content == "" && hasFallback:
		end := len(p.rest) - len(whole)
		p.take(len(whole) - len("}") - len(strings.TrimLeft(fallback, " \t")))
		if p.content(v, text, len(strings.Trim(fallback, " \t")), escapes, false); p.err == nil {
			p.take(len(p.rest) - end)
		}
	case !set:
		p.unset(at, name)
	default:
		p.take(len(whole))
		v.add(content, at, false, text)
		p.spend(at, len(content))
	}
}

func (p *parser) unset(at translate.Place, name string) {
	if translate.IsCredential(p.key) || strings.HasPrefix(p.key, "auth") { // what looks like a name may be part of the secret
		p.fail(at, "this ${…} names an environment variable that is not set; set it, or write $${ in quotes for the characters themselves")
	} else {
		p.fail(at, `the environment variable %.80s is not set; set it, or give a default, in quotes, as "${%.80[1]s:value}"`, name)
	}
}

var substitutionSyntax = regexp.MustCompile(`^\$\{(\??)[ \t]*([^\s:{}"$]+)[ \t]*\}`)

// substitution reads a variable outside quotes, which may also name what the file has defined. It is nil for ${?name} without a value.
func (p *parser) substitution() *Value {
	at, parts := p.at, substitutionSyntax.FindStringSubmatch(p.rest)
	if parts == nil {
		p.fail(at, `this is no variable; write ${name}, or with a default, in quotes, "${name:value}"`)
		return nil
	}
	written, optional, name := p.take(len(parts[0])), parts[1] != "", parts[2]
	if defined := p.definition(at, strings.Split(name, pathSeparator)); defined != nil {
		if p.spend(at, defined.size+len(defined.runs)+1); p.err != nil {
			return nil
		}
		return defined
	} else if p.IsPlaceholder(p.key, name) {
		return textAt(at, written, true)
	}
	content, set := p.Lookup(name)
	if !set {
		if !optional {
			p.unset(at, name)
		}
		return nil
	}
	p.spend(at, len(content))
	return textAt(at, content, false)
}

func (p *parser) definition(at translate.Place, path []string) *Value {
	if _, sought := p.sought[path[0]]; !sought {
		p.sought[path[0]] = at
	}
	i, defined := p.defined.index[path[0]]
	if !defined {
		return nil
	}
	p.Used[path[0]] = true
	v := p.defined.Fields[i].Value
	for _, key := range path[1:] {
		p.spend(at, len(v.Fields))
		if v = v.Get(key); v == nil {
			break
		}
	}
	return v
}
