package flinksql

import (
	"errors"
	"strings"
)

// script gathers a file's statements.
type script struct {
	statements []Statement
	// set is the place of the statement set that is open, or nil. explained is set if it is only to be explained.
	set       *Pos
	explained bool
	// ended is set by QUIT.
	ended bool
}

func (s *script) add(statement Statement) { s.statements = append(s.statements, statement) }

func faulty(err error, declares *Creation) *Faulty {
	placed, _ := errors.AsType[*Error](err)
	return &Faulty{placed, declares}
}

// read adds the statement that a cursor has.
func (s *script) read(c *cursor) {
	at := c.pos()
	var statement Statement
	switch {
	case s.set == nil && (c.accept("BEGIN", "STATEMENT", "SET") || c.accept("EXECUTE", "STATEMENT", "SET", "BEGIN")):
		if s.set = &at; !c.atEnd() {
			statement = c.insertInSet(at)
		}
	case s.set != nil && c.accept("END"):
		s.set, s.explained = nil, false
	case s.explained:
		return
	case s.set != nil:
		statement = c.insertInSet(*s.set)
	case c.acceptAny("QUIT", "EXIT") != "":
		s.ended, statement = true, &Idle{at, "whatever follows QUIT", "Flink does not run it either"}
	default:
		if c.holds("STATEMENT", "SET", "BEGIN") { // as after EXPLAIN, whose INSERTs must not run
			s.set, s.explained = &at, true
		}
		statement = c.statement()
	}
	if err := c.finishStatement(); err != nil {
		statement = faulty(err, declaredBy(statement))
	}
	if statement != nil {
		s.add(statement)
	}
}

func declaredBy(statement Statement) *Creation {
	switch s := statement.(type) {
	case *CreateTable:
		return &s.Creation
	case *CreateView:
		return &s.Creation
	}
	return nil
}

// holds reports whether words come anywhere in what is left.
func (c *cursor) holds(words ...string) bool {
	for rest := *c; !rest.atEnd(); rest.take() {
		if rest.sees(words...) {
			return true
		}
	}
	return false
}

func (c *cursor) finishStatement() error {
	if !c.atEnd() {
		c.unexpected("a semicolon")
	}
	return c.err
}

func (c *cursor) insertInSet(set Pos) Statement {
	if !c.sees("INSERT") {
		c.unexpected("INSERT or END, as a statement set holds nothing else")
	}
	insert := c.insert()
	insert.Set = set
	return insert
}

// idleStatements has why each does nothing, by its first words.
var idleStatements = []struct {
	why    string
	starts []string
}{
	{"sidereal's connectors and functions are built in", []string{"ADD JAR", "REMOVE JAR", "LOAD MODULE", "UNLOAD MODULE"}},
	{"it only prints", []string{"SHOW", "DESCRIBE", "DESC", "EXPLAIN", "SELECT", "WITH", "HELP", "CLEAR"}},
	{"sidereal keeps no statistics", []string{"ANALYZE TABLE"}},
	{"sidereal has no user-defined functions", []string{"DROP FUNCTION", "DROP TEMPORARY FUNCTION", "DROP TEMPORARY SYSTEM FUNCTION"}},
}

// refusedStatements has what to do instead of each, by its first words.
var refusedStatements = []struct {
	instead string
	starts  []string
}{
	{"sidereal runs no user-defined function; use built-in functions, or keep this job in Flink and have sidereal load its output topic",
		[]string{"CREATE FUNCTION", "CREATE TEMPORARY FUNCTION", "CREATE TEMPORARY SYSTEM FUNCTION", "ALTER FUNCTION"}},
	{"sidereal has only Flink's core functions; remove this, or keep this job in Flink", []string{"USE MODULES"}},
	{"sidereal does not run ALTER; write the result into the CREATE statement, or give options in a hint: /*+ OPTIONS('key' = 'value') */", []string{"ALTER"}},
	{"this would replace a table; declare it with CREATE TABLE, and fill it with INSERT INTO", []string{"REPLACE TABLE", "CREATE OR REPLACE TABLE"}},
	{"sidereal runs no compiled plan; give the INSERT itself", []string{"COMPILE", "EXECUTE PLAN"}},
	{"this is a batch operation, which sidereal does not run; run it in Flink, and remove it here",
		[]string{"UPDATE", "DELETE", "TRUNCATE", "MERGE", "CALL", "STOP JOB", "CREATE MATERIALIZED TABLE"}},
}

func (c *cursor) statement() Statement {
	at := c.pos()
	for _, idle := range idleStatements {
		if start := c.acceptAny(idle.starts...); start != "" {
			c.skipIdle(start == "EXPLAIN")
			return &Idle{at, start, idle.why}
		}
	}
	for _, refused := range refusedStatements {
		if c.acceptAny(refused.starts...) != "" {
			c.fail(at, "%s", refused.instead)
			return nil
		}
	}
	switch {
	case c.accept("SET"):
		if c.atEnd() {
			return &Idle{at, "SET", "without a key, it only prints"}
		}
		return &Set{c.option()}
	case c.accept("RESET"):
		if c.atEnd() {
			return &Reset{Pos: at}
		}
		return &Reset{at, c.text("a key in 'quotes'")}
	case c.accept("CREATE"):
		return c.create()
	case c.accept("DROP"):
		return c.drop()
	case c.accept("USE", "CATALOG"):
		return &Use{c.path(1), true}
	case c.accept("USE"):
		return &Use{Path: c.path(2)}
	case c.sees("INSERT"), c.accept("EXECUTE"):
		return c.insert()
	}
	c.unexpected("a statement, such as SET, CREATE TABLE or INSERT INTO")
	return nil
}

// skipIdle passes over the rest of a statement, but not over another that a missing semicolon has joined to it.
func (c *cursor) skipIdle(explains bool) {
	for ; !c.atEnd(); c.take() {
		if c.sees("INSERT", "INTO") && !explains || c.sees("SET") && c.ahead(1).kind == stringToken {
			c.unexpected("a semicolon")
		}
	}
}

// text takes a string.
func (c *cursor) text(what string) string {
	if c.ahead(0).kind != stringToken {
		c.unexpected(what)
	}
	return c.take().text
}

// option reads 'key' = 'value'. It never repeats what it finds, which may be part of a password.
func (c *cursor) option() Option {
	key := c.take()
	if key.kind != stringToken || strings.TrimSpace(key.text) == "" {
		c.fail(key.Pos, "expected an option, as in 'key' = 'value', with single quotes")
	} else if !c.accept("=") {
		c.fail(c.pos(), "expected = after the option's key")
	} else if c.ahead(0).kind != stringToken {
		c.fail(c.pos(), "expected the option's value in 'single quotes', even if it is a number")
	}
	option := Option{key.Pos, strings.TrimSpace(key.text), c.take().text}
	if !c.atEnd() && !c.sees(",") && !c.sees(")") {
		c.fail(c.pos(), "the option ends before this; add a comma or a semicolon, or write a quote within a value twice")
	}
	return option
}

// options reads a list of options in parentheses.
func (c *cursor) options() (options []Option) {
	c.expect("(")
	for more := !c.sees(")"); more; more = c.accept(",") && !c.sees(")") {
		if options = append(options, c.option()); len(options) > MaxOptions {
			c.fail(options[0].Pos, "this list has more than %d options, which is the limit", MaxOptions)
		}
	}
	c.expect(")")
	return options
}

func (c *cursor) ident(what string) Ident { return Ident{c.pos(), c.name(what)} }

// idents reads a list of columns in parentheses.
func (c *cursor) idents() (idents []Ident) {
	c.expect("(")
	for more := true; more; more = c.accept(",") {
		idents = append(idents, c.ident("a column"))
	}
	c.expect(")")
	return idents
}

func (c *cursor) path(most int) Path {
	path := Path{Pos: c.pos()}
	for more := true; more; more = c.accept(".") {
		if path.Parts = append(path.Parts, c.name("a name")); len(path.Parts) > most {
			c.fail(path.Pos, "this name has more than %d parts; put one that has a dot in `backquotes`", most)
		}
	}
	return path
}
