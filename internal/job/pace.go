package job

import (
	"sync/atomic"
	"time"

	"sidereal/cdc"
)

// Flush says when a batch is cut: at whichever limit it reaches first.
type Flush struct {
	// Interval runs from the batch's first message.
	Interval    time.Duration
	Rows, Bytes int
	// Tables cuts no batch. It is how many of a batch's tables are committed together.
	Tables int
}

const (
	// maxDoublings lets batches grow to 32 times their configured limits.
	maxDoublings = 5
	// calmCommits is the number of commits without complaint after which the limits are halved again.
	calmCommits = 20
)

// pacer makes a lane's batches larger and rarer while the sink says that it is overloaded.
type pacer struct {
	doublings atomic.Int32
	calm      atomic.Int32
}

func (p *pacer) slowDown() {
	p.calm.Store(0)
	p.doublings.Store(min(p.doublings.Load()+1, maxDoublings))
}

func (p *pacer) slowed() bool { return p.doublings.Load() > 0 }

func (p *pacer) committed() {
	if p.calm.Add(1) >= calmCommits {
		p.calm.Store(0)
		p.doublings.Store(max(p.doublings.Load()-1, 0))
	}
}

// limits returns the limits for the next batch, which never takes more than maxBytes.
func (p *pacer) limits(configured Flush, maxBytes int) Flush {
	n := p.doublings.Load()
	return Flush{
		Interval: configured.Interval << n, Rows: configured.Rows << n,
		Bytes: min(configured.Bytes<<n, maxBytes), Tables: configured.Tables,
	}
}

func (f *Flush) reachedBy(size cdc.Size) bool {
	return size.Rows >= f.Rows || size.Bytes >= f.Bytes
}
