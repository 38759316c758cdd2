package flinksql

import (
	"strings"

	"sidereal/cdc"
)

// call reads what follows a function's opening parenthesis. A clause that is left out becomes its default, so the
// functions with a syntax of their own have these arguments, in which capitals are keywords and a type is a Cast of NULL:
//
//	EXTRACT(UNIT, time)    TIMESTAMPADD(UNIT, n, time)    TIMESTAMPDIFF(UNIT, from, to)    FLOOR(time, UNIT), and CEIL
//	TRIM(SIDE, characters, text)    SUBSTRING(text, from[, for])    POSITION(part, text[, from])    OVERLAY(text, placing, from[, for])
//	JSON_EXISTS(text, path, ON_ERROR)
//	JSON_VALUE(text, path, type, on empty, on error), each of which is a value or ERROR
//	JSON_QUERY(text, path, type, WRAPPER, ON_EMPTY, ON_ERROR)
//	JSON_OBJECT(ON_NULL, key, value, …)    JSON_ARRAY(ON_NULL, value, …)
func (c *cursor) call(at Pos, name string) Expr {
	const needsState = "which needs state; keep this query in Flink, and have sidereal load its output topic"
	call := &Call{Pos: at, Name: name}
	if c.sees("*", ")") || c.sees("DISTINCT") || name == "JSON_OBJECTAGG" || name == "JSON_ARRAYAGG" {
		c.fail(at, "%s is an aggregate, %s", name, needsState)
	}
	call.Args = c.callArguments(name)
	if c.sees("IGNORE", "NULLS") || c.sees("RESPECT", "NULLS") || c.sees("ORDER", "BY") {
		c.fail(at, "%s is an aggregate, %s", name, needsState)
	}
	if c.expect(")"); c.sees("FILTER", "(") || c.sees("WITHIN", "GROUP") {
		c.fail(at, "%s is an aggregate, %s", name, needsState)
	} else if c.sees("OVER") || c.sees("IGNORE", "NULLS") || c.sees("RESPECT", "NULLS") {
		c.fail(at, "OVER is a window, %s", needsState)
	}
	return call
}

func (c *cursor) callArguments(name string) []Expr {
	if c.plainCalls && name != "EXTRACT" {
		name = ""
	}
	switch name {
	case "EXTRACT":
		return c.after([]Expr{c.timeUnit()}, "FROM")
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		return c.after([]Expr{c.timeUnit()}, ",", ",")
	case "FLOOR", "CEIL", "CEILING":
		args := []Expr{c.expression()}
		if c.accept("TO") {
			args = append(args, c.timeUnit())
		}
		return args
	case "TRIM":
		return c.trimArguments()
	case "SUBSTRING":
		args := []Expr{c.expression()}
		if c.sees("FROM") {
			return c.perhapsAfter(c.after(args, "FROM"), "FOR")
		}
		return c.perhapsAfter(c.after(args, ","), ",")
	case "POSITION":
		defer c.nest()()
		return c.perhapsAfter(c.after([]Expr{c.sum()}, "IN"), "FROM")
	case "OVERLAY":
		return c.perhapsAfter(c.after([]Expr{c.expression()}, "PLACING", "FROM"), "FOR")
	case "JSON_EXISTS":
		return append(c.after([]Expr{c.expression()}, ","), c.clause("FALSE", "ON ERROR", "TRUE", "FALSE", "UNKNOWN", "ERROR"))
	case "JSON_VALUE", "JSON_QUERY":
		return c.jsonPathArguments(name)
	case "JSON_OBJECT":
		args := c.separated(c.jsonMember)
		return append([]Expr{c.clause("NULL", "ON NULL", "NULL", "ABSENT")}, args...)
	case "JSON_ARRAY":
		args := c.separated(func() []Expr { return []Expr{c.expression()} })
		return append([]Expr{c.clause("ABSENT", "ON NULL", "NULL", "ABSENT")}, args...)
	}
	return c.separated(func() []Expr { return []Expr{c.expression()} })
}

// separated reads any number of arguments between commas.
func (c *cursor) separated(read func() []Expr) (args []Expr) {
	for more := !c.sees(")") && !c.sees("NULL", "ON") && !c.sees("ABSENT", "ON"); more; more = c.accept(",") {
		args = append(args, read()...)
	}
	return args
}

// after adds an argument after each of some words.
func (c *cursor) after(args []Expr, words ...string) []Expr {
	for _, word := range words {
		c.expect(word)
		args = append(args, c.expression())
	}
	return args
}

func (c *cursor) perhapsAfter(args []Expr, word string) []Expr {
	if c.sees(word) {
		return c.after(args, word)
	}
	return args
}

func (c *cursor) timeUnit() Expr {
	return &Keyword{c.pos(), strings.TrimPrefix(strings.ToUpper(c.name("a unit, such as DAY")), "SQL_TSI_")}
}

// clause takes one of some phrases if an ending follows it, and otherwise gives the usual one.
func (c *cursor) clause(usual, ending string, phrases ...string) *Keyword {
	at := c.pos()
	for _, phrase := range phrases {
		if c.acceptAny(phrase+" "+ending) != "" {
			return &Keyword{at, phrase}
		}
	}
	return &Keyword{at, usual}
}

func (c *cursor) trimArguments() []Expr {
	side, blank := c.clause("BOTH", "", "BOTH", "LEADING", "TRAILING"), &Literal{Pos: c.pos(), Kind: StringLiteral, Text: " "}
	if c.sees("FROM") {
		return c.after([]Expr{side, blank}, "FROM")
	}
	first := c.expression()
	if c.sees("FROM") {
		return c.after([]Expr{side, first}, "FROM")
	}
	return []Expr{side, blank, first}
}

func (c *cursor) jsonMember() []Expr {
	if next := c.ahead(1); next.kind != symbolToken && !c.sees("KEY", "VALUE") {
		c.accept("KEY")
	}
	key := c.expression()
	if !c.accept(":") {
		c.expect("VALUE")
	}
	return []Expr{key, c.expression()}
}

func (c *cursor) jsonPathArguments(name string) []Expr {
	args := c.after([]Expr{c.expression()}, ",")
	null := &Literal{Pos: c.pos(), Kind: NullLiteral}
	returning := &Cast{Pos: c.pos(), Value: null, To: Type{Type: cdc.Type{ID: cdc.String}}}
	if c.accept("RETURNING") {
		returning.To = c.declaredType()
	}
	args = append(args, returning)
	behaviours := map[string]Expr{"EMPTY": null, "ERROR": null}
	if name == "JSON_QUERY" {
		args = append(args, c.wrapper())
		behaviours = map[string]Expr{"EMPTY": &Keyword{c.pos(), "NULL"}, "ERROR": &Keyword{c.pos(), "NULL"}}
	}
	for !c.sees(")") && !c.atEnd() {
		behaviour := c.jsonBehaviour(name)
		c.expect("ON")
		event := c.acceptAny("EMPTY", "ERROR")
		if event == "" {
			c.unexpected("EMPTY or ERROR")
		}
		behaviours[event] = behaviour
	}
	return append(args, behaviours["EMPTY"], behaviours["ERROR"])
}

func (c *cursor) wrapper() Expr {
	wrapper := &Keyword{c.pos(), "WITHOUT"}
	if phrase := c.acceptAny("WITHOUT", "WITH CONDITIONAL", "WITH UNCONDITIONAL", "WITH"); phrase != "" {
		wrapper.Text = strings.TrimSuffix(phrase, " UNCONDITIONAL")
		c.accept("ARRAY")
		c.expect("WRAPPER")
	}
	return wrapper
}

func (c *cursor) jsonBehaviour(name string) Expr {
	at := c.pos()
	switch {
	case c.accept("ERROR"):
		return &Keyword{at, "ERROR"}
	case name == "JSON_QUERY":
		if phrase := c.acceptAny("NULL", "EMPTY ARRAY", "EMPTY OBJECT"); phrase != "" {
			return &Keyword{at, phrase}
		}
		c.unexpected("NULL, EMPTY ARRAY, EMPTY OBJECT, ERROR or )")
	case c.accept("DEFAULT"):
		return c.expression()
	case !c.accept("NULL"):
		c.unexpected("NULL, DEFAULT, ERROR or )")
	}
	return &Literal{Pos: at, Kind: NullLiteral}
}
