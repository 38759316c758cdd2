package expr

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"sidereal/cdc"
)

// order sorts boxed values that are neither NULL nor nested. As in Java, NaN is last and -0.0 is before 0.0.
func order(t cdc.Type, a, b any) int {
	switch a := a.(type) {
	case bool:
		return cmp.Compare(oneIf(a), oneIf(b.(bool)))
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		b := b.(float64)
		if math.IsNaN(a) || math.IsNaN(b) {
			return cmp.Compare(b, a)
		}
		return cmp.Or(cmp.Compare(a, b), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b)))
	case decimal128.Num:
		return a.Cmp(b.(decimal128.Num))
	}
	if isWide(t) {
		return wideValue(a.(string)).Cmp(wideValue(b.(string)))
	}
	return cmp.Compare(a.(string), b.(string))
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// identity returns a comparable value that is the same for boxed values that are. NULL is the same as NULL, and NaN as NaN.
func identity(t cdc.Type, value any) any {
	switch value := value.(type) {
	case float64:
		if math.IsNaN(value) {
			return "NaN"
		} else if value == 0 {
			return 0.0
		}
	case string:
		if isWide(t) {
			return wideValue(value).String()
		}
	case list:
		parts := partsOf(t)
		texts := generate(len(value)/len(parts), func(entry int) (text string) {
			for i, part := range parts {
				id := identity(part, value[entry*len(parts)+i])
				spelled := fmt.Sprintf("%T %v", id, id)
				text += fmt.Sprint(len(spelled), spelled)
			}
			return text
		})
		if t.ID == cdc.Map {
			slices.Sort(texts)
		}
		return fmt.Sprint(texts)
	}
	return value
}

func identities(t cdc.Type, values list) map[any]bool {
	set := make(map[any]bool, len(values))
	for _, value := range values {
		set[identity(t, value)] = true
	}
	return set
}
