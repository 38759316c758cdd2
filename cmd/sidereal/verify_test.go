package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"sidereal/internal/fault"
	"sidereal/internal/verify"
)

func TestVerifyRefusesBadUsage(t *testing.T) {
	const quickstart = "../../examples/quickstart.yaml"
	folder := t.TempDir()
	saveAs(t, folder, "a.jsonl", "{}")
	loading := saveAs(t, folder, "loading.yaml", `{source: {file: {paths: [a.jsonl]}, format: json},
sinks: {starrocks: {load_url: ["http://127.0.0.1:1"], query_url: "127.0.0.1:1", database: db}}}`)
	printing := saveAs(t, folder, "printing.yaml", `{source: {file: {paths: [a.jsonl]}, format: json}, sinks: {print: {}}}`)
	for line, want := range map[string]string{
		"":                                            "name a pipeline file",
		"missing.yaml":                                "missing.yaml",
		quickstart + " --against lake":                "use auto, mirror",
		quickstart + " --against starrocks:":          "starrocks:DATABASE",
		quickstart + " --against mirror:orders":       "use auto, mirror",
		quickstart + " --limit -1":                    "use 0 to",
		quickstart + " --lag -1s":                     "cannot be negative",
		quickstart + " --memory 1MiB":                 "at least 128 MiB",
		quickstart + " --backends be=there":           "host:port",
		printing:                                      "no StarRocks sink",
		loading:                                       "name the tables",
		loading + " --against " + printing:            "0 pipelines",
		loading + " --temp-dir " + folder + "/no":     "--temp-dir",
		loading + " a b --against starrocks:db.other": "names one table",
	} {
		if status, _, stderr := executeLine(t, newRootCommand(), strings.Fields("verify "+line)...); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q; want %q", line, status, stderr, want)
		}
	}
}

func TestOnlyEqualTablesExitWith0(t *testing.T) {
	for _, c := range []struct {
		statuses string
		failure  error
		want     int
		overall  string
	}{
		{"equal equal", nil, 0, "equal"}, {"equal repaired", nil, 0, "repaired"},
		{"different failed equal", nil, exitDifferent, "different"},
		{"incomplete repaired", nil, exitInconclusive, "incomplete"}, {"failed equal", nil, exitInconclusive, "failed"},
		{"equal", errors.New("down"), exitInconclusive, "failed"}, {"", fault.Setupf("wrong"), exitUsage, "failed"},
	} {
		var results []*verify.Result
		for status := range strings.FieldsSeq(c.statuses) {
			results = append(results, &verify.Result{Table: "t", Status: status})
		}
		status, stdout, _ := executeLine(t, &cobra.Command{SilenceUsage: true, SilenceErrors: true, RunE: func(cmd *cobra.Command, _ []string) error {
			return (&verifyFlags{json: true}).conclude(cmd, results, c.failure)
		}})
		if status != c.want || !strings.HasPrefix(stdout, `{"status":"`+c.overall) {
			t.Errorf("%+v: status %d, %s", c, status, stdout)
		}
	}
}
