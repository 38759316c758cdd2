//go:build interop

package flinksources

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/engine"
)

var record = flag.Bool("record", false, "write down what Flink writes and prints, in place of comparing it")

func TestFlinkPrintsWhatIsRecorded(t *testing.T) {
	flink := engine.StartFlink(t, "-Dfile.encoding=UTF-8", "-Dsun.stderr.encoding=UTF-8", "-Dstderr.encoding=UTF-8")
	defer flink.Close()
	for _, s := range scenarios(t) {
		t.Run(s.name, func(t *testing.T) {
			g := s.setUp(t, s.inputs)
			if s.writer != "" {
				s.write(t, flink, g)
			}
			logged := len(flink.Log())
			err := runInFlink(t, flink, g.expand(t, s.job()))
			var text strings.Builder
			if cause := rootCause.FindAllStringSubmatch(fmt.Sprint(err), -1); strings.HasSuffix(s.name, "-fails") && cause != nil {
				fmt.Fprintln(&text, "# Flink's job fails:", cause[len(cause)-1][1])
			} else {
				must(t, err)
				printed := listing{}
				for _, match := range printedLine.FindAllStringSubmatch(flink.Log()[logged:], -1) {
					g.note(printed, match[1], match[2])
				}
				for _, table := range s.printed() {
					for _, row := range printed[table] {
						fmt.Fprintf(&text, "%s> %s\n", table, row)
					}
				}
			}
			if *record {
				must(t, os.WriteFile(s.path("flink"), []byte(text.String()), 0o644))
			} else if diff := cmp.Diff(s.read(t, "flink"), text.String()); diff != "" {
				t.Errorf("Flink prints (-recorded +now):\n%s", diff)
			}
		})
	}
}

var (
	printedLine = regexp.MustCompile(`(?ms)^(\w+)> ([+-][IUD]\[.*?\])$`)
	rootCause   = regexp.MustCompile(`(?m)^Caused by: ([\w.]+)`)
)

func runInFlink(t *testing.T, flink engine.FlinkEngine, text string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	job, err := flink.Submit(ctx, text, "")
	if err != nil {
		return err
	}
	return job.Await(ctx)
}

var writtenTopic = regexp.MustCompile(`\$\{TOPIC\}/(written\w*)`)

// write has Flink make the scenario's other inputs, and records them for sidereal.
func (s *scenario) write(t *testing.T, flink engine.FlinkEngine, g *stage) {
	written := inputs{map[string][]byte{}, map[string]*topic{}}
	for _, match := range writtenTopic.FindAllStringSubmatch(s.writer, -1) {
		written.Topics[match[1]] = &topic{}
		must(t, g.connect(t).CreateTopic(t.Context(), g.broker.full(match[1]), 0))
	}
	must(t, runInFlink(t, flink, g.expand(t, s.writer)))
	if !*record {
		return
	}
	for name, content := range written.Topics {
		content.Messages = g.broker.readAll(t, name)
	}
	must(t, filepath.WalkDir(g.folder, func(path string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, g.folder+"/"); err == nil && !entry.IsDir() && strings.HasPrefix(name, "written/") {
			written.Files[fmt.Sprint(filepath.Dir(name), "/part-", len(written.Files))], err = os.ReadFile(path)
		}
		return err
	}))
	text, err := json.Marshal(written)
	must(t, err)
	must(t, os.WriteFile(s.path("written"), []byte(strings.ReplaceAll(string(text), "},", "},\n")+"\n"), 0o644))
}

func (b *broker) readAll(t *testing.T, name string) (messages []message) {
	client, err := b.Client()
	must(t, err)
	defer client.Close()
	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: b.full(name), StartMessageID: pulsar.EarliestMessageID()})
	must(t, err)
	defer reader.Close()
	for reader.HasNext() {
		m, err := reader.Next(t.Context())
		must(t, err)
		key, err := base64.StdEncoding.DecodeString(m.Key())
		must(t, err)
		messages = append(messages, message{BinaryKey: key, Bytes: m.Payload()})
	}
	return messages
}
