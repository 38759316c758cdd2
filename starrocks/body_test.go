package starrocks

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

// The pieces of hostile strings. Those that CSV carries are apart, so that many bodies stay CSV.
var (
	csvPieces  = []string{"", " ", "\t", "\n", "\r", "\r\n", ",", `"`, "'", `\`, `\\`, `\n`, `\x01`, "N", "null", "NULL", "\x00", "😀", "[", "]", "a"}
	jsonPieces = []string{"\x01", "\x02", `\N`, "\uFEFF"}
)

func hostile(random *rand.Rand, pieces []string) (text string) {
	for range random.IntN(4) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func quoted(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// changelog makes random changes, and applies them to a plain map.
type changelog struct {
	random *rand.Rand
	pieces []string
	// model maps a key to its row, as it is printed.
	model map[[2]string]string
}

func (l *changelog) anyKey() [2]string {
	if len(l.model) == 0 || l.random.IntN(2) == 0 {
		return [2]string{hostile(l.random, l.pieces), hostile(l.random, l.pieces)}
	}
	keys := slices.SortedFunc(maps.Keys(l.model), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	return keys[l.random.IntN(len(keys))]
}

func keyMembers(key [2]string) string { return `"a":` + quoted(key[0]) + `,"b":` + quoted(key[1]) }

func (l *changelog) write() string {
	key, value := l.anyKey(), hostile(l.random, l.pieces)
	if l.random.IntN(8) == 0 {
		l.model[key] = key[0] + "|" + key[1] + "|" + null
		return keyMembers(key) + `,"v":null`
	}
	l.model[key] = key[0] + "|" + key[1] + "|" + value
	return keyMembers(key) + `,"v":` + quoted(value)
}

func (l *changelog) retract() string {
	key := l.anyKey()
	delete(l.model, key)
	return keyMembers(key)
}

func (l *changelog) next(rows *source) *cdc.Changes {
	events := make([]string, 1+l.random.IntN(30))
	for i := range events {
		switch l.random.IntN(4) {
		case 0:
			events[i] = deleted(l.retract())
		case 1:
			events[i] = updated(l.retract(), l.write())
		default:
			events[i] = inserted(l.write())
		}
	}
	changes := rows.changes(events...)
	for i, kind := range changes.Kinds {
		if kind == cdc.Delete && l.random.IntN(2) == 0 {
			changes.Kinds[i] = cdc.UpdateBefore // with no +U after it
		}
	}
	return changes
}

func TestRandomChangelogsOfHostileStringsEqualAMap(t *testing.T) {
	for name, options := range map[string]standin.Options{
		"shared-nothing": {}, "shared-data": {SharedData: true}, "no CSV options": {TxnLoadIgnoresCSVOptions: true},
	} {
		t.Run(name, func(t *testing.T) {
			inEach(t, modes, func(t *testing.T, m mode) {
				c := start(t, options, m.apply)
				rows := newSource(t, "t", "a STRING, v STRING, b STRING", "b", "a")
				log := changelog{random: rand.New(rand.NewPCG(1, uint64(len(t.Name())))), model: map[[2]string]string{}}
				for round := range 40 {
					if log.pieces = csvPieces; round >= 25 {
						log.pieces = slices.Concat(csvPieces, jsonPieces)
					}
					c.load(log.next(rows))
					c.wantRows("t", "a b v", slices.Collect(maps.Values(log.model))...)
				}
			})
		})
	}
}

func TestHostileStringsSurviveInArrays(t *testing.T) {
	inEach(t, modes, func(t *testing.T, m mode) {
		random, pieces := rand.New(rand.NewPCG(2, 0)), slices.Concat(csvPieces, jsonPieces)
		printed := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
		var values []string
		for range 300 {
			first, second := hostile(random, pieces), hostile(random, pieces)
			values = append(values, quoted([]any{first, nil, second}), `["`+printed.Replace(first)+`",null,"`+printed.Replace(second)+`"]`)
		}
		start(t, standin.Options{}, m.apply).wantRoundTrip("ARRAY<STRING>", values)
	})
}

func TestBodyIsCSVWhereverCSVCarriesTheValues(t *testing.T) {
	for value, want := range map[string]string{
		"": "csv", "a,\"b\"\n": "csv", `a\N`: "csv", `\N`: "json", "a\x01": "json", "a\x02": "json", "\uFEFFa": "json",
	} {
		c := start(t, standin.Options{})
		c.once(func(call standin.Call) bool { return call.Op == standin.OpLoad && call.Header.Get("format") == want },
			func() standin.Action { return standin.Action{} })
		c.load(newSource(t, "t", "id STRING", "id").changes(inserted(`"id":` + quoted(value))))
		c.wantRows("t", "id", value)
	}
}

func TestAppendOnlyTableTakesEveryChangeWithItsOrigin(t *testing.T) {
	inEach(t, modes, func(t *testing.T, m mode) {
		c := start(t, standin.Options{}, m.apply)
		c.load(newSource(t, "t", "id INT, v STRING NOT NULL").changes(
			inserted(`"id":1,"v":""`), updated(`"id":1,"v":""`, `"id":1,"v":"b"`), deleted(`"id":1`)))
		c.wantRows("t", "_cdc_partition _cdc_ledger _cdc_entry _cdc_index _cdc_ordinal _cdc_kind id v",
			"3|7|0|0|0|+I|1|", "3|7|1|0|0|-U|1|", "3|7|1|0|1|+U|1|b", "3|7|2|0|0|-D|1|"+null)
	})
}

const shopEvents = 20_000

// shopEncoder returns a function that checks, folds and writes a batch of the shop's events, and returns the body's size.
func shopEncoder(tb testing.TB, asJSON bool) func() int64 {
	events, orders := make([]string, shopEvents), shop.New(1)
	for i := range events {
		events[i] = string(orders.Next().Value)
	}
	changes := newSource(tb, "orders", shop.Columns, "id").changes(events...)
	described := &target{model: "PRIMARY_KEYS"}
	for i, column := range changes.Table.Columns {
		described.columns = append(described.columns, newColumn(column, i == 0))
	}
	plan, err := planEvolution("shop", nil, changes.Table, described, &needs{})
	must(tb, err)
	return func() int64 {
		c, p := &catalog{Config: Config{JSON: asJSON}}, &part{binding: plan.binding, changes: changes}
		must(tb, p.checkValues(changes))
		p.folded, err = p.fold(tb.Context(), c)
		must(tb, err)
		must(tb, p.divide(1))
		upload := newUpload(tb.Context(), newBody(c, p, &p.loads[0].content))
		size, err := io.Copy(io.Discard, upload.open())
		must(tb, upload.finish(err))
		return size
	}
}

func TestALoadAllocatesNothingPerRow(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		encode := shopEncoder(t, asJSON)
		// A batch needs a few buffers and functions per column.
		if perBatch := testing.AllocsPerRun(3, func() { encode() }); perBatch > 400 {
			t.Errorf("json=%t: %.0f allocations for %d events", asJSON, perBatch, shopEvents)
		}
	}
}

func BenchmarkFoldAndEncode(b *testing.B) {
	for _, asJSON := range []bool{false, true} {
		b.Run(fmt.Sprint("json=", asJSON), func(b *testing.B) {
			encode := shopEncoder(b, asJSON)
			b.ReportAllocs()
			for b.Loop() {
				b.SetBytes(encode())
			}
			b.ReportMetric(float64(b.N*shopEvents)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
