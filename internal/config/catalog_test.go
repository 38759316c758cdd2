package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/secret"
	"sidereal/lakehouse"
)

func withCatalog(settings string) string {
	return edit("    database: lake", "    catalog: {"+settings+"}\n    database: lake")
}

func TestCatalogs(t *testing.T) {
	const uri = "https://catalog/api"
	for settings, want := range map[string]lakehouse.CatalogConfig{
		"type: serverless": {},
		"type: Glue, region: eu-west-1, catalog_id: 012345678901, timeout: 5s": {
			Glue: &lakehouse.GlueConfig{Region: "eu-west-1", CatalogID: "012345678901", Timeout: 5 * time.Second}},
		"type: rest, uri: '" + uri + "', warehouse: w, table_location: catalog, sigv4: {service: s3tables}": {
			REST: &lakehouse.RESTConfig{URI: uri, Warehouse: "w", ChoosesLocations: true, SigV4: &lakehouse.SigV4{Service: "s3tables"},
				Headers: map[string]string{}, Timeout: time.Minute}},
		"type: rest, uri: '" + uri + "', prefix: p, oauth2: {client_id: a, client_secret: catalog-s3cret, scope: all}, headers: {x-api-key: header-s3cret}": {
			REST: &lakehouse.RESTConfig{URI: uri, Prefix: "p", OAuth2: &lakehouse.OAuth2{ClientID: "a", ClientSecret: "catalog-s3cret", Scope: "all"},
				Headers: map[string]string{"X-Api-Key": "header-s3cret"}, Timeout: time.Minute}},
	} {
		if diff := cmp.Diff(want, load(t, withCatalog(settings)).Lake.Catalog); diff != "" {
			t.Errorf("%s:\n%s", settings, diff)
		}
	}
	if shown := secret.Scrub("catalog-s3cret header-s3cret"); strings.Contains(shown, "s3cret") {
		t.Error(shown)
	}
}

func TestMistakesInCatalogs(t *testing.T) {
	const rest = "type: rest, uri: 'http://catalog', "
	for settings, want := range map[string]string{
		"type: hive":                              "use one of serverless, rest, glue",
		"uri: 'http://catalog'":                   "uri",
		"type: rest":                              "uri",
		"type: glue, warehouse: w":                "warehouse",
		"type: rest, uri: 'http://me:pw@catalog'": "may not hold an account",
		rest + "token: t0ken-value, sigv4: {service: glue}": "`token` and `sigv4` are set",
		rest + "oauth2: {client_id: a}":                     "give `client_secret`",
		rest + "sigv4: {region: r}":                         "service",
		rest + "tls: {server_name: c}":                      "no connection would use this",
		rest + `headers: {"a b": c}`:                        "a header's name",
		rest + `headers: {a: "b\r\nc: d"}`:                  "line break",
		rest + "headers: {a: b, A: c}":                      "set twice",
	} {
		if _, err := Load(write(t, t.TempDir(), "job.yaml", withCatalog(settings))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", settings, want, err)
		} else {
			t.Log(err)
		}
	}
}
