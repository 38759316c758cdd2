package flinksql

// create reads what follows CREATE.
func (c *cursor) create() Statement {
	creation := Creation{Temporary: c.accept("TEMPORARY")}
	kind := c.objectKind()
	creation.IfNotExists = c.accept("IF", "NOT", "EXISTS")
	creation.Path = c.path(partsOfName[kind])
	switch kind {
	case "TABLE":
		return c.table(creation)
	case "VIEW":
		return c.view(creation)
	}
	c.comment()
	var options []Option
	if c.accept("WITH") {
		options = c.options()
	}
	if kind == "CATALOG" {
		return &CreateCatalog{creation, options}
	}
	return &CreateDatabase{creation, options}
}

var partsOfName = map[string]int{"TABLE": 3, "VIEW": 3, "DATABASE": 2, "CATALOG": 1}

func (c *cursor) objectKind() string {
	kind := c.acceptAny("TABLE", "VIEW", "DATABASE", "CATALOG")
	if kind == "" {
		c.unexpected("TABLE, VIEW, DATABASE or CATALOG")
	}
	return kind
}

// drop reads what follows DROP.
func (c *cursor) drop() *Drop {
	drop := &Drop{Temporary: c.accept("TEMPORARY"), Kind: c.objectKind(), IfExists: c.accept("IF", "EXISTS")}
	drop.Path = c.path(partsOfName[drop.Kind])
	c.acceptAny("RESTRICT", "CASCADE")
	return drop
}

func (c *cursor) comment() {
	if c.accept("COMMENT") {
		c.text("the comment in 'quotes'")
	}
}

func (c *cursor) view(creation Creation) *CreateView {
	view := &CreateView{Creation: creation}
	if c.sees("(") {
		view.Columns = c.idents()
	}
	c.comment()
	c.expect("AS")
	view.Query = c.query()
	return view
}

func (c *cursor) table(creation Creation) *CreateTable {
	t := &CreateTable{Creation: creation}
	if c.accept("(") {
		for more := !c.sees(")"); more; more = c.accept(",") {
			c.tableElement(t)
		}
		if !c.accept(")") {
			c.unexpected("a comma or )")
		}
	}
	c.comment()
	if at := c.pos(); c.accept("DISTRIBUTED") {
		c.fail(at, "no connector here takes DISTRIBUTED, in Flink either; remove it")
	}
	if c.accept("PARTITIONED", "BY") {
		t.PartitionedBy = c.idents()
	}
	if c.accept("WITH") {
		t.Options = c.options()
	}
	if at := c.pos(); c.accept("AS") {
		c.fail(at, "sidereal does not run CREATE TABLE AS; list the table's columns, and fill it with INSERT INTO")
	} else if c.accept("LIKE") {
		t.Like = c.like()
	}
	return t
}

func (c *cursor) tableElement(t *CreateTable) {
	switch {
	case c.sees("CONSTRAINT"), c.sees("PRIMARY", "KEY"), c.sees("UNIQUE", "("):
		c.primaryKey(t, c.idents)
	case c.accept("WATERMARK", "FOR"):
		t.Watermark = new(c.ident("a column"))
		for c.accept(".") {
			c.name("a field")
		}
		c.expect("AS")
		c.expression()
	default:
		t.Columns = append(t.Columns, c.columnDefinition(t))
	}
}

func (c *cursor) columnDefinition(t *CreateTable) ColumnDefinition {
	column := ColumnDefinition{Ident: c.ident("a column, in backquotes if its name is not a plain word")}
	if c.accept("AS") {
		column.Computed = c.expression()
	} else if column.Type = c.declaredType(); c.accept("METADATA") {
		if column.Metadata = column.Name; c.accept("FROM") {
			at := c.pos()
			if column.Metadata = c.text("the metadata's key in 'quotes'"); column.Metadata == "" {
				c.fail(at, "the metadata's key is empty; fill it in")
			}
		}
		column.Virtual = c.accept("VIRTUAL")
	} else if c.sees("CONSTRAINT") || c.sees("PRIMARY") || c.sees("UNIQUE") {
		c.primaryKey(t, func() []Ident { return []Ident{column.Ident} })
	}
	c.comment()
	return column
}

// primaryKey reads a constraint, of a table or of a column.
func (c *cursor) primaryKey(t *CreateTable, columns func() []Ident) {
	at := c.pos()
	if c.accept("CONSTRAINT") {
		c.name("the constraint's name")
	}
	if c.sees("UNIQUE") {
		c.fail(c.pos(), "there is no UNIQUE constraint, in Flink either; use PRIMARY KEY")
	} else if t.Key != nil {
		c.fail(at, "the table has a PRIMARY KEY already; list all its columns in one, as in PRIMARY KEY (a, b) NOT ENFORCED")
	}
	c.expect("PRIMARY", "KEY")
	t.Key = columns()
	c.accept("NOT", "ENFORCED")
}

// like reads what follows LIKE.
func (c *cursor) like() *Like {
	like := &Like{c.path(3), map[string]string{
		"CONSTRAINTS": "INCLUDING", "GENERATED": "INCLUDING", "METADATA": "INCLUDING", "OPTIONS": "OVERWRITING",
		"PARTITIONS": "INCLUDING", "WATERMARKS": "INCLUDING",
	}}
	if !c.accept("(") {
		return like
	}
	// What is said of one part holds over ALL, in whichever order they come.
	particular := map[string]bool{}
	for !c.atEnd() && !c.sees(")") {
		how := c.acceptAny("INCLUDING", "EXCLUDING", "OVERWRITING")
		if how == "" {
			c.unexpected("INCLUDING, EXCLUDING or OVERWRITING")
		}
		at := c.pos()
		what := c.acceptAny("ALL", "CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA", "OPTIONS", "PARTITIONS", "WATERMARKS")
		switch {
		case what == "":
			c.unexpected("ALL, CONSTRAINTS, GENERATED, METADATA, OPTIONS, PARTITIONS or WATERMARKS")
		case particular[what]:
			c.fail(at, "%s is named twice; remove one", what)
		case how == "OVERWRITING" && (what == "ALL" || what == "CONSTRAINTS" || what == "PARTITIONS"):
			c.fail(at, "%s cannot be overwritten; write INCLUDING or EXCLUDING", what)
		}
		for part := range like.Merging {
			if part == what || what == "ALL" && !particular[part] {
				like.Merging[part] = how
			}
		}
		particular[what] = true
		c.accept(",")
	}
	c.expect(")")
	return like
}
