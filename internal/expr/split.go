package expr

import (
	"strings"
	"unicode"
)

func split(s, separator string) (parts list, err error) {
	if s == "" {
		return list{}, nil
	} else if 16*strings.Count(s, separator) > maxValueBytes {
		return nil, errValueSize
	}
	for part := range strings.SplitSeq(s, separator) {
		parts = append(parts, part)
	}
	return parts, nil
}

// splitIndex counts from 0. Its separator may be a character's code, and the empty one stands for any blank.
func (c *call) splitIndex() *node {
	separator := c.args[1]
	if isInteger(separator.Type) {
		separator = apply1(c, textType, separator, func(code int64) (string, error) {
			if code < 1 || code > 255 {
				return "", errNull
			}
			return string(rune(code)), nil
		})
	} else if !isText(separator.Type) && separator.ID != nullID {
		return c.mismatch("its separator is text, or a character's code")
	}
	return apply3(c, textType, c.args[0], separator, c.args[2], func(s, separator string, index int64) (string, error) {
		if separator == "" {
			s, separator = strings.Map(plainBlank, s), " "
		}
		for part := range strings.SplitSeq(s, separator) {
			if index == 0 && s != "" {
				return part, nil
			}
			index--
		}
		return "", errNull
	})
}

// plainBlank makes a space of what Java takes for white space.
func plainBlank(r rune) rune {
	if r >= 0x1c && r <= 0x1f || unicode.IsSpace(r) && !strings.ContainsRune("\u0085\u00a0\u2007\u202f", r) {
		return ' '
	}
	return r
}
