package main

import (
	"strings"
	"testing"
)

func TestDecodeRunsAQuery(t *testing.T) {
	path := saveAs(t, t.TempDir(), "a.jsonl", `{"after":{"id":1,"n":5},"op":"c"}
{"after":{"id":2,"n":2},"op":"c"}
{"before":{"id":1,"n":5},"after":{"id":1,"n":-1},"op":"u"}
{"after":{"id":3,"n":0},"op":"c"}
{"after":{"id":4,"n":1},"op":"c"}
`)
	for _, c := range []struct {
		flags          []string
		status         int
		stdout, stderr string
	}{
		{[]string{"--where", "n > 4"}, 0, `{"kind":"+I","row":{"id":1,"n":5}}` + "\n" + `{"kind":"-D","row":{"id":1,"n":5}}` + "\n", ""},
		{[]string{"--select", "id AS k, 10 / n AS part", "--where", "n >= 0", "--key", "k", "--final"}, exitFailed, `{"k":2,"part":5}` + "\n",
			`a.jsonl, line 4, column "part": --select, character 13: `},
		{[]string{"--select", "id AS k", "--where", "n = 1", "--source-key", "id", "--final"}, 0, `{"k":4}` + "\n", ""},
		{[]string{"--select", "id", "--where", "n >"}, 2, "", "--where, character 4: expected an expression"},
		{[]string{"--select", "id, m"}, 2, "", "--select, character 5: the messages have no column m"},
		{[]string{"--source-key", "id"}, 2, "", "use --key"},
	} {
		status, stdout, stderr := executeLine(t, newRootCommand(), append([]string{"decode", "--format", "debezium-json", path}, c.flags...)...)
		if status != c.status || stdout != c.stdout || !strings.Contains(stderr, c.stderr) {
			t.Errorf("%q: status %d, %s%s", c.flags, status, stdout, stderr)
		}
	}
}
