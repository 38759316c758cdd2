package upkeep

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/snapshot"
)

const fileBytes = 8 << 20

// paperTable has files that are only described. Each has a row per byte.
type paperTable struct {
	*testing.T
	metadata table.Metadata
	rows     *live.Rows
	made     int
}

func newPaperTable(t *testing.T, sizes ...int64) *paperTable {
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "file:///t", nil)
	if err != nil {
		t.Fatal(err)
	}
	p := &paperTable{T: t, metadata: metadata, rows: &live.Rows{Inventory: &snapshot.Inventory{}, Deleted: datafile.Positions{}}}
	for i, size := range sizes {
		p.rows.Data = append(p.rows.Data, p.file(size, int64(i+1)))
	}
	return p
}

func (p *paperTable) file(bytes, sequence int64) snapshot.File {
	p.made++
	builder, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, fmt.Sprint(p.made), iceberg.ParquetFile, nil, nil, nil, bytes, bytes)
	if err != nil {
		p.Fatal(err)
	}
	return snapshot.File{DataFile: builder.Build(), Sequence: sequence}
}

func (p *paperTable) runs(planner Planner) []Run {
	runs, err := planner.Data(p.metadata, p.rows)
	if err != nil {
		p.Fatal(err)
	}
	return runs
}

// compact returns the bytes that it copies.
func (p *paperTable) compact(planner Planner) (copied int64) {
	for _, run := range p.runs(planner) {
		first := slices.Index(p.rows.Data, run.Files[0])
		if planner.Ordered && !slices.Equal(p.rows.Data[first:first+len(run.Files)], run.Files) || run.Bytes > fileBytes {
			p.Fatalf("a run of %d bytes is too large, or has a gap", run.Bytes)
		}
		p.rows.Data[slices.Index(p.rows.Data, run.Files[len(run.Files)-1])] = p.file(run.Bytes, run.sequence())
		p.rows.Data = slices.DeleteFunc(p.rows.Data, func(file snapshot.File) bool { return slices.Contains(run.Files, file) })
		copied += run.Bytes
	}
	return copied
}

func TestTiersBoundBothCopiesAndSmallFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		size       func() int64
		mostCopies int64
	}{
		"small":  {func() int64 { return 10 << 10 }, 2},
		"medium": {func() int64 { return 300 << 10 }, 1},
		"large":  {func() int64 { return 2 << 20 }, 0},
		"mixed":  {func() int64 { return 4 << 10 << random.IntN(10) }, 2},
	} {
		for _, ordered := range []bool{true, false} {
			p, planner := newPaperTable(t), Planner{FileBytes: fileBytes, Ordered: ordered}
			var written, copied int64
			for commit := range int64(1600) {
				size := c.size()
				if p.rows.Data, written = append(p.rows.Data, p.file(size, commit+1)), written+size; commit%16 == 15 {
					copied += p.compact(planner) + p.compact(planner)
				}
			}
			// At worst, a small file is left between each two that are not.
			if most := 2*fanIn + 2*written/(fileBytes/4); copied > c.mostCopies*written || int64(len(p.rows.Data)) > most {
				t.Errorf("%s, ordered %t: %d bytes were copied for %d, and %d files are left", name, ordered, copied, written, len(p.rows.Data))
			}
		}
	}
}

func TestFilesOfOneCommitKeepTheirPlaces(t *testing.T) {
	p := newPaperTable(t, 10, 10, 10, 10, 10, 10)
	p.rows.Data[2].Sequence = p.rows.Data[3].Sequence
	runs := p.runs(Planner{FileBytes: fileBytes, Ordered: true, Thorough: true})
	if len(runs) != 2 || !slices.Equal(runs[0].Files, p.rows.Data[:2]) || !slices.Equal(runs[1].Files, p.rows.Data[4:]) {
		t.Errorf("got %+v", runs)
	}
}

func TestALargeFileIsRewrittenOnlyOnceHalfOfItIsDeleted(t *testing.T) {
	const size = 5 * fileBytes
	p, deleted := newPaperTable(t, size), roaring.New()
	p.rows.Deleted[p.rows.Data[0].FilePath()] = deleted
	if deleted.AddRange(0, size/2-1); len(p.runs(Planner{FileBytes: fileBytes})) != 0 {
		t.Error("rewritten too early")
	}
	deleted.Add(size / 2)
	if runs := p.runs(Planner{FileBytes: fileBytes}); len(runs) != 1 || runs[0].parts != 3 {
		t.Errorf("want one run in three parts, got %+v", runs)
	}
	if len(p.runs(Planner{FileBytes: fileBytes, Ordered: true})) != 0 {
		t.Error("an ordered file can be neither split nor held in memory")
	}
}
