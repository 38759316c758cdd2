package transform_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// order is a row of the source table, whose key is (region, id). code is unique too, and an empty status is NULL.
type order struct {
	region, code, status, body string
	id, qty                    int
}

const orderColumns = "region STRING, id INT, code STRING, status STRING, qty INT, body STRING"

type object = map[string]any

func text(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func (o *order) key() string { return text(object{"region": o.region, "id": o.id}) }

func (o *order) values() object {
	if o == nil {
		return nil
	}
	values := object{"region": o.region, "id": o.id, "code": o.code, "status": o.status, "qty": o.qty, "body": o.body}
	if o.status == "" {
		values["status"] = nil
	}
	return values
}

// change has no old row if it is an insert, and no new one if it is a delete.
type change struct{ old, now *order }

func (c change) movesKey() bool { return c.old != nil && c.now != nil && c.old.key() != c.now.key() }

// differing returns those of a row's values that the change alters.
func (c change) differing(of *order) object {
	values := of.values()
	maps.DeleteFunc(values, func(column string, _ any) bool { return c.old.values()[column] == c.now.values()[column] })
	return values
}

// database makes random changes to a few rows.
type database struct {
	*rand.Rand
	rows   map[string]*order
	serial int
}

func (d *database) change() change {
	d.serial++
	fresh := &order{
		region: []string{"eu", "us"}[d.IntN(2)], id: 1 + d.IntN(4), code: fmt.Sprint("c", d.serial),
		status: []string{"paid", "paid", "new", ""}[d.IntN(4)], qty: 1 + d.IntN(5), body: fmt.Sprint("body ", d.serial),
	}
	c := change{d.rows[fresh.key()], fresh}
	if c.old != nil {
		switch c.now = new(*c.old); d.IntN(8) {
		case 0:
			c.now = nil
		case 1:
			if c.now.region, c.now.id = []string{"eu", "us"}[d.IntN(2)], 1+d.IntN(4); d.rows[c.now.key()] != nil {
				c.now = fresh
			}
		case 2:
			c.now.code = fresh.code
		case 3:
			c.now.body = fresh.body
		case 4, 5:
			c.now.status = fresh.status
		default:
			c.now.qty = fresh.qty
		}
		delete(d.rows, c.old.key())
	}
	if c.now != nil {
		d.rows[c.now.key()] = c.now
	}
	return c
}

// producer writes changes as a connector does.
type producer struct {
	name, format string
	// oldRows is set if it sends them whole, and keys if its messages name the source's key.
	oldRows, keys bool
	// partial is set if it leaves out values that an update keeps.
	partial bool
	write   func(change) []message
}

// halved writes a change of key as a delete and an insert, which keeps the change for what it leaves out.
func halved(write func(c change, whole change) message) func(change) []message {
	return func(c change) []message {
		if c.movesKey() {
			return []message{write(change{old: c.old}, c), write(change{now: c.now}, c)}
		}
		return []message{write(c, c)}
	}
}

func (c change) op(insert, update, remove string) string {
	if c.old == nil {
		return insert
	} else if c.now == nil {
		return remove
	}
	return update
}

func (c change) row() *order {
	if c.now == nil {
		return c.old
	}
	return c.now
}

func wholeRows(connector string, keys bool) func(change) []message {
	return halved(func(c, _ change) message {
		m := debezium(connector, c.row().key(), c.op("c", "u", "d"), text(c.old.values()), text(c.now.values()))
		if !keys {
			m.key = ""
		}
		return m
	})
}

// keyOnly is Postgres by default. It fills a delete with zeros, or with a column's default.
func keyOnly(toasts bool, defaultStatus any) func(change) []message {
	return halved(func(c, whole change) message {
		var before object
		after := c.now.values()
		if c.now == nil {
			before = object{"region": c.old.region, "id": c.old.id, "code": "", "status": defaultStatus, "qty": 0, "body": ""}
		} else if toasts && whole.old != nil && whole.old.body == c.now.body {
			after["body"] = json.RawMessage(placeholder)
		}
		return debezium("postgresql", c.row().key(), c.op("c", "u", "d"), text(before), text(after))
	})
}

var producers = []producer{
	{name: "MySQL", format: "debezium-json", oldRows: true, keys: true, write: wholeRows("mysql", true)},
	{name: "MySQL without keys", format: "debezium-json", oldRows: true, write: wholeRows("mysql", false)},
	{name: "Postgres, full", format: "debezium-json", oldRows: true, keys: true, write: wholeRows("postgresql", true)},
	{name: "Postgres", format: "debezium-json", keys: true, write: keyOnly(false, nil)},
	{name: "Postgres with a default", format: "debezium-json", keys: true, write: keyOnly(false, "new")},
	{name: "Postgres with TOAST", format: "debezium-json", keys: true, partial: true, write: keyOnly(true, nil)},
	{name: "upserts", format: "upsert", keys: true, write: halved(func(c, _ change) message {
		if c.now == nil {
			return message{key: c.old.key()}
		}
		return message{c.now.key(), text(c.now.values())}
	})},
	{name: "Canal", format: "canal-json", oldRows: true, keys: true, write: func(c change) []message {
		event := object{"database": "app", "table": "t", "pkNames": []string{"region", "id"}, "type": c.op("INSERT", "UPDATE", "DELETE"), "data": []object{c.row().values()}}
		if c.old != nil && c.now != nil {
			event["old"] = []object{c.differing(c.old)}
		}
		return []message{{value: text(event)}}
	}},
	{name: "changelog-json", format: "changelog-json", oldRows: true, write: func(c change) (messages []message) {
		for i, row := range []*order{c.old, c.now} {
			if row != nil {
				messages = append(messages, message{value: text(object{"data": row.values(), "op": c.op("+I", []string{"-U", "+U"}[i], "-D")})})
			}
		}
		return messages
	}},
	{name: "GoldenGate, compressed", format: "ogg-json", keys: true, partial: true, write: func(c change) []message {
		event := object{"table": "app.t", "primary_keys": []string{"region", "id"}, "op_type": c.op("I", "U", "D"), "after": c.now.values()}
		if c.now == nil || c.movesKey() {
			event["before"] = json.RawMessage(c.old.key())
		} else if c.old != nil {
			event["before"] = object{}
		}
		if c.old != nil && c.now != nil && c.old.body == c.now.body {
			delete(event["after"].(object), "body")
		}
		return []message{{value: text(event)}}
	}},
}

func (d *database) orders() []*order { return slices.Collect(maps.Values(d.rows)) }
