package chaos

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sidereal/internal/testbed/faultproxy"
)

// eagerUpkeep has every table compacted, and its old files deleted, every few seconds. Pauses and stalls outlast its safe age.
const eagerUpkeep = "upkeep: {file_size: 256KiB, snapshots: 12, history: 2s, safe_age: 2s}"

// What a run must see happen to the lake, or it has not tested it.
const (
	compactedChangelog = "compactions of a changelog"
	compactedMirror    = "compactions of a mirror"
	carriedDeletes     = "compactions that carried over later deletes"
	expiredSnapshot    = "snapshots expired"
	removedReplaced    = "compacted files deleted"
	removedOrphan      = "planted orphans deleted"
	indexOnDisk        = "processes with their key index on disk"
)

var wantedSigns = []string{compactedChangelog, compactedMirror, carriedDeletes, expiredSnapshot, removedReplaced, removedOrphan, indexOnDisk}

// signs counts those. They are seen in the store and in the kernel's tables, and not taken from the logs.
type signs struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (s *signs) add(what string, count int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts[what] += count
}

func (s *signs) reset() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts = map[string]int{}
}

func (s *signs) now() map[string]int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return maps.Clone(s.counts)
}

func (s *signs) missing() []string {
	counts := s.now()
	return slices.DeleteFunc(slices.Clone(wantedSigns), func(what string) bool {
		return counts[what] > 0 || what == indexOnDisk && runtime.GOOS != "linux"
	})
}

// traces is what a table's upkeep has yet to take away.
type traces struct {
	// folder is the table's location, once it is known.
	folder    string
	snapshots []int64
	// doomed has one file of each sort that is to be deleted, by the sign that it will be.
	doomed  map[string]string
	planted int
}

// noteUpkeep compares the files of a snapshot with those of the last that was read.
func (l *lakeTable) noteUpkeep(next snapshot, live map[string]*lakeFile) {
	l.snapshots = append(l.snapshots, next.ID)
	if next.Summary["operation"] != "replace" || next.Parent != l.last.ID {
		return
	}
	var compacted, addsDeletes, dropsDeletes bool
	for location, file := range l.live {
		if gone := live[location] == nil && path.Ext(location) == ".parquet"; gone && file.deletes != nil {
			dropsDeletes = true
		} else if compacted = compacted || gone; gone && l.doomed[removedReplaced] == "" {
			l.doomed[removedReplaced] = location
		}
	}
	for location, file := range live {
		addsDeletes = addsDeletes || file.deletes != nil && l.live[location] == nil
	}
	if compacted {
		l.signs.add(map[sink]string{lake: compactedChangelog, mirror: compactedMirror}[l.sink], 1)
	}
	if compacted && addsDeletes && !dropsDeletes {
		l.signs.add(carriedDeletes, 1)
	}
}

func (l *lakeTable) noteExpiry(m *metadata) {
	before := len(l.snapshots)
	l.snapshots = slices.DeleteFunc(l.snapshots, func(id int64) bool { _, kept := m.find(id); return !kept })
	l.signs.add(expiredSnapshot, before-len(l.snapshots))
}

// noteRemovals also keeps an orphan in the table's folder, such as a killed writer leaves.
func (l *lakeTable) noteRemovals() error {
	for sign, location := range l.doomed {
		if exists, err := l.has(location); err != nil {
			return err
		} else if !exists {
			l.signs.add(sign, 1)
			delete(l.doomed, sign)
		}
	}
	if l.folder == "" || l.doomed[removedOrphan] != "" {
		return nil
	}
	l.planted++
	l.doomed[removedOrphan] = fmt.Sprintf("%s/data/orphan-%d.parquet", l.folder, l.planted)
	return l.put(l.doomed[removedOrphan], []byte("PAR1"))
}

// noteIndexes looks for the index's file, which has no name, among the processes' open ones. Only Linux shows those.
func (r *rig) noteIndexes() {
	for _, p := range r.fleet.all() {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.command.Process.Pid))
		if slices.ContainsFunc(open, func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasPrefix(target, r.indexFolder())
		}) && p.spills.CompareAndSwap(false, true) {
			r.signs.add(indexOnDisk, 1)
		}
	}
}

func (r *rig) indexFolder() string { return filepath.Join(r.folder, "index") }

// compactor runs `sidereal lake compact` on a table beside the daemons, and tells act of each of its writes. It
// returns whether the process was killed. One that fails by itself fails the run, as no fault lies in its way.
func (f fault) compactor(act func(step call, process *os.Process) faultproxy.Verdict) (killed bool) {
	var process atomic.Pointer[os.Process]
	proxy, err := faultproxy.HTTP(f.S3Endpoint, func(request faultproxy.Request) faultproxy.Verdict {
		if step := s3Call(request); step.step != "read" && process.Load() != nil {
			return act(step, process.Load())
		}
		return faultproxy.Forward
	})
	if err != nil {
		f.fail(err)
		return false
	}
	defer proxy.Close()
	var output strings.Builder
	command := exec.CommandContext(f.ctx, f.binary, "lake", "compact", "--config", f.compactConfig, "--s3-endpoint", proxy.URL(), "db."+pick(f, f.lakes...).tableName())
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), f.Env()...), &output, &output
	if err = command.Start(); err == nil {
		process.Store(command.Process)
		err = command.Wait()
	}
	f.note("%s: %v: %s", command.Args[len(command.Args)-1], err, strings.Join(strings.Fields(output.String()), " "))
	if killed = command.ProcessState != nil && command.ProcessState.Sys().(syscall.WaitStatus).Signaled(); err != nil && !killed {
		f.fail(fmt.Errorf("lake compact: %w:\n%s", err, &output))
	}
	return killed
}

// killCompactor lets the write arrive all the same, or not.
func (f fault) killCompactor() bool {
	var steps atomic.Int64
	wanted, verdict := 1+f.random.Int64N(pick[int64](f, 10, 40)), pick(f, faultproxy.Forward, faultproxy.Cut)
	return f.compactor(func(step call, process *os.Process) faultproxy.Verdict {
		if steps.Add(1) != wanted {
			return faultproxy.Forward
		}
		f.note("lake compact is killed %s", step)
		_ = process.Kill()
		return verdict
	})
}

// stallCompactor holds up one write, at times for longer than the safe age, and lets the command finish.
func (f fault) stallCompactor() bool {
	var steps atomic.Int64
	wanted, lasting := 1+f.random.Int64N(8), f.upTo(pick(f, time.Second, 6*time.Second))
	f.compactor(func(call, *os.Process) faultproxy.Verdict {
		if steps.Add(1) == wanted {
			f.sleep(lasting)
		}
		return faultproxy.Forward
	})
	return steps.Load() >= wanted
}
