package standin

import "sidereal/internal/testbed/standin/internal/storage"

// Exec runs one statement, whose table names must include their database. No hook sees it.
func (s *Server) Exec(sql string) error {
	_, err := (&session{server: s, unrestricted: true}).execute(sql)
	return err
}

// Rows returns the visible rows in key order, each value as the MySQL text protocol prints it; nil is NULL.
func (s *Server) Rows(database, table string) ([]map[string]*string, error) {
	s.mu.Lock()
	_, t, err := s.findTable(database, table)
	if err != nil {
		s.mu.Unlock()
		return nil, err
	}
	columns, stored, generated := t.Schema.Columns, t.Rows(), t.generated
	s.mu.Unlock()
	if generated != nil {
		if stored, err = generated.Rows(generated.Prune(nil), nil, -1); err != nil {
			return nil, err
		}
	}
	rows := make([]map[string]*string, len(stored))
	for i, row := range stored {
		rows[i] = printRow(columns, row)
	}
	return rows, nil
}

func printRow(columns storage.Columns, row storage.Row) map[string]*string {
	printed := make(map[string]*string, len(columns))
	for i, column := range columns {
		printed[column.Name] = column.Type.Print(row[i])
	}
	return printed
}

// LoadedRows counts the rows, deletes included, of all commits to a table. An unknown table has none.
func (s *Server) LoadedRows(database, table string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, t, err := s.findTable(database, table); err == nil {
		return t.loaded
	}
	return 0
}

// Transactions maps each label that any database remembers to its state, as get_load_state spells it.
func (s *Server) Transactions() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	states := map[string]string{}
	for _, db := range s.databases {
		for label, txn := range db.labels {
			states[label] = string(txn.state)
		}
	}
	return states
}
