package standin

import (
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/tablets"
	"sidereal/internal/testbed/standin/internal/wire"
)

// scanner is a BE's scan context. It outlives the connection that opened it, and holds on to its version.
type scanner struct {
	// scan's Rows, Finished and Closed, and lastUsed, are guarded by the server's lock.
	scan     *Scan
	lastUsed time.Time
	deadline time.Time
	snapshot *tablets.Snapshot
	columns  []int
	// names are those of the Arrow fields.
	names []string

	// reading guards the fields below it, and is taken before the server's lock.
	reading sync.Mutex
	cursor  *tablets.Cursor
	offset  int64
	// failure answers every get_next from now on.
	failure error
}

func (c *scanner) idle(now time.Time) bool {
	return now.Sub(c.lastUsed) > time.Duration(c.scan.KeepAliveMinutes)*time.Minute
}

// open returns a context to close even if it fails.
func (c scanConn) open(scan *Scan, opaque string, scripted error) (wire.Struct, error) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	scan.BE = c.be
	now, id := time.Now(), uuid.NewString()
	opened := &scanner{scan: scan, lastUsed: now, deadline: now.Add(time.Duration(scan.QueryTimeout) * time.Second)}
	c.scanners[id] = opened
	plan, err := s.plans[opaque], scripted
	if err == nil {
		err = opened.start(s, plan)
	}
	if err != nil {
		opened.failure = status.Internal.Errorf("fragment_instance_id does not exists")
		return wire.Struct{2: id}, err
	}
	s.scans = append(s.scans, scan)
	var selected []any
	for _, position := range plan.columns {
		column := plan.schema.Columns[position]
		selected = append(selected, wire.Struct{1: column.Name, 2: primitiveType(column.Type)})
	}
	return wire.Struct{2: id, 3: selected}, nil
}

// start returns what fails the opening, and keeps what only a get_next reveals.
func (c *scanner) start(s *Server, plan *scanPlan) error {
	switch {
	case c.scan.BatchSize <= 0 || c.scan.QueryTimeout <= 0 || c.scan.MemLimit == 0:
		return status.InvalidArgument.Errorf("the stand-in wants batch_size, query_timeout and mem_limit, which a BE uses unchecked")
	case plan == nil:
		return status.InvalidArgument.Errorf("query_plan_info: deserialize error, should not be modified after returned StarRocks FE processed")
	case slices.Contains(plan.columns, computedColumn):
		return status.InvalidArgument.Errorf("output expr is not slot ref")
	}
	var buckets []int
	for _, tablet := range c.scan.Tablets {
		bucket, _ := plan.layout.bucket(tablet)
		if !slices.Contains(plan.buckets, bucket) {
			return status.NotFound.Errorf("tablet_id: %d not found", tablet)
		}
		buckets = append(buckets, bucket)
	}
	for i, tablet := range c.scan.Tablets {
		_, current, _ := s.findTable(plan.db.name, plan.table.Schema.Name)
		switch {
		case current == nil || current.layout != plan.layout || !slices.Contains(plan.layout.replicas[buckets[i]], c.scan.BE):
			c.failure = status.Internal.Errorf("failed to get tablet. tablet_id=%d, with schema_hash=%d, reason=tablet does not exist", tablet, schemaHash)
			return nil
		case plan.snapshot == nil && plan.schema.Model == storage.Primary:
			return status.NotFound.Errorf("get_applied_rowsets(version %d) failed tablet:%d #version:1", plan.version, tablet)
		case plan.snapshot == nil:
			c.failure = versionCompacted(c.scan.BE, tablet, plan.version)
			return nil
		}
	}
	if plan.snapshot == nil {
		c.failure = status.NotModelled("a scanner of no tablets on a version that is gone")
		return nil
	}
	serial := len(s.scans)
	c.snapshot, c.columns, c.cursor = plan.snapshot, plan.columns, plan.snapshot.Scan(buckets, plan.filter, uint64(serial))
	// Every other scanner gives no field a name, and the rest give each that of the next.
	c.names = make([]string, len(plan.columns))
	for i := range len(c.names) * (serial % 2) {
		c.names[i] = plan.schema.Columns[plan.columns[(i+1)%len(c.names)]].Name
	}
	return nil
}

// versionCompacted has the status of its own on even BEs. On odd ones it is wrapped in another, as some releases do.
func versionCompacted(be int, tablet, version int64) error {
	err := status.VersionMerged.Errorf("version already been compacted. tablet_id: %d, version: %d", tablet, version)
	if be%2 == 0 {
		return err
	}
	return status.Internal.Errorf("Fail to scan tablet. error: fail to init reader. tablet=%d.%d res=Unknown code(45): : %s", tablet, schemaHash, err)
}

func (c scanConn) next(id string, offset int64, scripted error) (wire.Struct, error) {
	s := c.server
	open := locked(s, func() *scanner { return c.scanners[id] })
	switch {
	case scripted != nil:
		return wire.Struct{}, scripted
	case open == nil:
		return wire.Struct{}, status.NotFound.Errorf("context_id: %s not found", id)
	}
	open.reading.Lock()
	defer open.reading.Unlock()
	if offset != open.offset {
		return wire.Struct{}, status.NotFound.Errorf("context_id=%s, send_offset=%d, context_offset=%d", id, offset, open.offset)
	}
	stream, err := open.read()
	s.mu.Lock()
	defer s.mu.Unlock()
	open.lastUsed, open.scan.Rows, open.scan.Finished = time.Now(), open.offset, err == nil && stream == nil
	switch {
	case err != nil:
		return wire.Struct{}, err
	case stream == nil:
		return wire.Struct{2: true}, nil
	}
	return wire.Struct{2: false, 3: stream}, nil
}

// read returns the next batch, or nil at the end. A batch ends with its tablet, so a short one need not be the last.
func (c *scanner) read() ([]byte, error) {
	if c.failure == nil && time.Now().After(c.deadline) {
		c.failure = status.Timeout.Errorf("Query exceeded time limit of %d seconds", c.scan.QueryTimeout)
	}
	if c.failure != nil {
		return nil, c.failure
	}
	rows := c.cursor.Next(c.scan.BatchSize)
	if len(rows) == 0 {
		return nil, nil
	}
	var stream []byte
	if stream, c.failure = c.snapshot.Encode(rows, c.columns, c.names); c.failure == nil {
		c.offset += int64(len(rows))
	}
	return stream, c.failure
}

// close takes an unknown context for closed.
func (c scanConn) close(id string, scripted error) error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if open := c.scanners[id]; open != nil && scripted == nil {
		open.scan.Closed = true
		delete(c.scanners, id)
	}
	return scripted
}

// collectScanners forgets the contexts that are due, and counts them. The caller holds the lock.
func (s *Server) collectScanners(due func(*scanner) bool) (count int) {
	for _, be := range s.scanBEs {
		for id, open := range be.scanners {
			if due(open) {
				delete(be.scanners, id)
				count++
			}
		}
	}
	return count
}
