package ingest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/fault"
)

// readFolder returns each message of some files as "name:line key value", and last the error that ended the reading.
func readFolder(t *testing.T, config FileConfig, files map[string]string) (read []string) {
	config.Folder, config.Paths = t.TempDir(), []string{".", "."}
	for name, content := range files {
		path := filepath.Join(config.Folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	names, err := config.list()
	reader := NewFiles(config).NewReader()
	defer reader.Close()
	for _, name := range names {
		err = errors.Join(err, reader.Add(t.Context(), cdc.Range{Partition: &cdc.Partition{Name: name, File: true}}))
	}
	for err == nil {
		var m *cdc.Message
		if m, err = reader.Next(t.Context(), nil); err == nil {
			read = append(read, fmt.Sprintf("%s:%d %s %s", m.Partition.Name, m.Position.Entry, m.Key, m.Value))
		}
	}
	if errors.Is(err, io.EOF) && fault.IsSetup(err) {
		t.Errorf("a caller would take %q for the end of the files", err)
	}
	return append(read, strings.ReplaceAll(err.Error(), config.Folder+"/", ""))
}

func wantRead(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFoldersFilesAreReadOnceAndInTheOrderOfTheirNumbers(t *testing.T) {
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{"p-10": "c", "p-9": "b", "p-008/x": "a", "q": "d", ".p-1": "no", "_p/x": "no"}),
		"p-008/x:1  a", "p-9:1  b", "p-10:1  c", "q:1  d", "EOF")
}

func TestPartitionFoldersGiveTheKey(t *testing.T) {
	config := FileConfig{PartitionBy: []string{"Day", "b"}, NullPartition: "none"}
	wantRead(t, readFolder(t, config, map[string]string{`day=ö%22 100%/b=none/f`: "a", "day=2/stray": "b"}),
		"file day=2/stray is in no folder named b=…, which would give that column; move it into one, or out of the table's folder")
	wantRead(t, readFolder(t, config, map[string]string{`day=ö%22 100%/b=none/f`: "a"}), `day=ö%22 100%/b=none/f:1 {"Day":"ö\" 100%","b":null} a`, "EOF")
}

func pack[W io.WriteCloser](t *testing.T, newWriter func(io.Writer) W, text string) string {
	var packed bytes.Buffer
	w := newWriter(&packed)
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func newZstdWriter(w io.Writer) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(w) // only options can be wrong
	return encoder
}

// bzipped is the line e. Go's library only reads that format.
const bzipped = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x26\x1a\xf7\x4b\x00\x00\x00\xc1\x00\x00\x10\x02\x00\x20\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x02\x61\xaf\x74\xb0"

func TestCompressedFiles(t *testing.T) {
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{"e.bz2": bzipped + bzipped, "f.bz2": "plain"}),
		"e.bz2:1  e", "e.bz2:2  e", "file f.bz2: bzip2 data invalid: bad magic value")
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{
		"a.GZ": pack(t, gzip.NewWriter, "\uFEFFa\r\n"), "b.deflate": pack(t, zlib.NewWriter, "b"), "c.zst": pack(t, newZstdWriter, "c"), "d.xz": "",
	}), "a.GZ:1  a", "b.deflate:1  b", "c.zst:1  c", "file d.xz: xz is not read; unpack the file, or pack it with gzip, bzip2 or zstd")
}

func TestNoPartOfALineIsReadFromAFileThatIsCutShort(t *testing.T) {
	stored := func(w io.Writer) *gzip.Writer { writer, _ := gzip.NewWriterLevel(w, gzip.NoCompression); return writer }
	whole := pack(t, stored, "1,123456\n")
	for _, config := range []FileConfig{{CSV: true}, {Framing: format.Config{Name: "csv", Values: format.Flink}.Framing()}} {
		wantRead(t, readFolder(t, config, map[string]string{"a.gz": whole[:strings.Index(whole, "456")]}), "file a.gz: unexpected EOF")
	}
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{"a.gz": ""}), "file a.gz: unexpected EOF")
}

func TestFlinksRecordsAreCountedInLines(t *testing.T) {
	config := FileConfig{Framing: format.Config{Name: "csv", Values: format.Flink}.Framing()}
	long := `"` + strings.Repeat("x\n", 40_000) + `"` // more than the scanner's first buffer
	wantRead(t, readFolder(t, config, map[string]string{"f": "5\" nail\r\n\"a\nb\"\n" + long}), "f:1  5\" nail\r\n", "f:3  \"a\nb\"\n", "f:40004  "+long, "EOF")
}

func TestDamagedAvroFilesAreRefused(t *testing.T) {
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	const marker = "0123456789abcdef"
	header := func(codec string) string {
		return avroMagic + "\x04" + sized("avro.schema") + sized(`"int"`) + sized("avro.codec") + sized(codec) + "\x00" + marker
	}
	block := "\x04" + sized(pack(t, newZstdWriter, "\x02\x04")) + marker
	whole := header("zstandard") + block
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{"f": whole + block}), "f:1  \x04\x02\x04\x00", "f:2  \x04\x02\x04\x00", "EOF")
	for size := len(avroMagic); size < len(whole); size++ {
		if got := readFolder(t, FileConfig{}, map[string]string{"f": whole[:size]}); size != len(header("zstandard")) && !strings.Contains(got[0], "Avro") {
			t.Errorf("the first %d bytes gave %q", size, got)
		}
	}
	for content, want := range map[string]string{
		header("xz") + block: `codec "xz" is not read`, header("snappy") + block: "damaged", header("null") + "\x02\xfe\xff\xff\xff\x0f": "longer than 64 MiB",
	} {
		if got := readFolder(t, FileConfig{}, map[string]string{"f": content}); !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANameThatTheCommitLogCannotHoldIsRefused(t *testing.T) {
	wantRead(t, readFolder(t, FileConfig{}, map[string]string{"gr\xf6\xdfe": "a"}),
		`the name of file "gr\xf6\xdfe" is not UTF-8, so the commit log cannot hold it; rename it`)
}

// Unpacking and UTF-16 give a few KiB at a time, and each look at a record starts from its first byte.
func TestALongRecordIsNotScannedOverAndOver(t *testing.T) {
	record := `"` + strings.Repeat("x\n", 1<<20)
	scanned, split := 0, format.Config{Name: "csv", Values: format.Flink}.Framing().Split()
	config := FileConfig{Framing: cdc.Framing{Split: func() func([]byte, bool) (int, []byte, error) {
		return func(data []byte, atEOF bool) (int, []byte, error) {
			scanned += len(data)
			return split(data, atEOF)
		}
	}}}
	got := readFolder(t, config, map[string]string{"a.gz": pack(t, gzip.NewWriter, record)})
	if len(got) != 2 || !strings.HasSuffix(got[0], record) || scanned > 8*len(record) {
		t.Errorf("%d bytes were scanned for a record of %d: %.40q", scanned, len(record), got)
	}
}
