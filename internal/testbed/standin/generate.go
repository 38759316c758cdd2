package standin

import (
	"errors"
	"sync"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/tablets"
)

// GeneratedColumns defines the twelve columns of a generated table. Only note is ever NULL.
const GeneratedColumns = tablets.GeneratedColumns

// Generated describes a table whose rows are computed from their ids as they are read. Two such tables agree in every
// row but those planted here.
type Generated struct {
	// Rows makes the ids 0 to Rows-1.
	Rows int64
	// Buckets and Replicas have the defaults of CREATE TABLE.
	Buckets, Replicas int
	// Missing are ids to leave out, and Extra others to add.
	Missing, Extra []int64
	// Changed names, for an id, the column that has another value.
	Changed map[int64]string
}

var generatedSchema = sync.OnceValue(func() *storage.Schema {
	create, _ := sqlparse.Parse("CREATE TABLE t (" + GeneratedColumns + ") PRIMARY KEY (id) DISTRIBUTED BY HASH (id)")
	schema, err := storage.NewSchema(create.(sqlparse.CreateTable), false)
	if err != nil {
		panic(err)
	}
	return schema
})

// Generate adds a read-only table with the primary key id to a database that exists. It takes no memory for its rows.
func (s *Server) Generate(database, table string, g Generated) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db, existing, err := s.findTable(database, table)
	switch {
	case db == nil:
		return err
	case existing != nil:
		return status.Refuse("Table '%s' already exists", table)
	case g.Rows < 0 || g.Buckets < 0 || g.Replicas < 0:
		return errors.New("a generated table needs sizes that are not negative")
	}
	schema := named(generatedSchema(), table)
	schema.Buckets, schema.Replicas, schema.SharedData = g.Buckets, g.Replicas, s.options.SharedData
	t := s.newTable(schema)
	if t.generated, err = tablets.Generated(schema, len(t.layout.replicas), g.Rows, g.Missing, g.Extra, g.Changed); err != nil {
		return err
	}
	t.loaded = g.Rows - int64(len(g.Missing)) + int64(len(g.Extra))
	t.committed, t.published, t.layout.filled = 1, 1, true
	db.tables[table] = t
	return nil
}

var unplanted = sync.OnceValue(func() *tablets.Snapshot {
	snapshot, _ := tablets.Generated(generatedSchema(), 1, 0, nil, nil, nil) // Only what is planted can be wrong.
	return snapshot
})

// GeneratedRow returns the row that a generated table has for an id, unless it is changed. Its values are as in Rows.
func GeneratedRow(id int64) map[string]*string {
	return printRow(generatedSchema().Columns, unplanted().Row(id))
}
