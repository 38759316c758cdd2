package dataset

import (
	"fmt"

	"sidereal/internal/testbed/shop"
)

var canalTypes = map[shop.Op]string{shop.Insert: "INSERT", shop.Update: "UPDATE", shop.Delete: "DELETE"}

// canalEncoder writes Canal's flat messages, with a row in each.
func canalEncoder(columns []Column) encoder {
	mysqlTypes := List(columns, func(c Column) string { return fmt.Sprintf("%q:%q", c.Name, typeNames[c.Kind].mysql) })
	jdbcTypes := List(columns, func(c Column) string { return fmt.Sprintf("%q:%d", c.Name, typeNames[c.Kind].jdbc) })
	return func(b []byte, c *change) ([]byte, string) {
		b = appendCanalRow(append(b, `{"data":`...), columns, c.row(), nil)
		b = appendInt(b, `,"database":"shop","es":`, c.millis())
		b = appendInt(b, `,"id":`, c.number)
		b = append(append(append(b, `,"isDdl":false,"mysqlType":{`...), mysqlTypes...), `},"old":`...)
		if c.op == shop.Update {
			b = appendCanalRow(b, columns, c.before, c.after)
		} else {
			b = append(b, "null"...)
		}
		b = append(append(b, `,"pkNames":["id"],"sql":"","sqlType":{`...), jdbcTypes...)
		b = append(append(b, `},"table":"`...), c.table...)
		b = appendInt(b, `","ts":`, c.millis()+lagMillis)
		return append(append(append(b, `,"type":"`...), canalTypes[c.op]...), `"}`...), jsonKey(c)
	}
}

// appendCanalRow leaves out the values that except has too.
func appendCanalRow(b []byte, columns []Column, row, except Row) []byte {
	b = append(b, "[{"...)
	for i, v := range row {
		switch {
		case except != nil && except[i] == v:
		case v.Null:
			b = append(appendName(b, columns[i].Name), "null"...)
		default:
			b = appendQuoted(appendName(b, columns[i].Name), columns[i].Kind, v)
		}
	}
	return append(b, "}]"...)
}
