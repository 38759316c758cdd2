package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/testbed/standin/internal/expr"
	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/tablets"
)

// scanPlan is what an opaque plan stands for.
type scanPlan struct {
	db     *database
	table  *table
	layout *layout
	schema *storage.Schema
	// snapshot is nil once its version has been dropped.
	snapshot *tablets.Snapshot
	version  int64
	// columns holds the positions of the select list, and computedColumn for what is no plain column.
	columns []int
	filter  *expr.Filter
	// buckets are those left after pruning.
	buckets []int
}

const computedColumn = -1

// schemaHash is of no use to a client.
const schemaHash = 1465588534

func httpRefusal(code int, format string, args ...any) error {
	return &status.Error{Code: status.Analysis, Message: fmt.Sprintf(format, args...), Number: code}
}

// handleQueryPlan is answered by any FE.
func (s *Server) handleQueryPlan(w http.ResponseWriter, r *http.Request) {
	sql, err := requestedSQL(r.Body)
	call := Call{Op: OpPlan, Database: r.PathValue("db"), Table: r.PathValue("table"), SQL: sql, Header: r.Header}
	s.answerWithCode(w, call, func(scripted error) (reply, int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var plan *scanPlan
		if err = cmp.Or(scripted, err); err == nil {
			plan, err = s.plan(call)
		}
		if err != nil {
			code := cmp.Or(status.Of(err).Number, http.StatusInternalServerError)
			return reply{"status": code, "exception": err.Error()}, code
		}
		opaque := base64.StdEncoding.EncodeToString([]byte(rand.Text() + sql))
		s.plans[opaque], s.plannedSQL = plan, append(s.plannedSQL, sql)
		return reply{"status": http.StatusOK, "opaqued_query_plan": opaque, "partitions": s.routings(plan)}, http.StatusOK
	})
}

func requestedSQL(body io.Reader) (string, error) {
	content, err := io.ReadAll(body)
	var members map[string]any
	if err != nil || len(content) > 0 && json.Unmarshal(content, &members) != nil {
		return "", httpRefusal(http.StatusBadRequest, "malformed json [ %s ]", content)
	}
	sql, _ := members["sql"].(string)
	if sql == "" {
		return "", httpRefusal(http.StatusBadRequest, "POST body must contains [sql] root object")
	}
	return sql, nil
}

func (s *Server) routings(plan *scanPlan) reply {
	routings := reply{}
	for _, bucket := range plan.buckets {
		var addresses []string
		for _, be := range plan.layout.replicas[bucket] {
			addresses = append(addresses, s.scanBEs[be].advertised.address())
		}
		routings[strconv.FormatInt(plan.layout.first+int64(bucket), 10)] = reply{"routings": addresses, "version": plan.version, "schemaHash": schemaHash}
	}
	return routings
}

func (s *Server) plan(call Call) (*scanPlan, error) {
	if err := s.authorize("SELECT", call.Database, call.Table); err != nil {
		return nil, httpRefusal(http.StatusUnauthorized, "%s", err)
	}
	db, t, _ := s.findTable(call.Database, call.Table)
	switch {
	case call.Database == informationSchema:
		return nil, httpRefusal(http.StatusForbidden, "Only support OlapTable and MaterializedView currently")
	case db == nil:
		return nil, httpRefusal(http.StatusNotFound, "Database [%s] does not exists", call.Database)
	case t == nil:
		return nil, httpRefusal(http.StatusNotFound, "Table [%s] does not exists", call.Table)
	}
	query, err := s.scanQuery(call)
	if err != nil {
		return nil, err
	}
	plan := &scanPlan{db: db, table: t, layout: t.layout, schema: t.Schema, version: t.version()}
	if err := plan.bind((&session{server: s}).scope(t.Schema.Columns), query); err != nil {
		return nil, invalidSQL(err)
	}
	if !t.layout.filled && s.options.EmptyPlanFails {
		return nil, status.Refuse("Planner should plan just only one ScanNode but found [ 0]")
	}
	if plan.snapshot = t.snapshot(); t.layout.filled {
		plan.buckets = plan.snapshot.Prune(plan.filter)
	}
	return plan, nil
}

// invalidSQL hides the cause, which the FE only logs.
func invalidSQL(err error) error {
	if status.Of(err).Code == status.NotImplemented {
		return err
	}
	return status.Refuse("The Sql is invalid")
}

// scanQuery returns the query of a call, if it is one that a BE can run alone.
func (s *Server) scanQuery(call Call) (query sqlparse.Select, err error) {
	statement, err := sqlparse.Parse(call.SQL)
	if err != nil {
		return query, invalidSQL(err)
	}
	query, selects := statement.(sqlparse.Select)
	if !selects {
		return query, httpRefusal(http.StatusBadRequest, "Select statement needed, but found [%s ]", call.SQL)
	}
	from := cmp.Or(query.From, &sqlparse.TableName{})
	// The FE's session has no database, so the query must name one.
	_, _, err = s.findTable(from.Database, from.Table)
	aggregates := query.Grouped || slices.ContainsFunc(query.Items, func(item sqlparse.SelectItem) bool {
		call, _ := item.Expr.(sqlparse.Call)
		return countsRows([]sqlparse.SelectItem{item}) || slices.Contains(strings.Fields("count sum min max avg"), call.Function)
	})
	switch {
	case err != nil:
		return query, invalidSQL(err)
	case aggregates, query.OrderBy != nil, query.Limit >= 0:
		return query, httpRefusal(http.StatusBadRequest, "only support single table filter-prune-scan, but found [ %s]", call.SQL)
	case query.Nested:
		return query, httpRefusal(http.StatusBadRequest, "Select statement must not embed another statement")
	case from.Database != call.Database || from.Table != call.Table:
		return query, httpRefusal(http.StatusBadRequest, "requested database and table must consistent with sql: request [ %s.%s]and sql [%s.%s]",
			call.Database, call.Table, from.Database, from.Table)
	case query.Tablets != nil:
		return query, status.NotModelled("TABLET in the query of a plan")
	}
	return query, nil
}

// bind lets a computed column pass. It is the BE that refuses it.
func (p *scanPlan) bind(scope expr.Scope, query sqlparse.Select) (err error) {
	if query.Items == nil {
		for position := range p.schema.Columns {
			p.columns = append(p.columns, position)
		}
	}
	for _, item := range query.Items {
		if _, err := scope.Compile(item.Expr); err != nil {
			return err
		}
		position := computedColumn
		if name, plain := item.Expr.(sqlparse.ColumnRef); plain {
			position = p.schema.Columns.Index(string(name))
		}
		p.columns = append(p.columns, position)
	}
	p.filter, err = scope.Filter(query.Where)
	return err
}
