package laketest

import (
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/gluestandin"
	"sidereal/lakehouse"
)

// REST puts a warehouse's tables into a new catalog on Iceberg's own REST server.
func REST(t testing.TB, config lakehouse.Config) lakehouse.Config {
	t.Helper()
	config.Catalog = lakehouse.CatalogConfig{REST: &lakehouse.RESTConfig{URI: testbed.RESTCatalog(t), Warehouse: config.URL}}
	return config
}

// Glue puts a warehouse's tables into a new stand-in for Glue.
func Glue(t testing.TB, config lakehouse.Config) (lakehouse.Config, *gluestandin.Server) {
	t.Helper()
	server := gluestandin.Start(t)
	config.Catalog = lakehouse.CatalogConfig{Glue: &lakehouse.GlueConfig{Endpoint: server.URL}}
	return config, server
}
