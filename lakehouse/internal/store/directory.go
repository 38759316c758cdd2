package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"sidereal/internal/fault"
)

type directory struct{ root string }

// NewDirectory returns the store in a directory, which the first write creates.
func NewDirectory(path string) (Store, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fault.Setupf("lake directory %s: %w; give an absolute path", path, err)
	}
	return directory{root}, nil
}

func (d directory) path(key string) string { return filepath.Join(d.root, filepath.FromSlash(key)) }

func (d directory) URL(key string) string { return "file://" + filepath.ToSlash(d.path(key)) }

func (d directory) Get(ctx context.Context, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(d.path(key))
	return data, markFileError(err)
}

func (d directory) GetRange(ctx context.Context, key string, offset int64, length int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(d.path(key))
	if err != nil {
		return nil, markFileError(err)
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, length)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], markFileError(err)
}

func (d directory) Put(ctx context.Context, key string, data []byte) error {
	return d.publish(ctx, key, data, os.Rename)
}

func (d directory) Create(ctx context.Context, key string, data []byte) error {
	// Unlike a rename, a link fails if the name is taken.
	return d.publish(ctx, key, data, os.Link)
}

// publish gives a file its name only once its bytes are on disk, so that no crash leaves it short.
func (d directory) publish(ctx context.Context, key string, data []byte, name func(from, to string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := d.path(key)
	folder := filepath.Dir(path)
	if err := makeFolder(folder); err != nil {
		return markFileError(err)
	}
	draft := filepath.Join(folder, ".draft-"+uuid.NewString())
	defer func() { _ = os.Remove(draft) }()
	if err := writeSynced(draft, data); err != nil {
		return markFileError(err)
	}
	if err := name(draft, path); err != nil {
		return markFileError(err)
	}
	return markFileError(syncFolder(folder))
}

func (d directory) Delete(_ context.Context, key string) error {
	if err := os.Remove(d.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return markFileError(err)
	}
	return nil
}

func (d directory) List(_ context.Context, folder, prefix string) ([]string, error) {
	entries, err := os.ReadDir(d.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, markFileError(err)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		names = append(names, name)
	}
	return names, nil
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// makeFolder is os.MkdirAll with each new name made durable.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func markFileError(err error) error {
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist):
		return err
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, errors.ErrUnsupported):
		return fault.Setupf("%w; the lake needs a directory that this user may read and write, on a file system with hard links", err)
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENAMETOOLONG):
		return fault.Setupf("%w; point the lake's url at a directory", err)
	}
	return fault.Passing(fmt.Errorf("lake directory: %w", err))
}
