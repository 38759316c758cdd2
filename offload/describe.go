package offload

import (
	"context"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// Describe goes by the changelog, and without one by the mirror.
func (s *sink) Describe(ctx context.Context, name string) (*cdc.Table, error) {
	var (
		stored   *lakehouse.Table
		contents contents
		err      error
	)
	if !s.config.NoChangelog {
		stored, contents, err = s.peek(ctx, name, changelogRole)
	}
	if stored == nil && err == nil && !s.config.NoMirror {
		// Whether the name is needed for a mirror shows only once the key is known.
		if stored, contents, err = s.peek(ctx, name, mirrorRole); fault.IsSetup(err) && !s.config.NoChangelog {
			err = nil
		}
	}
	if stored == nil {
		return nil, err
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
