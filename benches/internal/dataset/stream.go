package dataset

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"sidereal/internal/testbed/shop"
)

// Format is a way to write changes.
type Format int

// The formats.
const (
	Debezium Format = iota
	// DebeziumWithSchema keeps decimals as text, since Flink cannot read Kafka Connect's own form.
	DebeziumWithSchema
	// Avro is what Pulsar IO's Debezium source writes with the Avro converter, under a KeyValue schema.
	Avro
	Canal
)

// Spec describes a changelog. The zero value is the shop's own: one table of 12 columns, in bare Debezium JSON.
type Spec struct {
	Format Format
	// Wide gives the table 200 columns.
	Wide bool
	// Hot makes nine events in ten updates of the same thousand rows.
	Hot bool
	// Tables, unless zero, is how many tables the orders are spread over.
	Tables int
}

// Columns returns the columns of each table.
func (s Spec) Columns() []Column { return columnsOf(s.Wide) }

// TableNames returns the tables in the order of their numbers.
func (s Spec) TableNames() []string {
	if s.Tables == 0 {
		return []string{"orders"}
	}
	names := make([]string, s.Tables)
	for i := range names {
		names[i] = fmt.Sprint("orders_", i)
	}
	return names
}

// Event is one message. The caller may keep it.
type Event struct {
	Table   int
	Key     string
	Payload []byte
	Op      shop.Op
	// ID and Revision are of the row after the change, or of the one that was deleted.
	ID, Revision int64
}

// change is what an encoder writes. A row that does not exist is empty.
type change struct {
	op            shop.Op
	table         string
	before, after Row
	// number counts the changes, each of which is a transaction.
	number int64
}

func (c *change) row() Row {
	if c.op == shop.Delete {
		return c.before
	}
	return c.after
}

// These place a change in the source's log.
func (c *change) millis() int64 { return firstCommit.UnixMilli() + c.number }
func (c *change) txID() int64   { return 1000 + c.number }
func (c *change) lsn() int64    { return 35_000_000 + lsnStep*c.number }

const (
	lsnStep = 320
	// lagMillis lies between a commit and the connector's reading of it.
	lagMillis = 12
)

var firstCommit = time.Date(2024, 2, 29, 7, 44, 15, 0, time.UTC)

// encoder appends a change's payload, and returns its message key.
type encoder func(b []byte, c *change) (payload []byte, key string)

const (
	hotRows = 1000
	// firstHotID is beyond the shop's own ids.
	firstHotID = 1 << 40
)

// Stream is a changelog that depends on its spec and seed alone. It holds every current row in memory.
type Stream struct {
	spec    Spec
	columns []Column
	tables  []string
	encode  encoder
	shop    *shop.Shop
	random  *rand.Rand
	hot     *shop.Stock
	current map[int64]*shop.Order
	change  change
	scratch []byte
}

// New returns a stream whose tables are empty.
func New(spec Spec, seed uint64) *Stream {
	s := &Stream{
		spec: spec, columns: spec.Columns(), tables: spec.TableNames(), shop: shop.New(seed),
		random: rand.New(rand.NewPCG(seed, 1)), hot: shop.NewStock(seed, hotRows), current: map[int64]*shop.Order{},
	}
	switch spec.Format {
	case Avro:
		s.encode = avroEncoder(s.columns)
	case Canal:
		s.encode = canalEncoder(s.columns)
	default:
		s.encode = debeziumEncoder(s.columns, spec.Format == DebeziumWithSchema)
	}
	return s
}

// Next makes one change.
func (s *Stream) Next() Event {
	op, order := s.nextChange()
	c, table := &s.change, s.tableOf(order.ID)
	c.op, c.table, c.number = op, s.tables[table], c.number+1
	c.before = s.fill(c.before, s.current[order.ID])
	if op == shop.Delete {
		delete(s.current, order.ID)
	} else {
		s.current[order.ID] = &order
	}
	c.after = s.fill(c.after, s.current[order.ID])
	event := Event{Table: table, Op: op, ID: order.ID, Revision: int64(order.Revision)}
	s.scratch, event.Key = s.encode(s.scratch[:0], c)
	event.Payload = append(event.Payload, s.scratch...)
	return event
}

func (s *Stream) nextChange() (shop.Op, shop.Order) {
	if !s.spec.Hot || s.random.IntN(10) == 0 {
		event := s.shop.Next()
		return event.Op, event.Order
	}
	number := 1 + s.random.Int64N(hotRows)
	before := s.current[firstHotID+number]
	if before == nil {
		order := s.hot.Order(number)
		order.ID += firstHotID
		return shop.Insert, order
	}
	order := *before
	order.Revision++
	order.Quantity, order.TotalCents = 1+s.random.Int32N(9), 50+s.random.Int64N(250_000)
	return shop.Update, order
}

func (s *Stream) tableOf(id int64) int { return int(id % int64(len(s.tables))) }

// fill reuses row.
func (s *Stream) fill(row Row, order *shop.Order) Row {
	if order == nil {
		return row[:0]
	}
	return widen(AppendOrder(row[:0], order), s.columns)
}

// Rows yields the current rows with their tables, in any order. A row is the caller's until the next.
func (s *Stream) Rows() iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		var row Row
		for id, order := range s.current {
			if row = s.fill(row, order); !yield(s.tableOf(id), row) {
				return
			}
		}
	}
}
