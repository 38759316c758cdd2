package datafile

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const (
	// rowsPerStep keeps the values on their way into a page in the processor's cache.
	rowsPerStep = 4096
	// cellBytes is what a value or NULL counts for in the size of a page or row group, beside any bytes of its own.
	cellBytes = 8
)

var allDefined = bytes.Repeat([]byte{1}, rowsPerStep)

// cells are what some rows have of one leaf: levels for each value or NULL, and the values' places in the leaf's array.
type cells struct {
	repetitions, definitions []byte
	places                   []int32
}

// write adds the top-level column that the leaf is part of. It returns the size of the cells before encoding.
func (w *columnWriter) write(column arrow.Array) (size int, err error) {
	c := &w.scratch.cells
	values, emit := c.emitter(column, w.path[1:], 0)
	for from, to := 0, 0; from < column.Len(); from = to {
		most := pageBytes
		if w.chunk.isPlain {
			most = plainStepBytes
		}
		to = min(from+rowsPerStep, column.Len())
		for to-from > 1 && leafSize(column, w.path[1:], from, to) > most {
			to = (from + to) / 2
		}
		*c = cells{c.repetitions[:0], c.definitions[:0], c.places[:0]}
		switch {
		case column.NullN() == column.Len():
			c.repetitions, c.definitions = append(c.repetitions, make([]byte, to-from)...), append(c.definitions, make([]byte, to-from)...)
		case len(w.path) == 1:
			c.takeFlat(column, from, to)
		default:
			for row := from; row < to; row++ {
				emit(row, 0, 0)
			}
		}
		size += max(leafSize(column, w.path[1:], from, to), cellBytes*len(c.definitions))
		if err := w.add(c, values); err != nil {
			return 0, err
		}
	}
	return size, nil
}

// takeFlat is the emitter's work for a column without parts, which has no repetition levels.
func (c *cells) takeFlat(column arrow.Array, from, to int) {
	definitions, places := append(c.definitions, allDefined[:to-from]...), slices.Grow(c.places, to-from)[:to-from]
	if column.NullN() == 0 {
		for i := range places {
			places[i] = int32(from + i)
		}
	} else {
		valid, offset, count := column.NullBitmapBytes(), column.Data().Offset()+from, 0
		for i := range definitions {
			at := uint(offset + i)
			definitions[i], places[count] = valid[at/8]>>(at%8)&1, int32(from+i)
			count += int(definitions[i])
		}
		places = places[:count]
	}
	c.definitions, c.places = definitions, places
}

// emitter adds the cells of one row of an array. The levels are those of its parent.
type emitter func(row int, repetition, definition byte)

func (c *cells) addLevels(repetition, definition byte) {
	c.repetitions, c.definitions = append(c.repetitions, repetition), append(c.definitions, definition)
}

func (c *cells) addValue(place int, repetition, definition byte) {
	c.addLevels(repetition, definition)
	c.places = append(c.places, int32(place))
}

// emitter follows the path down to the leaf, whose array it also returns. Whatever is not NULL adds one
// definition level, and having an element or entry adds another. depth counts the arrays and maps round the column.
func (c *cells) emitter(column arrow.Array, path []int, depth byte) (values arrow.Array, _ emitter) {
	var emit emitter
	switch column := column.(type) {
	case *array.Struct:
		values, emit = c.emitter(column.Field(path[0]), path[1:], depth)
	case *array.List:
		values, emit = c.emitter(column.ListValues(), path[1:], depth+1)
		emit = c.repeat(column, emit, depth)
	case *array.Map:
		// A key is never NULL, so it adds no level of its own.
		if values, emit = column.Keys(), c.addValue; path[0] == 1 {
			values, emit = c.emitter(column.Items(), path[1:], depth+1)
		}
		emit = c.repeat(column.List, emit, depth)
	default:
		values, emit = column, c.addValue
	}
	return values, func(row int, repetition, definition byte) {
		if column.IsNull(row) {
			c.addLevels(repetition, definition)
		} else {
			emit(row, repetition, definition+1)
		}
	}
}

func (c *cells) repeat(list *array.List, element emitter, depth byte) emitter {
	return func(row int, repetition, definition byte) {
		start, end := list.ValueOffsets(row)
		if start == end {
			c.addLevels(repetition, definition)
		}
		for i := start; i < end; i++ {
			element(int(i), repetition, definition+1)
			repetition = depth + 1
		}
	}
}

// leafSize is about the size of what the rows [from, to) hold of the leaf at the end of a path.
func leafSize(column arrow.Array, path []int, from, to int) int {
	if from == to {
		return 0
	}
	switch column := column.(type) {
	case *array.Struct:
		return leafSize(column.Field(path[0]), path[1:], from, to)
	case array.ListLike:
		start, _ := column.ValueOffsets(from)
		_, end := column.ValueOffsets(to - 1)
		if _, isMap := column.(*array.Map); !isMap { // whose entries are a struct of key and value
			path = path[1:]
		}
		return leafSize(column.ListValues(), path, int(start), int(end))
	case interface{ ValueOffsets() []int32 }:
		offsets := column.ValueOffsets()
		return cellBytes*(to-from) + int(offsets[to]-offsets[from])
	}
	return cellBytes * (to - from)
}
