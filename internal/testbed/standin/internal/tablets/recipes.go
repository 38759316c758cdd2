package tablets

import (
	"strconv"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"sidereal/internal/testbed/standin/internal/types"
)

// GeneratedColumns defines the columns of a generated table.
const GeneratedColumns = "id BIGINT NOT NULL, customer_id INT, quantity SMALLINT, paid BOOLEAN, price DECIMAL(12,2), " +
	"weight DOUBLE, status VARCHAR(16), name VARCHAR(64), email VARCHAR(128), note VARCHAR(255), ordered_on DATE, updated_at DATETIME"

// recipe makes a column's values from the numbers below choices. Neighbouring numbers give different values.
type recipe struct {
	choices uint64
	// spell appends the value of a column that travels as text. Nil is NULL.
	spell func(out []byte, n int64) []byte
}

const (
	days         = 2000
	microsPerDay = 86400_000_000
)

var (
	firstDay = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	statuses = []string{"new", "paid", "shipped", "delivered", "returned"}
	notes    = []string{1: "leave at the door, order ", 2: `ring twice and ask for "Zoë", order `, 3: "fragile: handle with care, keep dry, order "}

	dayTexts = sync.OnceValue(func() (texts []string) {
		for day := range days {
			texts = append(texts, firstDay.AddDate(0, 0, day).Format(time.DateOnly))
		}
		return texts
	})
)

// recipes follows GeneratedColumns.
var recipes = []recipe{
	{},
	{choices: 1_000_000},
	{choices: 100},
	{choices: 2},
	{choices: 10_000_000},
	{choices: 1_000_000},
	{uint64(len(statuses)), func(out []byte, n int64) []byte { return append(out, statuses[n]...) }},
	{1_000_000_000, func(out []byte, n int64) []byte { return appendDigits(append(out, "Customer#"...), n, 9) }},
	{10_000_000, func(out []byte, n int64) []byte {
		return append(strconv.AppendInt(append(out, "user"...), n, 10), "@example.com"...)
	}},
	{1_000_000, func(out []byte, n int64) []byte {
		if note := notes[n%int64(len(notes))]; note != "" {
			return strconv.AppendInt(append(out, note...), n, 10)
		}
		return nil
	}},
	{days, func(out []byte, n int64) []byte { return append(out, dayTexts()[n]...) }},
	{days * microsPerDay, spellTime},
}

func spellTime(out []byte, micros int64) []byte {
	seconds := micros % microsPerDay / 1e6
	out = append(out, dayTexts()[micros/microsPerDay]...)
	out = appendDigits(append(out, ' '), seconds/3600, 2)
	out = appendDigits(append(out, ':'), seconds/60%60, 2)
	out = appendDigits(append(out, ':'), seconds%60, 2)
	if fraction := micros % 1e6; fraction != 0 {
		out = appendDigits(append(out, '.'), fraction, 6)
	}
	return out
}

func appendDigits(out []byte, n int64, width int) []byte {
	out = append(out, "000000000"[:width]...)
	for i := len(out) - 1; n > 0; i, n = i-1, n/10 {
		out[i] = '0' + byte(n%10)
	}
	return out
}

func hundredths(n int64) float64 { return float64(n) / 100 }

func (r recipe) value(t types.Type, n int64) types.Value {
	switch t.Kind {
	case types.Double:
		return hundredths(n)
	case types.Decimal:
		return decimal.New(n, -int32(t.Scale))
	case types.Date:
		return firstDay.AddDate(0, 0, int(n))
	case types.Datetime:
		return firstDay.Add(time.Duration(n) * time.Microsecond)
	case types.Varchar:
		if text := r.spell(nil, n); text != nil {
			return string(text)
		}
		return nil
	}
	return n
}
