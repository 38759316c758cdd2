// Package shop generates the changelog of a shop's orders table, as Debezium
// writes it for Postgres with REPLICA IDENTITY FULL: 70% inserts, 25% updates
// and 5% deletes, of about 600 bytes each.
//
// It is the model that sinks are compared with, so it shares no code with the
// product.
package shop

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// Op is the kind of a change, by Debezium's letter for it.
type Op byte

// The kinds of change that a shop makes.
const (
	Insert Op = 'c'
	Update Op = 'u'
	Delete Op = 'd'
)

// Event is one change. The caller may keep it.
type Event struct {
	Key   string // the message key, {"id":N}
	Value []byte // the message, in Debezium JSON
	Op    Op
	Order Order // the row after the change, or the row that was deleted
}

// Shop is a table and its stream of changes. It holds every current row in
// memory, and is not safe for concurrent use.
type Shop struct {
	random  *rand.Rand
	encoder encoder
	orders  []Order // in no particular order
	lastID  int64
	commit  commit
}

// Option changes the form of a shop's events, never their content.
type Option func(*Shop)

// WithSchema wraps each event as {"schema":…,"payload":…}. The total is then
// sent as Kafka Connect's Decimal, in base64, instead of as text.
func WithSchema() Option {
	return func(s *Shop) { s.encoder.embedSchema = true }
}

// New returns a shop with no orders. Its events, their times included, depend
// on the seed alone.
func New(seed uint64, options ...Option) *Shop {
	s := &Shop{
		random: rand.New(rand.NewPCG(seed, 0)),
		commit: commit{time: time.Date(2024, 2, 29, 7, 44, 15, 0, time.UTC), txID: 1000, lsn: 35_000_000},
	}
	for _, option := range options {
		option(s)
	}
	return s
}

const longestPause = 200 * time.Millisecond

// pause returns the time between two commits.
func (s *Shop) pause() time.Duration {
	return time.Duration(1+s.random.IntN(int(longestPause.Microseconds()))) * time.Microsecond
}

func (s *Shop) nextCommit() {
	s.commit = commit{
		time:        s.commit.time.Add(s.pause()),
		txID:        s.commit.txID + 1,
		previousLSN: s.commit.lsn,
		lsn:         s.commit.lsn + 8*(20+s.random.Int64N(40)),
	}
}

// Next makes one change, in a transaction of its own, and returns its event.
func (s *Shop) Next() Event {
	s.nextCommit()
	percentile := s.random.IntN(100)
	if percentile < 70 || len(s.orders) == 0 {
		order := s.place()
		s.orders = append(s.orders, order)
		return s.event(Insert, nil, &order)
	}
	index := s.random.IntN(len(s.orders))
	before := s.orders[index]
	if percentile < 95 {
		s.revise(&s.orders[index])
		return s.event(Update, &before, &s.orders[index])
	}
	last := len(s.orders) - 1
	s.orders[index] = s.orders[last]
	s.orders = s.orders[:last]
	return s.event(Delete, &before, nil)
}

// Orders returns the current rows, by rising id.
func (s *Shop) Orders() []Order {
	orders := slices.Clone(s.orders)
	slices.SortFunc(orders, func(a, b Order) int { return cmp.Compare(a.ID, b.ID) })
	return orders
}

func (s *Shop) event(op Op, before, after *Order) Event {
	order := cmp.Or(after, before)
	return Event{
		Key:   `{"id":` + strconv.FormatInt(order.ID, 10) + "}",
		Value: s.encoder.encode(op, before, after, s.commit),
		Op:    op,
		Order: *order,
	}
}

func (s *Shop) place() Order {
	s.lastID++
	quantity := 1 + s.random.Int32N(9)
	grams := 100 + s.random.IntN(20_000)
	if grams%1000 == 0 {
		grams++
	}
	return Order{
		ID:         s.lastID,
		CustomerID: 1 + s.random.Int32N(50_000),
		Product:    products[s.random.IntN(len(products))],
		Quantity:   quantity,
		TotalCents: int64(quantity) * (50 + s.random.Int64N(30_000)),
		WeightKG:   float64(grams) / 1000,
		Gift:       s.random.IntN(5) == 0,
		Status:     statuses[0],
		DeliverOn:  s.commit.time.Truncate(day).Add(time.Duration(s.random.IntN(14)) * day),
		PlacedAt:   s.commit.time,
		Note:       s.note(),
		Revision:   1,
	}
}

func (s *Shop) revise(order *Order) {
	order.Revision++
	order.Status = statuses[min(int(order.Revision), len(statuses))-1]
	switch s.random.IntN(4) {
	case 0:
		order.TotalCents += order.TotalCents / int64(order.Quantity)
		order.Quantity++
	case 1:
		order.DeliverOn = order.DeliverOn.Add(day)
	case 2:
		order.Note = s.note()
	}
}

// note is NULL two times in three.
func (s *Shop) note() *string {
	if index := s.random.IntN(3 * len(notes)); index < len(notes) {
		return &notes[index]
	}
	return nil
}

const day = 24 * time.Hour

var (
	statuses = []string{"placed", "paid", "packed", "shipped", "delivered"}
	products = []string{
		"Brass telescope", "Star atlas", "Red torch", "Equatorial mount", "Moon filter", "Planisphere",
		"Camping chair", "Thermal flask", "Plössl eyepiece", "Lunette d'étoiles", "星座早見盤", "Dew heater",
	}
	// The notes hold what encodings get wrong: separators, quotes, a line
	// break, a character beyond 16 bits, and an empty string that is not NULL.
	notes = []string{
		"Leave at the door", "Ring twice, then wait", `Mark it "fragile"`, "Call first\nGate 4",
		"Für Jürgen", "Happy birthday 🎂", "",
	}
)
