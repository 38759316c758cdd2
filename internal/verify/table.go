package verify

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/lakehouse"
	"sidereal/starrocks"
)

// The columns of the sink's own that are compared.
const (
	markColumn = lakehouse.DeletedColumn
	kindColumn = cdc.MetadataPrefix + "kind"
)

// table is the comparison of one table.
type table struct {
	*Result
	number     int
	rule       Rule
	definition *starrocks.Definition
	// against is Mirror, Source or OtherTable.
	against string
	// topics are those that have fed it, and none if any may.
	topics []string

	// columns are the table's that may be compared, and after them those that only a repair needs.
	columns []*column
	// key is empty for a table without one, whose rows are then their own keys.
	key []int
	// fixed is set once the columns to compare are settled.
	fixed bool
	// marking is the change that a delete is under cdc.SoftDeletes.
	marking []byte
	// hasKinds is set for a table without a key that has a row for every change, and not just the new rows.
	hasKinds bool
	// hidesMarked leaves out the rows that count as deleted, as only one of two tables marks them.
	hidesMarked bool

	// whole is set if a key that the reference does not know has no row. removes lets a repair go by that.
	whole, removes bool
	dropsRepeats   bool
	// lacksFiles is set if the source has lost files, which may have had the last change of any key.
	lacksFiles bool
	// withheld names a column that both sides have, and that a repair does not load.
	withheld string
	// floor has the positions up to which changes do not matter.
	floor cdc.Positions
	// loaded has those up to which the table has every change, and held those up to which the mirror has, and no other.
	loaded, held cdc.Positions
	truncations  []truncation
	// letters has the open dead letters by key.
	letters map[string]*letter
	// wanted is set if the look under way concerns the table.
	wanted bool
}

type column struct {
	cdc.Column
	isKey, hasDefault bool
	// onlyLoaded is set for a column that is not compared, but that a repair has to give.
	onlyLoaded bool
	// given is the reference's type, once that has shown one. fed is set once a change has had the column.
	given *cdc.Type
	fed   bool
	// off is set if the column has turned out not to be comparable.
	off bool
}

func (c *column) isCompared() bool { return !c.isKey && !c.off && !c.onlyLoaded }

func (c *column) isSinks() bool {
	return strings.HasPrefix(strings.ToLower(c.Name), cdc.MetadataPrefix)
}

func (t *table) keyed() bool { return len(t.key) > 0 }

func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

func has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func (t *table) skips(name string) bool {
	return slices.ContainsFunc(t.NotCompared, func(c Skipped) bool { return strings.EqualFold(c.Column, name) })
}

func (t *table) skip(name, why string) {
	if !t.skips(name) {
		t.NotCompared = append(t.NotCompared, Skipped{name, why})
	}
}

func (t *table) switchOff(c *column, why string) {
	c.off = true
	t.skip(c.Name, why)
}

// chooseColumns takes the table's columns, but for those that no reference of its kind can tell.
func (t *table) chooseColumns(described *cdc.Table, sketches, ignored []string) {
	var computed []string
	for name := range t.rule.Expressions {
		computed = append(computed, name)
	}
	for i, c := range described.Columns {
		isKey, name := slices.Contains(described.Key, i), strings.ToLower(c.Name)
		isOwn := name == kindColumn && len(described.Key) == 0 || name == markColumn && len(described.Key) > 0 && t.rule.Deletes == cdc.SoftDeletes
		switch {
		case isKey:
			t.key = append(t.key, len(t.columns))
		case has(ignored, name) && name != markColumn:
			t.skip(c.Name, "--ignore names it")
		case has(sketches, name):
			t.skip(c.Name, "equal values of a BITMAP, an HLL or a PERCENTILE need not have equal bytes")
		case has(t.rule.Volatile, name):
			t.skip(c.Name, "the query computes it by a clock or by chance")
		case has(computed, name) && t.against != OtherTable:
			t.skip(c.Name, "StarRocks computes it by a load expression")
		case strings.HasPrefix(name, cdc.MetadataPrefix) && !isOwn:
			t.skip(c.Name, "the sink adds it")
		}
		if t.skips(name) {
			continue
		} else if name == markColumn {
			c.Type, t.marking = cdc.Type{ID: cdc.Boolean}, append(bytes.Repeat([]byte{unchanged}, len(t.columns)), cellOf("true")...)
		}
		t.columns = append(t.columns, &column{Column: c, isKey: isKey, hasDefault: has(t.definition.Defaulted, name)})
	}
}

// learn takes the reference's columns, as it has them at some time. With toRepair it keeps those that only a load needs.
func (t *table) learn(shape *cdc.Table, toRepair bool) error {
	for _, i := range t.key {
		if shape.ColumnIndex(t.columns[i].Name) < 0 {
			return fmt.Errorf("%s has no column %s, which is of the table's key", t.Reference, t.columns[i].Name)
		}
	}
	for _, given := range shape.Columns {
		c := t.column(given.Name)
		switch {
		case c == nil:
			if !strings.HasPrefix(strings.ToLower(given.Name), cdc.MetadataPrefix) {
				t.skip(given.Name, "only the reference has it")
			}
			if toRepair && t.keyed() && t.isLoaded(given.Name) {
				t.columns = append(t.columns, &column{Column: cdc.Column{Name: given.Name, Type: given.Type}, onlyLoaded: true, given: &given.Type})
			} else if !strings.HasPrefix(strings.ToLower(given.Name), cdc.MetadataPrefix) && t.definition.Target.ColumnIndex(given.Name) >= 0 {
				t.withheld = given.Name
			}
		case !converts(given.Type, c.Type):
			t.switchOff(c, fmt.Sprintf("it is %s in the table, and %s in the reference", c.Type, given.Type))
			t.withheld = c.Name
		default:
			c.given = &given.Type
		}
	}
	return nil
}

// isLoaded reports whether a column of the source goes into the table in a way that cannot be compared.
func (t *table) isLoaded(name string) bool {
	for target, text := range t.rule.Expressions {
		if t.against != OtherTable && (strings.EqualFold(target, name) || strings.Contains(strings.ToLower(text), strings.ToLower(name))) {
			return true
		}
	}
	return has(t.rule.Volatile, name) && t.definition.Target.ColumnIndex(name) >= 0
}

// dropUngiven switches off the columns that the reference has not shown.
func (t *table) dropUngiven() {
	for _, c := range t.columns {
		if c.isCompared() && c.given == nil && (!c.isSinks() || t.against == OtherTable) {
			t.switchOff(c, "only the table has it")
		}
	}
}

// fix settles the columns, before the first scan. A source that has had no change yet tells nothing against any.
func (t *table) fix() {
	if t.fixed || !slices.ContainsFunc(t.columns, func(c *column) bool { return c.fed }) {
		t.fixed = true
		return
	}
	t.fixed = true
	t.dropUngiven()
	for _, c := range t.columns {
		if !t.keyed() && c.isCompared() && !c.fed && !c.isSinks() {
			t.switchOff(c, "the messages lack it, and without a key a row in flight is known only by its values")
		}
	}
}

// names returns the columns to read of a side that has some.
func (t *table) names(side *cdc.Table) (names []string) {
	for _, c := range t.columns {
		if !c.off && side.ColumnIndex(c.Name) >= 0 {
			names = append(names, c.Name)
		}
	}
	if t.hidesMarked && side.ColumnIndex(markColumn) >= 0 {
		names = append(names, markColumn)
	}
	return names
}
