//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/testbed/engine"
)

// filter keeps the rows that pass all its terms.
type filter []term

type term struct {
	// path is a column's name, or that and a field's after a dot.
	path, operator string
	// operands are JSON values.
	operands []string
}

func where(path, operator string, operands ...string) filter {
	return filter{{path, operator, operands}}
}

func (f filter) and(path, operator string, operands ...string) filter {
	return slices.Concat(f, where(path, operator, operands...))
}

func (f filter) String() string {
	var terms []string
	for _, t := range f {
		terms = append(terms, strings.TrimSpace(t.path+" "+t.operator+" "+strings.Join(t.operands, ", ")))
	}
	return strings.Join(terms, " AND ")
}

func (t term) typeIn(table contents) cdc.Type {
	name, field, nested := strings.Cut(t.path, ".")
	if nested {
		return contents{columns: table.column(name).Type.Fields}.column(field).Type
	}
	return table.column(name).Type
}

func (t term) passes(table contents, r row) bool {
	name, field, nested := strings.Cut(t.path, ".")
	value := r[name]
	if nested && value != nil {
		value = value.(row)[field]
	}
	if len(t.operands) == 0 {
		return (value == nil) == (t.operator == "IS NULL")
	}
	// Engines differ on whether NaN is greatest, so no filter here leaves a float without an upper bound.
	if f, isFloat := value.(float); value == nil || isFloat && math.IsNaN(float64(f)) {
		return false
	}
	return slices.ContainsFunc(t.operands, func(operand string) bool {
		order := compare(value, parse(t.typeIn(table), decodeJSON(operand)))
		return map[string]bool{"=": order == 0, "IN": order == 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[t.operator]
	})
}

func (f filter) apply(table contents) []row {
	return slices.DeleteFunc(slices.Clone(table.rows), func(r row) bool {
		return slices.ContainsFunc(f, func(t term) bool { return !t.passes(table, r) })
	})
}

// in spells the filter in an engine's dialect.
func (f filter) in(dialect engine.Kind, table contents) string {
	var terms []string
	for _, t := range f {
		var literals []string
		for _, operand := range t.operands {
			literals = append(literals, literal(dialect, t.typeIn(table), parse(t.typeIn(table), decodeJSON(operand))))
		}
		operands := strings.Join(literals, ", ")
		if t.operator == "IN" {
			operands = "(" + operands + ")"
		}
		path := t.path
		if dialect == engine.Flink { // which reserves such words as day
			path = "`" + strings.ReplaceAll(path, ".", "`.`") + "`"
		}
		terms = append(terms, path+" "+t.operator+" "+operands)
	}
	return strings.Join(terms, " AND ")
}

func literal(dialect engine.Kind, t cdc.Type, value any) string {
	switch value := value.(type) {
	case *big.Rat:
		return value.FloatString(t.Scale)
	case float:
		if dialect == engine.Flink { // which fails to compare a DOUBLE with a decimal
			return strconv.FormatFloat(float64(value), 'E', -1, 64)
		}
		return strconv.FormatFloat(float64(value), 'f', -1, 64)
	case string:
		return "'" + value + "'"
	case binary:
		return fmt.Sprintf(cmp.Or(map[engine.Kind]string{engine.DuckDB: "from_hex('%x')", engine.PyIceberg: "'%x'"}[dialect], "X'%x'"), value)
	case time.Time:
		return timeLiteral(dialect, t.ID, value)
	}
	return fmt.Sprint(value)
}

func timeLiteral(dialect engine.Kind, id cdc.TypeID, value time.Time) string {
	day, clock := value.Format(time.DateOnly), value.Format("15:04:05.000000")
	switch {
	case id == cdc.Date && dialect == engine.PyIceberg:
		return "'" + day + "'"
	case id == cdc.Date:
		return "DATE '" + day + "'"
	}
	forms := map[engine.Kind][2]string{
		engine.Spark:     {"TIMESTAMP_NTZ '%s %s'", "TIMESTAMP '%s %sZ'"},
		engine.Flink:     {"TIMESTAMP '%s %s'", "CAST('%s %s' AS TIMESTAMP_LTZ(6))"},
		engine.DuckDB:    {"TIMESTAMP '%s %s'", "TIMESTAMPTZ '%s %s+00'"},
		engine.PyIceberg: {"'%sT%s'", "'%sT%s+00:00'"},
		ownScan:          {"'%s %s'", "'%s %s'"},
	}[dialect]
	if id == cdc.Timestamp {
		return fmt.Sprintf(forms[0], day, clock)
	}
	return fmt.Sprintf(forms[1], day, clock)
}
