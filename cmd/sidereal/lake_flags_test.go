package main

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func TestLakeFlagsChooseTheCatalog(t *testing.T) {
	file := filepath.Join(t.TempDir(), "job.yaml")
	laketest.Must(t, os.WriteFile(file, []byte(`
source: {format: debezium-json, pulsar: {url: "pulsar://127.0.0.1:6650", admin_url: "http://127.0.0.1:8080", topics: [t]}}
sinks: {lake: {url: lake, database: shop, catalog: {type: rest, uri: "http://127.0.0.1:1", token: for-that-server-alone}}}
`), 0o600))
	other := "http://127.0.0.1:2"
	for flags, want := range map[lakeFlags]lakehouse.CatalogConfig{
		{}: {REST: &lakehouse.RESTConfig{URI: "http://127.0.0.1:1", Token: "for-that-server-alone", Headers: map[string]string{}, Timeout: lakehouse.DefaultCatalogTimeout}},

		{catalog: "serverless"}: {},
		{catalog: "REST", catalogURI: other, catalogWarehouse: "w"}: {REST: &lakehouse.RESTConfig{URI: other, Warehouse: "w"}},
		{catalog: "glue", catalogWarehouse: "123"}:                  {Glue: &lakehouse.GlueConfig{CatalogID: "123"}},
	} {
		flags.configFile = file
		lake, err := flags.lake()
		laketest.Must(t, err)
		if database, table, _ := flags.table("orders"); !reflect.DeepEqual(lake.Catalog, want) || database != "shop" || table != "orders" {
			t.Errorf("%+v: %+v, %s.%s", flags, lake.Catalog, database, table)
		}
	}
	for phrase, flags := range map[string]lakeFlags{
		"needs --catalog-uri": {catalog: "rest"}, "use serverless, rest or glue": {catalog: "hive"}, "need --catalog rest": {catalogURI: other},
	} {
		flags.configFile = file
		_, err := flags.lake()
		laketest.WantSetup(t, err, phrase)
	}
}
