package starrocks

import (
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// binding says which of a source table's columns goes to which of its target's.
type binding struct {
	// name is database.table.
	name string
	// declared is the table of the changes, and source the same with the types in which they are sent.
	declared, source *cdc.Table
	// plain is set for a target that takes only the new rows, under cdc.Policy.PlainRows.
	plain bool
	// columns has the target of each source column.
	columns []boundColumn
	// key lists the source columns that form the target's key. It is empty for an append-only target.
	key []int
	// origins are those of originColumns that an append-only target has, under the target's spelling.
	origins     []originColumn
	expressions []expression
	// deleted and unchanged are the target's spellings of deletedColumn and unchangedColumn, where they apply.
	deleted, unchanged string
}

type boundColumn struct {
	targetColumn
	// replaced is set if an expression fills the target's column of this name, or a fixed target has none. The
	// source's values are then stored nowhere, and the type only says how they are spelled.
	replaced bool
	// isInput is set if an expression reads the column, and neededInDelete if a delete must give it a value.
	isInput, neededInDelete bool
}

func (b *binding) keyed() bool { return len(b.key) > 0 }

var (
	// deletedColumn marks a row under cdc.SoftDeletes.
	deletedColumn = targetColumn{name: cdc.MetadataPrefix + "deleted", columnType: columnType{name: "BOOLEAN"}, notNull: true, defaultValue: new("0")}
	// unchangedColumn names, in a JSON array, the columns that a partial row of an append-only table does not give.
	unchangedColumn = targetColumn{name: cdc.MetadataPrefix + "unchanged", columnType: longText}
)

// originColumn is a column that tells the rows of an append-only target apart, and orders them.
type originColumn struct {
	cdc.Column
	appendText func(dst []byte, kind cdc.Kind, origin *cdc.Origin) []byte
}

func originNumber(name string, id cdc.TypeID, number func(*cdc.Origin) int64) originColumn {
	return originColumn{
		cdc.Column{Name: cdc.MetadataPrefix + name, Type: cdc.Type{ID: id}},
		func(dst []byte, _ cdc.Kind, origin *cdc.Origin) []byte {
			return strconv.AppendInt(dst, number(origin), 10)
		},
	}
}

const kindColumn = cdc.MetadataPrefix + "kind"

var originColumns = []originColumn{
	originNumber("ledger", cdc.BigInt, func(o *cdc.Origin) int64 { return o.Position.Ledger }),
	originNumber("entry", cdc.BigInt, func(o *cdc.Origin) int64 { return o.Position.Entry }),
	originNumber("index", cdc.Int, func(o *cdc.Origin) int64 { return int64(o.Position.Index) }),
	originNumber("ordinal", cdc.Int, func(o *cdc.Origin) int64 { return int64(o.Ordinal) }),
	originNumber("partition", cdc.Int, func(o *cdc.Origin) int64 { return int64(o.Partition.Number) }),
	{
		cdc.Column{Name: kindColumn, Type: cdc.Type{ID: cdc.String, Precision: 2}},
		func(dst []byte, kind cdc.Kind, _ *cdc.Origin) []byte { return append(dst, kind.String()...) },
	},
}

// newBinding checks a target's model and key against a source table. The columns are bound once the
// target has been altered to hold them.
func newBinding(database string, source *cdc.Table, described *target) (*binding, error) {
	b := &binding{name: database + "." + source.Name, declared: source, source: retyped(source, described)}
	switch {
	case described.hasPrimaryKey():
		return b, b.bindKey(described)
	case source.PlainRows && described.column(kindColumn) < 0:
		b.plain = true
		return b, nil
	case described.model == "DUP_KEYS":
		return b, b.bindOrigins(described)
	}
	return nil, b.errModel(described)
}

func (b *binding) bindColumns(described *target) (err error) {
	for _, column := range b.source.Columns {
		bound := boundColumn{targetColumn: newColumn(column, false), replaced: hasExpression(b.source, column.Name) || described.column(column.Name) < 0}
		if !bound.replaced {
			bound.targetColumn = described.columns[described.column(column.Name)]
		} else if bound.columnType.isNested() {
			bound.columnType = longText
		}
		bound.neededInDelete = bound.notNull
		b.columns = append(b.columns, bound)
	}
	if !b.keyed() {
		b.unchanged, err = b.bindOwn(described, unchangedColumn, cdc.Type{ID: cdc.String})
	} else if b.source.Deletes == cdc.SoftDeletes {
		b.deleted, err = b.bindOwn(described, deletedColumn, cdc.Type{ID: cdc.Boolean})
	}
	if err != nil {
		return err
	}
	return b.bindExpressions(described)
}

// bindOwn returns the target's spelling of a column that the sink adds, or nothing if the target lacks it.
func (b *binding) bindOwn(described *target, own targetColumn, values cdc.Type) (string, error) {
	i := described.column(own.name)
	if i < 0 {
		return "", nil
	}
	existing := described.columns[i]
	if !existing.columnType.holds(values) {
		return "", b.errOwnType(existing, values)
	}
	return existing.name, nil
}

func (b *binding) errOwnType(existing targetColumn, values cdc.Type) error {
	return fault.Setupf("column %s of StarRocks table %s is %s, which cannot hold every %s; change it to %s",
		existing.name, b.name, existing.columnType, values, typeFor(values, false))
}

func (b *binding) errModel(described *target) error {
	return fault.Setupf("StarRocks table %s has the model %s, which cannot take updates and deletes; make it a PRIMARY KEY table, "+
		"or to append each change, a DUPLICATE KEY table with a column %s VARCHAR(2), and set `primary_key: []`",
		b.name, described.model, kindColumn)
}

// bindKey takes the target's key, which must be the source's if the source has one.
func (b *binding) bindKey(described *target) error {
	var names, sourceNames []string
	for _, column := range described.columns {
		if column.isKey {
			names, b.key = append(names, column.name), append(b.key, b.source.ColumnIndex(column.name))
		}
	}
	for _, i := range b.source.Key {
		sourceNames = append(sourceNames, b.source.Columns[i].Name)
	}
	differs := !slices.Equal(slices.Sorted(slices.Values(b.key)), slices.Sorted(slices.Values(b.source.Key)))
	if len(b.key) == 0 || slices.Contains(b.key, -1) || len(b.source.Key) > 0 && differs {
		return fault.Setupf("StarRocks table %s has the key (%s), but the source has (%s); make `primary_key` and the table agree",
			b.name, strings.Join(names, ", "), strings.Join(sourceNames, ", "))
	}
	return nil
}

func (b *binding) bindOrigins(described *target) error {
	if len(b.source.Key) > 0 || described.column(kindColumn) < 0 {
		return b.errModel(described)
	}
	for _, column := range originColumns {
		i := described.column(column.Name)
		if i < 0 {
			continue
		}
		existing := described.columns[i]
		if t := existing.columnType; !t.holds(column.Type) || t.name == "JSON" || t.isText() && t.size < column.Type.Precision {
			return b.errOwnType(existing, column.Type)
		}
		column.Name = existing.name
		b.origins = append(b.origins, column)
	}
	return nil
}
