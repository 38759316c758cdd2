package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/store"
)

const (
	// ownProperties starts the names of the properties in which sidereal's writers keep their state.
	ownProperties = "sidereal."
	// placeholderProperty marks an empty table that only holds a name and a location for a first commit.
	// It is for services that cannot create a table together with its first snapshot.
	placeholderProperty = ownProperties + "placeholder"
)

// service is the server of a catalog.
type service interface {
	String() string
	CheckName(Name) error
	Databases(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, database string) ([]string, error)
	HasDatabase(ctx context.Context, database string) (bool, error)
	Close()

	createDatabase(ctx context.Context, database, location string) error
	// load gives ErrNoTable also for a missing database.
	load(context.Context, Name) (entry, error)
	// stage returns a draft as the service would have it, or a placeholder. It gives ErrConflict if there is a table.
	stage(ctx context.Context, name Name, draft table.Metadata) (entry, error)
	// swap replaces base, or gives ErrConflict. The updates lead from base to next.
	swap(ctx context.Context, name Name, base entry, updates []table.Update, next table.Metadata) (entry, error)
}

// entry is a table as a service has it.
type entry struct {
	metadata table.Metadata
	file     string
	bytes    int
	// stored is false for a table that the next swap creates.
	stored bool
}

func (e entry) isPlaceholder() bool {
	return e.metadata.Properties()[placeholderProperty] != "" && e.metadata.CurrentSnapshot() == nil
}

// served is what all catalogs with a server have in common.
type served struct {
	service
	stores *store.Stores
	claims claims
}

// unsafeInLocation matches what some engine would take for a part of a URL's syntax, or escape.
var unsafeInLocation = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Draft proposes a folder that no other table has had. One named only after the table could be that of a table
// which was renamed, or moved to another catalog, and whose files orphan removal would then delete.
func (c *served) Draft(name Name, at func(location string) (table.Metadata, error)) (*Version, error) {
	readable := unsafeInLocation.ReplaceAllString(name.Table, "_")
	unique := uuid.NewString()
	metadata, err := at(c.stores.Home.URL(name.Database + "/" + readable[:min(len(readable), 200)] + "-" + unique[len(unique)-12:]))
	if err != nil {
		return nil, err
	}
	return entered{catalog: c, name: name, entry: entry{metadata: metadata}}.version()
}

func (c *served) Load(ctx context.Context, name Name) (*Version, error) {
	found, err := c.loadTable(ctx, name)
	if errors.Is(err, ErrNoTable) {
		if refusal := c.claims.check(ctx, name); refusal != nil {
			// The claim may be of a writer that has just created the table, and calls this catalog by another address.
			if found, err = c.loadTable(ctx, name); errors.Is(err, ErrNoTable) {
				err = refusal
			}
		}
	}
	if err != nil {
		return nil, err
	}
	version, err := entered{catalog: c, name: name, entry: found, staged: true}.version()
	if err != nil {
		return nil, err
	}
	if err := checkRegistered(ctx, version); err != nil {
		// The newer version may be the service's own.
		if now, _ := c.load(ctx, name); now.file != found.file {
			err = fault.Passing(fmt.Errorf("%s was replaced while it was read", found.file))
		}
		return nil, err
	}
	return version, nil
}

func (c *served) loadTable(ctx context.Context, name Name) (entry, error) {
	found, err := c.load(ctx, name)
	if err == nil && found.isPlaceholder() {
		err = ErrNoTable
	}
	return found, err
}

func (c *served) ensureDatabase(ctx context.Context, database string) error {
	if exists, err := c.HasDatabase(ctx, database); exists || err != nil {
		return err
	}
	refusal := c.createDatabase(ctx, database, c.stores.Home.URL(database))
	if refusal == nil {
		return nil
	}
	// Services have many ways to say that another writer was faster.
	if exists, _ := c.HasDatabase(ctx, database); exists {
		return nil
	}
	return refusal
}

// entered is a version's place in a service.
type entered struct {
	catalog *served
	name    Name
	entry
	staged, claimed bool
	// overtaken is set if the service is known to have a newer version.
	overtaken bool
}

func (e entered) version() (*Version, error) {
	folder, err := e.catalog.stores.Folder(e.metadata.Location())
	if err != nil {
		return nil, err
	}
	return &Version{Metadata: e.metadata, Bytes: e.bytes, File: e.file, Folder: folder, place: e}, nil
}

func (e entered) stage(ctx context.Context, draft *Version) (_ *Version, err error) {
	if e.staged {
		return draft, nil
	}
	if err := e.catalog.ensureDatabase(ctx, e.name.Database); err != nil {
		return nil, err
	}
	if e.entry, err = e.catalog.stage(ctx, e.name, e.metadata); err != nil {
		return nil, err
	}
	e.staged = true
	staged, err := e.version()
	if err != nil || e.stored || staged.Folder.Location == draft.Folder.Location {
		return staged, err
	}
	return staged, e.checkVacant(ctx, staged.Folder)
}

// checkVacant refuses a folder of the service's choice that holds another table. A first metadata
// file proves nothing: it may be left from a creation that failed.
func (e entered) checkVacant(ctx context.Context, folder store.Folder) error {
	names, err := folder.Store.List(ctx, folder.Sub("metadata"), "")
	isOfTable := func(name string) bool {
		return strings.Contains(name, versionSuffix) && !strings.HasPrefix(name, "00000-")
	}
	if err != nil || !slices.ContainsFunc(names, isOfTable) {
		return err
	}
	if _, err := e.catalog.loadTable(ctx, e.name); err == nil {
		return ErrConflict
	} else if !errors.Is(err, ErrNoTable) {
		return err
	}
	return fault.Setupf("%s would put it at %s, which holds another table's files; register that table, delete the folder, "+
		"or give this table another name", e.catalog, folder.Location)
}

func (e entered) commit(ctx context.Context, base *Version, updates []table.Update) (*Version, error) {
	if !e.staged {
		staged, err := e.stage(ctx, base)
		if err != nil {
			return nil, err
		}
		if staged.Folder.Location != base.Folder.Location || !staged.Metadata.CurrentSchema().Equals(base.Metadata.CurrentSchema()) {
			return nil, errors.New("the catalog chooses its location or field ids, so its draft must be staged before files are written")
		}
		return staged.Commit(ctx, updates)
	}
	if e.overtaken {
		return nil, ErrConflict
	}
	updates = append(slices.Clip(updates), e.housekeeping()...)
	next, err := table.UpdateTableMetadata(e.metadata, updates, e.file)
	if err != nil {
		return nil, err
	}
	if e.entry, err = e.catalog.swap(ctx, e.name, e.entry, updates, next); err != nil {
		return nil, err
	}
	// A reply may show a later commit than ours. The caller knows nothing of that one's rows and marks, and must not build on it.
	if e.overtaken = !sameForWriters(e.metadata, next); e.overtaken {
		e.metadata = next
	}
	return e.claim(ctx)
}

// housekeeping returns the updates that a table needs whatever is committed.
func (e entered) housekeeping() (updates []table.Update) {
	properties := e.metadata.Properties()
	if _, ok := properties[placeholderProperty]; ok {
		updates = append(updates, table.NewRemovePropertiesUpdate([]string{placeholderProperty}))
	}
	if _, ok := properties[table.MetadataDeleteAfterCommitEnabledKey]; !ok {
		updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{table.MetadataDeleteAfterCommitEnabledKey: "true"}))
	}
	return updates
}

// claim returns the version once it is recorded that this catalog has the table.
func (e entered) claim(ctx context.Context) (*Version, error) {
	wasClaimed := e.claimed
	// A registered table needs its fence after the service's first own version.
	e.claimed = serverlessNumber(e.file) == 0
	version, err := e.version()
	if err != nil || wasClaimed {
		return version, err
	}
	if err := e.catalog.claims.put(ctx, e.name); err != nil {
		return nil, err
	}
	return version, fenceServerless(ctx, version)
}

func (e entered) confirm(ctx context.Context, base *Version) (*Version, error) {
	if !e.stored || e.isPlaceholder() {
		return base, nil
	}
	found, err := e.catalog.load(ctx, e.name)
	if errors.Is(err, ErrNoTable) || err == nil && found.metadata.TableUUID() != e.metadata.TableUUID() {
		return nil, ErrConflict
	} else if err != nil {
		return nil, err
	}
	return e.claim(ctx)
}

// sameForWriters reports whether two versions agree in all that a writer derives its state from.
func sameForWriters(a, b table.Metadata) bool {
	own := func(m table.Metadata) iceberg.Properties {
		properties := maps.Clone(m.Properties())
		maps.DeleteFunc(properties, func(name, _ string) bool { return !strings.HasPrefix(name, ownProperties) })
		return properties
	}
	snapshot := func(m table.Metadata) (id int64) {
		if current := m.CurrentSnapshot(); current != nil {
			id = current.SnapshotID
		}
		return id
	}
	return a.TableUUID() == b.TableUUID() && a.Version() == b.Version() && snapshot(a) == snapshot(b) &&
		strings.TrimSuffix(a.Location(), "/") == strings.TrimSuffix(b.Location(), "/") &&
		a.CurrentSchema().ID == b.CurrentSchema().ID && a.CurrentSchema().Equals(b.CurrentSchema()) && a.LastColumnID() == b.LastColumnID() &&
		a.DefaultPartitionSpec() == b.DefaultPartitionSpec() && a.PartitionSpec().Equals(b.PartitionSpec()) && maps.Equal(own(a), own(b))
}
