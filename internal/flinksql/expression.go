package flinksql

import (
	"slices"
	"strings"
)

// ParseExpression reads one expression.
func ParseExpression(text string) (Expr, error) {
	c := newCursor(text)
	e := c.expression()
	return e, c.finish()
}

// ParseSelectList reads what stands between SELECT and FROM.
func ParseSelectList(text string) ([]Item, error) {
	c := newCursor(text)
	items := c.selectList()
	return items, c.finish()
}

// reserved are the words that end an expression, and so are no name without backquotes.
var reserved = strings.Fields(`AND AS BETWEEN BY CROSS DISTINCT ELSE END ESCAPE EXCEPT FETCH FOR FROM FULL GROUP HAVING IN INNER INSERT
	INTERSECT IS JOIN LATERAL LEFT LIKE LIMIT MATCH_RECOGNIZE NATURAL NOT OFFSET ON OR ORDER OUTER OVER RIGHT SELECT THEN UNION USING WHEN WHERE WINDOW WITH`)

// seesName reports whether a name comes next that needs no AS before it.
func (c *cursor) seesName() bool {
	token := c.ahead(0)
	return token.kind == quotedToken || token.kind == wordToken && !slices.Contains(reserved, strings.ToUpper(token.text))
}

func (c *cursor) selectList() (items []Item) {
	for more := true; more; more = c.accept(",") {
		item := Item{Pos: c.pos()}
		if parts := c.partsBeforeStar(); parts >= 0 {
			for range parts {
				item.Table = append(item.Table, c.name("a table"))
				c.expect(".")
			}
			c.expect("*")
		} else if item.Value = c.expression(); c.accept("AS") || c.seesName() {
			item.Alias = c.name("a name for the column")
		}
		items = append(items, item)
	}
	return items
}

// partsBeforeStar counts the names in a.b.*, and is -1 if anything else comes next.
func (c *cursor) partsBeforeStar() int {
	isSymbol := func(n int, symbol string) bool { return c.ahead(n).kind == symbolToken && c.ahead(n).text == symbol }
	for parts := 0; ; parts++ {
		if isSymbol(2*parts, "*") {
			return parts
		} else if !isSymbol(2*parts+1, ".") {
			return -1
		}
	}
}

func (c *cursor) expression() Expr {
	defer c.nest()()
	return c.joined("OR", func() Expr { return c.joined("AND", c.negation) })
}

// joined reads a run of one logical operator as one call, so that its length is no nesting.
func (c *cursor) joined(operator string, operand func() Expr) Expr {
	first := operand()
	if !c.sees(operator) {
		return first
	}
	call := &Call{c.pos(), operator, []Expr{first}}
	for c.accept(operator) {
		call.Args = append(call.Args, operand())
	}
	return call
}

func (c *cursor) negation() Expr {
	if at := c.pos(); c.accept("NOT") {
		defer c.nest()()
		return &Call{at, "NOT", []Expr{c.negation()}}
	}
	return c.chain(c.sum, c.predicate)
}

// chain reads an operand, and extends it for as long as extend returns something. Each extension nests.
func (c *cursor) chain(operand func() Expr, extend func(Expr) Expr) Expr {
	defer func(depth int) { c.depth = depth }(c.depth)
	for e := operand(); ; c.nest() {
		longer := extend(e)
		if longer == nil {
			return e
		}
		e = longer
	}
}

// infix extends an expression by one of some operators, and their right operand.
func (c *cursor) infix(operand func() Expr, operators ...string) func(Expr) Expr {
	return func(left Expr) Expr {
		at := c.pos()
		if operator := c.acceptAny(operators...); operator != "" {
			return &Call{at, strings.Replace(operator, "!=", "<>", 1), []Expr{left, operand()}}
		}
		return nil
	}
}

func (c *cursor) predicate(left Expr) Expr {
	if comparison := c.infix(c.sum, "=", "<>", "!=", "<", "<=", ">", ">=")(left); comparison != nil {
		return comparison
	}
	if c.sees("OVERLAPS", "(") {
		c.fail(c.pos(), "OVERLAPS is not supported; write start1 <= end2 AND start2 <= end1")
	}
	call := &Call{Pos: c.pos(), Args: []Expr{left}}
	is := c.accept("IS")
	negated := (is || c.sees("NOT", "IN") || c.sees("NOT", "BETWEEN") || c.sees("NOT", "LIKE") || c.sees("NOT", "SIMILAR")) && c.accept("NOT")
	if is {
		test := c.acceptAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON VALUE", "JSON SCALAR", "JSON ARRAY", "JSON OBJECT", "JSON")
		if test == "" {
			c.unexpected("NULL, TRUE, FALSE, UNKNOWN, DISTINCT FROM or JSON")
		}
		call.Name = "IS " + test
	} else {
		call.Name = c.acceptAny("IN", "BETWEEN SYMMETRIC", "BETWEEN", "LIKE", "SIMILAR TO")
	}
	switch call.Name {
	case "":
		return nil
	case "IS DISTINCT FROM":
		call.Args = append(call.Args, c.sum())
	case "IN":
		c.expect("(")
		call.Args = append(call.Args, c.list(")")...)
	case "BETWEEN", "BETWEEN SYMMETRIC":
		c.accept("ASYMMETRIC")
		low := c.sum()
		c.expect("AND")
		call.Args = append(call.Args, low, c.sum())
	case "LIKE", "SIMILAR TO":
		if call.Args = append(call.Args, c.sum()); c.accept("ESCAPE") {
			call.Args = append(call.Args, c.sum())
		}
	}
	if negated {
		return &Call{call.Pos, "NOT", []Expr{call}}
	}
	return call
}

func (c *cursor) sum() Expr     { return c.chain(c.product, c.infix(c.product, "+", "-")) }
func (c *cursor) product() Expr { return c.chain(c.signed, c.infix(c.signed, "*", "/", "%", "||")) }

func (c *cursor) signed() Expr {
	at := c.pos()
	if sign := c.acceptAny("-", "+"); sign != "" {
		defer c.nest()()
		return &Call{at, sign, []Expr{c.signed()}}
	}
	return c.chain(c.primary, c.access)
}

// access extends an expression by an index or a field.
func (c *cursor) access(of Expr) Expr {
	switch at := c.pos(); {
	case c.accept("["):
		index := c.expression()
		c.expect("]")
		return &Call{at, "ITEM", []Expr{of, index}}
	case c.accept("."):
		return &Call{at, "FIELD", []Expr{of, &Literal{Pos: c.pos(), Kind: StringLiteral, Text: c.name("a field's name")}}}
	}
	return nil
}

// list reads one or more expressions, and the symbol that closes them.
func (c *cursor) list(closing string) (list []Expr) {
	for more := true; more; more = c.accept(",") {
		list = append(list, c.expression())
	}
	c.expect(closing)
	return list
}

// niladic are the functions that need no parentheses.
var niladic = []string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}

func (c *cursor) primary() Expr {
	if literal := c.literal(); literal != nil {
		return literal
	}
	token, isCall := c.ahead(0), c.ahead(1).kind == symbolToken && c.ahead(1).text == "("
	at, word := token.Pos, strings.ToUpper(token.text)
	switch {
	case c.sees("SELECT"), c.sees("EXISTS", "("), c.sees("ARRAY", "(", "SELECT"):
		c.fail(at, "a subquery is a join, which needs state; keep this query in Flink, and have sidereal load its output topic")
	case c.sees("MULTISET", "["):
		c.fail(at, "MULTISET[…] is not supported; write a MAP of each element to its count")
	case c.accept("("):
		list := c.list(")")
		if len(list) == 1 {
			return list[0]
		}
		return &Call{at, "ROW", list}
	case c.accept("CASE"):
		return c.caseOf(at)
	case c.accept("ARRAY", "["), c.accept("MAP", "["):
		return &Call{at, word, c.list("]")}
	case c.accept("CAST", "("), c.accept("TRY_CAST", "("):
		cast := &Cast{Pos: at, Value: c.expression(), Try: word == "TRY_CAST"}
		c.expect("AS")
		cast.To = c.declaredType()
		c.expect(")")
		return cast
	case isCall && (c.seesName() || word == "LEFT" || word == "RIGHT"):
		if c.tokens = c.tokens[2:]; formatName(word) != word && word != "LEFT" && word != "RIGHT" || word == "ITEM" || word == "FIELD" {
			word = "`" + strings.ReplaceAll(word, "`", "``") + "`" // lest a function be taken for an operator
		}
		return c.call(at, word)
	case c.acceptAny(niladic...) != "":
		return &Call{Pos: at, Name: word}
	case c.seesName():
		name := &Name{at, []string{c.name("a name")}}
		for c.accept(".") {
			name.Parts = append(name.Parts, c.name("a name"))
		}
		if len(name.Parts) > 1 && c.accept("(") {
			return c.call(at, strings.ToUpper(Format(name)))
		}
		return name
	}
	c.unexpected("an expression")
	return &Literal{Pos: at, Kind: NullLiteral}
}

// maxCopied bounds the work of whoever walks a tree. Each WHEN repeats its CASE's operand, which may be such a CASE too.
const maxCopied = 1_000_000

func (c *cursor) caseOf(at Pos) Expr {
	var operand Expr
	start := c.copied - len(c.tokens)
	if !c.sees("WHEN") {
		operand = c.expression()
	}
	size := c.copied - len(c.tokens) - start
	call := &Call{Pos: at, Name: "CASE"}
	c.expect("WHEN")
	for more := true; more; more = c.accept("WHEN") {
		if len(call.Args) > 0 {
			c.copied += size
		}
		if c.copied > maxCopied {
			c.fail(at, "with the operand of each CASE written out for each WHEN, this has more than %d words, which is the limit", maxCopied)
		}
		when := c.expression()
		if operand != nil {
			test := &Call{when.Position(), "=", []Expr{operand, when}}
			for when = test; c.accept(","); {
				test.Name, test.Args = "IN", append(test.Args, c.expression())
			}
		}
		c.expect("THEN")
		call.Args = append(call.Args, when, c.expression())
	}
	if c.accept("ELSE") {
		call.Args = append(call.Args, c.expression())
	} else {
		call.Args = append(call.Args, &Literal{Pos: c.pos(), Kind: NullLiteral})
	}
	c.expect("END")
	return call
}
