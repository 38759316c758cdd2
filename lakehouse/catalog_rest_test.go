package lakehouse_test

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed"
	"sidereal/lakehouse"
)

func localREST(t *testing.T) catalogUnderTest {
	return restCatalog(t, lakehouse.Config{URL: t.TempDir()})
}

func isCommit(body []byte) bool { return bytes.Contains(body, []byte(`"requirements"`)) }

// A server answers a commit with the table as it is by then. A writer that built on that would not know of the later rows.
func TestRESTReplyWithALaterCommitIsNotBuiltOn(t *testing.T) {
	c := localREST(t)
	rival := laketest.Open(t, c.Config)
	add(t, rival, 1)
	c.Catalog.REST = new(*c.Catalog.REST)
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler) {
		if isCommit(body) {
			server.ServeHTTP(httptest.NewRecorder(), r.Clone(r.Context()))
			add(t, rival, 3)
			r.Method, r.Body, r.ContentLength = http.MethodGet, http.NoBody, 0
		}
		server.ServeHTTP(w, r)
	})
	wantConflict(t, add(t, laketest.Open(t, c.Config), 2))
	wantEqual(t, laketest.IDs(t, rival, numbers.Name, ""), []int64{1, 2, 3})
}

func TestRESTCommitTakesInAnotherEnginesExpiry(t *testing.T) {
	c := localREST(t)
	warehouse := laketest.Open(t, c.Config)
	add(t, warehouse, 1)
	expired := c.java.load().Metadata.CurrentSnapshot
	table := add(t, warehouse, 2)
	c.java.update(object{"action": "remove-snapshots", "snapshot-ids": []int64{expired}}, object{"action": "set-properties", "updates": object{"owner": "spark"}})
	for id := int64(3); id <= 4; id++ {
		var err error
		table, err = table.Commit(t.Context(), appendOf(numbers, number(t, id)))
		laketest.Must(t, err)
	}
	wantEqual(t, []any{table.Property("owner"), len(c.java.load().Metadata.Snapshots)}, []any{"spark", 3})
	wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{1, 2, 3, 4})
}

func TestRESTCommitToAnotherBranchIsAConflict(t *testing.T) {
	c := localREST(t)
	warehouse := laketest.Open(t, c.Config)
	stale := add(t, warehouse, 1)
	c.java.update(object{"action": "add-snapshot", "snapshot": object{"snapshot-id": 7, "parent-snapshot-id": c.java.load().Metadata.CurrentSnapshot,
		"sequence-number": 2, "timestamp-ms": time.Now().UnixMilli(), "manifest-list": "unread.avro", "summary": object{"operation": "append"}}})
	wantConflict(t, stale)
	add(t, warehouse, 2)
}

func TestRESTChoosesLocations(t *testing.T) {
	for name, elsewhere := range map[string]func(t *testing.T) lakehouse.Config{
		"directory": func(t *testing.T) lakehouse.Config { return lakehouse.Config{URL: t.TempDir()} },
		"bucket":    func(t *testing.T) lakehouse.Config { return laketest.S3(t) },
	} {
		t.Run(name, func(t *testing.T) {
			c := restCatalog(t, elsewhere(t))
			theirs := c.URL
			c.URL, c.Catalog.REST.ChoosesLocations = elsewhere(t).URL, true
			warehouse := laketest.Open(t, c.Config)
			add(t, warehouse, 1)
			add(t, warehouse, 2)
			wantEqual(t, c.java.load().Metadata.Location, theirs+"/shop/numbers")
			wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{1, 2})

			c.java.send(http.MethodPost, "tables/rename", object{
				"source": object{"namespace": []string{"shop"}, "name": "numbers"}, "destination": object{"namespace": []string{"shop"}, "name": "kept"}}, nil)
			_, err := newest(t, warehouse)
			laketest.WantSetup(t, err, "holds another table's files")
		})
	}
}

// S3 Tables gives each table a bucket.
func TestRESTOverridesTheLocationWithAWholeBucket(t *testing.T) {
	c, bucket := restCatalog(t, laketest.S3(t)), strings.TrimSuffix(laketest.S3(t).URL, "/warehouse")
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler) {
		if request := (object{}); json.Unmarshal(body, &request) == nil && request["stage-create"] == true {
			request["location"] = bucket
			body, _ = json.Marshal(request)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		server.ServeHTTP(w, r)
	})
	warehouse := laketest.Open(t, c.Config)
	add(t, warehouse, 1)
	add(t, warehouse, 2)
	wantEqual(t, c.java.load().Metadata.Location, bucket)
	wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{1, 2})
}

func TestRESTLocationsThatCannotBeUsed(t *testing.T) {
	c := localREST(t)
	warehouse := laketest.Open(t, c.Config)
	table := add(t, warehouse, 1)

	onS3 := laketest.S3(t)
	onS3.Catalog = c.Catalog
	_, err := newest(t, laketest.Open(t, onS3))
	laketest.WantSetup(t, err, "cannot be reached from the lake at s3://")

	c.java.update(object{"action": "set-location", "location": t.TempDir()})
	table, err = table.Commit(t.Context(), appendOf(numbers, number(t, 2)))
	laketest.Must(t, err)
	wantConflict(t, table)
	table, err = newest(t, warehouse)
	laketest.Must(t, err)
	_, err = table.Commit(t.Context(), appendOf(numbers, number(t, 3)))
	laketest.WantSetup(t, err, "outside its table's location")
}

func TestRESTTokenIsReadAgainAndNeverShown(t *testing.T) {
	c, file := localREST(t), filepath.Join(t.TempDir(), "token")
	rest := c.Catalog.REST
	rest.Token, rest.TokenFile, rest.Headers = "first-t0ken-value", file, map[string]string{"X-Tenant": "shop"}
	var valid atomic.Value
	valid.Store(rest.Token)
	front(t, rest, func(w http.ResponseWriter, r *http.Request, _ []byte, server http.Handler) {
		if got := r.Header.Get("Authorization"); got != "Bearer "+valid.Load().(string) || r.Header.Get("X-Tenant") != "shop" {
			refuse(w, http.StatusUnauthorized, "NotAuthorizedException", "Not valid: "+got)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	warehouse := laketest.Open(t, c.Config)
	add(t, warehouse, 1)
	valid.Store("second-t0ken-value")
	_, err := newest(t, warehouse)
	if laketest.WantSetup(t, err, "401", "`token`"); strings.Contains(err.Error(), rest.Token) {
		t.Fatal(err)
	}
	laketest.Must(t, os.WriteFile(file, []byte("second-t0ken-value\r\n"), 0o600))
	add(t, warehouse, 2)
}

func TestRESTTokensAreRenewed(t *testing.T) {
	c := localREST(t)
	c.Catalog.REST.OAuth2 = &lakehouse.OAuth2{ClientID: "id", ClientSecret: "s3cret&=+ value"}
	var issued, revoked, lifetime atomic.Int64
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler) {
		switch form, _ := url.ParseQuery(string(body)); {
		case r.URL.Path != "/v1/oauth/tokens":
			if n := issued.Load(); n > revoked.Load() && r.Header.Get("Authorization") == fmt.Sprint("Bearer issued-token-", n) {
				server.ServeHTTP(w, r)
			} else {
				refuse(w, 419, "AuthenticationTimeoutException", "Credentials have timed out")
			}
		case form.Encode() == "client_id=id&client_secret=s3cret%26%3D%2B+value&grant_type=client_credentials&scope=catalog":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(object{"access_token": fmt.Sprint("issued-token-", issued.Add(1)), "token_type": "bearer", "expires_in": lifetime.Load()})
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			_ = json.NewEncoder(w).Encode(object{"error": "invalid_client", "error_description": "No such secret: " + form.Get("client_secret")})
		}
	})
	warehouse := laketest.Open(t, c.Config)
	lifetime.Store(3600)
	table := add(t, warehouse, 1)
	wantEqual(t, issued.Load(), int64(1))

	revoked.Store(1)
	lifetime.Store(1) // too short to be used twice
	_, err := table.Commit(t.Context(), appendOf(numbers, number(t, 2)))
	laketest.Must(t, err)
	wantEqual(t, laketest.IDs(t, warehouse, numbers.Name, ""), []int64{1, 2})
	wantEqual(t, issued.Load(), int64(3))

	c.Catalog.REST.OAuth2 = &lakehouse.OAuth2{ClientID: "id", ClientSecret: "wr0ng-client-secret"}
	_, err = newest(t, laketest.Open(t, c.Config))
	if laketest.WantSetup(t, err, "invalid_client", "`client_secret`"); strings.Contains(err.Error(), "wr0ng") {
		t.Fatal(err)
	}
}

func TestRESTRequestsAreSigned(t *testing.T) {
	c, servers := localREST(t), testbed.Shared(t)
	// S3 Tables' prefix is an escaped ARN, and Glue's has a slash.
	const prefix = "catalogs/arn%3Aaws%3As3tables%3Abucket%2Flake"
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, body []byte, server http.Handler) {
		if !servers.IsSigned(r, body, "s3tables") {
			w.WriteHeader(http.StatusForbidden)
		} else if r.URL.Path == "/v1/config" {
			_ = json.NewEncoder(w).Encode(object{"defaults": object{"prefix": prefix}})
		} else {
			r.URL, _ = url.Parse(strings.Replace(r.RequestURI, "/v1/"+prefix+"/", c.java.base, 1))
			server.ServeHTTP(w, r)
		}
	})
	c.Catalog.REST.SigV4 = &lakehouse.SigV4{Service: "s3tables"}
	add(t, laketest.Open(t, c.Config), 1)
	c.Catalog.REST.SigV4 = &lakehouse.SigV4{Service: "glue"}
	_, err := newest(t, laketest.Open(t, c.Config))
	laketest.WantSetup(t, err, "403", "credentials")
}

func TestRESTOverTLS(t *testing.T) {
	c := localREST(t)
	secured := httptest.NewUnstartedServer(frontHandler(t, c.Catalog.REST.URI, func(w http.ResponseWriter, r *http.Request, _ []byte, server http.Handler) {
		server.ServeHTTP(w, r)
	}))
	secured.Config.ErrorLog = log.New(io.Discard, "", 0)
	secured.StartTLS()
	t.Cleanup(secured.Close)
	c.Catalog.REST.URI = secured.URL
	_, err := newest(t, laketest.Open(t, c.Config))
	laketest.WantSetup(t, err, "`sinks.lake.catalog.tls.ca_file`")
	c.Catalog.REST.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secured.Certificate().Raw}))
	add(t, laketest.Open(t, c.Config), 1)
}

// None of these may pass for a missing table, which a job would create or report as lost.
func TestRESTRefusalsAreMarked(t *testing.T) {
	c := localREST(t)
	var answer atomic.Pointer[func(http.ResponseWriter)]
	front(t, c.Catalog.REST, func(w http.ResponseWriter, r *http.Request, _ []byte, server http.Handler) {
		if instead := answer.Load(); instead != nil {
			(*instead)(w)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	plain := func(status int) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) { http.Error(w, "<html>", status) }
	}
	typed := func(status int, kind string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) { refuse(w, status, kind, "no") }
	}
	for name, want := range map[string]struct {
		answer           func(http.ResponseWriter)
		atFirst, midways func(error) bool
	}{
		"a proxy's 404":    {plain(404), fault.IsSetup, fault.IsPassing},
		"a login page":     {plain(200), fault.IsSetup, fault.IsPassing},
		"a redirect":       {plain(302), fault.IsSetup, fault.IsSetup},
		"an outage":        {plain(503), fault.IsPassing, fault.IsPassing},
		"throttling":       {plain(429), fault.IsPassing, fault.IsOverload},
		"no warehouse":     {typed(404, "NoSuchWarehouseException"), fault.IsSetup, fault.IsSetup},
		"no metadata file": {typed(404, "NotFoundException"), fault.IsSetup, fault.IsSetup},
		"no permission":    {typed(403, "ForbiddenException"), fault.IsSetup, fault.IsSetup},
	} {
		warehouse := laketest.Open(t, c.Config)
		for _, isMarked := range []func(error) bool{want.atFirst, want.midways} {
			answer.Store(&want.answer)
			if _, err := warehouse.Load(t.Context(), laketest.Database, numbers.Name); !isMarked(err) {
				t.Errorf("%s: %v", name, err)
			}
			answer.Store(nil)
			laketest.Must(t, warehouse.CheckWritable(t.Context(), laketest.Database))
		}
	}
}

func TestCatalogRequestsTimeOut(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	testbed.Shared(t)
	for _, catalog := range []lakehouse.CatalogConfig{
		{REST: &lakehouse.RESTConfig{URI: silent.URL, Timeout: 50 * time.Millisecond}},
		{Glue: &lakehouse.GlueConfig{Endpoint: silent.URL, Timeout: 50 * time.Millisecond}},
	} {
		_, err := newest(t, laketest.Open(t, lakehouse.Config{URL: t.TempDir(), Catalog: catalog}))
		if !fault.IsPassing(err) || !strings.Contains(err.Error(), "`catalog.timeout`") {
			t.Error(err)
		}
	}
}
