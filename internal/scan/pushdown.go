package scan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// maxPushedList is the longest IN that is pushed down. StarRocks refuses one of more than 10,000.
const maxPushedList = 1000

// pushable returns, in StarRocks' SQL, conditions that every row meets which the query keeps. The query still judges
// the rows that come, so leaving a condition out is always right, and only those are taken that surely mean the
// same there: a column against constants of its own type. An OR is not, as the FE may plan it as a union, and
// then refuse the plan.
func pushable(stored *cdc.Table, sketches []string, use Use) (conditions []string) {
	s, err := newShape(stored, use.Route)
	if err != nil {
		return nil
	}
	p := pusher{}
	for i, from := range s.from {
		if column, readAs := stored.Columns[from], s.table.Columns[i]; comparesAlike(column.Type, readAs.Type) && !slices.Contains(sketches, column.Name) {
			p[strings.ToLower(readAs.Name)] = column
		}
	}
	for n, where := range use.Wheres {
		if own := p.conjuncts(where); n == 0 {
			conditions = own
		} else {
			conditions = slices.DeleteFunc(conditions, func(condition string) bool { return !slices.Contains(own, condition) })
		}
	}
	return conditions
}

// comparesAlike leaves out floats, whose NaN and rounding differ, and whatever is read as another kind of value.
func comparesAlike(stored, readAs cdc.Type) bool {
	return stored.IntegerBits() > 0 && readAs.IntegerBits() > 0 ||
		stored.ID == readAs.ID && slices.Contains([]cdc.TypeID{cdc.Boolean, cdc.Decimal, cdc.String, cdc.Date, cdc.Timestamp}, stored.ID)
}

// pusher has the stored columns that compare alike, by the lower-case names under which the query knows them.
type pusher map[string]cdc.Column

func (p pusher) conjuncts(e flinksql.Expr) (conditions []string) {
	if call, is := e.(*flinksql.Call); is && call.Name == "AND" {
		for _, arg := range call.Args {
			conditions = append(conditions, p.conjuncts(arg)...)
		}
	} else if is && call.Name == "BETWEEN" && len(call.Args) == 3 {
		x, low, high := call.Args[0], call.Args[1], call.Args[2]
		return append(p.conjuncts(&flinksql.Call{Name: ">=", Args: []flinksql.Expr{x, low}}), p.conjuncts(&flinksql.Call{Name: "<=", Args: []flinksql.Expr{x, high}})...)
	} else if condition := p.condition(e, false); condition != "" {
		conditions = []string{condition}
	}
	return conditions
}

// comparisons has each operator with its sides swapped, and negated.
var comparisons = map[string]struct{ swapped, negated string }{
	"=": {"=", "<>"}, "<>": {"<>", "="}, "<": {">", ">="}, "<=": {">=", ">"}, ">": {"<", "<="}, ">=": {"<=", "<"},
}

// condition returns "" for one that cannot be pushed down.
func (p pusher) condition(e flinksql.Expr, negated bool) string {
	call, isCall := e.(*flinksql.Call)
	if !isCall {
		return p.condition(&flinksql.Call{Name: "=", Args: []flinksql.Expr{e, &flinksql.Literal{Kind: flinksql.BooleanLiteral, Text: "TRUE"}}}, negated)
	} else if len(call.Args) == 0 || len(call.Args) > maxPushedList+1 {
		return ""
	} else if call.Name == "NOT" {
		return p.condition(call.Args[0], !negated)
	}
	operator, args := call.Name, call.Args
	forms, isComparison := comparisons[operator]
	if _, isConstant := signless(args[0]).(*flinksql.Literal); isComparison && isConstant {
		operator, args = forms.swapped, []flinksql.Expr{args[1], args[0]}
	}
	name, isName := args[0].(*flinksql.Name)
	if !isName || len(name.Parts) > 1 {
		return ""
	}
	column, known := p[strings.ToLower(name.Parts[0])]
	var constants []string
	for _, arg := range args[1:] {
		constants = append(constants, constantOf(arg, column.Type))
	}
	left, not := "`"+strings.ReplaceAll(column.Name, "`", "``")+"` ", ""
	if negated {
		not = "NOT "
	}
	switch isUnordered := column.Type.ID == cdc.String || column.Type.ID == cdc.Boolean; {
	case !known || slices.Contains(constants, ""):
		return ""
	case operator == "IS NULL":
		return left + "IS " + not + "NULL"
	case operator == "IN":
		return left + not + "IN (" + strings.Join(constants, ", ") + ")"
	case !isComparison || isUnordered && operator != "=" && operator != "<>":
		return ""
	case negated:
		operator = comparisons[operator].negated
	}
	return left + operator + " " + constants[0]
}

// signless returns what follows a minus sign, if there is one.
func signless(e flinksql.Expr) flinksql.Expr {
	if call, is := e.(*flinksql.Call); is && call.Name == "-" && len(call.Args) == 1 {
		return call.Args[0]
	}
	return e
}

// shortNumber has no more digits than a DECIMAL holds together with any column of such a scale. StarRocks compares others as doubles.
var shortNumber = regexp.MustCompile(`^(\d{1,18})(?:\.(\d+))?$`)

const maxPushedScale = 18

// constantOf spells a constant that a column of some type holds as it is, or returns "".
func constantOf(e flinksql.Expr, t cdc.Type) string {
	literal, is := signless(e).(*flinksql.Literal)
	if !is {
		return ""
	}
	text, kind := literal.Text, literal.Kind
	if e != literal {
		if text = "-" + text; kind != flinksql.NumberLiteral {
			return ""
		}
	}
	isTime := func(typed flinksql.LiteralKind, layout string) bool {
		at, err := time.Parse(layout, text)
		return (kind == typed || kind == flinksql.StringLiteral) && err == nil && at.Format(layout) == text
	}
	switch {
	case t.IntegerBits() > 0 && kind == flinksql.NumberLiteral:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.FormatInt(n, 10)
		}
	case t.ID == cdc.Decimal && kind == flinksql.NumberLiteral && t.Scale <= maxPushedScale:
		if parts := shortNumber.FindStringSubmatch(literal.Text); parts != nil && len(parts[1]) <= t.Precision-t.Scale && len(parts[2]) <= t.Scale {
			return text
		}
	case t.ID == cdc.Boolean && kind == flinksql.BooleanLiteral && text != "UNKNOWN":
		return text
	case t.ID == cdc.String && kind == flinksql.StringLiteral && isPlainText(text),
		t.ID == cdc.Date && isTime(flinksql.DateLiteral, time.DateOnly), t.ID == cdc.Timestamp && isTime(flinksql.TimestampLiteral, time.DateTime):
		return "'" + text + "'"
	}
	return ""
}

// isPlainText reports whether a text needs no escape, and has no blanks at its end that a CHAR column might not tell apart.
func isPlainText(text string) bool {
	return !strings.HasSuffix(text, " ") && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`'"\`+"`", r) })
}
