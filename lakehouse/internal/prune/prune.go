// Package prune tells from statistics and partition values which files and row groups hold no row that a filter matches.
// Whatever is missing, or is not understood, prunes nothing.
package prune

import (
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/internal/lakefilter"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
)

// Pruner judges the files of one table for one filter. It is safe for concurrent use.
type Pruner struct {
	filter *lakefilter.Filter
	fields schema.Fields
	specs  map[int32]iceberg.PartitionSpec
}

// New takes the fields of the filter's columns. A nil filter matches everything.
func New(metadata table.Metadata, filter *lakefilter.Filter, fields schema.Fields) *Pruner {
	p := &Pruner{filter, fields, map[int32]iceberg.PartitionSpec{}}
	for _, spec := range metadata.PartitionSpecs() {
		p.specs[int32(spec.ID())] = spec
	}
	return p
}

// NeedsFile is false only for a data file without a matching row, and for a delete file whose partition has none.
func (p *Pruner) NeedsFile(file iceberg.DataFile) bool {
	if p.filter == nil {
		return true
	}
	known := make([][]lakefilter.Range, len(p.fields))
	spec, values := p.specs[file.SpecID()], file.Partition()
	for _, part := range spec.Fields() {
		value, present := values[part.FieldID]
		for i, field := range p.fields {
			if present && part.SourceID() == field.ID {
				known[i] = append(known[i], partitionRange(field.Type, part.Transform, value))
			}
		}
	}
	if file.ContentType() == iceberg.EntryContentData {
		statistics := statisticsOf(file)
		for i, field := range p.fields {
			known[i] = append(known[i], statistics.rangeOf(field))
		}
	}
	return p.filter.MayMatch(known)
}

// NeedsGroup is false only for a row group without a matching row. Its file was opened with the filter's fields first.
func (p *Pruner) NeedsGroup(group datafile.RowGroup) bool {
	if p.filter == nil {
		return true
	}
	known := make([][]lakefilter.Range, len(p.fields))
	for i := range p.fields {
		known[i] = []lakefilter.Range{group.Range(i)}
	}
	return p.filter.MayMatch(known)
}
