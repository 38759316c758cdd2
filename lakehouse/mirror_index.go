package lakehouse

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/fold"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/keyindex"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/snapshot"
	"sidereal/lakehouse/internal/store"
)

const (
	keyFilesRead = 4
	// entriesPerRun is how many keys are gathered before they go into the index.
	entriesPerRun = 1 << 18
)

// IndexSpace is the memory and disk that key indexes share.
type IndexSpace struct{ space *keyindex.Space }

// NewIndexSpace returns a space with so many bytes of memory. What exceeds them goes to a file in a folder.
func NewIndexSpace(memory int, folder string) IndexSpace {
	return IndexSpace{keyindex.NewSpace(memory, folder)}
}

// Check tries whether the folder can be written.
func (s IndexSpace) Check() error { return s.space.Check() }

// NewIndex returns an empty index.
func (s IndexSpace) NewIndex() *KeyIndex { return &KeyIndex{space: s.space} }

// KeyIndex knows where a table's rows are, by key. It is a cache that nobody has to tell of commits: each
// use brings it to the version in hand, be that later or earlier, by comparing the files.
type KeyIndex struct {
	space *keyindex.Space

	mutex sync.Mutex
	// keys is nil until the first use, and after a failure of its own.
	keys *keyindex.Index
	// shape names the key's fields and types.
	shape string
	seed  uint64
	// rows are those of the version that was last followed. The files also include any written since.
	rows       *live.Rows
	byLocation map[string]*indexedFile
	byNumber   map[keyindex.File]*indexedFile
	// deletesWritten spares reading the delete files that were written since.
	deletesWritten map[string]datafile.Positions
}

type indexedFile struct {
	snapshot.File
	number keyindex.File
	// deleted is what keys was last told.
	deleted *roaring.Bitmap
	// complete is set once keys has all of the file's entries.
	complete bool
}

// Close gives the index's memory and disk back. A later use builds it again.
func (x *KeyIndex) Close() {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.reset()
}

func (x *KeyIndex) reset() {
	if x.keys != nil {
		x.keys.Close()
	}
	x.keys, x.rows, x.byLocation, x.byNumber, x.deletesWritten = nil, nil, nil, nil, nil
}

// check passes on an error of keys, which is then of no more use.
func (x *KeyIndex) check(err error) error {
	if err != nil {
		x.reset()
	}
	return err
}

// follow brings the index to a snapshot, whose rows are to be seen in the fields of an evolution. The caller has the mutex.
func (x *KeyIndex) follow(ctx context.Context, folder store.Folder, manifests []iceberg.ManifestFile, next schema.Evolution, key []int) (*storedRows, error) {
	stored := &storedRows{KeyIndex: x, folder: folder, Evolution: next, key: key}
	shape := ""
	for _, field := range key {
		// Types that are stored alike may spell a key differently, as NUMBER and STRING do 1.50.
		shape += fmt.Sprintln(stored.storedField(field).ID, next.Fields[field].Type.ID, next.Fields[field].Type.Arrow())
	}
	if x.keys == nil || shape != x.shape {
		x.reset()
		x.keys, x.shape, x.seed = keyindex.New(x.space, !stored.hasIntegerKey()), shape, rand.Uint64()
		x.byLocation, x.byNumber = map[string]*indexedFile{}, map[keyindex.File]*indexedFile{}
	}
	var known *snapshot.Inventory
	if x.rows != nil {
		known = x.rows.Inventory
	}
	inventory, err := snapshot.Take(ctx, folder, manifests, known)
	if err != nil {
		return nil, err
	}
	rows, err := live.Of(ctx, folder, inventory, x.rows, x.deletesWritten)
	if err != nil {
		return nil, err
	}
	x.rows, x.deletesWritten = rows, map[string]datafile.Positions{}
	unread, err := x.compareFiles()
	if err != nil {
		return nil, err
	}
	// Sweeping first makes room for the keys of a compaction's files.
	if err := x.check(x.keys.Sweep(ctx)); err != nil {
		return nil, err
	}
	for i, file := range unread {
		unread[i] = x.addFile(file.File)
		x.setDeleted(unread[i])
	}
	return stored, stored.readKeys(ctx, unread)
}

// compareFiles drops the files that are gone, notes the deleted rows of the others, and returns those still to be added.
func (x *KeyIndex) compareFiles() (unread []*indexedFile, err error) {
	current := make(map[string]bool, len(x.rows.Data))
	for _, file := range x.rows.Data {
		if file.Count() > math.MaxUint32 {
			return nil, fault.Setupf("its file %s has more than %d rows; have another engine split it", file.FilePath(), uint32(math.MaxUint32))
		}
		if known := x.byLocation[file.FilePath()]; known != nil && known.complete && x.setDeleted(known) {
			known.File, current[file.FilePath()] = file, true
		} else {
			unread = append(unread, &indexedFile{File: file})
		}
	}
	for location, file := range x.byLocation {
		if !current[location] {
			x.keys.DropFile(file.number)
			delete(x.byLocation, location)
			delete(x.byNumber, file.number)
		}
	}
	return unread, nil
}

func (x *KeyIndex) addFile(file snapshot.File) *indexedFile {
	added := &indexedFile{File: file, number: x.keys.AddFile(int(file.Count()))}
	x.byLocation[file.FilePath()], x.byNumber[added.number] = added, added
	return added
}

// setDeleted fails if one of the file's rows has come back.
func (x *KeyIndex) setDeleted(file *indexedFile) bool {
	deleted := x.rows.Deleted[file.FilePath()]
	if deleted == file.deleted {
		return true
	}
	var bits []uint64
	if file.deleted = deleted; deleted != nil && !deleted.IsEmpty() {
		if int64(deleted.Maximum()) >= file.Count() {
			deleted = deleted.Clone()
			deleted.RemoveRange(uint64(file.Count()), 1<<32)
		}
		bits = deleted.ToDense()
	}
	return x.keys.SetDeleted(file.number, bits)
}

// readKeys adds the keys of files' live rows. The files that it finishes before a failure are not read again.
func (s *storedRows) readKeys(ctx context.Context, files []*indexedFile) error {
	var (
		mutex    sync.Mutex
		entries  []keyindex.Entry
		finished []*indexedFile
		failure  error
	)
	flush := func() error {
		if failure == nil {
			failure = s.keys.Add(ctx, entries)
		}
		for _, file := range finished {
			file.complete = true
		}
		entries, finished = entries[:0], nil
		return failure
	}
	take := func(record arrow.RecordBatch, first keyindex.Place) error {
		keyOf := s.keysOf(record.Columns())
		mutex.Lock()
		defer mutex.Unlock()
		for row := range int(record.NumRows()) {
			if place := first + keyindex.Place(row); s.keys.IsLive(place) {
				if key, ok := keyOf(row); ok {
					entries = append(entries, keyindex.Entry{Key: key, Place: place})
				}
			}
		}
		if len(entries) < entriesPerRun {
			return nil
		}
		return flush()
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(keyFilesRead)
	for _, file := range files {
		reads.Go(func() error {
			if err := readCtx.Err(); err != nil {
				return err
			}
			if err := s.readAll(readCtx, file, s.key, take); err != nil {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			finished = append(finished, file)
			return nil
		})
	}
	readErr := reads.Wait()
	if err := s.check(flush()); err != nil {
		return err
	}
	return readErr
}

func (s *storedRows) hasIntegerKey() bool {
	return len(s.key) == 1 && s.Fields[s.key[0]].Type.Arrow().ID() == arrow.INT64
}

// keysOf returns a function from a row of the key's columns to its key in the index: an integer itself, and
// otherwise a 128-bit digest. A row with a NULL there, which only another engine writes, has none.
func (s *storedRows) keysOf(values []arrow.Array) func(row int) (keyindex.Key, bool) {
	if s.hasIntegerKey() {
		integers := values[0].(*array.Int64)
		return func(row int) (keyindex.Key, bool) {
			return keyindex.Key{High: uint64(integers.Value(row))}, integers.IsValid(row)
		}
	}
	table := &cdc.Table{}
	for i, field := range s.key {
		table.Key, table.Columns = append(table.Key, i), append(table.Columns, s.Fields[field].Column)
	}
	appendKey := fold.Keys(&cdc.Changes{Table: table, Record: recordOf(table.Columns, values, values[0].Len())}, table.Key)
	var text []byte
	return func(row int) (keyindex.Key, bool) {
		for _, column := range values {
			if column.IsNull(row) {
				return keyindex.Key{}, false
			}
		}
		text = appendKey(text[:0], row)
		digest := xxh3.Hash128Seed(text, s.seed)
		return keyindex.Key{High: digest.Hi, Low: digest.Lo}, true
	}
}
