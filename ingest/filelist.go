package ingest

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"sidereal/internal/celltext"
	"sidereal/internal/fault"
)

// locate returns where a file of the config is.
func (c *FileConfig) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Folder, path)
}

// list returns the files that the paths stand for, each once.
func (c *FileConfig) list() (files []string, err error) {
	for _, path := range c.Paths {
		if files, err = c.appendFiles(files, path); err != nil {
			return nil, fault.Setup(err)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(file string) bool {
		repeated := seen[file]
		seen[file] = true
		return repeated
	}), nil
}

// appendFiles leaves out a folder's entries that start with a dot or an underscore, as unfinished files and markers do.
func (c *FileConfig) appendFiles(files []string, path string) ([]string, error) {
	info, err := os.Stat(c.locate(path))
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular() && (c.Pattern == nil || c.Pattern.MatchString(c.locate(path))):
		if !utf8.ValidString(path) {
			return nil, fmt.Errorf("the name of file %q is not UTF-8, so the commit log cannot hold it; rename it", path)
		}
		return append(files, path), nil
	case !info.IsDir():
		return files, nil
	}
	entries, err := os.ReadDir(c.locate(path))
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return compareNames(a.Name(), b.Name()) })
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name[0] != '.' && name[0] != '_' {
			files, err = c.appendFiles(files, filepath.Join(path, name))
		}
	}
	return files, err
}

var nameParts = regexp.MustCompile(`\d+|\D+`)

// compareNames puts part-9 before part-10.
func compareNames(a, b string) int {
	return slices.CompareFunc(nameParts.FindAllString(a, -1), nameParts.FindAllString(b, -1), func(x, y string) int {
		if strings.Trim(x+y, "0123456789") != "" {
			return strings.Compare(x, y)
		}
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	})
}

// partitionKey returns the columns that a file's folders give, as a JSON object, or nil if the config names none.
func (c *FileConfig) partitionKey(path string) ([]byte, error) {
	if c.PartitionBy == nil {
		return nil, nil
	}
	values := map[string]string{}
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		if name, value, ok := strings.Cut(folder, "="); ok {
			values[strings.ToLower(unescapeFolder(name))] = unescapeFolder(value)
		}
	}
	key := []byte("{")
	for _, name := range c.PartitionBy {
		value, found := values[strings.ToLower(name)]
		if !found {
			return nil, fault.Setupf("file %s is in no folder named %s=…, which would give that column; move it into one, or out of the table's folder", path, name)
		}
		if key = append(celltext.AppendJSONString(key, name), ':'); value == c.NullPartition {
			key = append(key, "null,"...)
		} else {
			key = append(celltext.AppendJSONString(key, value), ',')
		}
	}
	return append(bytes.TrimSuffix(key, []byte(",")), '}'), nil
}

var escapedByte = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// unescapeFolder keeps a % that starts no escape.
func unescapeFolder(text string) string {
	return escapedByte.ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // it has matched
		return plain
	})
}

// decompressed returns a file's content, by the extension of its name.
func decompressed(file *os.File) (io.Reader, error) {
	var content io.Reader = file
	var err error
	switch strings.ToLower(filepath.Ext(file.Name())) {
	case ".gz", ".gzip":
		content, err = gzip.NewReader(file)
	case ".deflate":
		content, err = zlib.NewReader(file)
	case ".bz2":
		content = bzip2.NewReader(file)
	case ".zst":
		content, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1)) // which starts no goroutine to be closed
	case ".xz":
		err = errors.New("xz is not read; unpack the file, or pack it with gzip, bzip2 or zstd")
	}
	if err != nil {
		return nil, fault.Setupf("file %s: %w", file.Name(), unexpected(err))
	}
	return content, nil
}

// unexpected keeps the end of a header from passing for the end of all files.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// filling fills each buffer that it is given, as a bufio.Scanner looks at an unfinished message anew after each read.
// It also repeats its error, which a bufio.Reader forgets after a Peek.
type filling struct {
	input io.Reader
	err   error
}

func (f *filling) Read(buffer []byte) (total int, err error) {
	for n := 0; total < len(buffer) && f.err == nil; total += n {
		n, f.err = f.input.Read(buffer[total:])
	}
	if total > 0 {
		return total, nil
	}
	return 0, f.err
}
