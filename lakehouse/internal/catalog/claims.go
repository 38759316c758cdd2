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

// serverlessNumber returns the number of a metadata file that is named as the serverless catalog's are, or 0.
func serverlessNumber(file string) int {
	digits, isNumbered := strings.CutPrefix(strings.TrimSuffix(path.Base(file), versionSuffix), "v")
	if number, err := strconv.Atoi(digits); isNumbered && err == nil {
		return number
	}
	return 0
}

// registeredAt returns the number of the last serverless version that v is, or remembers, or 0.
func registeredAt(v *Version) int {
	number := serverlessNumber(v.File)
	for earlier := range v.Metadata.PreviousFiles() {
		number = max(number, serverlessNumber(earlier.MetadataFile))
	}
	return number
}

// checkRegistered refuses a table that was registered in a service although the serverless catalog has a newer version.
// Writing to it would lose the newer one's rows, and removing orphans would delete its files.
func checkRegistered(ctx context.Context, v *Version) error {
	number := registeredAt(v)
	if number == 0 {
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
	return fault.Setupf("it was registered at version %d, but the serverless catalog has gone on to version %d; "+
		"stop that writer, drop the table from the catalog without purging it, and register %s", number, last, files.store.URL(files.key(last)))
}

// fenceServerless takes the number after a registered version, so that a serverless writer that still runs cannot commit.
// It waits for the service's first own file, since some services number their files in the same way.
func fenceServerless(ctx context.Context, v *Version) error {
	number := registeredAt(v)
	if number == 0 || v.File == "" || serverlessNumber(v.File) != 0 {
		return nil
	}
	if err := v.Folder.Store.Create(ctx, versionFiles{folder: v.Folder.Key}.key(number+1), retired); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return checkRegistered(ctx, v)
}
