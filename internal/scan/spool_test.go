package scan

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/internal/interop/laketest"
)

func TestASpoolGivesTheRightRowOrNone(t *testing.T) {
	path, table := filepath.Join(t.TempDir(), "spool"), laketest.Shape(t, "id BIGINT")
	writer, err := createSpool(path)
	laketest.Must(t, err)
	laketest.Must(t, writer.add(laketest.Record(t, table, `{"id":99}`)))
	laketest.Must(t, writer.reset())
	for _, rows := range [][]string{{`{"id":1}`, `{"id":2}`}, {`{"id":3}`}, {`{"id":4}`, `{"id":5}`}} {
		laketest.Must(t, writer.add(laketest.Record(t, table, rows...)))
	}
	laketest.Must(t, writer.seal(7))
	writer.close()
	// readable counts the rows that can be read, each by a reader that has skipped all before it.
	readable := func() (count int) {
		for row := int64(1); row <= 5; row++ {
			spool, err := openSpool(path)
			if err != nil {
				return 0
			}
			if record, first, err := spool.recordWith(row); err == nil {
				if count++; spool.rows != 5 || spool.version != 7 || record.Column(0).(*array.Int64).Value(int(row-first)) != row {
					t.Fatalf("row %d is in %v from %d on, of %+v", row, record, first, spool.spoolHeader)
				}
			}
			spool.close()
		}
		return count
	}
	if got := readable(); got != 5 {
		t.Fatalf("%d rows can be read", got)
	}
	whole, err := os.ReadFile(path)
	laketest.Must(t, err)
	for i := range whole {
		damaged := slices.Clone(whole)
		damaged[i] ^= 1
		if laketest.Must(t, os.WriteFile(path, damaged, 0o600)); readable() == 5 {
			t.Errorf("damage at byte %d goes unseen", i)
		}
	}
}
