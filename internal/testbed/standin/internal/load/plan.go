package load

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The timezone header must not depend on the host.

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

const opColumn = "__op"

var opType = types.Type{Kind: types.TinyInt}

// field is a value that each row of the body holds.
type field struct {
	name string
	typ  types.Type
	// used is false for a temporary that no expression reads; its content is not looked at.
	used bool
}

// Plan maps the fields of a body to the columns of a table.
type Plan struct {
	Params Params
	schema *storage.Schema
	fields []field
	paths  []jsonPath
	// columns are the ones written, in table order; sources computes each from the fields.
	columns storage.Columns
	sources []expr.Compiled
	op      expr.Compiled
}

// NewPlan checks a load against a schema.
func NewPlan(params Params, schema *storage.Schema) (*Plan, error) {
	p := &Plan{Params: params, schema: schema}
	if schema.Model != storage.Primary && (params.partial || params.debezium) {
		return nil, status.Refuse("Only primary key table support partial update and envelope")
	}
	zone, err := parseZone(params.zone)
	if err != nil {
		return nil, err
	}
	var items []sqlparse.LoadColumn
	if params.columns != "" {
		if items, err = sqlparse.ParseLoadColumns(params.columns); err != nil {
			return nil, err
		}
	}
	mappings, err := p.declareFields(items)
	if err != nil {
		return nil, err
	}
	if err := p.bind(mappings, zone); err != nil {
		return nil, err
	}
	if err := p.checkFieldTypes(); err != nil {
		return nil, err
	}
	if params.JSON && params.jsonPaths != "" {
		if p.paths, err = parseJSONPaths(params.jsonPaths); err != nil {
			return nil, err
		}
	}
	return p, p.checkMergeCondition()
}

func parseZone(name string) (*time.Location, error) {
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return time.FixedZone(name, seconds), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, status.Refuse("Unknown or incorrect time zone: '%s'", name)
	}
	return zone, nil
}

func (p *Plan) fieldIndex(name string) int {
	return slices.IndexFunc(p.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

// declareFields lists the body's fields, and returns the expressions by lower-case column name.
func (p *Plan) declareFields(items []sqlparse.LoadColumn) (map[string]sqlparse.Expr, error) {
	mappings := map[string]sqlparse.Expr{}
	for _, item := range items {
		switch folded := strings.ToLower(item.Name); {
		case item.Expr == nil && p.fieldIndex(item.Name) >= 0:
			return nil, status.Refuse("Duplicate column: %s", item.Name)
		case item.Expr == nil:
			p.declareField(item.Name)
		case mappings[folded] != nil:
			return nil, status.Refuse("Duplicate column mapping: %s", item.Name)
		case item.Name != opColumn && p.schema.Columns.Index(item.Name) < 0:
			return nil, status.Refuse("Mapping column is not in table. column: %s", item.Name)
		default:
			mappings[folded] = item.Expr
		}
	}
	if p.fields == nil {
		for _, column := range p.schema.Columns {
			p.declareField(column.Name)
		}
	}
	if p.Params.JSON && p.schema.Model == storage.Primary && p.fieldIndex(opColumn) < 0 && mappings[opColumn] == nil {
		p.declareField(opColumn)
	}
	return mappings, nil
}

// declareField leaves __op a mere temporary in other tables than primary-key ones, so their deletes insert.
func (p *Plan) declareField(name string) {
	f := field{name: name, typ: types.Type{Kind: types.Varchar}}
	if position := p.schema.Columns.Index(name); position >= 0 {
		f.typ, f.used = p.schema.Columns[position].Type, true
	} else if name == opColumn && p.schema.Model == storage.Primary {
		f.typ, f.used = opType, true
	}
	p.fields = append(p.fields, f)
}

// bind finds the source of each column.
func (p *Plan) bind(mappings map[string]sqlparse.Expr, zone *time.Location) error {
	computed := map[string]expr.Compiled{}
	for name, mapping := range mappings {
		if literal, ok := mapping.(sqlparse.Literal); ok && name == opColumn && !literal.Number {
			op := slices.Index([]string{"upsert", "delete"}, strings.ToLower(literal.Text))
			if op < 0 {
				return status.Refuse("load op type string not supported: %s", literal.Text)
			}
			computed[name] = expr.Constant(opType, int64(op))
			continue
		}
		var err error
		if computed[name], err = p.scope(name, zone).Compile(mapping); err != nil {
			return err
		}
	}
	source := func(name string) (expr.Compiled, bool) {
		if compiled, ok := computed[strings.ToLower(name)]; ok {
			return compiled, true
		}
		if i := p.fieldIndex(name); i >= 0 && p.fields[i].used {
			return expr.Compiled{Type: p.fields[i].typ, Eval: func(row []types.Value) types.Value { return row[i] }}, true
		}
		return expr.Compiled{}, false
	}
	for i, column := range p.schema.Columns {
		compiled, given := source(column.Name)
		switch {
		case column.Type.Kind == types.HLL && (given || !p.Params.partial) && !makesHLL(mappings[strings.ToLower(column.Name)]):
			return status.Refuse("HLL column must use hll_hash function, like %s=hll_hash(xxx)", column.Name)
		case given:
		case p.Params.partial && i < p.schema.KeyLength:
			return status.Refuse("key column %s not in partial update columns", column.Name)
		case p.Params.partial:
			continue
		case !column.HasDefault():
			return status.Refuse("Column has no default value. column: %s", column.Name)
		default:
			compiled = expr.Constant(column.Type, column.Fill())
		}
		if column.Type.Kind.IsSketch() && given && compiled.Type.Kind != column.Type.Kind {
			return status.Refuse("%s column %s must use a function that returns its type", column.Type, column.Name)
		}
		p.columns, p.sources = append(p.columns, column), append(p.sources, compiled)
	}
	var given bool
	if p.op, given = source(opColumn); !given || p.schema.Model != storage.Primary {
		p.op = expr.Constant(opType, int64(0))
	}
	return nil
}

// makesHLL goes by the name of the outermost function, not by its type.
func makesHLL(mapping sqlparse.Expr) bool {
	call, _ := mapping.(sqlparse.Call)
	return call.Function == "hll_hash" || call.Function == "hll_empty"
}

// scope reads every field that an expression names as text, which takes it out of strict mode's sight.
func (p *Plan) scope(target string, zone *time.Location) expr.Scope {
	return expr.Scope{Zone: zone, Column: func(name string) (int, types.Type, error) {
		text := types.Type{Kind: types.Varchar}
		i := p.fieldIndex(name)
		if i < 0 {
			return 0, text, status.Refuse("unknown reference column, column=%s, reference=%s", target, name)
		}
		p.fields[i].typ, p.fields[i].used = text, true
		return i, text, nil
	}}
}

func (p *Plan) checkFieldTypes() error {
	for _, f := range p.fields {
		inner := f.typ
		for inner.Kind == types.Array {
			inner = inner.Children[0]
		}
		switch {
		case inner.Kind.IsSketch():
			return status.Refuse("%s column %s must use a function that returns its type", f.typ, f.name)
		case p.Params.JSON && inner.Kind == types.Varbinary:
			return status.NotModelled("VARBINARY in JSON, which is documented as unsupported: column %s", f.name)
		case !p.Params.JSON && holdsStruct(f.typ):
			return status.NotModelled("STRUCT in CSV: column %s", f.name)
		}
	}
	return nil
}

func holdsStruct(t types.Type) bool {
	return t.Kind == types.Struct || slices.ContainsFunc(t.Children, holdsStruct)
}

func (p *Plan) checkMergeCondition() error {
	name := p.Params.mergeCondition
	switch position := p.columns.Index(name); {
	case name == "":
		return nil
	case p.schema.Model != storage.Primary:
		return status.Refuse("Conditional update only support primary key table %s", p.schema.Name)
	case position < 0:
		return status.Refuse("Merge condition column %s does not exist. If you are doing partial update with "+
			"condition update, please check condition column is in the given update columns. "+
			"Otherwise please check condition column is in table %s", name, p.schema.Name)
	case p.schema.IsKey(name):
		return status.Refuse("Merge condition column %s should not be primary key!", name)
	case !p.columns[position].Type.Kind.IsOrdered():
		return status.NotModelled("a merge condition of type %s", p.columns[position].Type)
	}
	return nil
}
