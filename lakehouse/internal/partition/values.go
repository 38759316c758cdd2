package partition

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"sidereal/lakehouse/internal/datafile"
)

// Sorter numbers the partitions of rows from 0, as they are met.
type Sorter struct {
	// Partitions are by number.
	Partitions []datafile.Partition

	layout  *Layout
	numbers map[string]int
	key     []byte
	values  []iceberg.Literal
}

// NewSorter returns a sorter for records of the fields that the layout was planned for.
func (l *Layout) NewSorter() *Sorter {
	return &Sorter{layout: l, numbers: map[string]int{}, values: make([]iceberg.Literal, len(l.Terms))}
}

// Number returns the number of a row's partition.
func (s *Sorter) Number(record arrow.RecordBatch, row int) (_ int, err error) {
	if len(s.values) == 0 && len(s.Partitions) > 0 {
		return 0, nil
	}
	s.key = s.key[:0]
	for i, term := range s.layout.Terms {
		if s.values[i], err = term.apply(record.Column(s.layout.columns[i]), row); err != nil {
			return 0, err
		}
		s.key = appendKey(s.key, s.values[i])
	}
	number, known := s.numbers[string(s.key)]
	if !known {
		partition := datafile.Partition{Spec: s.layout.Spec, Values: make(map[int]any, len(s.values))}
		for i, value := range s.values {
			partition.Values[s.layout.Spec.Field(i).FieldID] = manifestValue(value)
		}
		number, s.Partitions = len(s.Partitions), append(s.Partitions, partition)
		s.numbers[string(s.key)] = number
	}
	return number, nil
}

// FirstUnfit returns the first of the counted rows that has no partition, with its column's index and the reason.
func (l *Layout) FirstUnfit(record arrow.RecordBatch, counts func(row int) bool) (row, column int, err error) {
	for i, term := range l.Terms {
		values := record.Column(l.columns[i])
		if _, truncates := term.Transform.(iceberg.TruncateTransform); !truncates || arrow.IsBinaryLike(values.DataType().ID()) {
			continue
		}
		for row := range values.Len() {
			if _, err := term.apply(values, row); err != nil && counts(row) {
				return row, l.columns[i], err
			}
		}
	}
	return 0, 0, nil
}

// apply returns a row's partition value, which is nil for NULL.
func (t Term) apply(values arrow.Array, row int) (iceberg.Literal, error) {
	if values.IsNull(row) {
		return nil, nil
	}
	value := literal(values, row)
	result := t.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: value})
	fits := result.Valid
	// Rounding down can leave the type, and filters would then pass the row over.
	switch rounded := result.Val.(type) {
	case iceberg.Int64Literal:
		fits = rounded <= value.(iceberg.Int64Literal)
	case iceberg.DecimalLiteral:
		fits = rounded.Val.FitsInPrecision(values.DataType().(*arrow.Decimal128Type).Precision)
	}
	if !fits {
		return nil, fmt.Errorf("%s of the value lies outside the column's type; change `partition_by`, or widen the column under `types`", t)
	}
	return result.Val, nil
}

// literal may share the array's memory.
func literal(values arrow.Array, row int) iceberg.Literal {
	switch values := values.(type) {
	case *array.Boolean:
		return iceberg.BoolLiteral(values.Value(row))
	case *array.Int64:
		return iceberg.Int64Literal(values.Value(row))
	case *array.Float32:
		return iceberg.Float32Literal(values.Value(row))
	case *array.Float64:
		return iceberg.Float64Literal(values.Value(row))
	case *array.Decimal128:
		return iceberg.DecimalLiteral{Val: values.Value(row), Scale: int(values.DataType().(*arrow.Decimal128Type).Scale)}
	case *array.String:
		return iceberg.StringLiteral(values.Value(row))
	case *array.Binary:
		return iceberg.BinaryLiteral(values.Value(row))
	case *array.Date32:
		return iceberg.DateLiteral(values.Value(row))
	case *array.Timestamp:
		return iceberg.TimestampLiteral(values.Value(row))
	}
	panic(fmt.Sprintf("partition: Plan has let a column of %s pass", values.DataType()))
}

// appendKey appends bytes that differ exactly for different values of one term.
func appendKey(key []byte, value iceberg.Literal) []byte {
	word := func(w uint64) []byte { return binary.LittleEndian.AppendUint64(append(key, 1), w) }
	float := func(f float64) []byte {
		if f != f {
			f = math.NaN()
		}
		return word(math.Float64bits(f))
	}
	switch value := value.(type) {
	case iceberg.BoolLiteral:
		if value {
			return word(1)
		}
		return word(0)
	case iceberg.Int32Literal:
		return word(uint64(value))
	case iceberg.Int64Literal:
		return word(uint64(value))
	case iceberg.DateLiteral:
		return word(uint64(value))
	case iceberg.TimestampLiteral:
		return word(uint64(value))
	case iceberg.Float32Literal:
		return float(float64(value))
	case iceberg.Float64Literal:
		return float(float64(value))
	case iceberg.DecimalLiteral:
		return binary.LittleEndian.AppendUint64(word(value.Val.LowBits()), uint64(value.Val.HighBits()))
	case iceberg.StringLiteral:
		return append(word(uint64(len(value))), value...)
	case iceberg.BinaryLiteral:
		return append(word(uint64(len(value))), value...)
	}
	return append(key, 0)
}

// manifestValue returns a value in the form that datafile.Partition takes, in memory of its own.
func manifestValue(value iceberg.Literal) any {
	switch value := value.(type) {
	case nil:
		return nil
	case iceberg.StringLiteral:
		return strings.Clone(string(value))
	case iceberg.BinaryLiteral:
		return append([]byte{}, value...)
	}
	return value.Any()
}
