package testbed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Mutant builds the sidereal program with one piece of its source replaced, and returns its path.
// The file's path starts at the module's root.
func Mutant(t testing.TB, file, sound, broken string) (binary string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := moduleRoot()
	must(err)
	original := filepath.Join(root, file)
	source, err := os.ReadFile(original)
	must(err)
	if n := strings.Count(string(source), sound); n != 1 {
		t.Fatalf("%s has %q %d times; bring the mutation up to date", file, sound, n)
	}
	folder := t.TempDir()
	replacement, overlay, binary := filepath.Join(folder, "mutant.go"), filepath.Join(folder, "overlay.json"), filepath.Join(folder, "sidereal")
	must(os.WriteFile(replacement, []byte(strings.Replace(string(source), sound, broken, 1)), 0o600))
	description, err := json.Marshal(map[string]any{"Replace": map[string]string{original: replacement}})
	must(err)
	must(os.WriteFile(overlay, description, 0o600))
	must(BuildBinary(t.Context(), binary, "-overlay", overlay, "-ldflags=-s -w"))
	return binary
}
