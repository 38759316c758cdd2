package catalog

import "context"

// Candidates is Tables for a caller that goes on to load them. It looks into no folder, so it takes no request per table
// and no broken one fails it, but it may give more names for which Load gives ErrNoTable.
func Candidates(ctx context.Context, c Catalog, database string) ([]string, error) {
	if c, ok := c.(serverless); ok {
		return c.folders(ctx, database)
	}
	return c.Tables(ctx, database)
}
