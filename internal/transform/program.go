package transform

import (
	"slices"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
)

// program is a query compiled for one shape of the source.
type program struct {
	input, output *cdc.Table
	branches      []branch
	// untyped are the names that the shape lacks, and that stand for NULL.
	untyped []*flinksql.Name
	// incidental is cdc.Changes.Incidental.
	incidental []int
	// sameKeys is set if all branches give a source row the same key.
	sameKeys bool
}

type branch struct {
	// conditions are those that the WHERE joins by AND, with the deterministic ones first.
	conditions, results []term
}

// compile returns the program for a shape, whose target has the given key.
func (t *table) compile(input *cdc.Table, key names) (*program, error) {
	s, err := t.query.selection(t.surelyThere(namesOf(input.Columns)))
	if err != nil {
		return nil, err
	}
	p := &program{
		input: input, output: &cdc.Table{Name: t.route.Name, Policy: t.route.Policy},
		branches: make([]branch, len(t.query.Branches)), sameKeys: len(key) > 0,
	}
	for i, r := range s {
		if isKey := key.has(r.name); isKey || !t.route.KeysOnly {
			if err := t.addResult(p, r, i, isKey); err != nil {
				return nil, err
			}
		}
	}
	if len(p.output.Columns) == 0 && !t.route.KeysOnly {
		return nil, t.query.start().Errorf("the rows have no value to tell a column by; list them under `columns`")
	}
	for _, name := range key {
		if p.output.Key = append(p.output.Key, p.output.ColumnIndex(name)); slices.Contains(p.output.Key, -1) {
			return nil, errNoKeyResult(t.query, name, t.query.Key == nil)
		}
	}
	filters := false
	for i, b := range t.query.Branches {
		if filters = filters || b.Where != nil; !t.route.KeysOnly {
			if p.branches[i].conditions, err = t.compileConditions(p, b.Where); err != nil {
				return nil, err
			}
		}
	}
	// A format may say that a value which no row holds is NULL. Under a filter, it may be that of a row which was left out.
	p.output.NullIfUnavailable = p.output.NullIfUnavailable || input.NullIfUnavailable && !filters
	return p, nil
}

func (t *table) compileConditions(p *program, where flinksql.Expr) (conditions []term, err error) {
	var fickle []term
	for _, e := range conjunctsOf(where) {
		if isNull(e) {
			e = nullOf(e.Position(), cdc.Type{ID: cdc.Boolean})
		}
		condition, err := t.compileTerm(p, e, nil, nil)
		switch {
		case err != nil:
			return nil, err
		case condition.Type().ID != cdc.Boolean:
			return nil, e.Position().Errorf("a condition must be BOOLEAN, and this is %s; compare it with something", condition.Type())
		case condition.Deterministic():
			conditions = append(conditions, condition)
		default:
			fickle = append(fickle, condition)
		}
	}
	return append(conditions, fickle...), nil
}

// addResult adds the column of the given number. As without a query, one that is passed on waits until it has a type.
func (t *table) addResult(p *program, r result, number int, isKey bool) (err error) {
	column, passed := cdc.Column{Name: r.name}, r.passes()
	source := p.input.ColumnIndex(passed)
	switch {
	case t.query.Columns != nil:
		column = t.query.Columns[number]
	case passed != "" && source < 0 && !isKey && t.route.Columns == nil:
		p.untyped = append(p.untyped, r.values[0].(*flinksql.Name))
		return nil
	case source >= 0:
		column.Type, column.NotNull = p.input.Columns[source].Type, p.input.Columns[source].NotNull
	default:
		if column.Type, err = t.commonType(p, r); err != nil {
			return err
		}
	}
	if now, renamed := lookUp(t.route.Renames, r.name); renamed {
		return r.values[0].Position().Errorf("`rename_columns` renames %s; use its new name here, %s", r.name, now)
	}
	to := &column.Type
	if t.query.Columns == nil && (source >= 0 || len(r.values) == 1) {
		to = nil
	}
	for i, e := range r.values {
		value, err := t.compileTerm(p, e, to, &column.Type)
		if err != nil {
			return err
		} else if isKey && !value.Deterministic() {
			return e.Position().Errorf("the key column %s would differ each time, so a later change would miss its row; choose another key", r.name)
		}
		if column := len(p.output.Columns); (!value.Deterministic() || len(value.reads) < len(columnsIn(e))) && !slices.Contains(p.incidental, column) {
			p.incidental = append(p.incidental, column)
		}
		p.branches[i].results = append(p.branches[i].results, value)
		p.sameKeys = p.sameKeys && (!isKey || flinksql.Format(e) == flinksql.Format(r.values[0]))
	}
	p.output.Columns = append(p.output.Columns, column)
	return nil
}

// commonType returns the type that holds a result of every branch. A branch whose type is a guess goes along with the others.
func (t *table) commonType(p *program, r result) (cdc.Type, error) {
	common, types, err := t.unify(p, r, t.storedType(r.name))
	for i := 0; err != nil && i < len(types); i++ {
		if other, _, failure := t.unify(p, r, &types[i]); failure == nil {
			return other, nil
		}
	}
	return common, err
}

// unify is commonType with one best guess. It also returns the types that it has met.
func (t *table) unify(p *program, r result, best *cdc.Type) (common cdc.Type, types []cdc.Type, err error) {
	for _, e := range r.values {
		if isNull(e) {
			continue
		}
		value, err := t.compileTerm(p, e, nil, best)
		if err != nil {
			return common, nil, err
		}
		wide, ok := value.Type(), true
		if types = append(types, wide); common.ID != 0 {
			wide, ok = cdc.Widen(common, wide)
		}
		if !ok || common.ID != 0 && (common.ID == cdc.String) != (value.Type().ID == cdc.String) {
			return common, types, e.Position().Errorf("column %s is %s here, and %s in an earlier branch; CAST one to the other", r.name, value.Type(), common)
		}
		if common = wide; common.ID == cdc.String && len(r.values) > 1 {
			common.Precision = 0 // a value may be longer than its column's type says, and must not be cut
		}
	}
	if common.ID == 0 {
		return common, nil, r.values[0].Position().Errorf("a bare NULL has no type; write CAST(NULL AS STRING), or the like")
	}
	return common, types, nil
}

// storedType returns the type of one of the target's columns, or nil if that is not known.
func (t *table) storedType(name string) *cdc.Type {
	if t.target == nil || t.target.ColumnIndex(name) < 0 {
		return nil
	}
	return &t.target.Columns[t.target.ColumnIndex(name)].Type
}
