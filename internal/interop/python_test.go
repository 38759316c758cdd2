//go:build interop

package interop

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"sidereal/internal/interop/laketest"
)

//go:embed requirements.txt
var requirements []byte

// installPython returns the interpreter of a cached virtual environment with the pinned packages.
func installPython(t *testing.T) string {
	cache := os.Getenv("SIDEREAL_CACHE")
	if cache == "" {
		userCache, err := os.UserCacheDir()
		laketest.Must(t, err)
		cache = filepath.Join(userCache, "sidereal")
	}
	laketest.Must(t, os.MkdirAll(cache, 0o755))
	digest := sha256.Sum256(requirements)
	venv := filepath.Join(cache, fmt.Sprintf("interop-python-%x", digest[:4]))
	python, complete := filepath.Join(venv, "bin", "python"), filepath.Join(venv, "complete")

	lock := flock.New(venv + ".lock")
	laketest.Must(t, lock.Lock())
	defer func() { _ = lock.Unlock() }()
	if _, err := os.Stat(complete); err == nil {
		return python
	}
	t.Logf("Installing PyIceberg and DuckDB into %s", venv)
	for _, command := range [][]string{
		{"python3", "-m", "venv", "--clear", venv},
		{python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", "requirements.txt"},
	} {
		if output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s\nThese tests need Python 3.11 or newer with venv; on Debian: apt-get install python3-venv", command, err, output)
		}
	}
	laketest.Must(t, os.WriteFile(complete, nil, 0o644))
	return python
}
