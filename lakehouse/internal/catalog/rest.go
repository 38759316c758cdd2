package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/store"
)

// rest speaks Iceberg's REST protocol. iceberg-go gives the updates and requirements, but not the client: its
// own cannot stage a table before the files are written, and hides the status of a refusal.
type rest struct{ *restClient }

func newREST(ctx context.Context, config RESTConfig, keys store.S3Config) (service, error) {
	client, err := newRESTClient(ctx, config, keys)
	return rest{client}, err
}

func (rest) CheckName(Name) error { return nil }

// segment escapes a name for a path. Java's servers take a plus sign for a space.
func segment(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func namespacePath(database string) string { return "namespaces/" + segment(database) }

func tablePath(name Name) string {
	return namespacePath(name.Database) + "/tables/" + segment(name.Table)
}

func (r rest) HasDatabase(ctx context.Context, database string) (bool, error) {
	err := r.call(ctx, "looking up namespace "+database, http.MethodGet, namespacePath(database), nil, nil)
	if isMissing(err) {
		return false, nil
	}
	return err == nil, err
}

func (r rest) createDatabase(ctx context.Context, database, location string) error {
	properties := iceberg.Properties{}
	if !r.config.ChoosesLocations {
		properties["location"] = location
	}
	return r.call(ctx, "creating namespace "+database, http.MethodPost, "namespaces",
		map[string]any{"namespace": []string{database}, "properties": properties}, nil)
}

func (r rest) Databases(ctx context.Context) ([]string, error) {
	return r.list(ctx, "listing the namespaces", "namespaces")
}

func (r rest) Tables(ctx context.Context, database string) ([]string, error) {
	names, err := r.list(ctx, "listing namespace "+database, namespacePath(database)+"/tables")
	if isMissing(err) {
		return nil, nil
	}
	return names, err
}

func (r rest) list(ctx context.Context, action, path string) (names []string, err error) {
	seen := map[string]bool{}
	for query := ""; !seen[query]; {
		seen[query] = true
		var page struct {
			Next        string     `json:"next-page-token"`
			Namespaces  [][]string `json:"namespaces"`
			Identifiers []struct {
				Name string `json:"name"`
			} `json:"identifiers"`
		}
		if err := r.call(ctx, action, http.MethodGet, path+query, nil, &page); err != nil {
			return nil, err
		}
		for _, levels := range page.Namespaces {
			if len(levels) == 1 {
				names = append(names, levels[0])
			}
		}
		for _, identifier := range page.Identifiers {
			names = append(names, identifier.Name)
		}
		if page.Next == "" {
			slices.Sort(names)
			return names, nil
		}
		query = "?pageToken=" + segment(page.Next)
	}
	return nil, fault.Setupf("%s in %s: its pages go round in a circle; repair the server", action, r)
}

// exchange makes a request whose reply is a table.
func (r rest) exchange(ctx context.Context, action, method, path string, request any) (entry, error) {
	var reply struct {
		File     string          `json:"metadata-location"`
		Metadata json.RawMessage `json:"metadata"`
	}
	if err := r.call(ctx, action, method, path, request, &reply); err != nil {
		return entry{}, err
	}
	metadata, err := table.ParseMetadataBytes(reply.Metadata)
	if err != nil {
		return entry{}, fmt.Errorf("%s in %s: reading its metadata: %w", action, r, err)
	}
	return entry{metadata: metadata, file: reply.File, bytes: len(reply.Metadata), stored: true}, nil
}

func (r rest) load(ctx context.Context, name Name) (entry, error) {
	found, err := r.exchange(ctx, "loading it", http.MethodGet, tablePath(name), nil)
	if isMissing(err) {
		err = ErrNoTable
	}
	return found, err
}

func (r rest) stage(ctx context.Context, name Name, draft table.Metadata) (entry, error) {
	properties := iceberg.Properties{table.PropertyFormatVersion: strconv.Itoa(draft.Version())}
	maps.Copy(properties, draft.Properties())
	request := map[string]any{"name": name.Table, "schema": draft.CurrentSchema(), "properties": properties, "stage-create": true}
	if !r.config.ChoosesLocations {
		request["location"] = draft.Location()
	}
	path := namespacePath(name.Database) + "/tables"
	staged, err := r.exchange(ctx, "creating it", http.MethodPost, path, request)
	if refused := refusalOf(err); refused.cannotStage() {
		request["stage-create"], properties[placeholderProperty] = false, "true"
		staged, err = r.exchange(ctx, "creating it", http.MethodPost, path, request)
	} else if err == nil {
		return restage(draft, staged.metadata)
	}
	switch refused := refusalOf(err); {
	case isMissing(err): // the namespace was dropped just now
		return entry{}, ErrConflict
	case refused.status == http.StatusConflict:
		if staged, err = r.load(ctx, name); errors.Is(err, ErrNoTable) {
			return entry{}, fault.Setupf("%s refuses to create it (%s), but has no such table; if a view has that name, give the table another", r, refused.message)
		} else if err == nil && !staged.isPlaceholder() {
			return entry{}, ErrConflict
		}
	case fault.IsSetup(err) && !r.config.ChoosesLocations && strings.Contains(strings.ToLower(refused.message), "location"):
		err = fault.Setupf("%w; to let the catalog place the table, set `sinks.lake.catalog.table_location: catalog`", err)
	}
	return staged, err
}

// restage gives a draft the identity, location and default properties that the server chose. The field ids stay ours.
func restage(draft, staged table.Metadata) (entry, error) {
	properties := iceberg.Properties{}
	maps.Copy(properties, staged.Properties())
	maps.Copy(properties, draft.Properties())
	properties[table.PropertyFormatVersion] = strconv.Itoa(draft.Version())
	metadata, err := table.NewMetadataWithUUID(draft.CurrentSchema(), iceberg.UnpartitionedSpec, table.UnsortedSortOrder,
		strings.TrimSuffix(staged.Location(), "/"), properties, staged.TableUUID())
	return entry{metadata: metadata}, err
}

func (r rest) swap(ctx context.Context, name Name, base entry, updates []table.Update, next table.Metadata) (entry, error) {
	required, updates := requirements(base, updates), spellOut(updates, next)
	if !base.stored {
		updates = append(creation(base.metadata), updates...)
	}
	committed, err := r.exchange(ctx, "committing to it", http.MethodPost, tablePath(name), map[string]any{
		"identifier":   map[string]any{"namespace": []string{name.Database}, "name": name.Table},
		"requirements": required,
		"updates":      updates,
	})
	switch status := refusalOf(err).status; {
	case status == http.StatusConflict, isMissing(err):
		return entry{}, ErrConflict
	case status == http.StatusBadRequest:
		// No requirement covers the last sequence number, which a commit to another branch takes.
		if now, loadErr := r.load(ctx, name); loadErr == nil && (now.file != base.file || !base.stored) {
			return entry{}, ErrConflict
		} else if fault.IsPassing(loadErr) {
			return entry{}, loadErr
		}
	}
	return committed, err
}

// requirements asserts all that a commit may have been built on.
func requirements(base entry, updates []table.Update) []table.Requirement {
	if !base.stored {
		return []table.Requirement{table.AssertCreate()}
	}
	m := base.metadata
	var main *int64
	if current := m.CurrentSnapshot(); current != nil {
		main = &current.SnapshotID
	}
	required := []table.Requirement{
		table.AssertTableUUID(m.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, main),
		table.AssertCurrentSchemaID(m.CurrentSchema().ID), table.AssertLastAssignedFieldID(m.LastColumnID()),
		table.AssertDefaultSpecID(m.DefaultPartitionSpec()),
	}
	if last := m.LastPartitionSpecID(); last != nil {
		required = append(required, table.AssertLastAssignedPartitionID(*last))
	}
	// An expiry spares the snapshots of all branches and tags, as it found them.
	if lastAction(updates, table.UpdateRemoveSnapshots) >= 0 {
		for name, ref := range m.Refs() {
			if name != table.MainBranch {
				required = append(required, table.AssertRefSnapshotID(name, &ref.SnapshotID))
			}
		}
	}
	return required
}

// creation returns the updates that lead from nothing to a draft.
func creation(draft table.Metadata) []table.Update {
	return []table.Update{
		table.NewAssignUUIDUpdate(draft.TableUUID()), table.NewUpgradeFormatVersionUpdate(draft.Version()),
		table.NewAddSchemaUpdate(draft.CurrentSchema()), table.NewSetCurrentSchemaUpdate(-1),
		table.NewAddPartitionSpecUpdate(new(draft.PartitionSpec()), true), table.NewSetDefaultSpecUpdate(-1),
		table.NewAddSortOrderUpdate(new(draft.SortOrder())), table.NewSetDefaultSortOrderUpdate(-1),
		table.NewSetLocationUpdate(draft.Location()), table.NewSetPropertiesUpdate(draft.Properties()),
	}
}

// spellOut names the new schema and spec by their ids. Java's servers refuse "the last one added" if it
// equals an older one, as when a column is added and then dropped.
func spellOut(updates []table.Update, next table.Metadata) []table.Update {
	updates = slices.Clone(updates)
	replace := func(add, choose table.Update) {
		if i := lastAction(updates, choose.Action()); i >= 0 {
			if updates[i] = choose; i > 0 && updates[i-1].Action() == add.Action() {
				updates[i-1] = add
			}
		}
	}
	replace(table.NewAddSchemaUpdate(next.CurrentSchema()), table.NewSetCurrentSchemaUpdate(next.CurrentSchema().ID))
	replace(table.NewAddPartitionSpecUpdate(new(next.PartitionSpec()), false), table.NewSetDefaultSpecUpdate(next.DefaultPartitionSpec()))
	return updates
}

func lastAction(updates []table.Update, action string) int {
	for i, update := range slices.Backward(updates) {
		if update.Action() == action {
			return i
		}
	}
	return -1
}
