package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Taken before any test can change the working directory.
var startFolder, _ = os.Getwd()

func moduleRoot() (string, error) {
	for folder := startFolder; ; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder, nil
		}
		if folder == filepath.Dir(folder) {
			return "", fmt.Errorf("no go.mod at or above %q: run this inside the sidereal checkout", startFolder)
		}
	}
}

// Corpus returns the path of rel in the corpus of recorded changelogs, which
// lies beside the checkout in ../shared/corpus. It skips the test if there is
// no corpus, and fails it if the corpus lacks rel.
func Corpus(t testing.TB, rel string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	corpus := filepath.Join(root, "..", "shared", "corpus")
	if _, err := os.Stat(corpus); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("this test reads the corpus of recorded changelogs, and %s does not exist", corpus)
	}
	path := filepath.Join(corpus, rel)
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	return path
}
