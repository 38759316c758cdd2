package flinkjobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/engine"
	"sidereal/internal/testbed/standin"
)

// patience only ends a test that is failing anyway.
const patience = 3 * time.Minute

// rig is one test's namespace, StarRocks and folder.
type rig struct {
	*testing.T
	*testbed.Servers
	starrocks *standin.Server
	client    pulsar.Client
	folder    string
	// variables are what job files say as ${NAME}.
	variables map[string]string
}

func newRig(t *testing.T, servers *testbed.Servers) *rig {
	r := &rig{T: t, Servers: servers, folder: t.TempDir()}
	namespace, err := r.NewNamespace(t.Context())
	r.must(err)
	r.client, err = r.Client()
	r.must(err)
	t.Cleanup(r.client.Close)
	r.variables = map[string]string{
		"PULSAR_URL":         r.PulsarURL,
		"PULSAR_ADMIN_URL":   r.AdminURL,
		"NAMESPACE":          namespace,
		"STARROCKS_PASSWORD": "secret",
		"DATABASE":           "shop",
		"WAREHOUSE":          "file://" + filepath.Join(r.folder, "warehouse"),
	}
	r.startStarRocks(standin.Options{})
	return r
}

// startStarRocks gives the rig a new cluster, with the database shop.
func (r *rig) startStarRocks(options standin.Options) {
	options.Password = r.variables["STARROCKS_PASSWORD"]
	server, err := standin.Start(options)
	r.must(err)
	r.Cleanup(server.Close)
	r.starrocks = server
	r.variables["JDBC_URL"], r.variables["QUERY_URL"] = "jdbc:mysql://"+server.QueryAddr(), server.QueryAddr()
	// The follower comes first, so that calls are redirected twice.
	r.variables["LOAD_URL"] = strings.TrimPrefix(server.LoadURLs()[1], "http://")
	r.must(server.Exec("CREATE DATABASE shop"))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) testdata(name string) string {
	r.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	r.must(err)
	return string(text)
}

var variableSyntax = regexp.MustCompile(`\$\{\w+\}`)

// expand does for Flink what sidereal does by itself.
func (r *rig) expand(text string) string {
	return variableSyntax.ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := r.variables[reference[2:len(reference)-1]]
		if !ok {
			r.Fatalf("%s is not set", reference)
		}
		return value
	})
}

func (r *rig) topicName(name string) string {
	return "persistent://" + r.variables["NAMESPACE"] + "/" + name
}

func (r *rig) createTopic(name string, partitions int) {
	r.Helper()
	r.must(r.CreateTopic(r.Context(), r.topicName(name), partitions))
}

type message = pulsar.ProducerMessage

// publish gives each message an entry. Flink resumes after the entry of the last message that it took, and so would
// lose the rest of a batch.
func (r *rig) publish(topic string, messages []message) {
	r.Helper()
	producer, err := r.client.CreateProducer(pulsar.ProducerOptions{Topic: r.topicName(topic), DisableBatching: true})
	r.must(err)
	defer producer.Close()
	r.send(producer, messages)
}

// send waits until the broker has the messages.
func (r *rig) send(producer pulsar.Producer, messages []message) {
	// A producer that runs beside the test is waited for, and must not fail because that has ended.
	ctx := context.WithoutCancel(r.Context())
	var sent sync.WaitGroup
	for i := range messages {
		sent.Add(1)
		producer.SendAsync(ctx, &messages[i], func(_ pulsar.MessageID, _ *message, err error) {
			defer sent.Done()
			if err != nil {
				r.Errorf("publish: %v", err)
			}
		})
	}
	if err := producer.FlushWithCtx(ctx); err != nil {
		r.Errorf("publish: %v", err)
	}
	sent.Wait()
}

// change is a Debezium event between two rows in JSON, of which one may be empty.
func change(key int, before, after string) message {
	op := "u"
	if before == "" {
		op = "c"
	} else if after == "" {
		op = "d"
	}
	return message{
		Key:     fmt.Sprintf(`{"id":%d}`, key),
		Payload: fmt.Appendf(nil, `{"before":%s,"after":%s,"op":%q}`, cmp.Or(before, "null"), cmp.Or(after, "null"), op),
	}
}

// row maps columns to their text. A NULL has no entry.
type row = map[string]string

func (r *rig) execInStarRocks(statements string) {
	r.Helper()
	for _, statement := range engine.Statements(statements) {
		r.must(r.starrocks.Exec(statement))
	}
}

// stored returns the rows of a StarRocks table, named with its database, and none if it does not exist.
func (r *rig) stored(table string) (rows []row) {
	database, name, _ := strings.Cut(table, ".")
	stored, _ := r.starrocks.Rows(database, name)
	for _, values := range stored {
		texts := row{}
		for column, value := range values {
			if value != nil {
				texts[column] = *value
			}
		}
		rows = append(rows, texts)
	}
	return rows
}

// parseRows reads lines of JSON objects. Strings lose their quotes, and other values stay as they are written.
func (r *rig) parseRows(lines []byte) (rows []row) {
	for line := range bytes.Lines(lines) {
		var values map[string]json.RawMessage
		r.must(json.Unmarshal(line, &values))
		texts := row{}
		for column, value := range values {
			if text := string(value); text != "null" {
				_ = json.Unmarshal(value, &text)
				texts[column] = text
			}
		}
		rows = append(rows, texts)
	}
	return rows
}

// spelled gives rows as sorted lines.
func spelled(rows []row) []string {
	lines := make([]string, len(rows))
	for i, values := range rows {
		lines[i] = fmt.Sprintf("%q", values)
	}
	slices.Sort(lines)
	return lines
}

// difference compares rows in any order, and names the first that only one side has.
func difference(what string, want, got []row) error {
	wanted, found := spelled(want), spelled(got)
	if slices.Equal(wanted, found) {
		return nil
	}
	i := 0
	for i < min(len(wanted), len(found)) && wanted[i] == found[i] {
		i++
	}
	return fmt.Errorf("%s has %d rows, want %d; they part at\nwant %s\ngot  %s", what, len(got), len(want), append(wanted, "the end")[i], append(found, "the end")[i])
}
