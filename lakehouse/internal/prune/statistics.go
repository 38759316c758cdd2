package prune

import (
	"github.com/apache/iceberg-go"

	"sidereal/cdc"
	"sidereal/internal/lakefilter"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/schema"
)

// statistics are what a manifest says of a data file's columns, by field id.
type statistics struct {
	rows         int64
	nulls, nans  map[int]int64
	lower, upper map[int][]byte
}

func statisticsOf(file iceberg.DataFile) statistics {
	return statistics{file.Count(), file.NullValueCounts(), file.NaNValueCounts(), file.LowerBoundValues(), file.UpperBoundValues()}
}

// rangeOf knows nothing of a field without statistics: the file may lack it, or its writer may have kept none.
func (s statistics) rangeOf(field schema.Field) (r lakefilter.Range) {
	if field.Type.Nested() {
		return r
	}
	if nulls, counted := s.nulls[field.ID]; counted {
		r.NoNulls, r.OnlyNulls = nulls == 0, nulls == s.rows
	}
	// Bounds leave NaN out, and some writers get both wrong once they have met one.
	if nans, counted := s.nans[field.ID]; (field.Type.ID == cdc.Float || field.Type.ID == cdc.Double) && (!counted || nans > 0) {
		return r
	}
	r.Lower, r.Upper = datafile.Bound(field.Type, s.lower[field.ID]), datafile.Bound(field.Type, s.upper[field.ID])
	return r
}
