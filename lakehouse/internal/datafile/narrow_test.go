package datafile

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestNarrowFramesAreZstd(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	random := rand.New(rand.NewPCG(1, 2))
	var n narrower
	for i := range 300 {
		page := bytes.Repeat([]byte{byte(i)}, random.IntN(100))
		most := (blockBytes - len(page)) / wordBytes
		count := []int{fewestNarrowWords, most, fewestNarrowWords + random.IntN(most-fewestNarrowWords)}[i%3]
		base, width := random.Uint64()>>(64*random.IntN(2)), i%50
		for range count {
			page = binary.LittleEndian.AppendUint64(page, base^random.Uint64()>>(64-width)>>(i%2*random.IntN(40)))
		}
		frame, ok := n.appendFrame(nil, page, count)
		if !ok {
			if width <= 8*(wordBytes-shortestCopy) {
				t.Errorf("words of %d bits were refused", width)
			}
			continue
		}
		if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, page) {
			t.Fatalf("%d words of %d bits read differently: %v", count, width, err)
		}
	}
}
