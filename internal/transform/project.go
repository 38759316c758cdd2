package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/gather"
)

var (
	errNullKey = errors.New("the key column is NULL; correct `primary_key`, or leave such rows out by `where`")
	errNull    = errors.New("the value is NULL, but the config says NOT NULL")
)

// projection is one branch's results for all the source's rows.
type projection struct {
	*pass
	branch int
	// unpicked marks the rows that need no key, and valueless those that need no other value.
	unpicked, valueless []bool
	// blank lists the picked rows among the valueless.
	blank []int
	// unchanged has, by row, the results that stay as they are.
	unchanged map[int][]int
}

// project makes the picked rows. If they are the source's own, it copies none of their values.
func (p *pass) project() *cdc.Changes {
	shape, inPlace := p.output, len(p.picks) == len(p.in.Kinds) && len(p.branches) == 1
	for i, k := range p.picks {
		inPlace = inPlace && int(k.row) == i
	}
	out := &cdc.Changes{Table: shape, Kinds: make([]cdc.Kind, len(p.picks)), Origins: p.in.Origins, SourcePositions: p.in.SourcePositions, Incidental: p.incidental}
	for i, k := range p.picks {
		out.Kinds[i] = k.kind
	}
	projections := make([]*projection, len(p.branches))
	for branch := range projections {
		projections[branch] = p.newProjection(branch)
	}
	var sources []gather.Pick
	if !inPlace {
		sources = p.renumber(out)
	}
	columns, values := make([]arrow.Array, len(shape.Columns)), make([]arrow.Array, len(p.branches))
	for i, column := range shape.Columns {
		for branch, j := range projections {
			values[branch] = j.evaluate(i)
		}
		var err error
		if inPlace {
			columns[i] = values[0]
		} else if columns[i], err = gather.Column(column.Type.Arrow(), values, sources); err != nil {
			unfit := withShape(p.in, &cdc.Table{Name: shape.Name})
			unfit.Unfit = p.table.unfit(fmt.Errorf("column %s: %w; lower `flush.rows`", column.Name, err))
			return unfit
		}
	}
	out.Record = array.NewRecordBatch(shape.ArrowSchema(), columns, int64(len(p.picks)))
	p.addPartials(out, projections)
	for i := 0; i < len(p.picks) && len(out.Faults) < len(p.faults); i++ {
		if fault, has := p.faults[p.picks[i].slot()]; has {
			fault.Row = i
			out.Faults = append(out.Faults, fault)
		}
	}
	return out
}

// renumber gives the picked rows their origins. An ordinal depends only on the row's own change, so that it is the
// same whenever the message is read.
func (p *pass) renumber(out *cdc.Changes) []gather.Pick {
	sources, rows := make([]gather.Pick, len(p.picks)), make([]gather.Pick, len(p.picks))
	out.Origins, out.Numbers = make([]cdc.Origin, len(p.picks)), make([]int32, len(p.picks))
	numbers := make([]int32, len(p.in.Kinds))
	for row := 1; row < len(numbers); row++ {
		if sameMessage(&p.in.Origins[row-1], &p.in.Origins[row]) {
			if numbers[row] = numbers[row-1]; p.in.Kinds[row-1] != cdc.UpdateBefore {
				numbers[row]++
			}
		}
	}
	for i, k := range p.picks {
		sources[i], rows[i] = gather.Pick{Source: int32(k.branch), Row: k.row}, gather.Pick{Row: k.row}
		out.Origins[i], out.Numbers[i] = p.in.Origins[k.row], numbers[k.row]
		if out.Origins[i].Ordinal *= int32(len(p.branches)); i > 0 && p.picks[i-1].row == k.row {
			out.Origins[i].Ordinal = out.Origins[i-1].Ordinal + 1
		}
	}
	if positions := p.in.SourcePositions; positions != nil {
		if picked, err := gather.Column(positions.DataType(), []arrow.Array{positions}, rows); err == nil {
			out.SourcePositions = picked.(*array.String)
		} else {
			out.SourcePositions = nil // they are too large to be places in a log
		}
	}
	return sources
}

func (p *pass) newProjection(branch int) *projection {
	j := &projection{pass: p, branch: branch, unpicked: slices.Repeat([]bool{true}, len(p.in.Kinds)), unchanged: map[int][]int{}}
	j.valueless = slices.Clone(j.unpicked)
	for _, k := range p.picks {
		if int(k.branch) != branch {
			continue
		}
		j.unpicked[k.row] = k.kind == cdc.Truncate
		if j.valueless[k.row] = k.bare || k.kind == cdc.Truncate; j.valueless[k.row] {
			j.blank = append(j.blank, int(k.row))
		}
	}
	return j
}

// evaluate returns one of the target's columns. Those values of picked rows that are not known are NULL.
func (j *projection) evaluate(number int) arrow.Array {
	result, column := j.branches[j.branch].results[number], j.output.Columns[number]
	isKey, skip, nulls := slices.Contains(j.output.Key, number), j.valueless, j.blank
	if isKey {
		skip, nulls = j.unpicked, j.truncations
	}
	nulls = slices.Clip(nulls)
	blame := func(row int, err error) {
		j.blame(slot{j.branch, row}, cdc.Fault{Column: column.Name, Keyless: isKey, Err: err})
	}
	gaps := j.gaps(result)
	if len(gaps) > 0 {
		skip = slices.Clone(skip)
	}
	for _, g := range gaps {
		if skip[g.row] {
			continue
		}
		switch skip[g.row], nulls = true, append(nulls, g.row); {
		case !isKey && j.in.Kinds[g.row].Retracts():
		case !isKey && g.total:
			j.unchanged[g.row] = append(j.unchanged[g.row], number)
		default:
			blame(g.row, j.errAbsent(result, g))
		}
	}
	values, errs := result.Eval(j.in.Record, skip)
	for _, failed := range errs {
		// A key is enough to take a row away, and what is wrong with the old row must not keep its correction out.
		if nulls = append(nulls, failed.Row); isKey || !j.keyed() || !j.in.Kinds[failed.Row].Retracts() {
			blame(failed.Row, j.table.query.explainAt(result.at, failed.Err))
		}
	}
	for row := 0; (isKey || column.NotNull) && values.NullN() > 0 && row < len(skip); row++ {
		switch {
		case skip[row] || values.IsValid(row):
		case isKey:
			blame(row, j.table.query.explainAt(result.at, errNullKey))
		case !j.in.Kinds[row].Retracts():
			blame(row, j.table.query.explainAt(result.at, errNull))
		}
	}
	return withNulls(values, nulls)
}

// withNulls returns an array that shares its values with another, and is NULL in some more rows.
func withNulls(values arrow.Array, rows []int) arrow.Array {
	if !slices.ContainsFunc(rows, values.IsValid) {
		return values
	}
	data, nulls := values.Data(), values.NullN()
	valid := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(data.Offset()+data.Len()))))
	if nulls > 0 {
		copy(valid, values.NullBitmapBytes())
	}
	for _, row := range rows {
		if bitutil.BitIsSet(valid, data.Offset()+row) {
			bitutil.ClearBit(valid, data.Offset()+row)
			nulls++
		}
	}
	buffers := slices.Clone(data.Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	return array.MakeFromData(array.NewData(data.DataType(), data.Len(), buffers, data.Children(), nulls, data.Offset()))
}
