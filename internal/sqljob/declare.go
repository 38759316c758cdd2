package sqljob

import (
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// maxColumns is the most that a table or a query has.
const maxColumns = flinksql.MaxColumns

// table resolves a declaration. It may return nil after a problem.
func (j *job) table(s *flinksql.CreateTable) *table {
	at := j.locate(s.Path)
	t := &table{at: placeOf(s), address: at}
	if in := j.catalog(at.catalog); !s.Temporary && in.iceberg {
		t.keeper = in
	}
	var merging map[string]string
	if s.Like != nil {
		base := j.lookup(s.Like.Path)
		if base == nil {
			return nil
		} else if base.table == nil {
			j.fail(s.Like, "%s is a view, and LIKE takes a table; list the columns", base)
			return nil
		} else if !j.spend(copiedNodes * (len(base.table.columns) + len(base.table.pairs))) {
			return nil
		}
		merging = s.Like.Merging
		t.inherit(base.table, merging)
	}
	if len(t.columns)+len(s.Columns) > maxColumns {
		j.fail(s, "table %s has more than %d columns, which is the limit", at, maxColumns)
		return nil
	}
	j.addColumns(t, s.Columns, merging)
	j.addOptions(t, pairsOf(s.Options...), merging)
	if s.Key != nil && t.key != nil {
		j.fail(s.Key[0], "the table has a key from LIKE already; add EXCLUDING CONSTRAINTS, or remove this one")
	} else if s.Key != nil {
		t.key = j.physicalNames(t, s.Key, "PRIMARY KEY")
	}
	if s.PartitionedBy != nil && t.partitionedBy != nil {
		j.fail(s.PartitionedBy[0], "the table has partitions from LIKE already; add EXCLUDING PARTITIONS, or remove these")
	} else if s.PartitionedBy != nil {
		t.partitionedBy = j.physicalNames(t, s.PartitionedBy, "PARTITIONED BY")
	}
	if s.Watermark != nil && t.columnIndex(s.Watermark.Name) < 0 {
		j.fail(s.Watermark, "table %s has no column %s; correct the name", at, s.Watermark.Name)
	} else if s.Watermark != nil {
		j.note(s.Watermark, "WATERMARK", "nothing here waits for event time")
	}
	if len(t.physical()) == 0 {
		j.fail(s, "table %s has no physical column; list its columns, as in CREATE TABLE %s (id BIGINT, name STRING)", at, at.name)
	}
	if i := slices.IndexFunc(t.pairs, func(p translate.Pair) bool { return strings.EqualFold(p.Key, "connector") }); i >= 0 && t.keeper != nil {
		j.report.Fail(t.pairs[i].Place, "table %s is in an Iceberg catalog, where a table has no 'connector'; "+
			"write CREATE TEMPORARY TABLE, or for an Iceberg table remove the option (after LIKE, with EXCLUDING OPTIONS)", at)
	}
	return t
}

func (t *table) inherit(base *table, merging map[string]string) {
	takes := func(part string) bool { return merging[part] != "EXCLUDING" }
	for _, c := range base.columns {
		if c.isPhysical() || takes(c.part()) {
			t.columns = append(t.columns, c)
		}
	}
	if takes("CONSTRAINTS") {
		t.key = base.key
	}
	if takes("PARTITIONS") {
		t.partitionedBy = base.partitionedBy
	}
	if takes("OPTIONS") {
		t.pairs = slices.Clone(base.pairs)
	}
}

// part is what LIKE calls the column's kind.
func (c column) part() string {
	switch {
	case c.computed != nil:
		return "GENERATED"
	case c.metadata != "":
		return "METADATA"
	}
	return ""
}

func (j *job) addColumns(t *table, definitions []flinksql.ColumnDefinition, merging map[string]string) {
	inherited := len(t.columns)
	indexes := map[string]int{}
	for i, c := range t.columns {
		indexes[strings.ToLower(c.Name)] = i
	}
	for _, d := range definitions {
		c := column{
			Column: cdc.Column{Name: d.Name, Type: d.Type.Type, NotNull: d.Type.NotNull},
			at:     placeOf(d), declared: d.Type, computed: d.Computed, metadata: d.Metadata, virtual: d.Virtual,
		}
		switch i, taken := indexes[strings.ToLower(c.Name)]; {
		case !taken:
			indexes[strings.ToLower(c.Name)], t.columns = len(t.columns), append(t.columns, c)
		case i >= inherited:
			j.fail(d, "the table has a column %s already, and names here ignore letter case; rename one", t.columns[i].Name)
		case c.part() == t.columns[i].part() && merging[c.part()] == "OVERWRITING":
			t.columns[i] = c
		default:
			j.fail(d, "the table has a column %s from LIKE already; remove this one, or to replace one that is computed or metadata, "+
				"add OVERWRITING GENERATED or OVERWRITING METADATA", c.Name)
		}
	}
}

func (j *job) addOptions(t *table, own []translate.Pair, merging map[string]string) {
	inherited := map[string]bool{}
	for _, pair := range t.pairs {
		inherited[pair.Key] = merging["OPTIONS"] == "INCLUDING"
	}
	for _, pair := range own {
		if inherited[pair.Key] {
			j.report.Fail(pair.Place, "'%s': the table has this from LIKE already; write OVERWRITING OPTIONS, or remove it", pair.Key)
		}
	}
	t.pairs = append(t.pairs, own...)
}

// physicalNames returns the columns of a clause as the table spells them.
func (j *job) physicalNames(t *table, idents []flinksql.Ident, clause string) (names []string) {
	for _, ident := range idents[:min(len(idents), len(t.columns)+1)] {
		switch i := t.columnIndex(ident.Name); {
		case i < 0:
			j.fail(ident, "table %s has no column %s; correct the name", t.address, ident.Name)
		case !t.columns[i].isPhysical():
			j.fail(ident, "%s takes only physical columns, and %s is none; use another", clause, ident.Name)
		case slices.Contains(names, t.columns[i].Name):
			j.fail(ident, "%s names %s twice; remove one", clause, ident.Name)
		default:
			names = append(names, t.columns[i].Name)
		}
	}
	return names
}
