package offload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/lakehouse"
)

func (s *sink) Describe(ctx context.Context, name string) (*cdc.Table, error) {
	if err := acquire(ctx, s.commits); err != nil {
		return nil, err
	}
	defer s.commits.Release(1)
	stored, err := s.warehouse.Load(ctx, s.database, name+changelogSuffix)
	if errors.Is(err, lakehouse.ErrNoTable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	contents, err := readContents(stored, changelogRole)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label(s.database, name+changelogSuffix), err)
	}
	table := &cdc.Table{Name: name, Columns: sourceColumns(stored)}
	for _, column := range contents.key {
		table.Key = append(table.Key, table.ColumnIndex(column))
	}
	// Another engine may have dropped a column of the key.
	if slices.Contains(table.Key, -1) {
		table.Key = nil
	}
	return table, nil
}

func sourceColumns(table *lakehouse.Table) []cdc.Column {
	return slices.DeleteFunc(table.Columns(), func(c cdc.Column) bool { return strings.HasPrefix(c.Name, cdc.MetadataPrefix) })
}
