package chaos

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"
)

// lakeTable shows the oracle the snapshots of a changelog or a mirror, by Iceberg's own rules. It passes over only
// those that have expired before it could read them.
type lakeTable struct {
	*bucket
	oracle *oracle
	signs  *signs
	table  int
	sink   sink
	// newest returns the table's metadata, or nil while it has none.
	newest func() ([]byte, error)

	// last is the newest snapshot that was read, and live has its manifests and files by location.
	last snapshot
	live map[string]*lakeFile
	traces
}

func (l *lakeTable) tableName() string {
	return tables[l.table].name + map[sink]string{lake: "_changelog"}[l.sink]
}

type metadata struct {
	Location   string
	Current    int64 `json:"current-snapshot-id"`
	Snapshots  []snapshot
	Properties map[string]string
}

func (m *metadata) find(id int64) (snapshot, bool) {
	i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return s.ID == id })
	if i < 0 {
		return snapshot{}, false
	}
	return m.Snapshots[i], true
}

type snapshot struct {
	ID           int64  `json:"snapshot-id"`
	Parent       int64  `json:"parent-snapshot-id"`
	Sequence     int64  `json:"sequence-number"`
	ManifestList string `json:"manifest-list"`
	Summary      map[string]string
}

// lakeFile is what was read of a manifest, a data file or a file of deletes.
type lakeFile struct {
	entries []iceberg.ManifestEntry
	// offset counts the rows before a changelog's file.
	offset int
	rows   []change
	// deletes has positions by data file.
	deletes map[string][]int64
}

// versionFiles is newest for a table without a catalog server.
func (l *lakeTable) versionFiles() func() ([]byte, error) {
	location := func(number int) string {
		return l.location(fmt.Sprintf("lake/db/%s/metadata/v%d.metadata.json", l.tableName(), number))
	}
	var number, read int
	var text []byte
	return func() (_ []byte, err error) {
		for {
			if exists, err := l.has(location(number + 1)); err != nil {
				return nil, err
			} else if exists {
				number++
			} else if read == number {
				return text, nil
			} else if text, err = l.get(location(number)); err != nil {
				return nil, err
			} else {
				read = number // the next look shows that it was still the newest, and so not yet a marker
			}
		}
	}
}

// fromCatalog is newest for a table of a REST catalog.
func (l *lakeTable) fromCatalog(uri string) func() ([]byte, error) {
	get := func(path string, reply any) error {
		response, err := http.Get(uri + "/v1/" + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotFound {
			return nil
		} else if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", path, response.Status)
		}
		return json.NewDecoder(response.Body).Decode(reply)
	}
	var config struct{ Overrides struct{ Prefix string } }
	configure := sync.OnceValue(func() error { return get("config?warehouse="+url.QueryEscape(l.location("lake")), &config) })
	return func() ([]byte, error) {
		var table struct{ Metadata json.RawMessage }
		err := configure()
		if err == nil {
			err = get(config.Overrides.Prefix+"/namespaces/db/tables/"+l.tableName(), &table)
		}
		return table.Metadata, err
	}
}

func (l *lakeTable) load() (m metadata, err error) {
	text, err := l.newest()
	if err == nil && text != nil {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

const marksProperty = "sidereal.marks"

// follow reads the snapshots that are new.
func (l *lakeTable) follow() error {
	m, err := l.load()
	if err != nil || max(0, m.Current) == l.last.ID {
		return err
	}
	var unseen []snapshot
	for s, found := m.find(m.Current); found && s.ID != l.last.ID; s, found = m.find(s.Parent) {
		if unseen = append(unseen, s); s.Sequence <= l.last.Sequence {
			return fmt.Errorf("snapshot %d of %s does not descend from %d", m.Current, l.tableName(), l.last.ID)
		}
	}
	if len(unseen) == 0 || unseen[0].Summary[marksProperty] != m.Properties[marksProperty] {
		return fmt.Errorf("%s has no current snapshot with the table's marks, %s", l.tableName(), m.Properties[marksProperty])
	}
	l.folder = m.Location
	l.noteExpiry(&m)
	for _, s := range slices.Backward(unseen) {
		if err := l.unlessExpired(s, l.take(s)); err != nil {
			return fmt.Errorf("snapshot %d of %s: %w", s.ID, l.tableName(), err)
		}
	}
	return nil
}

// unlessExpired forgives a missing file only if its snapshot is no longer the table's.
func (l *lakeTable) unlessExpired(s snapshot, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m, loadErr := l.load()
	if _, kept := m.find(s.ID); kept {
		return fmt.Errorf("a file of a snapshot that has not expired is gone: %w", err)
	}
	return loadErr
}

func parseMarks(text string) (marks, error) {
	var stored []struct {
		Partition string
		position
	}
	found, err := marks{}, json.Unmarshal([]byte(text), &stored)
	for _, mark := range stored {
		number, numberErr := strconv.Atoi(mark.Partition[strings.LastIndex(mark.Partition, "-")+1:])
		found[number], err = mark.position, cmp.Or(err, numberErr)
	}
	return found, err
}

func (l *lakeTable) take(next snapshot) error {
	at, err := parseMarks(next.Summary[marksProperty])
	if err != nil {
		return fmt.Errorf("its marks: %w", err)
	}
	live := map[string]*lakeFile{next.ManifestList: {}}
	entries, err := l.entries(next, live)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("snapshot %d (%s)", next.ID, next.Summary["operation"])
	if l.sink == lake {
		err = l.takeChangelog(name, entries, at, live)
	} else {
		err = l.takeMirror(name, entries, at, live)
	}
	if err == nil {
		l.noteUpkeep(next, live)
		l.last, l.live = next, live
	}
	return err
}

// entries returns a snapshot's files in the order of their sequence numbers, and then of their names.
func (l *lakeTable) entries(of snapshot, live map[string]*lakeFile) (entries []iceberg.ManifestEntry, err error) {
	list, err := l.get(of.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(list))
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		known := l.live[manifest.FilePath()]
		if known == nil {
			content, err := l.get(manifest.FilePath())
			if err != nil {
				return nil, err
			}
			known = &lakeFile{}
			if known.entries, err = iceberg.ReadManifest(manifest, bytes.NewReader(content), true); err != nil {
				return nil, err
			}
		}
		live[manifest.FilePath()], entries = known, append(entries, known.entries...)
	}
	slices.SortStableFunc(entries, func(a, b iceberg.ManifestEntry) int {
		return cmp.Or(cmp.Compare(a.SequenceNum(), b.SequenceNum()), cmp.Compare(a.DataFile().FilePath(), b.DataFile().FilePath()))
	})
	return entries, nil
}

func (l *lakeTable) takeChangelog(name string, entries []iceberg.ManifestEntry, at marks, live map[string]*lakeFile) error {
	offset := 0
	for _, entry := range entries {
		location := entry.DataFile().FilePath()
		if known := l.live[location]; known == nil || known.offset != offset {
			var rows []logged
			if err := l.read(entry, func(record arrow.RecordBatch) {
				kind := record.Column(3).(*array.String)
				for i, row := range changesOf(record) {
					number := func(column int) int64 { return record.Column(column).(*array.Int64).Value(i) }
					row.kind = kind.Value(i)
					rows = append(rows, logged{row, int(number(4)), position{number(5), number(6), number(7)}})
				}
			}, "id", "version", "value", "_cdc_kind", "_cdc_partition", "_cdc_ledger", "_cdc_entry", "_cdc_index"); err != nil {
				return err
			}
			l.oracle.changelogFile(l.table, name, offset, rows)
		}
		live[location] = &lakeFile{offset: offset}
		offset += int(entry.DataFile().Count())
	}
	l.oracle.changelogSnapshot(l.table, name, offset, at)
	return nil
}

func (l *lakeTable) takeMirror(name string, entries []iceberg.ManifestEntry, at marks, live map[string]*lakeFile) error {
	data := map[string]iceberg.ManifestEntry{}
	for _, entry := range entries {
		location, known := entry.DataFile().FilePath(), l.live[entry.DataFile().FilePath()]
		if live[location] != nil {
			return fmt.Errorf("it lists %s twice", location)
		}
		if entry.DataFile().ContentType() == iceberg.EntryContentData {
			data[location] = entry
		}
		var err error
		if known == nil && data[location] != nil {
			known = &lakeFile{}
			err = l.read(entry, func(record arrow.RecordBatch) { known.rows = append(known.rows, changesOf(record)...) }, "id", "version", "value")
		} else if known == nil {
			known = &lakeFile{deletes: map[string][]int64{}}
			err = l.read(entry, func(record arrow.RecordBatch) {
				for i, row := range record.Column(1).(*array.Int64).Int64Values() {
					target := record.Column(0).(*array.String).Value(i)
					known.deletes[target] = append(known.deletes[target], row)
				}
			}, "file_path", "pos")
		}
		if live[location] = known; err != nil {
			return err
		}
	}
	deleted := map[string][]bool{}
	for location := range data {
		deleted[location] = make([]bool, len(live[location].rows))
	}
	for _, entry := range entries {
		for location, positions := range live[entry.DataFile().FilePath()].deletes {
			// A delete holds only within its partition, and not for a later file.
			if target := data[location]; target != nil && target.SequenceNum() <= entry.SequenceNum() && maps.Equal(target.DataFile().Partition(), entry.DataFile().Partition()) {
				for _, row := range positions {
					deleted[location][row] = true
				}
			}
		}
	}
	var rows []change
	for location, entry := range data {
		for i, row := range live[location].rows {
			if deleted[location][i] {
				continue
			}
			if rows = append(rows, row); !maps.Equal(entry.DataFile().Partition(), partitionOf(l.table, row)) {
				return fmt.Errorf("%+v is in the partition %#v, and not in %#v", row, entry.DataFile().Partition(), partitionOf(l.table, row))
			}
		}
	}
	l.oracle.mirrorSnapshot(l.table, name, rows, at)
	return nil
}

// The first table's mirror is partitioned by its rows' versions, so that most updates move a row.
const partitionedTable, partitions = 0, 3

func partitionOf(table int, row change) map[int]any {
	if table != partitionedTable {
		return nil
	}
	const firstPartitionField = 1000
	bucket := iceberg.BucketTransform{NumBuckets: partitions}.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: iceberg.Int64Literal(row.version)})
	return map[int]any{firstPartitionField: int32(bucket.Val.(iceberg.Int32Literal))}
}

// changesOf takes a record that starts with id, version and value.
func changesOf(record arrow.RecordBatch) []change {
	id, version, value := record.Column(0).(*array.Int64), record.Column(1).(*array.Int64), record.Column(2).(*array.String)
	changes := make([]change, record.NumRows())
	for i := range changes {
		changes[i] = change{id: int(id.Value(i)), version: int(version.Value(i)), value: value.Value(i)}
	}
	return changes
}

func (l *lakeTable) read(entry iceberg.ManifestEntry, take func(arrow.RecordBatch), names ...string) error {
	content, err := l.get(entry.DataFile().FilePath())
	if err != nil {
		return err
	}
	parquet, err := file.NewParquetReader(bytes.NewReader(content))
	if err != nil {
		return err
	} else if parquet.NumRows() != entry.DataFile().Count() {
		return fmt.Errorf("%s has %d rows, and its manifest says %d", entry.DataFile().FilePath(), parquet.NumRows(), entry.DataFile().Count())
	}
	var columns []int
	for _, name := range names {
		columns = append(columns, parquet.MetaData().Schema.ColumnIndexByName(name))
	}
	reader, err := pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{BatchSize: min(4096, max(1, parquet.NumRows()))}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	records, err := reader.GetRecordReader(l.ctx, columns, nil)
	if err != nil {
		return err
	}
	defer records.Release()
	for records.Next() {
		take(records.RecordBatch())
	}
	return records.Err()
}

// checkPresent makes sure that the files of the last snapshot still exist, which following does not read again.
func (l *lakeTable) checkPresent() error {
	for location := range l.live {
		if exists, err := l.has(location); err != nil {
			return err
		} else if !exists {
			return l.unlessExpired(l.last, fmt.Errorf("%s: %w", location, fs.ErrNotExist))
		}
	}
	return nil
}

// finalRows reads the table anew, once nothing writes to it. A changelog goes to the oracle again. A mirror's rows
// are returned as iceberg-go's own scanner gives them.
func (l *lakeTable) finalRows() (rows []change, err error) {
	if err := l.follow(); err != nil || l.last.ID == 0 {
		return nil, err
	}
	if l.sink == lake {
		l.live = nil
		return nil, l.take(l.last)
	}
	text, err := l.newest()
	if err != nil {
		return nil, err
	}
	parsed, err := icetable.ParseMetadataBytes(text)
	if err != nil {
		return nil, err
	}
	table := icetable.New([]string{"db", l.tableName()}, parsed, "", func(context.Context) (iceio.IO, error) { return l.bucket, nil }, nil)
	_, records, err := table.Scan(icetable.WithSelectedFields("id", "version", "value")).ToArrowRecords(l.ctx)
	if err != nil {
		return nil, err
	}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		rows = append(rows, changesOf(record)...)
	}
	return rows, nil
}
