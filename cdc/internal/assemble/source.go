package assemble

import (
	"path/filepath"
	"slices"
	"strings"

	"sidereal/cdc"
)

// Name is a table as an event names it. An event with no Table is named after its topic or file.
type Name struct{ Database, Schema, Table []byte }

type sourceKey struct {
	named cdc.SourceTable
	// topic is set where it stands in for the table's name.
	topic string
}

// Source is a source table, and what the config says about it.
type Source struct {
	cdc.Route
	key   sourceKey
	table cdc.SourceTable
	// target is what the sink had when it was first asked, which described says.
	target    *cdc.Table
	described bool
	// latest spares the look-up of a plan.
	latest *Plan
}

// Source returns the table that an event names.
func (a *Assembler) Source(m *cdc.Message, name Name) (*Source, error) {
	var topic string
	if len(name.Table) == 0 {
		topic = m.Partition.Topic
	}
	if known := a.sources[sourceKey{cdc.SourceTable{Database: string(name.Database), Schema: string(name.Schema), Name: string(name.Table)}, topic}]; known != nil {
		return known, nil
	}
	s := &Source{table: cdc.SourceTable{Database: string(name.Database), Schema: string(name.Schema), Name: string(name.Table)}}
	if s.key = (sourceKey{s.table, topic}); len(name.Table) == 0 {
		s.table = tableNamedAfter(m.Partition)
	}
	var err error
	if a.Includes != nil && !a.Includes(s.table) {
		s.Skip = true
	} else if s.Route, err = a.router(s.table); err != nil {
		return nil, Halt{err}
	}
	Remember(&a.sources, s.key, s)
	return s, nil
}

func (s *Source) is(name *Name) bool {
	named := &s.key.named
	return string(name.Table) == named.Name && string(name.Database) == named.Database && string(name.Schema) == named.Schema
}

// tableNamedAfter names a table after its file, or after its topic, whose name by Debezium's convention
// ends in database.table.
func tableNamedAfter(partition *cdc.Partition) cdc.SourceTable {
	name := filepath.Base(partition.Topic)
	if partition.File {
		return cdc.SourceTable{Name: strings.TrimSuffix(name, filepath.Ext(name))}
	}
	parts := strings.Split("."+name, ".")
	return cdc.SourceTable{Database: parts[len(parts)-2], Name: parts[len(parts)-1]}
}

// existing returns the target table, which has no columns if there is none.
func (s *Source) existing() (*cdc.Table, error) {
	if !s.described && s.Describe != nil {
		var err error
		if s.target, err = s.Describe(); err != nil {
			return nil, Halt{err}
		}
	}
	if s.described = true; s.target == nil {
		s.target = &cdc.Table{}
	}
	return s.target, nil
}

func (s *Source) keyOf(target *cdc.Table) (key []string) {
	for _, i := range target.Key {
		key = append(key, s.Renamed(target.Columns[i].Name))
	}
	return key
}

// Declared returns what the config says of a column's type, or nil.
func (s *Source) Declared(column string) *cdc.Column {
	for _, columns := range [][]cdc.Column{s.Columns, s.Types} {
		if i := slices.IndexFunc(columns, func(c cdc.Column) bool { return strings.EqualFold(c.Name, column) }); i >= 0 {
			return &columns[i]
		}
	}
	return nil
}

// Renamed returns a column's name in the target.
func (s *Source) Renamed(column string) string {
	for old, now := range s.Renames {
		if strings.EqualFold(old, column) {
			return now
		}
	}
	return column
}

// reads reports whether the config wants a column of the messages.
func (s *Source) reads(column string) bool {
	if s.Watch != nil && !s.Watch.Reads(column) {
		return false
	}
	if s.Columns != nil {
		return s.Declared(column) != nil
	}
	return s.Excludes == nil || !s.Excludes(column)
}

func (s *Source) isMetadata(column string) bool {
	return slices.ContainsFunc(s.Metadata, func(c cdc.MetadataColumn) bool { return strings.EqualFold(c.Name, column) })
}

// supplies reports whether the messages' rows are what fills a column of the target.
func (s *Source) supplies(column string) bool {
	for filled := range s.Expressions {
		if strings.EqualFold(filled, column) {
			return false
		}
	}
	return s.reads(column) && !s.isMetadata(column)
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
