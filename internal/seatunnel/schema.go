package seatunnel

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/seatunnel/hocon"
	"sidereal/internal/seatunnel/zeta"
	"sidereal/internal/translate"
)

// schema is the option of that name.
type schema struct {
	at      translate.Place
	columns []cdc.Column
	// key and uniqueKey may be empty.
	key, uniqueKey []string
	comment        string
	// path has up to three parts, of which the last is the table's name. schemaFirst is set if the first of two is no database.
	path        []string
	schemaFirst bool
}

// readSchema returns one without columns if the option is not given.
func readSchema(b *block) (s schema) {
	s.at = b.at
	names := map[string]bool{}
	add := func(at translate.Place, name string, declared *hocon.Value, notNull bool) *cdc.Column {
		t, err := typeOf(declared)
		switch {
		case err != nil:
			b.job.report.Fail(declared.Place, "column %s: %v", name, err)
		case name == "" || names[lower(name)]:
			b.job.report.Fail(at, "a column has no name, or that of another in some letter case; give each its own")
		case len(s.columns) == zeta.MaxColumns:
			b.Fail("it has more than %d columns, which is the limit", zeta.MaxColumns)
		default:
			names[lower(name)], s.columns = true, append(s.columns, cdc.Column{Name: name, Type: t, NotNull: notNull})
			return &s.columns[len(s.columns)-1]
		}
		return &cdc.Column{}
	}
	fields := b.TakeAny("schema.fields", "fields")
	for _, f := range b.valueOf(fields, hocon.Object).Fields {
		s.at = fields.Place
		add(f.Place, f.Key, f.Value, false)
	}
	columns := b.each("schema.columns", func(c *block) { readColumn(c, add) })
	if columns.Given() && fields.Given() {
		columns.Fail("'%s' is set too; remove one", fields.Key)
	} else if columns.Given() {
		s.at = columns.Place
	}
	key, keyNames := b.list("schema.primaryKey.columnNames")
	for _, name := range keyNames {
		if s.key = append(s.key, name); !names[lower(name)] {
			key.Fail("the schema has no column %s; add it, or correct its name", name)
		}
	}
	_, constraints := b.objects("schema.constraintKeys")
	for _, constraint := range constraints {
		if listed := constraint.Get("constraintColumns"); listed != nil {
			for _, column := range listed.Items {
				if name := column.Get("columnName"); name != nil {
					s.uniqueKey = append(s.uniqueKey, name.Text)
				}
			}
		}
	}
	s.comment, s.schemaFirst = b.take("schema.comment").Value, b.take("schema.schema_first").Bool(false)
	if table := b.take("schema.table"); table.Given() {
		s.path = strings.Split(table.Text(""), ".")
	}
	b.NoEffect("StarRocks' keys have no names", "schema.primaryKey.name")
	b.job.spend(len(s.columns))
	return s
}

func readColumn(b *block, add func(at translate.Place, name string, declared *hocon.Value, notNull bool) *cdc.Column) {
	name, declared, scale := b.take("name").Required("id"), b.take("type").Required("bigint"), b.take("columnScale")
	column := add(name.Place, name.Value, &hocon.Value{Place: declared.Place, Kind: hocon.Text, Text: declared.Text("int")}, !b.take("nullable").Bool(true))
	if column.Type.ID == cdc.Timestamp {
		column.Type.Precision = int(max(0, min(scale.Int(int64(column.Type.Precision)), 6)))
	} else {
		scale.NoEffect("only a timestamp's is read; a decimal's is in its type")
	}
	b.NoEffect("a table that sidereal creates has room for any value, and no defaults or comments", "columnLength", "defaultValue", "comment")
}

// oldTypeNames are those of SeaTunnel's that a config of sidereal's lacks.
var (
	oldTypeNames = map[string]string{"long": "BIGINT", "short": "SMALLINT", "byte": "TINYINT"}
	// typeWord matches a word that ends a type, which the name of a row's field never does.
	typeWord = regexp.MustCompile(`(\w+)(\s*(?:[,>]|$))`)
)

// typeOf reads a type's name, or a block of fields, which is a row.
func typeOf(v *hocon.Value) (cdc.Type, error) {
	text, err := spellType(v)
	if err != nil {
		return cdc.Type{}, err
	}
	return flinksql.ParseType(text)
}

func spellType(v *hocon.Value) (string, error) {
	switch {
	case v.Kind == hocon.Object && len(v.Fields) > 0:
		var fields []string
		for _, f := range v.Fields {
			text, err := spellType(f.Value)
			if err != nil {
				return "", err
			}
			fields = append(fields, "`"+strings.ReplaceAll(f.Key, "`", "``")+"` "+text)
		}
		return "ROW<" + strings.Join(fields, ", ") + ">", nil
	case v.Kind == hocon.Null || strings.EqualFold(v.Text, "null"):
		return "", errors.New("the type null holds nothing; remove the column, or make it a string")
	case v.Kind != hocon.Text:
		return "", fmt.Errorf(`this is %s; give a type, as in bigint or "decimal(12, 2)"`, v.Kind)
	case strings.Contains(v.Text, "{"):
		return "", errors.New("a row within quotes is not read; write it as a block, or within a map as in \"map<string, row<id int, name string>>\"")
	}
	return typeWord.ReplaceAllStringFunc(v.Text, func(written string) string {
		parts := typeWord.FindStringSubmatch(written)
		return cmp.Or(oldTypeNames[lower(parts[1])], parts[1]) + parts[2]
	}), nil
}
