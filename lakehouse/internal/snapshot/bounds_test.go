package snapshot

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/store"
)

func TestAnEmptyPartitionValueIsABound(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "region", Type: iceberg.PrimitiveTypes.String})
	spec := iceberg.NewPartitionSpec(iceberg.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "region", Transform: iceberg.IdentityTransform{}})
	directory, err := store.NewDirectory(t.TempDir())
	must(err)
	base := Base{Folder: store.Folder{Store: directory, Key: "orders", Location: directory.URL("orders")}}
	base.Metadata, err = table.NewMetadata(schema, &spec, table.UnsortedSortOrder, directory.URL("orders"), nil)
	must(err)
	file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, "a.parquet", iceberg.ParquetFile, map[int]any{1000: ""}, nil, nil, 1, 1)
	must(err)

	// The second list has the manifest as it was read from the first.
	for _, edit := range []Edit{{Operation: table.OpAppend, Add: []File{{DataFile: file.Build()}}}, {Operation: table.OpAppend}} {
		_, base.Manifests, err = base.Apply(t.Context(), edit)
		must(err)
		if summary := base.Manifests[0].Partitions()[0]; summary.LowerBound == nil || summary.UpperBound == nil {
			t.Fatalf("the bounds are %v and %v", summary.LowerBound, summary.UpperBound)
		}
	}
}
