package verify

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/fold/foldtest"
	"sidereal/starrocks"
)

// bench is one look at a table of foldtest, with no server.
type bench struct {
	*session
	t     *testing.T
	table *table
	shape *cdc.Table
}

func newBench(t *testing.T, against string, deletes cdc.Deletes, memory int) *bench {
	shape := foldtest.NewTable(cdc.Policy{Deletes: deletes})
	compared := &table{
		Result: &Result{Table: "t", limit: 3}, against: against, whole: true, wanted: true, definition: &starrocks.Definition{Target: shape},
		rule: Rule{Route: cdc.Route{Policy: shape.Policy, OnTruncate: cdc.Apply}},
	}
	described := *shape
	described.Columns = append(slices.Clone(shape.Columns), cdc.Column{Name: markColumn, Type: cdc.Type{ID: cdc.Boolean}})
	compared.chooseColumns(&described, nil, nil)
	s := &session{Verifier: &Verifier{Options: Options{Memory: memory, TempDir: os.TempDir()}}, tables: []*table{compared}, byName: map[string]*table{"t": compared}}
	s.look, s.feed = s.newLook(memory, nil), &feed{session: s, numbers: map[string]int64{"events": 0, "more": 1}}
	s.feed.partitions = []*cdc.Partition{{Name: "events"}, {Name: "more"}}
	b := &bench{s, t, compared, &described}
	b.must(compared.learn(&described, false))
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) rows(rows foldtest.Rows, c class) {
	var log []foldtest.Change
	marks := array.NewBooleanBuilder(memory.DefaultAllocator)
	for key, row := range rows {
		log = append(log, foldtest.Change{Key: key, Values: row.Values})
		marks.Append(row.Deleted)
	}
	columns := foldtest.Changes(foldtest.NewTable(cdc.Policy{}), log).Record.Columns()
	record := array.NewRecordBatch(b.shape.ArrowSchema(), append(slices.Clone(columns), marks.NewArray()), int64(len(log)))
	attempt := try{look: b.look}
	for range 2 { // the first try must not count
		b.must(attempt.begin())
		b.must(attempt.add(b.table, b.shape, record, c))
	}
}

func (b *bench) changes(log []foldtest.Change) *cdc.Changes {
	return foldtest.Changes(foldtest.NewTable(b.table.rule.Policy), log)
}

func (b *bench) judge() *Result {
	j := &judge{look: b.look, following: b.newLook(b.Memory, make(sieve, 64)), partitions: b.feed.partitions}
	b.must(j.run(b.t.Context(), b.tables))
	b.look.entries.close()
	b.look = j.following
	return b.table.finish()
}

// after is the standing of a side that has so many changes.
func after(changes int) cdc.Positions { return cdc.Positions{"events": {Entry: int64(changes) - 1}} }

// cuts returns some places in a log, in order, that part no update.
func cuts(random *rand.Rand, log []foldtest.Change, count int) (at []int) {
	for len(at) < count {
		i := random.IntN(len(log) + 1)
		if i == 0 || i == len(log) || log[i-1].Kind != cdc.UpdateBefore && log[i].From != i-1 {
			at = append(at, i)
		}
	}
	slices.Sort(at)
	return at
}

func touches(log []foldtest.Change, key int64) bool {
	return slices.ContainsFunc(log, func(c foldtest.Change) bool { return c.Key == key || c.Kind == cdc.Truncate })
}

// The table stands anywhere at or after what its job has committed, and so does the reference.
func TestOnlyWhatNoChangeInFlightExplainsIsADifference(t *testing.T) {
	var found, partly, changing, equal int64
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 1))
		against, deletes, log := []string{Source, Mirror, OtherTable}[seed%3], cdc.Deletes(seed/3%3), foldtest.Random(random, 40)
		own, other := cuts(random, log, 2), cuts(random, log, 2)
		if seed%4 > 0 { // mostly near the end, so that some keys are quiet
			own, other = cuts(random, log, 12)[10:], cuts(random, log, 12)[10:]
		}
		rows, _ := foldtest.Rows{}.Apply(log[:own[1]], deletes)
		reference, _ := foldtest.Rows{}.Apply(log[:other[1]], deletes)
		sure := own[0]
		if against == OtherTable {
			sure = min(own[0], other[0])
		}
		key, kind := random.Int64N(7), ""
		row, exists := rows[key]
		switch choice := random.IntN(3); {
		case choice == 0:
		case !exists:
			rows[key], kind = foldtest.Row{}, Extra
		case choice == 1:
			delete(rows, key)
			kind = Missing
		default:
			row.Values[random.IntN(foldtest.Width)] = "planted"
			rows[key], kind = row, Different
		}
		b := newBench(t, against, deletes, 1<<20)
		b.table.loaded = after(sure)
		if b.rows(rows, stored); against != Source {
			b.table.held = after(other[1])
			b.rows(reference, referred)
		}
		b.must(b.feed.take(b.changes(log), 0))
		r := b.judge()
		what := fmt.Sprintf("seed %d, against %s, %s key %d: %+v", seed, against, kind, key, *r)
		switch isQuiet := kind != "" && !touches(log[sure:], key); {
		case r.Rows != int64(len(rows)) || r.Unknown.Rows > 0:
			t.Fatal("wrong counts for ", what)
		case !isQuiet && r.Found() > 0:
			t.Fatal("a false alarm for ", what, r.Differences[0])
		case kind == "" && against == Source && r.Changing > 0:
			t.Fatal("a right row is not recognised for ", what)
		case isQuiet && r.Found() == 0 && kind == Different && r.Partly > 0:
			partly++
		case isQuiet && (r.Found() != 1 || r.Differences[0].Kind != kind || *r.Differences[0].Key[0].Value != strconv.FormatInt(key, 10)):
			t.Fatal("not found for ", what)
		}
		found, changing, equal = found+r.Found(), changing+r.Changing, equal+r.Equal
	}
	if t.Logf("%d found, %d in values that are not known, %d equal, %d changing", found, partly, equal, changing); found < 400 || partly > found/10 || changing == 0 {
		t.Error("the seeds prove too little")
	}
}

func write(key int64, a string, unchanged ...int) foldtest.Change {
	c := foldtest.Change{Kind: cdc.UpdateAfter, Key: key, Values: [3]string{a, "toast"}, Unchanged: unchanged, From: -1}
	if unchanged != nil {
		c.Values[1] = ""
	}
	return c
}

func rowOf(a, b string) foldtest.Row { return foldtest.Row{Values: [3]string{a, b}} }

func TestValuesAreFollowedThroughChangesOfKey(t *testing.T) {
	log := []foldtest.Change{write(0, "x")}
	for key := range int64(200) {
		moved := write(key+1, "x", 2)
		moved.From = len(log)
		log = append(log, foldtest.Change{Kind: cdc.UpdateBefore, Key: key}, moved)
	}
	for memory, want := range map[int]string{1 << 20: "1 different, 0 partly", 2000: "0 different, 1 partly"} {
		b := newBench(t, Source, cdc.ApplyDeletes, memory)
		b.table.loaded = after(len(log))
		b.rows(foldtest.Rows{200: rowOf("x", "bent")}, stored)
		b.must(b.feed.take(b.changes(log), 0))
		if r := b.judge(); fmt.Sprintf("%d different, %d partly", r.Found(), r.Partly) != want {
			t.Errorf("in %d bytes: %+v", memory, r)
		}
	}
}

func TestATopicThatIsNotWholeTellsOnlyOfItsKeys(t *testing.T) {
	b := newBench(t, Source, cdc.ApplyDeletes, 1<<20)
	b.table.whole, b.table.loaded = false, after(4)
	b.rows(foldtest.Rows{0: rowOf("old", "old"), 1: rowOf("x", "old"), 2: rowOf("bent", "old"), 3: rowOf("deleted", "old")}, stored)
	b.must(b.feed.take(b.changes([]foldtest.Change{write(1, "x", 2), write(2, "x", 2), {Kind: cdc.Delete, Key: 3}, write(4, "x")}), 0))
	r := b.judge()
	if got := fmt.Sprint(r.Unknown.Rows, r.Equal, r.Partly, r.Differences); got != `1 1 1 [id=2: a is "bent", not "x" id=3 id=4]` {
		t.Errorf("got %s", got)
	}
}

func TestAKeyOnTwoPartitionsMayEndAtEither(t *testing.T) {
	b := newBench(t, Source, cdc.ApplyDeletes, 1<<20)
	b.table.loaded = atRest
	b.rows(foldtest.Rows{1: rowOf("first", "toast"), 2: rowOf("neither", "toast")}, stored)
	changes := b.changes([]foldtest.Change{write(1, "first"), write(2, "first"), write(1, "second"), write(2, "second")})
	changes.Origins[2].Partition, changes.Origins[3].Partition = b.feed.partitions[1], b.feed.partitions[1]
	b.must(b.feed.take(changes, 0))
	if r := b.judge(); r.Unknown.Rows != 1 || r.Found() != 1 || *r.Differences[0].Key[0].Value != "2" {
		t.Errorf("got %+v", r)
	}
}

func TestASecondLookGoesOnFromTheFirst(t *testing.T) {
	b := newBench(t, Source, cdc.ApplyDeletes, 1<<20)
	b.table.loaded = after(2)
	b.rows(foldtest.Rows{1: rowOf("x", "bent"), 2: rowOf("x", "toast")}, stored)
	b.must(b.feed.take(b.changes([]foldtest.Change{write(1, "x"), write(2, "x"), write(1, "y", 2)}), 0))
	if r := b.judge(); r.Changing != 1 || r.Equal != 1 || r.Found() != 0 || r.InFlight != 1 || !maps.Equal(b.look.awaited, after(3)) {
		t.Fatalf("got %+v, awaiting %v", r, b.look.awaited)
	} else if filter := b.look.filter(b.table, b.shape); filter != "`id` IN (1)" {
		t.Errorf("the filter is %s", filter)
	}
	b.table.loaded = after(3)
	b.rows(foldtest.Rows{1: rowOf("y", "bent"), 2: rowOf("not asked for", "")}, stored)
	if r := b.judge(); r.Changing != 0 || r.Rows != 2 || fmt.Sprint(r.Differences) != `[id=1: b is "bent", not "toast"]` {
		t.Errorf("got %+v", r)
	}
}

func TestAllDifferencesAreCountedAndTheFirstListed(t *testing.T) {
	b := newBench(t, Mirror, cdc.ApplyDeletes, 8*runBytes)
	own, other := foldtest.Rows{}, foldtest.Rows{}
	for key := range int64(30_000) {
		own[key+2], other[key] = rowOf("own", ""), rowOf("other", "")
	}
	b.rows(own, stored)
	b.rows(other, referred)
	r := b.judge()
	if got := fmt.Sprint(r.Missing, r.Extra, r.Different, r.ByColumn, r.Differences); got != `2 2 29998 map[a:29998] [id=0 id=1 id=2: a is "own", not "other"]` {
		t.Errorf("got %s", got)
	}
}
