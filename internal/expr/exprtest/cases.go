// Package exprtest reads the expression cases in internal/expr/testdata, and Flink's recorded answers to them.
//
// A file NAME.cases has these lines, besides blank ones and comments after #:
//
//	@columns a INT, b STRING   starts a table, in the zone UTC
//	@row [1, "x"]              adds a row, in Arrow's JSON
//	@zone Europe/Berlin        starts a table with the same rows, in another session zone
//	a + 1                      an expression; with "=> BIGINT" after it, one that is inserted into such a column
//	  differs Title: …         sidereal's answer to the line before, for a reason in differences.txt
//
// NAME.flink has a line of JSON for each expression. Only `go test -tags interop ./internal/interop/expressions -record`
// writes it.
package exprtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// File is a file of cases.
type File struct {
	Name   string
	Tables []*Table
	stem   string
}

// Table is rows, and the expressions that are evaluated on each.
type Table struct {
	Zone    string            `json:"zone"`
	Columns string            `json:"columns"`
	Rows    []json.RawMessage `json:"rows"`
	Cases   []*Case           `json:"cases"`
}

// Case is an expression.
type Case struct {
	SQL  string `json:"sql"`
	Into string `json:"into,omitempty"`
	Line int    `json:"-"`
	// Differences are the lines that start with "differs", without that word.
	Differences []string `json:"-"`
	// Flink is nil if nothing is recorded for this expression on these rows.
	Flink *Answer `json:"-"`
}

// Answer is an engine's reason to refuse an expression, or its type and a value for each row.
type Answer struct {
	Refused *string `json:"refused,omitempty"`
	Type    string  `json:"type,omitempty"`
	// Values are spelled as by celltext.JSON. A row that fails has {"!": "why"}.
	Values []any `json:"values,omitempty"`
}

// Failed reports whether one of an Answer's values stands for a failure.
func Failed(value any) bool {
	object, _ := value.(map[string]any)
	return object["!"] != nil
}

type recorded struct {
	// Rows is a digest of the table, so that an answer is never taken for that to other rows.
	Rows string `json:"rows"`
	SQL  string `json:"sql"`
	Into string `json:"into,omitempty"`
	*Answer
}

func (t *Table) digest() string {
	return fmt.Sprintf("%.3x", sha256.Sum256(fmt.Appendf(nil, "%s %s %s", t.Zone, t.Columns, t.Rows)))
}

// Read returns the files of a folder.
func Read(t testing.TB, folder string) (files []*File) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.cases"))
	if len(paths) == 0 {
		t.Fatalf("no cases in %s: %v", folder, err)
	}
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".cases")
		file := &File{Name: filepath.Base(stem), stem: stem}
		if err := errors.Join(file.readCases(), file.readAnswers()); err != nil {
			t.Fatalf("%s: %v", stem, err)
		}
		files = append(files, file)
	}
	return files
}

func (f *File) readCases() error {
	text, err := os.ReadFile(f.stem + ".cases")
	table := &Table{}
	for i, line := range strings.Split(string(text), "\n") {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "", "#":
		case "@columns":
			table = &Table{Zone: "UTC", Columns: rest, Rows: []json.RawMessage{}}
			f.Tables = append(f.Tables, table)
		case "@zone":
			table = &Table{Zone: rest, Columns: table.Columns, Rows: table.Rows}
			f.Tables = append(f.Tables, table)
		case "@row":
			table.Rows = append(table.Rows, json.RawMessage(rest))
		case "differs":
			last := table.Cases[len(table.Cases)-1]
			last.Differences = append(last.Differences, rest)
		default:
			sql, into, _ := strings.Cut(line, " => ")
			table.Cases = append(table.Cases, &Case{SQL: sql, Into: into, Line: i + 1})
		}
	}
	return err
}

func (f *File) readAnswers() error {
	text, err := os.ReadFile(f.stem + ".flink")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	answers := map[recorded]*Answer{}
	for line := range bytes.Lines(text) {
		var r recorded
		if err := Decode(bytes.NewReader(line), &r); err != nil {
			return err
		}
		answers[recorded{r.Rows, r.SQL, r.Into, nil}] = r.Answer
	}
	for _, table := range f.Tables {
		digest := table.digest()
		for _, c := range table.Cases {
			c.Flink = answers[recorded{digest, c.SQL, c.Into, nil}]
		}
	}
	return err
}

// Decode reads JSON, with its numbers as they are written.
func Decode(from io.Reader, into any) error {
	decoder := json.NewDecoder(from)
	decoder.UseNumber()
	return decoder.Decode(into)
}

// WriteAnswers replaces the file's recording.
func (f *File) WriteAnswers() error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, table := range f.Tables {
		for _, c := range table.Cases {
			if err := encoder.Encode(recorded{table.digest(), c.SQL, c.Into, c.Flink}); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(f.stem+".flink", text.Bytes(), 0o644)
}
