package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// sink is a target of the tables. The lake's job writes both lake, the changelog, and for a keyed table mirror.
type sink int

const (
	starrocks sink = iota
	lake
	mirror
	targets
)

// sinks are those that have a job.
var sinks = []sink{starrocks, lake}

func (s sink) String() string { return [...]string{"starrocks", "lake", "mirror"}[s] }

// change is a row of a commit. A delete in a keyed StarRocks table has only its id.
type change struct {
	kind        string
	id, version int
	value       string
}

// The ways in which a promise is broken.
const (
	lost       = "lost"
	duplicated = "duplicated"
	backwards  = "moved backwards"
	wrong      = "wrong"
)

// verdict counts the broken promises, and describes the first of each kind in each target.
type verdict struct {
	counts   map[string]int
	examples []string
}

func (v verdict) String() string {
	return fmt.Sprintf("%d lost, %d duplicated, %d moved backwards, %d wrong", v.counts[lost], v.counts[duplicated], v.counts[backwards], v.counts[wrong])
}

// oracle is told of every event before it is sent, and of every commit in its target's order. It is safe for
// concurrent use.
type oracle struct {
	model
	mutex     sync.Mutex
	published versions
	// reached has, by sink, the latest version that was committed.
	reached [targets]versions
	// held has, for the targets that keep every change, the halves that each version was committed with.
	held [2][len(tables)][ids][]uint8
	// commits and rows count what was judged.
	commits, rows [targets]int
	lakes         [len(tables)]lakeState

	found     verdict
	described map[string]bool
}

// An event changes a row in one or two halves.
const (
	oldHalf uint8 = 1 << iota
	newHalf
)

var halvesOf = map[string]uint8{insert: newHalf, updateAfter: oldHalf | newHalf, deletion: oldHalf}

func newOracle(m model) *oracle {
	o := &oracle{model: m, found: verdict{counts: map[string]int{}}, described: map[string]bool{}}
	for table := range o.lakes {
		o.lakes[table] = lakeState{ends: marks{}, marks: map[sink]marks{}, ahead: map[int][]logged{}}
	}
	return o
}

// folds reports whether a target keeps only the latest row of each id.
func folds(s sink, table int) bool { return s != lake && tables[table].keyed }

// publish returns the next version of an id.
func (o *oracle) publish(table, id int) int {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.published[table][id]++
	return o.published[table][id]
}

// now returns what has been published.
func (o *oracle) now() *versions {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return new(o.published)
}

func (o *oracle) report(what string, s sink, table int, format string, args ...any) {
	o.found.counts[what]++
	if subject := fmt.Sprintf("%s in %s table %s", what, s, tables[table].name); !o.described[subject] {
		o.described[subject] = true
		o.found.examples = append(o.found.examples, subject+": "+fmt.Sprintf(format, args...))
	}
}

// load judges one commit of StarRocks, which the name tells from others. lake.go judges the lake's.
func (o *oracle) load(table int, name string, changes []change) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.commits[starrocks]++
	o.rows[starrocks] += len(changes)
	before := o.reached[starrocks][table]
	for _, c := range changes {
		var problem string
		switch {
		case !tables[table].keyed:
			problem = o.append(starrocks, table, c, &before)
		case c.id < 0 || c.id >= ids:
			problem = wrong
		default:
			problem = o.upsert(table, c)
		}
		if problem != "" {
			o.report(problem, starrocks, table, "%+v, in %s", c, name)
		}
	}
}

// exists reports whether the source has had a row.
func (o *oracle) exists(table int, c change) bool {
	var buffer [32]byte
	return c.version >= 1 && c.version <= o.published[table][c.id] && tables[table].kindOf(c.version) != deletion &&
		c.value == string(o.appendValue(buffer[:0], table, c.id, c.version))
}

// upsert allows the same version again, as a range that is loaded again ends in the same rows.
func (o *oracle) upsert(table int, c change) (problem string) {
	reached := &o.reached[starrocks][table][c.id]
	if c.kind == deletion {
		// This is the earliest delete that it can be without going back.
		if c.version = nextDeletion(*reached); c.version > o.published[table][c.id] {
			return backwards
		}
	} else if !o.exists(table, c) {
		return wrong
	}
	if c.version < *reached {
		problem = backwards
	}
	*reached = c.version
	return problem
}

func nextDeletion(version int) int { return (max(1, version) + lifetime - 1) / lifetime * lifetime }

// append takes a change of a changelog. Where a commit's rows are in no order, before has the versions that
// the earlier commits had reached.
func (o *oracle) append(s sink, table int, c change, before *[ids]int) (problem string) {
	if c.id < 0 || c.id >= ids {
		return wrong
	}
	reached := cmp.Or(before, &o.reached[s][table])[c.id]
	version, half, kind := c.version, newHalf, c.kind
	if kind == updateBefore || kind == deletion {
		version, half = version+1, oldHalf
	}
	if kind == updateBefore {
		kind = updateAfter
	}
	if !o.exists(table, c) || version > o.published[table][c.id] || tables[table].kindOf(version) != kind {
		return wrong
	}
	held := &o.held[s][table][c.id]
	if short := version + 1 - len(*held); short > 0 {
		*held = append(*held, make([]uint8, short)...)
	}
	if (*held)[version]&half != 0 {
		return duplicated
	}
	(*held)[version] |= half
	o.reached[s][table][c.id] = max(o.reached[s][table][c.id], version)
	if version < reached || half == oldHalf && (*held)[version]&newHalf != 0 {
		return backwards
	}
	return ""
}

// covers reports whether a target has come as far as a version, or further.
func (o *oracle) covers(s sink, table, id, version int) bool {
	reached := o.reached[s][table][id]
	if s == lake && tables[table].keyed {
		return reached >= version && o.reached[mirror][table][id] >= version
	}
	if folds(s, table) && reached > 0 && reached%lifetime == 0 { // it may be any later delete
		return reached >= version || nextDeletion(version) <= o.published[table][id]
	}
	return reached >= version
}

// behind names the tables of a job that have not come as far as the mark.
func (o *oracle) behind(s sink, mark *versions) (names []string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for table := range tables {
		for id, version := range mark[table] {
			if !o.covers(s, table, id, version) {
				names = append(names, tables[table].name)
				break
			}
		}
	}
	return names
}

// passed reports whether a sink has committed any event that was published after the mark.
func (o *oracle) passed(s sink, mark *versions) bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for table := range tables {
		for id, version := range mark[table] {
			if o.reached[s][table][id] > version {
				return true
			}
		}
	}
	return false
}

// soFar returns what the commits have shown. Loss shows only in conclude.
func (o *oracle) soFar() []string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Clone(o.found.examples)
}

// conclude ends a run, after which the sinks must hold all that was published. It is given the rows of the
// keyed StarRocks tables and of the mirrors.
func (o *oracle) conclude(stored map[sink]map[int][]change) verdict {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for table := range tables {
		for s := range targets {
			if folds(s, table) {
				o.compareRows(s, table, stored[s][table])
			} else if s != mirror {
				o.countHeld(s, table)
			}
		}
		if waiting := o.lakes[table].waiting; len(waiting) > 0 {
			o.report(wrong, mirror, table, "the marks %v are past the changelog, in %s", waiting[0].marks, waiting[0].name)
		}
	}
	return o.found
}

func (o *oracle) countHeld(s sink, table int) {
	for id, held := range o.held[s][table] {
		for version := 1; version <= o.published[table][id]; version++ {
			if version >= len(held) || held[version] != halvesOf[tables[table].kindOf(version)] {
				o.report(lost, s, table, "version %d of id %d", version, id)
			}
		}
	}
}

func (o *oracle) compareRows(s sink, table int, rows []change) {
	var has [ids]int
	for _, row := range rows {
		switch {
		case row.id < 0 || row.id >= ids || !o.exists(table, row):
			o.report(wrong, s, table, "%+v, at the end", row)
		case has[row.id] > 0:
			o.report(duplicated, s, table, "%+v, at the end", row)
		default:
			has[row.id] = row.version
		}
	}
	for id, version := range o.published[table] {
		if has[id] != tables[table].rowOf(version) {
			o.report(lost, s, table, "%s, at the end", mismatch(id, version, has[id]))
		}
	}
}
