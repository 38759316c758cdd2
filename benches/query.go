package main

import (
	"strings"

	"sidereal/benches/internal/dataset"
)

// The query reads and writes as many columns as the plain path does, so that nothing is saved to pay for it.
// Every order meets its filter.
const (
	querySelect = "id, customer_id AS customer, product, quantity, CAST(total * 1.19 AS DECIMAL(12,2)) AS gross, weight_kg, gift, " +
		"UPPER(status) AS status, deliver_on, placed_at, COALESCE(note, '') AS note, revision - 1 AS updates"
	queryWhere = "quantity > 0 AND status <> 'void'"
)

func queryColumns() []dataset.Column {
	columns := dataset.Spec{}.Columns()
	columns[dataset.CustomerID].Name, columns[dataset.Total].Name, columns[dataset.Revision].Name = "customer", "gross", "updates"
	columns[dataset.Revision].Kind = dataset.BigInt
	return columns
}

// applyQuery turns a row into what the query makes of it.
func applyQuery(row dataset.Row) dataset.Row {
	row[dataset.Total].Number = (row[dataset.Total].Number*119 + 50) / 100
	row[dataset.Status].Text = strings.ToUpper(row[dataset.Status].Text)
	row[dataset.Note].Null = false
	row[dataset.Revision].Number--
	return row[:dataset.Revision+1]
}
