package starrocks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// alterPollInterval is how often a schema change is asked after.
const alterPollInterval = 100 * time.Millisecond

// checkName refuses what SQL or a header cannot carry as text: StarRocks drops the backquotes in a name.
func checkName(kind, name string) error {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsRune(name, '`') || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.Setupf("StarRocks cannot take the %s name %q, which is empty, or has a backquote, a control character "+
			"or a space at one end; choose another `name`, or leave the column out of `columns`", kind, name)
	}
	return nil
}

// checkPathName is checkName for a name that is also part of a URL, whose escapes an FE undoes when it redirects.
func checkPathName(kind, name string) error {
	if strings.Contains(name, "/") || name == "." || name == ".." {
		return fault.Setupf("Stream Load cannot address the %s %q, whose name reads as a path; choose another name", kind, name)
	}
	return checkName(kind, name)
}

func checkNames(table *cdc.Table) error {
	if err := checkPathName("table", table.Name); err != nil {
		return err
	}
	for _, column := range table.Columns {
		if err := checkName("column", column.Name); err != nil {
			return err
		}
		if strings.EqualFold(column.Name, opColumn) {
			return fault.Setupf("table %s: StarRocks reserves the column name %s; leave it out of `columns`", table.Name, opColumn)
		}
	}
	return nil
}

// quote takes a name that checkName has passed.
func quote(name string) string { return "`" + name + "`" }

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func literal(text string) string { return "'" + literalEscapes.Replace(text) + "'" }

func definition(column cdc.Column, isKey, notNull bool) string {
	text := quote(column.Name) + " " + typeFor(column.Type, isKey).String()
	if isKey || notNull {
		return text + " NOT NULL"
	}
	return text + " NULL"
}

// createStatement makes a primary-key table, or for a source without a key, an append-only one.
func createStatement(database string, table *cdc.Table, properties map[string]string) string {
	var definitions, key []string
	model := "PRIMARY KEY"
	for _, i := range table.Key {
		definitions, key = append(definitions, definition(table.Columns[i], true, true)), append(key, quote(table.Columns[i].Name))
	}
	if len(table.Key) == 0 {
		model = "DUPLICATE KEY"
		for _, column := range originColumns {
			definitions = append(definitions, definition(column.Column, false, true))
		}
		key = []string{quote(originColumns[0].Name), quote(originColumns[1].Name)}
	}
	for i, column := range table.Columns {
		if !slices.Contains(table.Key, i) {
			// An append-only table also takes deletes, which may hold few columns.
			definitions = append(definitions, definition(column, false, column.NotNull && len(table.Key) > 0))
		}
	}
	statement := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s.%s (\n  %s\n) %s (%s)\nDISTRIBUTED BY HASH (%[5]s)",
		quote(database), quote(table.Name), strings.Join(definitions, ",\n  "), model, strings.Join(key, ", "))
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, literal(name)+" = "+literal(properties[name]))
	}
	if len(pairs) > 0 {
		statement += "\nPROPERTIES (" + strings.Join(pairs, ", ") + ")"
	}
	return statement
}

func (c *catalog) create(ctx context.Context, table *cdc.Table) (*target, error) {
	statement := createStatement(c.Database, table, c.TableProperties)
	if err := c.db.exec(ctx, fmt.Sprintf("create table %s.%s", c.Database, table.Name), statement); err != nil {
		return nil, err
	}
	c.Logger.Info("created a table", "statement", strings.Join(strings.Fields(statement), " "))
	return c.describeChanged(ctx, table.Name)
}

func (c *catalog) describeChanged(ctx context.Context, table string) (*target, error) {
	described, err := c.describe(ctx, table)
	if err == nil && described == nil {
		return nil, fault.Passing(fmt.Errorf("table %s.%s has not appeared yet", c.Database, table))
	}
	return described, err
}

// addColumns returns once the change has taken effect. Until then a load would drop the new values.
func (c *catalog) addColumns(ctx context.Context, table string, columns []cdc.Column) (*target, error) {
	// An earlier owner may have asked for the same columns.
	if _, err := c.awaitAlter(ctx, table); err != nil {
		return nil, err
	}
	described, err := c.describeChanged(ctx, table)
	if err != nil {
		return nil, err
	}
	var definitions []string
	for _, column := range columns {
		if described.column(column.Name) < 0 {
			definitions = append(definitions, definition(column, false, false))
		}
	}
	if len(definitions) == 0 {
		return described, nil
	}
	statement := fmt.Sprintf("ALTER TABLE %s.%s ADD COLUMN (%s)", quote(c.Database), quote(table), strings.Join(definitions, ", "))
	c.Logger.Info("adding columns", "statement", statement)
	if err := c.db.exec(ctx, statement, statement); err != nil {
		return nil, err
	}
	if cancelled, err := c.awaitAlter(ctx, table); err != nil {
		return nil, err
	} else if cancelled != "" {
		return nil, fault.Passing(fmt.Errorf("%s: %s", statement, cancelled))
	}
	return c.describeChanged(ctx, table)
}

// awaitAlter waits until no schema change is running on a table, and says why the last was cancelled, if it was.
func (c *catalog) awaitAlter(ctx context.Context, table string) (cancelled string, err error) {
	statement := fmt.Sprintf("SHOW ALTER TABLE COLUMN FROM %s WHERE TableName = %s ORDER BY JobId DESC LIMIT 1", quote(c.Database), literal(table))
	for giveUp := time.Now().Add(callTimeout); ; {
		jobs, err := c.db.query(ctx, statement, statement)
		switch {
		case err != nil:
			return "", err
		case len(jobs) == 0 || jobs[0]["state"] == "FINISHED":
			return "", nil
		case jobs[0]["state"] == "CANCELLED":
			return "cancelled: " + jobs[0]["msg"], nil
		case time.Now().After(giveUp):
			return "", fault.Passing(fmt.Errorf("a schema change on %s.%s is still %s", c.Database, table, jobs[0]["state"]))
		}
		select {
		case <-time.After(alterPollInterval):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}
