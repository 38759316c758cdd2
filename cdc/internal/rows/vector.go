// Package rows gathers decoded values into Arrow records. Unlike Arrow's own builders it can take
// rows back, which lets a decoder add a message's changes all or not at all.
package rows

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
)

// Vector is one growing column. The caller uses the append method that fits the column's type.
type Vector struct {
	dataType arrow.DataType
	// width is the bytes of one value, and 0 for text, bytes and nested types.
	width  int
	length int
	data   []byte
	// offsets starts with 0, then has each value's end in data or elements.
	offsets  []int32
	nulls    []int32
	elements *Vector
	// fields are those of a Row, which has neither data nor offsets.
	fields []*Vector
	// lastRows and lastBytes size the buffers for the next batch.
	lastRows, lastBytes int
}

// NewVector returns an empty column.
func NewVector(t cdc.Type) *Vector {
	v := &Vector{dataType: t.Arrow()}
	if fixed, ok := v.dataType.(arrow.FixedWidthDataType); ok {
		v.width = max(1, fixed.BitWidth()/8)
	} else if t.ID != cdc.Row {
		v.offsets = []int32{0}
	}
	switch t.ID {
	case cdc.Array:
		v.elements = NewVector(*t.Element)
	case cdc.Map:
		v.elements = &Vector{dataType: v.dataType.(*arrow.MapType).Elem(), fields: []*Vector{NewVector(*t.Key), NewVector(*t.Element)}}
	case cdc.Row:
		for _, field := range t.Fields {
			v.fields = append(v.fields, NewVector(field.Type))
		}
	}
	return v
}

// Len returns the number of values.
func (v *Vector) Len() int { return v.length }

// AppendNull appends NULL to a column of any type.
func (v *Vector) AppendNull() {
	v.nulls = append(v.nulls, int32(v.length))
	v.length++
	switch {
	case v.width > 0:
		var zero [16]byte
		v.data = append(v.data, zero[:v.width]...)
	case v.fields == nil:
		v.offsets = append(v.offsets, v.offsets[len(v.offsets)-1])
	default:
		for _, field := range v.fields {
			field.AppendNull()
		}
	}
}

// AppendBool appends a Boolean.
func (v *Vector) AppendBool(b bool) {
	var bit byte
	if b {
		bit = 1
	}
	v.data = append(v.data, bit)
	v.length++
}

// Append32 appends the bits of a Float or Date.
func (v *Vector) Append32(bits uint32) {
	v.data = binary.NativeEndian.AppendUint32(v.data, bits)
	v.length++
}

// Append64 appends the bits of an integer, Double, Time or timestamp.
func (v *Vector) Append64(bits uint64) {
	v.data = binary.NativeEndian.AppendUint64(v.data, bits)
	v.length++
}

// Append128 appends a Decimal's unscaled value.
func (v *Vector) Append128(high, low uint64) {
	v.data = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(v.data, low), high)
	v.length++
}

// AppendBytes appends a copy of text or bytes.
func (v *Vector) AppendBytes(b []byte) {
	v.data = append(v.data, b...)
	v.offsets = append(v.offsets, int32(len(v.data)))
	v.length++
}

// Field returns the column that holds one field of a Row column's values.
func (v *Vector) Field(i int) *Vector { return v.fields[i] }

// EndRow appends a Row of the values added to its fields since the last. The other fields are NULL.
func (v *Vector) EndRow() {
	v.length++
	for _, field := range v.fields {
		if field.length < v.length {
			field.AppendNull()
		}
	}
}

// Elements returns the column that holds an Array column's elements. For a Map they are Rows of key and value.
func (v *Vector) Elements() *Vector { return v.elements }

// EndList appends an Array or Map of the elements added since the last value.
func (v *Vector) EndList() {
	v.offsets = append(v.offsets, int32(v.elements.length))
	v.length++
}

// bytesAt returns a value that is not nested.
func (v *Vector) bytesAt(row int) []byte {
	if v.width > 0 {
		return v.data[row*v.width:][:v.width]
	}
	return v.data[v.offsets[row]:v.offsets[row+1]]
}

func (v *Vector) lastIsNull() bool {
	return len(v.nulls) > 0 && int(v.nulls[len(v.nulls)-1]) == v.length-1
}

func (v *Vector) truncate(length int) {
	v.length = length
	for len(v.nulls) > 0 && int(v.nulls[len(v.nulls)-1]) >= length {
		v.nulls = v.nulls[:len(v.nulls)-1]
	}
	if v.width > 0 {
		v.data = v.data[:length*v.width]
		return
	}
	if v.fields != nil {
		for _, field := range v.fields {
			field.truncate(length)
		}
		return
	}
	v.offsets = v.offsets[:length+1]
	if end := int(v.offsets[length]); v.elements != nil {
		v.elements.truncate(end)
	} else {
		v.data = v.data[:end]
	}
}

// Size returns the bytes that the values take.
func (v *Vector) Size() int {
	size := v.ownSize()
	if v.elements != nil {
		size += v.elements.Size()
	}
	for _, field := range v.fields {
		size += field.Size()
	}
	return size
}

// ownSize leaves out elements and fields.
func (v *Vector) ownSize() int { return len(v.data) + 4*(len(v.offsets)+len(v.nulls)) }

// withSlack leaves room for a batch a little larger than the last.
func withSlack(n int) int { return n + n/16 }

// reserve allocates once what append would otherwise copy many times over.
func (v *Vector) reserve() {
	v.data = slices.Grow(v.data, withSlack(v.lastBytes))
	if v.offsets != nil {
		v.offsets = slices.Grow(v.offsets, withSlack(v.lastRows))
	}
}

// Finish hands the buffers to an Arrow array, and leaves the column empty.
func (v *Vector) Finish() arrow.Array {
	defer v.release()
	return v.view()
}

func (v *Vector) release() {
	v.lastRows, v.lastBytes = v.length, len(v.data)
	v.length, v.data, v.nulls = 0, nil, v.nulls[:0]
	if v.offsets != nil {
		v.offsets = []int32{0}
	}
	if v.elements != nil {
		v.elements.release()
	}
	for _, field := range v.fields {
		field.release()
	}
}

// view returns an array that shares the column's buffers.
func (v *Vector) view() arrow.Array { return array.MakeFromData(v.arrayData()) }

func (v *Vector) arrayData() arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if len(v.nulls) > 0 {
		valid := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(v.length))))
		for _, row := range v.nulls {
			bitutil.ClearBit(valid, int(row))
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if v.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.offsets)))
	}
	var children []arrow.ArrayData
	switch {
	case v.elements != nil:
		children = []arrow.ArrayData{v.elements.arrayData()}
	case v.fields != nil:
		for _, field := range v.fields {
			children = append(children, field.arrayData())
		}
	case v.dataType.ID() == arrow.BOOL:
		buffers = append(buffers, memory.NewBufferBytes(packBits(v.data)))
	default:
		buffers = append(buffers, memory.NewBufferBytes(v.data))
	}
	return array.NewData(v.dataType, v.length, buffers, children, len(v.nulls), 0)
}

// appendFrom appends one row of an array of the column's own type.
func (v *Vector) appendFrom(values arrow.Array, row int) {
	if values.IsNull(row) {
		v.AppendNull()
		return
	}
	switch values := values.(type) {
	case *array.Boolean:
		v.AppendBool(values.Value(row))
	case *array.String:
		v.AppendBytes([]byte(values.Value(row)))
	case *array.Binary:
		v.AppendBytes(values.Value(row))
	case array.ListLike:
		for i, end := values.ValueOffsets(row); i < end; i++ {
			v.elements.appendFrom(values.ListValues(), int(i))
		}
		v.EndList()
	case *array.Struct:
		for i, field := range v.fields {
			field.appendFrom(values.Field(i), row)
		}
		v.EndRow()
	default:
		start := (values.Data().Offset() + row) * v.width
		v.data = append(v.data, values.Data().Buffers()[1].Bytes()[start:start+v.width]...)
		v.length++
	}
}

func packBits(bits []byte) []byte {
	packed := make([]byte, bitutil.BytesForBits(int64(len(bits))))
	for i, bit := range bits {
		packed[i/8] |= bit << (i % 8)
	}
	return packed
}
