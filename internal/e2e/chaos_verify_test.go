//go:build chaos

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidereal/internal/testbed/standin"
)

// peakMemory waits for the exit however long it takes, and returns the process's greatest RSS in MiB. That of its
// resource usage would include the test's own.
func (p *process) peakMemory() (peak int) {
	for highWater := regexp.MustCompile(`VmHWM:\s+(\d+) kB`); ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
		if found := highWater.FindSubmatch(status); found != nil {
			kib, _ := strconv.Atoi(string(found[1]))
			peak = kib >> 10
		}
		select {
		case <-p.exited:
			return peak
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestVerifyFindsAHundredDifferencesAmongTenMillionRows(t *testing.T) {
	const rows, mostMemory = 10_000_000, 512
	r, random := newRig(t, standin.Options{BEs: 3}), rand.New(rand.NewPCG(8, 8))
	columns := strings.Fields("customer_id quantity paid price weight status name email note ordered_on updated_at")
	plants, planted := standin.Generated{Rows: rows, Buckets: 12, Changed: map[int64]string{}}, map[string]string{}
	for i := range int64(100) {
		switch id := i*rows/100 + random.Int64N(rows/100); i % 3 {
		case 0:
			plants.Changed[id] = columns[i/3%int64(len(columns))]
			planted[fmt.Sprint(id)] = "different " + plants.Changed[id]
		case 1:
			plants.Missing, planted[fmt.Sprint(id)] = append(plants.Missing, id), "missing"
		default:
			plants.Extra, planted[fmt.Sprint(rows+id)] = append(plants.Extra, rows+id), "extra"
		}
	}
	r.exec("CREATE DATABASE db")
	r.must(r.starrocks.Generate("db", "original", standin.Generated{Rows: rows, Buckets: 30}))
	r.must(r.starrocks.Generate("db", "t", plants))
	r.exec("CREATE TABLE db.empty LIKE db.t")
	r.configureOriginal("lake")
	filling := r.daemon()
	filling.peakMemory()
	filling.want(0)
	r.configureOriginal("lake", "starrocks")

	measured := func(against string) *process {
		began, p := time.Now(), r.order("verify", "--json", "--limit", "200", "--against", against)
		peak, state := p.peakMemory(), p.command.ProcessState
		t.Logf("against %s: %v, %v of CPU, a peak RSS of %d MiB", against, time.Since(began).Round(time.Second), (state.UserTime() + state.SystemTime()).Round(time.Second), peak)
		if peak == 0 || peak >= mostMemory {
			t.Errorf("the peak RSS is %d MiB", peak)
		}
		return p
	}
	for _, against := range []string{"mirror", "starrocks:db.original"} {
		result, found := measured(against).results(1)["t"], map[string]string{}
		for _, d := range result.Differences {
			found[*d.Key[0].Value] = d.Kind
			for _, column := range d.Columns {
				found[*d.Key[0].Value] += " " + column.Column
			}
		}
		r.equal("the differences", planted, found)
		r.equal("the counts", fmt.Sprint(rows, rows-67, 100, 0, "[]"), fmt.Sprint(result.Rows, result.Equal, result.Found(), result.Partly, fmt.Sprint(result.NotCompared)))
	}
	result := measured("starrocks:db.empty").results(1)["t"]
	r.equal("the rows when all differ", []int64{rows, 200}, []int64{result.Extra, int64(len(result.Differences))})
}

func TestVerifyRaisesNoAlarmOnAVeryBusyPipeline(t *testing.T) {
	verifyBusyPipeline(t, 20_000, 30, 3, true)
}

func TestVerifyKnowsTheValuesOfMoreCaptures(t *testing.T) {
	for capture, format := range map[string]string{
		"postgres-io-json": "auto", "postgres-io-avro": "debezium-avro", "postgres-engine-text": "debezium-json", "mysql-io-json": "debezium-json", "mariadb-io-json": "auto",
	} {
		for _, against := range []string{"mirror", "topic"} {
			t.Run(capture+"/"+against, func(t *testing.T) { wantCapturedValuesVerified(t, capture, format, against) })
		}
	}
}
