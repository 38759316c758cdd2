package lakehouse_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed"
	"sidereal/lakehouse"
)

// catalogUnderTest is a warehouse, and the way by which another engine reaches its catalog.
type catalogUnderTest struct {
	lakehouse.Config
	// java is Iceberg's Java implementation on the same tables. The serverless catalog has none.
	java *javaCatalog
}

func restCatalog(t *testing.T, config lakehouse.Config) catalogUnderTest {
	config = laketest.REST(t, config)
	return catalogUnderTest{config, openJava(t, config.URL)}
}

func glueCatalog(t *testing.T) catalogUnderTest {
	config, server := laketest.Glue(t, laketest.S3(t))
	return catalogUnderTest{config, openJava(t, "glue:"+server.URL)}
}

// likeS3Tables has the catalog choose locations, and refuse staged creation as AWS's REST endpoints do.
func likeS3Tables(t *testing.T) catalogUnderTest {
	c := restCatalog(t, lakehouse.Config{URL: t.TempDir()})
	c.Catalog.REST.ChoosesLocations = true
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler) {
		if bytes.Contains(body, []byte(`"stage-create":true`)) {
			refuse(w, http.StatusBadRequest, "BadRequestException", "Stage create is not supported")
		} else {
			server.ServeHTTP(w, r)
		}
	})
	return c
}

func onEachService(t *testing.T, test func(*testing.T, catalogUnderTest)) {
	t.Run("rest", func(t *testing.T) { test(t, restCatalog(t, lakehouse.Config{URL: t.TempDir()})) })
	t.Run("rest on s3", func(t *testing.T) { test(t, restCatalog(t, laketest.S3(t))) })
	t.Run("rest without staging", func(t *testing.T) { test(t, likeS3Tables(t)) })
	t.Run("glue", func(t *testing.T) { test(t, glueCatalog(t)) })
}

func onEachCatalog(t *testing.T, test func(*testing.T, catalogUnderTest)) {
	t.Run("serverless", func(t *testing.T) { test(t, catalogUnderTest{Config: laketest.S3(t)}) })
	onEachService(t, test)
}

// front puts a handler between a config and its REST server.
func front(t *testing.T, config *lakehouse.RESTConfig, handle func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler)) {
	listening := httptest.NewServer(frontHandler(t, config.URI, handle))
	t.Cleanup(listening.Close)
	config.URI = listening.URL
}

func frontHandler(t *testing.T, uri string, handle func(http.ResponseWriter, *http.Request, []byte, http.Handler)) http.Handler {
	target, err := url.Parse(uri)
	laketest.Must(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		handle(w, r, body, server)
	})
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"code": status, "type": kind, "message": message}})
}

type object = map[string]any

// javaCatalog sends requests to the REST server by hand.
type javaCatalog struct {
	t    *testing.T
	base string
}

type javaTable struct {
	File     string `json:"metadata-location"`
	Metadata struct {
		Location        string
		Properties      map[string]string
		CurrentSnapshot int64 `json:"current-snapshot-id"`
		Snapshots       []struct {
			ID int64 `json:"snapshot-id"`
		}
	}
}

func openJava(t *testing.T, warehouse string) *javaCatalog {
	java := &javaCatalog{t, testbed.RESTCatalog(t) + "/v1/"}
	var config struct{ Overrides struct{ Prefix string } }
	java.send(http.MethodGet, "config?warehouse="+url.QueryEscape(warehouse), nil, &config)
	java.base += config.Overrides.Prefix + "/"
	return java
}

func (j *javaCatalog) send(method, path string, request, reply any) {
	j.t.Helper()
	var body []byte
	if request != nil {
		body, _ = json.Marshal(request)
	}
	out, err := http.NewRequestWithContext(j.t.Context(), method, j.base+path, bytes.NewReader(body))
	laketest.Must(j.t, err)
	response, err := http.DefaultClient.Do(out)
	laketest.Must(j.t, err)
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode/100 != 2 {
		j.t.Fatalf("%s %s: %s, %v: %.600s", method, path, response.Status, err, body)
	}
	if reply != nil {
		laketest.Must(j.t, json.Unmarshal(body, reply))
	}
}

const numbersPath = "namespaces/" + laketest.Database + "/tables/numbers"

func (j *javaCatalog) load() (table javaTable) {
	j.t.Helper()
	j.send(http.MethodGet, numbersPath, nil, &table)
	return table
}

func (j *javaCatalog) update(updates ...object) {
	j.t.Helper()
	j.send(http.MethodPost, numbersPath, object{"requirements": []object{}, "updates": updates}, nil)
}

func (j *javaCatalog) drop() {
	j.t.Helper()
	j.send(http.MethodDelete, numbersPath, nil, nil)
}

func (j *javaCatalog) register(file string) {
	j.t.Helper()
	j.send(http.MethodPost, "namespaces/"+laketest.Database+"/register", object{"name": "numbers", "metadata-location": file}, nil)
}

// newest returns the table numbers, or a staged draft of it.
func newest(t *testing.T, warehouse *lakehouse.Warehouse) (*lakehouse.Table, error) {
	table, err := warehouse.Load(t.Context(), laketest.Database, numbers.Name)
	if !errors.Is(err, lakehouse.ErrNoTable) {
		return table, err
	}
	if table, err = warehouse.Draft(laketest.Database, numbers.Name, numbers.Columns); err != nil {
		return nil, err
	}
	return table.Stage(t.Context())
}

// add commits an id to the newest version of numbers.
func add(t *testing.T, warehouse *lakehouse.Warehouse, id int64) *lakehouse.Table {
	t.Helper()
	table, err := newest(t, warehouse)
	laketest.Must(t, err)
	table, err = table.Commit(t.Context(), appendOf(numbers, number(t, id)))
	laketest.Must(t, err)
	return table
}

func wantConflict(t *testing.T, stale *lakehouse.Table) {
	t.Helper()
	if _, err := stale.Commit(t.Context(), appendOf(numbers, number(t, -1))); !errors.Is(err, lakehouse.ErrConflict) {
		t.Fatalf("want a conflict, got %v", err)
	}
}
