// Package gluestandin stands in for the part of AWS Glue's Data Catalog that Iceberg uses, after the Glue
// Web API Reference. It is strict: it refuses a wrong signature, a member that it does not know, and text
// beyond the documented limits. It has never been compared with Glue itself.
package gluestandin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sidereal/internal/testbed"
)

// Account is the only catalog id that the stand-in serves.
const Account = "123456789012"

// pageSize is small so that every listing has pages.
const pageSize = 2

// Server is a running stand-in.
type Server struct {
	// URL is its http://127.0.0.1:port.
	URL string

	servers   *testbed.Servers
	mutex     sync.Mutex
	databases map[string]*database
	archived  int
}

type database struct {
	Name, Description, LocationURI string
	Parameters                     map[string]string
	tables                         map[string]*Table
}

// Start runs an empty catalog until the end of the test. It takes the shared S3 server's keys and region.
func Start(t testing.TB) *Server {
	s := &Server{servers: testbed.Shared(t), databases: map[string]*database{}}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

// Edit calls change on a stored table, which must exist.
func (s *Server) Edit(database, table string, change func(*Table)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(s.databases[database].tables[table])
}

// Archived counts the table versions that updates have left behind.
func (s *Server) Archived() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.archived
}

// refusal is an error as the JSON 1.1 protocol sends it.
type refusal struct {
	Type    string `json:"__type"`
	Message string
}

func refuse(kind, format string, args ...any) *refusal {
	return &refusal{kind + "Exception", fmt.Sprintf(format, args...)}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	s.mutex.Lock()
	defer s.mutex.Unlock()
	reply, refused := s.answer(r)
	if refused != nil {
		w.WriteHeader(http.StatusBadRequest)
		reply = refused
	}
	_ = json.NewEncoder(w).Encode(reply)
}

// request has the members of all operations.
type request struct {
	CatalogID, DatabaseName, Name, NextToken, VersionID string
	SkipArchive                                         bool
	DatabaseInput                                       *database
	TableInput                                          *TableInput
}

// members lists, beside CatalogId, those that each operation takes.
var members = map[string][]string{
	"CreateDatabase": {"DatabaseInput"},
	"GetDatabase":    {"Name"},
	"GetDatabases":   {"NextToken"},
	"CreateTable":    {"DatabaseName", "TableInput"},
	"UpdateTable":    {"DatabaseName", "TableInput", "VersionId", "SkipArchive"},
	"GetTable":       {"DatabaseName", "Name"},
	"GetTables":      {"DatabaseName", "NextToken"},
	"DeleteTable":    {"DatabaseName", "Name"},
}

func (s *Server) answer(r *http.Request) (any, *refusal) {
	body, err := io.ReadAll(r.Body)
	if err != nil || !s.servers.IsSigned(r, body, "glue") {
		return nil, refuse("InvalidSignature", "The request signature we calculated does not match the signature you provided.")
	}
	operation, isGlue := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")
	if !isGlue || r.Method != http.MethodPost || members[operation] == nil {
		return nil, refuse("UnknownOperation", "The stand-in has no operation %q.", operation)
	}
	var (
		given map[string]json.RawMessage
		in    request
	)
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&in); err != nil || json.Unmarshal(body, &given) != nil {
		return nil, refuse("Serialization", "%v", err)
	}
	for member := range given {
		if member != "CatalogId" && !slices.Contains(members[operation], member) {
			return nil, refuse("Serialization", "%s has no member %s.", operation, member)
		}
	}
	if in.CatalogID != "" && in.CatalogID != Account {
		return nil, refuse("AccessDenied", "User is not authorized to perform: glue:%s on catalog %s", operation, in.CatalogID)
	}
	in.DatabaseName, in.Name = strings.ToLower(in.DatabaseName), strings.ToLower(in.Name)
	if strings.Contains(operation, "Database") {
		return s.onDatabases(operation, in)
	}
	if s.databases[in.DatabaseName] == nil {
		return nil, refuse("EntityNotFound", "Database %s not found.", in.DatabaseName)
	}
	return s.onTables(operation, in, s.databases[in.DatabaseName].tables)
}

func (d *database) MarshalJSON() ([]byte, error) {
	described := map[string]any{"Name": d.Name, "Parameters": d.Parameters, "CatalogId": Account}
	if d.LocationURI != "" {
		described["LocationUri"] = d.LocationURI
	}
	return json.Marshal(described)
}

func (s *Server) onDatabases(operation string, in request) (any, *refusal) {
	switch operation {
	case "GetDatabases":
		return page("DatabaseList", s.databases, in.NextToken), nil
	case "GetDatabase":
		if s.databases[in.Name] == nil {
			return nil, refuse("EntityNotFound", "Database %s not found.", in.Name)
		}
		return map[string]any{"Database": s.databases[in.Name]}, nil
	}
	made := in.DatabaseInput
	if made == nil || !isLine(made.Name, 1, 255) || !isLine(made.LocationURI, 0, 1024) {
		return nil, refuse("Validation", "DatabaseInput failed to satisfy a constraint.")
	}
	if made.Name, made.tables = strings.ToLower(made.Name), map[string]*Table{}; s.databases[made.Name] != nil {
		return nil, refuse("AlreadyExists", "Database already exists.")
	}
	s.databases[made.Name] = made
	return struct{}{}, nil
}

func (s *Server) onTables(operation string, in request, tables map[string]*Table) (any, *refusal) {
	if operation == "GetTables" {
		return page("TableList", tables, in.NextToken), nil
	}
	if operation == "CreateTable" || operation == "UpdateTable" {
		if refused := in.TableInput.normalize(); refused != nil {
			return nil, refused
		}
		in.Name = in.TableInput.Name
	}
	stored := tables[in.Name]
	switch {
	case operation == "CreateTable" && stored != nil:
		return nil, refuse("AlreadyExists", "Table already exists.")
	case operation == "CreateTable":
		tables[in.Name] = &Table{TableInput: *in.TableInput, DatabaseName: in.DatabaseName, VersionID: "0"}
	case stored == nil:
		return nil, refuse("EntityNotFound", "Entity Not Found")
	case operation == "GetTable":
		return map[string]any{"Table": stored}, nil
	case operation == "DeleteTable":
		delete(tables, in.Name)
	case in.VersionID != "" && in.VersionID != stored.VersionID:
		return nil, refuse("ConcurrentModification", "Update table failed due to concurrent modifications.")
	default:
		version, _ := strconv.Atoi(stored.VersionID)
		stored.TableInput, stored.VersionID = *in.TableInput, strconv.Itoa(version+1)
		if !in.SkipArchive {
			s.archived++
		}
	}
	return struct{}{}, nil
}

func page[T any](member string, all map[string]T, after string) map[string]any {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name <= after })
	reply, items := map[string]any{}, []T{}
	if len(names) > pageSize {
		names, reply["NextToken"] = names[:pageSize], names[pageSize-1]
	}
	for _, name := range names {
		items = append(items, all[name])
	}
	reply[member] = items
	return reply
}
