package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"sidereal/internal/testbed/standin"
)

// terminal returns one of 120 columns, and all that it has been sent.
func (r *rig) terminal() (*os.File, *output) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	r.must(err)
	r.Cleanup(func() { _ = master.Close() })
	r.must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	r.must(unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	r.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	r.Cleanup(func() { _ = terminal.Close() })
	screen := &output{}
	go func() { _, _ = io.Copy(screen, master) }()
	return terminal, screen
}

func TestAResumedCopyShowsHowFarItIs(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.stopMidway("")
	tablets, err := r.starrocks.Tablets("db", "src")
	r.must(err)
	seen := make(chan struct{})
	var failed atomic.Bool
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.Op == standin.OpGetNext && call.Tablets[0] == tablets[2].ID {
			select {
			case <-seen:
			case <-t.Context().Done():
			}
			return standin.Action{Drop: !failed.Swap(true)} // for a line in the log
		}
		return standin.Action{}
	})
	terminal, screen := r.terminal()
	run := exec.CommandContext(t.Context(), r.binary, "run", r.config)
	run.Env, run.Stderr = append(os.Environ(), "TERM=xterm"), terminal
	r.must(run.Start())
	done := tablets[0].Rows + tablets[1].Rows
	bar := regexp.MustCompile(fmt.Sprintf(` %d%% \[=+ +\] %d of 300 rows, \d+ rows/s, \w+ left`, done/3, done))
	r.eventually("the bar shows two tablets", func() bool { return bar.Match(screen.bytes()) })
	close(seen)
	r.must(run.Wait())
	r.eventually("the log has ended", func() bool { return strings.Contains(string(screen.bytes()), "msg=stopped") })
	for line := range strings.Lines(string(screen.bytes())) {
		pieces := strings.Split(line, "\r\x1b[K")
		if left := pieces[len(pieces)-1]; !strings.HasPrefix(left, "time=") || strings.Contains(left, "rows/s") {
			t.Errorf("the terminal is left with the line %q", left)
		}
	}
}

func TestAFullDiskStopsACopyUntilThereIsRoom(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.fillSource(keyedByID, 1, 3000)
	r.configureCopy("batch_rows: 20", "", "")
	// A limit on the size of files stands in for the disk.
	said, err := exec.Command("sh", "-c", `ulimit -f 32; exec "$0" run "$1"`, r.binary, r.config).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "there is no room for a tablet's spool") {
		t.Errorf("got %v:\n%s", err, said)
	}
	r.wantCleanEnd()
	r.daemon().want(0)
	r.equal("the copy", r.table("src"), r.table("dst"))
}
