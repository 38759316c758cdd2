package prune

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/shopspring/decimal"

	"sidereal/cdc"
	"sidereal/internal/lakefilter"
)

// partitionRange returns what a partition's value says of its source column.
func partitionRange(t cdc.Type, transform iceberg.Transform, stored any) lakefilter.Range {
	var r lakefilter.Range
	value := plain(stored)
	switch transform := transform.(type) {
	case iceberg.IdentityTransform:
		if text, ok := value.(string); ok && (t.ID == cdc.Numeric || t.ID == cdc.LargeInt) {
			if number, err := decimal.NewFromString(text); err == nil {
				value = number
			}
		}
		r.Lower, r.Upper = value, value
	case iceberg.TruncateTransform:
		r.Lower, r.Upper = truncatedBounds(t, int64(transform.Width), value)
	case iceberg.BucketTransform:
		r.Admits = func(candidate any) bool {
			bucket := transform.Apply(hashed(t, candidate))
			return !bucket.Valid || value == nil || plain(bucket.Val.Any()) == value
		}
	case iceberg.YearTransform, iceberg.MonthTransform, iceberg.DayTransform, iceberg.HourTransform:
		r.Lower, r.Upper = periodBounds(t, transform, value)
	default:
		// void gives NULL for every value.
		return r
	}
	r.OnlyNulls, r.NoNulls = stored == nil, stored != nil
	return r
}

// plain returns a partition's value in the form of a lakefilter.Range, or nil.
func plain(stored any) any {
	switch v := stored.(type) {
	case bool, int64, string:
		return v
	case int:
		return int64(v)
	case int32:
		return int64(v)
	case iceberg.Date:
		return int64(v)
	case iceberg.Timestamp:
		return int64(v)
	case float32:
		return float64(v)
	case float64:
		return v
	case []byte:
		return string(v)
	case iceberg.DecimalLiteral:
		return decimal.NewFromBigInt(v.Val.BigInt(), int32(-v.Scale))
	}
	return nil
}

func truncatedBounds(t cdc.Type, width int64, value any) (lower, upper any) {
	switch v := value.(type) {
	case int64:
		// Truncating the least integers wraps round to the greatest, of 32 bits if the column had no more at the time.
		if last := v + width - 1; last >= v && (v > math.MaxInt32 || last <= math.MaxInt32) {
			return v, last
		}
	case decimal.Decimal:
		return v, v.Add(decimal.New(width-1, int32(-t.Scale)))
	case string:
		for end := len(v) - 1; end >= 0; end-- {
			if v[end] < 0xff {
				return v, v[:end] + string([]byte{v[end] + 1})
			}
		}
		return v, nil
	}
	return nil, nil
}

// hashed returns a filter's literal as a bucket transform hashes the column's values, if it can.
func hashed(t cdc.Type, value any) (literal iceberg.Optional[iceberg.Literal]) {
	switch v := value.(type) {
	case int64:
		// Integers, dates and timestamps all hash as longs.
		literal.Val = iceberg.Int64Literal(v)
	case string:
		literal.Val = iceberg.BinaryLiteral(v)
	case decimal.Decimal:
		// NUMBER and LARGEINT are hashed as text, in which a number has several spellings.
		if unscaled := v.Shift(int32(t.Scale)); t.ID == cdc.Decimal && unscaled.IsInteger() && unscaled.BigInt().BitLen() <= 127 {
			literal.Val = iceberg.DecimalLiteral{Val: decimal128.FromBigInt(unscaled.BigInt()), Scale: t.Scale}
		}
	}
	literal.Valid = literal.Val != nil
	return literal
}

// periodBounds returns the first and last value of a year, month, day or hour that is counted from 1970.
func periodBounds(t cdc.Type, transform iceberg.Transform, value any) (lower, upper any) {
	const secondsPerDay, widestYears = 86_400, 200_000
	period, ok := value.(int64)
	if !ok || period != int64(int32(period)) {
		return nil, nil
	}
	start := func(n int64) time.Time {
		switch transform.(type) {
		case iceberg.YearTransform:
			return time.Date(1970+int(n), 1, 1, 0, 0, 0, 0, time.UTC)
		case iceberg.MonthTransform:
			return time.Date(1970, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC)
		case iceberg.DayTransform:
			return time.Unix(n*secondsPerDay, 0).UTC()
		}
		return time.Unix(n*3600, 0).UTC()
	}
	first, next := start(period), start(period+1)
	if period <= 0 {
		// Writers that round towards 1970 put earlier values in the period after their own.
		first = start(period - 1)
	}
	switch {
	case first.Year() < -widestYears || next.Year() > widestYears:
		return nil, nil // more microseconds than an int64 holds
	case t.ID == cdc.Date:
		return first.Unix() / secondsPerDay, next.Unix()/secondsPerDay - 1
	case t.ID == cdc.Timestamp || t.ID == cdc.TimestampLTZ:
		return first.UnixMicro(), next.UnixMicro() - 1
	}
	return nil, nil
}
