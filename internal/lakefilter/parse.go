package lakefilter

import (
	"slices"
	"strings"

	"sidereal/cdc"
)

// parser compiles tokens by recursive descent.
type parser struct {
	tokens  []token
	columns []cdc.Column
	// used lists the columns met so far. A compiled test finds a column at its index here.
	used  []int
	depth int
}

// accept takes the next token if it is this keyword or symbol.
func (p *parser) accept(text string) bool {
	t := p.tokens[0]
	if (t.kind != wordToken && t.kind != symbolToken) || !strings.EqualFold(t.text, text) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *parser) expect(text string) error {
	if p.accept(text) {
		return nil
	}
	return p.tokens[0].expected(text)
}

func (p *parser) predicate() (test, error) {
	t, err := p.disjunction()
	if err == nil && p.tokens[0].kind != endToken {
		return test{}, p.tokens[0].expected("AND, OR or the end")
	}
	return t, err
}

func (p *parser) disjunction() (test, error) { return p.sequence("OR", p.conjunction, anyOf) }

func (p *parser) conjunction() (test, error) { return p.sequence("AND", p.factor, allOf) }

func (p *parser) sequence(separator string, item func() (test, error), combine func(...test) test) (test, error) {
	var tests []test
	for {
		t, err := item()
		if err != nil {
			return test{}, err
		}
		if tests = append(tests, t); !p.accept(separator) {
			return combine(tests...), nil
		}
	}
}

func (p *parser) factor() (test, error) {
	start := p.tokens[0]
	negated := p.accept("NOT")
	if !negated && !p.accept("(") {
		return p.condition()
	}
	if p.depth++; p.depth > MaxDepth {
		return test{}, start.errorf("parentheses and NOT nest more than %d deep", MaxDepth)
	}
	defer func() { p.depth-- }()
	if negated {
		t, err := p.factor()
		return not(t), err
	}
	t, err := p.disjunction()
	if err != nil {
		return test{}, err
	}
	return t, p.expect(")")
}

func (p *parser) condition() (test, error) {
	left, err := p.operand()
	if err != nil {
		return test{}, err
	}
	if t := p.tokens[0]; t.kind == symbolToken && operators[t.text] != nil {
		p.tokens = p.tokens[1:]
		return p.comparison(left, t.text)
	}
	isTest := p.accept("IS")
	negated := p.accept("NOT")
	var t test
	switch {
	case isTest:
		t = isNull(left)
		err = p.expect("NULL")
	case p.accept("IN"):
		t, err = p.in(left)
	case p.accept("BETWEEN"):
		t, err = p.between(left)
	case negated:
		err = p.tokens[0].expected("IN or BETWEEN")
	case left.family == booleans || left.family == nulls:
		t, err = compare(left, "=", operand{token: token{text: "true", source: "TRUE"}, family: booleans})
	default:
		err = p.tokens[0].expected("a comparison, IS, IN or BETWEEN after " + left.source)
	}
	if negated {
		t = not(t)
	}
	return t, err
}

func (p *parser) comparison(left operand, operator string) (test, error) {
	right, err := p.operand()
	if err != nil {
		return test{}, err
	}
	return compare(left, operator, right)
}

func (p *parser) in(left operand) (test, error) {
	if err := p.expect("("); err != nil {
		return test{}, err
	}
	t, err := p.sequence(",", func() (test, error) { return p.comparison(left, "=") }, anyOf)
	if err != nil {
		return test{}, err
	}
	return t, p.expect(")")
}

func (p *parser) between(left operand) (test, error) {
	low, err := p.comparison(left, ">=")
	if err != nil {
		return test{}, err
	}
	if err := p.expect("AND"); err != nil {
		return test{}, err
	}
	high, err := p.comparison(left, "<=")
	return allOf(low, high), err
}

var (
	// literalPrefixes are the words that give the string after them a type.
	literalPrefixes = map[string]family{"DATE": dates, "TIME": times, "TIMESTAMP": timestamps, "X": binaries}
	reservedWords   = []string{"AND", "OR", "NOT", "IS", "IN", "BETWEEN"}
)

func (p *parser) operand() (operand, error) {
	t := p.tokens[0]
	word := ""
	if t.kind == wordToken {
		word = strings.ToUpper(t.text)
	}
	if t.kind == endToken || t.kind == symbolToken || slices.Contains(reservedWords, word) {
		return operand{}, t.expected("a column or a value")
	}
	p.tokens = p.tokens[1:]
	switch next := p.tokens[0]; {
	case t.kind == numberToken:
		return operand{token: t, family: numbers}, nil
	case t.kind == stringToken:
		return operand{token: t, family: texts}, nil
	case word == "NULL":
		return operand{token: t, family: nulls}, nil
	case word == "TRUE" || word == "FALSE":
		return operand{token: t, family: booleans}, nil
	case literalPrefixes[word] != 0 && next.kind == stringToken:
		p.tokens = p.tokens[1:]
		t.text, t.source = next.text, t.source+" "+next.source
		return operand{token: t, family: literalPrefixes[word]}, nil
	}
	return p.column(t)
}

func (p *parser) column(name token) (operand, error) {
	index, err := FindColumn(p.columns, name.text)
	if err != nil {
		return operand{}, name.errorf("%w", err)
	}
	place := slices.Index(p.used, index)
	if place < 0 {
		place, p.used = len(p.used), append(p.used, index)
	}
	column := &p.columns[index]
	return operand{token: name, family: familyOf(column.Type), column: column, place: place}, nil
}
