package dataset

import (
	"fmt"
	"strconv"
)

// debeziumEncoder follows Debezium 1.9 on Postgres with REPLICA IDENTITY FULL, as the shop does.
func debeziumEncoder(columns []Column, embedSchema bool) encoder {
	schema := connectSchema(columns)
	return func(b []byte, c *change) ([]byte, string) {
		if embedSchema {
			b = append(append(append(b, `{"schema":`...), schema...), `,"payload":`...)
		}
		b = appendDebeziumRow(append(b, `{"before":`...), columns, c.before)
		b = appendDebeziumRow(append(b, `,"after":`...), columns, c.after)
		b = appendInt(b, `,"source":{"version":"1.9.7.Final","connector":"postgresql","name":"shop","ts_ms":`, c.millis())
		b = appendInt(b, `,"snapshot":"false","db":"shop","sequence":"[\"`, c.lsn()-lsnStep)
		b = appendInt(b, `\",\"`, c.lsn())
		b = append(append(b, `\"]","schema":"public","table":"`...), c.table...)
		b = appendInt(b, `","txId":`, c.txID())
		b = appendInt(b, `,"lsn":`, c.lsn())
		b = append(append(b, `,"xmin":null},"op":"`...), byte(c.op))
		b = appendInt(b, `","ts_ms":`, c.millis()+lagMillis)
		b = append(b, `,"transaction":null}`...)
		if embedSchema {
			b = append(b, '}')
		}
		return b, jsonKey(c)
	}
}

func jsonKey(c *change) string { return `{"id":` + strconv.FormatInt(c.row()[ID].Number, 10) + "}" }

func appendDebeziumRow(b []byte, columns []Column, row Row) []byte {
	if len(row) == 0 {
		return append(b, "null"...)
	}
	b = append(b, '{')
	for i, v := range row {
		b = appendName(b, columns[i].Name)
		switch kind := columns[i].Kind; {
		case v.Null:
			b = append(b, "null"...)
		case kind == Text || kind == Decimal:
			b = appendQuoted(b, kind, v)
		case kind == Instant:
			b = append(appendZoned(append(b, '"'), v), '"')
		case kind == Boolean:
			b = strconv.AppendBool(b, v.Number == 1)
		case kind == Date:
			b = strconv.AppendInt(b, v.Number, 10)
		default:
			b = appendText(b, kind, v)
		}
	}
	return append(b, '}')
}

// The fields of an envelope's source and transaction.
var (
	sourceColumns = []Column{
		{"version", Text, false}, {"connector", Text, false}, {"name", Text, false}, {"ts_ms", BigInt, false},
		{"snapshot", Text, true}, {"db", Text, false}, {"sequence", Text, true}, {"schema", Text, false}, {"table", Text, false},
		{"txId", BigInt, true}, {"lsn", BigInt, true}, {"xmin", BigInt, true},
	}
	transactionColumns = []Column{{"id", Text, false}, {"total_order", BigInt, false}, {"data_collection_order", BigInt, false}}
)

func connectSchema(columns []Column) string {
	fields := func(columns []Column) string {
		return List(columns, func(c Column) string {
			return fmt.Sprintf(`{%s,"optional":%t,"field":%q}`, typeNames[c.Kind].connect, c.Nullable, c.Name)
		})
	}
	return fmt.Sprintf(`{"type":"struct","fields":[`+
		`{"type":"struct","fields":[%[1]s],"optional":true,"name":"shop.public.orders.Value","field":"before"},`+
		`{"type":"struct","fields":[%[1]s],"optional":true,"name":"shop.public.orders.Value","field":"after"},`+
		`{"type":"struct","fields":[%[2]s],"optional":false,"name":"io.debezium.connector.postgresql.Source","field":"source"},`+
		`{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"},`+
		`{"type":"struct","fields":[%[3]s],"optional":true,"field":"transaction"}`+
		`],"optional":false,"name":"shop.public.orders.Envelope"}`, fields(columns), fields(sourceColumns), fields(transactionColumns))
}
