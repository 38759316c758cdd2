package expr_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// cpuTime includes the collector's, and nothing of other processes.
func cpuTime(b *testing.B) (nanoseconds int64) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func BenchmarkEval(b *testing.B) {
	rows := make([]string, 8192)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%d, "total":"%d.25", "note":"{\"state\": \"paid-%d\"}", "placed":"2024-03-%02d 12:00:00", "ship":{"city":"Köln"}}`, i, i, i, 1+i%28)
	}
	record := orderRecord("[" + strings.Join(rows, ",") + "]")
	for _, sql := range []string{
		"id", "id >= 0", "note <> 'void'", "total > 0", "id >= 0 AND note IS NOT NULL", "note IN ('a', 'b')", "note LIKE '%paid%'", "ship.city",
		"id + 1", "total * 1.19", "CASE WHEN id > 9 THEN note ELSE 'few' END", "COALESCE(note, '')", "UPPER(note)", "note || '!'", "CAST(id AS STRING)",
		"CAST(placed AS DATE)", "DATE_FORMAT(placed, 'yyyy-MM-dd')", "MD5(note)", `REGEXP_EXTRACT(note, '-(\d+)', 1)`, "JSON_VALUE(note, '$.state')",
	} {
		e := must(compile(sql, orders))
		b.Run(sql, func(b *testing.B) {
			start := cpuTime(b)
			for b.Loop() {
				e.Eval(record, nil)
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*len(rows)), "cpu-ns/row")
		})
	}
}
