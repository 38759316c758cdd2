package datafile

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
)

// leaf is a field without parts, which is one Parquet column.
type leaf struct {
	schema.Field
	// path has the index of its top-level column, and then that of each part on the way down.
	path []int
	// repeated is set within an array or a map.
	repeated bool
}

// leavesOf returns the leaves in Parquet's order.
func leavesOf(fields schema.Fields) []leaf {
	var leaves []leaf
	for i, field := range fields {
		if !field.Type.Nested() {
			leaves = append(leaves, leaf{Field: field, path: []int{i}})
		}
		for _, inner := range leavesOf(field.Parts()) {
			leaves = append(leaves, leaf{inner.Field, slices.Insert(inner.path, 0, i), inner.repeated || field.Type.ID != cdc.Row})
		}
	}
	return leaves
}

// orderedGroup keeps its fields in the table's order, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func parquetGroup(fields schema.Fields) parquet.Node {
	group := orderedGroup{Group: parquet.Group{}}
	for _, field := range fields {
		node := parquetNode(field)
		group.Group[field.Name] = node
		group.fields = append(group.fields, parquet.Group{field.Name: node}.Fields()[0])
	}
	return group
}

func parquetNode(field schema.Field) parquet.Node {
	var node parquet.Node
	switch t, parts := field.Type, field.Parts(); t.ID {
	case cdc.Boolean:
		node = parquet.Leaf(parquet.BooleanType)
	case cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.Time:
		node = parquet.Leaf(parquet.Int64Type)
	case cdc.Float:
		node = parquet.Leaf(parquet.FloatType)
	case cdc.Double:
		node = parquet.Leaf(parquet.DoubleType)
	case cdc.Decimal:
		node = parquet.Decimal(t.Scale, t.Precision, decimalStorage(t.Precision))
	case cdc.Numeric, cdc.LargeInt, cdc.String, cdc.JSON:
		node = parquet.String()
	case cdc.Bytes:
		node = parquet.Leaf(parquet.ByteArrayType)
	case cdc.Date:
		node = parquet.Date()
	case cdc.Timestamp, cdc.TimestampLTZ:
		node = parquet.TimestampAdjusted(parquet.Microsecond, t.ID == cdc.TimestampLTZ)
	case cdc.Array:
		node = parquet.List(parquetNode(parts[0]))
	case cdc.Map:
		// parquet.Map makes the key required.
		node = parquet.Map(parquetNode(parts[0]), parquetNode(parts[1]))
	case cdc.Row:
		node = parquetGroup(parts)
	}
	return parquet.FieldID(parquet.Optional(node), field.ID)
}

// decimalStorage returns the physical type that Iceberg prescribes for a precision.
func decimalStorage(precision int) parquet.Type {
	switch {
	case precision <= 9:
		return parquet.Int32Type
	case precision <= 18:
		return parquet.Int64Type
	}
	bitsWithSign := float64(precision)*math.Log2(10) + 1
	return parquet.FixedLenByteArrayType(int(math.Ceil(bitsWithSign / 8)))
}
