package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sidereal/benches/internal/dataset"
	"sidereal/internal/testbed"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/standin"
)

var published = tally{inserts: 84_000, updates: 30_000, deletes: 6000, payloadBytes: 72_000_000}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChecksAtTheDestination(t *testing.T) {
	changelog := func(inserts, befores int64) map[string]int64 {
		return map[string]int64{"+I": inserts, "-U": befores, "+U": 30_000, "-D": 6000}
	}
	for name, c := range map[string]struct {
		err    error
		passes bool
	}{
		"a row per key":          {published.checkLoadedRows(84_000), true},
		"a row per event":        {published.checkLoadedRows(120_000), true},
		"a row too many":         {published.checkLoadedRows(120_001), false},
		"the whole changelog":    {published.checkChangelog(changelog(84_000, 30_000)), true},
		"inserts alone":          {tally{inserts: 1}.checkChangelog(map[string]int64{"+I": 1}), true},
		"a change is lost":       {published.checkChangelog(changelog(84_000, 29_999)), false},
		"a repeat hides a loss":  {published.checkChangelog(changelog(84_001, 29_999)), false},
		"every byte":             {published.checkPayloadBytes(72_000_000), true},
		"a message is not heard": {published.checkPayloadBytes(71_999_400), false},
	} {
		if (c.err == nil) != c.passes {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}

// load sends a table, a colon, and rows of an id, a text and __op, with commas and spaces for separators.
func load(t *testing.T, d *database, tableAndRows string) {
	table, rows, _ := strings.Cut(tableAndRows, ":")
	body := strings.NewReader(strings.NewReplacer(",", "\x01", " ", "\x02").Replace(rows))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, fmt.Sprintf("%s/api/%s/%s/_stream_load", d.LoadURL, d.Database, table), body)
	must(t, err)
	request.SetBasicAuth(d.User, d.Password)
	for name, value := range map[string]string{"Expect": "100-continue", "columns": "id,note,__op", "column_separator": `\x01`, "row_delimiter": `\x02`} {
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, reply.Body.Close())
}

func TestTheReceiversCheckFindsEveryKindOfWrongRow(t *testing.T) {
	var want dataset.Digest
	want.Add(0, dataset.Row{{Number: 1}, {Text: "new"}})
	want.Add(1, dataset.Row{{Number: 3}, {Null: true}})
	const wrong = "the final rows are wrong"
	for name, c := range map[string]struct {
		loads []string
		want  string
	}{
		"right":               {[]string{`a:1,old,0 2,gone,0`, `a:1,new,0 2,\N,1`, `b:3,\N,0`}, "<nil>"},
		"folded":              {[]string{`a:1,new,0`, `b:3,\N,0`}, "<nil>"},
		"nothing":             {nil, wrong},
		"a row is lost":       {[]string{`a:1,new,0`}, wrong},
		"a delete is lost":    {[]string{`a:1,new,0 2,gone,0`, `b:3,\N,0`}, wrong},
		"out of order":        {[]string{`a:1,new,0`, `a:1,old,0`, `b:3,\N,0`}, wrong},
		"empty is not NULL":   {[]string{`a:1,new,0`, `b:3,,0`}, wrong},
		"in another table":    {[]string{`a:1,new,0 3,\N,0`}, wrong},
		"repeated":            {[]string{`a:1,old,0 1,new,0`, `a:1,old,0 1,new,0`, `b:3,\N,0 3,\N,0`}, "some were repeated"},
		"a field is missing":  {[]string{`a:1,0`, `b:3,\N,0`}, "want 2 fields"},
		"a value is no value": {[]string{`a:one,new,0`, `b:3,\N,0`}, "invalid syntax"},
	} {
		d, err := newDatabase(t.Context(), rig.Cluster{}, []string{"a", "b"}, []dataset.Column{{Name: "id"}, {Name: "note", Kind: dataset.Text}})
		must(t, err)
		for _, rows := range c.loads {
			load(t, d, rows)
		}
		if err := d.check(t.Context(), want, tally{inserts: 3, updates: 1, deletes: 1}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		must(t, d.close())
	}
}

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-events 0": "1 or more", "-runs 0": "1 or more", "bare": "only flags", "-workloads bare,xml": `no workload "xml"`,
		"-keys 100,2e6": `not "2e6"`, "-updates 1": "2 or more", "-contestants spark": `no contestant "spark"`, "-report": "JSON files",
		"-intervals 1s,1ms": `not "1ms"`, "-window 1ms": "holds 100 events", "-sidereal-env GOGC": "NAME=value", "-against /no/such": "path of a program",
		"-pulsar-url pulsar://127.0.0.1:1": "go together", "-s3-bucket b": "go together", "-starrocks-query-url 127.0.0.1:1": "go together",
	} {
		var said strings.Builder
		if _, err := parseFlags(strings.Fields(args), &said); err == nil || !strings.Contains(said.String(), want) {
			t.Errorf("%s: got %v and %q, want %q", args, err, said.String(), want)
		}
	}
}

func TestPeakRSSIsTheChildsOwn(t *testing.T) {
	h := &harness{Rig: &rig.Rig{Servers: &testbed.Servers{}, Folder: t.TempDir()}}
	if err := h.BuildProgram("meter"); err != nil {
		t.Fatal(err)
	}
	ballast := bytes.Repeat([]byte{1}, 200*mebibyte)
	defer runtime.KeepAlive(ballast)
	cost, err := h.Measure(t.Context(), nil, "dd", "if=/dev/zero", "of=/dev/null", "bs=67108864", "count=1")
	if got := cost.PeakRSSBytes / mebibyte; err != nil || got < 64 || got > 128 {
		t.Errorf("a child with a buffer of 64 MiB, of a parent with 200, peaked at %d MiB: %v", got, err)
	}
	if _, err := h.Measure(t.Context(), nil, "false"); err == nil {
		t.Error("a child that failed was measured")
	}
}

// race makes one small run, with a binary that is built already.
func race(t *testing.T, flags string, change func(*settings)) *report {
	t.Helper()
	s, err := parseFlags(append(strings.Fields("-events 1200 -runs 1 "+flags), "-binary", testbed.Binary(t)), t.Output())
	must(t, err)
	if change != nil {
		change(&s)
	}
	results, err := run(t.Context(), s, io.Discard)
	must(t, err)
	return results
}

func TestEveryWorkloadRunsAndPassesItsCheck(t *testing.T) {
	const plain = " -contestants sidereal-starrocks"
	cases := map[string][]string{
		"-workloads schema,avro,canal,wide,hot,tables,unbatched,updates -tables 3 -keys 1000 -memory 256MiB" + plain + ",floor": {
			"B in 3 tables | floor | 1 |", "| 1000 | 1000 |",
		},
		"-workloads bare -contestants sidereal-query,sidereal-lake": {"| sidereal-query | 1 |", "| sidereal-lake | 1 |"},
		"-workloads start,latency,tenfold -rate 1000 -window 200ms -intervals 20ms" + plain: {
			"| sidereal-starrocks | 20 |", "`tenfold-small`, 480 ×", "`tenfold-large`, 4800 ×",
		},
	}
	if runtime.GOOS == "linux" {
		cases["-workloads idle -idle-tables 3 -idle 100ms -against "+testbed.Binary(t)+plain] = []string{"with 3 tables and not 1000", "| other-starrocks | 3 |"}
	}
	for flags, wants := range cases {
		t.Run(strings.Fields(flags)[1], func(t *testing.T) {
			t.Parallel()
			results := race(t, flags, nil)
			if len(results.Failures) > 0 {
				t.Error(results.Failures)
			}
			wantPrinted(t, results, wants...)
		})
	}
}

func TestWrongRowsFailARunAtEveryDestination(t *testing.T) {
	t.Parallel()
	r, err := rig.Open(t.Context(), io.Discard)
	must(t, err)
	defer func() { must(t, r.Close()) }()
	h := &harness{Rig: r, settings: settings{runs: 1, binary: testbed.Binary(t)}, progress: io.Discard, results: &report{}}
	h.sidereal = &sidereal{h, h.Binary()}
	must(t, h.build(t.Context()))
	must(t, h.withBacklog(t.Context(), bare, 100, func(b *backlog) error {
		b.final.Checksum++
		h.race(t.Context(), h.choose(starRocksContestant, changelogContestant, mirrorContestant), b)
		return nil
	}))
	if got := h.results; strings.Count(fmt.Sprint(got.Failures), "the final rows are wrong") != 3 || len(got.Workloads[0].Contestants) > 0 {
		t.Errorf("got the failures %v and the figures %v", got.Failures, got.Workloads)
	}
}

func TestAUsersOwnServersAreLeftAsTheyWere(t *testing.T) {
	servers := testbed.Shared(t)
	t.Parallel()
	starRocks, err := standin.Start(standin.Options{Password: "a${b}'"})
	must(t, err)
	defer starRocks.Close()
	var database string
	starRocks.OnCommit(func(c standin.Commit) { database = c.Database })
	bucket, err := servers.NewBucket(t.Context())
	must(t, err)
	_, err = servers.S3Client().PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: new("theirs"), Body: strings.NewReader("kept")})
	must(t, err)
	results := race(t, fmt.Sprintf("-workloads bare -contestants sidereal-starrocks,sidereal-mirror -pulsar-url %s -pulsar-admin-url %s "+
		"-s3-bucket %s -s3-endpoint %s -starrocks-load-url %s -starrocks-query-url %s",
		servers.PulsarURL, servers.AdminURL, bucket, servers.S3Endpoint, starRocks.LoadURLs()[0], starRocks.QueryAddr()),
		func(s *settings) { s.starRocks.Password = "a${b}'" })
	if len(results.Failures) > 0 || len(results.Workloads[0].Contestants) != 2 {
		t.Errorf("got the failures %v and the figures %v", results.Failures, results.Workloads)
	}
	if _, err := starRocks.Rows(database, rig.Table); database == "" || err == nil {
		t.Errorf("the database %q was never loaded, or is still there", database)
	}
	left, err := servers.S3Client().ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket})
	if err != nil || len(left.Contents) != 1 || *left.Contents[0].Key != "theirs" {
		t.Errorf("the bucket holds %v: %v", left, err)
	}
}
