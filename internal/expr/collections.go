package expr

import (
	"errors"
	"fmt"
	"slices"

	"sidereal/cdc"
)

var collectionFunctions = map[string]function{
	"ARRAY": {".*", func(c *call) *node {
		elements, t := c.unify(c.args, branchType)
		return c.construct(arrayOf(t), elements)
	}},
	"ROW": {".*", func(c *call) *node {
		fields := generate(len(c.args), func(i int) cdc.Column { return cdc.Column{Name: fmt.Sprint("EXPR$", i), Type: c.args[i].Type} })
		return c.construct(cdc.Type{ID: cdc.Row, Fields: fields}, c.args)
	}},
	"MAP":  {"..*", (*call).newMap},
	"ITEM": {"..", (*call).item},
	"FIELD": {".s", func(c *call) *node {
		name, _ := known[string](c.args[1])
		return c.field(c.args[0], name)
	}},
	"CARDINALITY": {".", func(c *call) *node {
		x := c.args[0]
		if x.ID != cdc.Array && x.ID != cdc.Map {
			return c.mismatch("it takes an ARRAY or a MAP")
		}
		width := len(partsOf(x.Type))
		return apply1(c, intType, x, total(func(values list) int64 { return int64(len(values) / width) }))
	}},
	"ELEMENT": ofElements(func(_ cdc.Type, elements list) (any, error) {
		if len(elements) > 1 {
			return nil, errors.New("ELEMENT takes an array of one element at most; write [1] for the first")
		}
		return element(elements, 1), nil
	}),
	"ARRAY_MAX": ofElements(func(t cdc.Type, elements list) (any, error) {
		return element(sorted(t, elements, false, false), 1), nil
	}),
	"ARRAY_MIN": ofElements(func(t cdc.Type, elements list) (any, error) { return element(sorted(t, elements, true, false), 1), nil }),

	"ARRAY_CONTAINS": withElement(&booleanType, 1, func(t cdc.Type, elements list, value any) any { return indexOf(t, elements, value) >= 0 }),
	"ARRAY_POSITION": withElement(&intType, 2, func(t cdc.Type, elements list, value any) any { return int64(indexOf(t, elements, value) + 1) }),
	"ARRAY_APPEND":   withElement(nil, 1, func(_ cdc.Type, elements list, value any) any { return slices.Concat(elements, list{value}) }),
	"ARRAY_PREPEND":  withElement(nil, 1, func(_ cdc.Type, elements list, value any) any { return slices.Concat(list{value}, elements) }),
	"ARRAY_REMOVE": withElement(nil, 1, func(t cdc.Type, elements list, value any) any {
		unwanted := identity(t, value)
		return slices.DeleteFunc(slices.Clone(elements), func(element any) bool { return identity(t, element) == unwanted })
	}),

	"ARRAY_CONCAT":    ofArrays("a*", func(_ cdc.Type, arrays []list) list { return slices.Concat(arrays...) }),
	"ARRAY_DISTINCT":  ofArrays("a", func(t cdc.Type, arrays []list) list { return distinct(t, arrays[0], nil, false) }),
	"ARRAY_UNION":     ofArrays("aa", func(t cdc.Type, arrays []list) list { return distinct(t, slices.Concat(arrays...), nil, false) }),
	"ARRAY_EXCEPT":    ofArrays("aa", func(t cdc.Type, arrays []list) list { return distinct(t, arrays[0], arrays[1], false) }),
	"ARRAY_INTERSECT": ofArrays("aa", func(t cdc.Type, arrays []list) list { return distinct(t, arrays[0], arrays[1], true) }),
	"ARRAY_REVERSE": ofArrays("a", func(_ cdc.Type, arrays []list) list {
		return generate(len(arrays[0]), func(i int) any { return arrays[0][len(arrays[0])-1-i] })
	}),
	"ARRAY_SLICE": {"ai|i", func(c *call) *node {
		return apply3(c, c.args[0].Type, c.args[0], c.args[1], c.arg(2, intType, int64(-1)), slice)
	}},
	"ARRAY_SORT": {"a|bb", (*call).arraySort},
	"ARRAY_JOIN": {"as|s", (*call).arrayJoin},

	"MAP_KEYS":   ofEntries(func(t cdc.Type) cdc.Type { return *t.Key }, func(entry list) any { return entry[0] }),
	"MAP_VALUES": ofEntries(func(t cdc.Type) cdc.Type { return *t.Element }, func(entry list) any { return entry[1] }),
	"MAP_ENTRIES": ofEntries(func(t cdc.Type) cdc.Type {
		return cdc.Type{ID: cdc.Row, Fields: []cdc.Column{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Element}}}
	}, func(entry list) any { return entry }),
	"MAP_UNION": {"m*", func(c *call) *node {
		maps, t := c.unify(c.args, commonType)
		return applyBoxed(c, t, maps, len(maps), func(v list) (any, error) { return distinctKeys(*t.Key, slices.Concat(lists(v)...)) })
	}},
	"MAP_FROM_ARRAYS": {"aa", (*call).mapFromArrays},
}

func lists(values list) []list {
	return generate(len(values), func(i int) list { return values[i].(list) })
}

// construct makes a nested value of its parts.
func (c *call) construct(t cdc.Type, parts []*node) *node {
	for _, part := range partsOf(t) {
		if err := storable(part); err != nil {
			return c.refuse("%w", err)
		}
	}
	return applyBoxed(c, t, parts, 0, func(v list) (any, error) { return slices.Clone(v), nil })
}

func (c *call) newMap() *node {
	if len(c.args)%2 != 0 {
		return c.refuse("a MAP needs a value after each key")
	}
	keys, key := c.unify(generate(len(c.args)/2, func(i int) *node { return c.args[2*i] }), branchType)
	values, value := c.unify(generate(len(c.args)/2, func(i int) *node { return c.args[2*i+1] }), branchType)
	entries := generate(len(c.args), func(i int) *node { return [][]*node{keys, values}[i%2][i/2] })
	return c.withDistinctKeys(c.construct(mapOf(key, value), entries))
}

// withDistinctKeys makes a proper map of entries whose keys may repeat.
func (c *call) withDistinctKeys(entries *node) *node {
	if c.err != nil {
		return entries
	} else if entries.Key.Nested() {
		return c.refuse("a MAP's key cannot be a nested type")
	}
	return apply1(c, entries.Type, entries, func(values list) (list, error) { return distinctKeys(*entries.Key, values) })
}

func (c *call) mapFromArrays() *node {
	keys, values := c.args[0], c.args[1]
	return c.withDistinctKeys(apply2(c, mapOf(*keys.Element, *values.Element), keys, values, func(keys, values list) (list, error) {
		if len(keys) != len(values) {
			return nil, fmt.Errorf("MAP_FROM_ARRAYS has %d keys for %d values", len(keys), len(values))
		}
		return generate(2*len(keys), func(i int) any { return []list{keys, values}[i%2][i/2] }), nil
	}))
}

// element counts from 1, and is nil beyond the ends.
func element(elements list, position int64) any {
	if position < 1 || position > int64(len(elements)) {
		return nil
	}
	return elements[position-1]
}

func (c *call) item() *node {
	x, index := c.args[0], c.args[1]
	switch name, isName := known[string](index); {
	case x.ID == cdc.Array && isInteger(index.Type):
		if position, is := known[int64](index); is && position < 1 {
			return c.refuse("an array's first element is [1]")
		}
		return applyBoxed(c, *x.Element, c.args, 2, func(v list) (any, error) { return element(v[0].(list), v[1].(int64)), nil })
	case x.ID == cdc.Row && isName && isText(index.Type):
		return c.field(x, name)
	case x.ID == cdc.Map:
		if key, ok := commonType(*x.Key, index.Type); ok {
			args := []*node{c.convert(x, mapOf(key, *x.Element)), c.convert(index, key)}
			return applyBoxed(c, *x.Element, args, 2, func(v list) (any, error) { return lookUpKey(key, v[0].(list), v[1]), nil })
		}
	}
	c.name = "[…]"
	return c.mismatch("an ARRAY takes an integer, and a MAP a value of its keys' type")
}

func lookUpKey(t cdc.Type, entries list, key any) any {
	wanted := identity(t, key)
	for i := 0; i < len(entries); i += 2 {
		if identity(t, entries[i]) == wanted {
			return entries[i+1]
		}
	}
	return nil
}

// ofElements makes a function that picks an array's element.
func ofElements(f func(t cdc.Type, elements list) (any, error)) function {
	return function{"a", func(c *call) *node {
		t := *c.args[0].Element
		if t.Nested() && c.name != "ELEMENT" {
			return c.mismatch("nested values have no order")
		}
		return applyBoxed(c, t, c.args, 1, func(v list) (any, error) { return f(t, v[0].(list)) })
	}}
}

// withElement makes a function of an array and a value of its elements' type. A nil result stands for the array's type.
func withElement(result *cdc.Type, strict int, f func(t cdc.Type, elements list, value any) any) function {
	return function{"a.", func(c *call) *node {
		t, ok := commonType(*c.args[0].Element, c.args[1].Type)
		if !ok {
			return c.mismatch("CAST the value to the type of the elements")
		}
		args, resultType := []*node{c.convert(c.args[0], arrayOf(t)), c.convert(c.args[1], t)}, arrayOf(t)
		if result != nil {
			resultType = *result
		}
		return applyBoxed(c, resultType, args, strict, func(v list) (any, error) { return f(t, v[0].(list), v[1]), nil })
	}}
}

// ofArrays makes a function from arrays of one type to another such array.
func ofArrays(takes string, f func(t cdc.Type, arrays []list) list) function {
	return function{takes, func(c *call) *node {
		arrays, t := c.unify(c.args, commonType)
		return applyBoxed(c, t, arrays, len(arrays), func(v list) (any, error) { return f(*t.Element, lists(v)), nil })
	}}
}

// ofEntries makes a function from a map to an array with an element for each entry.
func ofEntries(elementType func(cdc.Type) cdc.Type, f func(entry list) any) function {
	return function{"m", func(c *call) *node {
		return apply1(c, arrayOf(elementType(c.args[0].Type)), c.args[0], total(func(entries list) list {
			return generate(len(entries)/2, func(i int) any { return f(entries[2*i : 2*i+2]) })
		}))
	}}
}

func indexOf(t cdc.Type, elements list, value any) int {
	wanted := identity(t, value)
	return slices.IndexFunc(elements, func(element any) bool { return identity(t, element) == wanted })
}

// distinct keeps the first of equal elements, and only those that are among some others, or that are not.
func distinct(t cdc.Type, elements, others list, among bool) (kept list) {
	seen, other := map[any]bool{}, identities(t, others)
	for _, element := range elements {
		if id := identity(t, element); !seen[id] && other[id] == among {
			seen[id], kept = true, append(kept, element)
		}
	}
	return kept
}

// slice counts from 1, or from the end if negative. An end of 0 is the first element.
func slice(elements list, start, end int64) (list, error) {
	size := int64(len(elements))
	start, end = start+(size+1)*oneIf(start < 0), end+(size+1)*oneIf(end < 0)
	if start, end = max(start, 1), min(end+oneIf(end == 0), size); end < start {
		return nil, nil
	}
	return elements[start-1 : end], nil
}

func sorted(t cdc.Type, elements list, ascending, nullsFirst bool) list {
	return slices.SortedStableFunc(slices.Values(elements), func(a, b any) int {
		if a == nil || b == nil {
			return int((oneIf(a == nil) - oneIf(b == nil)) * (1 - 2*oneIf(nullsFirst)))
		} else if ascending {
			return order(t, a, b)
		}
		return order(t, b, a)
	})
}

func (c *call) arraySort() *node {
	x, ascending := c.args[0], c.arg(1, booleanType, true)
	if x.Element.Nested() {
		return c.mismatch("nested values have no order")
	}
	nullsFirst := ascending
	if len(c.args) == 3 {
		nullsFirst = c.args[2]
	}
	return apply3(c, x.Type, x, ascending, nullsFirst, func(elements list, ascending, nullsFirst bool) (list, error) {
		return sorted(*x.Element, elements, ascending, nullsFirst), nil
	})
}

// arrayJoin leaves NULLs out, unless a third argument stands for them.
func (c *call) arrayJoin() *node {
	if !isText(*c.args[0].Element) {
		return c.mismatch("CAST the array to ARRAY<STRING>")
	}
	return applyBoxed(c, textType, c.args, len(c.args), func(v list) (any, error) {
		var texts []string
		for _, element := range v[0].(list) {
			if element != nil {
				texts = append(texts, element.(string))
			} else if len(v) == 3 {
				texts = append(texts, v[2].(string))
			}
		}
		return join(texts, v[1].(string))
	})
}
