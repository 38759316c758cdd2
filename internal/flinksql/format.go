package flinksql

import (
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
)

// Format writes an expression as SQL that reads back as the same tree.
func Format(e Expr) string { return format(e, 0) }

// How tightly operators bind.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	predicateLevel
	sumLevel
	productLevel
	signLevel
	primaryLevel
)

var infixLevels = map[string]int{
	"OR": orLevel, "AND": andLevel, "=": predicateLevel, "<>": predicateLevel, "<": predicateLevel, "<=": predicateLevel,
	">": predicateLevel, ">=": predicateLevel, "+": sumLevel, "-": sumLevel, "*": productLevel, "/": productLevel,
	"%": productLevel, "||": productLevel,
}

// format puts parentheses round what binds less tightly than a level.
func format(e Expr, level int) string {
	switch e := e.(type) {
	case *Literal:
		return formatLiteral(e)
	case *Keyword:
		return e.Text
	case *Name:
		parts := make([]string, len(e.Parts))
		for i, part := range e.Parts {
			parts[i] = formatName(part)
		}
		return strings.Join(parts, ".")
	case *Cast:
		if e.Try {
			return fmt.Sprintf("TRY_CAST(%s AS %s)", Format(e.Value), formatType(e.To))
		}
		return fmt.Sprintf("CAST(%s AS %s)", Format(e.Value), formatType(e.To))
	case *Call:
		text, own := formatOperator(e)
		if own < level {
			return "(" + text + ")"
		}
		return text
	}
	return ""
}

func formatAll(list []Expr, level int, separator string) string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = format(e, level)
	}
	return strings.Join(texts, separator)
}

// notNames start something else where a name may stand.
var notNames = slices.Concat(reserved, niladic, strings.Fields("NULL TRUE FALSE UNKNOWN CASE ARRAY MAP MULTISET KEY VALUE ABSENT ASYMMETRIC SYMMETRIC"))

func formatName(name string) string {
	if name != "" && span(name, inWord) == len(name) && !isDigit(rune(name[0])) && !slices.Contains(notNames, strings.ToUpper(name)) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

var literalPrefixes = map[LiteralKind]string{
	BytesLiteral: "X", DateLiteral: "DATE ", TimeLiteral: "TIME ", TimestampLiteral: "TIMESTAMP ", IntervalLiteral: "INTERVAL ",
}

func formatLiteral(l *Literal) string {
	switch l.Kind {
	case NullLiteral:
		return "NULL"
	case BooleanLiteral, NumberLiteral:
		return l.Text
	}
	return strings.TrimSpace(literalPrefixes[l.Kind] + "'" + strings.ReplaceAll(l.Text, "'", "''") + "' " + strings.Join(l.Units, " TO "))
}

func formatType(t Type) (text string) {
	parts := make([]string, len(t.Parts))
	for i, part := range t.Parts {
		if parts[i] = formatType(part); t.ID == cdc.Row {
			parts[i] = formatName(t.Fields[i].Name) + " " + parts[i]
		}
	}
	switch {
	case len(parts) > 0:
		name, _, _ := strings.Cut(t.String(), "<")
		text = name + "<" + strings.Join(parts, ", ") + ">"
	case t.ID == cdc.String && t.Fixed:
		text = fmt.Sprintf("CHAR(%d)", t.Precision)
	case t.ID == cdc.Bytes && t.Fixed:
		text = fmt.Sprintf("BINARY(%d)", t.Length)
	case t.Length > 0:
		text = fmt.Sprintf("VARBINARY(%d)", t.Length)
	case t.Nanos:
		text = strings.Replace(t.String(), "6", "9", 1)
	default:
		text = t.String()
	}
	if t.NotNull {
		return text + " NOT NULL"
	}
	return text
}

func formatOperator(e *Call) (text string, level int) {
	name, args := e.Name, e.Args
	switch level = infixLevels[name]; {
	case level > 0 && len(args) == 1:
		return name + format(args[0], primaryLevel), signLevel
	case level >= sumLevel:
		return format(args[0], level) + " " + name + " " + format(args[1], level+1), level
	case level > 0:
		return formatAll(args, level+1, " "+name+" "), level
	case name == "NOT":
		return "NOT " + format(args[0], notLevel), notLevel
	case name == "IN":
		return format(args[0], sumLevel) + " IN (" + formatAll(args[1:], 0, ", ") + ")", predicateLevel
	case strings.HasPrefix(name, "IS "), name == "LIKE", name == "SIMILAR TO":
		return strings.TrimSpace(format(args[0], sumLevel) + " " + name + " " + formatAll(args[1:], sumLevel, " ESCAPE ")), predicateLevel
	case name == "BETWEEN", name == "BETWEEN SYMMETRIC":
		return format(args[0], sumLevel) + " " + name + " " + formatAll(args[1:], sumLevel, " AND "), predicateLevel
	case name == "ITEM" && len(args) == 2:
		text = format(args[0], primaryLevel) + "[" + Format(args[1]) + "]"
	case name == "FIELD" && len(args) == 2 && isString(args[1]):
		text = "(" + Format(args[0]) + ")." + formatName(args[1].(*Literal).Text)
	case name == "ARRAY", name == "MAP":
		text = name + "[" + formatAll(args, 0, ", ") + "]"
	case name == "CASE":
		for ; len(args) > 1; args = args[2:] {
			text += " WHEN " + Format(args[0]) + " THEN " + Format(args[1])
		}
		text = "CASE" + text + " ELSE " + Format(args[0]) + " END"
	case len(args) == 0 && slices.Contains(niladic, name):
		text = name
	default:
		text = name + "(" + formatArguments(name, args) + ")"
	}
	return text, primaryLevel
}

func isString(e Expr) bool {
	l, is := e.(*Literal)
	return is && l.Kind == StringLiteral
}

// argumentSeparators are those that are no commas.
var argumentSeparators = map[string][]string{
	"EXTRACT": {" FROM "}, "FLOOR": {" TO "}, "CEIL": {" TO "}, "CEILING": {" TO "}, "TRIM": {" ", " FROM "},
	"POSITION": {" IN ", " FROM "}, "OVERLAY": {" PLACING ", " FROM ", " FOR "},
}

func formatArguments(name string, args []Expr) (text string) {
	switch name {
	case "JSON_EXISTS":
		return formatAll(args[:2], 0, ", ") + formatClause(args[2], "FALSE", "ON ERROR")
	case "JSON_VALUE", "JSON_QUERY":
		if text = formatAll(args[:2], 0, ", "); formatType(args[2].(*Cast).To) != "STRING" {
			text += " RETURNING " + formatType(args[2].(*Cast).To)
		}
		if name == "JSON_QUERY" {
			text += formatClause(args[3], "WITHOUT", "ARRAY WRAPPER")
		}
		return text + formatClause(args[len(args)-2], "NULL", "ON EMPTY") + formatClause(args[len(args)-1], "NULL", "ON ERROR")
	case "JSON_OBJECT":
		var members []string
		for member := range slices.Chunk(args[1:], 2) {
			members = append(members, formatAll(member, 0, " VALUE "))
		}
		return strings.Join(members, ", ") + formatClause(args[0], "NULL", "ON NULL")
	case "JSON_ARRAY":
		return formatAll(args[1:], 0, ", ") + formatClause(args[0], "ABSENT", "ON NULL")
	}
	separators := argumentSeparators[name]
	if separators == nil {
		return formatAll(args, 0, ", ")
	}
	for i, arg := range args {
		if i > 0 {
			text += separators[i-1]
		}
		text += format(arg, sumLevel)
	}
	return text
}

// formatClause leaves out the usual one.
func formatClause(choice Expr, usual, ending string) string {
	text := Format(choice)
	if text == usual {
		return ""
	} else if _, is := choice.(*Keyword); !is {
		text = "DEFAULT " + text
	}
	return " " + text + " " + ending
}
