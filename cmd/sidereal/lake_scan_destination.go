package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"sidereal/internal/fault"
)

// destination is where a scan's output goes. A regular file is written as a draft, which takes its name when it is complete.
type destination struct {
	out io.Writer
	// name is the user's, for errors.
	name string
	// file is nil for standard output, and final is empty unless file is a draft.
	file  *os.File
	final string
	// failure is the first error of out, which the encoders on the way up do not all keep whole.
	failure error
	// brokenPipes, while it is registered, turns the signal that would end the process into an error.
	brokenPipes chan os.Signal
}

// openDestination takes a path, or "" or "-" for standard output. The caller defers abandon.
func openDestination(stdout io.Writer, path string) (*destination, error) {
	d := &destination{out: stdout, name: "the output", brokenPipes: make(chan os.Signal, 1)}
	if path != "" && path != "-" && !leadsTo(path, stdout) {
		if err := d.openFile(path); err != nil {
			d.abandon()
			return nil, fault.Setupf("--file %s cannot be written: %w", path, withoutPath(err))
		}
		d.out, d.name = d.file, path
	}
	signal.Notify(d.brokenPipes, syscall.SIGPIPE)
	return d, nil
}

// leadsTo reports whether a path, such as /dev/stdout, names an open file. To replace that would lose what it holds.
func leadsTo(path string, out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func (d *destination) openFile(path string) (err error) {
	old, err := os.Stat(path)
	switch {
	case err == nil && !old.Mode().IsRegular():
		// A device or a pipe must not be replaced.
		d.file, err = os.OpenFile(path, os.O_WRONLY, 0)
		return err
	case err == nil:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	folder, _ := filepath.Split(path)
	if d.file, err = os.OpenFile(folder+".sidereal-draft-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return err
	}
	if d.final = path; old != nil {
		return d.file.Chmod(old.Mode().Perm())
	}
	return nil
}

func (d *destination) Write(p []byte) (int, error) {
	n, err := d.out.Write(p)
	if d.failure == nil {
		d.failure = err
	}
	return n, err
}

// finish takes the outcome of the writing, and returns that of the command. A reader that has had enough is no error.
func (d *destination) finish(err error) error {
	if err == nil && d.final != "" {
		if d.failure = errors.Join(d.file.Sync(), d.file.Close()); d.failure == nil {
			d.failure = os.Rename(d.file.Name(), d.final)
		}
	}
	switch {
	case errors.Is(d.failure, syscall.EPIPE):
		return nil
	case d.failure != nil:
		return fmt.Errorf("writing %s: %w", d.name, withoutPath(d.failure))
	}
	return err
}

// abandon removes a draft that has not been finished.
func (d *destination) abandon() {
	signal.Stop(d.brokenPipes)
	if d.file != nil {
		_ = d.file.Close()
	}
	if d.final != "" {
		_ = os.Remove(d.file.Name())
	}
}

// withoutPath keeps a draft's name out of an error.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
