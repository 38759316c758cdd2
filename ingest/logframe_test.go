package ingest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// history reads frames written as "A0" for a claim, "A1!" for a snapshot and "A2" for a record.
func history(frames string) (string, error) {
	var h logHistory
	for _, f := range strings.Fields(frames) {
		name, snapshot := strings.CutSuffix(f, "!")
		if err := h.add(fmt.Appendf(nil, `{"version":1,"claim":%q,"number":%s,"snapshot":%t,"record":%q}`, name[:1], name[1:], snapshot, name)); err != nil {
			return "", err
		}
	}
	records, err := h.result()
	var names []string
	for _, record := range records {
		names = append(names, strings.Trim(string(record), `"`))
	}
	return strings.Join(names, " "), err
}

func TestLogHistory(t *testing.T) {
	for name, c := range map[string]struct{ frames, want string }{
		"a new log":                          {"A0", ""},
		"owners that died before a snapshot": {"A0 B0 C0", ""},
		"from the last snapshot on":          {"A0 A1! A2 A3! A4 B0", "A3 A4"},
		"repeats":                            {"A0 A0 A1! A2 A3 A2 A3 A4 B0", "A1 A2 A3 A4"},
		"a fenced owner's late frames":       {"A0 A1! A2 B0 A3 B1! A4! A0 A5 B2 C0", "B1 B2"},
		"an owner that wrote nothing":        {"A0 A1! A2 B0 C0", "A1 A2"},
		"a trimmed log":                      {"A501! A502 B0", "A501 A502"},
		"a trim that was partly lost":        {"A499 A500 A501! A502 B0", "A501 A502"},
		"a gap that a snapshot replaces":     {"A0 A1! A3 A4! B0", "A4"},
	} {
		if got, err := history(c.frames); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
	for _, frames := range []string{"A0 A1! A3 B0", "A7 A8 B0"} {
		if _, err := history(frames); !errors.Is(err, errLogBroken) {
			t.Errorf("%s: got %v", frames, err)
		}
	}
}

func TestForeignAndNewerFramesAreRefused(t *testing.T) {
	for payload, want := range map[string]string{
		`{"version":5,"claim":7}`: "newer release", `hello`: "not one of sidereal's", `{"id":1}`: "not one of sidereal's",
	} {
		if err := new(logHistory).add([]byte(payload)); !fault.IsSetup(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", payload, err)
		}
	}
}

func TestFileLogHasOneOwnerAndSurvivesATornAppend(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "state", "job.log")
	source := NewFiles(FileConfig{LogPath: path})
	log, _, err := source.Claim(ctx, "")
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := source.Claim(ctx, ""); !errors.Is(err, cdc.ErrOwned) {
		t.Fatalf("a second claim gave %v", err)
	}
	if err := errors.Join(log.Snapshot(ctx, []byte("1")), log.Append(ctx, []byte("2")),
		log.Snapshot(ctx, []byte("3")), log.Append(ctx, []byte("4")), log.Append(ctx, []byte("5"))); err != nil {
		t.Fatal(err)
	}
	log.Close()
	info, err := os.Stat(path)
	if err != nil || os.Truncate(path, info.Size()-3) != nil {
		t.Fatal("cannot tear the log", err)
	}
	log, records, err := source.Claim(ctx, "")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if diff := cmp.Diff([][]byte{[]byte("3"), []byte("4")}, records); diff != "" {
		t.Error(diff)
	}
}
