package flinksources

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// scenario is a job's tables and their inputs. Its file has sections, each after a line such as "=== file a/b.json":
//
//	tables          CREATE TABLE statements. Each table is printed, through NAME_out if that is declared.
//	writer          Statements by which Flink first makes inputs: the folder written, and the topics whose names start so.
//	file PATH       A file's lines. One whose name ends in .gz is packed.
//	bytes PATH      A file's content, as quoted Go strings.
//	topic NAME [N]  A topic of N partitions, with a line for each message.
//	subscription TOPIC NAME N   A subscription that has acknowledged N entries.
//	values TYPE     JSON values, which become a table in each of json, debezium-json and csv.
type scenario struct {
	name, tables, writer string
	inputs
	subscriptions [][]string
}

// inputs are what a job reads.
type inputs struct {
	Files  map[string][]byte `json:"files,omitempty"`
	Topics map[string]*topic `json:"topics,omitempty"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scenarios(t *testing.T) (all []*scenario) {
	paths, err := filepath.Glob("testdata/*.scenario")
	if must(t, err); len(paths) == 0 {
		t.Fatal("there is no scenario")
	}
	for _, path := range paths {
		s := &scenario{name: strings.TrimSuffix(filepath.Base(path), ".scenario"), inputs: inputs{map[string][]byte{}, map[string]*topic{}}}
		for _, section := range strings.Split("\n"+s.read(t, "scenario"), "\n=== ")[1:] {
			heading, body, _ := strings.Cut(section, "\n")
			s.add(t, heading, strings.TrimRight(body, "\n"))
		}
		all = append(all, s)
	}
	return all
}

func (s *scenario) path(extension string) string {
	return filepath.Join("testdata", s.name+"."+extension)
}

func (s *scenario) read(t *testing.T, extension string) string {
	text, err := os.ReadFile(s.path(extension))
	must(t, err)
	return string(text)
}

func (s *scenario) add(t *testing.T, heading, body string) {
	kind, argument, _ := strings.Cut(heading, " ")
	switch kind {
	case "tables":
		s.tables += body + "\n"
	case "writer":
		s.writer = body
	case "file":
		s.Files[argument] = packed(t, argument, body+"\n")
	case "bytes":
		s.Files[argument] = []byte{}
		for line := range strings.Lines(body) {
			text, err := strconv.Unquote(strings.TrimSpace(line))
			must(t, err)
			s.Files[argument] = append(s.Files[argument], text...)
		}
	case "topic":
		name, count, _ := strings.Cut(argument, " ")
		s.Topics[name] = &topic{}
		s.Topics[name].Partitions, _ = strconv.Atoi(count)
		must(t, json.Unmarshal([]byte("["+strings.ReplaceAll(body, "\n", ",")+"]"), &s.Topics[name].Messages))
	case "subscription":
		s.subscriptions = append(s.subscriptions, strings.Fields(argument))
	case "values":
		s.addValues(argument, strings.Split(body, "\n"))
	default:
		t.Fatalf("%s has the unknown section %q", s.name, heading)
	}
}

func packed(t *testing.T, path, text string) []byte {
	if filepath.Ext(path) != ".gz" {
		return []byte(text)
	}
	var content bytes.Buffer
	w := gzip.NewWriter(&content)
	_, err := w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return content.Bytes()
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// addValues gives each value a row, which also shows how it is written. So that one bad value does not end Flink's
// job, parse errors are ignored: Flink then prints null. CSV gets the values that are strings, in a table of any plain type.
func (s *scenario) addValues(columnType string, tokens []string) {
	suffix := strings.Trim(notInName.ReplaceAllString(strings.ToLower(columnType), "_"), "_")
	for _, format := range []string{"json", "debezium-json", "csv"} {
		if format == "csv" && strings.Contains(columnType, "<") {
			continue
		}
		name := strings.TrimSuffix(format, "-json") + "_" + suffix
		s.tables += fmt.Sprintf("CREATE TABLE %s (written STRING, v %s) WITH (${FILES}/%[1]s', 'format' = '%[3]s', '%[3]s.ignore-parse-errors' = 'true');\n",
			name, columnType, format)
		for _, token := range tokens {
			label, _ := json.Marshal(token)
			line, text := fmt.Sprintf(`{"written":%s,"v":%s}`, label, token), ""
			if format == "debezium-json" {
				line = `{"before":null,"after":` + line + `,"op":"c"}`
			} else if format == "csv" && (token[0] != '"' || json.Unmarshal([]byte(token), &text) != nil) {
				continue
			} else if format == "csv" {
				line = fmt.Sprintf(`"%s","%s"`, strings.ReplaceAll(token, `"`, `""`), strings.ReplaceAll(text, `"`, `""`))
			}
			s.Files[name] = append(s.Files[name], line+"\n"...)
		}
	}
}

var tableName = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)

// job returns the text that both engines run, but for its variables.
func (s *scenario) job() string {
	text, inserts := "SET 'table.local-time-zone' = 'UTC';\n"+s.tables, ""
	for _, name := range s.printed() {
		if !strings.Contains(s.tables, "CREATE TABLE "+name+"_out ") {
			text += fmt.Sprintf("CREATE TABLE %s_out WITH ('connector' = 'print', 'print-identifier' = '%[1]s') LIKE %[1]s (EXCLUDING ALL);\n", name)
		}
		inserts += fmt.Sprintf("INSERT INTO %s_out SELECT * FROM %[1]s;\n", name)
	}
	return text + "EXECUTE STATEMENT SET BEGIN\n" + inserts + "END;\n"
}

func (s *scenario) printed() (names []string) {
	for _, match := range tableName.FindAllStringSubmatch(s.tables, -1) {
		if !strings.HasSuffix(match[1], "_out") {
			names = append(names, match[1])
		}
	}
	return names
}

// stage is a scenario's inputs, set up for one run.
type stage struct {
	folder string
	// variables are filled into the job. Those of masks are put in place of their values in what it prints.
	variables map[string]string
	masks     []string
	broker    *broker
}

var modified = time.Date(2026, 3, 1, 8, 0, 0, 123e6, time.UTC)

func (s *scenario) setUp(t *testing.T, all ...inputs) *stage {
	g := &stage{folder: t.TempDir(), variables: map[string]string{}}
	g.variables["FOLDER"], g.masks = g.folder, []string{g.folder, "${FOLDER}"}
	g.variables["FILES"] = "'connector' = 'filesystem', 'path' = 'file://" + g.folder
	for _, in := range all {
		for name, content := range in.Files {
			path := filepath.Join(g.folder, name)
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, content, 0o644))
			must(t, os.Chtimes(path, modified, modified))
		}
		for _, name := range slices.Sorted(maps.Keys(in.Topics)) {
			g.publish(t, name, in.Topics[name])
		}
	}
	for _, subscription := range s.subscriptions {
		g.broker.subscribe(t, subscription[0], subscription[1], subscription[2])
	}
	return g
}

var variableSyntax = regexp.MustCompile(`\$\{\w+\}`)

// expand is done for both engines, as some variables stand for several options.
func (g *stage) expand(t *testing.T, text string) string {
	return variableSyntax.ReplaceAllStringFunc(text, func(reference string) string {
		value, set := g.variables[reference[2:len(reference)-1]]
		if !set {
			t.Fatalf("%s is not set", reference)
		}
		return value
	})
}

// listing has the lines that a job has printed, by table. A table whose name ends in _unordered has them sorted.
type listing map[string][]string

var controls = strings.NewReplacer("\n", "␊", "\r", "␍", "\t", "␉", "\x00", "␀", "\x01", "␁", "\uFEFF", "‹BOM›")

func (g *stage) note(l listing, table, row string) {
	l[table] = append(l[table], controls.Replace(strings.NewReplacer(g.masks...).Replace(row)))
	if strings.HasSuffix(table, "_unordered") {
		slices.Sort(l[table])
	}
}
