package tablets

import (
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

// stored is the content of an ordinary table.
type stored struct {
	columns storage.Columns
	// hashBy holds the positions of the distribution columns.
	hashBy  []int
	rows    []storage.Row
	buckets [][]RowID
	// distribute fills rows and buckets. It is put off until they are read, which need not be under the server's lock.
	distribute func()
}

// Stored returns the present version of a table.
func Stored(table *storage.Table, buckets int) *Snapshot {
	s := &stored{columns: table.Schema.Columns, buckets: make([][]RowID, buckets)}
	for _, name := range table.Schema.HashBy {
		s.hashBy = append(s.hashBy, s.columns.Index(name))
	}
	named := table.Copy()
	s.distribute = sync.OnceFunc(func() {
		distributed := make(storage.Row, len(s.hashBy))
		for id, name := range slices.Sorted(maps.Keys(named)) {
			row := named[name]
			for i, column := range s.hashBy {
				distributed[i] = row[column]
			}
			bucket := s.bucketOf(distributed)
			if s.hashBy == nil {
				bucket = int(crc32.ChecksumIEEE([]byte(name))) % buckets
			}
			s.rows, s.buckets[bucket] = append(s.rows, row), append(s.buckets[bucket], RowID(id))
		}
	})
	return &Snapshot{table.Schema, buckets, s}
}

// bucketOf hashes the printed values, so its buckets are not those of a real cluster.
func (s *stored) bucketOf(distributed storage.Row) int {
	var sum uint32
	for i, value := range distributed {
		if text := s.columns[s.hashBy[i]].Type.Print(value); text != nil {
			sum = crc32.Update(sum, crc32.IEEETable, []byte(*text))
		}
	}
	return int(sum) % len(s.buckets)
}

func (s *stored) slots(bucket int) int64 {
	s.distribute()
	return int64(len(s.buckets[bucket]))
}

func (s *stored) at(bucket int, slot int64) (RowID, bool) { return s.buckets[bucket][slot], true }

func (s *stored) value(row RowID, column int) types.Value { return s.rows[row][column] }

func (s *stored) appendTo(builder array.Builder, rows []RowID, column int) error {
	for _, row := range rows {
		if err := appendValue(builder, s.columns[column].Type, s.rows[row][column]); err != nil {
			return err
		}
	}
	return nil
}

func (s *stored) narrowed(*expr.Filter) content { return s }
