package sqlparse

import "strings"

func (p *parser) query() Select {
	var query Select
	if !p.accept("*") {
		query.Items = list(p, p.selectItem)
	}
	if p.accept("FROM (") {
		p.expect("SELECT")
		query.From, query.Nested = p.query().From, true
		p.expect(")")
		p.accept("AS")
		p.name()
	} else if p.accept("FROM") {
		query.From = new(p.tableName())
		if p.accept("TABLET") {
			query.Tablets = parenthesised(p, p.integer)
		}
	}
	where := p.where()
	if query.Grouped = p.accept("GROUP BY"); query.Grouped {
		list(p, p.expr)
	}
	query.Filter = p.filter(where)
	return query
}

func (p *parser) selectItem() SelectItem {
	start := p.peek(0).start
	item := SelectItem{Expr: p.expr()}
	if column, ok := item.Expr.(ColumnRef); ok {
		item.Name = string(column)
	} else if p.err == nil {
		item.Name = p.source[start:p.peek(-1).end]
	}
	if p.accept("AS") {
		item.Name = p.name()
	}
	return item
}

func (p *parser) filter(where Condition) Filter {
	filter := Filter{Where: where, Limit: -1}
	if p.accept("ORDER BY") {
		filter.OrderBy = list(p, func() Ordering {
			return Ordering{Column: p.name(), Descending: !p.accept("ASC") && p.accept("DESC")}
		})
	}
	if p.accept("LIMIT") {
		filter.Limit = p.integer()
	}
	return filter
}

func (p *parser) insert() Insert {
	insert := Insert{Name: p.tableName()}
	if !p.accept("VALUES") {
		insert.Columns = parenthesised(p, p.name)
		p.expect("VALUES")
	}
	insert.Rows = list(p, func() []Expr { return parenthesised(p, p.expr) })
	return insert
}

// assignment returns the name of the variable that a term of SET assigns.
func (p *parser) assignment() string {
	if p.accept("NAMES") {
		p.expr()
		if p.accept("COLLATE") {
			p.expr()
		}
		return "character_set_client"
	}
	if !p.accept("SESSION") {
		p.accept("@@")
	}
	name := p.variable()
	p.expect("=")
	p.expr()
	return string(name)
}

func (p *parser) variable() Variable {
	if !p.accept("SESSION .") {
		p.accept("GLOBAL .")
	}
	return Variable(strings.ToLower(p.name()))
}

func (p *parser) expr() Expr {
	next := p.peek(0)
	switch {
	case p.accept("@@"):
		return p.variable()
	case p.accept("COUNT ( * )"):
		return CountRows{}
	case next.kind == wordToken && p.peek(1).kind == symbolToken && p.peek(1).text == "(":
		call := Call{Function: strings.ToLower(p.take(wordToken))}
		if !p.accept("( )") {
			call.Args = parenthesised(p, p.expr)
		}
		return call
	}
	if literal, ok := p.acceptLiteral(); ok {
		return literal
	}
	return ColumnRef(p.name())
}

func (p *parser) acceptLiteral() (Literal, bool) {
	switch kind := p.peek(0).kind; {
	case kind == stringToken, kind == numberToken:
		return Literal{Text: p.take(kind), Number: kind == numberToken}, true
	case p.peek(1).kind == stringToken && (p.accept("DATE") || p.accept("DATETIME")):
		return Literal{Text: p.take(stringToken)}, true
	case p.accept("-"):
		return Literal{Text: "-" + p.take(numberToken), Number: true}, true
	case p.accept("NULL"):
		return Literal{Null: true}, true
	case p.accept("TRUE"):
		return Literal{Text: "1", Number: true}, true
	case p.accept("FALSE"):
		return Literal{Text: "0", Number: true}, true
	}
	return Literal{}, false
}
