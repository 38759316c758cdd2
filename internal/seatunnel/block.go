package seatunnel

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/translate"
)

// block accounts for the options of `env`, a plugin, or an element of a list. Those within inner blocks have dots in
// their keys, as SeaTunnel finds them either way.
//
// Whatever reads one asks about all of its options, whatever the values of the others: that is how misspellings and the
// documentation are told.
type block struct {
	*translate.Options
	job   *job
	at    translate.Place
	pairs []translate.Pair
	// values are by lower-case key.
	values map[string]*hocon.Value
}

// wholeKeys are the options whose inner keys are names of columns.
var wholeKeys = []string{"fields", "schema.fields", "field_mapper"}

var lower = strings.ToLower

func (j *job) block(owner string, v *hocon.Value) *block {
	b := &block{job: j, at: v.Place, values: map[string]*hocon.Value{}}
	if b.flatten("", v); len(b.pairs) > maxOptions {
		j.report.Fail(v.Place, "%s has more than %d options, which is the limit", owner, maxOptions)
		b.pairs = b.pairs[:maxOptions]
	}
	b.Options = translate.NewOptions(j.report, owner, v.Place, b.pairs)
	return b
}

func (b *block) flatten(prefix string, v *hocon.Value) {
	for _, f := range v.Fields {
		key := prefix + f.Key
		if !b.job.spend(1 + len(key)/100) {
			return
		} else if f.Value.Kind == hocon.Object && !slices.Contains(wholeKeys, lower(key)) {
			b.flatten(key+".", f.Value)
		} else if f.Value.Kind != hocon.Null {
			b.pairs, b.values[lower(key)] = append(b.pairs, translate.Pair{Place: f.Place, Key: key, Value: f.Value.Text}), f.Value
		}
	}
}

// finish refuses the options that have no fate.
func (b *block) finish() {
	notes, idle := b.Finish(), map[translate.Place]bool{}
	for _, n := range notes {
		idle[placeOfNote(n)] = true
	}
	for _, pair := range b.pairs {
		b.job.effective[pair.Place] = b.job.effective[pair.Place] || !idle[pair.Place]
	}
	if b.job.notes = append(b.job.notes, notes...); b.job.onFinish != nil {
		b.job.onFinish(b)
	}
}

// valueOf returns an option's value, if that is given and of a kind.
func (b *block) valueOf(o translate.Option, kind hocon.Kind) *hocon.Value {
	v := b.values[lower(o.Key)]
	if !o.Given() {
		return &hocon.Value{Place: o.Place}
	} else if v.Kind != kind {
		o.Fail("this is %s; give %s", v.Kind, kind)
		return &hocon.Value{Place: o.Place}
	}
	return v
}

// take returns an option that is a single value, under the first of its names that is given.
func (b *block) take(keys ...string) translate.Option {
	o := b.TakeAny(keys...)
	b.valueOf(o, hocon.Text)
	return o
}

// entries returns the single values whose keys have a prefix.
func (b *block) entries(prefix string) []translate.Option {
	options := b.TakeRest(prefix)
	for _, o := range options {
		b.valueOf(o, hocon.Text)
	}
	return options
}

// list returns a list of single values. As in SeaTunnel, it may also be one text, in JSON or with commas.
func (b *block) list(keys ...string) (o translate.Option, texts []string) {
	if o = b.TakeAny(keys...); !o.Given() || b.values[lower(o.Key)].Kind == hocon.Text {
		if json.Unmarshal([]byte(o.Value), &texts) != nil {
			texts = o.List(",")
		}
		return o, texts
	}
	for _, item := range b.valueOf(o, hocon.List).Items {
		if texts = append(texts, item.Text); item.Kind != hocon.Text {
			o.Fail("an element is %s; list single values", item.Kind)
		}
	}
	return o.As(strings.Join(texts, ",")), texts
}

// objects returns a list of blocks.
func (b *block) objects(key string) (translate.Option, []*hocon.Value) {
	o := b.Take(key)
	items := b.valueOf(o, hocon.List).Items
	if slices.ContainsFunc(items, func(v *hocon.Value) bool { return v.Kind != hocon.Object }) {
		o.Fail("an element is no block; write it as in [{ … }, { … }]")
		return o, nil
	} else if len(items) > maxElements {
		o.Fail("this has more than %d elements, which is the limit", maxElements)
		return o, nil
	}
	return o, items
}

// each accounts for the options of each block of a list.
func (b *block) each(key string, read func(*block)) translate.Option {
	o, items := b.objects(key)
	for _, item := range items {
		element := b.job.block("an element of "+key, item)
		read(element)
		element.finish()
	}
	return o
}

// duration returns an option that counts some unit, as a config writes it.
func duration(o translate.Option, unit time.Duration) translate.Option {
	const longest = 10_000 * time.Hour // beyond any key's range
	most := int64(longest / unit)
	return o.As((time.Duration(max(-most, min(o.Int(0), most))) * unit).String())
}

// whole returns an option that must be a whole number.
func whole(o translate.Option) translate.Option { return o.As(strconv.FormatInt(o.Int(1), 10)) }
