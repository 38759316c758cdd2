package scan

import (
	"time"

	"sidereal/cdc"
	"sidereal/starrocks"
)

// ScanConfig says what to ask a StarRocks cluster for.
type ScanConfig struct {
	starrocks.Config
	Table, Filter                           string
	BatchRows                               int
	MemLimit                                int64
	ConnectTimeout, QueryTimeout, KeepAlive time.Duration
	Properties, BackendAddrs                map[string]string
}

// StarRocksConfig names a StarRocks table, and says how to read it.
type StarRocksConfig struct {
	ScanConfig
	// TabletsPerSplit is 0 for no limit. Parallelism is how many splits are fetched at once.
	TabletsPerSplit, Parallelism int
	// MixesSnapshots takes a tablet as it is now, once its pinned version is gone.
	MixesSnapshots bool
}

// Source returns the name under which the rules know the table.
func (c *StarRocksConfig) Source() cdc.SourceTable {
	return cdc.SourceTable{Database: c.Database, Name: c.Table}
}
