package expr

import (
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// function is an operator or a function of SQL.
type function struct {
	// takes has a letter of parameterKinds for each parameter. Those after a | may be left out, and a * at the end
	// repeats the last.
	takes string
	build func(*call) *node
}

var functions = func() map[string]function {
	all := map[string]function{}
	for _, some := range []map[string]function{
		logicFunctions, comparisonFunctions, arithmeticFunctions, mathFunctions, textFunctions, patternFunctions,
		encodingFunctions, timeFunctions, timeTextFunctions, collectionFunctions, jsonFunctions, zetaFunctions,
	} {
		maps.Copy(all, some)
	}
	return all
}()

type parameterKind struct {
	name    string
	accepts func(cdc.Type) bool
	// usual is the type that a bare NULL takes.
	usual cdc.Type
}

func hasID(id cdc.TypeID) func(cdc.Type) bool { return func(t cdc.Type) bool { return t.ID == id } }

var parameterKinds = map[byte]parameterKind{
	'.': {"any value", func(cdc.Type) bool { return true }, nullType},
	'k': {"a keyword", hasID(nullID), nullType},
	'b': {"a BOOLEAN", hasID(cdc.Boolean), booleanType},
	'i': {"an integer", isInteger, intType},
	'n': {"a number", isNumber, intType},
	's': {"text", isText, textType},
	'x': {"bytes", hasID(cdc.Bytes), bytesType},
	'S': {"text or bytes", func(t cdc.Type) bool { return isText(t) || t.ID == cdc.Bytes }, textType},
	't': {"a date or time", isTemporal, wallType},
	'a': {"an ARRAY", hasID(cdc.Array), arrayOf(textType)},
	'm': {"a MAP", hasID(cdc.Map), mapOf(textType, textType)},
}

// parameters is what a function takes.
type parameters struct {
	letters  string
	required int
	repeats  bool
}

func parametersOf(takes string) parameters {
	takes, repeats := strings.CutSuffix(takes, "*")
	required, optional, _ := strings.Cut(takes, "|")
	return parameters{required + optional, len(required), repeats}
}

func (p parameters) String() string {
	var names []string
	for i, letter := range []byte(p.letters) {
		if name := parameterKinds[letter].name; i >= p.required {
			names = append(names, "perhaps "+name)
		} else if letter != 'k' {
			names = append(names, name)
		}
	}
	if p.repeats {
		names = append(names, "…")
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// conform checks the types of the arguments, and gives each bare NULL one.
func (c *call) conform(takes string) bool {
	p := parametersOf(takes)
	for i, arg := range c.args {
		if kind := parameterKinds[p.letters[min(i, len(p.letters)-1)]]; arg.ID == nullID {
			c.args[i] = arg.as(kind.usual)
		} else if !kind.accepts(arg.Type) {
			c.mismatch("it takes " + p.String() + ", so write a CAST")
			return false
		}
	}
	return true
}

const keepInFlink = "which needs state; keep this query in Flink, and have sidereal load its output topic"

// refusals are Flink's other functions, by why they are refused.
var refusals = map[string]string{
	"is an aggregate, " + keepInFlink: `COUNT SUM SUM0 AVG MIN MAX STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP COLLECT
		LISTAGG ARRAY_AGG FIRST_VALUE LAST_VALUE SINGLE_VALUE APPROX_COUNT_DISTINCT JSON_OBJECTAGG JSON_ARRAYAGG GROUP_ID GROUPING GROUPING_ID`,
	"belongs to a window, " + keepInFlink: `ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST NTILE LEAD LAG TUMBLE HOP SESSION CUMULATE
		TUMBLE_START TUMBLE_END TUMBLE_ROWTIME TUMBLE_PROCTIME HOP_START HOP_END HOP_ROWTIME HOP_PROCTIME
		SESSION_START SESSION_END SESSION_ROWTIME SESSION_PROCTIME`,
	"belongs to MATCH_RECOGNIZE, " + keepInFlink:                                               "FIRST LAST PREV NEXT CLASSIFIER MATCH_ROWTIME MATCH_PROCTIME",
	"is not supported, since sidereal keeps no watermarks; take it out":                        "CURRENT_WATERMARK SOURCE_WATERMARK",
	"came with Flink 2; write JSON_STRING to quote text, and JSON_VALUE(…, '$') to unquote it": "JSON_QUOTE JSON_UNQUOTE",
	"is not supported; write its result as a literal":                                          "CURRENT_DATABASE TYPEOF",
	"is not supported; write its second argument alone, or use the sink of print":              "PRINT",
}

// lookUp finds a call's function, and checks the number of its arguments.
func lookUp(e *flinksql.Call) (function, error) {
	f, found := functions[e.Name]
	if !found {
		for why, names := range refusals {
			if slices.Contains(strings.Fields(names), e.Name) {
				return f, e.Errorf("%s %s", e.Name, why)
			}
		}
		return f, e.Errorf("there is no built-in function %s, and sidereal runs no user-defined one; write it with those of "+
			"docs/expressions.md, or keep this query in Flink, and have sidereal load its output topic", e.Name)
	}
	if p := parametersOf(f.takes); len(e.Args) < p.required || len(e.Args) > len(p.letters) && !p.repeats {
		return f, e.Errorf("%s has the wrong number of arguments; it takes %s", e.Name, p)
	}
	return f, nil
}

// Check finds the faults that need no columns to tell: aggregates, windows, unknown functions, wrong numbers of
// arguments and malformed literals. Its errors are *flinksql.Error.
func Check(e flinksql.Expr) error { return check(e, map[flinksql.Expr]bool{}) }

func check(e flinksql.Expr, seen map[flinksql.Expr]bool) (err error) {
	if seen[e] {
		return nil
	}
	seen[e] = true
	switch e := e.(type) {
	case *flinksql.Literal:
		_, err = newCompiler(nil, Options{}).compile(e)
	case *flinksql.Cast:
		err = check(e.Value, seen)
	case *flinksql.Call:
		_, err = lookUp(e)
		for i := 0; err == nil && i < len(e.Args); i++ {
			err = check(e.Args[i], seen)
		}
	}
	return err
}
