package sqlparse

// where returns nil if no WHERE comes next.
func (p *parser) where() Condition {
	if !p.accept("WHERE") {
		return nil
	}
	return p.condition()
}

func (p *parser) condition() Condition {
	var either Or
	for more := true; more; more = p.accept("OR") {
		var all And
		for more := true; more; more = p.accept("AND") {
			all = append(all, p.predicate())
		}
		either = append(either, all)
	}
	return either
}

func (p *parser) predicate() Condition {
	if p.accept("NOT") {
		return Not{p.predicate()}
	}
	if p.accept("(") {
		defer p.expect(")")
		return p.condition()
	}
	left := p.expr()
	switch {
	case p.accept("IS NULL"):
		return IsNull{left}
	case p.accept("IS NOT NULL"):
		return Not{IsNull{left}}
	case p.accept("<>"):
		return Comparison{left, "!=", []Expr{p.expr()}}
	}
	for _, operator := range []string{"=", "!=", "<=", ">=", "<", ">"} {
		if p.accept(operator) {
			return Comparison{left, operator, []Expr{p.expr()}}
		}
	}
	negated := p.accept("NOT")
	condition := p.membership(left)
	switch {
	case condition == nil && negated:
		p.unexpected()
	case condition == nil:
		// A value on its own holds unless it is zero.
		return Comparison{left, "!=", []Expr{Literal{Text: "0", Number: true}}}
	case negated:
		return Not{condition}
	}
	return condition
}

// membership returns nil unless IN, BETWEEN or LIKE comes next.
func (p *parser) membership(left Expr) Condition {
	switch {
	case p.accept("IN"):
		return Comparison{left, "=", parenthesised(p, p.expr)}
	case p.accept("BETWEEN"):
		low := p.expr()
		p.expect("AND")
		return And{Comparison{left, ">=", []Expr{low}}, Comparison{left, "<=", []Expr{p.expr()}}}
	case p.accept("LIKE"):
		return Like{left, p.take(stringToken)}
	}
	return nil
}
