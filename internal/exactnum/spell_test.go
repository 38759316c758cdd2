package exactnum

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNumbersAreSpelledAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	integers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power > 0 && power <= 1e18; power *= 10 {
		integers = append(integers, power-1, power, power+1, -power)
	}
	for n := range int64(10_000) { // each half of eight digits is spelled by itself
		integers = append(integers, n, n*10_001)
	}
	for range 100_000 {
		integers = append(integers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range integers {
		if got, want := string(AppendInt([]byte("x"), n)), "x"+strconv.FormatInt(n, 10); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		short := float64(n) / math.Pow10(random.IntN(9))
		for _, f := range []float64{short, math.Nextafter(short, 0), math.Copysign(0, short)} {
			if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e15) {
				continue
			}
			if got, want := string(AppendFloat([]byte("x"), f, 64)), "x"+strconv.FormatFloat(f, 'f', -1, 64); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}
