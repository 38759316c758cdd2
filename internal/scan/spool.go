package scan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// A spool is a file that holds a tablet's rows in the order in which they once came. It has a header, and a frame
// for each record: an Arrow file of its own. It is not compressed, as even S2 took a sixth of a copy's CPU time.
// Numbers are little-endian. This is a stored format.
//
//	header  magic, rows (8 bytes), the tablet's version (8), the file's size (8), CRC-32C of these (4)
//	frame   rows (4), length (4), CRC-32C of the content, begun from the count of rows up to its last (4), content
const (
	spoolMagic        = "sidereal spool 1"
	spoolHeaderBytes  = len(spoolMagic) + 3*8 + 4
	spoolFrameBytes   = 3 * 4
	unsealedExtension = ".part"
)

var (
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
	errSpoolDamaged = errors.New("it is damaged")
)

// spoolHeader describes a whole spool.
type spoolHeader struct{ rows, version, bytes int64 }

func (h spoolHeader) encode() []byte {
	encoded := []byte(spoolMagic)
	for _, number := range []int64{h.rows, h.version, h.bytes} {
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(number))
	}
	return binary.LittleEndian.AppendUint32(encoded, crc32.Checksum(encoded, castagnoli))
}

// spoolWriter makes a spool, which gets its name only when it is whole and durable.
type spoolWriter struct {
	file *os.File
	path string
	spoolHeader
	frame bytes.Buffer
}

func createSpool(path string) (*spoolWriter, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "*"+unsealedExtension)
	if err != nil {
		return nil, err
	}
	return &spoolWriter{file: file, path: path, spoolHeader: spoolHeader{bytes: int64(spoolHeaderBytes)}}, nil
}

// reset discards all that has been added.
func (w *spoolWriter) reset() error {
	w.spoolHeader = spoolHeader{bytes: int64(spoolHeaderBytes)}
	return w.file.Truncate(0)
}

func (w *spoolWriter) add(record arrow.RecordBatch) error {
	w.frame.Reset()
	w.frame.Write(make([]byte, spoolFrameBytes))
	if err := encodeRecord(&w.frame, record); err != nil {
		return err
	}
	frame, content := w.frame.Bytes(), w.frame.Bytes()[spoolFrameBytes:]
	if int64(len(content)) > math.MaxUint32 {
		return errors.New("a batch of rows takes more than 4 GiB")
	}
	w.rows += record.NumRows()
	for i, number := range []uint32{uint32(record.NumRows()), uint32(len(content)), crc32.Update(uint32(w.rows), castagnoli, content)} {
		binary.LittleEndian.PutUint32(frame[4*i:], number)
	}
	written, err := w.file.WriteAt(frame, w.bytes)
	w.bytes += int64(written)
	return err
}

func (w *spoolWriter) seal(version int64) error {
	w.version = version
	_, err := w.file.WriteAt(w.encode(), 0)
	if err = errors.Join(err, w.file.Sync()); err != nil {
		return err
	} else if err := os.Rename(w.file.Name(), w.path); err != nil {
		return err
	}
	return syncFolderOf(w.path)
}

// close also removes a spool that has not been sealed.
func (w *spoolWriter) close() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// spoolReader goes through a spool once.
type spoolReader struct {
	file *os.File
	spoolHeader
	// offset is that of the next frame, and passed counts the rows before it.
	offset, passed int64
}

func openSpool(path string) (*spoolReader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, header := &spoolReader{file: file, offset: int64(spoolHeaderBytes)}, make([]byte, spoolHeaderBytes)
	info, err := file.Stat()
	if err == nil {
		err = r.readAt(header, 0)
	}
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(header[len(spoolMagic)+8*i:])) }
	if r.spoolHeader = (spoolHeader{number(0), number(1), number(2)}); err == nil && (!bytes.Equal(header, r.encode()) || r.bytes != info.Size()) {
		err = errSpoolDamaged
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *spoolReader) readAt(into []byte, offset int64) error {
	if _, err := r.file.ReadAt(into, offset); !errors.Is(err, io.EOF) {
		return err
	}
	return errSpoolDamaged
}

// recordWith returns the record that holds a row of the spool, and the number of its first row. Rows count from 1, and
// each call must ask for a row of a later record.
func (r *spoolReader) recordWith(row int64) (record arrow.RecordBatch, first int64, err error) {
	for {
		var frame [spoolFrameBytes]byte
		if err := r.readAt(frame[:], r.offset); err != nil {
			return nil, 0, err
		}
		rows, length, start := int64(binary.LittleEndian.Uint32(frame[:])), int64(binary.LittleEndian.Uint32(frame[4:])), r.offset+spoolFrameBytes
		if r.offset, r.passed = start+length, r.passed+rows; r.offset > r.bytes {
			return nil, 0, errSpoolDamaged
		} else if r.passed < row {
			continue
		}
		content := make([]byte, length)
		if err := r.readAt(content, start); err != nil {
			return nil, 0, err
		} else if crc32.Update(uint32(r.passed), castagnoli, content) != binary.LittleEndian.Uint32(frame[8:]) {
			return nil, 0, errSpoolDamaged
		}
		record, err = decodeRecord(content)
		return record, r.passed - rows + 1, err
	}
}

func (r *spoolReader) close() { _ = r.file.Close() }

func encodeRecord(out io.Writer, record arrow.RecordBatch) error {
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(record.Schema()))
	if err != nil {
		return err
	}
	return errors.Join(writer.Write(record), writer.Close())
}

// decodeRecord returns a record that shares the bytes.
func decodeRecord(encoded []byte) (arrow.RecordBatch, error) {
	reader, err := ipc.NewMappedFileReader(encoded)
	if err != nil {
		return nil, err
	} else if reader.NumRecords() != 1 {
		return nil, errSpoolDamaged
	}
	return reader.RecordBatchAt(0)
}

// syncFolderOf makes a file's name durable.
func syncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
