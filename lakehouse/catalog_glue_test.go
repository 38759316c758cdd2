package lakehouse_test

import (
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/gluestandin"
	"sidereal/lakehouse"
)

func TestGlueTablesAreDescribedAsJavaDescribesThem(t *testing.T) {
	config, server := laketest.Glue(t, laketest.S3(t))
	warehouse, java := laketest.Open(t, config), openJava(t, "glue:"+server.URL)
	table := add(t, warehouse, 1)
	server.Edit(laketest.Database, numbers.Name, func(stored *gluestandin.Table) {
		stored.Description, stored.Parameters["team"], stored.StorageDescriptor.Columns[0].Comment = "ours", "data", "the key"
	})
	table, err := table.Commit(t.Context(), lakehouse.Change{Columns: laketest.Specimen.Columns})
	laketest.Must(t, err)
	_, err = table.Commit(t.Context(), lakehouse.Change{Drops: []string{"text"}})
	laketest.Must(t, err)
	described := func() (input gluestandin.TableInput) {
		server.Edit(laketest.Database, numbers.Name, func(stored *gluestandin.Table) { input = stored.TableInput })
		return input
	}
	ours := described()
	wantEqual(t, []any{server.Archived(), ours.Description, ours.Parameters["team"], ours.StorageDescriptor.Columns[0].Comment}, []any{0, "ours", "data", "the key"})

	java.update(object{"action": "set-properties", "updates": object{"write.metadata.compression-codec": "gzip"}})
	theirs := described()
	wantEqual(t, theirs.Parameters["previous_metadata_location"], ours.Parameters["metadata_location"])
	wantEqual(t, len(ours.Parameters), len(theirs.Parameters))
	wantEqual(t, ours.Parameters["table_type"], theirs.Parameters["table_type"])
	ours.Parameters, theirs.Parameters = nil, nil
	wantEqual(t, ours, theirs)
	wantEqual(t, add(t, warehouse, 2).Property("write.metadata.compression-codec"), "gzip")
}

func TestGlueTakesColumnsThatItCannotList(t *testing.T) {
	config, _ := laketest.Glue(t, lakehouse.Config{URL: t.TempDir()})
	odd := cdc.Column{Name: "two\nlines", Type: cdc.Type{ID: cdc.BigInt}}
	table, err := add(t, laketest.Open(t, config), 1).Commit(t.Context(), lakehouse.Change{Columns: []cdc.Column{
		odd, {Name: strings.Repeat("😀", 128), Type: odd.Type}, {Name: "nested", Type: laketest.RowOf(odd)},
	}})
	laketest.Must(t, err)
	wantEqual(t, len(table.Columns()), 4)
}

func TestGlueErrorsNameTheFix(t *testing.T) {
	config, server := laketest.Glue(t, lakehouse.Config{URL: t.TempDir()})
	config.Catalog.Glue.CatalogID = gluestandin.Account
	warehouse := laketest.Open(t, config)
	table := add(t, warehouse, 1)

	_, err := warehouse.Draft(laketest.Database, "Orders", numbers.Columns)
	laketest.WantSetup(t, err, "lower-case", "`name`")
	laketest.WantSetup(t, warehouse.CheckWritable(t.Context(), "my-shop"), "lower-case", "`sinks.lake.database`")
	for phrase, glue := range map[string]lakehouse.GlueConfig{"allow glue:GetDatabase": {CatalogID: "1"}, "`region`": {Region: "eu-west-1"}} {
		glue.Endpoint, config.Catalog.Glue = server.URL, &glue
		laketest.WantSetup(t, laketest.Open(t, config).CheckWritable(t.Context(), laketest.Database), phrase)
	}

	server.Edit(laketest.Database, numbers.Name, func(stored *gluestandin.Table) { stored.VersionID = "" })
	_, err = table.Commit(t.Context(), appendOf(numbers, number(t, 2)))
	laketest.WantSetup(t, err, "no VersionId")

	server.Edit(laketest.Database, numbers.Name, func(stored *gluestandin.Table) { stored.Parameters = nil })
	_, err = newest(t, warehouse)
	laketest.WantSetup(t, err, "not Iceberg's")
	tables, err := warehouse.Tables(t.Context(), laketest.Database)
	laketest.Must(t, err)
	wantEqual(t, tables, []string{})
}
