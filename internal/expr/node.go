package expr

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

const (
	// maxValueBytes bounds each value that is computed.
	maxValueBytes = 16 << 20
	// maxColumnBytes bounds those of one operator in one batch, and so keeps Arrow's offsets within 32 bits.
	maxColumnBytes = 1 << 30
	// maxOperators bounds the work for a row. An operand counts as often as it is evaluated.
	maxOperators = 100_000
)

var (
	// errNull is how a function of values gives NULL.
	errNull = errors.New("NULL")

	errValueSize  = fmt.Errorf("the result is larger than %d MiB, which is the limit for a computed value", maxValueBytes>>20)
	errColumnSize = fmt.Errorf("the results for one batch are larger than %d GiB, which is the limit; lower flush.rows", maxColumnBytes>>30)
)

// node is a typed operator, with its operands bound into eval.
type node struct {
	cdc.Type
	eval evaluator
	// constant is set if eval gives the same for all rows, and needs no record.
	constant bool
	// fault is the failure of a constant within the node.
	fault    error
	volatile bool
	reads    []int
	// operators counts those of the node and below it.
	operators int
	// path is set if the values are those of a column, or of a field within one.
	path []int
	// lossless is set if the values are those of one column, perhaps in a wider type.
	lossless bool
	// keyword is set for an argument that is no value.
	keyword string
	// builtJSON is set for text that JSON_OBJECT and JSON_ARRAY take as it is.
	builtJSON bool
}

// evaluator computes a node for the rows that are not skipped. It must not modify skip, which may be nil.
type evaluator func(b *batch, skip []bool) vector

// batch is the state of one evaluation.
type batch struct {
	record arrow.RecordBatch
	rows   int
	// faults has each row's first failure, if any row has one.
	faults []error
	now    time.Time
	// progress may be nil.
	progress func()
}

func (b *batch) reportProgress() {
	if b.progress != nil {
		b.progress()
	}
}

func (b *batch) fail(row int, at flinksql.Pos, err error) {
	if b.faults == nil {
		b.faults = make([]error, b.rows)
	}
	if b.faults[row] == nil {
		b.faults[row] = &flinksql.Error{Pos: at, Err: err}
	}
}

func (b *batch) rowErrors() (failed []RowError) {
	for row, err := range b.faults {
		if err != nil {
			failed = append(failed, RowError{row, err})
		}
	}
	return failed
}

// withinLimit fails the rows that one Arrow array has no room for.
func (b *batch) withinLimit(at flinksql.Pos, t cdc.Type, v vector, skip []bool) vector {
	if !heldAsString(t) && !t.Nested() {
		return v
	}
	texts, _ := v.values.([]string)
	limited, total := v, 0
	for row := range b.rows {
		switch {
		case v.isNull(row):
			continue
		case texts != nil:
			total += len(texts[row&v.mask])
		default:
			total += sizeOf(v.at(row))
		}
		if total > maxColumnBytes {
			limited = newVector(t, b.rows)
			limited.take(v, nil)
			for ; row < b.rows; row++ {
				if limited.null[row] = true; !marked(skip, row) && !v.isNull(row) {
					b.fail(row, at, errColumnSize)
				}
			}
			break
		}
	}
	return limited
}

// sizeOf estimates the bytes of a boxed value.
func sizeOf(value any) (size int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case list:
		for _, part := range value {
			size += 16 + sizeOf(part)
		}
	}
	return size
}

func constantOf(t cdc.Type, value any) *node {
	v := nullVector
	if value != nil {
		v = vectorOf(t, list{value})
		v.null, v.mask = nil, 0
	}
	return &node{Type: t, constant: true, operators: 1, eval: func(*batch, []bool) vector { return v }}
}

// value returns the boxed value of a constant.
func (n *node) value() (value any, known bool) {
	if !n.constant || n.fault != nil {
		return nil, false
	}
	return n.eval(&batch{rows: 1}, nil).at(0), true
}

// known returns the value of a constant that is not NULL.
func known[T any](n *node) (value T, ok bool) {
	boxed, _ := n.value()
	value, ok = boxed.(T)
	return value, ok
}

// as returns the same values under another type.
func (n *node) as(t cdc.Type) *node {
	same := *n
	same.Type, same.builtJSON = t, n.builtJSON && t.ID == cdc.String
	return &same
}

func pathNode(t cdc.Type, path []int) *node {
	return &node{
		Type: t, path: path, reads: path[:1], lossless: len(path) == 1, operators: 1,
		eval: func(b *batch, _ []bool) vector { return withNulls(follow(b.record, path)) },
	}
}

// operator makes a node, and folds it if all its operands are constants.
func (c *call) operator(t cdc.Type, eval evaluator, operands ...*node) *node {
	n := &node{Type: t, constant: true, operators: 1, eval: func(b *batch, skip []bool) vector {
		b.reportProgress()
		return eval(b, skip)
	}}
	for _, operand := range operands {
		n.constant = n.constant && operand.constant
		n.volatile = n.volatile || operand.volatile
		n.operators += operand.operators
		n.reads = append(n.reads, operand.reads...)
		if n.fault == nil {
			n.fault = operand.fault
		}
	}
	slices.Sort(n.reads)
	n.reads = slices.Compact(n.reads)
	if n.operators > maxOperators {
		return c.refuse("this has more than %d operators, which is the limit", maxOperators)
	} else if !n.constant || c.err != nil {
		return n
	}
	b := &batch{rows: 1}
	v := eval(b, nil)
	if b.faults != nil {
		n.fault = b.faults[0] // which a constant CASE may yet avoid
		return n
	}
	return constantOf(t, v.at(0))
}

// changing makes a node whose value no row decides.
func changing(t cdc.Type, eval evaluator) *node {
	return &node{Type: t, eval: eval, volatile: true, operators: 1}
}
