//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sidereal/internal/interop/laketest"
)

// Only thousands of rows make every kind of page. The columns here start with a few values, have none for a while,
// and then outgrow their dictionaries, except for id and narrow, which never get one.
func TestEnginesReadEveryKindOfPage(t *testing.T) {
	const rows, fewUntil, noneUntil = 13_000, 3000, 4096
	l := newLake(t, "directory")
	m := newModel(t, "pages", laketest.Shape(t, "id BIGINT, narrow BIGINT, note STRING, small DECIMAL(9,2), total DECIMAL(18,2), "+
		"due DATE, placed TIMESTAMP_LTZ(6), weight DOUBLE, tags ARRAY<STRING>").Columns)
	long := strings.Repeat("longer than a bound ", 4)
	random := rand.New(rand.NewPCG(1, 2))
	var changes []change
	for id := range rows {
		members, n := fmt.Sprintf(`"id":%d,"narrow":%d`, id, -1-random.IntN(1<<24)), id
		if id < fewUntil {
			n = random.IntN(5)
		}
		if (id < fewUntil || id >= noneUntil) && id%7 != 0 {
			members += fmt.Sprintf(`,"note":"%s%d","small":"%[2]d.25","total":"%d.50","due":%[2]d,"placed":%[4]d,"weight":%[2]d.5,"tags":["a","%[2]d"]`,
				long, n, n*n%9973, 1_700_000_000_000_000+n*n%9973*1000)
		}
		changes = append(changes, insert("{"+members+"}"))
	}
	laketest.Must(t, laketest.Prepare(t, laketest.Sink(t, l.warehouse), m.batch(m.columns, changes...)))
	l.check(t, "written", allReaders, m.changelog(), []filter{
		where("note", "=", `"`+long+`3"`), where("note", "=", `"`+long+`9999"`), where("small", "=", `"12000.25"`),
	})
}
