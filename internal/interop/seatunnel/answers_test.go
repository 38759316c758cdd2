//go:build interop

package seatunnel

import (
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed"
)

var record = flag.Bool("record", false, "record SeaTunnel's answers")

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// classPath has SeaTunnel's changes to the config library before that library.
func classPath(t *testing.T) string {
	pom := read(t, "testdata/pom.xml")
	jars := filepath.Join(testbed.Install(t, fmt.Sprintf("seatunnel-%08x", crc32.ChecksumIEEE(pom)), func(folder string) error {
		if err := os.WriteFile(filepath.Join(folder, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		return testbed.Maven(t.Context(), folder, "dependency:copy-dependencies", "-DoutputDirectory=jars")
	}), "jars")
	return filepath.Join(jars, "seatunnel-config-shade-2.3.10.jar") + string(os.PathListSeparator) + filepath.Join(jars, "*")
}

func TestTheRecordedAnswersAreSeaTunnels(t *testing.T) {
	for kind, stem := range map[string]string{"sql": "../../seatunnel/zeta/testdata/zeta", "hocon": "../../seatunnel/hocon/testdata/syntax"} {
		recorded, fresh := stem+".seatunnel", filepath.Join(t.TempDir(), "answers")
		if *record {
			fresh = recorded
		}
		if err := testbed.RunQuietly(exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-Duser.language=en", "-Duser.country=US",
			"-cp", classPath(t), "testdata/Answers.java", kind, stem+".cases", fresh)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.Split(string(read(t, recorded)), "\n"), strings.Split(string(read(t, fresh)), "\n")); diff != "" {
			t.Errorf("%s is not what SeaTunnel says (-recorded +now):\n%s", recorded, diff)
		}
	}
}
