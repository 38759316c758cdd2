package seatunnel

import (
	"regexp"
	"slices"
	"strings"

	"sidereal/internal/seatunnel/zeta"
)

// renaming is the transform FieldRename.
type renaming struct {
	specific       map[string]string
	replacements   []replacement
	letterCase     string
	prefix, suffix string
}

type replacement struct {
	pattern *regexp.Regexp
	to      string
}

func renameFields(b *block, f flow) flow {
	r := &renaming{specific: map[string]string{}, prefix: b.take("prefix").Text(""), suffix: b.take("suffix").Text("")}
	if letterCase := b.take("convert_case"); letterCase.Given() {
		r.letterCase = letterCase.Choice("UPPER", "LOWER")
	}
	b.each("specific", func(element *block) { r.readSpecific(element, f.columns) })
	b.each("replacements_with_regex", r.readReplacement)
	columns, names := slices.Clone(f.columns), map[string]string{}
	if !b.job.spend(len(columns) * len(r.replacements)) {
		return f
	}
	for i, c := range columns {
		columns[i] = zeta.Column{Name: r.rename(c.Name), Value: c.Value}
		names[lower(c.Name)] = columns[i].Name
	}
	return f.renamed(columns, names)
}

func (r *renaming) readSpecific(b *block, columns []zeta.Column) {
	old, now := b.take("field_name").Required("id"), b.take("target_name").Required("order_id")
	if _, has := r.specific[old.Value]; has {
		old.NoEffect("an earlier element renames that column")
	} else if slices.ContainsFunc(columns, func(c zeta.Column) bool { return c.Name == old.Value }) {
		r.specific[old.Value] = now.Value
	} else {
		old.NoEffect("no column has this name, in this letter case; " + zeta.Advice(columns, old.Value))
	}
}

func (r *renaming) readReplacement(b *block) {
	from, to, isRegex := b.take("replace_from").Required("^f_"), b.take("replace_to"), b.take("is_regex")
	expression := from.Value
	if !isRegex.Bool(false) {
		expression = "^" + regexp.QuoteMeta(from.Value) + "$"
	}
	if !isRegex.Given() {
		b.job.assume(from.Place, from.Key, "this is a whole name, as in SeaTunnel 2.3.10; for a regular expression, add is_regex = true")
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		from.Fail("this is no regular expression, or has look-around; write it as in ^f_")
		return
	}
	r.replacements = append(r.replacements, replacement{pattern, to.Text("")})
}

// rename applies only the last replacement that matches, and leaves the letter case of what that puts in.
func (r *renaming) rename(name string) string {
	if now, has := r.specific[name]; has {
		return now
	}
	var matches [][]int
	var to string
	for _, candidate := range r.replacements {
		if found := candidate.pattern.FindAllStringIndex(name, -1); found != nil {
			matches, to = found, candidate.to
		}
	}
	convert := map[string]func(string) string{"": strings.Clone, "UPPER": strings.ToUpper, "LOWER": strings.ToLower}[r.letterCase]
	result, done := r.prefix, 0
	for _, match := range matches {
		result, done = result+convert(name[done:match[0]])+to, match[1]
	}
	return result + convert(name[done:]) + r.suffix
}
