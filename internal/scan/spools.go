package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"sidereal/internal/fault"
)

// spools are a job's spools, in the folder <job>.spool, and the list of the tablets that it has begun to hand over,
// in the file <job>.tablets.
//
// A sink may hold rows of which the commit log knows nothing yet, and a tablet that is fetched again comes in
// another order. So one that is on the list is only ever read from its spool. They are safe for concurrent use.
type spools struct {
	folder, id string

	mutex sync.Mutex
	list  *os.File
	begun map[int64]begunTablet
	// rows counts those of the begun tablets, and sealed has the tablets that have a spool.
	rows   int64
	sealed map[int64]bool
}

// begunTablet is a line of the list. Its JSON form is a stored format.
type begunTablet struct {
	Pin     string `json:"pin"`
	Tablet  int64  `json:"tablet"`
	Version int64  `json:"version"`
	Rows    int64  `json:"rows"`
}

// openSpools removes what another pin has left, and what a crash has cut short.
func openSpools(state *State) (*spools, error) {
	s := &spools{folder: state.Stem + ".spool", id: state.ID, begun: map[int64]begunTablet{}, sealed: map[int64]bool{}}
	entries, err := os.ReadDir(s.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errCannotKeep(err)
	}
	for _, entry := range entries {
		if id, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), s.id+"-"), 10, 64); err == nil {
			s.sealed[id] = true
		} else if err := os.Remove(filepath.Join(s.folder, entry.Name())); err != nil {
			return nil, errCannotKeep(err)
		}
	}
	path := state.Stem + ".tablets"
	whole, err := s.readList(path)
	if err != nil {
		return nil, err
	} else if s.list, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return nil, errCannotKeep(err)
	} else if err := errors.Join(s.list.Truncate(whole), os.MkdirAll(s.folder, 0o700), syncFolderOf(path)); err != nil {
		s.close()
		return nil, errCannotKeep(err)
	}
	return s, nil
}

// readList returns how many of the list's bytes count.
func (s *spools) readList(path string) (whole int64, err error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, errCannotKeep(err)
	}
	for line := range bytes.Lines(content) {
		var tablet begunTablet
		if err := json.Unmarshal(line, &tablet); !bytes.HasSuffix(line, []byte("\n")) || err == nil && tablet.Pin != s.id {
			break
		} else if err != nil {
			return 0, startAfresh{fmt.Errorf("%s is damaged, so it is not known which rows the target has (%w); remove it", path, err)}
		}
		s.begun[tablet.Tablet], s.rows, whole = tablet, s.rows+tablet.Rows, whole+int64(len(line))
	}
	return whole, nil
}

func errCannotKeep(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fault.Setupf("there is no room for a tablet's spool: %w; make room, lower `parallelism`, or move the whole `state_dir`, and run the job again", err)
	}
	return fault.Setupf("cannot keep a tablet's spool: %w; set `state_dir` to a folder that can be written", err)
}

func (s *spools) path(tablet int64) string {
	return filepath.Join(s.folder, fmt.Sprint(s.id, "-", tablet))
}

// errLost is for a tablet that has been begun.
func (s *spools) errLost(tablet int64, cause error) error {
	if errors.Is(cause, fs.ErrNotExist) {
		cause = errors.New("it is missing")
	}
	return startAfresh{fmt.Errorf("the target may have a part of tablet %d, and only its spool %s tells which, but %w; put it back", tablet, s.path(tablet), cause)}
}

// open returns a tablet's spool, or nil if it has none and may be fetched.
func (s *spools) open(tablet int64) (*spoolReader, error) {
	spool, err := openSpool(s.path(tablet))
	if _, begun := s.lookUp(tablet); err != nil && begun {
		return nil, s.errLost(tablet, err)
	}
	return spool, nil
}

func (s *spools) seal(tablet, version int64, spool *spoolWriter) error {
	s.mutex.Lock()
	s.sealed[tablet] = true
	s.mutex.Unlock()
	return errCannotKeep(spool.seal(version))
}

func (s *spools) lookUp(tablet int64) (begunTablet, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	begun, is := s.begun[tablet]
	return begun, is
}

// begin comes before a tablet's first row is handed over.
func (s *spools) begin(tablet int64, spool spoolHeader) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if _, is := s.begun[tablet]; is {
		return nil
	}
	begun := begunTablet{s.id, tablet, spool.version, spool.rows}
	if err := errors.Join(json.NewEncoder(s.list).Encode(begun), s.list.Sync()); err != nil {
		return errCannotKeep(err)
	}
	s.begun[tablet], s.rows = begun, s.rows+begun.Rows
	return nil
}

// counts returns how many tablets have been begun, and their rows.
func (s *spools) counts() (tablets int, rows int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.begun), s.rows
}

// remove deletes the spools of the tablets that pass a test.
func (s *spools) remove(isCommitted func(tablet int64) bool) (failures error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for tablet := range s.sealed {
		if !isCommitted(tablet) {
			continue
		} else if err := os.Remove(s.path(tablet)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		} else {
			delete(s.sealed, tablet)
		}
	}
	return failures
}

func (s *spools) close() {
	_ = s.list.Close()      // all of it is synced
	_ = os.Remove(s.folder) // unless it has spools
}
