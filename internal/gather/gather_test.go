package gather_test

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/internal/celltext"
	"sidereal/internal/gather"
	"sidereal/internal/interop/laketest"
)

func TestPickedValuesOfAnyTypeStayTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		columnType := laketest.RandomType(random)
		sources := []arrow.Array{nil}
		for range 2 {
			whole := laketest.RandomColumn(random, columnType, 20, []float64{0, 0.3, 1}[random.IntN(3)])
			sources = append(sources, array.NewSlice(whole, random.Int64N(10), 20))
		}
		picks := make([]gather.Pick, random.IntN(30))
		for i := range picks {
			if picks[i] = gather.Null; random.IntN(8) > 0 {
				picks[i] = gather.Pick{Source: 1 + random.Int32N(2), Row: random.Int32N(10)}
			}
		}
		got, err := gather.Column(columnType.Arrow(), sources, picks)
		if laketest.Must(t, err); got.Len() != len(picks) {
			t.Fatalf("%s: %d picks gave %d values", columnType, len(picks), got.Len())
		}
		spell := func(values arrow.Array, row int) string {
			if values.IsNull(row) {
				return "NULL"
			}
			return string(celltext.JSON(columnType, values)(nil, row))
		}
		for i, pick := range picks {
			want := "NULL"
			if pick != gather.Null {
				want = spell(sources[pick.Source], int(pick.Row))
			}
			if have := spell(got, i); have != want {
				t.Fatalf("%s: got %s for %s", columnType, have, want)
			}
		}
	}
}
