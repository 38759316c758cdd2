package flinkjobs

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// input is a topic that the files of testdata/jobs read.
type input struct {
	topic      string
	partitions int
	messages   []message
}

// jobInputs are the same each time.
func jobInputs() []input {
	random := rand.New(rand.NewPCG(7, 7))
	return []input{
		{"orders", 2, orderChanges(random, "orders", 0, 300)},
		{"outlet_orders", 0, orderChanges(random, "outlet", 1000, 80)},
		{"clicks", 2, clicks(random, 40)},
	}
}

// orderFields hold the values that each column of an order may take.
var orderFields = []struct {
	name   string
	values []string
}{
	{"region", []string{`"north"`, `" South "`, `"straße"`, `"东"`, "null"}},
	{"status", []string{`"new"`, `"new"`, `"packed"`, `"packed"`, `"sent"`, `"cancelled"`, "null"}},
	{"quantity", []string{"0", "1", "3", "7", "8", "9", "null"}},
	{"price", []string{"0.01", "19.99", `"250.50"`, "99999999.99", "-5", "null"}},
	{"weight", []string{"0.1", "1e21", "-2.5", "3", "null"}},
	{"gift", []string{"false", "false", "false", "true", "null"}},
	{"placed", []string{`"2024-02-29 13:14:00"`, `"2025-12-31 23:59:59.999"`, `"2024-03-01 00:00:00.5"`}},
	{"paid_at", []string{`"2024-02-29 16:00:00Z"`, `"1969-12-31 23:59:59.001Z"`, "null"}},
	{"note; or -- not", []string{`""`, `"tab\t, \"quote\" and \\"`, `"two\nlines 😀"`, `"\\N"`, "null"}},
	{"tags", []string{"[]", `["a,b",null,"é"]`, "null"}},
	{"address", []string{`{"city":"Zürich","zip":8001}`, `{"city":"東京"}`, `{"zip":1}`, "null"}},
}

func pick(random *rand.Rand, values ...string) string { return values[random.IntN(len(values))] }

// orderChanges inserts, deletes, and updates a few columns at a time.
func orderChanges(random *rand.Rand, table string, firstID, count int) (messages []message) {
	rows := map[int][]string{}
	spell := func(id int) string {
		if rows[id] == nil {
			return ""
		}
		return fmt.Sprintf(`{"id":%d,%s}`, id, strings.Join(rows[id], ","))
	}
	for i := range count {
		id := firstID + random.IntN(count/6)
		before, op := spell(id), "u"
		if before == "" {
			rows[id], op = make([]string, len(orderFields)), "c"
		} else if random.IntN(6) == 0 {
			rows[id], op = nil, "d"
		}
		for column := range rows[id] {
			if field := orderFields[column]; op == "c" || random.IntN(3) == 0 {
				rows[id][column] = fmt.Sprintf("%q:%s", field.name, pick(random, field.values...))
			}
		}
		messages = append(messages, message{
			Key:       fmt.Sprintf(`{"id":%d}`, id),
			EventTime: time.UnixMilli(1_709_251_200_000 + int64(i)*1500),
			Payload: fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"db":"shop","table":%q},"op":%q}`,
				cmp.Or(before, "null"), cmp.Or(spell(id), "null"), table, op),
		})
	}
	return messages
}

func clicks(random *rand.Rand, count int) (messages []message) {
	for range count {
		click := message{Payload: fmt.Appendf(nil, `{"visitor":%s,"url":%s,"details":%s,"millis":%s}`,
			pick(random, `"ann"`, `"Zoë"`, "null"),
			pick(random, `"https://shop.test/cart?x=1"`, `"https://shop.test/bücher/7"`, `"https://shop.test/health"`, `"about:blank"`, "null"),
			pick(random, `"{\"campaign\":\"spring\"}"`, `"{\"campaign\":7}"`, `"{}"`, `"not JSON"`),
			pick(random, "1709222399999", "1709222400000", "0"))}
		if device := pick(random, "phone", "desk", ""); device != "" {
			click.Properties = map[string]string{"device": device}
		}
		messages = append(messages, click)
	}
	return messages
}
