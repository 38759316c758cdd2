package config

import (
	"fmt"
	"time"

	"sidereal/internal/job"
	"sidereal/internal/plan"
	"sidereal/starrocks"
)

// readFirstStart comes after the rules, which name the tables.
func readFirstStart(s *section, p *plan.Pipeline, sink *plan.StarRocks) {
	existing, statement := s.get("tables"), s.get("sql")
	first := starrocks.FirstStart{SQL: statement.filled(""), Existing: choose(existing,
		[]starrocks.Existing{starrocks.KeepTable, starrocks.RequireEmpty, starrocks.TruncateTable, starrocks.RecreateTable},
		"keep", "require-empty", "truncate", "recreate")}
	if !first.Acts() {
		return
	}
	var all bool
	if first.Tables, all = p.NamedTargets(); !all {
		s.fail("this needs the names of all targets before any message; give each rule under `tables` a `name`, and end them with {skip: true}")
	} else if first.Existing == starrocks.RecreateTable && sink.NeverCreates {
		existing.fail("a table that is dropped must be created again; remove `missing_tables`")
	} else if p.Start.Subscription != "" {
		const takesOver = "the job goes on from another's subscription, and would not read again the rows that this takes away; remove this, or start elsewhere"
		if first.Clears() {
			existing.fail(takesOver)
		} else if first.SQL != "" {
			statement.fail(takesOver)
		}
	}
	sink.FirstStart = first
}

func readRetries(s *section) (retries job.Retries) {
	if limit := s.get("limit"); limit.filled("") == "0" {
		retries.Limit = new(0)
	} else if !limit.isEmpty() {
		retries.Limit = new(limit.count(0))
	}
	delay := func(v value, none time.Duration) time.Duration { return v.duration(none, time.Millisecond, time.Hour) }
	retries.Step, retries.MaxDelay = optional(s.get("step"), delay), optional(s.get("max_delay"), delay)
	return retries
}

func checkFirstStarts(p *plan.Pipeline, others []*plan.Pipeline) error {
	for _, other := range others {
		if err := p.CheckFirstStartBeside(other); err != nil && other.Name != p.Name {
			return fmt.Errorf("%s: %w", p.File, err)
		}
	}
	return nil
}
