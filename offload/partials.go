package offload

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// The metadata columns of partial rows.
const (
	unchangedColumn = "_cdc_unchanged"
	movedFromColumn = "_cdc_moved_from"
)

var namesType = cdc.Type{ID: cdc.Array, Element: &textType}

// partials returns those of the rows [from, to).
func (r *rows) partials(from, to int) []cdc.Partial {
	at := func(row int) int {
		i, _ := slices.BinarySearchFunc(r.Partials, row, func(p cdc.Partial, row int) int { return cmp.Compare(p.Row, row) })
		return i
	}
	return r.Partials[at(from):at(to)]
}

func unchangedNames(r *rows, _ *buffers, from, to int) (arrow.Array, error) {
	if len(r.Partials) == 0 {
		return array.MakeArrayOfNull(memory.DefaultAllocator, namesType.Arrow(), to-from), nil
	}
	lists := array.NewListBuilder(memory.DefaultAllocator, textType.Arrow())
	names := lists.ValueBuilder().(*array.StringBuilder)
	lists.Reserve(to - from)
	for _, partial := range r.partials(from, to) {
		lists.AppendNulls(partial.Row - from - lists.Len())
		lists.Append(true)
		for _, i := range partial.Unchanged {
			names.Append(r.columns[i].Name)
		}
	}
	lists.AppendNulls(to - from - lists.Len())
	return lists.NewArray(), nil
}

// oldKeys spells each key in the table's types, so that it reads like the key of the row that it names.
func oldKeys(r *rows, _ *buffers, from, to int) (arrow.Array, error) {
	if len(r.Partials) == 0 {
		return array.MakeArrayOfNull(memory.DefaultAllocator, textType.Arrow(), to-from), nil
	}
	keys := array.NewStringBuilder(memory.DefaultAllocator)
	keys.Reserve(to - from)
	var key []cdc.Column
	for _, i := range r.Table.Key {
		key = append(key, r.columns[i])
	}
	values := make([]arrow.Array, len(key))
	for _, partial := range r.partials(from, to) {
		if partial.From < 0 {
			continue
		}
		for k, i := range r.Table.Key {
			var err error
			if values[k], err = r.values(i, partial.From, partial.From+1); err != nil {
				return nil, err
			}
		}
		keys.AppendNulls(partial.Row - from - keys.Len())
		keys.Append(string(celltext.Fields(key, func(k int) celltext.Appender { return celltext.JSON(key[k].Type, values[k]) })(nil, 0)))
	}
	keys.AppendNulls(to - from - keys.Len())
	return keys.NewArray(), nil
}
