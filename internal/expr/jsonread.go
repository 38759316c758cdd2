package expr

import (
	"errors"
	"fmt"
	"strconv"
	"unsafe"

	"sidereal/cdc"
	"sidereal/internal/expr/internal/jsonpath"
	"sidereal/internal/secret"
)

var jsonFunctions = map[string]function{
	"IS JSON":        isJSON(func(jsonpath.Value) bool { return true }),
	"IS JSON VALUE":  isJSON(func(jsonpath.Value) bool { return true }),
	"IS JSON SCALAR": isJSON(jsonpath.Value.IsScalar),
	"IS JSON ARRAY":  isJSON(jsonpath.Value.IsArray),
	"IS JSON OBJECT": isJSON(jsonpath.Value.IsObject),
	"JSON_EXISTS":    {"ssk", (*call).jsonExists},
	"JSON_VALUE":     {"ss...", (*call).jsonValue},
	"JSON_QUERY":     {"ss.kkk", (*call).jsonQuery},
	"JSON_STRING":    {".", (*call).jsonString},
	"JSON_ARRAY":     {"k|.*", (*call).jsonArray},
	"JSON_OBJECT":    {"k|.*", (*call).jsonObject},
}

// bytesOf shares the text's memory, which is not to be modified.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func isJSON(test func(jsonpath.Value) bool) function {
	return function{"s", func(c *call) *node {
		return c.isTrue(apply1(c, booleanType, c.args[0], total(func(text string) bool {
			value, err := jsonpath.Read(bytesOf(text))
			return err == nil && test(value)
		})))
	}}
}

var (
	errEmpty     = errors.New("the JSON has no such value at this path, and ERROR ON EMPTY is given")
	errNotScalar = errors.New("the JSON has an object or array at this path; use JSON_QUERY")
	errScalar    = errors.New("the JSON has a scalar at this path; use JSON_VALUE")
	errNotArray  = errors.New("the JSON has no array at this path")
)

// atPath applies a function to what a path finds in a text, which are the first two arguments. Its value is nil if the result
// is empty, and its error is one for ON ERROR. The other arguments follow, boxed.
func (c *call) atPath(t cdc.Type, others []*node, f func(path *jsonpath.Path, found jsonpath.Value, err error, others list) (any, error)) *node {
	compiled := prepared(c, c.args[1], jsonpath.Compile)
	return applyBoxed(c, t, append(c.args[:2:2], others...), 2, func(v list) (any, error) {
		path, err := compiled(v[1].(string))
		if err != nil {
			return nil, err
		}
		found, err := path.Find(bytesOf(v[0].(string)))
		if errors.Is(err, jsonpath.ErrLimit) {
			return nil, err
		}
		return f(path, found, err, v[2:])
	})
}

func (c *call) jsonExists() *node {
	onError := c.args[2].keyword
	return c.atPath(booleanType, nil, func(_ *jsonpath.Path, found jsonpath.Value, err error, _ list) (any, error) {
		switch {
		case err == nil:
			return found != nil, nil
		case onError == "ERROR":
			return nil, err
		case onError == "UNKNOWN":
			return nil, nil
		}
		return onError == "TRUE", nil
	})
}

func (c *call) jsonValue() *node {
	t, onEmpty, onError := c.args[2].Type, c.args[3], c.args[4]
	if t.ID == cdc.String {
		t = textType
	} else if t.ID != cdc.Boolean && t.ID != cdc.Int && t.ID != cdc.Double {
		return c.refuse("JSON_VALUE returns STRING, BOOLEAN, INT or DOUBLE; write CAST(JSON_VALUE(…) AS %s)", t)
	}
	defaults := []*node{c.convert(onEmpty, t), c.convert(onError, t)}
	return c.atPath(t, defaults, func(path *jsonpath.Path, found jsonpath.Value, err error, defaults list) (any, error) {
		switch {
		case found != nil && found.IsScalar():
			return scalarAs(t, found)
		case err == nil && path.Lax && onEmpty.keyword == "ERROR":
			return nil, errEmpty
		case err == nil && path.Lax:
			return defaults[0], nil
		case onError.keyword != "ERROR":
			return defaults[1], nil
		case err == nil:
			return nil, errNotScalar
		}
		return nil, err
	})
}

// scalarAs fails for a scalar of another kind, whatever ON ERROR says, as Flink does.
func scalarAs(t cdc.Type, scalar jsonpath.Value) (any, error) {
	switch text := scalar.Text(); {
	case t.ID == cdc.String:
		return text, nil
	case t.ID == cdc.Boolean && !scalar.IsString() && !scalar.IsNumber():
		return text == "true", nil
	case t.ID == cdc.Double && scalar.IsNumber():
		f, _ := parseFloat(text, 64)
		return f, nil
	case t.ID == cdc.Int && scalar.IsNumber():
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the JSON has %.60s at this path, which is no %s; write TRY_CAST(JSON_VALUE(…) AS %[2]s)", secret.Value(string(scalar)), t)
}

func (c *call) jsonQuery() *node {
	t, wrapper, onEmpty, onError := c.args[2].Type, c.args[3].keyword, c.args[4].keyword, c.args[5].keyword
	if t.ID == cdc.String {
		t = textType
	} else if !t.Equal(arrayOf(textType)) || onEmpty == "EMPTY OBJECT" || onError == "EMPTY OBJECT" {
		return c.refuse("JSON_QUERY returns STRING, or else ARRAY<STRING> and no EMPTY OBJECT")
	}
	instead := func(behaviour string, err error) (any, error) {
		switch behaviour {
		case "EMPTY ARRAY":
			return queryResult(t, jsonpath.Value("[]"))
		case "EMPTY OBJECT":
			return "{}", nil
		case "NULL":
			return nil, nil
		}
		return nil, err
	}
	return c.atPath(t, nil, func(path *jsonpath.Path, found jsonpath.Value, err error, _ list) (any, error) {
		if found != nil && (wrapper == "WITH" || wrapper == "WITH CONDITIONAL" && !found.IsArray()) {
			found = jsonpath.ArrayOf(found)
		}
		switch {
		case err != nil:
			return instead(onError, err)
		case found == nil || found.IsScalar() && path.Lax:
			return instead(onEmpty, errEmpty)
		case found.IsScalar():
			return instead(onError, errScalar)
		case t.ID == cdc.Array && !found.IsArray():
			return instead(onError, errNotArray)
		}
		return queryResult(t, found)
	})
}

func queryResult(t cdc.Type, found jsonpath.Value) (_ any, err error) {
	if t.ID == cdc.String {
		return found.Compact()
	}
	parts, _ := found.Parts()
	elements := make(list, len(parts))
	for i := 0; i < len(parts) && err == nil; i++ {
		if !parts[i].IsScalar() {
			elements[i], err = parts[i].Compact()
		} else if !parts[i].IsNull() {
			elements[i] = parts[i].Text()
		}
	}
	return elements, err
}
