package partition

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTermsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "[]",
		"region| Identity( zone ),":            "[region zone]",
		"DAYS(a), years (b)|hour(c),month(d)":  "[day(a) year(b) hour(c) month(d)]",
		"bucket(16|id)":                        "[bucket(16, id)]",
		"bucket(id, 16), truncate[4](name)":    "[bucket(16, id) truncate(4, name)]",
		"bucket(2, a), bucket(3, a), a, Größe": "[bucket(2, a) bucket(3, a) a Größe]",
		`unit price, day("a,(b"), 'x''y'`:      "[`unit price` day(`a,(b`) `x'y`]",
		"`day(a)`, bucket(4, `a``b`), day":     "[`day(a)` bucket(4, `a``b`) day]",
	} {
		terms, err := Parse(strings.Split(text, "|"))
		if got := fmt.Sprint(terms); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
		for _, term := range terms {
			if again, err := Parse([]string{term.String()}); err != nil || !slices.Equal(again, []Term{term}) {
				t.Errorf("%s reads back as %v, %v", term, again, err)
			}
		}
	}
}

func TestBadTermsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"week(a)": "no transform week", "day(a": "lacks its partner", "`a": "lacks its partner", "day()": "names no column",
		"day(a, b)": "takes one column", "day[2](a)": "takes one column", "day(month(a))": "names no column", `""`: "names no column",
		"bucket(a)": "whole number", "bucket(0, a)": "whole number", "truncate(1.5, a)": "whole number", "bucket(2147483648, a)": "whole number",
		"a, A": "adds nothing", "day(a), month(a)": "adds nothing", "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "at most 16",
	} {
		if _, err := Parse([]string{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, which lacks %q", text, err, want)
		}
	}
}
