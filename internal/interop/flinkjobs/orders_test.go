//go:build interop

package flinkjobs

import (
	"fmt"
	"math/rand/v2"
)

// order is a row of the source database.
type order struct {
	id, customer, cents int
	paid                bool
}

func (o order) json() string {
	return fmt.Sprintf(`{"id":%d,"customer":%q,"total":%s,"paid":%t}`, o.id, customerName(o.customer), money(o.cents), o.paid)
}

func customerName(number int) string { return fmt.Sprintf("Zoë %d", number) }

func money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

// shop is the model: a table of orders, and a seeded stream of changes to it.
type shop struct {
	random *rand.Rand
	orders map[int]order
	// oldest is the first id that may still change.
	oldest int
}

func newShop() *shop { return &shop{random: rand.New(rand.NewPCG(1, 2)), orders: map[int]order{}} }

// changes inserts, updates and deletes among a hundred orders of forty customers, so that many a customer loses the last.
func (s *shop) changes(count int) []message {
	messages := make([]message, count)
	for i := range messages {
		id, before, after := s.oldest+s.random.IntN(100), "", ""
		old, exists := s.orders[id]
		if delete(s.orders, id); exists {
			before = old.json()
		}
		if !exists || s.random.IntN(3) > 0 {
			s.orders[id] = order{id: id, customer: s.random.IntN(40), cents: s.random.IntN(100_000), paid: s.random.IntN(4) > 0}
			after = s.orders[id].json()
		}
		messages[i] = change(id, before, after)
	}
	return messages
}
