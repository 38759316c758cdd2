// Package storage holds a table: the rules of its schema, its rows, and how a committed write changes them.
package storage

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// Model says what a table does with rows that have the same key.
type Model string

// The table models, named as in DDL.
const (
	Primary   Model = "PRIMARY"
	Unique    Model = "UNIQUE"
	Duplicate Model = "DUPLICATE"
)

// Column is a column of a table or of a result.
type Column struct {
	Name     string
	Type     types.Type
	Nullable bool
	// Default is the declared constant; DefaultNow stands for CURRENT_TIMESTAMP.
	Default    *string
	DefaultNow bool
	Comment    string
	// ID is the name with which a table's column was made. It outlasts a renaming.
	ID string
}

// HasDefault reports whether a load may leave the column out.
func (c Column) HasDefault() bool { return c.Nullable || c.Default != nil || c.DefaultNow }

// Fill is the value of the column in a new row that gives none.
func (c Column) Fill() types.Value {
	switch {
	case c.Default != nil:
		value, _ := c.Type.ReadText(*c.Default)
		return value
	case c.DefaultNow:
		return time.Now().UTC().Truncate(time.Second)
	case c.Nullable:
		return nil
	}
	return c.Type.Zero()
}

// Columns is a list of columns, whose names ignore case.
type Columns []Column

// Index returns the position of a column, or -1.
func (c Columns) Index(name string) int {
	return slices.IndexFunc(c, func(column Column) bool { return strings.EqualFold(column.Name, name) })
}

func (c Columns) indexOfID(id string) int {
	return slices.IndexFunc(c, func(column Column) bool { return strings.EqualFold(column.ID, id) })
}

// Schema describes a table. It never changes: ALTER makes a new one.
type Schema struct {
	Name    string
	Model   Model
	Columns Columns
	// KeyLength counts the leading columns that form the key.
	KeyLength                    int
	PartitionBy, HashBy, OrderBy []string
	// Buckets and Replicas are zero unless they were declared.
	Buckets, Replicas int
	// partitionBound, unless nil, is the least value of the partition column that has no partition.
	partitionBound types.Value
	// SharedData selects the rules of a shared-data cluster.
	SharedData bool
}

// IsKey reports whether the named column is part of the key.
func (s *Schema) IsKey(name string) bool { return s.Columns[:s.KeyLength].Index(name) >= 0 }

var tableProperties = []string{
	"replication_num", "replicated_storage", "fast_schema_evolution", "enable_persistent_index",
	"persistent_index_type", "compression", "in_memory", "storage_format", "storage_medium", "storage_volume",
	"write_quorum", "bloom_filter_columns", "colocate_with", "bucket_size", "datacache.enable",
}

// NewSchema checks a CREATE TABLE.
func NewSchema(create sqlparse.CreateTable, sharedData bool) (*Schema, error) {
	s := &Schema{
		Name: create.Name.Table, Model: Model(create.Model), KeyLength: len(create.Key), SharedData: sharedData,
		PartitionBy: create.PartitionBy, HashBy: create.HashBy, OrderBy: create.OrderBy, Buckets: create.Buckets,
	}
	if !validName(s.Name, "\x00") {
		return nil, status.Refuse("Incorrect table name '%s'", s.Name)
	}
	for i, def := range create.Columns {
		if s.Model == Primary && i < s.KeyLength && !def.Null {
			def.NotNull = true
		}
		if s.Columns.Index(def.Name) >= 0 {
			return nil, status.Refuse("Duplicate column name '%s'", def.Name)
		}
		column, err := s.newColumn(def)
		if err != nil {
			return nil, err
		}
		s.Columns = append(s.Columns, column)
	}
	for name := range create.Properties {
		if !slices.Contains(tableProperties, name) {
			return nil, status.Refuse("Unknown properties: {%s=%s}", name, create.Properties[name])
		}
	}
	if text, given := create.Properties["replication_num"]; given {
		if s.Replicas, _ = strconv.Atoi(text); s.Replicas < 1 {
			return nil, status.Refuse("Replication num should larger than 0")
		}
	}
	if err := s.checkKey(create.Key); err != nil {
		return nil, err
	}
	if err := s.checkLayout(); err != nil || create.PartitionBound == nil {
		return s, err
	}
	var valid bool
	if s.partitionBound, valid = s.Columns[s.Columns.Index(s.PartitionBy[0])].Type.ReadText(*create.PartitionBound); !valid {
		return nil, status.Refuse("Invalid range value format: %s", *create.PartitionBound)
	}
	return s, nil
}

// HasPartitionFor reports whether a row of the given columns falls into a partition.
func (s *Schema) HasPartitionFor(columns Columns, row Row) bool {
	return s.partitionBound == nil || types.Compare(row[columns.Index(s.PartitionBy[0])], s.partitionBound) < 0
}

func validName(name, forbidden string) bool {
	return name != "" && utf8.RuneCountInString(name) <= 1024 && !strings.ContainsAny(name, forbidden)
}

func (s *Schema) newColumn(def sqlparse.ColumnDef) (Column, error) {
	column := Column{def.Name, def.Type, !def.NotNull, def.Default, def.DefaultNow, def.Comment, def.Name}
	forbidden := "\x00=<>!*"
	if s.SharedData {
		forbidden = "\x00"
	}
	kind := def.Type.Kind
	switch {
	case !validName(def.Name, forbidden), strings.HasPrefix(def.Name, "__starrocks_shadow_"):
		return column, status.Refuse("Incorrect column name '%s'", def.Name)
	case strings.EqualFold(def.Name, "__op"), strings.EqualFold(def.Name, "__row"):
		return column, status.Refuse("Column name [%s] is a system reserved name. Please choose a different one.", def.Name)
	case kind.IsSketch() && s.Model == Duplicate:
		return column, status.Refuse("No aggregate function specified for '%s'", def.Name)
	case def.DefaultNow && kind != types.Datetime,
		def.Default != nil && (!kind.IsOrdered() || kind == types.Varbinary || column.Fill() == nil):
		return column, status.Refuse("Invalid default value for '%s'", def.Name)
	}
	return column, nil
}

func (s *Schema) checkKey(key []string) error {
	for i, name := range key {
		position := s.Columns.Index(name)
		if position < 0 {
			return status.Refuse("Key column(%s) doesn't exist.", name)
		}
		if position != i {
			return status.Refuse("Key columns should be a ordered prefix of the schema.")
		}
		column := s.Columns[i]
		switch kind := column.Type.Kind; {
		case s.Model == Primary && column.Nullable:
			return status.Refuse("primary key column should not be nullable: %s", name)
		case s.Model == Primary && kind != types.Varchar && kind.Width() == 0:
			return status.Refuse("primary key column[%s] type not supported: %s", name, column.Type)
		case !kind.IsOrdered(), kind == types.Float, kind == types.Double:
			return status.Refuse("Invalid data type of key column '%s': '%s'", name, column.Type)
		}
	}
	return nil
}

func (s *Schema) checkLayout() error {
	if s.Model != Duplicate && s.HashBy == nil {
		return status.Refuse("%s KEY must use hash distribution", s.Model)
	}
	for _, clause := range []struct {
		role    string
		names   []string
		keyOnly bool
	}{
		{"Distribution", s.HashBy, s.Model != Duplicate},
		{"Partition", s.PartitionBy, s.Model != Duplicate},
		{"Sort", s.OrderBy, s.Model == Unique},
	} {
		for _, name := range clause.names {
			switch position := s.Columns.Index(name); {
			case position < 0:
				return status.Refuse("%s column[%s] doesn't exist.", clause.role, name)
			case clause.keyOnly && position >= s.KeyLength:
				return status.Refuse("%s column[%s] is not key column", clause.role, name)
			case !s.Columns[position].Type.Kind.IsOrdered():
				return status.Refuse("%s column[%s] type not supported", clause.role, name)
			}
		}
	}
	return nil
}
