package prune

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"sidereal/internal/flinksql"
	"sidereal/internal/lakefilter"
)

// Statistics prune most of these files too, so a scan would not show that a partition's value has stopped doing so.
func TestPartitionValueAlonePrunes(t *testing.T) {
	for _, c := range []struct {
		column, transform string
		value             any
		kept, pruned      []string
	}{
		{"INT", "identity", int32(7), []string{"c = 7", "c > 6.5"}, []string{"c <> 7", "c IS NULL", "c > 7"}},
		{"INT", "identity", nil, []string{"c IS NULL"}, []string{"c = 7", "NOT c = 7", "c IS NOT NULL"}},
		{"NUMBER", "identity", "10", []string{"c = 10.0", "c > 9"}, []string{"c < 9"}},
		{"DOUBLE", "identity", math.NaN(), []string{"c = 'NaN'", "c > 1"}, []string{"c < 1"}},
		{"INT", "void", nil, []string{"c = 7", "c IS NULL"}, nil},
		// The specification's own example: 34 hashes to 2017239379.
		{"BIGINT", "bucket[100]", int32(79), []string{"c = 34", "c <> 34", "c > 35"}, []string{"c = 35", "c IN (1, 2)"}},
		{"BIGINT", "truncate[10]", int64(-10), []string{"c = -10", "c = -1"}, []string{"c < -10", "c >= 0"}},
		{"BIGINT", "truncate[10]", int64(math.MaxInt64 - 1), []string{"c = -9223372036854775808"}, nil},
		{"BIGINT", "truncate[10]", int64(math.MaxInt32 - 1), []string{"c = -2147483648"}, nil},
		{"DECIMAL(9,2)", "truncate[50]", iceberg.DecimalLiteral{Val: decimal128.FromI64(1050), Scale: 2}, []string{"c = 10.99"}, []string{"c >= 11", "c < 10.5"}},
		{"STRING", "truncate[2]", "ab", []string{"c = 'ab'", "c = 'ab😀'"}, []string{"c < 'ab'", "c = 'ad'"}},
		{"DATE", "month", int32(649), []string{"c = '2024-02-01'", "c = '2024-02-29'"}, []string{"c < '2024-02-01'", "c >= '2024-03-01'"}},
		{"TIMESTAMP(6)", "year", int32(54), []string{"c = '2024-12-31 23:59:59.999999'"}, []string{"c < '2024-01-01'", "c >= '2025-01-01'"}},
		{"TIMESTAMP(6)", "day", iceberg.Date(1), []string{"c = '1970-01-02'"}, []string{"c < '1970-01-02'", "c >= '1970-01-03'"}},
		{"TIMESTAMP_LTZ(6)", "hour", int32(0), []string{"c = '1969-12-31 23:30:00'"}, []string{"c >= '1970-01-01 01:00:00'"}},
	} {
		columns, err := flinksql.ParseColumns("c " + c.column)
		if err != nil {
			t.Fatal(err)
		}
		transform, err := iceberg.ParseTransform(c.transform)
		if err != nil {
			t.Fatal(err)
		}
		known := [][]lakefilter.Range{{partitionRange(columns[0].Type, transform, c.value)}}
		for want, texts := range map[bool][]string{true: c.kept, false: c.pruned} {
			for _, text := range texts {
				if filter, err := lakefilter.Compile(text, columns); err != nil || filter.MayMatch(known) != want {
					t.Errorf("%s of %s is %v: that %s may match is not %t (%v)", c.transform, c.column, c.value, text, want, err)
				}
			}
		}
	}
}
