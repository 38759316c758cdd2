package snowflake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// object is a table, stage or pipe. Its JSON form is part of a token's.
type object struct {
	Name string `json:"name"`
	// Created tells it from another of its name. It is empty for one that is missing.
	Created string `json:"created"`
}

var notAlphanumeric = regexp.MustCompile(`[^A-Z0-9]`)

// namePart makes a text fit into the name of a stage or pipe.
func namePart(text string) string {
	part := notAlphanumeric.ReplaceAllString(strings.ToUpper(text), "_")
	return part[:min(len(part), 100)]
}

func (c *Config) stageName() string { return "SIDEREAL_" + namePart(c.Job) }

func (c *Config) pipePrefix(table string) string { return c.stageName() + "_" + namePart(table) + "_" }

// pipeName gives a table or stage that was created again new pipes, since the old ones stay bound to what was dropped.
// So no pipe is ever replaced, which would have it forget its files.
func (c *Config) pipeName(table, stage object, partition *cdc.Partition) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.Job, table.Name, table.Created, stage.Created, partition.Name}))
	return fmt.Sprintf("%s%d_%X", c.pipePrefix(table.Name), max(partition.Number, 0), sum[:6])
}

func (c *Config) createStage() string {
	return "CREATE STAGE IF NOT EXISTS " + c.qualify(c.stageName())
}

func (c *Config) createTable(table string) string {
	return "CREATE TABLE IF NOT EXISTS " + c.qualify(table) + " (METADATA VARIANT, CONTENT VARIANT)"
}

// copyInto is the definition of a table's pipes. It loads a file whole or not at all.
func (c *Config) copyInto(table string) string {
	return fmt.Sprintf("COPY INTO %s (METADATA, CONTENT) FROM (SELECT $1:metadata, $1:content FROM %s) FILE_FORMAT = (TYPE = JSON COMPRESSION = GZIP) ON_ERROR = SKIP_FILE",
		c.qualify(table), quoteText("@"+c.qualify(c.stageName())))
}

// createView returns "" if there is to be none.
func (c *Config) createView(changes *cdc.Changes) (string, error) {
	if c.ViewOf == nil {
		return "", nil
	}
	table, view := changes.Table.Name, ViewName(changes.Table.Name)
	if err := checkName(view); err != nil {
		return "", fault.Setup(err)
	}
	statement, err := c.ViewOf(changes.Origins[0].Partition.Topic).SQL(c.qualify(view), c.qualify(table))
	return statement, fault.Setup(err)
}

// show returns the objects of a kind by name: those that match a pattern, and maybe more.
func (s *sink) show(ctx context.Context, kind, pattern string) (map[string]resultRow, error) {
	pattern = strings.ReplaceAll(pattern, `\`, "_") // it would escape the next character
	rows, err := s.sessions.run(ctx, fmt.Sprintf("SHOW %s LIKE %s IN SCHEMA %s", kind, quoteText(pattern), s.config.schemaName()))
	byName := map[string]resultRow{}
	for _, row := range rows {
		byName[row["name"]] = row
	}
	return byName, err
}

// create returns the object that a statement has made, unless another process was quicker.
func (s *sink) create(ctx context.Context, kind, name, statement string) (resultRow, error) {
	if _, err := s.sessions.run(ctx, statement); err != nil {
		return nil, err
	}
	found, err := s.show(ctx, kind, name)
	if err == nil && found[name]["created_on"] == "" {
		return nil, fault.Setupf("%s is not among the %s that the role sees, and cannot be created; grant the role privileges on it, or free its name",
			s.config.qualify(name), strings.ToLower(kind))
	}
	return found[name], err
}

func (s *sink) findStage(ctx context.Context) (object, error) {
	name := s.config.stageName()
	found, err := s.show(ctx, "STAGES", name)
	if row := found[name]; row != nil && !strings.HasPrefix(row["type"], "INTERNAL") {
		err = fault.Setupf("stage %s is not an internal one; rename it, or give the pipeline another `name`", s.config.qualify(name))
	}
	return object{name, found[name]["created_on"]}, err
}

func (s *sink) ensureStage(ctx context.Context) (object, error) {
	stage, err := s.findStage(ctx)
	if err != nil || stage.Created != "" {
		return stage, err
	}
	row, err := s.create(ctx, "STAGES", stage.Name, s.config.createStage())
	return object{stage.Name, row["created_on"]}, err
}

func (s *sink) findTable(ctx context.Context, name string) (object, error) {
	if err := checkName(name); err != nil {
		return object{}, fault.Setup(err)
	}
	found, err := s.show(ctx, "TABLES", name)
	return object{name, found[name]["created_on"]}, err
}

// checkIdentity fails if the job has known another table of that name.
func (s *sink) checkIdentity(ctx context.Context, table object) error {
	name := fmt.Sprintf("Snowflake table %s.%s.%s", s.config.Database, s.config.Schema, table.Name)
	return s.term.Load().identities.Check(ctx, name, table.Created)
}

// ensureTable creates the changes' table if it is missing. Once a term it checks its columns, and makes its view.
func (s *sink) ensureTable(ctx context.Context, changes *cdc.Changes) (object, error) {
	table, err := s.findTable(ctx, changes.Table.Name)
	if err == nil && table.Created == "" {
		table, err = s.makeTable(ctx, table)
	}
	if err != nil {
		return table, err
	}
	checked := &s.term.Load().checked
	if _, done := checked.Load(table); done {
		return table, nil
	} else if err := s.checkColumns(ctx, table.Name); err != nil {
		return table, err
	} else if err := s.checkIdentity(ctx, table); err != nil { // only now, so that to replace a table that was refused is no loss
		return table, err
	}
	view, err := s.config.createView(changes)
	if view != "" {
		_, err = s.sessions.run(ctx, view)
	}
	if err == nil {
		checked.Store(table, nil)
	}
	return table, err
}

func (s *sink) makeTable(ctx context.Context, missing object) (object, error) {
	if err := s.checkIdentity(ctx, missing); err != nil {
		return missing, err
	}
	row, err := s.create(ctx, "TABLES", missing.Name, s.config.createTable(missing.Name))
	if err == nil {
		s.config.Logger.Info("created a table", "table", missing.Name)
	}
	return object{missing.Name, row["created_on"]}, err
}

// checkColumns fails unless a table takes every row.
func (s *sink) checkColumns(ctx context.Context, table string) error {
	columns, err := s.sessions.run(ctx, "DESCRIBE TABLE "+s.config.qualify(table))
	if err != nil {
		return err
	}
	unfit := func(format string, args ...any) error {
		return fault.Setupf("table %s %s, or give the topic another `name` under `tables`", s.config.qualify(table), fmt.Sprintf(format, args...))
	}
	has := map[string]bool{}
	for _, column := range columns {
		name, required := column["name"], column["null?"] == "N"
		switch has[name] = true; {
		case name != "METADATA" && name != "CONTENT":
			if required && column["default"] == "" {
				return unfit("needs a value for column %s; give that a default", name)
			}
		case column["type"] != "VARIANT":
			return unfit("has column %s as %s; make it a VARIANT", name, column["type"])
		case name == "CONTENT" && required:
			return unfit("has CONTENT as NOT NULL, and so cannot hold a tombstone; drop the constraint")
		}
	}
	for _, name := range []string{"METADATA", "CONTENT"} {
		if !has[name] {
			return unfit("has no column %s; add it as a VARIANT", name)
		}
	}
	return nil
}

func (s *sink) findPipes(ctx context.Context, table string) (map[string]resultRow, error) {
	return s.show(ctx, "PIPES", s.config.pipePrefix(table)+"%")
}

// ensurePipe takes the pipe's row, which is nil if it is missing.
func (s *sink) ensurePipe(ctx context.Context, table, name string, row resultRow) (pipe object, err error) {
	definition := s.config.copyInto(table)
	if row == nil {
		if row, err = s.create(ctx, "PIPES", name, "CREATE PIPE IF NOT EXISTS "+s.config.qualify(name)+" AS "+definition); err != nil {
			return pipe, err
		}
	}
	if squeezed := func(text string) string { return strings.Join(strings.Fields(text), "") }; !strings.EqualFold(squeezed(row["definition"]), squeezed(definition)) {
		return pipe, fault.Setupf("pipe %s is not defined as %q; drop it, and it is made anew", s.config.qualify(name), definition)
	}
	return object{name, row["created_on"]}, nil
}
