package engine

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sidereal/internal/testbed"
)

//go:embed java spark hudi flink flinkplanner python/driver.py python/requirements.txt fakesnow/snowflake_sql.py fakesnow/requirements.txt
var sources embed.FS

// install returns a folder of the cache that build has made from copies of the sources. The folder's name
// follows their contents, so a change to them installs anew.
func install(ctx context.Context, name string, paths []string, build func(folder string) error) (string, error) {
	digest, contents := sha256.New(), map[string][]byte{}
	for _, path := range paths {
		text, err := sources.ReadFile(path)
		if err != nil {
			return "", err
		}
		digest.Write(text)
		contents[filepath.Base(path)] = text
	}
	return testbed.InstallOutsideTest(ctx, fmt.Sprintf("%s-%x", name, digest.Sum(nil)[:4]), func(folder string) error {
		for file, text := range contents {
			if err := os.WriteFile(filepath.Join(folder, file), text, 0o644); err != nil {
				return err
			}
		}
		return build(folder)
	})
}

// The JVM's tunings. Small, short jobs only lose by more threads for the collector and by the optimizing compiler.
var (
	forShortJobs  = []string{"-XX:+UseSerialGC", "-Xms512m", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"}
	forThroughput = []string{"-XX:+UseParallelGC"}
)

// installJars returns the class path of a folder's pom.xml.
func installJars(ctx context.Context, name string) (string, error) {
	libraries, err := install(ctx, name, []string{name + "/pom.xml"}, func(folder string) error {
		return testbed.Maven(ctx, folder, "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars")
	})
	return filepath.Join(libraries, "jars", "*"), err
}

func sparkHudiCommand(ctx context.Context, options []string) (*exec.Cmd, error) {
	bundle, err := installJars(ctx, "hudi")
	if err != nil {
		return nil, err
	}
	return javaCommand(ctx, Spark, append(options, "-Dspark.serializer=org.apache.spark.serializer.KryoSerializer"), bundle)
}

func javaCommand(ctx context.Context, kind Kind, options []string, moreJars ...string) (*exec.Cmd, error) {
	name := string(kind)
	jars, err := installJars(ctx, name)
	if err != nil {
		return nil, err
	}
	classes, err := install(ctx, name+"-driver", []string{name + "/pom.xml", name + "/Main.java", "java/Driver.java"}, func(folder string) error {
		compile := exec.CommandContext(ctx, "javac", "-proc:none", "-cp", jars, "Main.java", "Driver.java")
		compile.Dir = folder
		return testbed.RunQuietly(compile)
	})
	if err != nil {
		return nil, err
	}
	usual := []string{
		"-Xmx2g", "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData",
		"-XX:+DisplayVMOutputToStderr", // or the JVM's reason for exiting is taken for a reply
		"-Djava.io.tmpdir=.", "-Duser.home=.", "-Duser.timezone=UTC", "-Djava.net.preferIPv4Stack=true",
		"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	}
	for _, opened := range []string{
		"java.io", "java.lang", "java.lang.invoke", "java.net", "java.nio", "java.time", "java.util",
		"java.util.concurrent", "java.util.concurrent.atomic", "sun.net", "sun.nio.ch", "sun.util.calendar",
	} {
		usual = append(usual, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	classPath := strings.Join(append([]string{classes, jars}, moreJars...), string(filepath.ListSeparator))
	return exec.Command("java", slices.Concat(usual, options, []string{"-cp", classPath, "Main"})...), nil
}

func pythonCommand(ctx context.Context, kind Kind) (*exec.Cmd, error) {
	name, packagesName, script := "python", "python-engines", "driver.py"
	if kind == Fakesnow { // which needs another DuckDB
		name, packagesName, script = "fakesnow", "fakesnow", "snowflake_sql.py"
	}
	// Of a virtual environment that was moved, the interpreter still works.
	python := func(folder string) string { return filepath.Join(folder, "venv", "bin", "python") }
	packages, err := install(ctx, packagesName, []string{name + "/requirements.txt"}, func(folder string) error {
		for _, command := range [][]string{
			{"python3", "-m", "venv", "venv"},
			{python(folder), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", "requirements.txt"},
		} {
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Dir = folder
			if err := testbed.RunQuietly(cmd); err != nil {
				return fmt.Errorf("%w\nThis needs Python 3.11 or newer with venv; on Debian: apt-get install python3-venv", err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	driver, err := install(ctx, name+"-driver", []string{name + "/" + script}, func(string) error { return nil })
	return exec.Command(python(packages), filepath.Join(driver, script), string(kind)), err
}
