package datafile

import (
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Partition is what all rows of a file share. The zero Partition is that of a table that never had any.
type Partition struct {
	Spec iceberg.PartitionSpec
	// Values are by the id of the partition field, in the Go types in which iceberg-go reads them from a manifest.
	Values map[int]any
}

// PartitionOf returns the partition of one of a table's files.
func PartitionOf(metadata table.Metadata, file iceberg.DataFile) (Partition, error) {
	spec := metadata.PartitionSpecByID(int(file.SpecID()))
	if spec == nil {
		return Partition{}, fmt.Errorf("file %s has the partition spec %d, which its table lacks", file.FilePath(), file.SpecID())
	}
	return Partition{*spec, file.Partition()}, nil
}

// Key is equal exactly for equal partitions of one table.
func (p Partition) Key() string {
	key := fmt.Append(nil, p.Spec.ID())
	for _, field := range p.Spec.Fields() {
		switch value := p.Values[field.FieldID].(type) {
		case nil:
			key = append(key, " null"...)
		case float32: // as it reads once its column is promoted
			key = fmt.Appendf(key, " %q", fmt.Sprint(float64(value)))
		default:
			key = fmt.Appendf(key, " %q", fmt.Sprint(value))
		}
	}
	return string(key)
}

func (p Partition) describe(content iceberg.ManifestEntryContent, location string, rows, size int64) (*iceberg.DataFileBuilder, error) {
	return iceberg.NewDataFileBuilder(p.Spec, content, location, iceberg.ParquetFile, p.Values, nil, nil, rows, size)
}
