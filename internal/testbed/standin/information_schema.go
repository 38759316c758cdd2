package standin

import (
	"maps"
	"slices"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

const informationSchema = "information_schema"

// systemView builds a table of information_schema. The caller holds the lock.
func (s *Server) systemView(name string) (*relation, error) {
	switch strings.ToLower(name) {
	case "schemata":
		view := newRelation("CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME SQL_PATH")
		for _, db := range append(slices.Sorted(maps.Keys(s.databases)), informationSchema) {
			if db == informationSchema || s.isVisible(db, "") {
				view.rows = append(view.rows, storage.Row{"def", db, "utf8", "utf8_general_ci", nil})
			}
		}
		return view, nil
	case "tables":
		return s.viewOfTables("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE #TABLE_ROWS", func(database string, t *table) []storage.Row {
			return []storage.Row{{"def", database, t.Schema.Name, "BASE TABLE", "StarRocks", t.rowCount()}}
		}), nil
	case "tables_config":
		return s.viewOfTables("TABLE_SCHEMA TABLE_NAME TABLE_ENGINE TABLE_MODEL PRIMARY_KEY PARTITION_KEY "+
			"DISTRIBUTE_KEY DISTRIBUTE_TYPE #DISTRIBUTE_BUCKET SORT_KEY PROPERTIES #TABLE_ID", describeTable), nil
	case "partitions_meta":
		return s.viewOfTables("DB_NAME TABLE_NAME PARTITION_NAME #PARTITION_ID #VISIBLE_VERSION #NEXT_VERSION", describePartitions), nil
	case "columns":
		return s.viewOfTables("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME #ORDINAL_POSITION COLUMN_DEFAULT "+
			"IS_NULLABLE DATA_TYPE #CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE "+
			"#DATETIME_PRECISION CHARACTER_SET_NAME COLLATION_NAME COLUMN_TYPE COLUMN_KEY EXTRA PRIVILEGES "+
			"COLUMN_COMMENT #COLUMN_SIZE #DECIMAL_DIGITS GENERATION_EXPRESSION #SRS_ID", s.describeColumns), nil
	}
	return nil, status.NotModelled("information_schema.%s", name)
}

func (s *Server) viewOfTables(columns string, describe func(database string, t *table) []storage.Row) *relation {
	view := newRelation(columns)
	for _, database := range slices.Sorted(maps.Keys(s.databases)) {
		tables := s.databases[database].tables
		for _, name := range slices.Sorted(maps.Keys(tables)) {
			if s.grants == nil || s.isVisible(database, name) {
				view.rows = append(view.rows, describe(database, tables[name])...)
			}
		}
	}
	return view
}

var modelNames = map[storage.Model]string{
	storage.Primary: "PRIMARY_KEYS", storage.Unique: "UNIQUE_KEYS", storage.Duplicate: "DUP_KEYS",
}

func describeTable(database string, t *table) []storage.Row {
	schema := t.Schema
	var key []string
	for _, column := range schema.Columns[:schema.KeyLength] {
		key = append(key, column.Name)
	}
	sortKey, distribution := schema.OrderBy, "HASH"
	if sortKey == nil {
		sortKey = key
	}
	if schema.Model == storage.Duplicate {
		key = nil
	}
	if schema.HashBy == nil {
		distribution = "RANDOM"
	}
	return []storage.Row{{
		database, schema.Name, "OLAP", modelNames[schema.Model], backquoted(key), backquoted(schema.PartitionBy),
		backquoted(schema.HashBy), distribution, int64(schema.Buckets), backquoted(sortKey), "{}", t.id,
	}}
}

// describePartitions gives every table one partition, whose first version is 1.
func describePartitions(database string, t *table) []storage.Row {
	return []storage.Row{{database, t.Schema.Name, t.Schema.Name, t.partition, t.version(), 2 + t.committed}}
}

func backquoted(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func (s *Server) describeColumns(database string, t *table) []storage.Row {
	var rows []storage.Row
	for i, column := range t.Schema.Columns {
		var defaultValue, length, octets types.Value
		nullable, key := "NO", ""
		if i < t.Schema.KeyLength {
			key = string(t.Schema.Model[:3])
		}
		if !s.options.OldInformationSchema {
			defaultValue = declaredDefault(column)
			if column.Nullable {
				nullable = "YES"
			}
		}
		precision, scale := numericShape(column.Type)
		size := precision
		if column.Type.Kind.IsText() {
			length, octets = int64(column.Type.Length), int64(3*column.Type.Length)
			size = length
		}
		dataType, columnType := typeNames(column.Type, s.options.OldInformationSchema)
		rows = append(rows, storage.Row{
			"def", database, t.Schema.Name, column.Name, int64(i + 1), defaultValue, nullable, dataType, length, octets,
			precision, scale, nil, nil, nil, columnType, key, "", "", column.Comment, size, scale, nil, nil,
		})
	}
	return rows
}

func declaredDefault(column storage.Column) types.Value {
	switch {
	case column.DefaultNow:
		return "CURRENT_TIMESTAMP"
	case column.Default != nil:
		return *column.Default
	}
	return nil
}

// typeNames returns DATA_TYPE and COLUMN_TYPE.
func typeNames(t types.Type, old bool) (dataType, columnType string) {
	switch {
	case t.Kind == types.Boolean:
		return "tinyint", "tinyint(1)"
	case t.Kind == types.LargeInt:
		return "bigint unsigned", "bigint(20) unsigned"
	case old && (t.Kind.IsNested() || t.Kind == types.Varbinary):
		return "unknown", "unknown"
	case old:
		return t.Kind.String(), strings.ReplaceAll(t.String(), " ", "")
	}
	return t.Kind.String(), t.String()
}

var precisions = map[types.Kind]int64{
	types.TinyInt: 3, types.SmallInt: 5, types.Int: 10, types.BigInt: 19, types.LargeInt: 39, types.Float: 7, types.Double: 15,
}

// numericShape returns NUMERIC_PRECISION and NUMERIC_SCALE.
func numericShape(t types.Type) (precision, scale types.Value) {
	switch {
	case t.Kind == types.Decimal:
		return int64(t.Precision), int64(t.Scale)
	case t.Kind == types.LargeInt:
		return precisions[t.Kind], nil
	case t.Kind.IsInteger():
		return precisions[t.Kind], int64(0)
	case t.Kind.IsNumber():
		return precisions[t.Kind], precisions[t.Kind]
	case t.Kind == types.Boolean:
		return nil, int64(0)
	}
	return nil, nil
}
