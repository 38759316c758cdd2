// Package dataset makes the benchmark's changelogs from the shop's orders, and sums up the rows that they leave.
// It is what contestants are judged by, so it shares no code with the product.
package dataset

import (
	"fmt"
	"math"
	"strings"

	"sidereal/internal/testbed/shop"
)

// Kind is a column's type.
type Kind int

// The kinds, with what a Value's Number holds for each.
const (
	BigInt  Kind = iota
	Int          // 32 bits
	Text         // nothing
	Decimal      // hundredths
	Double       // its bits
	Boolean      // 0 or 1
	Date         // days from 1970
	Instant      // microseconds from 1970
	kinds
)

// typeNames has what each system calls a kind. Connect's and Avro's are members of a JSON object.
var typeNames = [kinds]struct {
	flink, starRocks, connect, avro, mysql string
	jdbc                                   int
}{
	BigInt: {"BIGINT", "BIGINT", `"type":"int64"`, `"type":"long"`, "bigint", -5},
	Int:    {"INT", "INT", `"type":"int32"`, `"type":"int"`, "int", 4},
	Text:   {"STRING", "VARCHAR(1048576)", `"type":"string"`, `"type":"string"`, "varchar(255)", 12},
	Decimal: {"DECIMAL(12,2)", "DECIMAL(12,2)", `"type":"string"`,
		`"type":"bytes","logicalType":"decimal","precision":12,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal",` +
			`"connect.parameters":{"scale":"2","connect.decimal.precision":"12"}`, "decimal(12,2)", 3},
	Double:  {"DOUBLE", "DOUBLE", `"type":"double"`, `"type":"double"`, "double", 8},
	Boolean: {"BOOLEAN", "BOOLEAN", `"type":"boolean"`, `"type":"boolean"`, "tinyint(1)", -6},
	Date: {"DATE", "DATE", `"type":"int32","name":"io.debezium.time.Date","version":1`,
		`"type":"int","connect.name":"io.debezium.time.Date"`, "date", 91},
	Instant: {"TIMESTAMP_LTZ(6)", "DATETIME", `"type":"string","name":"io.debezium.time.ZonedTimestamp","version":1`,
		`"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"`, "datetime(6)", 93},
}

// Column is a column of a table, whose first is its key.
type Column struct {
	Name     string
	Kind     Kind
	Nullable bool
}

// StarRocksType is the column's type in StarRocks.
func (c Column) StarRocksType() string { return typeNames[c.Kind].starRocks }

// FlinkType is the column's type in Flink SQL. Canal's times have no zone.
func (c Column) FlinkType(format Format) string {
	if format == Canal && c.Kind == Instant {
		return "TIMESTAMP(6)"
	}
	return typeNames[c.Kind].flink
}

// List joins what spell makes of each column, with commas.
func List(columns []Column, spell func(Column) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column)
	}
	return strings.Join(parts, ",")
}

// The places of the orders' columns.
const (
	ID = iota
	CustomerID
	Product
	Quantity
	Total
	WeightKG
	Gift
	Status
	DeliverOn
	PlacedAt
	Note
	Revision
	orderColumns
)

const wideColumns = 200

func columnsOf(wide bool) []Column {
	var columns []Column
	names := shop.ColumnNames()
	for i, kind := range []Kind{BigInt, Int, Text, Int, Decimal, Double, Boolean, Text, Date, Instant, Text, Int} {
		columns = append(columns, Column{Name: names[i], Kind: kind, Nullable: i == Note})
	}
	for i := orderColumns; wide && i < wideColumns; i++ {
		columns = append(columns, Column{Name: fmt.Sprint("field_", i), Kind: columns[i%orderColumns].Kind, Nullable: true})
	}
	return columns
}

// Value is NULL, a text or a number; see Kind.
type Value struct {
	Null   bool
	Number int64
	Text   string
}

// Row has a value for each column.
type Row []Value

const secondsPerDay = 24 * 60 * 60

// AppendOrder appends the twelve values of an order.
func AppendOrder(row Row, o *shop.Order) Row {
	gift, note := Value{}, Value{Null: true}
	if o.Gift {
		gift.Number = 1
	}
	if o.Note != nil {
		note = Value{Text: *o.Note}
	}
	return append(row, Value{Number: o.ID}, Value{Number: int64(o.CustomerID)}, Value{Text: o.Product}, Value{Number: int64(o.Quantity)},
		Value{Number: o.TotalCents}, Value{Number: int64(math.Float64bits(o.WeightKG))}, gift, Value{Text: o.Status},
		Value{Number: o.DeliverOn.Unix() / secondsPerDay}, Value{Number: o.PlacedAt.UnixMicro()}, note, Value{Number: int64(o.Revision)})
}

var words = []string{"north", "warehouse 12", "express", "EUR", "gift wrap", "Zürich", "pending review", "B2B"}

// widen appends values that follow from the row's id. A tenth of them are NULL, and a tenth change with each update.
func widen(row Row, columns []Column) Row {
	for i := len(row); i < len(columns); i++ {
		seed := uint64(row[ID].Number)*wideColumns + uint64(i)
		if i%10 == 0 {
			seed += uint64(row[Revision].Number) << 48
		}
		random := int64(scramble(seed) >> 8)
		value := Value{Number: random % 1_000_000}
		switch columns[i].Kind {
		case Text:
			value = Value{Text: words[random%int64(len(words))]}
		case Double:
			value.Number = int64(math.Float64bits(float64(1+value.Number) / 100))
		case Boolean:
			value.Number %= 2
		case Date:
			value.Number = row[PlacedAt].Number/1e6/secondsPerDay - value.Number%1000
		case Instant:
			value.Number = row[PlacedAt].Number - random%1e12
		}
		if random>>40%10 == 0 {
			value = Value{Null: true}
		}
		row = append(row, value)
	}
	return row
}
