package main

import (
	"strings"
	"testing"
)

const bareEvents = `{"after":{"id":1,"at":1},"op":"c"}
{"after":{"id":2,"at":2},"op":"c"}

{"before":{"id":1,"at":1},"after":{"id":3,"at":1},"op":"u"}
`

func decodeBare(t *testing.T, args ...string) (status int, stdout, stderr string) {
	flags := []string{"decode", "--format", "Debezium-JSON", "--columns", "id INT, at TIME", "--encodings", "at=seconds"}
	return executeLine(t, newRootCommand(), append(flags, args...)...)
}

func TestDecodePrintsTheChangesUpToABadMessage(t *testing.T) {
	const want = `{"kind":"+I","row":{"id":1,"at":"00:00:01.000000"}}
{"kind":"+I","row":{"id":2,"at":"00:00:02.000000"}}
{"kind":"-U","row":{"id":1,"at":"00:00:01.000000"}}
{"kind":"+U","row":{"id":3,"at":"00:00:01.000000"}}
`
	status, stdout, stderr := decodeBare(t, saveAs(t, t.TempDir(), "a.jsonl", "\uFEFF"+strings.ReplaceAll(bareEvents, "\n", "\r\n")))
	if status != 0 || stdout != want || stderr != "" {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}
	status, stdout, stderr = decodeBare(t, saveAs(t, t.TempDir(), "a.jsonl", bareEvents+`{"after":{"id":"x"},"op":"c"}`+"\n"+bareEvents))
	if status != exitFailed || stdout != want || !strings.Contains(stderr, `a.jsonl, line 5, column "id": value "x"`) {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}
}

func TestDecodeFinalAppliesFilesInTheGivenOrder(t *testing.T) {
	folder := t.TempDir()
	status, stdout, stderr := decodeBare(t, "--final", "--key", "id",
		saveAs(t, folder, "z.jsonl", bareEvents), saveAs(t, folder, "a.jsonl", `{"before":{"id":2},"op":"d"}`))
	if status != 0 || stdout != `{"id":3,"at":"00:00:01.000000"}`+"\n" {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}
}

func TestDecodeKeepsTheOrderOfMixedTables(t *testing.T) {
	var events, want string
	for i, table := range "aabab" {
		id := string(rune('0' + i))
		events += `{"after":{"id":` + id + `},"op":"c","source":{"db":"d","table":"` + string(table) + `"}}` + "\n"
		want += `{"kind":"+I","row":{"id":` + id + `,"at":null}}` + "\n"
	}
	if status, stdout, stderr := decodeBare(t, saveAs(t, t.TempDir(), "a.jsonl", events)); status != 0 || stdout != want {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}
}
