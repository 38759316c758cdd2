package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/shopspring/decimal"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

func (r *rig) corpusLines(name string) [][]byte {
	content, err := os.ReadFile(testbed.Corpus(r, name))
	r.must(err)
	return bytes.Split(bytes.TrimSpace(content), []byte("\n"))
}

func (r *rig) corpusJSON(name string, into any) {
	r.must(json.Unmarshal(bytes.Join(r.corpusLines(name), nil), into))
}

type corpusColumn struct{ Name, Type string }

// canonical spells the listed columns of rows alike, whether the corpus, StarRocks or the lake printed them.
func (r *rig) canonical(columns []corpusColumn, rows ...row) (result []row) {
	for _, values := range rows {
		result = append(result, row{})
		for _, column := range columns {
			if text, ok := values[column.Name]; ok {
				result[len(result)-1][column.Name] = r.canonicalValue(strings.ToLower(column.Type), text)
			}
		}
	}
	return result
}

func (r *rig) canonicalValue(columnType, text string) string {
	switch name, _, _ := strings.Cut(columnType, "("); {
	case name == "float" || name == "real" || name == "double precision":
		bits := map[bool]int{true: 64, false: 32}[name == "double precision"]
		f, err := strconv.ParseFloat(text, bits)
		r.must(err)
		return strconv.FormatFloat(f, 'g', -1, bits)
	case name == "numeric":
		return decimal.RequireFromString(text).String()
	case name == "boolean":
		return fmt.Sprint(text == "1" || text == "true")
	case strings.HasPrefix(name, "timestamp"):
		at, err := time.Parse(time.DateTime, strings.TrimSuffix(text, "Z"))
		r.must(err)
		return at.String()
	}
	return text
}

func (r *rig) parseRows(objects []json.RawMessage) (rows []row) {
	for _, object := range objects {
		rows = append(rows, r.parseRow(object))
	}
	return rows
}

func valuesOf(keyed map[string]row) (rows []row) {
	for _, values := range keyed {
		rows = append(rows, values)
	}
	return rows
}

type flinkCase struct {
	Columns   []corpusColumn
	Changelog []struct {
		Kind string
		Row  json.RawMessage
	}
	FinalRows       []json.RawMessage `json:"final_rows"`
	RowsAfterLine15 []json.RawMessage `json:"rows_after_line_15"`
}

func (r *rig) publishFlinkCase(name string, options pulsar.ProducerOptions) (c flinkCase, topic string, ids []pulsar.MessageID) {
	r.corpusJSON("flink/"+name+".expected.json", &c)
	var messages []message
	for _, line := range r.corpusLines("flink/" + name + ".txt") {
		messages = append(messages, message{Payload: line})
	}
	var columns []string
	for _, column := range c.Columns {
		columns = append(columns, column.Name+" "+column.Type)
	}
	topic = r.topic("products", 0)
	r.configure(pipeline{topics: []string{topic}, starrocks: quick, lake: quick,
		tables: fmt.Sprintf("{primary_key: [id], columns: %q}", strings.Join(columns, ", "))})
	return c, topic, r.publish(topic, options, messages...)
}

func (r *rig) wantInBothSinks(table string, columns []corpusColumn, want []json.RawMessage, key ...string) {
	r.Helper()
	if len(want) == 0 {
		r.Fatal("the corpus expects no rows")
	}
	expected := byKey(r.canonical(columns, r.parseRows(want)...), key...)
	stored := r.table(table)
	for _, values := range stored {
		for _, column := range columns {
			if raw, ok := values[column.Name]; ok && column.Type == "bytea" {
				values[column.Name] = base64.StdEncoding.EncodeToString([]byte(raw))
			}
		}
	}
	r.equal("StarRocks table "+table, expected, byKey(r.canonical(columns, stored...), key...))
	r.equal("lake table "+table, expected, byKey(r.canonical(columns, valuesOf(folded(r.changelog(table), key...))...), key...))
}

func TestFlinkCorpus(t *testing.T) {
	for _, name := range []string{
		"debezium-data-schema-include", "debezium-data-schema-exclude",
		"debezium-postgres-data-schema-include", "debezium-postgres-data-schema-exclude",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			c, topic, _ := r.publishFlinkCase(name, pulsar.ProducerOptions{BatchingMaxMessages: 5})
			r.catchUp().want(0)
			r.wantInBothSinks("products", c.Columns, c.FinalRows, "id")

			var want []row
			for _, change := range c.Changelog {
				want = append(want, r.parseRow(change.Row))
				want[len(want)-1]["_cdc_kind"] = change.Kind
			}
			columns := append(c.Columns, corpusColumn{Name: "_cdc_kind"})
			r.equal("changelog", r.canonical(columns, want...), r.canonical(columns, r.changelog("products")...))
			r.equal("backlogs", []int{0, 0}, []int{r.backlog(topic, "starrocks"), r.backlog(topic, "lake")})
		})
	}
}

func TestReplicaIdentityCaseStopsAtLine16(t *testing.T) {
	for name, options := range map[string]pulsar.ProducerOptions{"unbatched": unbatched, "one entry": oneBatch} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			c, topic, ids := r.publishFlinkCase("debezium-postgres-data-replica-identity", options)
			bad := fmt.Sprintf("topic %s, message %d:%d:%d:", topic, ids[15].LedgerID(), ids[15].EntryID(), ids[15].BatchIdx())
			var changes []int
			for range 2 {
				r.daemon().want(1, bad, "REPLICA IDENTITY FULL")
				r.wantInBothSinks("products", c.Columns, c.RowsAfterLine15, "id")
				r.equal("backlogs", []int{1, 1}, []int{r.backlog(topic, "starrocks"), r.backlog(topic, "lake")})
				changes = append(changes, len(r.changelog("products")))
			}
			r.equal("changes in the lake after each run", []int{15, 15}, changes)
		})
	}
}

// rawSchema registers a schema as it was captured, and leaves payloads alone.
type rawSchema struct {
	pulsar.Schema
	info pulsar.SchemaInfo
}

func (s *rawSchema) GetSchemaInfo() *pulsar.SchemaInfo { return &s.info }

type capturedSchema struct {
	Type, Data string
	Properties map[string]string
}

func (r *rig) schemaOf(captured capturedSchema) pulsar.Schema {
	switch captured.Type {
	case "":
		return nil
	case "STRING":
		return pulsar.NewStringSchema(nil)
	}
	var sides struct{ Key, Value json.RawMessage }
	r.must(json.Unmarshal([]byte(captured.Data), &sides))
	var definition []byte
	for _, side := range [][]byte{sides.Key, sides.Value} {
		if string(side) == `""` {
			side = nil
		}
		definition = append(binary.BigEndian.AppendUint32(definition, uint32(len(side))), side...)
	}
	return &rawSchema{info: pulsar.SchemaInfo{Name: "KeyValue", Type: pulsar.KeyValue, Schema: string(definition), Properties: captured.Properties}}
}

// republish sends a captured topic's messages, each under its own schema version.
func (r *rig) republish(capture, captured string, partitions int) (topic string) {
	var schemas map[string]map[string]capturedSchema
	r.corpusJSON(capture+"/schemas.json", &schemas)
	topic = r.topic(path.Base(captured), partitions)
	versions := make([][]message, max(1, len(schemas[captured])))
	for _, line := range r.corpusLines(capture + "/messages.jsonl") {
		var m struct {
			Topic, Key    string
			Payload       []byte
			SchemaVersion int `json:"schema_version"`
		}
		if r.must(json.Unmarshal(line, &m)); m.Topic == captured {
			versions[m.SchemaVersion] = append(versions[m.SchemaVersion], message{Key: m.Key, Payload: m.Payload})
		}
	}
	for version, messages := range versions {
		schema := r.schemaOf(schemas[captured][strconv.Itoa(version)])
		r.publish(topic, pulsar.ProducerOptions{Schema: schema, CompressionType: pulsar.LZ4}, messages...)
	}
	return topic
}

func TestCapturedPulsarIONeedsNoColumnsOrKeys(t *testing.T) {
	for _, c := range []struct {
		name, capture, starrocks string
		partitions               int
	}{
		{"one batch", "postgres-io-json", quick, 0},
		{"column added between batches", "postgres-io-json", "flush: {rows: 1}", 0},
		{"partitioned", "postgres-io-json", "format: json, flush: {rows: 2}", 3},
		{"inline envelopes", "postgres-io-envelope", quick, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			var expected struct {
				Tables []struct {
					Topic      string
					PrimaryKey []string `json:"primary_key"`
					Columns    []corpusColumn
					FinalRows  []json.RawMessage `json:"final_rows"`
				}
			}
			r.corpusJSON("captured/"+c.capture+"/expected.json", &expected)
			var topics []string
			checks := map[string]func(){}
			for _, table := range expected.Tables {
				name := strings.TrimPrefix(path.Ext(table.Topic), ".")
				if name != "reading" && name != "specimen" {
					continue
				}
				topics = append(topics, r.republish("captured/"+c.capture, table.Topic, c.partitions))
				columns := slices.DeleteFunc(table.Columns, func(column corpusColumn) bool {
					return slices.Contains([]string{"money", "interval", "time with time zone"}, column.Type) ||
						strings.HasPrefix(column.Type, "bit(") || strings.HasSuffix(column.Type, "[]")
				})
				checks[name] = func() { r.wantInBothSinks(name, columns, table.FinalRows, table.PrimaryKey...) }
			}
			r.configure(pipeline{topics: topics, starrocks: c.starrocks, lake: "flush: {rows: 4}"})
			run := r.catchUp().want(0)
			checks["reading"]()
			checks["specimen"]()
			if strings.Contains(c.name, "column added") {
				run.want(0, "ADD COLUMN (`note`")
			}
		})
	}
}
