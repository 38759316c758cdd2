package starrocks

import (
	"context"

	"sidereal/cdc"
)

// Definition is what bears on the rows that loads leave in a table, beside the types of its columns.
type Definition struct {
	// Target is as the sink's Describe gives it.
	Target *cdc.Table
	// Defaulted names the columns in which a load that lacks them may store something else than NULL.
	Defaulted []string
	// Merges is set for a table without a primary key that makes one row of several, as under AGGREGATE KEY.
	Merges bool
}

// Definition returns nil if there is no such table. It needs QueryAddrs.
func (s *Scanner) Definition(ctx context.Context) (*Definition, error) {
	described, err := s.catalog.lookUp(ctx, s.config.Table)
	if described == nil {
		return nil, err
	}
	d := &Definition{Target: described.sourceTable(s.config.Table), Merges: !described.hasPrimaryKey() && described.model != "DUP_KEYS"}
	for _, column := range described.columns {
		if column.defaultValue != nil {
			d.Defaulted = append(d.Defaulted, column.name)
		}
	}
	return d, nil
}
