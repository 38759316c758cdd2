package transform_test

import (
	"testing"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/testbed/shop"
)

// BenchmarkQuery decodes and flushes the shop's events, for a keyed sink. The query is that of benches/.
func BenchmarkQuery(b *testing.B) {
	source, route := shop.New(1), cdc.Route{Name: "t", Columns: columns(b, shop.Columns), Target: cdc.Target{Upsert: true}}
	keyed, keyless := make([]*cdc.Message, 20_000), make([]*cdc.Message, 20_000)
	for i := range keyed {
		event := source.Next()
		keyed[i], keyless[i] = message{event.Key, string(event.Value)}.at(i), message{"", string(event.Value)}.at(i)
	}
	plain := route
	plain.Key = id
	q := parse(b, id, "id, customer_id AS customer, product, quantity, CAST(total * 1.19 AS DECIMAL(12,2)) AS gross, weight_kg, gift, "+
		"UPPER(status) AS status, deliver_on, placed_at, COALESCE(note, '') AS note, revision - 1 AS updates WHERE quantity > 0 AND status <> 'void'")
	for _, c := range []struct {
		name     string
		decoder  cdc.Decoder
		messages []*cdc.Message
	}{
		{"plain", format.Config{Name: "debezium-json"}.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) { return plain, nil }), keyed},
		{"query", newDecoder("debezium-json", q, route), keyed},
		{"query by old rows", newDecoder("debezium-json", q, route), keyless},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				for _, m := range c.messages {
					if err := c.decoder.Decode(m); err != nil {
						b.Fatal(err)
					}
				}
				if changes := c.decoder.Flush()[0]; changes.Unfit != nil || len(changes.Faults) > 0 {
					b.Fatal(changes.Unfit, changes.Faults)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(c.messages)), "ns/event")
		})
	}
}
