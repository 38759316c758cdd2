package verify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/fault"
)

func TestSorterIsStableInAnyMemory(t *testing.T) {
	for _, memory := range []int{300, 3 * runBytes, 64 << 20} {
		random, s := rand.New(rand.NewPCG(1, uint64(memory))), &sorter{folder: t.TempDir(), memory: memory}
		var want []entry
		for i := range min(memory/2, 30_000) {
			e := entry{rank: random.Uint64N(5), class: class(random.IntN(3)), key: fmt.Append(nil, random.IntN(9)), value: fmt.Appendf(nil, "%0*d", random.IntN(200), i)}
			if want = append(want, e); s.add(e.append(nil)) != nil {
				t.Fatal("cannot add")
			}
			if held := cap(s.buffer); held > memory || len(s.runs) > 20 {
				t.Fatalf("%d bytes and %d files for a memory of %d", held, len(s.runs), memory)
			}
		}
		if files, _ := os.ReadDir(s.folder); len(files) > 0 || (len(s.runs) > 0) != (memory < 64<<20) {
			t.Errorf("a memory of %d has %d runs, and the files %v", memory, len(s.runs), files)
		}
		slices.SortStableFunc(want, func(a, b entry) int { return a.compare(&b) })
		if err := s.sorted(t.Context(), func(e entry) error {
			if e.compare(&want[0]) != 0 || !bytes.Equal(e.value, want[0].value) {
				return fmt.Errorf("got %v, want %v", e, want[0])
			}
			want = want[1:]
			return nil
		}); err != nil || len(want) > 0 {
			t.Errorf("a memory of %d: %v, with %d entries to come", memory, err, len(want))
		}
		s.close()
	}
}

func TestSorterNoticesADamagedFile(t *testing.T) {
	s := &sorter{folder: t.TempDir(), memory: 3 * runBytes}
	defer s.close()
	for i := 0; len(s.runs) == 0; i++ {
		if err := s.add((&entry{rank: uint64(i), value: fmt.Append(nil, i)}).append(nil)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := s.runs[0].WriteAt([]byte("damage"), 100); err != nil {
		t.Fatal(err)
	}
	if err := s.sorted(t.Context(), func(entry) error { return nil }); err == nil {
		t.Error("no error")
	}
}

func TestAFolderThatCannotBeWrittenNamesTheFlag(t *testing.T) {
	if err := checkFolder(t.TempDir() + "/missing"); !fault.IsSetup(err) || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("got %v", err)
	}
}
