package snowcontract_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSQL_Identifiers(t *testing.T) {
	a := anyAccount(t)
	for _, name := range []string{`plain$1`, `"plain$1"`, `"a.b ""c"" \"`, `"TABLE"`} {
		a.Query("CREATE TABLE " + name + " (v VARIANT)")
	}
	a.equal("tables", []string{`PLAIN$1`, `TABLE`, `a.b "c" \`, `plain$1`}, slices.Sorted(slices.Values(a.Names("TABLES"))))
	a.refuses(`CREATE TABLE "PLAIN$1" (v VARIANT)`, 2002)
	a.refuses(`CREATE TABLE table (v VARIANT)`, 1003)
	a.refuses(`CREATE TABLE 1st (v VARIANT)`, 1003)
	a.refuses(`CREATE TABLE a-b (v VARIANT)`, 1003)
	a.refuses(`DESCRIBE TABLE "Plain$1"`, 2003)
	a.Query("CREATE TABLE " + strings.Repeat("N", 255) + " (v VARIANT)")
	if _, err := a.Try(t.Context(), "CREATE TABLE "+strings.Repeat("N", 256)+" (v VARIANT)"); err == nil {
		t.Error("a name of 256 characters was accepted")
	}
}

func TestSQL_LiteralsAndPatterns(t *testing.T) {
	a := anyAccount(t)
	for _, name := range []string{`A_B`, `AXB`, `"IT'S"`} {
		a.Query("CREATE TABLE " + name + " (v VARIANT)")
	}
	for pattern, want := range map[string]string{`a_b`: "AXB A_B", `A\\_B`: "A_B", `A\_B`: "AXB A_B", `IT''S`: "IT'S", `IT\'%`: "IT'S", `\x41\130\u0042`: "AXB", `A`: ""} {
		names := a.Column("name", "SHOW TABLES LIKE '"+pattern+"' IN SCHEMA "+a.Schema)
		a.equal(pattern, want, strings.Join(slices.Sorted(slices.Values(names)), " "))
	}
	a.refuses(`SHOW TABLES LIKE 'A\' IN SCHEMA `+a.Schema, 1003)
}

func TestSQL_Errors(t *testing.T) {
	a := anyAccount(t).withPipe("")
	a.refuses("SHOW TABLES IN SCHEMA "+a.Database+".nowhere", 2043)
	a.refuses("CREATE STAGE nowhere.st", 2003)
	a.refuses("LIST @nothing", 2003)
	a.refuses("CREATE PIPE q AS "+strings.Replace(pipeBody, "INTO t", "INTO nothing", 1), 2003)
	a.refuses("CREATE PIPE q AS "+strings.Replace(pipeBody, "(metadata,", "(nothing,", 1), 904)
	a.refuses("CREATE VIEW v AS SELECT * FROM "+a.Schema+".nothing", 2003)
	a.refuses("CREATE OR REPLACE VIEW t AS SELECT 1 AS one", 1998)
	a.refuses("DROP PIPE p; DROP STAGE st", 8)
	a.equal("pipes", []string{"P"}, a.Names("PIPES"))
}

func TestSQL_WhatExistsIsKeptAndDescribed(t *testing.T) {
	a := anyAccount(t).withPipe("ON_ERROR = SKIP_FILE")
	created := a.Column("created_on", "SHOW TABLES IN SCHEMA "+a.Schema)
	a.Query("CREATE TABLE IF NOT EXISTS t (other INT)")
	a.Query("ALTER TABLE t ALTER COLUMN content SET NOT NULL")
	a.equal("created_on", created, a.Column("created_on", "SHOW TABLES IN SCHEMA "+a.Schema))
	var described []string
	for _, column := range a.Query("DESCRIBE TABLE t") {
		described = append(described, column["name"]+" "+column["type"]+" "+column["null?"])
	}
	a.equal("columns", []string{"METADATA VARIANT Y", "CONTENT VARIANT N"}, described)
	a.equal("stage", []string{"INTERNAL"}, a.Column("type", "SHOW STAGES IN SCHEMA "+a.Schema))
	a.equal("pipe", []string{pipeBody + " ON_ERROR = SKIP_FILE"}, a.Column("definition", "SHOW PIPES IN SCHEMA "+a.Schema))
}

func TestStage_PutOverwritesOnlyIfToldAndGetReadsBack(t *testing.T) {
	a := anyAccount(t).withPipe("")
	read := func() []byte {
		folder := t.TempDir()
		a.Query("GET '@st/a b/f.gz' 'file://" + folder + "'")
		content, err := os.ReadFile(filepath.Join(folder, "f.gz"))
		a.must(err)
		return content
	}
	a.equal("first", "UPLOADED", a.put("a b/f.gz", "", zipped("1")))
	a.equal("second", "SKIPPED", a.put("a b/f.gz", "", zipped("2")))
	a.equal("content", zipped("1"), read())
	a.equal("third", "UPLOADED", a.put("a b/f.gz", "OVERWRITE = TRUE", zipped("3")))
	a.equal("content", zipped("3"), read())
	a.Query("REMOVE @st")
	a.equal("after REMOVE", "UPLOADED", a.put("a b/f.gz", "", zipped("4")))
}

func TestStage_PathsArePrefixes(t *testing.T) {
	a := anyAccount(t).withPipe("")
	for _, path := range []string{"1/f.gz", "10/f.gz", "2/f.gz", "20/f.gz"} {
		a.put(path, "", make([]byte, 20))
	}
	a.Query("REMOVE @st/1")
	a.Query("REMOVE @st/2/")
	a.Query("REMOVE @st/3/")
	a.equal("names", []string{"st/20/f.gz"}, a.Column("name", "LIST @st"))
	a.equal("the size, with the cipher's padding", []string{"32"}, a.Column("size", "LIST @st"))
}
