package sqljob

import "time"

// session is what the SET statements before an INSERT mean.
type session struct {
	// zone is that of 'table.local-time-zone', or nil for UTC.
	zone *time.Location
	// batch is set by 'execution.runtime-mode'.
	batch bool
}
