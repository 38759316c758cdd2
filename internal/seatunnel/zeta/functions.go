package zeta

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// function is one of SeaTunnel's.
type function struct {
	// takes has a letter of parameters for each. Those after a | may be left out, and a * at the end repeats the last.
	takes string
	build func(t *translator, args []Value) Value
}

var parameters = map[byte]struct {
	name    string
	accepts func(Value) bool
}{
	'.': {"any value", func(Value) bool { return true }},
	's': {"a STRING", func(v Value) bool { return v.Type.ID == cdc.String || v.isNull() }},
	'q': {"text in quotes", func(v Value) bool { _, is := v.constant(flinksql.StringLiteral); return is }},
	'i': {"an integer", Value.isInteger},
	'k': {"a whole number in digits", func(v Value) bool { _, is := v.constant(flinksql.NumberLiteral); return is && v.Type.ID == cdc.Int }},
	'n': {"a number", Value.isNumber},
	'd': {"a DATE or a TIMESTAMP", func(v Value) bool { return v.Type.ID == cdc.Date || v.Type.ID == cdc.Timestamp }},
	't': {"a TIMESTAMP", func(v Value) bool { return v.Type.ID == cdc.Timestamp }},
}

// written is a function that one template stands for.
func written(takes string, of cdc.Type, template string) function {
	return function{takes, func(t *translator, args []Value) Value { return t.write(of, template, args...) }}
}

// renamed is one that takes its arguments as they are.
func renamed(takes string, of cdc.Type, name string) function {
	return function{takes, func(t *translator, args []Value) Value { return t.apply(of, name, args...) }}
}

// functions has them by name. One entry may have several names.
var functions = func() map[string]function {
	all := map[string]function{}
	for _, some := range []map[string]function{textFunctions, numberFunctions, timeFunctions} {
		for names, f := range some {
			for name := range strings.FieldsSeq(names) {
				all[name] = f
			}
		}
	}
	for name := range strings.FieldsSeq("ACOS ASIN ATAN COS COSH SIN SINH TAN TANH EXP LN LOG10 RADIANS SQRT") {
		all[name] = renamed("n", doubleType, name)
	}
	return all
}()

// Functions returns the names of those that are supported, in order.
func Functions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool { return name == "||" })
}

func (t *translator) function(e *flinksql.Call) Value {
	name := strings.Trim(e.Name, "`")
	f, found := functions[name]
	if !found {
		return t.refuse("%s is not supported; write it with the functions of docs/seatunnel.md, or keep this job in SeaTunnel", name)
	}
	takes, repeats := strings.CutSuffix(f.takes, "*")
	required, optional, _ := strings.Cut(takes, "|")
	letters, args := required+optional, t.values(e.Args)
	fits := len(args) >= len(required) && (repeats || len(args) <= len(letters))
	for i := 0; fits && i < len(args); i++ {
		fits = parameters[letters[min(i, len(letters)-1)]].accepts(args[i])
	}
	if fits && t.err == nil {
		return f.build(t, args)
	}
	var names []string
	for i, letter := range []byte(letters) {
		if names = append(names, parameters[letter].name); i >= len(required) {
			names[i] = "perhaps " + names[i]
		}
	}
	if repeats {
		names = append(names, "…")
	}
	return t.refuse("%s does not take (%s) here; give it (%s)", name, typeNames(args), strings.Join(names, ", "))
}

func typeNames(values []Value) string {
	var names []string
	for _, v := range values {
		names = append(names, v.typeName())
	}
	return strings.Join(names, ", ")
}

// textOf returns an argument in quotes, which may have been left out.
func textOf(args []Value, i int, otherwise string) string {
	if i >= len(args) {
		return otherwise
	}
	text, _ := args[i].constant(flinksql.StringLiteral)
	return text
}

var textFunctions = map[string]function{
	"CONCAT ||":          {".*", func(t *translator, args []Value) Value { return t.joined(t.text(""), args) }},
	"CONCAT_WS":          {"s.*", func(t *translator, args []Value) Value { return t.joined(t.orEmpty(args[0]), args[1:]) }},
	"LENGTH CHAR_LENGTH": renamed("s", bigIntType, "ZETA_LENGTH"),
	"UPPER UCASE":        renamed("s", stringType, "UPPER"),
	"LOWER LCASE":        renamed("s", stringType, "LOWER"),
	"LEFT":               renamed("si", stringType, "ZETA_LEFT"),
	"RIGHT":              renamed("si", stringType, "ZETA_RIGHT"),
	"SUBSTRING SUBSTR":   renamed("si|i", stringType, "ZETA_SUBSTRING"),
	"LOCATE POSITION":    written("ss", intType, "COALESCE(ZETA_LOCATE(a, b), 0)"),
	"INSTR":              written("ss", intType, "COALESCE(ZETA_LOCATE(b, a), 0)"),
	"REPEAT":             renamed("si", stringType, "REPEAT"),
	"SPACE":              written("i", stringType, "REPEAT(' ', a)"),
	"TRIM":               withCharacter("s|q", "TRIM(BOTH b FROM a)"),
	"LTRIM":              withCharacter("s|q", "LTRIM(a, b)"),
	"RTRIM":              withCharacter("s|q", "RTRIM(a, b)"),
	"LPAD":               withCharacter("si|q", "LPAD(a, GREATEST(b, 0), c)"),
	"RPAD":               withCharacter("si|q", "RPAD(a, GREATEST(b, 0), c)"),
	"REPLACE":            {"ss|s", (*translator).replace},
	"CHR CHAR":           {"k", (*translator).character},
	"UUID":               renamed("", stringType, "UUID"),
	"NULLIF":             {"..", (*translator).nullIf},
	"COALESCE":           {".*", (*translator).coalesce},
	"IFNULL":             {"..", (*translator).coalesce},
	"REGEXP_REPLACE": {"sqs|q", func(t *translator, args []Value) Value {
		return t.apply(stringType, "ZETA_REPLACE_ALL", args[0], t.pattern(args, 3), args[2])
	}},
	"REGEXP_LIKE": {"sq|q", func(t *translator, args []Value) Value {
		return t.apply(booleanType, "REGEXP", args[0], t.pattern(args, 2))
	}},
	"REGEXP_SUBSTR": {"sq", func(t *translator, args []Value) Value {
		return t.apply(stringType, "REGEXP_EXTRACT", args[0], t.pattern(args, 2))
	}},
	"TO_CHAR": {".|q", func(t *translator, args []Value) Value {
		if parameters['d'].accepts(args[0]) && len(args) == 2 {
			return t.formatTime(args)
		}
		return t.printed(args[0])
	}},
}

// joined leaves out the parts that are NULL.
func (t *translator) joined(separator Value, parts []Value) Value {
	args := []Value{separator}
	for _, part := range parts {
		args = append(args, t.printed(part))
	}
	return t.apply(stringType, "CONCAT_WS", args...)
}

func (t *translator) orEmpty(v Value) Value {
	if _, is := v.constant(flinksql.StringLiteral); is {
		return v
	}
	return t.write(stringType, "COALESCE(a, '')", v)
}

// replace leaves a text as it is if what is sought is empty.
func (t *translator) replace(args []Value) Value {
	replacement := t.orEmpty(append(args, t.text(""))[2])
	if textOf(args, 1, "") != "" {
		return t.apply(stringType, "REPLACE", args[0], args[1], replacement)
	}
	return t.write(stringType, "CASE WHEN b = '' THEN a ELSE REPLACE(a, b, c) END", args[0], args[1], replacement)
}

// withCharacter is for a function whose last argument is one character, and a space unless it is given.
func withCharacter(takes, template string) function {
	last := strings.Index(takes, "|")
	return function{takes, func(t *translator, args []Value) Value {
		character := textOf(args, last, " ")
		if len(utf16.Encode([]rune(character))) != 1 {
			return t.refuse("SeaTunnel looks only at the first character of the last argument; give one, or use REGEXP_REPLACE")
		}
		return t.write(stringType, template, append(args[:last:last], t.text(character))...)
	}}
}

func (t *translator) character(args []Value) Value {
	text, _ := args[0].constant(flinksql.NumberLiteral)
	code, err := strconv.ParseUint(text, 10, 16)
	if err != nil || utf16.IsSurrogate(rune(code)) {
		return t.refuse("%s is no character's number; give one up to 65535", text)
	}
	return t.text(string(rune(code)))
}

// pattern returns the second argument with the flags of another. SeaTunnel's letter case is always Unicode's.
func (t *translator) pattern(args []Value, flagsAt int) Value {
	pattern, flags := textOf(args, 1, ""), ""
	for _, flag := range textOf(args, flagsAt, "") {
		switch flag {
		case 'i', 'm':
			flags += string(flag)
		case 'n':
			flags += "s"
		case 'c':
			flags = strings.ReplaceAll(flags, "i", "")
		default:
			return t.refuse("%q is no flag of a regular expression; there are i, c, n and m", flag)
		}
	}
	if flags != "" || pattern == "" || strings.Contains(pattern, "(?") {
		pattern = "(?u" + flags + ")" + pattern
	}
	return t.text(pattern)
}

var numberFunctions = map[string]function{
	"ABS": {"n", func(t *translator, args []Value) Value {
		v := t.apply(args[0].Type, "ABS", args[0])
		v.mixed, v.rescaled = args[0].mixed, args[0].rescaled
		return v
	}},
	"CEIL CEILING":   throughDouble(written("n", intType, "CAST(CEIL(a) AS INT)")),
	"FLOOR":          throughDouble(written("n", intType, "CAST(FLOOR(a) AS INT)")),
	"ROUND":          throughDouble(function{"n|k", (*translator).round}),
	"SIGN":           written("n", intType, "CASE WHEN a > 0 THEN 1 WHEN a < 0 THEN -1 ELSE 0 END"),
	"PI":             renamed("", doubleType, "PI"),
	"POWER":          renamed("nn", doubleType, "POWER"),
	"ATAN2":          renamed("nn", doubleType, "ATAN2"),
	"RAND RANDOM":    renamed("", doubleType, "RAND"),
	"TRUNC TRUNCATE": {"n|k", (*translator).truncate},
	"MOD": {"ii", func(t *translator, args []Value) Value {
		t.noteExact(max(wholeDigits(args[0]), wholeDigits(args[1])))
		v := t.convert(t.arithmetic("%", args[0], args[1]), args[1].Type)
		v.mixed = args[1].mixed
		return v
	}},
}

// throughDouble is for a function that makes a DOUBLE of a DECIMAL first.
func throughDouble(f function) function {
	return function{f.takes, func(t *translator, args []Value) Value {
		if args[0].isDecimal() {
			t.noteExact(args[0].Type.Precision)
		}
		return f.build(t, args)
	}}
}

func (t *translator) round(args []Value) Value {
	x, places := args[0], 0
	if len(args) > 1 {
		text, _ := args[1].constant(flinksql.NumberLiteral)
		places, _ = strconv.Atoi(text) // it is an INT
	}
	of := x.Type
	switch {
	case of.ID == cdc.Float, x.isInteger() && places < 0:
		return t.refuse("SeaTunnel does not ROUND %s to these places; CAST the number to a DOUBLE or a DECIMAL first", of)
	case x.isDecimal() && places < of.Scale:
		of.Scale = max(places, 0)
		of.Precision = min(wholeDigits(x)+1+of.Scale, cdc.MaxDecimalPrecision)
	}
	v := t.apply(of, "ROUND", args...)
	v.mixed, v.rescaled = x.mixed, x.rescaled || of.Scale != x.Type.Scale
	return v
}

func (t *translator) truncate(args []Value) Value {
	if args[0].Type.ID != cdc.Double {
		return t.refuse("SeaTunnel calls the result a DOUBLE, and leaves it %s; CAST the number to a DOUBLE first", args[0].Type)
	}
	template := "TRUNCATE(a, b)"
	if len(args) == 1 || flinksql.Format(args[1].Tree) == "0" { // it then keeps the sign of a zero
		template = "CASE WHEN a < 0 THEN CEIL(a) ELSE FLOOR(a) END"
	}
	v := t.write(doubleType, template, args...)
	v.mixed = args[0].mixed
	return v
}
