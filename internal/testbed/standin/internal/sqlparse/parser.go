package sqlparse

import (
	"slices"
	"strconv"
	"strings"
)

// Parse parses one statement.
func Parse(sql string) (Statement, error) {
	p, err := newParser(sql)
	if err != nil {
		return nil, err
	}
	statement := p.statement()
	p.accept(";")
	return statement, p.finish()
}

// ParseLoadColumns parses the columns header of a load.
func ParseLoadColumns(header string) ([]LoadColumn, error) {
	p, err := newParser(header)
	if err != nil {
		return nil, err
	}
	columns := list(p, func() LoadColumn {
		column := LoadColumn{Name: p.name()}
		if p.accept("=") {
			column.Expr = p.expr()
		}
		return column
	})
	return columns, p.finish()
}

// parser keeps its first error and from then on sees only the end of input, so rules need not check.
type parser struct {
	source string
	tokens []token
	at     int
	err    error
}

func newParser(source string) (*parser, error) {
	tokens, err := tokenize(source)
	return &parser{source: source, tokens: tokens}, err
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.at+ahead, len(p.tokens)-1)] }

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.at = len(p.tokens)
}

func (p *parser) unexpected() { p.fail(syntaxError(p.peek(0).text)) }

func (p *parser) finish() error {
	if p.peek(0).kind != endToken {
		p.unexpected()
	}
	return p.err
}

// accept consumes a run of keywords and symbols, separated by spaces, if all of it comes next.
func (p *parser) accept(phrase string) bool {
	words := strings.Fields(phrase)
	for i, word := range words {
		next := p.peek(i)
		if next.kind != wordToken && next.kind != symbolToken || !strings.EqualFold(next.text, word) {
			return false
		}
	}
	p.at += len(words)
	return true
}

func (p *parser) expect(phrase string) {
	if !p.accept(phrase) {
		p.unexpected()
	}
}

func (p *parser) oneOf(phrases ...string) string {
	for _, phrase := range phrases {
		if p.accept(phrase) {
			return phrase
		}
	}
	p.unexpected()
	return ""
}

func (p *parser) take(kind tokenKind) string {
	next := p.peek(0)
	if next.kind != kind {
		p.unexpected()
		return ""
	}
	p.at++
	return next.text
}

func (p *parser) name() string {
	if next := p.peek(0); next.kind == wordToken && !slices.Contains(reservedWords, strings.ToUpper(next.text)) {
		return p.take(wordToken)
	}
	return p.take(backquotedToken)
}

func (p *parser) tableName() TableName {
	first := p.name()
	if p.accept(".") {
		return TableName{first, p.name()}
	}
	return TableName{Table: first}
}

func (p *parser) integer() int {
	text := p.take(numberToken)
	n, err := strconv.Atoi(text)
	if err != nil {
		p.fail(syntaxError(text))
	}
	return n
}

func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesised[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.expect(")")
	return items
}

func (p *parser) statement() Statement {
	switch {
	case p.accept("SELECT"):
		return p.query()
	case p.accept("INSERT INTO"):
		return p.insert()
	case p.accept("CREATE DATABASE"):
		return CreateDatabase{IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	case p.accept("DROP DATABASE"):
		drop := DropDatabase{IfExists: p.accept("IF EXISTS"), Name: p.name()}
		p.accept("FORCE")
		return drop
	case p.accept("CREATE TABLE"):
		return p.createTable()
	case p.accept("DROP TABLE"):
		drop := DropTable{IfExists: p.accept("IF EXISTS"), Name: p.tableName()}
		p.accept("FORCE")
		return drop
	case p.accept("TRUNCATE TABLE"):
		return TruncateTable{p.tableName()}
	case p.accept("ALTER TABLE"):
		return p.alterTable()
	case p.accept("SHOW ALTER TABLE COLUMN"):
		var database string
		if p.accept("FROM") {
			database = p.name()
		}
		return ShowAlterColumn{database, p.filter(p.where())}
	case p.accept("SHOW GRANTS FOR ROLE"):
		if p.peek(0).kind == stringToken {
			return ShowGrants{p.take(stringToken)}
		}
		return ShowGrants{p.name()}
	case p.accept("SHOW GRANTS"):
		return ShowGrants{}
	case p.accept("SYNC"):
		return Sync{}
	case p.accept("USE"):
		return Use{p.name()}
	case p.accept("SET"):
		return Set{list(p, p.assignment)}
	}
	p.unexpected()
	return nil
}
