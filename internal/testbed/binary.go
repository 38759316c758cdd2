package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// BuildBinary builds ./cmd/sidereal, as it is released, into the file out.
func BuildBinary(ctx context.Context, out string, buildFlags ...string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	if out, err = filepath.Abs(out); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", out}, buildFlags, []string{"./cmd/sidereal"})...)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return runQuietly(cmd)
}

// Binary returns the path of the sidereal program, built once per test binary.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildForProcess()
	if err != nil {
		t.Fatalf("build sidereal: %v", err)
	}
	return path
}

// binaryInUse is locked until this process ends; it is global so that the
// collector does not close it.
var binaryInUse *flock.Flock

// buildForProcess builds to a fixed path, which spares the link step when
// nothing has changed, and returns a hard link that later builds leave alone.
// Each build removes the links of processes that have ended.
var buildForProcess = sync.OnceValues(func() (string, error) {
	ctx := context.Background()
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	builds := filepath.Join(cache, "builds")
	lock, err := lockFile(ctx, builds+".lock", os.Stderr, "another process to build sidereal")
	if err != nil {
		return "", err
	}
	defer lock.Close()

	latest := filepath.Join(builds, "latest")
	if err := BuildBinary(ctx, latest); err != nil {
		return "", err
	}
	if err := removeUnusedBuilds(builds); err != nil {
		return "", err
	}
	own, err := os.MkdirTemp(builds, "")
	if err != nil {
		return "", err
	}
	binaryInUse = inUseLock(own)
	if err := binaryInUse.Lock(); err != nil {
		return "", err
	}
	path := filepath.Join(own, "sidereal")
	return path, os.Link(latest, path)
})

func inUseLock(folder string) *flock.Flock { return flock.New(filepath.Join(folder, "in-use.lock")) }

func removeUnusedBuilds(builds string) error {
	entries, err := os.ReadDir(builds)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		folder := filepath.Join(builds, entry.Name())
		inUse := inUseLock(folder)
		if unused, _ := inUse.TryLock(); unused {
			_ = inUse.Close()
			if err := os.RemoveAll(folder); err != nil {
				return err
			}
		}
	}
	return nil
}
