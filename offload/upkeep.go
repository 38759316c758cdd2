package offload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

const (
	// upkeepProperty tells `sidereal lake compact` a table's policy, and a job which idle tables are its own.
	upkeepProperty = "sidereal.upkeep"
	ageColumn      = cdc.MetadataPrefix + "publish_time"
)

// Upkeep says how a sink looks after its tables.
type Upkeep struct {
	lakehouse.UpkeepPolicy
	// Job and Shard say whose tables these are.
	Job   string
	Shard cdc.Shard
	// FinishUntil is set for a run that ends by itself. Close then does the upkeep that is due, until this is done.
	FinishUntil context.Context
}

// storedUpkeep is the value of upkeepProperty. It leaves out retention, which must not outlive the config that asks for it.
type storedUpkeep struct {
	Format int    `json:"format"`
	Job    string `json:"job"`
	// Database and Table are the name under which the job writes. A copy, or a version that is registered again, keeps them.
	Database  string `json:"database"`
	Table     string `json:"table"`
	FileBytes int    `json:"file_bytes"`
	Snapshots int    `json:"snapshots"`
	HistoryMs int64  `json:"history_ms"`
	SafeAgeMs int64  `json:"safe_age_ms"`
}

func (u Upkeep) properties(database, name string) (map[string]string, error) {
	text, err := json.Marshal(storedUpkeep{format, u.Job, database, name, u.FileBytes, u.Snapshots, u.History.Milliseconds(), u.SafeAge.Milliseconds()})
	return map[string]string{upkeepProperty: string(text)}, err
}

// readUpkeep returns the zero value for a table that no job has looked after.
func readUpkeep(table *lakehouse.Table) (stored storedUpkeep, err error) {
	if text := table.Property(upkeepProperty); text != "" && (json.Unmarshal([]byte(text), &stored) != nil || stored.Format != format) {
		return stored, fault.Setupf("its property %s is damaged, or not of format %d; upgrade sidereal, or let the table's job set it again", upkeepProperty, format)
	}
	return stored, nil
}

func (s storedUpkeep) names(database, name string) bool {
	return s.Database == database && s.Table == name
}

// checkOriginal refuses a second name for the files of the table that a job writes. Upkeep under that name would delete them.
func checkOriginal(ctx context.Context, warehouse *lakehouse.Warehouse, table *lakehouse.Table, stored storedUpkeep) error {
	original, err := warehouse.Load(ctx, stored.Database, stored.Table)
	if errors.Is(err, lakehouse.ErrNoTable) { // it was renamed
		return nil
	} else if err == nil && original.SharesFolder(table) {
		return fault.Setupf("it shares its files with %s.%s, which upkeep would damage; drop one of the two from the catalog, without purging it", stored.Database, stored.Table)
	}
	return err
}

// ErrNotOurs says that sidereal did not write a table.
var ErrNotOurs = errors.New("it is not a changelog or a mirror that sidereal wrote")

// planUpkeep says what a table's role asks of upkeep.
func planUpkeep(table *lakehouse.Table, policy lakehouse.UpkeepPolicy) (lakehouse.Upkeep, error) {
	for _, r := range []*role{changelogRole, mirrorRole} {
		if table.Property(r.formatProperty()) != "" {
			_, err := readContents(table, r)
			return lakehouse.Upkeep{UpkeepPolicy: policy, Ordered: r == changelogRole, AgeColumn: ageColumn}, err
		}
	}
	return lakehouse.Upkeep{}, fault.Setup(ErrNotOurs)
}

// Compact does all of a table's upkeep now. What the policy leaves at 0 is as the table's job has it, or else the
// default. The report stands also after an error.
func Compact(ctx context.Context, warehouse *lakehouse.Warehouse, database, name string, policy lakehouse.UpkeepPolicy, dryRun bool) (report lakehouse.UpkeepReport, err error) {
	table, err := warehouse.Load(ctx, database, name)
	if err != nil {
		return report, err
	}
	stored, err := readUpkeep(table)
	if err == nil && stored.Table != "" && !stored.names(database, name) {
		err = checkOriginal(ctx, warehouse, table, stored)
	}
	if err != nil {
		return report, fmt.Errorf("%s: %w", label(database, name), err)
	}
	defaults := lakehouse.DefaultUpkeep
	policy.FileBytes = cmp.Or(policy.FileBytes, stored.FileBytes, defaults.FileBytes)
	policy.Snapshots = cmp.Or(policy.Snapshots, stored.Snapshots, defaults.Snapshots)
	policy.History = cmp.Or(policy.History, time.Duration(stored.HistoryMs)*time.Millisecond, defaults.History)
	policy.SafeAge = cmp.Or(policy.SafeAge, time.Duration(stored.SafeAgeMs)*time.Millisecond, defaults.SafeAge)
	plan, err := planUpkeep(table, policy)
	if err != nil {
		return report, fmt.Errorf("%s: %w", label(database, name), err)
	}
	plan.Thorough, plan.Sweep, plan.DryRun = true, true, dryRun
	return table.Keep(ctx, plan)
}

// keep does the upkeep of one table that pays now.
func (s *sink) keep(ctx context.Context, v visit) (report lakehouse.UpkeepReport, err error) {
	table, err := s.warehouse.Load(ctx, s.database, v.name)
	if err != nil {
		return report, err
	}
	plan, err := planUpkeep(table, s.config.Upkeep.UpkeepPolicy)
	if err != nil {
		return report, fmt.Errorf("%s: %w", label(s.database, v.name), err)
	}
	if plan.Properties, err = s.config.Upkeep.properties(s.database, v.name); err != nil {
		return report, err
	}
	if plan.Sweep = v.sweep; v.writer != nil {
		plan.Update = v.writer.lend
	}
	return table.Keep(ctx, plan)
}

// lend runs a step of upkeep in the table's turn, and keeps the version that it leads to.
func (t *target) lend(ctx context.Context, do func(*lakehouse.Table) (*lakehouse.Table, error)) error {
	return t.update(ctx, nil, func(now *state, _ bool) (_ *state, err error) {
		next := *now
		next.table, err = do(now.table)
		return &next, err
	})
}
