package chaos

import (
	"maps"
	"slices"
	"testing"
)

const (
	accounts, audit = 0, 1
	historyLength   = lifetime + 3
)

// history is what faultless sinks commit, an event at a time, for id 5 of a keyed and of an append-only table.
type history struct {
	keyed, appended, changelog [][]change
	stored                     []change
	// mirrors has the rows of each snapshot, and the event that its mark names.
	mirrors []mirrored
}

type mirrored struct {
	rows []change
	mark int64
}

// logOf gives each change the place of its event, in the only partition.
func logOf(changes []change) (rows []logged) {
	for _, c := range changes {
		rows = append(rows, logged{change: c, at: position{Entry: int64(c.version)}})
		if c.kind == updateBefore || c.kind == deletion {
			rows[len(rows)-1].at.Entry++
		}
	}
	return rows
}

// appendTo shows the oracle a snapshot of a changelog that adds one file.
func appendTo(o *oracle, table int, changes []change) {
	state := &o.lakes[table]
	o.changelogFile(table, "a file", len(state.rows), logOf(changes))
	o.changelogSnapshot(table, "a snapshot", len(state.rows), maps.Clone(state.ends))
}

func faultless(m model) history {
	row := func(kind string, table, version int) change {
		return change{kind, 5, version, string(m.appendValue(nil, table, 5, version))}
	}
	var h history
	for version := 1; version <= historyLength; version++ {
		h.appended = append(h.appended, []change{row(insert, audit, version)})
		upsert := row("", accounts, version)
		switch version {
		case 1, lifetime + 1:
			h.changelog = append(h.changelog, []change{row(insert, accounts, version)})
		case lifetime:
			h.changelog, upsert = append(h.changelog, []change{row(deletion, accounts, version-1)}), change{kind: deletion, id: 5}
		default:
			h.changelog = append(h.changelog, []change{row(updateBefore, accounts, version-1), row(updateAfter, accounts, version)})
		}
		h.keyed, h.stored = append(h.keyed, []change{upsert}), []change{upsert}
		h.mirrors = append(h.mirrors, mirrored{slices.Repeat(h.stored, min(1, version%lifetime)), int64(version)})
	}
	return h
}

func TestOracleFindsEachBrokenPromise(t *testing.T) {
	type counts = map[string]int
	again := func(commits *[][]change, which, at int) { *commits = slices.Insert(*commits, at, (*commits)[which]) }
	for name, c := range map[string]struct {
		spoil func(*history)
		want  counts
	}{
		"nothing":                     {func(*history) {}, counts{}},
		"a keyed load made again":     {func(h *history) { again(&h.keyed, 3, 4); again(&h.keyed, lifetime, lifetime) }, counts{}},
		"versions folded into a load": {func(h *history) { h.keyed = slices.Delete(h.keyed, 1, lifetime+1) }, counts{}},

		"a lost append":          {func(h *history) { h.appended = slices.Delete(h.appended, 2, 3) }, counts{lost: 1}},
		"a lost end of the lake": {func(h *history) { h.changelog = h.changelog[:historyLength-2] }, counts{lost: 2, wrong: 1}},
		"a lost half":            {func(h *history) { h.changelog[2] = h.changelog[2][1:] }, counts{lost: 1}},
		"a stale keyed row":      {func(h *history) { h.stored = h.keyed[historyLength-2] }, counts{lost: 1}},
		"a missing keyed row":    {func(h *history) { h.stored = nil }, counts{lost: 1}},

		"a repeated append":        {func(h *history) { again(&h.appended, 2, 6) }, counts{duplicated: 1}},
		"a repeated update":        {func(h *history) { again(&h.changelog, 2, 3) }, counts{duplicated: 2}},
		"a repeat within a commit": {func(h *history) { h.appended[4] = slices.Repeat(h.appended[4], 2) }, counts{duplicated: 1}},

		"a step back that is made good": {func(h *history) { again(&h.keyed, 1, 4) }, counts{backwards: 1}},
		"a deleted row that returns":    {func(h *history) { again(&h.keyed, lifetime-2, lifetime) }, counts{backwards: 1}},
		"an old delete":                 {func(h *history) { again(&h.keyed, lifetime-1, lifetime+2) }, counts{backwards: 1}},
		"commits out of order":          {func(h *history) { slices.Reverse(h.appended[3:5]) }, counts{backwards: 1}},

		"halves out of order": {func(h *history) { slices.Reverse(h.changelog[2]) }, counts{backwards: 1}},

		"versions folded into a mirror": {func(h *history) { h.mirrors = slices.Delete(h.mirrors, 1, lifetime+1) }, counts{}},
		"a key twice in a mirror":       {func(h *history) { h.mirrors[3].rows = slices.Repeat(h.mirrors[3].rows, 2) }, counts{duplicated: 1}},
		"a mirror that skips a delete":  {func(h *history) { h.mirrors[lifetime-1].rows = h.mirrors[lifetime-2].rows }, counts{lost: 1}},
		"a mirror that lacks a row":     {func(h *history) { h.mirrors[0].rows = nil }, counts{lost: 1}},
		"a mirror's row that goes back": {func(h *history) { h.mirrors[3].rows = h.mirrors[1].rows }, counts{backwards: 1, lost: 1}},
		"a mirror's deleted row back": {func(h *history) {
			h.mirrors = slices.Insert(h.mirrors, lifetime, mirrored{h.mirrors[lifetime-2].rows, lifetime})
		}, counts{backwards: 1, lost: 1}},
		"a mark that goes back": {func(h *history) { h.mirrors = slices.Insert(h.mirrors, 4, mirrored{h.mirrors[3].rows, 2}) }, counts{backwards: 1}},
		"a stale mirror":        {func(h *history) { h.mirrors = h.mirrors[:historyLength-1] }, counts{lost: 1}},

		"another value": {func(h *history) { h.keyed[1][0].value += "x" }, counts{wrong: 1}},
		"another kind":  {func(h *history) { h.changelog[0][0].kind = updateAfter }, counts{wrong: 1, lost: 2}},
		"an id out of nowhere": {func(h *history) {
			h.appended[0] = append(h.appended[0], change{insert, 6, 1, ""}, change{insert, -1, 1, ""})
		}, counts{wrong: 2}},
	} {
		m := model{seed: 1}
		o, h := newOracle(m), faultless(m)
		for range historyLength {
			o.publish(accounts, 5)
			o.publish(audit, 5)
		}
		c.spoil(&h)
		for table, commits := range map[int][][]change{accounts: h.keyed, audit: h.appended} {
			for _, changes := range commits {
				o.load(table, "a load", changes)
			}
		}
		for _, m := range h.mirrors {
			o.mirrorSnapshot(accounts, "a snapshot", m.rows, marks{0: {Entry: m.mark}})
		}
		for table, commits := range map[int][][]change{accounts: h.changelog, audit: faultless(m).appended} {
			for _, changes := range commits {
				appendTo(o, table, changes)
			}
		}
		got := o.conclude(map[sink]map[int][]change{starrocks: {accounts: h.stored}, mirror: {accounts: h.mirrors[len(h.mirrors)-1].rows}})
		if !maps.Equal(got.counts, c.want) || len(got.examples) < len(c.want) {
			t.Errorf("%s: got %v %q, want %v", name, got, got.examples, c.want)
		}
	}
}

func TestOracleKnowsHowFarASinkHasCome(t *testing.T) {
	m := model{seed: 1}
	o, h := newOracle(m), faultless(m)
	o.publish(accounts, 5)
	mark := o.now()
	o.publish(accounts, 5)
	for commits, want := range []struct{ behind, passed bool }{{true, false}, {false, false}, {false, true}} {
		if behind, passed := len(o.behind(starrocks, mark)) > 0, o.passed(starrocks, mark); behind != want.behind || passed != want.passed {
			t.Errorf("after %d commits: behind %t, passed %t", commits, behind, passed)
		}
		o.load(accounts, "a load", h.keyed[commits])
	}
}

func TestOracleFindsACompactionThatChangesAChangelog(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func([]logged) []logged
		mark  int64
		want  string
	}{
		"nothing":              {slices.Clone[[]logged], historyLength, ""},
		"a lost last row":      {func(rows []logged) []logged { return rows[:len(rows)-1] }, historyLength, lost},
		"a row twice":          {func(rows []logged) []logged { return append(rows, rows[len(rows)-1]) }, historyLength, duplicated},
		"another order":        {func(rows []logged) []logged { slices.Reverse(rows[2:4]); return rows }, historyLength, wrong},
		"an older mark":        {slices.Clone[[]logged], historyLength - 1, backwards},
		"a mark past the rows": {slices.Clone[[]logged], historyLength + 1, wrong},
	} {
		m := model{seed: 1}
		o, commits := newOracle(m), faultless(m).appended
		for _, changes := range commits {
			o.publish(audit, 5)
			appendTo(o, audit, changes)
		}
		rows := c.spoil(logOf(slices.Concat(commits...)))
		o.changelogFile(audit, "a file", 0, rows)
		if o.changelogSnapshot(audit, "a snapshot", len(rows), marks{0: {Entry: c.mark}}); o.found.counts[c.want] == 0 && len(o.found.counts)+len(c.want) > 0 {
			t.Errorf("%s: got %v", name, o.found)
		}
	}
}
