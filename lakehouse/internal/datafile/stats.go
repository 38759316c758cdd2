package datafile

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
)

// boundLength is the most characters or bytes of a bound, as in Iceberg's default metrics mode.
const boundLength = 16

// stats are a file's statistics by field id. iceberg-go can derive them from a footer, but it matches
// columns by dotted name and counts no NaNs.
type stats struct {
	sizes, values, nulls, nans map[int]int64
	lower, upper               map[int][]byte
	splitOffsets               []int64
}

func collectStats(file parquet.FileView, columns []*columnWriter) *stats {
	s := &stats{
		sizes: map[int]int64{}, values: map[int]int64{}, nulls: map[int]int64{}, nans: map[int]int64{},
		lower: map[int][]byte{}, upper: map[int][]byte{},
	}
	groups := file.Metadata().RowGroups
	for _, group := range groups {
		s.splitOffsets = append(s.splitOffsets, group.Columns[0].MetaData.DataPageOffset)
	}
	paths := file.Schema().Columns()
	for i, column := range columns {
		// Engines prune by no field within an array or a map.
		if column.repeated {
			continue
		}
		found, _ := file.Schema().Lookup(paths[i]...)
		field, leaf := column.Field, found.Node.Type()
		var least, greatest parquet.Value
		for _, group := range groups {
			chunk := &group.Columns[i].MetaData
			s.sizes[field.ID] += chunk.TotalCompressedSize
			s.values[field.ID] += chunk.NumValues
			s.nulls[field.ID] += chunk.Statistics.NullCount
			if chunk.Statistics.NullCount == chunk.NumValues {
				continue
			}
			low, high := leaf.Kind().Value(chunk.Statistics.MinValue), leaf.Kind().Value(chunk.Statistics.MaxValue)
			if least.IsNull() || leaf.Compare(low, least) < 0 {
				least = low
			}
			if greatest.IsNull() || leaf.Compare(high, greatest) > 0 {
				greatest = high
			}
		}
		if field.Type.ID == cdc.Float || field.Type.ID == cdc.Double {
			s.nans[field.ID] = column.nans
		}
		if !least.IsNull() && column.nans == 0 {
			s.setBounds(field, least, greatest)
		}
	}
	return s
}

// setBounds stores the bounds in Iceberg's single-value form.
func (s *stats) setBounds(field schema.Field, least, greatest parquet.Value) {
	var lower, upper []byte
	switch field.Type.ID {
	case cdc.Float:
		// Once the field is promoted to double, some readers fail on four-byte bounds.
		return
	case cdc.Double:
		// Iceberg sorts -0 before +0, and Parquet's comparison does not tell them apart.
		if least.Double() == 0 {
			least = parquet.DoubleValue(math.Copysign(0, -1))
		}
		if greatest.Double() == 0 {
			greatest = parquet.DoubleValue(0)
		}
		lower, upper = least.Bytes(), greatest.Bytes()
	case cdc.Decimal:
		lower, upper = decimalBound(least), decimalBound(greatest)
	case cdc.Numeric, cdc.LargeInt, cdc.String, cdc.JSON:
		lower, upper = textPrefix(least.ByteArray()), textCeiling(greatest.ByteArray())
	case cdc.Bytes:
		lower, upper = bytesPrefix(least.ByteArray()), bytesCeiling(greatest.ByteArray())
	default:
		lower, upper = least.Bytes(), greatest.Bytes()
	}
	s.lower[field.ID] = lower
	if upper != nil {
		s.upper[field.ID] = upper
	}
}

func (s *stats) describe(partition Partition, location string, rows, size int64) (iceberg.DataFile, error) {
	builder, err := partition.describe(iceberg.EntryContentData, location, rows, size)
	if err != nil {
		return nil, err
	}
	return builder.ColumnSizes(s.sizes).ValueCounts(s.values).NullValueCounts(s.nulls).NaNValueCounts(s.nans).
		LowerBoundValues(s.lower).UpperBoundValues(s.upper).SplitOffsets(s.splitOffsets).Build(), nil
}

// decimalBound returns the shortest big-endian two's complement of an unscaled value.
func decimalBound(value parquet.Value) []byte {
	var b []byte
	switch value.Kind() {
	case parquet.Int32:
		b = binary.BigEndian.AppendUint32(nil, value.Uint32())
	case parquet.Int64:
		b = binary.BigEndian.AppendUint64(nil, value.Uint64())
	default:
		b = value.Bytes()
	}
	for len(b) > 1 && (b[0] == 0 && b[1] < 0x80 || b[0] == 0xff && b[1] >= 0x80) {
		b = b[1:]
	}
	return b
}

func bytesPrefix(value []byte) []byte {
	return append([]byte{}, value[:min(len(value), boundLength)]...)
}

// bytesCeiling returns a short value that is not less than this one, or nil if there is none.
func bytesCeiling(value []byte) []byte {
	prefix := bytesPrefix(value)
	if len(prefix) == len(value) {
		return prefix
	}
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			prefix[i]++
			return prefix[:i+1]
		}
	}
	return nil
}

func textPrefix(value []byte) []byte {
	end := 0
	for range boundLength {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	return append([]byte{}, value[:end]...)
}

// textCeiling is bytesCeiling for valid UTF-8.
func textCeiling(value []byte) []byte {
	prefix := textPrefix(value)
	if len(prefix) == len(value) {
		return prefix
	}
	runes := bytes.Runes(prefix)
	for i := len(runes) - 1; i >= 0; i-- {
		if runes[i]++; utf8.ValidRune(runes[i]) {
			return []byte(string(runes[:i+1]))
		}
	}
	return nil
}
