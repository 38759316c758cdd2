package starrocks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// binding says which of a source table's columns goes to which of its target's.
type binding struct {
	// name is database.table.
	name   string
	source *cdc.Table
	// columns has the target of each source column.
	columns []targetColumn
	// key lists the source columns that form the target's key. It is empty for an append-only target.
	key []int
	// origins are those of originColumns that an append-only target has, under the target's spelling.
	origins []originColumn
}

func (b *binding) keyed() bool { return len(b.key) > 0 }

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

// newBinding checks a target's model, key and types against a source table. The binding cannot be
// used while the target is missing columns.
func newBinding(database string, source *cdc.Table, described *target) (b *binding, missing []cdc.Column, err error) {
	b = &binding{name: database + "." + source.Name, source: source}
	switch described.model {
	case "PRIMARY_KEYS", "PRI_KEYS":
		err = b.bindKey(described)
	case "DUP_KEYS":
		err = b.bindOrigins(described)
	default:
		err = b.errModel(described)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, column := range source.Columns {
		i := described.column(column.Name)
		if i < 0 {
			missing = append(missing, column)
			continue
		}
		existing := described.columns[i]
		if !existing.columnType.holds(column.Type) {
			return nil, nil, fault.Setupf("%w, or give it a type that fits under `columns`", b.errType(existing, column.Type))
		}
		b.columns = append(b.columns, existing)
	}
	return b, missing, nil
}

func (b *binding) errType(existing targetColumn, source cdc.Type) error {
	return fmt.Errorf("column %s of StarRocks table %s is %s, which cannot hold every %s; change it to %s",
		existing.name, b.name, existing.columnType, source, typeFor(source, existing.isKey))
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
			return fault.Setup(b.errType(existing, column.Type))
		}
		column.Name = existing.name
		b.origins = append(b.origins, column)
	}
	return nil
}
