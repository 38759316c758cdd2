package datafile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
)

const (
	// The most characters or bytes of a bound: in a manifest, as in Iceberg's default metrics mode, and in a footer.
	boundLength, footerBoundLength = 16, 64
	// keptBoundBytes is enough of a value to make either, and to tell that it is longer.
	keptBoundBytes = footerBoundLength*utf8.UTFMax + 1
)

// totals sum up some of a column's values.
type totals struct {
	// values includes the NULLs, and bytes is their size as stored.
	values, nulls, nans, bytes int64
	// least and greatest are NULL if all values are, and mean nothing if there is a NaN.
	least, greatest parquet.Value
}

func (t *totals) include(order parquet.Type, least, greatest parquet.Value) {
	if t.least.IsNull() || order.Compare(least, t.least) < 0 {
		t.least = least.Clone()
	}
	if t.greatest.IsNull() || order.Compare(greatest, t.greatest) > 0 {
		t.greatest = greatest.Clone()
	}
}

func (t *totals) merge(order parquet.Type, other *totals) {
	t.values, t.nulls, t.nans, t.bytes = t.values+other.values, t.nulls+other.nulls, t.nans+other.nans, t.bytes+other.bytes
	if !other.least.IsNull() {
		t.include(order, other.least, other.greatest)
	}
}

// bounds returns values in plain form that enclose all others, or nil where there is none. Engines differ on
// where NaN sorts, so a column that has one has no bounds.
func (t *totals) bounds(of cdc.Type, length int) (lower, upper []byte) {
	switch {
	case t.least.IsNull() || t.nans > 0:
		return nil, nil
	case t.least.Kind() != parquet.ByteArray:
		return t.least.Bytes(), t.greatest.Bytes()
	case of.ID == cdc.Bytes:
		return bytesPrefix(t.least.ByteArray(), length), bytesCeiling(t.greatest.ByteArray(), length)
	}
	return textPrefix(t.least.ByteArray(), length), textCeiling(t.greatest.ByteArray(), length)
}

// statistics are for the footer, where a bound counts only together with the other.
func (t *totals) statistics(of cdc.Type) format.Statistics {
	lower, upper := t.bounds(of, footerBoundLength)
	if upper == nil {
		lower = nil
	}
	return format.Statistics{NullCount: t.nulls, MinValue: lower, MaxValue: upper}
}

// stats are a file's statistics by field id. iceberg-go can derive them from a footer, but it matches
// columns by dotted name and counts no NaNs.
type stats struct {
	sizes, values, nulls, nans map[int]int64
	lower, upper               map[int][]byte
	splitOffsets               []int64
}

func collectStats(file *fileWriter) *stats {
	s := &stats{
		sizes: map[int]int64{}, values: map[int]int64{}, nulls: map[int]int64{}, nans: map[int]int64{},
		lower: map[int][]byte{}, upper: map[int][]byte{},
	}
	for _, group := range file.footer.RowGroups {
		s.splitOffsets = append(s.splitOffsets, group.FileOffset)
	}
	for _, column := range file.columns {
		// Engines prune by no field within an array or a map.
		if !column.repeated {
			s.add(column.Field, &column.total)
		}
	}
	return s
}

// add stores a field's totals, with the bounds in Iceberg's single-value form.
func (s *stats) add(field schema.Field, total *totals) {
	s.sizes[field.ID], s.values[field.ID], s.nulls[field.ID] = total.bytes, total.values, total.nulls
	if field.Type.ID == cdc.Float || field.Type.ID == cdc.Double {
		s.nans[field.ID] = total.nans
	}
	lower, upper := total.bounds(field.Type, boundLength)
	// Once a float is promoted to double, some readers fail on four-byte bounds.
	if lower == nil || field.Type.ID == cdc.Float {
		return
	}
	if field.Type.ID == cdc.Decimal {
		lower, upper = decimalBound(total.least), decimalBound(total.greatest)
	}
	if s.lower[field.ID] = lower; upper != nil {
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

func bytesPrefix(value []byte, length int) []byte {
	return append([]byte{}, value[:min(len(value), length)]...)
}

// bytesCeiling returns a short value that is not less than this one, or nil if there is none.
func bytesCeiling(value []byte, length int) []byte {
	prefix := bytesPrefix(value, length)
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

func textPrefix(value []byte, length int) []byte {
	end := 0
	for range length {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	return append([]byte{}, value[:end]...)
}

// textCeiling is bytesCeiling for valid UTF-8.
func textCeiling(value []byte, length int) []byte {
	prefix := textPrefix(value, length)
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
