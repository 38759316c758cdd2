package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/store"
)

const (
	claimsFolder = ".catalogs"
	claimFormat  = 1
)

// claims are the files <database>/.catalogs/<table>, which say what service has a table. Without them, a job
// that is pointed at another catalog would take its tables for missing, and start them again.
// They lie outside the tables' folders, where no engine's orphan removal looks.
type claims struct {
	store store.Store
	// owner names the catalog that asks, and is empty for the serverless one.
	owner string
}

type claim struct {
	Format  int    `json:"format"`
	Catalog string `json:"catalog"`
}

func (claims) key(name Name) string { return name.Database + "/" + claimsFolder + "/" + name.Table }

func (c claims) put(ctx context.Context, name Name) error {
	data, err := json.Marshal(claim{claimFormat, c.owner})
	if err != nil {
		return err
	}
	return c.store.Put(ctx, c.key(name), append(data, '\n'))
}

// check refuses a table that another catalog has.
func (c claims) check(ctx context.Context, name Name) error {
	data, err := c.store.Get(ctx, c.key(name))
	if errors.Is(err, fs.ErrNotExist) {
		return c.checkNotServerless(ctx, name)
	} else if err != nil {
		return err
	}
	var found claim
	file := c.store.URL(c.key(name))
	if json.Unmarshal(data, &found) != nil || found.Format != claimFormat || found.Catalog == "" {
		return fault.Setupf("%s, which names the table's catalog, is not of format %d; use the sidereal that wrote it, or delete it", file, claimFormat)
	}
	if found.Catalog != c.owner {
		return fault.Setupf("it belongs to %s; name that catalog under `sinks.lake.catalog` (or with --config or --catalog), "+
			"move the table as docs/catalogs.md describes, or, to start a new one, delete %s", found.Catalog, file)
	}
	return nil
}

func (c claims) checkNotServerless(ctx context.Context, name Name) error {
	if c.owner == "" {
		return nil
	}
	files := serverless{c.store}.files(name)
	number, _, err := files.newest(ctx)
	if err != nil || number == 0 {
		return err
	}
	return fault.Setupf("it belongs to the serverless catalog, and %s does not have it; remove `sinks.lake.catalog`, "+
		"register %s there as docs/catalogs.md describes, or, to start a new table, delete %s",
		c.owner, c.store.URL(files.key(number)), c.store.URL(files.folder))
}

// serverlessNumber returns the number of v's file, if that is one of the serverless catalog's.
func serverlessNumber(v *Version) (number int, ok bool) {
	digits, isNumbered := strings.CutPrefix(strings.TrimSuffix(path.Base(v.File), versionSuffix), "v")
	number, err := strconv.Atoi(digits)
	return number, isNumbered && err == nil
}

// checkRegistered refuses a version that was registered in a service although the serverless catalog has a newer one.
// Writing to it would lose the newer one's rows, and removing orphans would delete its files.
func checkRegistered(ctx context.Context, v *Version) error {
	number, ok := serverlessNumber(v)
	if !ok {
		return nil
	}
	files := versionFiles{v.Folder.Store, v.Folder.Key}
	last, err := files.lastListed(ctx)
	if err != nil || last <= number {
		return err
	}
	if head, err := files.head(ctx, last); err != nil || last == number+1 && bytes.Equal(head, retired) {
		return err
	}
	return fault.Setupf("the catalog has it as of %s, but the serverless catalog has gone on to version %d; "+
		"stop that writer, drop the table from the catalog without purging it, and register the newest version", v.File, last)
}

// fenceServerless takes the number after a registered version, so that a serverless writer that still runs cannot commit.
func fenceServerless(ctx context.Context, v *Version) error {
	number, ok := serverlessNumber(v)
	if !ok {
		return nil
	}
	if err := v.Folder.Store.Create(ctx, versionFiles{folder: v.Folder.Key}.key(number+1), retired); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return checkRegistered(ctx, v)
}
