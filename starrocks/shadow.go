package starrocks

import (
	"context"
	"fmt"

	"sidereal/internal/fault"
)

// Shadows makes the table in which another is rebuilt, and puts it in that one's place.
type Shadows struct{ catalog *catalog }

// NewShadows does not connect yet.
func NewShadows(config Config) (*Shadows, error) {
	catalog, err := newCatalog(config)
	return &Shadows{catalog}, err
}

// Close frees the connections.
func (s *Shadows) Close() { _ = s.catalog.db.pool.Close() }

// IdentityName returns the name under which a job knows a table's id.
func (s *Shadows) IdentityName(table string) string { return s.catalog.identityName(table) }

// ID returns a table's id, which outlasts a change of name, or "" if there is no such table.
func (s *Shadows) ID(ctx context.Context, table string) (string, error) {
	found, err := s.catalog.db.query(ctx, "describe "+s.IdentityName(table),
		"SELECT TABLE_ID FROM information_schema.tables_config WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", s.catalog.Database, table)
	if len(found) == 0 {
		return "", err
	}
	return found[0]["table_id"], err
}

// run runs a statement in which each %s is a table with its database.
func (s *Shadows) run(ctx context.Context, what, statement string, tables ...string) error {
	var names []any
	for _, table := range tables {
		if err := checkPathName("table", table); err != nil {
			return err
		}
		names = append(names, quote(s.catalog.Database)+"."+quote(table))
	}
	return s.catalog.db.exec(ctx, what+" "+s.IdentityName(tables[0]), fmt.Sprintf(statement, names...))
}

// CreateLike creates a shadow with a table's definition, unless it exists.
func (s *Shadows) CreateLike(ctx context.Context, shadow, table string) error {
	return s.run(ctx, "create", "CREATE TABLE IF NOT EXISTS %s LIKE %s", shadow, table)
}

// Drop drops a shadow if it exists.
func (s *Shadows) Drop(ctx context.Context, shadow string) error {
	if id, err := s.ID(ctx, shadow); id == "" { // nor may its database
		return err
	}
	return s.run(ctx, "drop", "DROP TABLE IF EXISTS %s", shadow)
}

// Install gives the shadow of an id the table's name, at once. The table, if there is one, gets the shadow's.
// It may be called again after any error.
func (s *Shadows) Install(ctx context.Context, shadow, id, table string) error {
	old, err := s.ID(ctx, table)
	if old == id || err != nil {
		return err
	}
	if err := checkPathName("table", table); err != nil {
		return err
	}
	clause := " SWAP WITH "
	if old == "" {
		clause = " RENAME "
	}
	refusal := s.catalog.db.exec(ctx, "replace "+s.IdentityName(table), "ALTER TABLE "+quote(s.catalog.Database)+"."+quote(shadow)+clause+quote(table))
	if refusal != nil && !fault.IsPassing(refusal) {
		return refusal
	}
	// A second swap would undo the first, so one whose reply was lost is given time to show.
	installed, err := s.catalog.poll(ctx, func() (bool, error) {
		now, err := s.ID(ctx, table)
		if fault.IsPassing(err) {
			err = nil
		}
		return now == id, err
	})
	switch {
	case installed || err != nil:
		return err
	case refusal != nil:
		return refusal
	}
	return fmt.Errorf("%s is not the table that was swapped in; has another been given its name?", s.IdentityName(table))
}
