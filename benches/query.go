package main

import (
	"fmt"
	"strconv"
	"strings"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

// The query reads and writes as many columns as the plain path does, so that nothing is saved to pay for it.
// Every order meets its filter.
const (
	querySelect = "id, customer_id AS customer, product, quantity, CAST(total * 1.19 AS DECIMAL(12,2)) AS gross, weight_kg, gift, " +
		"UPPER(status) AS status, deliver_on, placed_at, COALESCE(note, '') AS note, revision - 1 AS updates"
	queryWhere = "quantity > 0 AND status <> 'void'"

	// targetQueryCost is the share of the plain path's events per CPU-second that the query may cost.
	targetQueryCost = 0.15
)

var queryColumns = []string{"id", "customer", "product", "quantity", "gross", "weight_kg", "gift", "status", "deliver_on", "placed_at", "note", "updates"}

// queriedRows returns what the query makes of the shop's current orders.
func queriedRows(source *shop.Shop) (rows []rig.Row) {
	for _, order := range source.Orders() {
		row, gross := order.Text(), (order.TotalCents*119+50)/100
		row["customer"], row["gross"] = row["customer_id"], fmt.Sprintf("%d.%02d", gross/100, gross%100)
		row["status"], row["updates"] = strings.ToUpper(order.Status), strconv.Itoa(int(order.Revision-1))
		selected := rig.Row{}
		for _, column := range queryColumns {
			selected[column] = row[column]
		}
		rows = append(rows, selected)
	}
	return rows
}

func judgeQuery(subject string, query, plain contestantResult) verdict {
	cost := 1 - query.EventsPerCPUSecond.Median/plain.EventsPerCPUSecond.Median
	return verdict{
		Target:   fmt.Sprintf("%s, at most %.0f%% fewer events per CPU-second than %s", subject, 100*targetQueryCost, plain.Name),
		Measured: fmt.Sprintf("%.1f%% fewer", 100*cost),
		Met:      cost <= targetQueryCost,
	}
}
