package rig

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql" // StarRocks speaks MySQL's protocol

	"sidereal/internal/testbed/shop"
)

// QueryOrders reads a whole table of orders over MySQL, as root.
func QueryOrders(ctx context.Context, queryAddr, table string) ([]Row, error) {
	return QueryColumns(ctx, queryAddr, table, shop.ColumnNames())
}

// QueryColumns is QueryOrders for a table that has other columns.
func QueryColumns(ctx context.Context, queryAddr, table string, columns []string) ([]Row, error) {
	db, err := sql.Open("mysql", "root@tcp("+queryAddr+")/")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	result, err := db.QueryContext(ctx, "SELECT `"+strings.Join(columns, "`, `")+"` FROM "+Database+"."+table)
	if err != nil {
		return nil, fmt.Errorf("query StarRocks: %w", err)
	}
	defer result.Close()

	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var rows []Row
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		row := Row{}
		for i, cell := range cells {
			if cell.Valid {
				row[columns[i]] = respell(columns[i], cell.String)
			}
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

// respell turns MySQL's spelling of a value into the shop's. What it cannot read it leaves for Compare to report.
func respell(column, text string) string {
	switch {
	case column == "gift" && text == "1":
		return "true"
	case column == "gift" && text == "0":
		return "false"
	case column == "placed_at":
		if instant, err := time.Parse(time.DateTime, text); err == nil {
			return instant.Format("2006-01-02 15:04:05.000000Z")
		}
	}
	return text
}
