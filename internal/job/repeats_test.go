package job

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"sidereal/cdc"
)

// at is the source block's part for a change in a Postgres log.
func at(lsn, millis int) string {
	return fmt.Sprintf(`,"ts_ms":%d,"lsn":%d,"sequence":"[\"%d\",\"%[2]d\"]"`, millis, lsn, lsn/30)
}

// connector is a model of a database's log, and of a connector that goes back in it.
type connector struct {
	random      *rand.Rand
	keyed, tidy bool
	// log has the messages, and groups where each one's position begins.
	log    []string
	groups []int
	// rows is the table at the log's end. A keyless table's changes are counted in it by n.
	rows   map[string]values
	counts map[string]int
}

// write appends changes that share one position.
func (c *connector) write(source string, snapshot bool) {
	group, distinct := len(c.log), c.random.Perm(6)
	for i := range 1 + c.random.IntN(2)*c.random.IntN(4) {
		id, n := fmt.Sprint(distinct[i]), len(c.log)
		if !c.tidy {
			id = fmt.Sprint(c.random.IntN(4))
		}
		if !c.keyed { // so that identical rows abound
			id, n = "0", group+c.random.IntN(2)
		}
		message := event("c", "null", rowText(id, n, ""), source)
		switch old := c.rows[id]; {
		case snapshot:
			message = event("r", "null", rowText(id, n, ""), source+`,"snapshot":"true"`)
		case old != nil && c.keyed:
			message = event("u", rowText(id, old["n"], ""), rowText(id, n, ""), source)
		}
		c.rows[id] = values{"id": id, "n": fmt.Sprint(n), "v": ""}
		if c.keyed && c.random.IntN(5) == 0 {
			message = event("d", rowText(id, n, ""), "null", source)
			delete(c.rows, id)
		}
		c.counts[fmt.Sprint(n)]++
		c.log, c.groups = append(c.log, message), append(c.groups, group)
	}
}

// A tidy connector goes back to the start of an earlier position. Any other may resume anywhere, and its log
// has resets, snapshot rows, rows without a position, and changes of one key at one position.
func TestRepeatsAreDroppedAndNewChangesNever(t *testing.T) {
	for seed := range uint64(360) {
		synctest.Test(t, func(t *testing.T) {
			random, faults, tidy := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1)), seed%3 == 0
			c := &connector{random: random, keyed: seed%4 < 2, tidy: tidy, rows: map[string]values{}, counts: map[string]int{}}
			b := newBench("debezium-json", seed%2 == 0)
			b.rule.DropRepeats, b.Flush.Rows = true, 1+random.IntN(20)
			b.source.crashes, b.sink.loses = func() bool { return faults.IntN(40) == 0 }, func() bool { return faults.IntN(8) == 0 }
			if !c.keyed {
				b.rule.Key = []string{}
			}
			for lsn, millis := 85, 1000; len(c.log) < 30; lsn, millis = lsn+1+random.IntN(9), millis+random.IntN(2) {
				switch odd := random.IntN(25); {
				case tidy || odd > 2:
					c.write(at(lsn, millis), false)
				case odd == 0:
					lsn, millis = random.IntN(lsn), millis+1
					c.write(at(lsn, millis), false)
				case odd == 1:
					c.write(at(lsn, millis), true)
				default:
					c.write("", false)
				}
			}
			for next, furthest := 0, 0; next < len(c.log); next++ {
				b.source.publish(c.log[next])
				if furthest = max(furthest, next); random.IntN(8) > 0 {
					continue
				}
				if back := max(0, next-random.IntN(8)); !tidy {
					next = back - 1
				} else if c.groups[back] < c.groups[furthest] {
					next = c.groups[back] - 1
				}
				if random.IntN(3) == 0 {
					must(t, b.Run(t.Context()))
				}
			}
			must(t, b.Run(t.Context()))

			loaded := map[string]int{}
			for _, change := range b.sink.changes {
				if change.kind != cdc.UpdateBefore {
					loaded[change.values["n"]]++
				}
			}
			for n, count := range c.counts {
				if loaded[n] < count || tidy && loaded[n] > count {
					t.Fatalf("seed %d: change %s was loaded %d times, want %d", seed, n, loaded[n], count)
				}
			}
			if c.keyed {
				equal(t, fmt.Sprint("seed ", seed, ": rows"), c.rows, b.sink.table())
			}
		})
	}
}

func TestARepeatOfABadMessageIsNoSecondLetter(t *testing.T) {
	b := newBench("debezium-json", false)
	b.rule.DropRepeats = true
	for range 2 {
		for lsn, n := range []int{1, tooLarge, 3} {
			b.source.publish(event("u", "null", rowText(1, n, ""), at(lsn+1, 5)))
		}
	}
	must(t, b.Run(t.Context()))
	_, states := b.Listed(t)
	equal(t, "letters", []string{"0:2:0 superseded"}, states)
	equal(t, "changes", 2, len(b.sink.changes))
}

func TestMarksDoNotOutlastTheOption(t *testing.T) {
	b := newBench("debezium-json", false)
	for _, step := range []struct {
		drop bool
		lsn  int
	}{{true, 1}, {true, 2}, {true, 3}, {false, 1}, {true, 2}, {true, 3}} {
		b.rule.DropRepeats = step.drop
		b.source.publish(event("u", "null", rowText(1, step.lsn, ""), at(step.lsn, 5)))
		must(t, b.Run(t.Context()))
	}
	equal(t, "n", "3", b.sink.table()["1"]["n"])
}

// Debezium takes an event's length from its end, which a server may give as 0.
func TestANegativeOffsetIsNoPosition(t *testing.T) {
	b := newBench("debezium-json", false)
	b.rule.DropRepeats = true
	for id, offset := range []int{-50, -70, -60} {
		b.source.publish(event("c", "null", rowText(id, 1, ""), fmt.Sprintf(`,"ts_ms":5000,"file":"bin.000001","pos":%d,"row":0`, offset)))
	}
	must(t, b.Run(t.Context()))
	equal(t, "changes", 3, len(b.sink.changes))
}

func TestComparePositions(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"bin.000009:99:1", "bin.000010:4:0"}: "-1 true", {"10:7", "9:8"}: "1 true", {"007", "7"}: "0 true",
		{"99999999999999999999998", "99999999999999999999999"}: "-1 true",
		{"a.1:4", "b.1:4"}: "false", {"1:4", "2"}: "false", {"1", "a"}: "false", {"", ""}: "false",
	} {
		got := "false"
		if order, sameForm := comparePositions(pair[0], pair[1]); sameForm {
			got = fmt.Sprint(order, sameForm)
		}
		equal(t, fmt.Sprint(pair), want, got)
	}
}
