package lakehouse

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/ahead"
	"sidereal/lakehouse/internal/catalog"
)

// Find is Load for a name that a person gave: its ErrNoTable is a set-up error that names the tables there are.
func (w *Warehouse) Find(ctx context.Context, database, table string) (*Table, error) {
	t, err := w.Load(ctx, database, table)
	if errors.Is(err, ErrNoTable) {
		return nil, fault.Setupf("%w; %s", err, w.DescribeTables(ctx, database))
	}
	return t, err
}

// Candidates is a quicker Tables, which no broken table fails. More of its names may turn out to be no table.
func (w *Warehouse) Candidates(ctx context.Context, database string) ([]string, error) {
	if err := w.checkDatabase(database); err != nil {
		return nil, err
	}
	names, err := catalog.Candidates(ctx, w.catalog, database)
	return slices.DeleteFunc(names, func(name string) bool { return w.checkTable(database, name) != nil }), err
}

// DescribeTables names the tables that someone who missed one may have meant: those of a database, or if it has none, all.
func (w *Warehouse) DescribeTables(ctx context.Context, database string) string {
	const mostNamed = 50
	names, err := w.firstTables(ctx, mostNamed+1, database)
	if err == nil && len(names) == 0 {
		var databases []string
		if databases, err = w.Databases(ctx); err == nil {
			names, err = w.firstTables(ctx, mostNamed+1, databases...)
		}
	}
	switch {
	case err != nil:
		return "listing the others failed: " + err.Error()
	case len(names) == 0:
		return w.catalog.String() + " holds no tables"
	case len(names) > mostNamed:
		names[mostNamed] = "and more, which `sidereal lake tables` lists"
	}
	return "the tables are " + strings.Join(names, ", ")
}

// firstTables returns at most count qualified names.
func (w *Warehouse) firstTables(ctx context.Context, count int, databases ...string) (names []string, err error) {
	var candidates []catalog.Name
	for _, database := range databases {
		if w.checkDatabase(database) != nil {
			continue
		}
		tables, err := w.Candidates(ctx, database)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			candidates = append(candidates, catalog.Name{Database: database, Table: table})
		}
	}
	probes := func(yield func(ahead.Task[string], error) bool) {
		for _, name := range candidates {
			if !yield(ahead.Task[string]{Run: func(ctx context.Context, emit func(string, int64) error) error {
				if _, err := w.catalog.Load(ctx, name); errors.Is(err, ErrNoTable) {
					return nil
				}
				return emit(name.Database+"."+name.Table, 0)
			}}, nil) {
				return
			}
		}
	}
	for name, err := range ahead.Run(ctx, ahead.Limits{Tasks: 16}, func(context.Context) iter.Seq2[ahead.Task[string], error] { return probes }) {
		if names = append(names, name); err != nil || len(names) == count {
			return names, err
		}
	}
	return names, nil
}
