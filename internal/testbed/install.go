package testbed

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// cacheFolder returns the absolute path under which software is installed.
func cacheFolder() (string, error) {
	path := os.Getenv("SIDEREAL_CACHE")
	if path == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set SIDEREAL_CACHE to a folder for the test servers: %w", err)
		}
		path = filepath.Join(userCache, "sidereal")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return path, os.MkdirAll(path, 0o755)
}

// install returns the cache's folder of that name, calling fill first if it is
// missing. The folder appears only when complete, so an interrupted
// installation is begun again.
func install(ctx context.Context, progress io.Writer, name string, fill func(folder string) error) (string, error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, name)
	lock, err := lockFile(ctx, folder+".lock", progress, "another process to install "+name)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}

	defer announce(progress, fmt.Sprintf("Installing %s into %s (once; a minute or two)", name, cache))()
	partial := folder + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return folder, os.Rename(partial, folder)
}

// lockFile takes an exclusive lock, and says what it is waiting for if that
// takes more than a moment.
func lockFile(ctx context.Context, path string, progress io.Writer, awaited string) (*flock.Flock, error) {
	lock := flock.New(path)
	moment, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if locked, _ := lock.TryLockContext(moment, pollInterval); locked {
		return lock, nil
	}
	defer announce(progress, "Waiting for "+awaited)()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return lock, nil
}

// announce prints a step, then the time it has taken so far until done is called.
func announce(progress io.Writer, step string) (done func()) {
	if progress == nil {
		return func() {}
	}
	fmt.Fprintln(progress, step)
	started, finished := time.Now(), make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for {
			select {
			case <-finished:
				return
			case <-time.After(15 * time.Second):
				fmt.Fprintf(progress, "  ... %s\n", time.Since(started).Round(time.Second))
			}
		}
	})
	return func() {
		close(finished)
		ticking.Wait()
	}
}

// runQuietly runs cmd and shows its output only in an error.
func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, lastLines(string(output)))
	}
	return nil
}
