package tablets

import (
	"bytes"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/shopspring/decimal"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// Encode returns some columns of rows as a whole Arrow IPC stream, whose fields have the given names.
func (s *Snapshot) Encode(rows []RowID, columns []int, names []string) ([]byte, error) {
	fields := make([]arrow.Field, len(columns))
	for i, position := range columns {
		column := s.Schema.Columns[position]
		t, err := arrowType(column.Type)
		if err != nil {
			return nil, err
		}
		fields[i] = arrow.Field{Name: names[i], Type: t, Nullable: column.Nullable}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer builder.Release()
	builder.Reserve(len(rows))
	for i, position := range columns {
		if err := s.content.appendTo(builder.Field(i), rows, position); err != nil {
			return nil, err
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()
	size := uint64(4096)
	for _, column := range batch.Columns() {
		size += column.Data().SizeInBytes()
	}
	stream := bytes.NewBuffer(make([]byte, 0, size))
	writer := ipc.NewWriter(stream, ipc.WithSchema(batch.Schema()))
	err := errors.Join(writer.Write(batch), writer.Close())
	return stream.Bytes(), err
}

var plainArrowTypes = map[types.Kind]arrow.DataType{
	types.Boolean: arrow.FixedWidthTypes.Boolean, types.TinyInt: arrow.PrimitiveTypes.Int8,
	types.SmallInt: arrow.PrimitiveTypes.Int16, types.Int: arrow.PrimitiveTypes.Int32, types.BigInt: arrow.PrimitiveTypes.Int64,
	types.Float: arrow.PrimitiveTypes.Float32, types.Double: arrow.PrimitiveTypes.Float64, types.Varbinary: arrow.BinaryTypes.Binary,
}

func arrowType(t types.Type) (arrow.DataType, error) {
	children := make([]arrow.Field, len(t.Children))
	for i, child := range t.Children {
		var err error
		if children[i].Type, err = arrowType(child); err != nil {
			return nil, err
		}
	}
	switch {
	case plainArrowTypes[t.Kind] != nil:
		return plainArrowTypes[t.Kind], nil
	case t.Kind == types.Bitmap:
		return nil, status.InvalidArgument.Errorf("Unknown logical type(25)")
	case t.Kind == types.Decimal && t.Precision > decimal128.MaxPrecision:
		return &arrow.Decimal256Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}, nil
	case t.Kind == types.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}, nil
	case t.Kind == types.Array:
		return arrow.ListOf(children[0].Type), nil
	case t.Kind == types.Map:
		return arrow.MapOf(children[0].Type, children[1].Type), nil
	case t.Kind == types.Struct:
		for i, name := range t.FieldNames {
			children[i].Name, children[i].Nullable = name, true
		}
		return arrow.StructOf(children...), nil
	}
	// Also LARGEINT, DATE, DATETIME and JSON, as they are printed, and the raw bytes of an HLL.
	return arrow.BinaryTypes.String, nil
}

func appendValue(builder array.Builder, t types.Type, value types.Value) error {
	if value == nil {
		builder.AppendNull()
		return nil
	}
	switch builder := builder.(type) {
	case *array.BooleanBuilder:
		builder.Append(value != int64(0))
	case *array.Int8Builder:
		builder.Append(int8(value.(int64)))
	case *array.Int16Builder:
		builder.Append(int16(value.(int64)))
	case *array.Int32Builder:
		builder.Append(int32(value.(int64)))
	case *array.Int64Builder:
		builder.Append(value.(int64))
	case *array.Float32Builder:
		builder.Append(float32(value.(float64)))
	case *array.Float64Builder:
		builder.Append(value.(float64))
	case *array.Decimal128Builder:
		builder.Append(decimal128.FromBigInt(value.(decimal.Decimal).Shift(int32(t.Scale)).BigInt()))
	case *array.Decimal256Builder:
		builder.Append(decimal256.FromBigInt(value.(decimal.Decimal).Shift(int32(t.Scale)).BigInt()))
	case *array.BinaryBuilder:
		builder.AppendString(value.(string))
	case *array.StringBuilder:
		text, isText := value.(string)
		if !isText {
			text = *t.Print(value)
		}
		builder.Append(text)
	default:
		return appendNested(builder, t, value.([]types.Value))
	}
	return nil
}

func appendNested(builder array.Builder, t types.Type, parts []types.Value) error {
	// The parts go to these in turn.
	var children []array.Builder
	switch builder := builder.(type) {
	case *array.ListBuilder:
		builder.Append(true)
		children = []array.Builder{builder.ValueBuilder()}
	case *array.MapBuilder:
		builder.Append(true)
		children = []array.Builder{builder.KeyBuilder(), builder.ItemBuilder()}
	case *array.StructBuilder:
		builder.Append(true)
		for i := range builder.NumField() {
			children = append(children, builder.FieldBuilder(i))
		}
	}
	for i, part := range parts {
		child := i % len(children)
		if t.Kind == types.Map && child == 0 && part == nil {
			return status.InvalidArgument.Errorf("an Arrow map cannot hold a null key")
		}
		if err := appendValue(children[child], t.Children[child], part); err != nil {
			return err
		}
	}
	return nil
}
