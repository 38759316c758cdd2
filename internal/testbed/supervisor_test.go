package testbed

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

const (
	testLinger = 200 * time.Millisecond
	// Long enough for a supervisor that wrongly wants to stop the servers to do so.
	settleTime = 2 * time.Second
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idleCommand() *exec.Cmd { return exec.Command("sleep", "600") }

// startIdleServers fills a run folder of the test's own with processes that
// pass for started servers, which spares each test the start of a broker.
func startIdleServers(t *testing.T) runFolder {
	t.Helper()
	t.Setenv("SIDEREAL_RUN", t.TempDir())
	t.Setenv("SIDEREAL_LINGER", testLinger.String())
	run, err := openRunFolder()
	mustSucceed(t, err)
	t.Cleanup(func() { mustSucceed(t, run.stopAll()) })
	mustSucceed(t, run.process(pulsarName).start(idleCommand()))
	mustSucceed(t, run.process(s3Name).start(idleCommand()))
	mustSucceed(t, os.MkdirAll(run.data(""), 0o755))
	mustSucceed(t, os.WriteFile(run.addressFile(), []byte(`{"S3Region":"idle"}`), 0o600))
	return run
}

func acquireIdle(t *testing.T) *Servers {
	t.Helper()
	servers, err := Acquire(t.Context(), nil)
	mustSucceed(t, err)
	if servers.S3Region != "idle" {
		t.Fatal("the running servers were replaced")
	}
	return servers
}

func expectStaysUp(t *testing.T, run runFolder) {
	t.Helper()
	time.Sleep(settleTime)
	if _, up := run.runningServers(); !up {
		t.Fatal("the servers were stopped")
	}
}

func expectStops(t *testing.T, run runFolder) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); run.process(supervisorName).running(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("the supervisor is still running")
		}
	}
	if run.process(pulsarName).running() || run.process(s3Name).running() {
		t.Error("a server outlived the supervisor")
	}
	if _, err := os.Stat(run.data("")); err == nil {
		t.Error("the data was not removed")
	}
}

func TestServersStopAfterTheLastUserIsKilled(t *testing.T) {
	const isOtherUser = "TESTBED_OTHER_USER"
	if os.Getenv(isOtherUser) != "" {
		defer acquireIdle(t).Release()
		fmt.Println("leased")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	run := startIdleServers(t)
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), isOtherUser+"=1")
	_, err := other.StdinPipe()
	mustSucceed(t, err)
	output, err := other.StdoutPipe()
	mustSucceed(t, err)
	mustSucceed(t, other.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "leased\n" {
		t.Fatalf("the other user printed %q", line)
	}

	acquireIdle(t).Release()
	expectStaysUp(t, run)
	mustSucceed(t, other.Process.Kill())
	_ = other.Wait()
	expectStops(t, run)
}

func TestPinnedServersAndTheirCompanionStayUntilDown(t *testing.T) {
	run := startIdleServers(t)
	servers := acquireIdle(t)
	mustSucceed(t, servers.Pin())
	for _, word := range []string{"first", "second"} {
		line, err := servers.StartCompanion(t.Context(), "companion", exec.Command("sh", "-c", "echo "+word+"; exec sleep 600"))
		mustSucceed(t, err)
		if line != "first" {
			t.Errorf("got the line %q, want that of the first companion", line)
		}
	}
	servers.Release()
	expectStaysUp(t, run)

	mustSucceed(t, Down(t.Context(), nil))
	expectStops(t, run)
	if run.process("companion").running() {
		t.Error("the companion is still running")
	}
}

func TestAKilledSupervisorIsReplaced(t *testing.T) {
	run := startIdleServers(t)
	first := acquireIdle(t)
	mustSucceed(t, run.process(supervisorName).kill())
	acquireIdle(t).Release()
	first.Release()
	expectStops(t, run)
}

func TestTheDeathOfOneServerStopsTheRest(t *testing.T) {
	run := startIdleServers(t)
	defer acquireIdle(t).Release()
	mustSucceed(t, run.process(pulsarName).kill())
	expectStops(t, run)
}

func TestDownSparesAProcessThatReusesARecordedID(t *testing.T) {
	t.Setenv("SIDEREAL_RUN", t.TempDir())
	run, err := openRunFolder()
	mustSucceed(t, err)
	bystander := process{folder: t.TempDir(), name: "bystander"}
	cmd := idleCommand()
	mustSucceed(t, bystander.start(cmd))
	defer func() { mustSucceed(t, bystander.kill()) }()
	mustSucceed(t, os.WriteFile(run.process(pulsarName).record(), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600))

	mustSucceed(t, Down(t.Context(), nil))
	time.Sleep(pollInterval)
	if !bystander.running() {
		t.Error("the bystander was killed")
	}
}
