package standin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

var (
	textType    = types.Type{Kind: types.Varchar}
	integerType = types.Type{Kind: types.BigInt}
)

// relation is the input or the result of a query.
type relation struct {
	columns storage.Columns
	rows    []storage.Row
}

// newRelation makes text columns from names separated by spaces. A leading # makes a BIGINT column.
func newRelation(names string) *relation {
	r := &relation{}
	for name := range strings.FieldsSeq(names) {
		column := storage.Column{Name: name, Type: textType}
		if name[0] == '#' {
			column = storage.Column{Name: name[1:], Type: integerType}
		}
		r.columns = append(r.columns, column)
	}
	return r
}

func (c *session) query(query sqlparse.Select) (*relation, error) {
	if query.Grouped || query.Nested {
		return nil, status.NotModelled("GROUP BY or a query in FROM")
	}
	r, t, err := c.source(query.From)
	switch {
	case err != nil:
		return nil, err
	case t != nil && (t.generated != nil || query.Tablets != nil):
		return c.queryTablets(t, query)
	case t != nil:
		r = &relation{t.Schema.Columns, t.Rows()}
	}
	return c.evaluate(r, query)
}

// queryTablets reads the latest version, and keeps only the rows that it needs.
func (c *session) queryTablets(t *table, query sqlparse.Select) (*relation, error) {
	snapshot := t.snapshot()
	filter, err := c.scope(t.Schema.Columns).Filter(query.Where)
	if err != nil {
		return nil, err
	}
	buckets := snapshot.Prune(filter)
	if query.Tablets != nil {
		buckets = nil
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(query.Tablets))) {
		bucket, known := t.layout.bucket(int64(id))
		if !known {
			return nil, status.Refuse("Invalid tablet id: '%d'", id)
		}
		buckets = append(buckets, bucket)
	}
	if countsRows(query.Items) {
		return counted(query.Items[0], snapshot.Count(buckets, filter)), nil
	}
	limit := query.Limit
	if query.OrderBy != nil {
		limit = -1
	}
	rows, err := snapshot.Rows(buckets, filter, limit)
	if err != nil {
		return nil, err
	}
	query.Where = nil
	return c.evaluate(&relation{t.Schema.Columns, rows}, query)
}

func (c *session) evaluate(r *relation, query sqlparse.Select) (*relation, error) {
	err := c.filter(r, query.Filter)
	if err != nil {
		return nil, err
	}
	if query.Items != nil {
		if r, err = c.project(r, query.Items); err != nil {
			return nil, err
		}
	}
	if len(r.columns) == 0 {
		return nil, status.Refuse("SELECT * not allowed in queries without FROM clause")
	}
	r.limit(query.Limit)
	return r, nil
}

// source returns a table, or else the rows of what is none.
func (c *session) source(from *sqlparse.TableName) (*relation, *table, error) {
	if from == nil {
		return &relation{rows: []storage.Row{nil}}, nil, nil
	}
	if strings.EqualFold(cmp.Or(from.Database, c.database), informationSchema) {
		view, err := c.server.systemView(from.Table)
		return view, nil, err
	}
	_, t, err := c.findTable(*from)
	return nil, t, err
}

func countsRows(items []sqlparse.SelectItem) bool {
	return len(items) == 1 && items[0].Expr == sqlparse.Expr(sqlparse.CountRows{})
}

func counted(item sqlparse.SelectItem, rows int64) *relation {
	return &relation{storage.Columns{{Name: item.Name, Type: integerType}}, []storage.Row{{rows}}}
}

func (c *session) scope(columns storage.Columns) expr.Scope {
	return expr.Scope{
		Column: (&relation{columns: columns}).resolve, Variables: variables, Zone: time.UTC,
		Version: c.server.options.Version, Role: c.server.currentRole(),
	}
}

func (c *session) project(in *relation, items []sqlparse.SelectItem) (*relation, error) {
	if countsRows(items) {
		return counted(items[0], int64(len(in.rows))), nil
	}
	scope := c.scope(in.columns)
	out := &relation{rows: make([]storage.Row, len(in.rows))}
	for _, item := range items {
		compiled, err := scope.Compile(item.Expr)
		if err != nil {
			return nil, err
		}
		out.columns = append(out.columns, storage.Column{Name: item.Name, Type: compiled.Type})
		for i, row := range in.rows {
			out.rows[i] = append(out.rows[i], compiled.Eval(row))
		}
	}
	return out, nil
}

func (r *relation) resolve(name string) (int, types.Type, error) {
	position := r.columns.Index(name)
	if position < 0 {
		return 0, types.Type{}, status.Refuse("Column '%s' cannot be resolved", name)
	}
	return position, r.columns[position].Type, nil
}

func (r *relation) resolveOrdered(name string) (int, types.Type, error) {
	position, t, err := r.resolve(name)
	if err == nil && !t.Kind.IsOrdered() {
		err = status.NotModelled("comparing values of type %s", t)
	}
	return position, t, err
}

// filter applies WHERE and ORDER BY. Without ORDER BY a real server promises no order, so the rows are reversed.
func (c *session) filter(r *relation, filter sqlparse.Filter) error {
	where, err := c.scope(r.columns).Filter(filter.Where)
	if err != nil {
		return err
	}
	r.rows = slices.DeleteFunc(r.rows, func(row storage.Row) bool { return !where.Holds(row) })
	if filter.OrderBy == nil {
		slices.Reverse(r.rows)
	}
	for _, term := range slices.Backward(filter.OrderBy) {
		position, _, err := r.resolveOrdered(term.Column)
		if err != nil {
			return err
		}
		slices.SortStableFunc(r.rows, func(a, b storage.Row) int {
			if term.Descending {
				a, b = b, a
			}
			return types.Compare(a[position], b[position])
		})
	}
	return nil
}

func (r *relation) limit(count int) {
	if count >= 0 && count < len(r.rows) {
		r.rows = r.rows[:count]
	}
}
