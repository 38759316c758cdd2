package upkeep

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"sidereal/lakehouse/internal/catalog"
	"sidereal/lakehouse/internal/store"
)

func TestAServedTableNoticesAnotherInItsFolder(t *testing.T) {
	version := &catalog.Version{Metadata: newPaperTable(t).metadata, File: "file:///t/metadata/00009-a.metadata.json"}
	ours := fmt.Sprintf(`{"format-version":2,%s"table-uuid":"%s"}`, strings.Repeat(" ", 600), version.Metadata.TableUUID())
	const theirs = `{"format-version":2,"table-uuid":"5c5f1c1e-0000-4000-8000-000000000000"}`
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(theirs))
	_ = zipper.Close()
	for _, c := range []struct {
		name, content string
		shared        bool
	}{
		{"metadata/00001-b.metadata.json", ours, false},
		{"metadata/00001-b.metadata.json", theirs, true},
		{"metadata/00001-b.gz.metadata.json", zipped.String(), true},
		{"data/metadata/v1.metadata.json", theirs, true},
		{"metadata/v3.metadata.json", theirs, true},
		{"metadata/v3.metadata.json", ours, false},
		{"metadata/v3.metadata.json", `{"retired":""}`, false},
	} {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		directory, err := store.NewDirectory(t.TempDir())
		must(err)
		must(directory.Put(t.Context(), "t/"+c.name, []byte(c.content)))
		must(directory.Put(t.Context(), "t/metadata/version-hint.text", []byte("3\n")))
		garbage, err := ListGarbage(t.Context(), store.Folder{Store: directory, Key: "t", Location: "file:///t"}, time.Time{})
		must(err)
		if err := garbage.CheckAlone(t.Context(), version); (err != nil) != c.shared {
			t.Errorf("%s with %.30q: got %v", c.name, c.content, err)
		}
	}
}
