package expr

import (
	"errors"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/secret"
)

// The functions here make an operator of a function of values. It is not called for a row that is skipped or has
// a NULL operand. It returns errNull for NULL, and any other error fails the row.

// rowsPerReport is small, as a regular expression may take a good part of a second for one row.
const rowsPerReport = 32

// output collects an operator's results.
type output[R any] struct {
	*batch
	at     flinksql.Pos
	values []R
	null   []bool
	// measured is set if the values vary in size, and bytes is their sum.
	measured bool
	bytes    int
	count    uint
}

func newOutput[R any](c *call, t cdc.Type, b *batch, skip []bool, operands ...vector) *output[R] {
	return &output[R]{
		batch: b, at: c.Pos, values: make([]R, b.rows), null: absent(b.rows, skip, operands...),
		measured: heldAsString(t) || t.Nested(),
	}
}

func (o *output[R]) put(row int, value R, err error) {
	if o.count++; o.count%rowsPerReport == 0 {
		o.reportProgress()
	}
	if o.values[row] = value; err != nil || o.measured {
		o.check(row, err)
	}
}

func (o *output[R]) check(row int, err error) {
	if err == nil {
		var size int
		switch value := any(&o.values[row]).(type) {
		case *string:
			size = len(*value)
		case *list:
			size = sizeOf(*value)
		case *any:
			size = sizeOf(*value)
		}
		switch {
		case size > maxValueBytes:
			err = errValueSize
		case o.bytes+size > maxColumnBytes:
			err = errColumnSize
		default:
			o.bytes += size
			return
		}
	}
	if o.null == nil {
		o.null = make([]bool, o.rows)
	}
	var none R
	if o.values[row], o.null[row] = none, true; !errors.Is(err, errNull) {
		o.fail(row, o.at, err)
	}
}

func (o *output[R]) vector() vector { return vector{o.values, o.null, everyRow} }

func apply1[A, R any](c *call, t cdc.Type, x *node, f func(A) (R, error)) *node {
	return c.operator(t, func(b *batch, skip []bool) vector {
		u := x.eval(b, skip)
		us, out := valuesOf[A](u), newOutput[R](c, t, b, skip, u)
		for row := range b.rows {
			if !marked(out.null, row) {
				value, err := f(us[row&u.mask])
				out.put(row, value, err)
			}
		}
		return out.vector()
	}, x)
}

func apply2[A, B, R any](c *call, t cdc.Type, x, y *node, f func(A, B) (R, error)) *node {
	return c.operator(t, func(b *batch, skip []bool) vector {
		u, v := x.eval(b, skip), y.eval(b, skip)
		us, vs, out := valuesOf[A](u), valuesOf[B](v), newOutput[R](c, t, b, skip, u, v)
		for row := range b.rows {
			if !marked(out.null, row) {
				value, err := f(us[row&u.mask], vs[row&v.mask])
				out.put(row, value, err)
			}
		}
		return out.vector()
	}, x, y)
}

func apply3[A, B, C, R any](c *call, t cdc.Type, x, y, z *node, f func(A, B, C) (R, error)) *node {
	return c.operator(t, func(b *batch, skip []bool) vector {
		u, v, w := x.eval(b, skip), y.eval(b, skip), z.eval(b, skip)
		us, vs, ws, out := valuesOf[A](u), valuesOf[B](v), valuesOf[C](w), newOutput[R](c, t, b, skip, u, v, w)
		for row := range b.rows {
			if !marked(out.null, row) {
				value, err := f(us[row&u.mask], vs[row&v.mask], ws[row&w.mask])
				out.put(row, value, err)
			}
		}
		return out.vector()
	}, x, y, z)
}

// total is for a function that has a result for every value.
func total[A, R any](f func(A) R) func(A) (R, error) {
	return func(value A) (R, error) { return f(value), nil }
}

// applyBoxed takes any number of operands, boxed. Only the first few, as many as strict says, make the result NULL
// by being NULL. The function must not keep its slice, and may return nil for NULL.
func applyBoxed(c *call, t cdc.Type, operands []*node, strict int, f func(list) (any, error)) *node {
	return c.operator(t, func(b *batch, skip []bool) vector {
		vectors := evalAll(b, skip, operands)
		values, out := make(list, len(vectors)), newOutput[any](c, t, b, skip, vectors[:strict]...)
		for row := range b.rows {
			if !marked(out.null, row) {
				for i, v := range vectors {
					values[i] = v.at(row)
				}
				value, err := f(values)
				out.put(row, value, err)
			}
		}
		return vectorOf(t, out.values)
	}, operands...)
}

func evalAll(b *batch, skip []bool, operands []*node) []vector {
	return generate(len(operands), func(i int) vector { return operands[i].eval(b, skip) })
}

// prepared reads an argument such as a pattern. A constant is read once, and refused if that fails. Of others, the
// last few are remembered.
func prepared[P any](c *call, argument *node, read func(string) (P, error)) func(string) (P, error) {
	if text, is := known[string](argument); is {
		ready, err := read(text)
		if err != nil {
			c.refuse("%s: %w", c.name, err)
		}
		return func(string) (P, error) { return ready, err }
	}
	return newMemo(func(text string) (P, error) {
		ready, err := read(text)
		if err != nil {
			err = secret.Cause(err, c.name+" cannot use this row's pattern or name")
		}
		return ready, err
	}).get
}
