package catalog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"
	"github.com/google/uuid"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
	"sidereal/lakehouse/internal/store"
)

// GlueConfig says how to reach AWS Glue's Data Catalog, with the credentials that S3 gets.
type GlueConfig struct {
	// Region is by default S3's, and CatalogID the credentials' account.
	Region, Endpoint, CatalogID string
	TLS                         tlsclient.Settings
	// Timeout limits each request. Zero is DefaultTimeout.
	Timeout time.Duration
}

// glueService keeps in each Glue table the location of a metadata file, which it writes itself.
type glueService struct {
	config    GlueConfig
	catalogID *string
	account   *store.AWS
	http      store.HTTPClient
	client    *glue.Client
	stores    *store.Stores
}

func newGlue(ctx context.Context, config GlueConfig, stores *store.Stores, keys store.S3Config) (service, error) {
	if config.Endpoint != "" && !isPlainURL(config.Endpoint) {
		return nil, fault.Setupf("Glue's `endpoint` is not valid; write it as in https://host, without an account or parameters")
	}
	account, err := store.NewAWS(ctx, keys)
	if err != nil {
		return nil, err
	}
	config.Region, config.Timeout = cmp.Or(config.Region, account.Config.Region), cmp.Or(config.Timeout, DefaultTimeout)
	g := &glueService{config: config, account: account, stores: stores,
		http: store.NewHTTPClient(account, tlsclient.HTTPPeer(config.TLS, "sinks.lake.catalog.tls", "catalog.endpoint"))}
	if config.CatalogID != "" {
		g.catalogID = &config.CatalogID
	}
	g.client = glue.NewFromConfig(account.Config, func(o *glue.Options) {
		// A swap that was sent again would be refused because of its own first attempt.
		o.Region, o.HTTPClient, o.Retryer, o.RetryMaxAttempts = config.Region, g.http, aws.NopRetryer{}, 0
		if config.Endpoint != "" {
			o.BaseEndpoint = &config.Endpoint
		}
	})
	return g, nil
}

func (g *glueService) String() string {
	name := strings.TrimSpace("the Glue catalog " + g.config.CatalogID)
	if g.config.Endpoint != "" {
		return name + " at " + g.config.Endpoint
	}
	return name + " in " + g.config.Region
}

func (g *glueService) Close() { g.http.Close() }

// The names that Iceberg's own Glue catalog takes. Glue folds others to lower case, which could make two tables one.
var glueDatabaseName, glueTableName = regexp.MustCompile(`^[a-z0-9_]{1,252}$`), regexp.MustCompile(`^[a-z0-9_]{0,255}$`)

func (*glueService) CheckName(name Name) error {
	const rule = "Glue's names have only lower-case letters, digits and underscores"
	if !glueDatabaseName.MatchString(name.Database) {
		return fault.Setupf("%q cannot name a lake database: %s, at most 252; change `sinks.lake.database`", name.Database, rule)
	}
	if !glueTableName.MatchString(name.Table) {
		return fault.Setupf("%q cannot name a lake table: %s; give the table another `name` under `tables`", name.Table, rule)
	}
	return nil
}

// request runs one call under the timeout, and marks its error.
func (g *glueService) request(ctx context.Context, operation string, call func(context.Context) error) error {
	defer pulse.Wait(ctx)()
	limited, cancel := context.WithTimeout(ctx, g.config.Timeout)
	defer cancel()
	cause := call(limited)
	switch {
	case cause == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case store.CredentialsFault(cause) != nil:
		return store.CredentialsFault(cause)
	case limited.Err() != nil:
		return fault.Passing(fmt.Errorf("%s in %s: no answer within `catalog.timeout`, which is %s", operation, g, g.config.Timeout))
	}
	var (
		refused smithy.APIError
		reply   interface{ HTTPStatusCode() int }
	)
	if !errors.As(cause, &refused) || !errors.As(cause, &reply) {
		if !fault.IsSetup(cause) { // as a mistake in the TLS settings is
			cause = fault.Passing(cause)
		}
		return fmt.Errorf("%s in %s: %w", operation, g, cause)
	}
	code, status := refused.ErrorCode(), reply.HTTPStatusCode()
	err := fmt.Errorf("%s in %s: %w", operation, g, glueError{code, secret.Excerpt(refused.ErrorMessage())})
	switch {
	case code == "ThrottlingException", status == http.StatusTooManyRequests:
		return fault.Overload(err)
	case code == "ExpiredTokenException" && g.account.Renew(), code == "OperationTimeoutException", code == "ConcurrentModificationException",
		code == "ResourceNotReadyException", code == "InternalServiceException", status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		// A process that was paused sends what it signed long ago.
		code == "InvalidSignatureException" && strings.Contains(refused.ErrorMessage(), "expired"):
		return fault.Passing(err)
	case code == "AccessDeniedException":
		return fault.Setupf("%w; allow glue:%s to the keys that the lake uses for S3, and grant it in Lake Formation if that guards the catalog", err, operation)
	case code == "ResourceNumberLimitExceededException":
		return fault.Setupf("%w; raise that quota of Glue's, or delete old tables and table versions", err)
	}
	return fault.Setupf("%w; check the AWS keys, and `region`, `endpoint` and `catalog_id` under `sinks.lake.catalog`", err)
}

type glueError struct{ code, message string }

func (e glueError) Error() string { return e.code + ": " + e.message }

const glueMissing = "EntityNotFoundException"

func glueCode(err error) string {
	refused, _ := errors.AsType[glueError](err)
	return refused.code
}

func (g *glueService) HasDatabase(ctx context.Context, database string) (bool, error) {
	err := g.request(ctx, "GetDatabase", func(ctx context.Context) error {
		_, err := g.client.GetDatabase(ctx, &glue.GetDatabaseInput{CatalogId: g.catalogID, Name: &database})
		return err
	})
	if glueCode(err) == glueMissing {
		return false, nil
	}
	return err == nil, err
}

func (g *glueService) createDatabase(ctx context.Context, database, location string) error {
	return g.request(ctx, "CreateDatabase", func(ctx context.Context) error {
		_, err := g.client.CreateDatabase(ctx, &glue.CreateDatabaseInput{CatalogId: g.catalogID,
			DatabaseInput: &types.DatabaseInput{Name: &database, LocationUri: &location}})
		return err
	})
}

func (g *glueService) Databases(ctx context.Context) (names []string, err error) {
	for pages := glue.NewGetDatabasesPaginator(g.client, &glue.GetDatabasesInput{CatalogId: g.catalogID}); err == nil && pages.HasMorePages(); {
		err = g.request(ctx, "GetDatabases", func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, database := range page.DatabaseList {
				names = append(names, aws.ToString(database.Name))
			}
			return nil
		})
	}
	slices.Sort(names)
	return names, err
}

func (g *glueService) Tables(ctx context.Context, database string) (names []string, err error) {
	for pages := glue.NewGetTablesPaginator(g.client, &glue.GetTablesInput{CatalogId: g.catalogID, DatabaseName: &database}); err == nil && pages.HasMorePages(); {
		err = g.request(ctx, "GetTables", func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, listed := range page.TableList {
				if isIceberg(&listed) {
					names = append(names, aws.ToString(listed.Name))
				}
			}
			return nil
		})
	}
	if glueCode(err) == glueMissing {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

func (g *glueService) getTable(ctx context.Context, name Name) (found *types.Table, err error) {
	err = g.request(ctx, "GetTable", func(ctx context.Context) error {
		reply, err := g.client.GetTable(ctx, &glue.GetTableInput{CatalogId: g.catalogID, DatabaseName: &name.Database, Name: &name.Table})
		if err == nil {
			found = reply.Table
		}
		return err
	})
	switch {
	case glueCode(err) == glueMissing:
		return nil, ErrNoTable
	case err != nil:
		return nil, err
	case found == nil:
		return nil, fault.Setupf("GetTable in %s: the reply has no table; check `catalog.endpoint`", g)
	case !isIceberg(found):
		return nil, fault.Setupf("%s has a table of that name that is not Iceberg's; drop it, or give this table another `name`", g)
	}
	return found, nil
}

func (g *glueService) load(ctx context.Context, name Name) (entry, error) {
	found, err := g.getTable(ctx, name)
	if err != nil {
		return entry{}, err
	}
	file := found.Parameters[metadataLocationParameter]
	data, err := g.readMetadata(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		if now, err := g.getTable(ctx, name); err != nil {
			return entry{}, err
		} else if now.Parameters[metadataLocationParameter] != file {
			return entry{}, fault.Passing(fmt.Errorf("%s was replaced while it was read", file))
		}
		return entry{}, fault.Setupf("its metadata file %s was deleted; restore it, or drop the table from %s", file, g)
	} else if err != nil {
		return entry{}, err
	}
	metadata, err := table.ParseMetadataBytes(data)
	if err != nil {
		return entry{}, fmt.Errorf("reading %s: %w", file, err)
	}
	return entry{metadata: metadata, file: file, bytes: len(data), stored: true}, nil
}

func (g *glueService) readMetadata(ctx context.Context, file string) ([]byte, error) {
	folder, err := g.stores.Folder(file[:max(strings.LastIndex(file, "/"), 0)])
	if err != nil {
		return nil, err
	}
	data, err := folder.Read(ctx, file)
	if err != nil || !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) { // other engines may compress it
		return data, err
	}
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(plain, maxMetadataBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	} else if len(data) > maxMetadataBytes {
		return nil, fault.Setupf("%s is larger than %d MiB; expire the table's snapshots", file, maxMetadataBytes>>20)
	}
	return data, nil
}

func (*glueService) stage(_ context.Context, _ Name, draft table.Metadata) (entry, error) {
	return entry{metadata: draft}, nil
}

// swap asserts all of base at once: Glue must point to base's file, and keep that VersionId until the update.
func (g *glueService) swap(ctx context.Context, name Name, base entry, _ []table.Update, next table.Metadata) (entry, error) {
	data, err := json.Marshal(next)
	if err != nil {
		return entry{}, err
	}
	folder, err := g.stores.Folder(next.Location())
	if err != nil {
		return entry{}, err
	}
	number := 0
	if base.stored {
		digits, _, _ := strings.Cut(path.Base(base.file), "-")
		previous, _ := strconv.Atoi(digits)
		number = previous + 1
	}
	file, err := folder.Write(ctx, fmt.Sprintf("metadata/%05d-%s%s", number, uuid.NewString(), versionSuffix), data)
	if err != nil {
		return entry{}, err
	}
	switch err := g.point(ctx, name, base, file, next); {
	case errors.Is(err, errStale):
		discard(ctx, folder, file)
		return entry{}, ErrConflict
	case slices.Contains([]string{"ConcurrentModificationException", "AlreadyExistsException", glueMissing}, glueCode(err)):
		// The file stays: a proxy may have sent the request twice, so that Glue points to it after all.
		return entry{}, ErrConflict
	case err != nil:
		return entry{}, err
	}
	if next.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		logged := slices.Collect(next.PreviousFiles())
		for old := range base.metadata.PreviousFiles() {
			if !slices.ContainsFunc(logged, func(kept table.MetadataLogEntry) bool { return kept.MetadataFile == old.MetadataFile }) {
				discard(ctx, folder, old.MetadataFile)
			}
		}
	}
	return entry{metadata: next, file: file, bytes: len(data), stored: true}, nil
}

// errStale is a conflict that was seen before anything was asked of Glue.
var errStale = errors.New("the table has another metadata file")

func (g *glueService) point(ctx context.Context, name Name, base entry, file string, next table.Metadata) error {
	if !base.stored {
		return g.request(ctx, "CreateTable", func(ctx context.Context) error {
			_, err := g.client.CreateTable(ctx, &glue.CreateTableInput{CatalogId: g.catalogID, DatabaseName: &name.Database,
				TableInput: glueTable(name.Table, &types.Table{}, file, next)})
			return err
		})
	}
	current, err := g.getTable(ctx, name)
	switch {
	case errors.Is(err, ErrNoTable), err == nil && current.Parameters[metadataLocationParameter] != base.file:
		return errStale
	case err != nil:
		return err
	case aws.ToString(current.VersionId) == "":
		return fault.Setupf("%s gives the table no VersionId, so two writers could overwrite each other's commits; use AWS's own Glue, or a REST catalog", g)
	}
	return g.request(ctx, "UpdateTable", func(ctx context.Context) error {
		_, err := g.client.UpdateTable(ctx, &glue.UpdateTableInput{CatalogId: g.catalogID, DatabaseName: &name.Database,
			TableInput: glueTable(name.Table, current, file, next), VersionId: current.VersionId, SkipArchive: new(true)})
		return err
	})
}

// discard deletes a metadata file that nothing points to. What it misses is left to orphan removal.
func discard(ctx context.Context, folder store.Folder, file string) {
	if key, err := folder.KeyOf(file); err == nil {
		_ = folder.Store.Delete(ctx, key)
	}
}
