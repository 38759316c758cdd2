package starrocks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"sidereal/internal/fault"
	"sidereal/internal/secret"
	"sidereal/starrocks/internal/scanvalue"
	"sidereal/starrocks/internal/scanwire"
)

// ErrSnapshotGone says that a tablet can no longer be read as it was when it was planned.
var ErrSnapshotGone = errors.New("StarRocks no longer has the snapshot")

// ErrUnreadable matches an error about a column or a value, which only a plan with other columns, types or rows avoids.
var ErrUnreadable = errors.New("the plan cannot be read")

type unreadable struct{ error }

func (e unreadable) Unwrap() error      { return e.error }
func (unreadable) Is(target error) bool { return target == ErrUnreadable }

func unreadablef(format string, args ...any) error { return unreadable{fault.Setupf(format, args...)} }

const (
	openTimeout = time.Minute
	// shunTime is how long a BE that has not answered is tried last, lest each of its tablets wait for a timeout.
	shunTime = 5 * time.Minute
)

var errNoTablet = errors.New("its partition or its table has been dropped, truncated or rebuilt")

// Read hands over a tablet's rows in records of the plan's table, which stay valid. It tries each replica once.
// The order of the rows differs from one try to the next, so begin is called before each, and must discard what
// earlier ones have given. An error of begin or take is returned as it is.
func (s *Scanner) Read(ctx context.Context, plan *ScanPlan, tablet Tablet, begin func() error, take func(arrow.RecordBatch) error) error {
	if slices.ContainsFunc(plan.columns, func(c scanColumn) bool { return c.Stored == bitmapType }) {
		return s.readBySQL(ctx, plan, tablet, begin, take)
	}
	failures := map[string]error{}
	tryAll := func(replicas []string) (settled bool, err error) {
		for _, replica := range s.silentLast(replicas) {
			if failures[replica] != nil {
				continue
			}
			failure, err := s.readReplica(ctx, plan, tablet, replica, begin, take)
			if failure == nil {
				return true, err
			}
			failures[replica] = failure
			if _, answered := errors.AsType[*scanwire.Refusal](failure); !answered {
				s.silentAt.Store(replica, time.Now())
			}
			s.config.Logger.Warn("a BE has failed to give a tablet", "table", s.config.Table, "tablet", tablet.ID, "error", failure)
		}
		return false, nil
	}
	if settled, err := tryAll(tablet.Replicas); settled {
		return err
	}
	// The tablet may have moved, and a new replica has its recent versions too.
	now, exists, err := s.locate(ctx, plan, tablet.ID)
	if err == nil && !exists {
		return s.errGone(tablet, errNoTablet)
	} else if err != nil {
		return fmt.Errorf("%w, after %w", err, failures[tablet.Replicas[0]])
	} else if settled, err := tryAll(now.Replicas); settled {
		return err
	}
	for _, replica := range now.Replicas {
		if failure := failures[replica]; !lacksVersion(failure) {
			return fault.Passing(fmt.Errorf("read tablet %d of %s: %w", tablet.ID, s.name(), failure))
		}
	}
	return s.errGone(tablet, failures[now.Replicas[0]])
}

func (s *Scanner) silentLast(replicas []string) []string {
	var others, silent []string
	for _, replica := range replicas {
		if at, has := s.silentAt.Load(replica); has && time.Since(at.(time.Time)) < shunTime {
			silent = append(silent, replica)
		} else {
			others = append(others, replica)
		}
	}
	return append(others, silent...)
}

// locate returns a tablet as a new plan has it.
func (s *Scanner) locate(ctx context.Context, plan *ScanPlan, id int64) (now Tablet, exists bool, err error) {
	tablets, _, err := s.askForPlan(ctx, plan.Query)
	if i := slices.IndexFunc(tablets, func(t Tablet) bool { return t.ID == id }); i >= 0 {
		return tablets[i], true, nil
	}
	return Tablet{}, false, err
}

func (s *Scanner) errGone(tablet Tablet, cause error) error {
	return fault.Setupf("%w: version %d of tablet %d of %s: %w", ErrSnapshotGone, tablet.Version, tablet.ID, s.name(), cause)
}

// versionGone matches how BEs say it under other codes: for most tables, for one with a primary key, and in shared-data.
var versionGone = regexp.MustCompile(`(?i)already been compacted|get_applied_rowsets\W*version|rowset version \d+ not found|\.meta\b.*(not exist|not found)`)

func lacksVersion(failure error) bool {
	refusal, isRefusal := errors.AsType[*scanwire.Refusal](failure)
	return isRefusal && (refusal.Code == scanwire.VersionAlreadyMerged || versionGone.MatchString(refusal.Error()))
}

// readReplica returns a failure where another replica may do better, and otherwise the result.
func (s *Scanner) readReplica(ctx context.Context, plan *ScanPlan, tablet Tablet, replica string,
	begin func() error, take func(arrow.RecordBatch) error,
) (failure, result error) {
	if err := begin(); err != nil {
		return nil, err
	}
	c, table := &s.config, plan.Table()
	address := cmp.Or(c.BackendAddrs[replica], replica)
	err := scanwire.Read(ctx, address, &scanwire.Request{
		Database: c.Database, Table: c.Table, User: c.User, Password: c.Password, Plan: plan.opaque, Tablet: tablet.ID,
		BatchRows: c.BatchRows, MemLimit: c.MemLimit, Properties: c.Properties,
		ConnectTimeout: c.ConnectTimeout, OpenTimeout: max(openTimeout, c.ConnectTimeout), QueryTimeout: c.QueryTimeout, KeepAlive: c.KeepAlive,
	}, func(stream []byte) (rows int64, err error) {
		records, err := scanvalue.Records(stream, table)
		if errors.Is(err, scanvalue.ErrDamaged) {
			return 0, err
		} else if err != nil {
			result = unreadablef("%s, %w", s.name(), err)
		}
		for _, record := range records {
			if rows += record.NumRows(); result == nil && record.NumRows() > 0 {
				result = take(record)
			}
		}
		return rows, result
	})
	if err == nil || result != nil {
		return nil, result
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return s.explain(address, err)
}

// explain adds the way out to a BE's error, and returns it as final if every replica would give it.
func (s *Scanner) explain(address string, err error) (failure, final error) {
	refusal, isRefusal := errors.AsType[*scanwire.Refusal](err)
	if isRefusal { // it may quote a row, if the filter has failed on one
		err = secret.Cause(err, fmt.Sprintf("status %d: %s", refusal.Code, secret.Redacted))
	}
	says := func(fragment string) bool {
		return isRefusal && strings.Contains(strings.ToLower(refusal.Error()), fragment)
	}
	err = fmt.Errorf("BE %s: %w", address, err)
	dial, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case says("unknown logical type") || says("unknown primitive type"):
		return nil, unreadablef("read %s: %w; it cannot send one of the columns. Leave that out, or for a BITMAP set `query_url`", s.name(), err)
	case says("map key"):
		return nil, unreadablef("read %s: %w: %w", s.name(), err, scanvalue.ErrNullKey)
	case errors.Is(err, scanwire.ErrBatchTooLarge):
		return nil, fault.Setupf("read %s: %w; lower `batch_rows`", s.name(), err)
	case isRefusal && refusal.Code == scanwire.InvalidArgument:
		return nil, fault.Setupf("read %s: %w", s.name(), err)
	case isRefusal && refusal.Code == scanwire.MemLimitExceeded:
		return fmt.Errorf("%w; if that lasts, raise `mem_limit`", err), nil
	case isNetwork && dial.Op == "dial":
		return fmt.Errorf("%w; if its be_port is reached at another address, say so under `backends`, or by --backends", err), nil
	}
	return err, nil
}
