package standin

import (
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/tablets"
)

// database and table names are case-sensitive.
type database struct {
	name   string
	tables map[string]*table
	// labels holds the latest transaction of each label that is remembered.
	labels map[string]*transaction
	// running holds the transactions that are not yet VISIBLE or ABORTED; finished the others, oldest first.
	running  map[*transaction]struct{}
	finished []*transaction
	changes  []*schemaChange
}

type table struct {
	*storage.Table
	id int64
	// partition changes at TRUNCATE. Rows written to an earlier one are lost.
	partition int64
	// versions counts commits since the last compaction, and loaded all the rows ever committed.
	versions int
	loaded   int64
	// committed and published count all commits, and those that are visible.
	committed, published int64
	layout               *layout
	// generated, unless nil, stands in for the stored rows, and makes the table read-only.
	generated *tablets.Snapshot
}

func (s *Server) newTable(schema *storage.Schema) *table {
	return &table{Table: storage.NewTable(schema), id: s.nextID(), layout: s.newLayout(schema)}
}

// version is that of every tablet of the table.
func (t *table) version() int64 { return 1 + t.published }

func (t *table) checkWritable() error {
	if t.generated != nil {
		return status.NotModelled("changes to the generated table %s", t.Schema.Name)
	}
	return nil
}

func newDatabase(name string) *database {
	return &database{
		name:    name,
		tables:  map[string]*table{},
		labels:  map[string]*transaction{},
		running: map[*transaction]struct{}{},
	}
}

func (s *Server) findDatabase(name string) (*database, error) {
	if name == "" {
		return nil, status.Refuse("No database selected")
	}
	db := s.databases[name]
	if db == nil {
		return nil, status.Refuse("Unknown database '%s'", name)
	}
	return db, nil
}

func (s *Server) findTable(databaseName, name string) (*database, *table, error) {
	db, err := s.findDatabase(databaseName)
	if err != nil {
		return nil, nil, err
	}
	t := db.tables[name]
	if t == nil {
		return db, nil, status.Refuse("Unknown table '%s.%s'", databaseName, name)
	}
	return db, t, nil
}
