package transform

import (
	"sidereal/cdc"
	"sidereal/internal/fault"
)

// decoder runs queries over what another has decoded.
type decoder struct {
	cdc.Decoder
	// tables is by target, and nil for one without a query.
	tables map[string]*table
	// growth is how many times more memory a batch takes once its results are made, going by the last.
	growth float64
}

// NewDecoder returns a decoder whose changes have gone through their source table's query, where queryOf gives one.
// Each query has passed Check. The changes may have Faults, or be Unfit.
func NewDecoder(inner func(cdc.Router) cdc.Decoder, router cdc.Router, queryOf func(cdc.SourceTable) *Query) cdc.Decoder {
	d := &decoder{tables: map[string]*table{}, growth: 1}
	d.Decoder = inner(func(source cdc.SourceTable) (cdc.Route, error) {
		route, err := router(source)
		if err != nil || route.Skip {
			return route, err
		}
		q := queryOf(source)
		t, known := d.tables[route.Name]
		if !known && q != nil {
			t, d.growth = newTable(q, route), max(d.growth, float64(len(q.Branches)))
		}
		if d.tables[route.Name] = t; t == nil && q == nil {
			return route, nil
		} else if t == nil || t.query != q && t.query.Derivation() != q.Derivation() {
			return route, fault.Setupf("%s has another query than the other source tables of table %s; use the same, or another `name`", source, route.Name)
		}
		return t.watch(route)
	})
	return d
}

// Pending counts the source's rows, as it is not known yet which are kept.
func (d *decoder) Pending() cdc.Size {
	size := d.Decoder.Pending()
	size.Bytes = int(float64(size.Bytes) * d.growth)
	return size
}

func (d *decoder) Flush() (tables []*cdc.Changes) {
	decoded, made := d.Decoder.Pending().Bytes, 0
	for _, changes := range d.Decoder.Flush() {
		if t := d.tables[changes.Table.Name]; t != nil {
			in := changes
			if changes = t.apply(in); changes == nil {
				continue
			}
			made += max(0, sizeOf(changes)-sizeOf(in))
		}
		tables = append(tables, changes)
	}
	if decoded > 0 {
		d.growth = 1 + float64(made)/float64(decoded)
	}
	return tables
}

// originBytes is about what a row takes beside its values.
const originBytes = 100

func sizeOf(changes *cdc.Changes) int {
	size := len(changes.Kinds) * originBytes
	for _, column := range changes.Record.Columns() {
		size += int(column.Data().SizeInBytes())
	}
	return size
}
