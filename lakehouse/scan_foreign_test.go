package lakehouse_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

// writeForeign stores a data file as other engines do: by Arrow's writer in a random style, with INT in 32 bits, and with
// iceberg-go's statistics.
func writeForeign(t *testing.T, random *rand.Rand, folder store.Folder, fields schema.Fields, record arrow.RecordBatch, groupRows int64) iceberg.DataFile {
	t.Helper()
	options := []parquet.WriterProperty{
		parquet.WithMaxRowGroupLength(groupRows), parquet.WithStoreDecimalAsInteger(random.IntN(2) == 0),
		parquet.WithDataPageVersion(anyOf(random, parquet.DataPageV1, parquet.DataPageV2)),
		parquet.WithCompression(anyOf(random, compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd, compress.Codecs.Lz4Raw)),
		parquet.WithBatchSize(anyOf[int64](random, 7, 1000)), parquet.WithDataPageSize(anyOf[int64](random, 50, 3000, 1<<20)),
		parquet.WithDictionaryPageSizeLimit(anyOf[int64](random, 200, 1<<20)),
	}
	stored, columns := fields.Iceberg().Fields(), make([]arrow.Array, len(fields))
	arrowFields := make([]arrow.Field, len(fields))
	for i, field := range fields {
		if columns[i] = record.Column(i); field.Type.ID == cdc.Int {
			narrow, err := compute.CastArray(t.Context(), columns[i], compute.SafeCastOptions(arrow.PrimitiveTypes.Int32))
			laketest.Must(t, err)
			columns[i], stored[i].Type = narrow, iceberg.PrimitiveTypes.Int32
		}
		arrowFields[i] = arrow.Field{
			Name: field.Name, Type: columns[i].DataType(), Nullable: columns[i].NullN() > 0 || random.IntN(2) == 0,
			Metadata: arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(field.ID)}),
		}
		options = append(options, parquet.WithDictionaryFor(field.Name, random.IntN(2) == 0))
		if delta, ok := map[arrow.Type]parquet.Encoding{
			arrow.INT32: parquet.Encodings.DeltaBinaryPacked, arrow.STRING: parquet.Encodings.DeltaByteArray, arrow.FLOAT64: parquet.Encodings.ByteStreamSplit,
		}[columns[i].DataType().ID()]; ok && random.IntN(3) == 0 {
			options = append(options, parquet.WithEncodingFor(field.Name, delta))
		}
	}
	var content bytes.Buffer
	arrowSchema := arrow.NewSchema(arrowFields, nil)
	writer, err := pqarrow.NewFileWriter(arrowSchema, &content, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	laketest.Must(t, err)
	laketest.Must(t, writer.Write(array.NewRecordBatch(arrowSchema, columns, record.NumRows())))
	laketest.Must(t, writer.Close())
	location, err := folder.Write(t.Context(), "data/"+uuid.NewString()+".parquet", content.Bytes())
	laketest.Must(t, err)
	written, err := parquetfile.NewParquetReader(bytes.NewReader(content.Bytes()))
	laketest.Must(t, err)
	described, err := table.DataFileFromMetadata(table.DataFileArgs{
		Schema: iceberg.NewSchema(0, stored...), Spec: *iceberg.UnpartitionedSpec, Format: iceberg.ParquetFile, Metadata: written.MetaData(),
		FilePath: location, FileSize: int64(content.Len()), Content: iceberg.EntryContentData,
	})
	laketest.Must(t, err)
	return described
}

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestOtherWritersFilesReadBack(t *testing.T) {
	warehouse := laketest.Open(t, lakehouse.Config{URL: t.TempDir()})
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			shape, rows := &cdc.Table{Name: fmt.Sprint("t", seed)}, 1+random.IntN([]int{9, 300, 300, 300, 2000, 20_000}[seed%6])
			var columns []arrow.Array
			for len(columns) < 8 {
				columnType := laketest.RandomType(random)
				if columnType.Nested() {
					continue
				}
				// Few distinct values, in runs, fill dictionaries and run-length encodings.
				values := laketest.RandomColumn(random, columnType, anyOf(random, 1, 5, rows), anyOf(random, 0, 0.1, 0.5, 1))
				picks := array.NewInt32Builder(compute.GetAllocator(t.Context()))
				for longest := anyOf(random, 1, 40); picks.Len() < rows; {
					for pick, run := random.Int32N(int32(values.Len())), random.IntN(longest); run >= 0 && picks.Len() < rows; run-- {
						picks.Append(pick)
					}
				}
				column, err := compute.TakeArray(t.Context(), values, picks.NewArray())
				laketest.Must(t, err)
				shape.Columns, columns = append(shape.Columns, cdc.Column{Name: fmt.Sprint("c", len(columns)), Type: columnType}), append(columns, column)
			}
			record := array.NewRecordBatch(shape.ArrowSchema(), columns, int64(rows))
			_, err := create(t, warehouse, shape, record).AddFile(t.Context(), lakehouse.Change{}, func(folder store.Folder, fields schema.Fields) iceberg.DataFile {
				return writeForeign(t, random, folder, fields, record, anyOf(random, int64(rows), int64(rows/3+1)))
			})
			laketest.Must(t, err)
			want := laketest.Lines(shape.Columns, record)
			wantSameLines(t, laketest.Scan(t, warehouse, shape.Name, lakehouse.ScanOptions{}), append(want, want...))
		})
	}
}

func TestColumnWithADefaultIsNotReadAsNull(t *testing.T) {
	root := t.TempDir()
	warehouse := laketest.Open(t, lakehouse.Config{URL: root})
	create(t, warehouse, numbers)
	path := metadataFile(root, "v1.metadata.json")
	content, err := os.ReadFile(path)
	laketest.Must(t, err)
	altered := strings.NewReplacer(`"format-version":2`, `"format-version":3,"next-row-id":0`, `"name":"id"`, `"name":"id","initial-default":7`).Replace(string(content))
	laketest.Must(t, os.WriteFile(path, []byte(altered), 0o600))
	_, _, err = warehouse.Scan(t.Context(), laketest.Database, numbers.Name, lakehouse.ScanOptions{})
	laketest.WantSetup(t, err, `column "id" has a default value`)
}
