package lakehouse

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sidereal/internal/fault"
)

// Find is Load for a name that a person gave: its ErrNoTable is a set-up error that names the tables there are.
func (w *Warehouse) Find(ctx context.Context, database, table string) (*Table, error) {
	t, err := w.Load(ctx, database, table)
	if errors.Is(err, ErrNoTable) {
		return nil, fault.Setupf("%w; %s", err, w.DescribeTables(ctx, database))
	}
	return t, err
}

// DescribeTables names the tables that someone who missed one may have meant.
func (w *Warehouse) DescribeTables(ctx context.Context, database string) string {
	const mostNamed = 50
	names, err := w.qualifiedTables(ctx, database)
	if err == nil && len(names) == 0 {
		var databases []string
		if databases, err = w.Databases(ctx); err == nil {
			names, err = w.qualifiedTables(ctx, databases...)
		}
	}
	switch {
	case err != nil:
		return "listing the others failed: " + err.Error()
	case len(names) == 0:
		return w.catalog.String() + " holds no tables"
	case len(names) > mostNamed:
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
	}
	return "the tables are " + strings.Join(names, ", ")
}

func (w *Warehouse) qualifiedTables(ctx context.Context, databases ...string) ([]string, error) {
	var names []string
	for _, database := range databases {
		if checkDatabaseName(database) != nil {
			continue
		}
		tables, err := w.Tables(ctx, database)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			names = append(names, database+"."+table)
		}
	}
	return names, nil
}
