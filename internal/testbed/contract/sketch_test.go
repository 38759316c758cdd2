package contract_test

import (
	"strings"
	"testing"
)

func TestSketch_BitmapTravelsInBase64(t *testing.T) {
	db := newTable(t, "b BITMAP")
	members := []string{"", "1", "4294967296", "1,2,70000", "5,4294967296,9223372036854775807"}
	for id, text := range members {
		db.Exec("INSERT INTO t VALUES (?, bitmap_from_string(?))", id, text)
	}
	encoded := db.Query("SELECT id, bitmap_to_base64(b) FROM t ORDER BY id")
	wantEqual(t, encoded[:3], []string{"0|AA==", "1|AQEAAAA=", "2|AwAAAAABAAAA"})
	db.Exec("TRUNCATE TABLE t")
	// The last is the form that lists a few members.
	db.Load(strings.Join(encoded, "\n")+"\n5|CgIAAAAJAAAAAAAAAAMAAAAAAAAA", "column_separator: |", "columns: id, b, b=base64_to_bitmap(b)").
		Want("Status=Success")
	db.WantQuery("SELECT bitmap_to_string(b) FROM t ORDER BY id", append(members, "3,9")...)
}

func TestSketch_NullBitmapShowsOnlyThroughAStrictFunction(t *testing.T) {
	db := newTable(t, "b BITMAP")
	db.Load("1\t\\N\n2\t\n3\t!!\n4\tAA==\n5\tAQAAAAA=\n", "columns: id, b, b=base64_to_bitmap(b)", strict).Want("Status=Success")
	db.WantQuery("SELECT bitmap_contains(b, 0) FROM t ORDER BY id", "<null>", "<null>", "<null>", "0", "1")
	db.WantQuery("SELECT b, bitmap_to_base64(b) FROM t WHERE id = 1", "<null>|AA==")
	db.Refuses("SELECT id FROM t WHERE b IS NULL", "couldn't as Predicate")
}

func TestSketch_SerializedHLLIsInsertedButNotLoaded(t *testing.T) {
	db := newTable(t, "h HLL")
	const two = "0102" + "0100000000000000" + "0200000000000000"
	db.Load("1\t"+two, "columns: id, x, h=hll_deserialize(unhex(x))").Want("Status=Fail", "Message~must use hll_hash")
	for id, serialized := range []any{two, "0202000000" + "010003" + "020001", two[:10], "0", nil} {
		db.Exec("INSERT INTO t VALUES (?, hll_deserialize(unhex(?)))", id, serialized)
	}
	db.WantQuery("SELECT hll_cardinality(h) FROM t ORDER BY id", "2", "2", "0", "0", "0")
	db.WantQuery("SELECT hex(hll_serialize(h)) FROM t WHERE id IN (1, 2) ORDER BY id", "0202000000010003020001", "00")
}

// The bytes are from the manual of Apache Doris, from which StarRocks has its HLL.
func TestSketch_HLLListsMurmurHashes(t *testing.T) {
	newDatabase(t).WantQuery("SELECT hex(hll_serialize(hll_hash('abc')))", "010102E574B3AE90EC77")
}
