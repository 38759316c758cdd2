package datafile

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/lakehouse/internal/schema"
	"sidereal/lakehouse/internal/store"
)

func TestShortenedBoundsEncloseTheirValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := []rune{0, 'a', 0x7f, 0xd7ff, 0xffff, utf8.MaxRune, utf8.MaxRune}
	for range 5000 {
		var text, raw []byte
		for range random.IntN(2 * boundLength) {
			text = utf8.AppendRune(text, letters[random.IntN(len(letters))])
			raw = append(raw, []byte{0, 0xfe, 0xff, 0xff}[random.IntN(4)])
		}
		for _, c := range [][3][]byte{{textPrefix(text, boundLength), text, textCeiling(text, boundLength)}, {bytesPrefix(raw, boundLength), raw, bytesCeiling(raw, boundLength)}} {
			if bytes.Compare(c[0], c[1]) > 0 || c[2] != nil && bytes.Compare(c[1], c[2]) > 0 {
				t.Fatalf("%q is not between %q and %q", c[1], c[0], c[2])
			}
		}
		for _, bound := range [][]byte{textPrefix(text, boundLength), textCeiling(text, boundLength)} {
			if !utf8.Valid(bound) || utf8.RuneCount(bound) > boundLength {
				t.Fatalf("the bound %q of %q is not short UTF-8", bound, text)
			}
		}
	}
}

func TestStatisticsSpanRowGroups(t *testing.T) {
	columns := []cdc.Column{
		{Name: "padding", Type: cdc.Type{ID: cdc.String}},
		{Name: "n", Type: cdc.Type{ID: cdc.Int}},
		{Name: "d", Type: cdc.Type{ID: cdc.Decimal, Precision: 30, Scale: 2}},
		{Name: "zero", Type: cdc.Type{ID: cdc.Double}},
		{Name: "nan", Type: cdc.Type{ID: cdc.Double}},
		{Name: "none", Type: cdc.Type{ID: cdc.Date}},
	}
	evolved, err := schema.Fields(nil).Evolve(columns, 0)
	if err != nil {
		t.Fatal(err)
	}
	directory, err := store.NewDirectory(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	padding := string(bytes.Repeat([]byte("p"), rowGroupBytes))
	file, err := Write(t.Context(), store.Folder{Store: directory, Key: "t"}, Partition{}, evolved.Fields, func(yield func(arrow.RecordBatch, error) bool) {
		for _, rows := range []string{
			`[{"padding":"` + padding + `","n":2,"d":"1.28","zero":0,"nan":1}]`,
			`[{"padding":"","n":-1,"d":"-1.28","nan":"NaN"},{}]`,
		} {
			record, _, err := array.RecordFromJSON(memory.DefaultAllocator, (&cdc.Table{Columns: columns}).ArrowSchema(), bytes.NewBufferString(rows))
			if !yield(record, err) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string][2]any{
		"row groups": {len(file.SplitOffsets()), 2},
		"values":     {file.ValueCounts(), map[int]int64{1: 3, 2: 3, 3: 3, 4: 3, 5: 3, 6: 3}},
		"nulls":      {file.NullValueCounts(), map[int]int64{1: 1, 2: 1, 3: 1, 4: 2, 5: 1, 6: 3}},
		"NaNs":       {file.NaNValueCounts(), map[int]int64{4: 0, 5: 1}},
		"lower": {file.LowerBoundValues(), map[int][]byte{
			1: {}, 2: bytes.Repeat([]byte{0xff}, 8), 3: {0x80}, 4: {0, 0, 0, 0, 0, 0, 0, 0x80},
		}},
		"upper": {file.UpperBoundValues(), map[int][]byte{
			1: []byte("pppppppppppppppq"), 2: {2, 0, 0, 0, 0, 0, 0, 0}, 3: {0, 0x80}, 4: make([]byte, 8),
		}},
	} {
		if diff := cmp.Diff(c[1], c[0]); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}
