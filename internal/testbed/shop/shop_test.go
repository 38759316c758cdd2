package shop_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/shop"
)

type envelope struct {
	Before, After map[string]any
	Op            string
	Source        struct{ LSN int64 }
}

type wrappedEnvelope struct {
	Schema struct {
		Fields []struct{ Fields []struct{ Field string } }
	}
	Payload envelope
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || decoder.InputOffset() != int64(len(text)) {
		t.Fatalf("not one JSON value (%v): %s", err, text)
	}
	return value
}

// canonical turns a row from the wire into the form of Order.Text.
func canonical(row map[string]any, binaryDecimal bool) map[string]string {
	if row == nil {
		return nil
	}
	text := map[string]string{}
	for name, value := range row {
		if value != nil {
			text[name] = fmt.Sprint(value)
		}
	}
	text["deliver_on"] = time.Date(1970, 1, 1+must(strconv.Atoi(text["deliver_on"])), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	text["placed_at"] = must(time.Parse(time.RFC3339, text["placed_at"])).Format("2006-01-02 15:04:05.000000Z07:00")
	if binaryDecimal {
		unscaled := must(base64.StdEncoding.DecodeString(text["total"]))
		cents := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			cents.Sub(cents, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		text["total"] = new(big.Rat).SetFrac(cents, big.NewInt(100)).FloatString(2)
	}
	return text
}

func TestReplayingTheEventsGivesTheOrders(t *testing.T) {
	for name, options := range map[string][]shop.Option{"bare": nil, "with schema": {shop.WithSchema()}} {
		t.Run(name, func(t *testing.T) {
			source, wrapped := shop.New(1, options...), options != nil
			rows := map[string]map[string]string{}
			var lastLSN int64
			for range 3000 {
				event := source.Next()
				change := parse[envelope](t, event.Value)
				if wrapped {
					change = parse[wrappedEnvelope](t, event.Value).Payload
				}
				before, after := canonical(change.Before, wrapped), canonical(change.After, wrapped)
				if diff := cmp.Diff(rows[event.Key], before); diff != "" {
					t.Fatalf("before is not the row of key %s:\n%s", event.Key, diff)
				}
				if change.Op != string(event.Op) || change.Source.LSN <= lastLSN {
					t.Fatalf("want op %c after LSN %d: %s", event.Op, lastLSN, event.Value)
				}
				if event.Op == shop.Update && strconv.Itoa(int(event.Order.Revision)-1) != before["revision"] {
					t.Fatalf("the revision did not rise by one: %s", event.Value)
				}
				lastLSN, rows[event.Key] = change.Source.LSN, after
				if event.Op == shop.Delete {
					delete(rows, event.Key)
				}
			}

			want := map[string]map[string]string{}
			for _, order := range source.Orders() {
				want[fmt.Sprintf(`{"id":%d}`, order.ID)] = order.Text()
			}
			if diff := cmp.Diff(want, rows); diff != "" {
				t.Errorf("rows (-Orders +replayed):\n%s", diff)
			}
		})
	}
}

func TestEveryListOfColumnsAgrees(t *testing.T) {
	var declared, inSchema []string
	for _, match := range regexp.MustCompile(`([a-z_]+) [A-Z]`).FindAllStringSubmatch(shop.Columns, -1) {
		declared = append(declared, match[1])
	}
	event := parse[wrappedEnvelope](t, shop.New(1, shop.WithSchema()).Next().Value)
	for _, field := range event.Schema.Fields[1].Fields {
		if _, sent := event.Payload.After[field.Field]; sent {
			inSchema = append(inSchema, field.Field)
		}
	}
	if names := shop.ColumnNames(); len(names) != 12 || !cmp.Equal(names, declared) || !cmp.Equal(names, inSchema) {
		t.Errorf("ColumnNames has %v, Columns %v, an event %v", names, declared, inSchema)
	}
}

func TestMixAndSize(t *testing.T) {
	const events = 100_000
	source, size, counts := shop.New(2), 0, map[shop.Op]float64{}
	for range events {
		event := source.Next()
		size += len(event.Value)
		counts[event.Op]++
	}
	for op, want := range map[shop.Op]float64{shop.Insert: 0.70, shop.Update: 0.25, shop.Delete: 0.05} {
		if share := counts[op] / events; math.Abs(share-want) > 0.01 {
			t.Errorf("op %c has a share of %.3f, want %.2f", op, share, want)
		}
	}
	if mean := size / events; mean < 590 || mean > 630 {
		t.Errorf("an event has %d bytes on average, want about 600", mean)
	}
}

func TestTheSeedDecidesTheEvents(t *testing.T) {
	stream := func(seed uint64) (all []byte) {
		source := shop.New(seed)
		for range 100 {
			all = append(all, source.Next().Value...)
		}
		return all
	}
	first := stream(3)
	if !bytes.Equal(first, stream(3)) || bytes.Equal(first, stream(4)) {
		t.Error("want the same events from one seed, and others from another")
	}
}

func BenchmarkNext(b *testing.B) {
	source, size := shop.New(1), 0
	for b.Loop() {
		size += len(source.Next().Value)
	}
	b.ReportMetric(float64(size)/float64(b.N), "bytes/event")
}
