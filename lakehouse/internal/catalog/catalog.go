// Package catalog says which version of an Iceberg table is the newest, and lets one writer replace it.
// It has three kinds: the serverless one (serverless.go), and two that are services (served.go):
// Iceberg REST (rest*.go) and AWS Glue (glue*.go).
package catalog

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go/table"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/store"
)

var (
	// ErrNoTable says that a table has no version.
	ErrNoTable = errors.New("no such table")
	// ErrConflict says that a version is no longer its table's newest.
	ErrConflict = errors.New("the table has changed since it was loaded")
	// ErrForeign says that a table is of a kind that only other engines write.
	ErrForeign = errors.New("another engine has written it")
)

// Config chooses a catalog. The zero value is the serverless one.
type Config struct {
	REST *RESTConfig
	Glue *GlueConfig
}

// Name names a table. Each part can be a folder's name.
type Name struct{ Database, Table string }

// Catalog is a set of tables. It is safe for concurrent use, and its errors carry fault marks.
type Catalog interface {
	// String names the catalog for operators.
	String() string
	// CheckName refuses what this kind of catalog cannot hold. An empty Table checks only the database.
	CheckName(Name) error
	// Databases and Tables return sorted names. A missing database is empty.
	Databases(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, database string) ([]string, error)
	// Load returns a table's newest version, or ErrNoTable. It writes nothing. It refuses a table
	// that another catalog has in the same warehouse.
	Load(context.Context, Name) (*Version, error)
	// Draft returns the state before a table's first commit, without any request.
	Draft(name Name, at func(location string) (table.Metadata, error)) (*Version, error)
	// Close drops the idle connections.
	Close()
}

// Service is a catalog with a server.
type Service interface {
	Catalog
	// HasDatabase reports whether a database exists. It writes nothing.
	HasDatabase(ctx context.Context, database string) (bool, error)
}

// Open returns the catalog of a warehouse. It sends no request.
func Open(ctx context.Context, config Config, stores *store.Stores, keys store.S3Config) (Catalog, error) {
	var (
		server service
		err    error
	)
	switch {
	case config.REST != nil && config.Glue != nil:
		return nil, fault.Setupf("a lake has one catalog; choose REST or Glue")
	case config.REST != nil:
		server, err = newREST(ctx, *config.REST, keys)
	case config.Glue != nil:
		server, err = newGlue(ctx, *config.Glue, stores, keys)
	default:
		return serverless{stores.Home}, nil
	}
	if err != nil {
		return nil, err
	}
	return &served{service: server, stores: stores, claims: claims{stores.Home, server.String()}}, nil
}

// Version is one state of a table. It is never modified.
type Version struct {
	Metadata table.Metadata
	// Bytes is the size of its JSON.
	Bytes int
	// File is the location of its metadata file. A draft has none.
	File string
	// Folder holds the table's files.
	Folder store.Folder

	place place
}

// place is what a catalog knows of a version.
type place interface {
	stage(context.Context, *Version) (*Version, error)
	commit(context.Context, *Version, []table.Update) (*Version, error)
	confirm(context.Context, *Version) (*Version, error)
}

// Stage readies a draft for its files: it creates the database, and lets the catalog choose the location.
// It returns ErrConflict if the table is found to exist. Any other version is returned as it is.
func (v *Version) Stage(ctx context.Context) (*Version, error) { return v.place.stage(ctx, v) }

// Commit stores the version after v, or returns ErrConflict if the table's identity, current snapshot,
// schema or partition spec is no longer v's. After an error of any kind the updates may have been
// stored: only loading the table tells.
//
// In those respects, and in sidereal's properties, the result is v with the updates. In others it may
// hold what somebody else has committed meanwhile, such as an expiry of snapshots.
func (v *Version) Commit(ctx context.Context, updates []table.Update) (*Version, error) {
	return v.place.commit(ctx, v, updates)
}

// Confirm is a writer's commit of nothing: it returns ErrConflict if v's table is gone, and completes
// the work of a writer that died just after its commit.
func (v *Version) Confirm(ctx context.Context) (*Version, error) { return v.place.confirm(ctx, v) }
