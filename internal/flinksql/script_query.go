package flinksql

// keepInFlink is what to do about a query that needs state.
const keepInFlink = "keep this query in Flink, and have sidereal load its output topic"

func (c *cursor) insert() *Insert {
	c.expect("INSERT")
	if at := c.pos(); c.accept("OVERWRITE") {
		c.fail(at, "sidereal never empties a table; write INSERT INTO, or run this in Flink")
	}
	c.expect("INTO")
	insert := &Insert{Path: c.path(3), Hints: c.hints()}
	if at := c.pos(); c.accept("PARTITION") {
		c.fail(at, "sidereal takes no static PARTITION; select its value as one more column")
	}
	if c.sees("(") && !c.sees("(", "SELECT") && !c.sees("(", "WITH") && !c.sees("(", "(") {
		insert.Columns = c.idents()
	}
	insert.Query = c.query()
	return insert
}

// hints reads the OPTIONS hints after a table's name.
func (c *cursor) hints() (options []Option) {
	for c.accept(hintStart) {
		c.expect("OPTIONS")
		if options = append(options, c.options()...); c.sees(",") {
			c.fail(c.pos(), "OPTIONS must be alone in its hint; remove the others, which only tune Flink's planner")
		}
		c.expect(hintEnd)
	}
	return options
}

func (c *cursor) query() *Query {
	defer c.nest()()
	q := &Query{}
	for more := c.accept("WITH"); more; more = c.accept(",") {
		named := &CreateView{Creation: Creation{Path: c.path(1)}}
		if c.sees("(") {
			named.Columns = c.idents()
		}
		c.expect("AS", "(")
		named.Query = c.query()
		c.expect(")")
		q.With = append(q.With, named)
	}
	for more := true; more; more = c.accept("UNION", "ALL") {
		q.Selects = append(q.Selects, c.selection())
		c.refuseState()
	}
	return q
}

// statefulClauses has what to say of each clause that may follow a FROM or a WHERE, and needs state.
var statefulClauses = []struct {
	text   string
	starts []string
}{
	{"a join needs state; " + keepInFlink, []string{"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "OUTER", ",", "FOR SYSTEM_TIME"}},
	{"GROUP BY is an aggregate, which needs state; " + keepInFlink, []string{"GROUP", "HAVING"}},
	{"a window needs state; " + keepInFlink, []string{"WINDOW"}},
	{"MATCH_RECOGNIZE needs state; " + keepInFlink, []string{"MATCH_RECOGNIZE"}},
	{"sorting needs state, and a table keeps no order; remove ORDER BY, or " + keepInFlink, []string{"ORDER"}},
	{"counting rows needs state; remove this, or " + keepInFlink, []string{"LIMIT", "OFFSET", "FETCH"}},
	{"comparing two queries' rows needs state; " + keepInFlink, []string{"INTERSECT", "EXCEPT", "MINUS"}},
	{"UNION drops repeated rows, which needs state; write UNION ALL, or " + keepInFlink, []string{"UNION"}},
}

func (c *cursor) refuseState() {
	if c.sees("UNION", "ALL") {
		return
	}
	for _, clause := range statefulClauses {
		if at := c.pos(); c.acceptAny(clause.starts...) != "" {
			c.fail(at, "%s", clause.text)
		}
	}
}

func (c *cursor) selection() *Select {
	s := &Select{Pos: c.pos(), Items: []Item{{Pos: c.pos()}}}
	switch {
	case c.sees("("):
		s.From = c.subquery()
		return s
	case c.accept("TABLE"):
		s.From.Path = c.path(3)
		return s
	case c.sees("VALUES"):
		c.fail(c.pos(), "VALUES has no position to resume from; put the rows in a file, and read it with the connector filesystem")
	}
	if c.expect("SELECT"); c.sees("DISTINCT") {
		c.fail(c.pos(), "DISTINCT needs state; give the sink a PRIMARY KEY, which keeps one row for each key, or %s", keepInFlink)
	}
	c.accept("ALL")
	c.refuseRanking()
	if s.Items = c.selectList(); c.atEnd() || c.sees(")") || c.sees("UNION") {
		c.fail(s.Pos, "this SELECT reads no table; add FROM")
	} else if !c.accept("FROM") {
		c.unexpected("a comma or FROM")
	}
	s.From = c.from()
	if c.refuseState(); c.accept("WHERE") {
		s.Where = c.expression()
	}
	return s
}

// refuseRanking looks ahead for what deduplicates, which is a window like any other but has a simpler way out.
func (c *cursor) refuseRanking() {
	for rest := *c; !rest.atEnd() && !rest.sees("FROM") && !rest.sees("SELECT"); rest.take() {
		if rest.sees("ROW_NUMBER", "(") {
			c.fail(rest.pos(), "deduplication and Top-N need state; to keep each key's last row, give the sink a PRIMARY KEY and remove this, or else %s", keepInFlink)
		}
	}
}

func (c *cursor) subquery() From {
	from := From{Path: Path{Pos: c.pos()}}
	c.expect("(")
	from.Query = c.query()
	c.expect(")")
	return from
}

func (c *cursor) from() (from From) {
	switch at := c.pos(); {
	case c.sees("TABLE", "("), c.sees("LATERAL"), c.sees("UNNEST", "("):
		c.fail(at, "sidereal runs no window or other table function; %s", keepInFlink)
	case c.sees("("):
		from = c.subquery()
	default:
		if from.Path = c.path(3); c.sees("(") {
			c.fail(at, "sidereal runs no window or other table function; %s", keepInFlink)
		}
		from.Hints = c.hints()
	}
	if c.accept("AS") || c.seesName() && !c.sees("MINUS") {
		if from.Alias = c.name("a name for the table"); c.sees("(") {
			from.Columns = c.idents()
		}
	}
	if from.Query == nil {
		from.Hints = append(from.Hints, c.hints()...)
	}
	return from
}
