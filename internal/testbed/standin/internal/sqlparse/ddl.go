package sqlparse

import (
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// createTable wants the clauses in the server's order.
func (p *parser) createTable() Statement {
	create := CreateTable{IfNotExists: p.accept("IF NOT EXISTS"), Name: p.tableName(), Properties: map[string]string{}}
	if p.accept("LIKE") {
		return CreateTableLike{create.Name, p.tableName(), create.IfNotExists}
	}
	create.Columns = parenthesised(p, p.columnDef)
	if p.accept("ENGINE =") {
		p.expect("OLAP")
	}
	create.Model = p.oneOf("PRIMARY", "UNIQUE", "DUPLICATE")
	p.expect("KEY")
	create.Key = parenthesised(p, p.name)
	if p.accept("COMMENT") {
		p.take(stringToken)
	}
	if p.accept("PARTITION BY date_trunc (") {
		p.take(stringToken)
		p.expect(",")
		create.PartitionBy = []string{p.name()}
		p.expect(")")
	} else if p.accept("PARTITION BY RANGE (") {
		create.PartitionBy = []string{p.name()}
		p.expect(")")
		if bounds := parenthesised(p, p.rangePartition); p.err == nil {
			create.PartitionBound = &bounds[len(bounds)-1]
		}
	} else if p.accept("PARTITION BY") {
		create.PartitionBy = parenthesised(p, p.name)
	}
	if p.accept("DISTRIBUTED BY") {
		if p.oneOf("HASH", "RANDOM") == "HASH" {
			create.HashBy = parenthesised(p, p.name)
		}
		if p.accept("BUCKETS") {
			create.Buckets = p.size("bucket number", 1<<20)
		}
	}
	if p.accept("ORDER BY") {
		create.OrderBy = parenthesised(p, p.name)
	}
	if p.accept("PROPERTIES") {
		for _, property := range parenthesised(p, p.property) {
			create.Properties[property[0]] = property[1]
		}
	}
	return create
}

// rangePartition returns a partition's upper bound.
func (p *parser) rangePartition() string {
	p.expect("PARTITION")
	p.name()
	p.expect("VALUES LESS THAN (")
	defer p.expect(")")
	return p.take(stringToken)
}

func (p *parser) property() [2]string {
	key := p.take(stringToken)
	p.expect("=")
	return [2]string{key, p.take(stringToken)}
}

func (p *parser) alterTable() Statement {
	alter := AlterTable{Name: p.tableName()}
	if p.accept("RENAME COLUMN") {
		old := p.name()
		p.accept("TO")
		return RenameColumn{alter.Name, old, p.name()}
	}
	if swap := p.accept("SWAP WITH"); swap || p.accept("RENAME") {
		return RenameTable{alter.Name, p.name(), swap}
	}
	for more := true; more; more = p.accept(",") {
		switch p.oneOf("ADD COLUMN (", "ADD COLUMN", "MODIFY COLUMN", "DROP COLUMN") {
		case "ADD COLUMN (":
			alter.Add = append(alter.Add, list(p, p.columnDef)...)
			p.expect(")")
		case "ADD COLUMN":
			alter.Add = append(alter.Add, p.columnDef())
		case "MODIFY COLUMN":
			alter.Modify = append(alter.Modify, p.columnDef())
		case "DROP COLUMN":
			alter.Drop = append(alter.Drop, p.name())
		}
	}
	return alter
}

// columnDef takes a default only in quotes, even for a number.
func (p *parser) columnDef() ColumnDef {
	column := ColumnDef{Name: p.name(), Type: p.columnType()}
	column.NotNull = p.accept("NOT NULL")
	column.Null = !column.NotNull && p.accept("NULL")
	switch {
	case !column.NotNull && p.accept("DEFAULT NULL"):
	case p.accept("DEFAULT CURRENT_TIMESTAMP"):
		column.DefaultNow = true
	case p.accept("DEFAULT"):
		column.Default = new(p.take(stringToken))
	}
	if p.accept("COMMENT") {
		column.Comment = p.take(stringToken)
	}
	return column
}

var typeAliases = map[string]string{"integer": "int", "numeric": "decimal", "binary": "varbinary"}

func (p *parser) columnType() types.Type {
	if p.accept("STRING") || p.accept("TEXT") {
		return types.Type{Kind: types.Varchar, Length: 65533}
	}
	name := strings.ToLower(p.take(wordToken))
	if alias, ok := typeAliases[name]; ok {
		name = alias
	}
	kind, ok := types.KindNamed(name)
	if !ok {
		p.fail(syntaxError(name))
	}
	t := types.Type{Kind: kind}
	switch {
	case kind.IsNested():
		p.children(&t)
	case kind == types.Decimal:
		p.precision(&t)
	case kind.IsText():
		t.Length = 1
		fallthrough
	case kind == types.Varbinary:
		limit := types.MaxLength
		if kind == types.Char {
			limit = 255
		}
		if p.accept("(") {
			t.Length = p.size(strings.ToUpper(name)+" size", limit)
			p.expect(")")
		}
	case kind.IsInteger() && p.accept("("):
		p.integer()
		p.expect(")")
	}
	return t
}

func (p *parser) size(what string, limit int) int {
	n := p.integer()
	if n < 1 {
		p.fail(status.Refuse("%s must be > 0: %d", what, n))
	} else if n > limit {
		p.fail(status.Refuse("%s must be <= %d: %d", what, limit, n))
	}
	return n
}

func (p *parser) precision(t *types.Type) {
	t.Precision = 10
	if !p.accept("(") {
		return
	}
	t.Precision = p.size("DECIMAL's precision", 76)
	if p.accept(",") {
		t.Scale = p.integer()
	}
	if t.Scale > t.Precision {
		p.fail(status.Refuse("DECIMAL(P[,S]) type S must be less than or equal to P"))
	}
	p.expect(")")
}

func (p *parser) children(t *types.Type) {
	p.expect("<")
	switch t.Kind {
	case types.Array:
		t.Children = []types.Type{p.columnType()}
	case types.Map:
		key := p.columnType()
		if !key.Kind.IsOrdered() {
			p.fail(status.Refuse("Unsupported data type: MAP key %s", key))
		}
		p.expect(",")
		t.Children = []types.Type{key, p.columnType()}
	default:
		t.Children = list(p, func() types.Type {
			t.FieldNames = append(t.FieldNames, p.name())
			return p.columnType()
		})
	}
	p.expect(">")
}
