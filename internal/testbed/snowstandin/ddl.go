package snowstandin

import (
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"strings"
)

var kinds = map[string]namespace{"TABLE": relations, "VIEW": relations, "STAGE": stages, "PIPE": pipes}

// columnTypes maps the types that can be declared to how DESCRIBE prints them.
var columnTypes = map[string]string{
	"VARIANT": "VARIANT", "OBJECT": "OBJECT", "BOOLEAN": "BOOLEAN", "INT": "NUMBER(38,0)", "NUMBER": "NUMBER(38,0)",
	"VARCHAR": "VARCHAR(16777216)", "STRING": "VARCHAR(16777216)", "TIMESTAMP_NTZ": "TIMESTAMP_NTZ(9)",
}

func alreadyExists(name string) *sqlError {
	return compilationError("002002", "42710", "Object '%s' already exists.", name)
}

func (x *execution) create() result {
	if x.accept("SCHEMA") {
		schema := x.schemaName(x.name())
		if x.end(); x.schemas[schema] {
			panic(alreadyExists(schema))
		}
		x.schemas[schema] = true
		return status("Schema %s successfully created.", schema)
	}
	replace, kind := x.accept("OR REPLACE"), x.expect("TABLE", "VIEW", "STAGE", "PIPE")
	ifMissing := !replace && x.accept("IF NOT EXISTS")
	key := x.locate(kinds[kind], x.name())
	made := map[string]func() schemaObject{"TABLE": x.newTable, "VIEW": x.newView, "STAGE": x.newStage, "PIPE": x.newPipe}[kind]()
	x.end()
	x.need("CREATE "+kind, "schema", key.schema)
	if old, exists := x.objects[key]; exists {
		if reflect.TypeOf(old) != reflect.TypeOf(made) {
			other := map[string]string{"TABLE": "VIEW", "VIEW": "TABLE"}[kind] // only these share their names
			panic(compilationError("001998", "42710", "Object '%s' already exists as %s", key.name, other))
		} else if !replace && !ifMissing {
			panic(alreadyExists(key.name))
		}
		if ifMissing {
			return status("%s already exists, statement succeeded.", key.name)
		}
	}
	*made.base() = entry{key, x.now()}
	x.objects[key] = made
	return status("%s%s %s successfully created.", kind[:1], strings.ToLower(kind[1:]), key.name)
}

func (x *execution) newTable() schemaObject {
	t := &table{}
	x.expect("(")
	x.list(func() {
		c := column{name: x.identifier(), kind: columnTypes[x.expect(slices.Collect(maps.Keys(columnTypes))...)], notNull: x.accept("NOT NULL")}
		if x.accept("DEFAULT") {
			c.initial = x.take(numberToken)
		}
		if slices.ContainsFunc(t.columns, func(other column) bool { return other.name == c.name }) {
			panic(compilationError("002025", "42S21", "duplicate column name '%s'", c.name))
		}
		t.columns = append(t.columns, c)
	})
	x.expect(")")
	return t
}

// newView checks only that the query's parentheses pair and that the tables with qualified names exist.
func (x *execution) newView() schemaObject {
	x.accept("COPY GRANTS")
	x.expect("AS")
	x.expect("SELECT", "WITH")
	for depth := 0; depth > 0 || x.peek().kind != endToken && x.peek().text != ";"; {
		switch {
		case x.accept("("):
			depth++
		case x.accept(")"):
			if depth--; depth < 0 {
				panic(syntaxError(x.peek()))
			}
		case x.accept("FROM"):
			if len(x.tokens) > 1 && x.tokens[1].text == "." {
				find[schemaObject](x, relations, x.name())
			}
		default:
			x.take(wordToken, quotedToken, stringToken, numberToken, symbolToken)
		}
	}
	return &view{text: x.sql}
}

func (x *execution) newStage() schemaObject {
	st := &stage{location: "stages/" + strings.ToLower(rand.Text()) + "/", masterKey: make([]byte, 16), files: map[string]*stagedFile{}}
	_, _ = rand.Read(st.masterKey)
	return st
}

// newPipe reads AS COPY INTO table (columns) FROM (SELECT $1:member, … FROM @stage), and its options.
func (x *execution) newPipe() schemaObject {
	x.expect("AS")
	x.pipesMade++
	p := &pipe{definition: x.sql[x.peek().at:], members: map[string]string{}, compression: "AUTO", generation: x.pipesMade, loads: map[string]*load{}}
	x.expect("COPY INTO")
	target := find[*table](x, relations, x.name())
	p.table = target.key
	var columns, members []string
	x.expect("(")
	x.list(func() { columns = append(columns, x.identifier()) })
	x.expect(") FROM ( SELECT")
	x.list(func() {
		x.expect("$1 :")
		// Unlike a column's name, a member's keeps its case.
		next := x.peek()
		member := x.take(wordToken, quotedToken)
		if next.kind == wordToken {
			member = x.sql[next.at:][:len(member)]
		}
		members = append(members, member)
	})
	if len(members) != len(columns) {
		panic(compilationError("002020", "21S01", "Insert value list does not match column list expecting %d but got %d", len(columns), len(members)))
	}
	for i, column := range columns {
		target.mustHave(column)
		p.members[column] = members[i]
	}
	x.expect("FROM")
	p.stage, p.prefix = x.stageAndPath("READ")
	x.expect(") FILE_FORMAT = ( TYPE =")
	x.choice("JSON")
	if x.accept(", COMPRESSION =") || x.accept("COMPRESSION =") {
		p.compression = x.choice("AUTO", "GZIP", "NONE")
	}
	x.expect(")")
	p.continueOnError = x.accept("ON_ERROR =") && x.choice("SKIP_FILE", "CONTINUE") == "CONTINUE"
	x.need("INSERT", "table", target.key.name)
	return p
}

func (x *execution) drop() result {
	kind := x.expect("SCHEMA", "TABLE", "VIEW", "STAGE", "PIPE")
	ifExists, n := x.accept("IF EXISTS"), x.name()
	x.end()
	var exists bool
	if kind == "SCHEMA" {
		schema := x.schemaName(n)
		exists = x.schemas[schema]
		delete(x.schemas, schema)
		maps.DeleteFunc(x.objects, func(key objectKey, _ schemaObject) bool { return key.schema == schema })
	} else {
		key := x.locate(kinds[kind], n)
		_, isView := x.objects[key].(*view)
		if exists = x.objects[key] != nil && isView == (kind == "VIEW"); exists {
			delete(x.objects, key)
		}
	}
	if !exists && !ifExists {
		panic(notFound(kind[:1]+strings.ToLower(kind[1:]), strings.Join(n, ".")))
	}
	return status("%s successfully dropped.", n[len(n)-1])
}

func (x *execution) truncate() result {
	x.expect("TABLE")
	t := find[*table](x, relations, x.name())
	x.end()
	t.rows = nil
	return status("Statement executed successfully.")
}

// alter reads ALTER TABLE t RENAME TO u, and ALTER TABLE t ALTER COLUMN c SET or DROP NOT NULL.
func (x *execution) alter() result {
	x.expect("TABLE")
	t := find[*table](x, relations, x.name())
	if x.accept("RENAME TO") {
		key := x.locate(relations, x.name())
		if x.end(); x.objects[key] != nil {
			panic(alreadyExists(key.name))
		}
		delete(x.objects, t.key)
		t.key, x.objects[key] = key, t
		return status("Statement executed successfully.")
	}
	x.expect("ALTER COLUMN")
	name := x.identifier()
	notNull := x.expect("SET NOT NULL", "DROP NOT NULL") == "SET NOT NULL"
	x.end()
	t.mustHave(name)
	if notNull && slices.ContainsFunc(t.rows, func(row map[string]string) bool { return row[name] == "" }) {
		panic(compilationError("001471", "42601", "Column '%s' contains null values. Not null constraint cannot be added.", name))
	}
	t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })].notNull = notNull
	return status("Statement executed successfully.")
}
