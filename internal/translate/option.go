package translate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Pair is an option as it is written.
type Pair struct {
	Place
	Key, Value string
}

var credentialKey = regexp.MustCompile(`(?i)(password|secret|secret[-._]?(access[-._])?key|token|credential|authParams?(Map)?|user-info|authorization)$`)

// IsCredential reports whether an option's value must not be shown.
func IsCredential(key string) bool { return credentialKey.MatchString(key) }

// Option is an option that a front end has asked for. One that is not given has the place of its owner, and no value.
type Option struct {
	Pair
	of *Options
	// entry is nil for an option that is not given.
	entry *entry
}

// Given reports whether the file has the option.
func (o Option) Given() bool { return o.entry != nil }

// As returns the option with another value, as for what it means in sidereal's words. It is no more given than before.
func (o Option) As(value string) Option {
	o.Value = value
	return o
}

// Fail refuses the option. Only its first problem is told.
func (o Option) Fail(format string, args ...any) {
	if o.entry == nil || !o.entry.failed {
		o.of.report.Fail(o.Place, "'%s': %s", o.Key, fmt.Sprintf(format, args...))
	}
	if o.entry != nil {
		o.entry.failed = true
	}
}

// Check refuses the option unless err is nil.
func (o Option) Check(err error) {
	if err != nil {
		o.Fail("%v", err)
	}
}

// NoEffect has the user told, if the option is given, that it changes nothing here.
func (o Option) NoEffect(why string) {
	if o.entry != nil {
		o.entry.why = why
	}
}

// Required refuses an option that is missing or blank, with an example of it.
func (o Option) Required(example string) Option {
	if strings.TrimSpace(o.Value) == "" {
		o.Fail("%s needs this option; add it, as in %s", o.of.owner, o.of.report.Spell(o.Key, example))
	}
	return o
}

// Text returns the value without blanks around it, or the fallback.
func (o Option) Text(fallback string) string {
	if !o.Given() {
		return fallback
	}
	return strings.TrimSpace(o.Value)
}

// Choice returns one of the choices, which may be written in any letter case. The first is the default.
func (o Option) Choice(choices ...string) string {
	text := o.Text(choices[0])
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
	if i < 0 {
		o.Fail("%q is not possible; use one of %s", text, strings.Join(choices, ", "))
	}
	return choices[max(i, 0)]
}

// Bool reads true or false.
func (o Option) Bool(fallback bool) bool {
	return o.Choice(strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// Int reads a whole number.
func (o Option) Int(fallback int64) int64 {
	n, err := strconv.ParseInt(o.Text(strconv.FormatInt(fallback, 10)), 10, 64)
	if err != nil {
		o.Fail("%q is not a whole number", o.Value)
		return fallback
	}
	return n
}

// List cuts the value at any of the separators, and drops the blanks around its elements and those that are empty.
func (o Option) List(separators string) (list []string) {
	for element := range strings.FieldsFuncSeq(o.Value, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if element = strings.TrimSpace(element); element != "" {
			list = append(list, element)
		}
	}
	return list
}
