package transform_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fold"
	"sidereal/internal/transform"
)

// model is a query, and what it makes of a row.
type model struct {
	name     string
	key      []string
	branches []string
	shared   bool
	// needsOldRows is set if the source's key is not enough to follow it. filters is set if an update can enter or leave it.
	needsOldRows, filters bool
	rows                  func(*order) []object
}

func when(holds bool, row object) []object {
	if holds {
		return []object{row}
	}
	return nil
}

var models = []model{
	{name: "a renamed key", filters: true, branches: []string{"region AS area, id, qty * 2 AS twice, UPPER(body) AS body WHERE status = 'paid' AND qty > 1"},
		rows: func(o *order) []object {
			return when(o.status == "paid" && o.qty > 1, object{"area": o.region, "id": o.id, "twice": o.qty * 2, "body": strings.ToUpper(o.body)})
		}},
	{name: "a star", key: []string{"id", "region"}, filters: true, branches: []string{"*, qty + 1 AS qty WHERE qty > 2 AND id <> 3"},
		rows: func(o *order) []object {
			row := o.values()
			row["qty"] = o.qty + 1
			return when(o.qty > 2 && o.id != 3, row)
		}},
	{name: "a division that zeros would fail", key: []string{"region", "id"}, filters: true, branches: []string{"region, id, 60 / qty AS part WHERE 10 / qty > 2"},
		rows: func(o *order) []object {
			return when(10/o.qty > 2, object{"region": o.region, "id": o.id, "part": 60 / o.qty})
		}},
	{name: "a part of the key", key: []string{"id"}, branches: []string{"id, qty, body WHERE region = 'eu'"},
		rows: func(o *order) []object {
			return when(o.region == "eu", object{"id": o.id, "qty": o.qty, "body": o.body})
		}},
	{name: "a part of the key, and a filter", key: []string{"id"}, needsOldRows: true, branches: []string{"id, body WHERE status = 'paid' AND region = 'eu'"},
		rows: func(o *order) []object {
			return when(o.region == "eu" && o.status == "paid", object{"id": o.id, "body": o.body})
		}},
	{name: "a computed key", key: []string{"code"}, needsOldRows: true, branches: []string{"UPPER(code) AS code, status WHERE qty > 2"},
		rows: func(o *order) []object {
			return when(o.qty > 2, object{"code": strings.ToUpper(o.code), "status": o.values()["status"]})
		}},
	{name: "shared", key: []string{"region", "id"}, shared: true, needsOldRows: true, branches: []string{"region, id, qty WHERE status IS NULL"},
		rows: func(o *order) []object {
			return when(o.status == "", object{"region": o.region, "id": o.id, "qty": o.qty})
		}},
	{name: "no key", key: []string{}, needsOldRows: true, branches: []string{"region, qty WHERE status <> 'new'", "'all', qty"},
		rows: func(o *order) []object {
			return append(when(o.status == "paid", object{"region": o.region, "qty": o.qty}), object{"region": "all", "qty": o.qty})
		}},
	{name: "branches that take turns", key: []string{"region", "id"}, filters: true,
		branches: []string{"region, id, 'few' AS size, body WHERE qty < 3", "region, id, 'many', UPPER(body) WHERE qty > 3"},
		rows: func(o *order) []object {
			return append(when(o.qty < 3, object{"region": o.region, "id": o.id, "size": "few", "body": o.body}),
				when(o.qty > 3, object{"region": o.region, "id": o.id, "size": "many", "body": strings.ToUpper(o.body)})...)
		}},
	{name: "branches side by side", key: []string{"region", "id", "side"}, filters: true,
		branches: []string{"region, id, 1 AS side, body WHERE status = 'paid'", "region, id, 2, code"},
		rows: func(o *order) []object {
			return append(when(o.status == "paid", object{"region": o.region, "id": o.id, "side": 1, "body": o.body}),
				object{"region": o.region, "id": o.id, "side": 2, "body": o.code})
		}},
}

// target keeps each key's latest row as the sinks do, or without a key, a row for as long as it is not retracted.
type target map[string]map[string]string

func (t target) apply(c *cdc.Changes) error {
	cell := func(row, column int) (string, bool) {
		values := c.Record.Column(column)
		if values.IsNull(row) {
			return "", false
		}
		return string(celltext.Plain(c.Table.Columns[column].Type, values)(nil, row)), true
	}
	given := func(row int) map[string]string {
		values := map[string]string{}
		for i, column := range c.Table.Columns {
			if value, has := cell(row, i); has {
				values[column.Name] = value
			}
		}
		return values
	}
	if len(c.Table.Key) == 0 {
		for row, kind := range c.Kinds {
			copies := 0
			name := func() string { return fmt.Sprint(given(row), copies) }
			for t[name()] != nil {
				copies++
			}
			if !kind.Retracts() {
				t[name()] = given(row)
			} else if copies--; copies < 0 {
				return fmt.Errorf("%v is retracted, but was never added", given(row))
			} else {
				delete(t, name())
			}
		}
		return nil
	}
	before, keys := maps.Clone(t), fold.Keys(c, c.Table.Key)
	stored := func(row int32) map[string]string { return before[string(keys(nil, int(row)))] }
	folded, err := fold.Fold(c, c.Table.Key, func(row, column int) (bool, bool) {
		_, hasValue := stored(int32(row))[c.Table.Columns[column].Name]
		return stored(int32(row)) != nil, hasValue
	})
	if err != nil {
		return err
	}
	for _, op := range folded.Ops {
		key, values := string(keys(nil, int(op.Row))), given(int(op.Row))
		for i, from := range folded.Cells(op) {
			name, source := c.Table.Columns[i].Name, map[string]string(nil)
			switch from.Source {
			case fold.Given:
				source = given(int(from.Row))
			case fold.Kept:
				source = stored(op.Row)
			case fold.Moved:
				source = stored(from.Row)
			}
			if delete(values, name); source[name] != "" {
				values[name] = source[name]
			}
		}
		if t[key] = values; op.Action == fold.Delete {
			delete(t, key)
		}
	}
	return nil
}

func (t target) lines() (lines []string) {
	for _, row := range t {
		lines = append(lines, fmt.Sprint(row))
	}
	return slices.Sorted(slices.Values(lines))
}

func (m model) lines(orders []*order) (lines []string) {
	for _, o := range orders {
		for _, row := range m.rows(o) {
			maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
			lines = append(lines, fmt.Sprint(row))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

// trial is one seeded run of a query over a producer.
type trial struct {
	model
	producer
	query *transform.Query
	route cdc.Route
}

const changesInTrial = 40

// run compares the target with the model after each batch, and returns the first refusal. It also lists each row's identity.
func (tr trial) run(t *testing.T, seed, cuts uint64) (identities []string, refusal error) {
	db, chance := &database{Rand: rand.New(rand.NewPCG(seed, 0)), rows: map[string]*order{}}, rand.New(rand.NewPCG(seed, cuts))
	decoder, stored, entry := newDecoder(tr.format, tr.query, tr.route), target{}, 0
	flush := func() error {
		for _, c := range decoder.Flush() {
			if c.Unfit != nil {
				t.Fatalf("seed %d: %v", seed, c.Unfit)
			} else if len(c.Faults) > 0 {
				return c.Blame(c.Faults[0].Row, c.Faults[0].Column, c.Faults[0].Err)
			} else if err := stored.apply(c); errors.As(err, new(*cdc.MessageError)) {
				return err
			} else if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for row, origin := range c.Origins {
				identities = append(identities, fmt.Sprint(origin.Position.Entry, origin.Ordinal, c.Kinds[row]))
			}
		}
		if chance.IntN(3) == 0 {
			decoder = newDecoder(tr.format, tr.query, tr.route) // a restart
		}
		return nil
	}
	for left := changesInTrial; left > 0; left-- {
		for i, m := range tr.write(db.change()) {
			// A job keeps the halves of a change together if it can, but only unchanged values depend on that.
			if i > 0 && !tr.partial && chance.IntN(4) == 0 {
				if err := flush(); err != nil {
					return nil, err
				}
			}
			entry++
			if err := decoder.Decode(m.at(entry)); err != nil {
				return nil, err
			}
		}
		if left > 1 && chance.IntN(int(cuts)) > 0 {
			continue
		} else if err := flush(); err != nil {
			return nil, err
		} else if got, want := stored.lines(), tr.lines(db.orders()); !slices.Equal(got, want) {
			t.Fatalf("seed %d, after message %d: the target has\n\t%s\nand the query gives\n\t%s", seed, entry, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
		}
	}
	return identities, nil
}

// The target always equals the query over the source's rows, until a message is refused. That happens only for lack
// of an old row or of a value, and where that lack matters, it does happen.
func TestTheTargetEqualsTheQueryOverTheSource(t *testing.T) {
	for _, m := range models {
		for _, p := range producers {
			if p.name == "Postgres with a default" && (m.needsOldRows || !m.filters) {
				continue // nothing tells its deletes from whole rows, and only a blind delete does without them
			}
			t.Run(m.name+"/"+p.name, func(t *testing.T) {
				refusals := 0
				for seed := range uint64(8) {
					tr := trial{m, p, parse(t, m.key, m.branches...), cdc.Route{Target: cdc.Target{Upsert: seed&1 == 0}}}
					if tr.query.Shared = m.shared; seed&2 == 0 || p.format == "ogg-json" {
						tr.route.Columns = columns(t, orderColumns)
					}
					if seed&4 == 0 || m.key == nil && !p.keys {
						tr.route.Key = []string{"region", "id"}
					}
					if _, err := tr.query.Check(tr.route); err != nil {
						t.Fatal(err)
					}
					first, err := tr.run(t, seed, 2)
					if err != nil {
						mayRefuse := m.needsOldRows && !p.oldRows || p.partial && strings.Contains(err.Error(), `column "body"`)
						if refusals++; !mayRefuse || !strings.Contains(err.Error(), "REPLICA IDENTITY FULL") {
							t.Fatalf("seed %d: %v", seed, err)
						}
					} else if second, err := tr.run(t, seed, 15); p.format != "changelog-json" && (err != nil || !slices.Equal(first, second)) {
						t.Fatalf("seed %d: other batches give other rows (%v):\n%v\n%v", seed, err, first, second)
					}
				}
				if m.needsOldRows && !p.oldRows && refusals < 8 {
					t.Errorf("only %d runs were refused", refusals)
				}
			})
		}
	}
}
