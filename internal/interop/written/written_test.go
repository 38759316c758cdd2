package written

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/survey"
	"sidereal/internal/testbed"
)

const recordingPath = "testdata/flink.json"

// output is all that a run of the job file leaves.
type output struct {
	// Partitions has those with messages.
	Partitions map[string][]message
	// Printed has the text of each print-identifier.
	Printed map[string][]string
}

// message has Text for a payload that is that, and Hex for any other.
type message struct {
	Key                          string            `json:",omitempty"`
	KeyIsBase64, IsNull, Delayed bool              `json:",omitempty"`
	Text, Hex                    string            `json:",omitempty"`
	Properties                   map[string]string `json:",omitempty"`
	EventTime                    int64             `json:",omitempty"`
}

// run is a namespace with the job file's topics.
type run struct {
	*testing.T
	*testbed.Servers
	namespace string
	topics    []string
	// job is the file's text, with its variables filled in.
	job string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var topicInJob = regexp.MustCompile(`\$\{NS\}/([a-z_]+?(?:_(\d))?)\b`)

func newRun(t *testing.T, servers *testbed.Servers) *run {
	r := &run{T: t, Servers: servers}
	text, err := os.ReadFile("testdata/job.sql")
	must(t, err)
	data, err := filepath.Abs("testdata")
	must(t, err)
	// Flink orders a sink's topics by their names' hashes. Aa and BB have the same, and so have all these namespaces.
	r.namespace = "public/"
	for _, c := range rand.Text() {
		r.namespace += []string{"Aa", "BB"}[c%2]
	}
	must(t, r.Admin(t.Context(), http.MethodPut, "namespaces/"+r.namespace, json.RawMessage(`{"replication_clusters": ["standalone"], "bundles": {"numBundles": 1},
		"retention_policies": {"retentionTimeInMinutes": -1, "retentionSizeInMB": -1}}`), nil))
	for _, found := range topicInJob.FindAllStringSubmatch(string(text), -1) {
		topic := "persistent://" + r.namespace + "/" + found[1]
		if slices.Contains(r.topics, topic) {
			continue
		}
		partitions, _ := strconv.Atoi(found[2])
		must(t, r.CreateTopic(t.Context(), topic, partitions))
		r.topics = append(r.topics, topic)
	}
	r.job = strings.NewReplacer("${NS}", "persistent://"+r.namespace, "${PULSAR}", r.PulsarURL, "${ADMIN}", r.AdminURL, "${DATA}", data, "${STATE}", t.TempDir()).Replace(string(text))
	return r
}

// bySidereal runs the job file.
func (r *run) bySidereal() output {
	path := filepath.Join(r.TempDir(), "job.sql")
	must(r.T, os.WriteFile(path, []byte(r.job), 0o600))
	command := exec.CommandContext(r.Context(), testbed.Binary(r.T), "run", "--listen", "off", path)
	command.Env = slices.Concat(os.Environ(), r.Env(), []string{"TZ=Pacific/Chatham"})
	var log bytes.Buffer
	command.Stderr = &log
	printed, err := command.Output()
	if err != nil {
		r.Fatalf("%v:\n%s", err, log.Bytes())
	}
	return r.collect(string(printed))
}

// printedRow matches one that may hold line breaks.
var printedRow = regexp.MustCompile(`(?ms)^(values|changes)> ([-+][IUD]\[.*?\])$`)

type subscriber struct{ survey.AnyIdentity }

func (subscriber) ID() string { return "test" }
func (subscriber) Share(_ context.Context, topic []*cdc.Partition) ([]*cdc.Partition, error) {
	return topic, nil
}

func (r *run) collect(printed string) output {
	all := output{Partitions: map[string][]message{}, Printed: map[string][]string{}}
	for _, row := range printedRow.FindAllStringSubmatch(printed, -1) {
		all.Printed[row[1]] = append(all.Printed[row[1]], row[2])
	}
	source, err := ingest.NewPulsar(ingest.PulsarConfig{
		URL: r.PulsarURL, AdminURL: r.AdminURL, Topics: r.topics, Namespace: r.namespace, Job: "test", Verbatim: true, QueueBytes: 8 << 20,
		Logger: slog.New(slog.DiscardHandler),
	})
	must(r.T, err)
	defer source.Close()
	groups, err := source.Discover(r.Context(), subscriber{})
	must(r.T, err)
	reader := source.NewReader()
	defer reader.Close()
	for _, partition := range slices.Concat(groups...) {
		start, end, err := source.Bounds(r.Context(), partition)
		must(r.T, err)
		must(r.T, reader.Add(r.Context(), cdc.Range{Partition: partition, After: start, Until: &end}))
	}
	for {
		m, err := reader.Next(r.Context(), nil)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(r.T, err)
		name := m.Partition.Name[strings.LastIndex(m.Partition.Name, "/")+1:]
		all.Partitions[name] = append(all.Partitions[name], messageOf(m))
	}
}

func messageOf(m *cdc.Message) message {
	e := m.Envelope
	got := message{Key: string(e.Key), KeyIsBase64: e.KeyIsBase64, IsNull: e.NullPayload, Delayed: e.DeliverAt != nil && *e.DeliverAt > m.PublishTime+30_000}
	if utf8.Valid(m.Value) && !bytes.ContainsFunc(m.Value, func(r rune) bool { return r == 0 || r == 2 }) && bytes.ContainsFunc(m.Value, unicode.IsPrint) {
		got.Text = string(m.Value)
	} else {
		got.Hex = hex.EncodeToString(m.Value)
	}
	if e.EventTime != nil {
		got.EventTime = *e.EventTime
	}
	for _, property := range e.Properties {
		if got.Properties == nil {
			got.Properties = map[string]string{}
		}
		got.Properties[string(property.Name)] = string(property.Value)
	}
	return got
}

func recording(t *testing.T) (recorded output) {
	content, err := os.ReadFile(recordingPath)
	must(t, err)
	must(t, json.Unmarshal(content, &recorded))
	return recorded
}

func TestSiderealWritesWhatFlinkWrote(t *testing.T) {
	want := recording(t)
	if len(want.Partitions) == 0 || len(want.Printed) == 0 {
		t.Fatal("the recording is empty")
	}
	if diff := cmp.Diff(want, newRun(t, testbed.Shared(t)).bySidereal()); diff != "" {
		t.Errorf("-Flink +sidereal:\n%s", diff)
	}
}
