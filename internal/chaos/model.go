package chaos

import (
	"fmt"
	"strconv"
)

// The source is a few tables of rows (id, version, value). Each event takes one id to its next version, from 1
// on, and all else about it follows from the two. So the latest versions stand for the whole history.
const (
	ids = 2048
	// lifetime is the number of versions from one insert of a keyed row to the next. The last is a delete.
	lifetime = 7
)

// table is a source table. One that is not keyed only takes inserts, which StarRocks appends.
type table struct {
	name  string
	topic int
	keyed bool
}

// A topic has two tables, so that a batch has two loads. There are two topics, so that lake jobs can be split.
var (
	topics = [...]string{"bank", "store"}
	tables = [...]table{{"accounts", 0, true}, {"audit", 0, false}, {"stock", 1, true}, {"sales", 1, false}}
)

// versions has a version of each id of each table.
type versions [len(tables)][ids]int

// The kinds of change.
const (
	insert       = "+I"
	updateBefore = "-U"
	updateAfter  = "+U"
	deletion     = "-D"
)

// kindOf returns the last change of the event that makes a version.
func (t table) kindOf(version int) string {
	switch {
	case !t.keyed || version%lifetime == 1:
		return insert
	case version%lifetime == 0:
		return deletion
	}
	return updateAfter
}

// rowOf returns the version of a keyed row after an event, or 0 if there is none.
func (t table) rowOf(version int) int {
	if t.kindOf(version) == deletion {
		return 0
	}
	return version
}

// model gives the values of rows.
type model struct {
	seed uint64
	// padding ends every value.
	padding string
}

func (m model) appendValue(dst []byte, table, id, version int) []byte {
	mixed := (m.seed + uint64(table)<<60 + uint64(id)<<32 + uint64(version)) * 0x9e3779b97f4a7c15
	return append(strconv.AppendUint(dst, mixed^mixed>>29, 36), m.padding...)
}

// event returns the Debezium message that makes a version.
func (m model) event(table, id, version int) []byte {
	kind := tables[table].kindOf(version)
	row := func(dst []byte, exists bool, version int) []byte {
		if !exists {
			return append(dst, "null"...)
		}
		dst = fmt.Appendf(dst, `{"id":%d,"version":%d,"value":"`, id, version)
		return append(m.appendValue(dst, table, id, version), `"}`...)
	}
	text := append(make([]byte, 0, 224+2*len(m.padding)), `{"before":`...)
	text = append(row(text, kind != insert, version-1), `,"after":`...)
	return fmt.Appendf(row(text, kind != deletion, version), `,"source":{"db":"app","table":"%s"},"op":"%s"}`, tables[table].name, operations[kind])
}

var operations = map[string]string{insert: "c", updateAfter: "u", deletion: "d"}
