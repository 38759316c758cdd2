// Package config reads pipeline files in YAML. Every error names its line and what to do about it.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sidereal/cdc/format"
	"sidereal/internal/fault"
	"sidereal/internal/plan"
	"sidereal/internal/textfile"
)

// maxFileBytes is the largest config.
const maxFileBytes = 4 << 20

// Load reads the pipelines in files, and in the .yaml and .yml files of folders.
func Load(paths ...string) (pipelines []*plan.Pipeline, err error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, fault.Setup(err)
	}
	origins := map[string]string{}
	for _, file := range files {
		pipeline, fileErr := loadFile(file)
		if fileErr == nil {
			if other, taken := origins[pipeline.Name]; taken {
				fileErr = fmt.Errorf("%s and %s both have the name %s; give each its own `name`", other, file, pipeline.Name)
			}
			origins[pipeline.Name] = file
		}
		pipelines, err = append(pipelines, pipeline), errors.Join(err, fileErr)
	}
	return pipelines, fault.Setup(err)
}

func listFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path) // opening it says what is wrong, if anything
			continue
		}
		before := len(files)
		for _, entry := range entries {
			extension := strings.ToLower(filepath.Ext(entry.Name()))
			if (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("the folder %s has no .yaml file", path)
		}
	}
	return files, nil
}

func loadFile(path string) (*plan.Pipeline, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(textfile.UTF8(file), maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a config", path, maxFileBytes>>20)
	}
	return parse(path, content, os.LookupEnv)
}

func parse(path string, content []byte, getenv func(string) (string, bool)) (*plan.Pipeline, error) {
	root, err := parseYAML(path, content)
	if err != nil {
		return nil, err
	}
	d := &document{path: path, getenv: getenv}
	pipeline := readPipeline(d.value("", root, root.Line).section())
	return pipeline, d.result()
}

// notInName matches what a pipeline's name cannot have, as it goes into topic names and labels.
var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

const maxNameLength = 64

// CheckName fails for a text that cannot be a pipeline's name.
func CheckName(name string) error {
	if notInName.MatchString(name) || len(name) > maxNameLength {
		return fmt.Errorf("%q is not possible; use up to %d letters, digits, - and _", name, maxNameLength)
	}
	return nil
}

func readPipeline(root *section) *plan.Pipeline {
	name := root.get("name")
	stem := strings.TrimSuffix(filepath.Base(root.path), filepath.Ext(root.path))
	p := &plan.Pipeline{File: root.path, Name: name.filled(notInName.ReplaceAllString(stem, "_"))}
	name.check(CheckName(p.Name))
	readSource(root.get("source").required("{pulsar: …, format: debezium-json}").section(), p)
	for _, item := range root.get("tables").items() {
		table := readTable(item.section(), p.Format.Name == format.Archive)
		item.check(p.Tables.CheckAgrees(&table))
		p.Tables = append(p.Tables, table)
	}
	readDeadLetters(root, p)
	sinks := root.get("sinks").required("{starrocks: …, lake: …}").section()
	if starrocks := sinks.get("starrocks"); starrocks.given() {
		p.StarRocks = readStarRocks(starrocks.section())
	}
	if lake := sinks.get("lake"); lake.given() {
		p.Lake = readLake(lake.section())
	}
	if p.JobCount() == 0 {
		sinks.fail("there is no sink; add `starrocks`, `lake` or both")
	}
	if p.Format.Name == format.Archive {
		settleArchive(root, sinks, p)
	}
	return p
}

// beside resolves a path against the config's folder, so that it does not matter where sidereal is started.
func (d *document) beside(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.path), path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
