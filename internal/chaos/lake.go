package chaos

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
)

// position is a message's id within its partition.
type position struct{ Ledger, Entry, Index int64 }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Ledger, q.Ledger), cmp.Compare(p.Entry, q.Entry), cmp.Compare(p.Index, q.Index))
}

// marks has the last message that a lake table holds, by the partition's number.
type marks map[int]position

func (m marks) reach(other marks) bool {
	for partition, at := range other {
		if own, has := m[partition]; !has || own.compare(at) < 0 {
			return false
		}
	}
	return true
}

// logged is a row of a changelog.
type logged struct {
	change
	partition int
	at        position
}

// lakeState is what the oracle keeps of a source table's changelog and mirror.
type lakeState struct {
	// rows has a hash of each row of the changelog, in order, and ends the last message of each partition.
	rows []uint64
	ends marks
	// marks has the latest of the changelog and of the mirror.
	marks map[sink]marks

	// due has the version of each id as of the last mirror that was compared with the changelog. ahead has the
	// changelog's later rows, by partition, and waiting the mirrors that the changelog has yet to reach.
	due     [ids]int
	ahead   map[int][]logged
	waiting []mirrorImage
}

// mirrorImage has the version of each id in a snapshot, or 0.
type mirrorImage struct {
	name     string
	marks    marks
	versions [ids]int
}

var rowSeed = maphash.MakeSeed()

// changelogFile judges a file of a changelog, which follows so many rows. Those that the table has had before
// must be the same, in the same order. It returns the number of new ones.
func (o *oracle) changelogFile(table int, name string, offset int, rows []logged) (added int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	state := &o.lakes[table]
	for i, row := range rows {
		hash := maphash.Comparable(rowSeed, row)
		if offset+i < len(state.rows) {
			if state.rows[offset+i] != hash {
				o.report(wrong, lake, table, "row %d has become %+v, in %s", offset+i, row, name)
			}
			continue
		}
		added++
		state.rows, state.ends[row.partition] = append(state.rows, hash), row.at
		if problem := o.append(lake, table, row.change, nil); problem != "" {
			o.report(problem, lake, table, "%+v, in %s", row, name)
		} else if tables[table].keyed && row.kind != updateBefore {
			state.ahead[row.partition] = append(state.ahead[row.partition], row)
		}
	}
	o.rows[lake] += added
	return added
}

// changelogSnapshot comes after the snapshot's files, which have so many rows.
func (o *oracle) changelogSnapshot(table int, name string, rows int, at marks) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	state := &o.lakes[table]
	o.commits[lake]++
	if o.moveMarks(lake, table, name, at); rows < len(state.rows) {
		o.report(lost, lake, table, "%d rows are left of %d, in %s", rows, len(state.rows), name)
	} else if !maps.Equal(at, state.ends) {
		o.report(wrong, lake, table, "the marks are %v, but the rows end at %v, in %s", at, state.ends, name)
	}
	o.compareWithChangelog(table)
}

func (o *oracle) moveMarks(s sink, table int, name string, to marks) {
	if from := o.lakes[table].marks[s]; !to.reach(from) {
		o.report(backwards, s, table, "the marks went from %v to %v, in %s", from, to, name)
	}
	o.lakes[table].marks[s] = to
}

// mirrorSnapshot judges all live rows of a snapshot of a mirror.
func (o *oracle) mirrorSnapshot(table int, name string, rows []change, at marks) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.commits[mirror]++
	o.moveMarks(mirror, table, name, at)
	image, reached := mirrorImage{name: name, marks: at}, &o.reached[mirror][table]
	for _, row := range rows {
		switch {
		case row.id < 0 || row.id >= ids || !o.exists(table, row):
			o.report(wrong, mirror, table, "%+v, in %s", row, name)
			continue
		case image.versions[row.id] > 0:
			o.report(duplicated, mirror, table, "%+v beside version %d, in %s", row, image.versions[row.id], name)
		case row.version < reached[row.id] && reached[row.id]%lifetime == 0:
			o.report(backwards, mirror, table, "the deleted row %+v is back, in %s", row, name)
		case row.version < reached[row.id]:
			o.report(backwards, mirror, table, "%+v after version %d, in %s", row, reached[row.id], name)
		}
		image.versions[row.id] = max(image.versions[row.id], row.version)
	}
	for id, version := range image.versions {
		if version > 0 {
			reached[id] = version
		} else if reached[id] > 0 {
			reached[id] = nextDeletion(reached[id]) // the comparison with the changelog says whether that is so
		}
	}
	o.lakes[table].waiting = append(o.lakes[table].waiting, image)
	o.compareWithChangelog(table)
}

// compareWithChangelog holds each mirror to the changes up to its marks. So a later change cannot hide a
// missed one, as it could from a comparison at the end.
func (o *oracle) compareWithChangelog(table int) {
	state := &o.lakes[table]
	for ; len(state.waiting) > 0 && state.ends.reach(state.waiting[0].marks); state.waiting = state.waiting[1:] {
		image := &state.waiting[0]
		for partition, mark := range image.marks {
			rows := state.ahead[partition]
			for ; len(rows) > 0 && rows[0].at.compare(mark) <= 0; rows = rows[1:] {
				version := rows[0].version
				if rows[0].kind == deletion {
					version++
				}
				state.due[rows[0].id] = max(state.due[rows[0].id], version)
			}
			state.ahead[partition] = rows
		}
		for id, version := range state.due {
			if o.reached[mirror][table][id] = max(o.reached[mirror][table][id], version); image.versions[id] != tables[table].rowOf(version) {
				o.report(lost, mirror, table, "%s, in %s", mismatch(id, version, image.versions[id]), image.name)
			}
		}
	}
}

func mismatch(id, version, row int) string {
	return fmt.Sprintf("id %d is at version %d, and its row at %d", id, version, row)
}
