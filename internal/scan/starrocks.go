package scan

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/flinksql"
	"sidereal/internal/progress"
	"sidereal/internal/survey"
	"sidereal/starrocks"
)

// StarRocksConfig names a StarRocks table, and says how to read it.
type StarRocksConfig struct {
	// ScanConfig gets its Columns, Declared and AnySnapshot here.
	starrocks.ScanConfig
	// TabletsPerSplit is 0 for no limit. Parallelism is how many splits are fetched at once.
	TabletsPerSplit, Parallelism int
	// MixesSnapshots takes a tablet as it is now, once its pinned version is gone.
	MixesSnapshots bool
}

// Source returns the name under which the rules know the table.
func (c *StarRocksConfig) Source() cdc.SourceTable {
	return cdc.SourceTable{Database: c.Database, Name: c.Table}
}

// Use is what a job makes of a table, and so what it need not be sent.
type Use struct {
	// Route is as the decoder gets it.
	Route cdc.Route
	// Wheres has the condition of each branch of its query, or nil for one without.
	Wheres []flinksql.Expr
	// BatchRows returns the rows at which a batch is cut.
	BatchRows func() int
	// Opened is told the columns that are read, and the key, before any row is.
	Opened func(columns []cdc.Column, key []string)
	// Display may be nil.
	Display *progress.Display
}

// starRocks gives a table's rows as inserts. A split is some tablets of one BE, and a position is a tablet's id and
// a row's number in its spool, from 1.
type starRocks struct {
	StarRocksConfig
	use Use
	// describer sees the table as it is stored.
	describer *starrocks.Scanner
}

// OpenStarRocks returns a StarRocks table. It reads nothing yet.
func OpenStarRocks(config StarRocksConfig, use Use) (Table, error) {
	config.Section = "source.starrocks"
	if config.Declared = nil; len(config.QueryAddrs) == 0 {
		config.Declared = declaredIn(use.Route)
	}
	describer, err := starrocks.NewScanner(config.ScanConfig)
	if err != nil {
		return nil, err
	}
	if len(config.QueryAddrs) > 0 { // the table may have either name of a column that is renamed
		config.Declared = slices.Concat(declaredIn(use.Route), use.Route.Columns, use.Route.Types)
	}
	return &starRocks{config, use, describer}, nil
}

// declaredIn returns the columns to which a route gives a type, under their names in the source.
func declaredIn(route cdc.Route) []cdc.Column {
	columns := slices.Concat(route.Columns, route.Types)
	for old, now := range route.Renames {
		if i := (&cdc.Table{Columns: columns}).ColumnIndex(now); i >= 0 {
			columns[i].Name = old
		}
	}
	return columns
}

func (t *starRocks) Close() { t.describer.Close() }

func (t *starRocks) String() string {
	if t.Filter == "" {
		return t.Source().String()
	}
	return fmt.Sprintf("%s where %s", t.Source(), strings.Join(strings.Fields(t.Filter), " "))
}

// starRocksPin is the Plan of a Pin. Its JSON form is a stored format.
type starRocksPin struct {
	Scan *starrocks.ScanPlan `json:"scan"`
	// Tablets has the ids of each split's, in order.
	Tablets [][]int64 `json:"tablets"`
	// Columns names all that could have been read, and Key has the indexes of the key's.
	Columns []string `json:"columns"`
	Key     []int    `json:"key,omitempty"`
	// Pushed are the conditions of the job's query by which the scan chooses rows. Filter is all that it does.
	Pushed []string `json:"pushed,omitempty"`
	Filter string   `json:"filter,omitempty"`
}

func (t *starRocks) Pin(ctx context.Context) (*Pin, error) {
	if t.use.Route.Skip {
		return nil, fault.Setupf("a rule under `tables` skips %s, which leaves the job nothing to read; remove its `skip`", t.Source())
	}
	stored, err := t.describer.Describe(ctx)
	if err != nil {
		return nil, err
	}
	pinned := &starRocksPin{}
	stored, conditions, err := t.withoutOwnColumns(stored)
	if err != nil {
		return nil, err
	}
	for _, column := range stored.Columns {
		pinned.Columns = append(pinned.Columns, column.Name)
	}
	pinned.Key = stored.Key
	columns, err := pinned.columnsRead(stored.Name, t.use.Route)
	if err != nil {
		return nil, err
	}
	if len(t.QueryAddrs) > 0 && len(t.use.Wheres) > 0 { // or else the types are only declared
		sketches, err := t.describer.Sketches(ctx)
		if err != nil {
			return nil, err
		}
		pinned.Pushed = pushable(stored, sketches, t.use)
	}
	if conditions = append(conditions, pinned.Pushed...); t.Filter != "" && len(conditions) > 0 {
		conditions = append(conditions, "("+t.Filter+"\n)")
	} else if t.Filter != "" {
		conditions = []string{t.Filter}
	}
	pinned.Filter = strings.Join(conditions, " AND ")
	scanner, err := t.newScanner(columns, pinned.Filter, false)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	if pinned.Scan, err = scanner.Plan(ctx); err != nil {
		return nil, err
	}
	return t.split(pinned)
}

func (t *starRocks) newScanner(columns []string, filter string, anySnapshot bool) (*starrocks.Scanner, error) {
	config := t.ScanConfig
	config.Columns, config.Filter, config.AnySnapshot = columns, filter, anySnapshot
	return starrocks.NewScanner(config)
}

// The columns by which a sink tells rows that are none of the source's any more.
const (
	deletedColumn = cdc.MetadataPrefix + "deleted"
	kindColumn    = cdc.MetadataPrefix + "kind"
)

// withoutOwnColumns leaves out what a sink has added to a table, and returns the conditions that this calls for.
func (t *starRocks) withoutOwnColumns(stored *cdc.Table) (rest *cdc.Table, conditions []string, err error) {
	if stored.ColumnIndex(kindColumn) >= 0 && !strings.Contains(strings.ToLower(t.Filter), kindColumn) {
		return nil, nil, fault.Setupf("%s holds changes, and its deletes would be read as rows; choose the rows to read with `filter`, as in %s IN ('+I', '+U')",
			t.Source(), kindColumn)
	} else if stored.ColumnIndex(deletedColumn) >= 0 {
		conditions = []string{fmt.Sprintf("(`%s` IS NULL OR `%[1]s` = FALSE)", deletedColumn)}
	}
	rest = &cdc.Table{Name: stored.Name}
	for i, column := range stored.Columns {
		if strings.HasPrefix(strings.ToLower(column.Name), cdc.MetadataPrefix) {
			continue
		} else if slices.Contains(stored.Key, i) {
			rest.Key = append(rest.Key, len(rest.Columns))
		}
		rest.Columns = append(rest.Columns, column)
	}
	if len(rest.Key) < len(stored.Key) {
		rest.Key = nil
	}
	return rest, conditions, nil
}

// columnsRead names the columns that a route needs, and at least one.
func (p *starRocksPin) columnsRead(table string, route cdc.Route) (names []string, err error) {
	stored := &cdc.Table{Name: table, Key: p.Key}
	for _, name := range p.Columns {
		stored.Columns = append(stored.Columns, cdc.Column{Name: name})
	}
	if route.Watch != nil && !route.Watch.Keyed { // the query gives its own key, and no row is ever retracted
		stored.Key = nil
	}
	s, err := newShape(stored, route)
	if err != nil {
		return nil, err
	}
	for _, i := range s.from {
		names = append(names, p.Columns[i])
	}
	if names == nil {
		return p.Columns[:min(1, len(p.Columns))], nil
	}
	return names, nil
}

// maxShownSplits is how many splits a check lists.
const maxShownSplits = 10

func (t *starRocks) split(pinned *starRocksPin) (pin *Pin, err error) {
	splits := pinned.Scan.Splits(t.TabletsPerSplit)
	pin = &Pin{Notes: []string{
		"it is read by " + strings.ReplaceAll(pinned.Scan.Query, "\n)", ")"),
		fmt.Sprintf("it is read in %s of %s, up to %d at once", survey.Count(len(splits), "split"), survey.Count(len(pinned.Scan.Tablets), "tablet"), t.Parallelism),
	}}
	for n, tablets := range splits {
		var ids []int64
		for _, tablet := range tablets {
			ids = append(ids, tablet.ID)
		}
		pin.Splits = append(pin.Splits, fmt.Sprintf("%s%s-partition-%d", cdc.TableScheme, t.Source(), n))
		if pinned.Tablets = append(pinned.Tablets, slices.Sorted(slices.Values(ids))); n < maxShownSplits {
			pin.Notes = append(pin.Notes, fmt.Sprintf("split %d has %s of BE %s", n, survey.Count(len(ids), "tablet"), tablets[0].Replicas[0]))
		}
	}
	pin.Plan, err = json.Marshal(pinned)
	return pin, err
}

func (t *starRocks) Open(pin *Pin, state *State) (Snapshot, error) {
	var pinned starRocksPin
	if pin.Plan == nil {
		return nil, startAfresh{fmt.Errorf("the job has begun to read %s from the lake", t.Source())}
	} else if err := json.Unmarshal(pin.Plan, &pinned); err != nil {
		return nil, startAfresh{err}
	}
	read := pinned.Scan.Table()
	if err := t.checkServes(&pinned, read); err != nil {
		return nil, startAfresh{err}
	}
	if s, err := newShape(read, t.use.Route); err == nil && s.checkTypes(read) == nil { // or else the decoder says so
		var key []string
		for _, i := range s.table.Key {
			key = append(key, s.table.Columns[i].Name)
		}
		t.use.Opened(s.table.Columns[:len(s.from)], key)
	}
	return t.newTablets(pin, &pinned, state)
}

// checkServes fails if the config has changed, and needs columns or rows that the pinned scan leaves out.
func (t *starRocks) checkServes(pinned *starRocksPin, read *cdc.Table) error {
	columns, err := pinned.columnsRead(read.Name, t.use.Route)
	if err != nil {
		return fmt.Errorf("as the job began to read it, %w", err)
	}
	if i := slices.IndexFunc(columns, func(name string) bool { return read.ColumnIndex(name) < 0 }); i >= 0 {
		return fmt.Errorf("the job has begun to read %s without column %s, which the config now needs", t.Source(), columns[i])
	}
	now := pushable(read, nil, t.use)
	if i := slices.IndexFunc(pinned.Pushed, func(condition string) bool { return !slices.Contains(now, condition) }); i >= 0 {
		return fmt.Errorf("the job has begun to read only the rows of %s where %.200s, and its query no longer says that", t.Source(), pinned.Pushed[i])
	}
	return nil
}
