package shop

import (
	"fmt"
	"strconv"
	"time"
)

// Columns declares the orders table in Flink SQL. Its primary key is id.
const Columns = "id BIGINT, customer_id INT, product STRING, quantity INT, total DECIMAL(12,2), weight_kg DOUBLE, " +
	"gift BOOLEAN, status STRING, deliver_on DATE, placed_at TIMESTAMP_LTZ(6), note STRING, revision INT"

// ColumnNames returns the names in Columns, in order.
func ColumnNames() []string {
	return []string{
		"id", "customer_id", "product", "quantity", "total", "weight_kg",
		"gift", "status", "deliver_on", "placed_at", "note", "revision",
	}
}

// Order is a row of the orders table.
type Order struct {
	ID         int64 // never reused
	CustomerID int32
	Product    string
	Quantity   int32
	TotalCents int64
	WeightKG   float64 // never whole, tiny or huge, so every system prints it alike
	Gift       bool
	Status     string
	DeliverOn  time.Time // midnight in UTC
	PlacedAt   time.Time // in UTC, to the microsecond
	Note       *string   // nil is NULL
	Revision   int32     // 1 when inserted, and one more with each update
}

// Text returns the row by column name, in the form in which sinks are compared
// with it: true, 2024-02-29, 2024-02-29 07:44:15.123456Z, 12.50. A NULL has no
// entry.
func (o Order) Text() map[string]string {
	text := map[string]string{
		"id":          strconv.FormatInt(o.ID, 10),
		"customer_id": strconv.Itoa(int(o.CustomerID)),
		"product":     o.Product,
		"quantity":    strconv.Itoa(int(o.Quantity)),
		"total":       fmt.Sprintf("%d.%02d", o.TotalCents/100, o.TotalCents%100),
		"weight_kg":   strconv.FormatFloat(o.WeightKG, 'f', -1, 64),
		"gift":        strconv.FormatBool(o.Gift),
		"status":      o.Status,
		"deliver_on":  o.DeliverOn.Format(time.DateOnly),
		"placed_at":   o.PlacedAt.Format("2006-01-02 15:04:05.000000Z"),
		"revision":    strconv.Itoa(int(o.Revision)),
	}
	if o.Note != nil {
		text["note"] = *o.Note
	}
	return text
}
