package shop

import (
	"math/rand/v2"
	"time"
)

// Stock is a table of the orders 1 to n, and a stream of updates to orders chosen evenly at random.
// It makes a row anew from its id and revision, and so needs four bytes per order.
type Stock struct {
	seed uint64
	// events chooses the orders and keeps the log's place. rows is seeded for each order.
	events, rows *Shop
	rowSource    *rand.PCG
	opened       time.Time
	updates      []int32
}

// NewStock returns orders that were never updated. They and the events depend on the seed alone.
func NewStock(seed uint64, orders int) *Stock {
	s := &Stock{seed: seed, events: New(seed), rowSource: rand.NewPCG(0, 0), updates: make([]int32, orders)}
	s.rows, s.opened = &Shop{random: rand.New(s.rowSource)}, s.events.commit.time
	s.events.commit.time = s.opened.Add(time.Duration(orders) * longestPause)
	return s
}

// Order returns the current row of an id.
func (s *Stock) Order(id int64) Order {
	order := s.placed(id)
	for range s.updates[id-1] {
		s.rows.revise(&order)
	}
	return order
}

func (s *Stock) placed(id int64) Order {
	s.rowSource.Seed(s.seed, uint64(id))
	s.rows.lastID, s.rows.commit.time = id-1, s.opened.Add(time.Duration(id-1)*longestPause+s.rows.pause())
	return s.rows.place()
}

// Orders yields the current rows, by rising id.
func (s *Stock) Orders(yield func(Order) bool) {
	for i := range s.updates {
		if !yield(s.Order(int64(i + 1))) {
			return
		}
	}
}

// Next updates one order, and returns the event.
func (s *Stock) Next() Event {
	s.events.nextCommit()
	id := 1 + s.events.random.Int64N(int64(len(s.updates)))
	before := s.Order(id)
	after := before
	s.rows.revise(&after)
	s.updates[id-1]++
	return s.events.event(Update, &before, &after)
}
