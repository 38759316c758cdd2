package expr

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
)

// follow returns a column, or a field within it, and the rows where that or a ROW round it is NULL.
func follow(record arrow.RecordBatch, path []int) (column arrow.Array, null []bool) {
	column = record.Column(path[0])
	null = nullsOf(column)
	for _, field := range path[1:] {
		column = column.(*array.Struct).Field(field)
		null = absent(column.Len(), null, vector{null: nullsOf(column), mask: everyRow})
	}
	return column, null
}

func nullsOf(column arrow.Array) []bool {
	if column.NullN() == 0 {
		return nil
	}
	bitmap, offset := column.NullBitmapBytes(), column.Data().Offset()
	return generate(column.Len(), func(row int) bool { return bitutil.BitIsNotSet(bitmap, offset+row) })
}

func generate[T any](rows int, value func(row int) T) []T {
	values := make([]T, rows)
	for row := range values {
		values[row] = value(row)
	}
	return values
}

func fromArrow(column arrow.Array) vector { return withNulls(column, nullsOf(column)) }

// withNulls shares the column's memory where it can.
func withNulls(column arrow.Array, null []bool) vector {
	v, rows := vector{null: null, mask: everyRow}, column.Len()
	switch column := column.(type) {
	case *array.Boolean:
		v.values = generate(rows, column.Value)
	case *array.Int64:
		v.values = column.Values()
	case *array.Timestamp:
		v.values = unsafe.Slice((*int64)(unsafe.SliceData(column.Values())), rows)
	case *array.Date32:
		v.values = generate(rows, func(row int) int64 { return int64(column.Value(row)) })
	case *array.Float32:
		v.values = generate(rows, func(row int) float64 { return float64(column.Value(row)) })
	case *array.Float64:
		v.values = column.Values()
	case *array.Decimal128:
		v.values = column.Values()
	case *array.String:
		if v.values = []string(nil); rows > 0 {
			v.values = cutText(column.ValueBytes(), column.ValueOffsets())
		}
	case *array.Binary:
		v.values = generate(rows, column.ValueString)
	case *array.Struct:
		fields := generate(column.NumField(), func(i int) vector { return fromArrow(column.Field(i)) })
		v.values = generate(rows, func(row int) list { return generate(len(fields), func(i int) any { return fields[i].at(row) }) })
	case *array.Map:
		v.values = readLists(column, column.Keys(), column.Items())
	case *array.List:
		v.values = readLists(column, column.ListValues())
	}
	return v
}

func cutText(data []byte, offsets []int32) []string {
	text, first := unsafe.String(unsafe.SliceData(data), len(data)), offsets[0]
	return generate(len(offsets)-1, func(row int) string { return text[offsets[row]-first : offsets[row+1]-first] })
}

// readLists gives each row the values of its entries' parts in turn.
func readLists(column array.ListLike, parts ...arrow.Array) []list {
	if column.Len() == 0 {
		return nil
	}
	first, _ := column.ValueOffsets(0)
	_, last := column.ValueOffsets(column.Len() - 1)
	width := int64(len(parts))
	all := make(list, (last-first)*width)
	for i, part := range parts {
		values := fromArrow(array.NewSlice(part, first, last))
		for entry := range int(last - first) {
			all[entry*len(parts)+i] = values.at(entry)
		}
	}
	return generate(column.Len(), func(row int) list {
		start, end := column.ValueOffsets(row)
		return all[(start-first)*width : (end-first)*width : (end-first)*width]
	})
}

func toArrow(t cdc.Type, v vector, rows int) arrow.Array {
	return array.MakeFromData(arrowData(t, v, rows))
}

func arrowData(t cdc.Type, v vector, rows int) arrow.ArrayData {
	if v.mask == 0 {
		constant := v
		v = newVector(t, rows)
		v.take(constant, nil)
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if v.null != nil {
		buffers[0] = packBits(v.null, false)
		nulls = rows - bitutil.CountSetBits(buffers[0].Bytes(), 0, rows)
	}
	var children []arrow.ArrayData
	switch values := v.values.(type) {
	case []bool:
		buffers = append(buffers, packBits(values, true))
	case []int64:
		if t.ID == cdc.Date {
			buffers = append(buffers, bufferOf(generate(rows, func(row int) int32 { return int32(values[row]) })))
		} else {
			buffers = append(buffers, bufferOf(values))
		}
	case []float64:
		if t.ID == cdc.Float {
			buffers = append(buffers, bufferOf(generate(rows, func(row int) float32 { return float32(values[row]) })))
		} else {
			buffers = append(buffers, bufferOf(values))
		}
	case []decimal128.Num:
		buffers = append(buffers, bufferOf(values))
	case []string:
		offsets := offsetsOf(v, rows, func(row int) int { return len(values[row]) })
		data := make([]byte, offsets[rows])
		for row, value := range values {
			copy(data[offsets[row]:offsets[row+1]], value)
		}
		buffers = append(buffers, bufferOf(offsets), memory.NewBufferBytes(data))
	case []list:
		parts := partsOf(t)
		if children = childData(parts, v, t.ID == cdc.Row); t.ID != cdc.Row {
			buffers = append(buffers, bufferOf(offsetsOf(v, rows, func(row int) int { return len(values[row]) / len(parts) })))
		}
		if entries, is := t.Arrow().(*arrow.MapType); is {
			children = []arrow.ArrayData{array.NewData(entries.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)}
		}
	}
	return array.NewData(t.Arrow(), rows, buffers, children, nulls, 0)
}

// childData deals the values of lists out to their parts. With padded set, a NULL list gives each part a NULL.
func childData(parts []cdc.Type, v vector, padded bool) []arrow.ArrayData {
	columns, nulls := make([]list, len(parts)), make(list, len(parts))
	for row, values := range valuesOf[list](v) {
		if v.isNull(row) {
			if values = nulls; !padded {
				continue
			}
		}
		for i, value := range values {
			columns[i%len(parts)] = append(columns[i%len(parts)], value)
		}
	}
	return generate(len(parts), func(i int) arrow.ArrayData {
		return arrowData(parts[i], vectorOf(parts[i], columns[i]), len(columns[i]))
	})
}

func offsetsOf(v vector, rows int, size func(row int) int) []int32 {
	offsets := make([]int32, rows+1)
	for row := range rows {
		if offsets[row+1] = offsets[row]; !marked(v.null, row) {
			offsets[row+1] += int32(size(row))
		}
	}
	return offsets
}

func bufferOf[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

// packBits sets the bit of each row whose mark is as wanted.
func packBits(marks []bool, wanted bool) *memory.Buffer {
	bitmap := make([]byte, (len(marks)+7)/8)
	for row, mark := range marks {
		var bit byte
		if mark == wanted {
			bit = 1
		}
		bitmap[row>>3] |= bit << (row & 7)
	}
	return memory.NewBufferBytes(bitmap)
}
