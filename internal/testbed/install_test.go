package testbed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMissingPrerequisitesNameTheFix(t *testing.T) {
	for problem, javaVersion := range map[string]string{
		"no working java": "",
		"is version 8":    "1.8.0_392",
		"is version 11":   "11.0.22",
		"Maven (mvn)":     "21",
	} {
		t.Run(problem, func(t *testing.T) {
			programs := t.TempDir()
			if javaVersion != "" {
				script := "#!/bin/sh\necho 'openjdk version \"" + javaVersion + "\"' >&2\n"
				mustSucceed(t, os.WriteFile(filepath.Join(programs, "java"), []byte(script), 0o700))
			}
			t.Setenv("PATH", programs)
			t.Setenv("SIDEREAL_CACHE", t.TempDir())
			t.Setenv("SIDEREAL_RUN", t.TempDir())
			_, err := Acquire(t.Context(), nil)
			if err == nil || !strings.Contains(err.Error(), problem) || !strings.Contains(err.Error(), " install ") {
				t.Errorf("got %v, want %q and an install command", err, problem)
			}
		})
	}
}

func TestOnlyACompleteInstallationIsKept(t *testing.T) {
	t.Setenv("SIDEREAL_CACHE", t.TempDir())
	attempt := func(file string, outcome error) (string, error) {
		return install(t.Context(), nil, "program", func(folder string) error {
			return errors.Join(os.WriteFile(filepath.Join(folder, file), nil, 0o600), outcome)
		})
	}
	if _, err := attempt("failed", errors.New("interrupted")); err == nil {
		t.Fatal("the failure was not reported")
	}
	_, err := attempt("complete", nil)
	mustSucceed(t, err)
	folder, err := attempt("needless", nil)
	mustSucceed(t, err)
	if files, _ := os.ReadDir(folder); len(files) != 1 || files[0].Name() != "complete" {
		t.Errorf("installed %v, want only the complete attempt", files)
	}
}
