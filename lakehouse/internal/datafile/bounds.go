package datafile

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/lakefilter"
)

// Bound reads a bound in Iceberg's single-value form, which may date from before its field was promoted, as one of a
// lakefilter.Range. It returns nil if the bound says nothing.
func Bound(t cdc.Type, stored []byte) any {
	if stored == nil {
		return nil
	}
	switch t.ID {
	case cdc.Boolean:
		if len(stored) == 1 {
			return stored[0] != 0
		}
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time, cdc.Date:
		if len(stored) == 4 {
			return int64(int32(binary.LittleEndian.Uint32(stored)))
		}
		fallthrough
	case cdc.Timestamp, cdc.TimestampLTZ:
		if len(stored) == 8 {
			return int64(binary.LittleEndian.Uint64(stored))
		}
	case cdc.Float, cdc.Double:
		value := math.NaN()
		if len(stored) == 4 {
			value = float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))
		} else if len(stored) == 8 {
			value = math.Float64frombits(binary.LittleEndian.Uint64(stored))
		}
		if !math.IsNaN(value) {
			return value
		}
	case cdc.Decimal:
		if len(stored) > 0 {
			unscaled := new(big.Int).SetBytes(stored)
			if stored[0] >= 0x80 {
				unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
			}
			return decimal.NewFromBigInt(unscaled, int32(-t.Scale))
		}
	case cdc.String, cdc.JSON, cdc.Bytes:
		return string(stored)
	}
	// NUMBER and LARGEINT are bounded as text, in which 10 is less than 9.
	return nil
}

// Range returns what the footer says of the values of one of the fields that the file was opened with.
func (g RowGroup) Range(field int) (r lakefilter.Range) {
	place, t, footer := g.file.places[field], g.file.fields[field].Type, g.file.footer
	if place < 0 {
		return lakefilter.Range{OnlyNulls: true}
	}
	stored := g.file.columns[place]
	if t.Nested() || !stored.IsLeaf() {
		return r
	}
	chunk := footer.RowGroups[g.index].Columns[stored.ColIndex].MetaData
	if chunk.Statistics == nil {
		return r
	}
	if nulls := chunk.Statistics.NullCount; nulls != nil {
		r.NoNulls, r.OnlyNulls = *nulls == 0, *nulls == g.Rows
	}
	// Without a stated order the bounds mean nothing. The older fields Min and Max compare bytes as signed.
	if stored.ColIndex >= len(footer.ColumnOrders) || !footer.ColumnOrders[stored.ColIndex].IsSetTYPE_ORDER() || !boundsCarryOver(stored.Field.Type, t) {
		return r
	}
	lower, upper := chunk.Statistics.MinValue, chunk.Statistics.MaxValue
	if physical := arrowparquet.Type(chunk.Type); t.ID == cdc.Decimal && (physical == arrowparquet.Types.Int32 || physical == arrowparquet.Types.Int64) {
		lower, upper = slices.Clone(lower), slices.Clone(upper)
		slices.Reverse(lower)
		slices.Reverse(upper)
	}
	r.Lower, r.Upper = Bound(t, lower), Bound(t, upper)
	return r
}

// boundsCarryOver reports whether a column's bounds in a footer are in the unit and order of its field's type.
func boundsCarryOver(stored arrow.DataType, t cdc.Type) bool {
	want := t.Arrow()
	switch stored := stored.(type) {
	case *arrow.Float32Type, *arrow.Float64Type:
		// A footer does not count NaNs.
		return false
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type:
		return want.ID() == arrow.INT64
	case *arrow.Decimal128Type:
		return t.ID == cdc.Decimal && int(stored.Scale) == t.Scale
	}
	return arrow.TypeEqual(stored, want)
}
