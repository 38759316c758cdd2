package keyindex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sidereal/internal/fault"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addFile(t testing.TB, x *Index, keys []Key) (File, error) {
	file, entries := x.AddFile(len(keys)), make([]Entry, len(keys))
	for row, key := range keys {
		entries[row] = Entry{key, At(file, uint32(row))}
	}
	return file, x.Add(t.Context(), entries)
}

func withBit(bits []uint64, row uint32) []uint64 {
	for int(row/64) >= len(bits) {
		bits = append(bits, 0)
	}
	bits[row/64] |= 1 << (row % 64)
	return bits
}

func TestIndexFindsExactlyTheLiveRows(t *testing.T) {
	for seed := range uint64(12) {
		random, folder, wide := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), seed%2 == 0
		memory := []int{0, 40_000, 1 << 30}[seed%3]
		space := NewSpace(memory, folder)
		x := New(space, wide)
		// Keys cluster, and repeat past a block's length; wide ones also differ only in Low.
		someKeys := func(most int) []Key {
			keys := make([]Key, 1+random.IntN(most))
			for i := range keys {
				if keys[i].High = []uint64{7, random.Uint64N(3000), -random.Uint64N(300), random.Uint64N(3000) * 0x9e3779b97f4a7c15}[random.IntN(4)]; wide {
					keys[i].Low = random.Uint64N(2)
				}
			}
			return keys
		}
		model, deleted := map[Place]Key{}, map[File][]uint64{}
		for step := range 40 {
			keys := someKeys([]int{5, 3000}[random.IntN(2)])
			file, err := addFile(t, x, keys)
			must(t, err)
			if _, taken := deleted[file]; taken {
				t.Fatalf("seed %d: two files have the number %d", seed, file)
			}
			deleted[file] = nil
			for row, key := range keys {
				model[At(file, uint32(row))] = key
			}
			for _, file := range slices.Sorted(maps.Keys(deleted)) {
				if random.IntN(10) == 0 {
					x.DropFile(file)
					delete(deleted, file)
					maps.DeleteFunc(model, func(place Place, _ Key) bool { return place.File() == file })
					continue
				}
				bits := slices.Clone(deleted[file])
				for range 200 {
					if place := At(file, random.Uint32N(3000)); model[place] != (Key{}) {
						bits = withBit(bits, place.Row())
						delete(model, place)
					}
				}
				if deleted[file] = bits; !x.SetDeleted(file, bits) {
					t.Fatalf("seed %d: more deleted rows are refused", seed)
				}
			}
			if must(t, x.Sweep(t.Context())); x.Len() > len(model)*3/2 {
				t.Fatalf("seed %d: %d entries are kept for %d rows", seed, x.Len(), len(model))
			}
			probes := append(someKeys(100), keys[0])
			got, want := make([][]Place, len(probes)), map[Key][]Place{}
			must(t, x.Find(t.Context(), probes, func(i int, place Place) { got[i] = append(got[i], place) }))
			for _, place := range slices.Sorted(maps.Keys(model)) {
				want[model[place]] = append(want[model[place]], place)
			}
			for i, key := range probes {
				if slices.Sort(got[i]); !slices.Equal(got[i], want[key]) {
					t.Fatalf("seed %d, step %d: the key %v has %d rows, and %d are found", seed, step, key, len(want[key]), len(got[i]))
				}
			}
			if names, _ := os.ReadDir(folder); len(names) > 0 || space.freeMemory < 0 {
				t.Fatalf("seed %d: the folder has %v, and %d bytes are free", seed, names, space.freeMemory)
			}
		}
		if x.Close(); space.freeMemory != memory || space.file != nil {
			t.Fatalf("seed %d: a closed index keeps %d bytes, or the file", seed, memory-space.freeMemory)
		}
	}
}

func TestRowThatComesBackIsRefused(t *testing.T) {
	x := New(NewSpace(1<<20, ""), false)
	file := x.AddFile(200)
	if !x.SetDeleted(file, []uint64{1, 2}) || x.SetDeleted(file, []uint64{1}) || x.SetDeleted(file, []uint64{2, 2}) || !x.SetDeleted(file, []uint64{3, 2, 1}) {
		t.Error("SetDeleted must take exactly the sets that have grown")
	}
}

func TestChurnTakesNoMoreFileNumbersOrDisk(t *testing.T) {
	space := NewSpace(0, t.TempDir())
	x := New(space, false)
	defer x.Close()
	for i := range uint64(1000) {
		file, err := addFile(t, x, []Key{{High: i}})
		if must(t, err); i > 0 {
			x.DropFile(file)
		}
		must(t, x.Sweep(t.Context()))
	}
	if len(x.files) > 4 || space.slots > 4 {
		t.Errorf("one row takes %d file numbers and %d blocks", len(x.files), space.slots)
	}
}

func TestUnusableDiskIsExplained(t *testing.T) {
	keys := []Key{{High: 1}}
	missing := NewSpace(0, filepath.Join(t.TempDir(), "missing"))
	if _, err := addFile(t, New(missing, false), keys); !fault.IsSetup(err) || !strings.Contains(err.Error(), "`index_dir`") || missing.Check() == nil {
		t.Errorf("without a folder: %v", err)
	}
	full := NewSpace(0, "/scratch")
	var err error
	full.file, err = os.OpenFile("/dev/full", os.O_RDWR, 0)
	must(t, err)
	if _, err := addFile(t, New(full, false), keys); !fault.IsPassing(err) || !strings.Contains(err.Error(), "no room in /scratch") || full.file != nil {
		t.Errorf("on a full disk: %v", err)
	}
}

// BenchmarkRandomUpdates does for batches of 250,000 updates what a mirror does: find, add, delete and sweep.
func BenchmarkRandomUpdates(b *testing.B) {
	const batch = 250_000
	for _, c := range []struct {
		name   string
		memory int
		wide   bool
	}{{"memory/integers", 1 << 30, false}, {"disk/integers", 0, false}, {"memory/digests", 1 << 30, true}, {"disk/digests", 0, true}} {
		for _, millions := range []int{2, 20} {
			b.Run(fmt.Sprintf("%s/%dM", c.name, millions), func(b *testing.B) {
				x, random, keys := New(NewSpace(c.memory, b.TempDir()), c.wide), rand.New(rand.NewPCG(1, 1)), make([]Key, batch)
				defer x.Close()
				count, spread := uint64(millions)*1e6, uint64(1)
				if c.wide {
					spread = 0x9e3779b97f4a7c15
				}
				// The stride is a prime, so a batch has no key twice.
				fill := func(first, stride uint64) {
					for i := range keys {
						keys[i].High = (first + uint64(i)*stride) % count * spread
					}
				}
				for first := uint64(0); first < count; first += batch {
					fill(first, 1)
					_, err := addFile(b, x, keys)
					must(b, err)
				}
				started := cpuTime(b)
				for b.Loop() {
					fill(random.Uint64N(count), 1_299_709)
					deleted, found := map[File][]uint64{}, 0
					must(b, x.Find(b.Context(), keys, func(_ int, place Place) {
						bits, known := deleted[place.File()]
						if found++; !known {
							bits = make([]uint64, batch/64+1)
							copy(bits, x.files[place.File()].deleted)
							deleted[place.File()] = bits
						}
						withBit(bits, place.Row())
					}))
					if found != batch {
						b.Fatalf("found %d rows", found)
					}
					_, err := addFile(b, x, keys)
					must(b, err)
					for file, bits := range deleted {
						x.SetDeleted(file, bits)
					}
					must(b, x.Sweep(b.Context()))
				}
				b.ReportMetric(float64(cpuTime(b)-started)/float64(b.N*batch), "cpu-ns/update")
			})
		}
	}
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
