//go:build interop

package flinkjobs

import (
	"os"
	"regexp"
	"strings"
)

// guide holds the marked blocks of docs/flink-handover.md, as in "shell: run".
type guide struct {
	*rig
	blocks map[string]string
}

var markedBlock = regexp.MustCompile("(?s)<!-- ([^>]+) -->\n```\\w+\n(.*?)```")

// readGuide puts the rig's addresses in place of the page's, and shortens the checkpoints' interval.
func (r *rig) readGuide() guide {
	page, err := os.ReadFile("../../../docs/flink-handover.md")
	r.must(err)
	own := strings.NewReplacer(
		"http://pulsar:8080", r.AdminURL, "pulsar://pulsar:6650", r.PulsarURL, "public/cdc", r.variables["NAMESPACE"],
		"fe:9030", r.starrocks.QueryAddr(), "fe:8030", r.variables["LOAD_URL"], "file:///var", "file://"+r.folder, "'10s'", "'1s'")
	g := guide{r, map[string]string{}}
	for _, block := range markedBlock.FindAllStringSubmatch(own.Replace(string(page)), -1) {
		g.blocks[block[1]] = block[2]
	}
	return g
}

func (g guide) block(name string) string {
	g.Helper()
	text, ok := g.blocks[name]
	if !ok {
		g.Fatalf("the guide has no block %q", name)
	}
	return text
}

// shell runs a block to its end.
func (g guide) shell(name string) {
	g.Helper()
	g.run("sh", "-ec", g.block("shell: "+name))
}

// daemon runs a block whose last line goes on until it is stopped.
func (g guide) daemon(name string) *daemon {
	g.Helper()
	script := strings.TrimSpace(g.block("shell: " + name))
	last := strings.LastIndexByte(script, '\n') + 1
	g.run("sh", "-ec", script[:last])
	return g.start("sh", "-c", "exec "+script[last:])
}
