package datafile

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"sidereal/cdc"
	"sidereal/internal/pulse"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

const (
	// The field ids that Iceberg reserves for the two columns of a position delete file.
	locationFieldID, rowFieldID = 2147483546, 2147483545
	deletesPerWrite             = 1024
	deletesPerRowGroup          = 1 << 20
)

// Positions are row numbers, from 0, by the location of their data file. So a file has at most 2^32 rows.
type Positions map[string]*roaring.Bitmap

// Add adds a row.
func (p Positions) Add(location string, row uint32) { p.of(location).Add(row) }

func (p Positions) of(location string) *roaring.Bitmap {
	if p[location] == nil {
		p[strings.Clone(location)] = roaring.New()
	}
	return p[location]
}

// WriteDeletes stores a position delete file for data files of one partition. It returns nil for no rows.
func WriteDeletes(ctx context.Context, folder store.Folder, partition Partition, positions Positions) (iceberg.DataFile, error) {
	locations := slices.DeleteFunc(slices.Sorted(maps.Keys(positions)), func(location string) bool { return positions[location].IsEmpty() })
	if len(locations) == 0 {
		return nil, nil
	}
	var out chunkedBuffer
	writer := parquet.NewWriter(&out, parquet.NewSchema("table", parquet.Group{
		"file_path": parquet.FieldID(parquet.Encoded(parquet.String(), &parquet.RLEDictionary), locationFieldID),
		"pos":       parquet.FieldID(parquet.Encoded(parquet.Leaf(parquet.Int64Type), &parquet.Plain), rowFieldID),
	}), parquet.Compression(new(pageCodec)), parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.PageBufferSize(pageBytes))
	var count, inGroup int64
	rows, values := make([]uint32, deletesPerWrite), make([]parquet.Value, deletesPerWrite)
	for _, location := range locations {
		same := slices.Repeat([]parquet.Value{parquet.ByteArrayValue([]byte(location))}, int(min(positions[location].GetCardinality(), deletesPerWrite)))
		for each := positions[location].ManyIterator(); ; {
			n := each.NextMany(rows)
			if n == 0 {
				break
			}
			for i, row := range rows[:n] {
				values[i] = parquet.Int64Value(int64(row)).Level(0, 0, 1)
			}
			for i, column := range [][]parquet.Value{same[:n], values[:n]} {
				if _, err := writer.ColumnWriters()[i].WriteRowValues(column); err != nil {
					return nil, err
				}
			}
			if count, inGroup = count+int64(n), inGroup+int64(n); inGroup >= deletesPerRowGroup {
				pulse.Beat(ctx)
				if inGroup = 0; ctx.Err() != nil {
					return nil, ctx.Err()
				} else if err := writer.Flush(); err != nil {
					return nil, err
				}
			}
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	data := out.take()
	location, err := folder.Write(ctx, "data/"+uuid.NewString()+"-deletes.parquet", data)
	if err != nil {
		return nil, err
	}
	builder, err := partition.describe(iceberg.EntryContentPosDeletes, location, count, int64(len(data)))
	if err != nil {
		return nil, err
	}
	// Engines match delete files to data files by these bounds, so they are not cut short.
	return builder.ValueCounts(map[int]int64{locationFieldID: count, rowFieldID: count}).
		NullValueCounts(map[int]int64{locationFieldID: 0, rowFieldID: 0}).
		LowerBoundValues(map[int][]byte{locationFieldID: []byte(locations[0])}).
		UpperBoundValues(map[int][]byte{locationFieldID: []byte(locations[len(locations)-1])}).Build(), nil
}

// ReadDeletes returns the rows that a position delete file names.
func ReadDeletes(ctx context.Context, folder store.Folder, file iceberg.DataFile) (Positions, error) {
	fields := schema.Fields{{Column: cdc.Column{Name: "file_path", Type: cdc.Type{ID: cdc.String}}}, {Column: cdc.Column{Name: "pos", Type: cdc.Type{ID: cdc.BigInt}}}}
	fields[0].ID, fields[1].ID = locationFieldID, rowFieldID
	positions, count := Positions{}, int64(0)
	for record, err := range Read(ctx, folder, file, fields) {
		if err != nil {
			return nil, err
		}
		locations, rows := record.Column(0).(*array.String), record.Column(1).(*array.Int64)
		var of *roaring.Bitmap
		for i, row := range rows.Int64Values() {
			if locations.IsNull(i) || rows.IsNull(i) || row < 0 || row > math.MaxUint32 {
				return nil, fmt.Errorf("delete file %s names no row, or one past %d", file.FilePath(), uint32(math.MaxUint32))
			}
			if i == 0 || locations.Value(i) != locations.Value(i-1) {
				of = positions.of(locations.Value(i))
			}
			of.Add(uint32(row))
		}
		count += record.NumRows()
	}
	if count != file.Count() {
		return nil, fmt.Errorf("delete file %s holds %d of its %d rows", file.FilePath(), count, file.Count())
	}
	return positions, nil
}
