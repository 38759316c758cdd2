package expr

import (
	"unicode/utf16"
	"unicode/utf8"
)

// units is the length by which Java pads and overlays: a character beyond U+FFFF counts twice.
func units(s string) (count int64) {
	for _, r := range s {
		count += int64(utf16.RuneLen(r))
	}
	return count
}

// cutUnits parts a text after so many units. Each half of a character that it cuts becomes a ?, as in Flink.
func cutUnits(s string, count int64) (before, after string) {
	for offset, r := range s {
		if count <= 0 {
			return s[:offset], s[offset:]
		} else if count -= int64(utf16.RuneLen(r)); count < 0 {
			return s[:offset] + "?", "?" + s[offset+utf8.UTFMax:]
		}
	}
	return s, ""
}

func (c *call) pad(left bool) *node {
	return apply3(c, textType, c.args[0], c.args[1], c.args[2], func(s string, size int64, filler string) (string, error) {
		if size < 0 || filler == "" {
			return "", errNull
		}
		s, _ = cutUnits(s, size)
		missing, each := size-units(s), units(filler)
		whole, err := repeat(filler, missing/each)
		part, _ := cutUnits(filler, missing%each)
		if left {
			return whole + part + s, err
		}
		return s + whole + part, err
	})
}

func overlay(v list) (any, error) {
	s, placed, start := v[0].(string), v[1].(string), v[2].(int64)
	count := units(placed)
	if len(v) > 3 {
		count = v[3].(int64)
	}
	if start < 1 || start > units(s) {
		return s, nil
	}
	before, rest := cutUnits(s, start-1)
	_, after := cutUnits(rest, count)
	return before + placed + after, nil
}
