package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func runLakeScan(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	command := newLakeScanCommand()
	command.SilenceUsage = true
	command.SetArgs(append([]string{}, args...))
	command.SetOut(&out)
	command.SetErr(io.Discard)
	err := command.ExecuteContext(t.Context())
	return out.String(), err
}

// offloadSpecimens commits each group of rows to shop.specimen_changelog.
func offloadSpecimens(t *testing.T, config lakehouse.Config, commits ...[]string) {
	sink, entry := laketest.Sink(t, laketest.Open(t, config)), 0
	for _, rows := range commits {
		record := laketest.Record(t, laketest.Specimen, rows...)
		laketest.Must(t, laketest.Prepare(t, sink, laketest.Inserts(laketest.Specimen, int64(entry), record)))
		entry += len(rows)
	}
}

func TestLakeScanPrints(t *testing.T) {
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		offloadSpecimens(t, config, []string{`{"id":1,"text":"süß","price":"12.50"}`}, []string{`{"id":200,"text":"a\nb"}`, `{"id":3}`})
		for _, c := range []struct {
			args []string
			want string
		}{
			{[]string{"--columns", "id, text,price"}, "" +
				"id   text    price\n" +
				"1    süß     12.50\n" +
				`200  "a\nb"  NULL` + "\n" +
				"3    NULL    NULL\n"},
			{[]string{"--columns", "id,price,_cdc_kind", "--output", "jsonl", "--filter", "text IS NOT NULL"}, "" +
				`{"id":1,"price":"12.50","_cdc_kind":"+I"}` + "\n" +
				`{"id":200,"price":null,"_cdc_kind":"+I"}` + "\n"},
			{[]string{"--columns", "id", "--limit", "2"}, "id\n1\n200\n"},
			{[]string{"--columns", "id", "--limit", "0"}, "id\n"},
			{[]string{"--output", "jsonl", "--filter", "id < 0"}, ""},
		} {
			got, err := runLakeScan(t, append(c.args, "--url", config.URL, "--s3-endpoint", config.S3.Endpoint,
				"--s3-region", config.S3.Region, "shop.specimen_changelog")...)
			if err != nil || got != c.want {
				t.Errorf("%v: %v\n%s\nwant:\n%s", c.args, err, got, c.want)
			}
		}
	})
}

func TestLakeScanPrintsNestedValues(t *testing.T) {
	config := lakehouse.Config{URL: t.TempDir()}
	offloadSpecimens(t, config, laketest.SpecimenRows)
	const (
		huge   = "170141183460469231731687303715884105727"
		labels = `{"b":1,"":null}`
		place  = `{"zip":10115,"Straße, ` + "`Nr.`" + `":"Ring 1","at":{"lat":"52.531677"}}`
	)
	for output, want := range map[string]string{
		"table": fmt.Sprintf("%-41s%-17splace\n%s  %s  %s\n", "huge", "labels", huge, labels, place),
		"jsonl": `{"huge":"` + huge + `","labels":` + labels + `,"place":` + place + "}\n",
	} {
		got, err := runLakeScan(t, "--url", config.URL, "--output", output, "--columns", "huge,labels,place",
			"--filter", "huge > 10 AND visits IS NOT NULL", "shop.specimen_changelog")
		if err != nil || got != want {
			t.Errorf("%v\n%s\nwant:\n%s", err, got, want)
		}
	}
}

func TestLakeScanTableKeepsItsWidthsAcrossBlocks(t *testing.T) {
	config := lakehouse.Config{URL: t.TempDir()}
	rows, want := []string{`{"id":0,"text":"widest"}`}, "text    id\nwidest  0\n"
	for id := 1; id < 2*scanTableLines+5; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"text":"a"}`, id))
		want += fmt.Sprintf("a       %d\n", id)
	}
	offloadSpecimens(t, config, rows)
	if got, err := runLakeScan(t, "--url", config.URL, "--columns", "text,id", "shop.specimen_changelog"); err != nil || got != want {
		t.Fatalf("%v\n%s", err, got)
	}
}

func TestLakeScanUsageErrors(t *testing.T) {
	url := t.TempDir()
	offloadSpecimens(t, lakehouse.Config{URL: url}, []string{`{"id":1}`})
	const table = "shop.specimen_changelog"
	for phrase, args := range map[string][]string{
		"name one table":           {"--url", url},
		"--url is required":        {table},
		"write DB.TABLE":           {"--url", url, "specimen"},
		"use table, jsonl, csv":    {"--url", url, "--output", "xml", table},
		"give --file rows.csv":     {"--url", url, "--output", "rows.csv", table},
		"does not tell its format": {"--url", url, "--file", filepath.Join(url, "rows"), table},
		"no such file":             {"--url", url, "--file", filepath.Join(url, "nowhere", "rows.csv"), table},
		"is a directory":           {"--url", url, "--file", url, "--output", "csv", table},
		"only for --output csv":    {"--url", url, "--null", "x", table},
		"cannot have a comma":      {"--url", url, "--output", "csv", "--null", "a,b", table},
		"cannot be negative":       {"--url", url, "--limit", "-1", table},
		"the tables are ":          {"--url", url, "shop.nope"},
		"the columns are id,":      {"--url", url, "--columns", "nope", table},
		"an expression at the end": {"--url", url, "--filter", "id =", table},
		"--file is empty":          {"--url", url, "--file", "", table},
		"not both":                 {"--url", url, "--as-of", "1h", "--snapshot", "7", table},
		"--snapshot is 0":          {"--url", url, "--snapshot", "0", table},
		"the oldest one left is":   {"--url", url, "--snapshot", "7", table},
		"no snapshot yet":          {"--url", url, "--as-of", "1h ago", table},
		"with its zone":            {"--url", url, "--as-of", "2026-03-01 08:00:00", table},
		`--as-of is ""`:            {"--url", url, "--as-of", "", table},
	} {
		out, err := runLakeScan(t, args...)
		laketest.WantSetup(t, err, phrase)
		if out != "" {
			t.Errorf("%v printed %q", args, out)
		}
	}
}
