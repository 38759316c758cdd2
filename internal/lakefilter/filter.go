// Package lakefilter evaluates the SQL predicate of a lake scan over Arrow records: comparisons,
// IS NULL, IN, BETWEEN, AND, OR and NOT, in SQL's three-valued logic. It also tells from
// statistics which files cannot hold a matching row.
//
// The syntax is flinksql's, but not the evaluation: a value must equal the text that a scan prints for it, which
// Flink's casts and its order of floats would not give.
package lakefilter

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// Filter is a compiled predicate. It is safe for concurrent use.
type Filter struct {
	test    test
	columns []int
}

// Compile checks a predicate against a table's columns.
func Compile(text string, columns []cdc.Column) (*Filter, error) {
	tree, err := flinksql.ParseFilter(text, &cdc.Table{Columns: columns})
	if err != nil {
		return nil, fmt.Errorf("filter: %w", err)
	}
	c := &compiler{columns: columns}
	test, err := c.condition(tree)
	if err != nil {
		return nil, fmt.Errorf("filter: %w", err)
	}
	return &Filter{test, c.used}, nil
}

// Columns returns the indexes of the columns that the filter reads.
func (f *Filter) Columns() []int { return f.columns }

// Matches says for which rows the predicate is true. The record must start with the filter's Columns.
func (f *Filter) Matches(record arrow.RecordBatch) *array.Boolean {
	rows, columns := int(record.NumRows()), record.Columns()
	mask := array.NewBooleanBuilder(memory.DefaultAllocator)
	mask.Reserve(rows)
	for row := range rows {
		mask.UnsafeAppend(f.test.row(columns, row) == yes)
	}
	return mask.NewBooleanArray()
}

// FindColumn returns the index of a column, ignoring letter case, or an error that lists the columns.
func FindColumn(columns []cdc.Column, name string) (int, error) {
	if i := (&cdc.Table{Columns: columns}).ColumnIndex(name); i >= 0 {
		return i, nil
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return 0, fmt.Errorf("unknown column %q; the columns are %s", name, strings.Join(names, ", "))
}

// truth is numbered so that NOT is negation.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// test is a condition in its two forms: for one row, and for rows of which only ranges are known.
type test struct {
	row    func(columns []arrow.Array, row int) truth
	ranges func(known [][]Range) outcomes
}

func not(t test) test {
	return test{
		func(columns []arrow.Array, row int) truth { return -t.row(columns, row) },
		func(known [][]Range) outcomes { return t.ranges(known).negated() },
	}
}

func allOf(tests ...test) test { return until(no, tests) }

func anyOf(tests ...test) test { return until(yes, tests) }

// until combines tests of which any one settles the result by giving the decisive value.
func until(decisive truth, tests []test) test {
	if len(tests) == 1 {
		return tests[0]
	}
	return test{
		func(columns []arrow.Array, row int) truth {
			result := -decisive
			for _, t := range tests {
				switch t.row(columns, row) {
				case decisive:
					return decisive
				case unknown:
					result = unknown
				}
			}
			return result
		},
		func(known [][]Range) outcomes {
			ofAny, ofAll := neither, either
			for _, t := range tests {
				possible := t.ranges(known)
				ofAny, ofAll = ofAny|possible, ofAll&possible
			}
			return ofAny&outcomeOf(decisive) | ofAll&outcomeOf(-decisive)
		},
	}
}

func isNull(o operand) test {
	return test{
		func(columns []arrow.Array, row int) truth { return truthOf(o.isNull(columns, row)) },
		func(known [][]Range) outcomes { return nullOutcomes(o, known) },
	}
}
