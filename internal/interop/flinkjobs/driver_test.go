//go:build interop

package flinkjobs

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidereal/internal/testbed/engine"
)

func TestDriverGivesKindsAndTypes(t *testing.T) {
	got, err := sharedFlink(t).First(t.Context(), 3, `SELECT COUNT(*) n, TIME '01:00:00.5' clock,
		TIMESTAMP '1969-12-31 23:59:59.999999999' wall, INTERVAL '1-2' YEAR TO MONTH months, INTERVAL '2' SECOND span,
		ARRAY[1, 2] list, COLLECT(x) bag, X'00FF' raw_bytes FROM (VALUES ('é'), ('é'), ('é')) v(x)`)
	must(t, err)
	const want = "[+I -U +U] TIME(0) NOT NULL " +
		"map[bag:[map[key:é value:2]] clock:3600500000 list:[1 2] months:14 n:2 raw_bytes:AP8= span:2000000 wall:-0.001]"
	if text := fmt.Sprint(got.Kinds, " ", got.Columns[1].Declared, " ", got.Rows[2]); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestDriverReportsWhyAJobFailed(t *testing.T) {
	job, err := sharedFlink(t).Submit(t.Context(), `
		CREATE TABLE words (word STRING) WITH ('connector' = 'datagen');
		CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
		INSERT INTO nowhere SELECT CAST('x' || word AS INT) FROM words;`, "")
	must(t, err)
	if err := job.Await(t.Context()); err == nil || !strings.Contains(err.Error(), "NumberFormatException") {
		t.Errorf("got %v, want the cast's failure", err)
	}
}

// A benchmark runs dozens of jobs in one JVM, and what it kept of them would count against Flink.
func TestDriverKeepsNoClusterOfAnEndedJob(t *testing.T) {
	const jobs = 4
	flink := engine.StartFlink(t, "-XX:SoftRefLRUPolicyMSPerMB=0") // Flink's cache of compiled code holds them too, but softly
	defer flink.Close()
	for range jobs {
		job, err := flink.Submit(t.Context(), `
			CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
			INSERT INTO nowhere VALUES (1);`, "")
		must(t, err)
		must(t, job.Await(t.Context()))
	}
	// The session still holds the last job's cluster. The others take a while to shut down.
	clusters := regexp.MustCompile(`(?m)^ *\d+: +(\d+) .*\.MiniCluster$`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		live, err := exec.CommandContext(t.Context(), "jcmd", strconv.Itoa(flink.PID()), "GC.class_histogram").Output()
		must(t, err)
		if count := clusters.FindSubmatch(live); count != nil && string(count[1]) == "1" {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("after %d jobs the clusters in memory are %q", jobs, count)
		}
	}
}

func TestDriverReportsThatItsHeapIsFull(t *testing.T) {
	flink := engine.StartFlink(t, "-Xms128m", "-Xmx128m")
	defer flink.Close()
	if _, err := flink.Run(t.Context(), "SELECT REPEAT('x', 500000000)"); err == nil || !strings.Contains(err.Error(), "OutOfMemoryError") {
		t.Errorf("got %.500v, want the JVM's reason", err)
	}
}
