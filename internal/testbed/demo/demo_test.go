package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

// transcript keeps what the demo prints, and calls interrupt when it prints the cue.
type transcript struct {
	strings.Builder
	cue       string
	interrupt func()
}

func (t *transcript) Write(p []byte) (int, error) {
	if t.interrupt != nil && strings.Contains(string(p), t.cue) {
		t.interrupt()
	}
	return t.Builder.Write(p)
}

// play runs a small demo, and checks that it leaves nothing behind.
func play(ctx context.Context, t *testing.T, out *transcript) error {
	t.Helper()
	servers := testbed.Shared(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	outcome := run(ctx, out, traffic{events: 1200, perSecond: 2000})
	t.Log(out.String())

	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("temporary files are left: %v, %v", left, err)
	}
	made := regexp.MustCompile(`(?s)persistent://(public/\w+).*?s3://(\w+)`).FindStringSubmatch(out.String())
	if made == nil {
		t.Fatalf("the demo named no topic and bucket: %v", outcome)
	}
	var namespaces []string
	if err := servers.Admin(t.Context(), http.MethodGet, "namespaces/public", nil, &namespaces); err != nil || slices.Contains(namespaces, made[1]) {
		t.Errorf("namespace %s is left: %v", made[1], err)
	}
	if _, err := servers.S3Client().HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: &made[2]}); err == nil {
		t.Errorf("bucket %s is left", made[2])
	}
	return outcome
}

func TestDemoEndsInAgreement(t *testing.T) {
	var out transcript
	if err := play(t.Context(), t, &out); err != nil {
		t.Fatal(err)
	}
	agreement := fmt.Sprintf("All %d orders agree", len(sourceAfter(1200).shop.Orders()))
	for _, want := range []string{"is a stand-in", "SIGKILL", "OFFLOADED ROWS", agreement} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the demo did not say %q", want)
		}
	}
}

func TestInterruptedDemoCleansUp(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if err := play(ctx, t, &transcript{cue: "caught up", interrupt: interrupt}); err == nil || ctx.Err() == nil {
		t.Errorf("the demo gave %v; want it to run until interrupted, and then to fail", err)
	}
}

func sourceAfter(events int) *source {
	s := newSource(shop.New(1))
	for range events {
		s.next()
	}
	return s
}

func TestVerifyNoticesEveryKindOfDifference(t *testing.T) {
	s := sourceAfter(200)
	orders := rig.SourceRows(s.shop)
	if err := verify(s, orders, s.changelog); err != nil {
		t.Fatalf("sinks that are right: %v", err)
	}

	with := func(row rig.Row, column, value string) rig.Row {
		row = maps.Clone(row)
		row[column] = value
		return row
	}
	// Each spoils the last row, which in the changelog no later change can put right.
	spoilers := map[string]func(last rig.Row) []rig.Row{
		"missing":  func(rig.Row) []rig.Row { return nil },
		"extra":    func(last rig.Row) []rig.Row { return []rig.Row{last, with(last, "id", "0")} },
		"repeated": func(last rig.Row) []rig.Row { return []rig.Row{last, last} },
		"changed":  func(last rig.Row) []rig.Row { return []rig.Row{with(last, "total", "0.00")} },
	}
	for difference, spoil := range spoilers {
		spoiled := func(rows []rig.Row) []rig.Row { return slices.Concat(rows[:len(rows)-1], spoil(rows[len(rows)-1])) }
		for place, err := range map[string]error{
			"StarRocks":            verify(s, spoiled(orders), s.changelog),
			"the lake's changelog": verify(s, orders, spoiled(s.changelog)),
		} {
			if want := place + ": rows that differ from the source: 1\n  " + difference; !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}

	reversed := slices.Clone(s.changelog)
	slices.Reverse(reversed)
	if err := verify(s, orders, reversed); !strings.Contains(fmt.Sprint(err), "the folded lake") {
		t.Errorf("a changelog out of order gave %v", err)
	}
}

func TestCompareTellsNullFromEmpty(t *testing.T) {
	err := rig.Compare([]rig.Row{{"id": "1"}}, []rig.Row{{"id": "1", "note": ""}}, "id")
	if want := `changed: id=1: note is "", not NULL`; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
