package starrocks

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// ScanConfig says what to read of a table, and how. A limit that is 0 has its default.
type ScanConfig struct {
	// Config gives the cluster and the database. QueryAddrs may be empty.
	Config
	Table string
	// Columns are those to read. Nil is all.
	Columns []string
	// Declared stands for the table's definition where there are no QueryAddrs. With them it only has a column that
	// comes as text given as STRING or BYTES.
	Declared []cdc.Column
	// Filter is a condition in StarRocks' SQL.
	Filter string
	// BatchRows, MemLimit, QueryTimeout, KeepAlive and Properties are for the BEs, and bind the reading of one tablet.
	BatchRows                               int
	MemLimit                                int64
	ConnectTimeout, QueryTimeout, KeepAlive time.Duration
	Properties                              map[string]string
	// BackendAddrs has the host:port at which a BE is reached, by the one that the FE gives.
	BackendAddrs map[string]string
	// AnySnapshot lets a tablet with a BITMAP column be read as it is now, if it has been written to since the plan.
	AnySnapshot bool
}

// Scanner reads a table straight from the BEs. It is safe for concurrent use. Like the sink, it does not wait out
// failures, but marks an error as passing.
type Scanner struct {
	config  ScanConfig
	client  *client
	catalog *catalog
	// silentAt has the time.Time at which a BE has last failed to answer, by its name.
	silentAt sync.Map
}

// NewScanner does not connect yet.
func NewScanner(config ScanConfig) (*Scanner, error) {
	config.BatchRows, config.MemLimit = cmp.Or(config.BatchRows, 4096), cmp.Or(config.MemLimit, 1<<30)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, dialTimeout)
	config.QueryTimeout, config.KeepAlive = cmp.Or(config.QueryTimeout, time.Hour), cmp.Or(config.KeepAlive, 10*time.Minute)
	config.Logger, config.LoadTimeout = cmp.Or(config.Logger, slog.Default()), config.QueryTimeout
	if err := cmp.Or(checkPathName("database", config.Database), checkPathName("table", config.Table), checkFilter(config.Filter)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(config.LoadURLs, isHTTPS) && !config.AllowHTTPRedirect {
		return nil, fault.Setupf("`load_url` is https, but the BEs' scan service has no TLS for the password and the rows; "+
			"if that network is trusted, set `allow_http_redirect: true` under `%s`", config.section())
	}
	catalog, err := newCatalog(config.Config)
	if err != nil {
		return nil, err
	}
	return &Scanner{config: config, client: newClient(config.Config), catalog: catalog}, nil
}

// checkFilter makes sure that a filter stays within the brackets that it is put in.
func checkFilter(filter string) error {
	depth := 0
	for _, c := range textInTemplate.ReplaceAllString(filter, " ") {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		case ';', '\'', '"', '`':
			depth = -1
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		return fault.Setupf("the filter has a semicolon, or a bracket or a quote that is not matched; write one condition, as in id > 100")
	}
	return nil
}

// Close frees the connections.
func (s *Scanner) Close() {
	s.client.http.CloseIdleConnections()
	_ = s.catalog.db.pool.Close() // as in the sink
}

func (s *Scanner) name() string { return s.catalog.identityName(s.config.Table) }

// scanColumn is a column of a plan. Its JSON form is part of the plan's.
type scanColumn struct {
	Name  string   `json:"name"`
	Type  cdc.Type `json:"type"`
	IsKey bool     `json:"key,omitempty"`
	// Stored is the type in StarRocks, if that is known.
	Stored string `json:"stored,omitempty"`
	// isSketch is set for a summary of values, which only the server can interpret.
	isSketch bool
}

const (
	bitmapType = "BITMAP"
	hllType    = "HLL"
)

func (s *Scanner) columns(ctx context.Context) (columns []scanColumn, err error) {
	if len(s.config.QueryAddrs) == 0 {
		return s.declaredColumns()
	}
	described, err := s.catalog.lookUp(ctx, s.config.Table)
	if err != nil {
		return nil, err
	} else if described == nil {
		return nil, fault.Setupf("there is no %s that the account can see; correct `database` and `table`, or grant it SELECT", s.name())
	}
	declared := &cdc.Table{Columns: s.config.Declared}
	for _, column := range described.columns {
		stored := column.columnType
		t, known := stored.cdcType()
		comesAsText := known && slices.Contains([]cdc.TypeID{cdc.String, cdc.JSON, cdc.LargeInt, cdc.Date, cdc.Timestamp}, t.ID)
		switch i := declared.ColumnIndex(column.name); {
		case stored.name == bitmapType:
			t = cdc.Type{ID: cdc.String}
		case !known:
			t = cdc.Type{ID: cdc.Bytes}
		case comesAsText && i >= 0 && (declared.Columns[i].Type.ID == cdc.String || declared.Columns[i].Type.ID == cdc.Bytes):
			t = cdc.Type{ID: declared.Columns[i].Type.ID}
		}
		columns = append(columns, scanColumn{Name: column.name, Type: t, IsKey: column.isKey, Stored: stored.String(), isSketch: !known})
	}
	return columns, nil
}

func (s *Scanner) declaredColumns() (columns []scanColumn, err error) {
	if len(s.config.Declared) == 0 {
		return nil, fault.Setupf("the columns of %s are not known; set `query_url` under `%s`, or declare them", s.name(), s.config.section())
	}
	for _, column := range s.config.Declared {
		if err := checkName("column", column.Name); err != nil {
			return nil, err
		} else if hasPart(column.Type, func(t cdc.Type) bool { return t.ID == cdc.Time || t.ID == cdc.TimestampLTZ }) {
			return nil, fault.Setupf("column %s is declared as %s, which StarRocks does not have; declare it as TIMESTAMP or STRING, and CAST it", column.Name, column.Type)
		}
		columns = append(columns, scanColumn{Name: column.Name, Type: column.Type})
	}
	return columns, nil
}

// hasPart reports whether a type, or any within it, matches.
func hasPart(t cdc.Type, matches func(cdc.Type) bool) bool {
	return matches(t) || t.Key != nil && hasPart(*t.Key, matches) || t.Element != nil && hasPart(*t.Element, matches) ||
		slices.ContainsFunc(t.Fields, func(field cdc.Column) bool { return hasPart(field.Type, matches) })
}

// choose keeps the table's order, in which some servers send the columns however they are asked for.
func (s *Scanner) choose(all []scanColumn) (chosen []scanColumn, err error) {
	for _, name := range s.config.Columns {
		if tableOf("", all).ColumnIndex(name) < 0 {
			return nil, fault.Setupf("%s has no column %s; correct its name, or leave it out", s.name(), name)
		}
	}
	hasKey := true
	for _, column := range all {
		isNamed := slices.ContainsFunc(s.config.Columns, func(name string) bool { return strings.EqualFold(name, column.Name) })
		switch {
		case s.config.Columns != nil && !isNamed:
			hasKey = hasKey && !column.IsKey
		case column.isSketch && column.Stored != bitmapType && column.Stored != hllType:
			return nil, fault.Setupf("column %s of %s is %s, which StarRocks gives no way to read; leave it out with `exclude_columns`", column.Name, s.name(), column.Stored)
		default:
			chosen = append(chosen, column)
		}
	}
	if len(chosen) == 0 {
		return nil, fault.Setupf("no column of %s is read", s.name())
	}
	for i := range chosen {
		chosen[i].IsKey = chosen[i].IsKey && hasKey
	}
	return chosen, nil
}

func tableOf(name string, columns []scanColumn) *cdc.Table {
	table := &cdc.Table{Name: name}
	for i, column := range columns {
		if column.IsKey {
			table.Key = append(table.Key, i)
		}
		table.Columns = append(table.Columns, cdc.Column{Name: column.Name, Type: column.Type, NotNull: column.IsKey})
	}
	return table
}

// Describe returns all of the table's columns, also those that a sink has added, and its primary key. A BITMAP is
// a STRING in base64, and an HLL is BYTES. So is a column of a type that Plan refuses.
func (s *Scanner) Describe(ctx context.Context) (*cdc.Table, error) {
	columns, err := s.columns(ctx)
	if err != nil {
		return nil, err
	}
	return tableOf(s.config.Table, columns), nil
}

// Sketches names the columns of types such as BITMAP and HLL, whose equal values may have different bytes.
func (s *Scanner) Sketches(ctx context.Context) (names []string, err error) {
	columns, err := s.columns(ctx)
	for _, column := range columns {
		if column.isSketch {
			names = append(names, column.Name)
		}
	}
	return names, err
}

// AwaitVisible waits until every load that is committed to the table can be read. It needs QueryAddrs.
func (s *Scanner) AwaitVisible(ctx context.Context) error {
	return s.catalog.awaitVisible(ctx, s.config.Table)
}
