package standin

import "slices"

// ScanAddrs returns the host and port at which each BE serves scans.
func (s *Server) ScanAddrs() (addresses []string) {
	for _, be := range s.scanBEs {
		addresses = append(addresses, be.service.address())
	}
	return addresses
}

// AdvertisedScanAddrs returns the host and port by which plans name each BE.
func (s *Server) AdvertisedScanAddrs() (addresses []string) {
	for _, be := range s.scanBEs {
		addresses = append(addresses, be.advertised.address())
	}
	return addresses
}

// ScanAddrMapping maps AdvertisedScanAddrs to ScanAddrs.
func (s *Server) ScanAddrMapping() map[string]string {
	mapping := map[string]string{}
	for _, be := range s.scanBEs {
		mapping[be.advertised.address()] = be.service.address()
	}
	return mapping
}

// StopScanBE closes the Thrift port of the i-th BE, and loses its contexts. Plans go on naming it, as they do until
// a real FE misses its heartbeats. Loads are not affected.
func (s *Server) StopScanBE(i int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scanBEs[i].service.stop()
	s.scanBEs[i].scanners = map[string]*scanner{}
}

// StartScanBE starts the i-th BE again on its port.
func (s *Server) StartScanBE(i int) error { return s.scanBEs[i].service.start() }

// DropOldVersions leaves every tablet only its latest version, as compaction does in time. Open scanners read on.
func (s *Server) DropOldVersions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, plan := range s.plans {
		if plan.version < plan.table.version() {
			plan.snapshot = nil
		}
	}
}

// ExpireScanners collects every context as if it had been idle for too long, and counts them.
func (s *Server) ExpireScanners() int {
	return locked(s, func() int { return s.collectScanners(func(*scanner) bool { return true }) })
}

// OpenScanners counts the contexts of all BEs, with those of openings that failed.
func (s *Server) OpenScanners() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, be := range s.scanBEs {
		count += len(be.scanners)
	}
	return count
}

// Scan describes a scanner, as it was asked for and as far as it got.
type Scan struct {
	BE              int
	Database, Table string
	Tablets         []int64
	// QueryTimeout is in seconds.
	BatchSize, QueryTimeout, KeepAliveMinutes int
	MemLimit                                  int64
	Properties                                map[string]string
	// Rows counts those sent. Finished tells whether the end was sent, and Closed whether the client closed the scanner.
	Rows             int64
	Finished, Closed bool
}

// Scans describes every scanner whose opening succeeded, oldest first.
func (s *Server) Scans() (scans []Scan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, scan := range s.scans {
		scans = append(scans, *scan)
	}
	return scans
}

// PlannedSQL returns the query of every plan that was made, oldest first.
func (s *Server) PlannedSQL() []string {
	return locked(s, func() []string { return slices.Clone(s.plannedSQL) })
}
