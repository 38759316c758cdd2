package starrocks

import (
	"context"
	"database/sql"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/survey"
)

// FirstStart is what a new job does before it loads anything.
type FirstStart struct {
	// Tables are the job's targets, and Existing is what becomes of those that exist.
	Tables   []string
	Existing Existing
	// SQL, unless empty, is one statement to run after that, in the sink's database.
	SQL string
}

// Existing is what becomes of a table that a new job finds.
type Existing uint8

// The choices.
const (
	KeepTable Existing = iota
	// RequireEmpty fails if the table has rows.
	RequireEmpty
	TruncateTable
	// RecreateTable drops the table, which is then created like any that is missing.
	RecreateTable
)

// Acts reports whether there is anything to do.
func (f FirstStart) Acts() bool { return f.Existing != KeepTable || f.SQL != "" }

// Clears reports whether the rows of Tables are surely taken away.
func (f FirstStart) Clears() bool { return f.Existing == TruncateTable || f.Existing == RecreateTable }

// RunFirstStart carries out config.FirstStart, and returns the names under which a job knows the tables that may have been replaced.
// It may be called again, for as long as nothing has been loaded. Source is nil unless the job reads a StarRocks table.
func RunFirstStart(ctx context.Context, config Config, declared []*cdc.Table, source *ScanConfig) (replaced []string, err error) {
	c, err := newCatalog(config)
	if err != nil {
		return nil, err
	}
	defer c.db.pool.Close()
	if err := c.open(ctx, survey.AnyIdentity{}); err != nil {
		return nil, err
	}
	if source != nil && source.Database == c.Database && slices.Contains(c.FirstStart.Tables, source.Table) {
		if err := c.checkIsNotSource(ctx, *source); err != nil {
			return nil, err
		}
	}
	for _, table := range c.FirstStart.Tables {
		if err := c.clear(ctx, table, declared); err != nil {
			return nil, err
		}
		replaced = append(replaced, c.identityName(table))
	}
	if c.FirstStart.SQL == "" {
		return replaced, nil
	}
	for _, table := range declared { // the statement may need them
		described, err := c.describe(ctx, table.Name)
		if err == nil && described == nil && !c.NeverCreates {
			err = c.check(ctx, table)
		}
		if err != nil {
			return nil, err
		}
	}
	c.Logger.Info("running the statement of `first_start`, as the job is new")
	return replaced, c.db.execIn(ctx, "run `first_start.sql`", c.Database, c.FirstStart.SQL)
}

// checkIsNotSource fails if the target of the source's name is the source. Addresses do not tell that, as a cluster has many;
// tablets do. If either side refuses to name its tablets, the two count as different.
func (c *catalog) checkIsNotSource(ctx context.Context, source ScanConfig) error {
	described, err := c.describe(ctx, source.Table)
	if described == nil {
		return err
	}
	query := "SELECT " + quote(described.columns[0].name) + " FROM " + c.sqlName(source.Table)
	var tablets [2][]Tablet
	for i, cluster := range []Config{source.Config, c.Config} {
		cluster.Logger = c.Logger
		scanner := &Scanner{config: ScanConfig{Config: cluster, Table: source.Table}, client: newClient(cluster), catalog: c}
		tablets[i], _, err = scanner.askForPlan(ctx, query)
		if scanner.client.http.CloseIdleConnections(); err != nil && !fault.IsSetup(err) {
			return err
		}
	}
	same := func(a, b Tablet) bool {
		return a.ID == b.ID && slices.ContainsFunc(a.Replicas, func(backend string) bool { return slices.Contains(b.Replicas, backend) })
	}
	if len(tablets[0]) > 0 && slices.EqualFunc(tablets[0], tablets[1], same) {
		return fault.Setupf("%s is the table that the job reads: at both addresses it has the same tablets on the same BEs; "+
			"correct the sink's address, or load another table", c.identityName(source.Table))
	}
	return nil
}

// clear applies FirstStart.Existing to a table. It takes no rows away for a job that could not load in their place.
func (c *catalog) clear(ctx context.Context, table string, declared []*cdc.Table) error {
	if err := checkPathName("table", table); err != nil {
		return err
	}
	described, err := c.describe(ctx, table)
	if described == nil || c.FirstStart.Existing == KeepTable {
		return err
	}
	name := c.identityName(table)
	if c.FirstStart.Existing == RequireEmpty {
		return c.db.scan(ctx, "look for rows in "+name, quote(described.columns[0].name)+" FROM "+c.sqlName(table)+" LIMIT 1", func([]sql.NullString) error {
			return fault.Setupf("%s has rows, and a new job requires it to be empty; empty it, or load another table", name)
		})
	}
	if i := slices.IndexFunc(declared, func(t *cdc.Table) bool { return t.Name == table }); i >= 0 {
		if err = checkNames(declared[i]); err == nil && c.FirstStart.Existing == TruncateTable {
			err = c.check(ctx, declared[i])
		} else if err == nil {
			err = c.session.Load().version.checkFractions(declared[i], &target{})
		}
		if err != nil {
			return err
		}
	}
	statement := c.clearing(table)
	c.Logger.Warn("taking a table's rows away, as the job is new", "statement", statement)
	return c.db.exec(ctx, "clear "+name, statement)
}

// clearing returns the statement that takes a table's rows away. Without FORCE, StarRocks keeps them in its recycle bin for a while.
func (c *catalog) clearing(table string) string {
	if c.FirstStart.Existing == RecreateTable {
		return "DROP TABLE IF EXISTS " + c.sqlName(table)
	}
	return "TRUNCATE TABLE " + c.sqlName(table)
}

// execIn is exec for a statement whose names may lack their database.
func (q *queryPort) execIn(ctx context.Context, what, database, statement string) error {
	ctx, end, err := q.beginSlow(ctx, statementTimeout)
	if err != nil {
		return err
	}
	defer end()
	connection, err := q.pool.Conn(ctx)
	if err != nil {
		return q.failed(what, err)
	}
	defer connection.Close()
	if _, err = connection.ExecContext(ctx, "USE "+quote(database)); err == nil {
		_, err = connection.ExecContext(ctx, statement)
	}
	return q.failed(what, err)
}

// foretellFirstStart warns of what a new job would do to a table, which may be nil, and returns the table as that leaves it.
func (p *preview) foretellFirstStart(described *target) *target {
	const onlyNew = "a job that has run before leaves it as it is"
	first := p.FirstStart
	if first.SQL != "" {
		p.report.Add(survey.Unchecked, p.subject, "a new job first runs the statement of `first_start`", "")
	}
	switch {
	case described == nil || first.Existing == KeepTable:
	case first.Existing == RequireEmpty:
		p.report.Add(survey.Unchecked, p.subject, "a new job stops if it has rows", "")
	default:
		p.report.Add(survey.Warning, p.subject, "a new job takes all of its rows away, by "+p.catalog.clearing(p.Table.Name), onlyNew)
		if first.Existing == RecreateTable {
			return nil
		}
	}
	return described
}

func (c *catalog) errMissing(table string) error {
	return fault.Setupf("%s does not exist, and this job may not create it; create it, or correct its name", c.identityName(table))
}
