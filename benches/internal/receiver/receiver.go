// Package receiver takes Stream Loads at little cost. The StarRocks stand-in speaks the protocol and only counts rows;
// the bodies are kept as they came, and read once the clock has stopped.
package receiver

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"sidereal/internal/testbed/standin"
)

// Receiver is a running stand-in, and what was committed to it. The caller must Close it.
type Receiver struct {
	*standin.Server

	mutex sync.Mutex
	// open holds the loads that are not committed, by label.
	open      map[string]*Load
	committed []*Load
}

// Load is a transaction with all of its bodies.
type Load struct {
	Table       string
	CommittedAt time.Time
	header      http.Header
	chunks      [][]byte
}

// Write keeps a part of a body.
func (l *Load) Write(chunk []byte) (int, error) {
	l.chunks = append(l.chunks, bytes.Clone(chunk))
	return len(chunk), nil
}

// Start starts a receiver with no databases.
func Start() (r *Receiver, err error) {
	r = &Receiver{open: map[string]*Load{}}
	if r.Server, err = standin.Start(standin.Options{FEs: 1, DiscardRows: true, CopyBodies: r.loadOf}); err != nil {
		return nil, err
	}
	r.OnCommit(r.commit)
	return r, nil
}

func (r *Receiver) loadOf(label string, header http.Header) io.Writer {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// This replaces a load of the label that was rolled back.
	r.open[label] = &Load{header: header}
	return r.open[label]
}

func (r *Receiver) commit(c standin.Commit) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	load := r.open[c.Label]
	delete(r.open, c.Label)
	load.Table, load.CommittedAt = c.Table, time.Now()
	r.committed = append(r.committed, load)
}

// Committed returns the loads so far, in the order of their commits.
func (r *Receiver) Committed() []*Load {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.committed)
}

// HasOpenLoads reports whether some load has been sent and not committed.
func (r *Receiver) HasOpenLoads() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.open) > 0
}
