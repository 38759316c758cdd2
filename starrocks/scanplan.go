package starrocks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/secret"
)

const (
	scanPlanFormat = 1
	// maxPlanBytes is enough for some 300,000 tablets.
	maxPlanBytes = 64 << 20
)

// ScanPlan is one snapshot of a table. Its JSON form is a stored format, so that a reading can be resumed.
type ScanPlan struct {
	// Tablets are those that the filter leaves, in the order of their ids.
	Tablets []Tablet
	// Rows is the server's estimate for the whole table, or 0.
	Rows int64
	// Query is the SQL that was planned.
	Query string

	table   string
	columns []scanColumn
	opaque  string
}

// Tablet is a part of a table.
type Tablet struct {
	ID      int64 `json:"id"`
	Version int64 `json:"version"`
	// Replicas are BEs, as the FE names them. The first is the one that the tablet is given to.
	Replicas []string `json:"replicas"`
}

type storedPlan struct {
	Format  int          `json:"format"`
	Table   string       `json:"table"`
	Query   string       `json:"query"`
	Columns []scanColumn `json:"columns"`
	Tablets []Tablet     `json:"tablets"`
	Rows    int64        `json:"rows,omitempty"`
	Opaque  string       `json:"opaque,omitempty"`
}

// MarshalJSON gives the stored form.
func (p ScanPlan) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedPlan{scanPlanFormat, p.table, p.Query, p.columns, p.Tablets, p.Rows, p.opaque})
}

// UnmarshalJSON refuses a newer format.
func (p *ScanPlan) UnmarshalJSON(text []byte) error {
	var stored storedPlan
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	} else if stored.Format != scanPlanFormat {
		return fault.Setupf("the scan's plan has format %d, and this release reads %d", stored.Format, scanPlanFormat)
	}
	*p = ScanPlan{stored.Tablets, stored.Rows, stored.Query, stored.Table, stored.Columns, stored.Opaque}
	return nil
}

// Table describes the records. Its columns are in the table's order, and it has the key if all of that is read.
func (p *ScanPlan) Table() *cdc.Table { return tableOf(p.table, p.columns) }

// Splits cuts each BE's tablets into runs of at most so many. 0 is no limit. The BEs take turns, so that splits
// which are read side by side keep them all busy.
func (p *ScanPlan) Splits(tabletsPerSplit int) (splits [][]Tablet) {
	left := map[string][]Tablet{}
	for _, tablet := range p.Tablets {
		left[tablet.Replicas[0]] = append(left[tablet.Replicas[0]], tablet)
	}
	for len(left) > 0 {
		for _, backend := range slices.Sorted(maps.Keys(left)) {
			tablets := left[backend]
			n := min(cmp.Or(tabletsPerSplit, len(tablets)), len(tablets))
			if splits, left[backend] = append(splits, tablets[:n:n]), tablets[n:]; n == len(tablets) {
				delete(left, backend)
			}
		}
	}
	return splits
}

// spread gives each tablet to its replica with the fewest so far. Those with the least choice go first.
func spread(tablets []Tablet) {
	byChoice := slices.Clone(tablets) // they share their replicas
	slices.SortStableFunc(byChoice, func(a, b Tablet) int { return len(a.Replicas) - len(b.Replicas) })
	loads := map[string]int{}
	for _, tablet := range byChoice {
		slices.SortFunc(tablet.Replicas, func(a, b string) int { return cmp.Or(loads[a]-loads[b], strings.Compare(a, b)) })
		loads[tablet.Replicas[0]]++
	}
}

// Plan pins the table as it is now.
func (s *Scanner) Plan(ctx context.Context) (*ScanPlan, error) {
	all, err := s.columns(ctx)
	if err != nil {
		return nil, err
	}
	plan := &ScanPlan{table: s.config.Table}
	if plan.columns, err = s.choose(all); err != nil {
		return nil, err
	}
	var items []string
	for _, column := range plan.columns {
		items = append(items, quote(column.Name))
	}
	plan.Query = "SELECT " + strings.Join(items, ", ") + " FROM " + s.catalog.sqlName(s.config.Table) + s.where()
	if plan.Tablets, plan.opaque, err = s.askForPlan(ctx, plan.Query); err != nil {
		return nil, err
	}
	spread(plan.Tablets)
	plan.Rows = s.estimateRows(ctx)
	return plan, nil
}

// where ends with a new line, in case that the filter ends in a comment.
func (s *Scanner) where() string {
	if strings.TrimSpace(s.config.Filter) == "" {
		return ""
	}
	return " WHERE (" + s.config.Filter + "\n)"
}

// estimateRows only serves a progress bar, so its failure is none of the scan's.
func (s *Scanner) estimateRows(ctx context.Context) (rows int64) {
	if len(s.config.QueryAddrs) > 0 {
		found, _ := s.catalog.db.query(ctx, "count rows", "SELECT TABLE_ROWS FROM information_schema.tables WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?",
			s.config.Database, s.config.Table)
		for _, row := range found {
			rows, _ = strconv.ParseInt(row["table_rows"], 10, 64)
		}
	}
	return rows
}

type planReply struct {
	Exception, Message string
	Opaque             string `json:"opaqued_query_plan"`
	Partitions         map[int64]struct {
		Routings []string
		Version  int64
	}
}

// nothingToScan is how some servers answer for a table without rows, or a filter that prunes all partitions.
var nothingToScan = regexp.MustCompile(`only one ScanNode but found \[\s*0\s*]`)

func (s *Scanner) askForPlan(ctx context.Context, query string) (tablets []Tablet, opaque string, err error) {
	body, err := json.Marshal(map[string]string{"sql": query})
	if err != nil {
		return nil, "", err
	}
	path := "/api/" + url.PathEscape(s.config.Database) + "/" + url.PathEscape(s.config.Table) + "/_query_plan"
	var reply planReply
	err = s.client.send(ctx, call{method: http.MethodPost, path: path, json: body, maxReplyBytes: maxPlanBytes}, func(url string, response *answer) error {
		reply = planReply{}
		isJSON := json.Unmarshal(response.text, &reply) == nil
		if isJSON && (response.status == http.StatusOK && reply.Partitions != nil || nothingToScan.MatchString(reply.Exception)) {
			return nil
		}
		return s.planRefused(url, response, cmp.Or(reply.Exception, reply.Message))
	})
	if err != nil {
		return nil, "", fmt.Errorf("plan the scan of %s: %w", s.name(), err)
	}
	for _, id := range slices.Sorted(maps.Keys(reply.Partitions)) {
		tablet := reply.Partitions[id]
		if len(tablet.Routings) == 0 {
			return nil, "", fault.Passing(fmt.Errorf("tablet %d of %s has no replica that can be read", id, s.name()))
		}
		tablets = append(tablets, Tablet{ID: id, Version: tablet.Version, Replicas: tablet.Routings})
	}
	return tablets, reply.Opaque, nil
}

// passingPlan holds lower-case fragments of the planner's refusals that are not about the query.
var passingPlan = []string{"no queryable replica", "no backend", "no alive", "not ready", "timeout", "timed out", "leader"}

func (s *Scanner) planRefused(url string, response *answer, reason string) error {
	said := fmt.Sprintf("HTTP %d: %s", response.status, secret.Excerpt(cmp.Or(reason, string(response.text))))
	switch status := response.status; {
	case len(response.text) >= maxPlanBytes:
		return fault.Setupf("the plan has more than %d MiB; read fewer partitions at a time, with `filter`", maxPlanBytes>>20)
	case strings.Contains(reason, "OlapTable"):
		return fault.Setupf("%s; only a native table can be scanned, not a view or an external table", said)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.Setupf("StarRocks refuses the account (%s); correct `user` and `password`, or grant it SELECT", said)
	case reason == "":
		return fault.Passing(fmt.Errorf("%s is not a reply of StarRocks; is `load_url` an FE's http_port? %s", url, said))
	case strings.Contains(reason, "ScanNode"):
		return fault.Setupf("%s; the planner has made several scans of the filter, so write it without OR and subqueries, or use `where`", said)
	case status == http.StatusNotFound:
		return fault.Setupf("%s; correct `database` and `table`", said)
	case status > http.StatusInternalServerError || status == http.StatusInternalServerError &&
		slices.ContainsFunc(passingPlan, func(fragment string) bool { return strings.Contains(withoutNames(reason), fragment) }):
		return fault.Passing(errors.New(said))
	}
	return fault.Setupf("%s; correct the columns' names and the filter, which is in StarRocks' SQL. The FE's log has the cause", said)
}
