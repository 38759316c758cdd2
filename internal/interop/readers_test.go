//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
	"sidereal/lakehouse"
)

// running holds the engines by kind. Each starts once for all tests.
var running sync.Map

func TestMain(m *testing.M) {
	m.Run()
	for _, started := range running.Range {
		if e := started.(*startedEngine).Engine; e != nil {
			e.Close()
		}
	}
}

type startedEngine struct {
	once sync.Once
	*engine.Engine
}

func sharedEngine(t *testing.T, kind engine.Kind) *engine.Engine {
	slot, _ := running.LoadOrStore(kind, new(startedEngine))
	started := slot.(*startedEngine)
	// The optimising compiler costs more than it saves on tables this small.
	started.once.Do(func() {
		started.Engine = engine.Start(t, kind, "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m")
	})
	if started.Engine == nil {
		t.Fatalf("%s did not start in an earlier test", kind)
	}
	return started.Engine
}

// lake is a warehouse, as sidereal and the other engines see it.
type lake struct {
	// kind is directory, s3 or rest.
	kind      string
	config    lakehouse.Config
	restURL   string
	warehouse *lakehouse.Warehouse
	// catalog is the lake's name in the engines.
	catalog  string
	sessions sync.Map
}

var lakesMade atomic.Int64

func newLake(t *testing.T, kind string) *lake {
	l := &lake{kind: kind, catalog: fmt.Sprint("lake", lakesMade.Add(1))}
	switch kind {
	case "directory":
		l.config = lakehouse.Config{URL: t.TempDir()}
	case "s3":
		l.config = laketest.S3(t)
	case "rest":
		l.config, l.restURL = laketest.S3(t), testbed.RESTCatalog(t)
		l.config.Catalog.REST = &lakehouse.RESTConfig{URI: l.restURL, Warehouse: l.config.URL}
	}
	l.warehouse = laketest.Open(t, l.config)
	return l
}

// documented returns the example that docs/engines.md gives for a program and this kind of lake, with the
// lake's own addresses and keys.
func (l *lake) documented(t *testing.T, program string) string {
	page, err := os.ReadFile("../../docs/engines.md")
	laketest.Must(t, err)
	example := regexp.MustCompile("(?s)<!-- run: " + program + " " + l.kind + " -->\n```\\w+\n(.*?)\n```").FindSubmatch(page)
	if example == nil {
		t.Fatalf("docs/engines.md has no example for %s and %s", program, l.kind)
	}
	text := regexp.MustCompile(`([\s.])lake\b`).ReplaceAllString(string(example[1]), "${1}"+l.catalog)
	return strings.NewReplacer(
		"/data/lake", l.config.URL, "s3://lake/warehouse", l.config.URL, "http://catalog.internal:8181", l.restURL,
		"s3.internal:9000", strings.TrimPrefix(l.config.S3.Endpoint, "http://"), "us-east-1", l.config.S3.Region,
		"ACCESS_KEY", l.config.S3.AccessKey, "SECRET_KEY", l.config.S3.SecretKey,
	).Replace(text)
}

// session is an engine that has opened a lake.
type session struct {
	*engine.Engine
	// example reads the table orders.
	example string
}

// session runs the documented example up to its last line, once.
func (l *lake) session(t *testing.T, kind engine.Kind) *session {
	if s, ok := l.sessions.Load(kind); ok {
		return s.(*session)
	}
	if kind == engine.Flink && l.kind == "s3" {
		laketest.Must(t, os.WriteFile(filepath.Join(sharedEngine(t, kind).Folder, "core-site.xml"), []byte(l.documented(t, "hadoop")), 0o600))
	}
	example := l.documented(t, string(kind))
	last := strings.LastIndex(example, "\n") + 1
	s := &session{sharedEngine(t, kind), strings.TrimSuffix(example[last:], ";")}
	for statement := range strings.SplitSeq(example[:last], ";\n") {
		if statement != "" {
			s.run(t, statement)
		}
	}
	l.sessions.Store(kind, s)
	return s
}

func (s *session) run(t *testing.T, statement string) *engine.Result {
	t.Helper()
	result, err := s.Run(t.Context(), statement)
	laketest.Must(t, err)
	return result
}

// query returns the statement that reads a table's rows, or those that pass a filter.
func (s *session) query(table contents, f filter) string {
	at := strings.LastIndex(s.example, "orders")
	query := s.example[:at] + table.name + s.example[at+len("orders"):]
	switch {
	case f == nil:
		return query
	case s.Kind == engine.PyIceberg:
		return strings.Replace(query, ".scan()", ".scan(row_filter="+spell(f.in(s.Kind, table))+")", 1)
	}
	return query + " WHERE " + f.in(s.Kind, table)
}
