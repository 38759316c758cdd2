package lakehouse_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

// BenchmarkScanFiles reads 12 columns: an id, 5 integers, 2 decimals and 4 strings, of which half have 20 values and half a million.
func BenchmarkScanFiles(b *testing.B) {
	shape := laketest.Shape(b, "id BIGINT, a INT, b INT, c INT, d INT, e INT, f DECIMAL(12,2), g DECIMAL(12,2), h STRING, i STRING, j STRING, k STRING")
	random, builder := rand.New(rand.NewPCG(1, 2)), array.NewRecordBuilder(memory.DefaultAllocator, shape.ArrowSchema())
	rowsFrom := func(first, count int64) arrow.RecordBatch {
		for id := first; id < first+count; id++ {
			builder.Field(0).(*array.Int64Builder).Append(id)
			for i, field := range builder.Fields()[1:] {
				switch n := random.Int64N([]int64{20, 1_000_000}[i%2]); field := field.(type) {
				case *array.Int64Builder:
					field.Append(n)
				case *array.Decimal128Builder:
					field.Append(decimal128.FromI64(n))
				case *array.StringBuilder:
					field.Append(fmt.Sprint("item ", n))
				}
			}
		}
		return builder.NewRecordBatch()
	}
	for _, size := range []struct{ files, rows int64 }{{8, 125_000}, {100, 100}} {
		b.Run(fmt.Sprintf("%dx%d", size.files, size.rows), func(b *testing.B) {
			table := create(b, laketest.Open(b, lakehouse.Config{URL: b.TempDir()}), shape)
			for file := range size.files {
				var err error
				table, err = table.Commit(b.Context(), appendOf(shape, rowsFrom(file*size.rows, size.rows)))
				laketest.Must(b, err)
			}
			b.ReportAllocs()
			before := processorTime(b)
			for b.Loop() {
				_, records, err := table.Scan(b.Context(), lakehouse.ScanOptions{})
				laketest.Must(b, err)
				for _, err := range records {
					laketest.Must(b, err)
				}
			}
			b.ReportMetric(float64(int64(b.N)*size.files*size.rows)/(processorTime(b)-before).Seconds(), "rows/cpu-s")
		})
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	laketest.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
