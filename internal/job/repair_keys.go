package job

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/fold"
)

// keyColumn is a column of the key by which a repair's rows are watched.
type keyColumn struct {
	Name string `json:"name"`
	// Family is shared by the types that spell equal values alike.
	Family cdc.TypeID `json:"family"`
}

func familyOf(t cdc.Type) cdc.TypeID {
	switch t.ID {
	case cdc.Boolean, cdc.TinyInt, cdc.SmallInt, cdc.Int, cdc.BigInt, cdc.LargeInt, cdc.Decimal:
		return cdc.Numeric
	case cdc.Date:
		return cdc.Timestamp
	}
	return t.ID
}

func keyColumnsOf(table *cdc.Table) (key []keyColumn) {
	for _, i := range table.Key {
		key = append(key, keyColumn{table.Columns[i].Name, familyOf(table.Columns[i].Type)})
	}
	return key
}

// keyDigest stands for a key. Keys that share one by chance are only left out of a repair together.
//
// A repair may have a key in another type than the job does, as when StarRocks keeps it as text. The loose digest is
// for those: it passes over the zeros, signs and separators in which two spellings of a number or a time can differ.
type keyDigest struct{ exact, loose uint64 }

const keyDigestBytes = 16

func (d keyDigest) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, d.exact), d.loose)
}

func readDigests(packed []byte) (digests []keyDigest) {
	for ; len(packed) >= keyDigestBytes; packed = packed[keyDigestBytes:] {
		digests = append(digests, keyDigest{binary.BigEndian.Uint64(packed), binary.BigEndian.Uint64(packed[8:])})
	}
	return digests
}

// digester returns nil if the changes lack a column of the key. alike is set if their exact digests count.
func digester(changes *cdc.Changes, key []keyColumn) (digest func(row int) keyDigest, alike bool) {
	types, values := make([]cdc.Type, len(key)), make([]celltext.Appender, len(key))
	alike = true
	for i, column := range key {
		at := changes.Table.ColumnIndex(column.Name)
		if at < 0 {
			return nil, false
		}
		types[i] = changes.Table.Columns[at].Type
		values[i] = celltext.OrNull(changes.Record.Column(at), "", fold.KeyText(types[i], changes.Record.Column(at)))
		alike = alike && familyOf(types[i]) == column.Family
	}
	var text, value []byte
	return func(row int) (d keyDigest) {
		text = text[:0]
		for i := range key {
			value = values[i](value[:0], row)
			text = append(append(text, shortest(types[i], value)...), 0xff) // no UTF-8 has this byte
		}
		d.exact = xxh3.Hash(text)
		d.loose = xxh3.Hash(slices.DeleteFunc(text, func(c byte) bool { return strings.IndexByte("0+-:. TZ", c) >= 0 }))
		return d
	}, alike
}

// keySet has some keys, and says which of them have changed.
type keySet struct {
	exact, loose map[uint64]bool
	// all is set by a truncation, and by changes whose keys cannot be told.
	all bool
}

func (s *keySet) add(digests []keyDigest) {
	if s.exact == nil {
		s.exact, s.loose = map[uint64]bool{}, map[uint64]bool{}
	}
	for _, d := range digests { // a request may come twice, and must not undo a change
		if !s.exact[d.exact] {
			s.exact[d.exact] = false
		}
		if !s.loose[d.loose] {
			s.loose[d.loose] = false
		}
	}
}

// note reports whether the changes concern a key of the set that had not changed.
func (s *keySet) note(changes *cdc.Changes, key []keyColumn) (news bool) {
	if s.all {
		return false
	}
	digest, alike := digester(changes, key)
	if s.all = digest == nil || slices.Contains(changes.Kinds, cdc.Truncate); s.all {
		return true
	}
	for row := range changes.Kinds {
		d := digest(row)
		marks, hash := s.exact, d.exact
		if !alike {
			marks, hash = s.loose, d.loose
		}
		if changed, has := marks[hash]; has && !changed {
			marks[hash], news = true, true
		}
	}
	return news
}

// changed is also true of a key that is not in the set.
func (s *keySet) changed(d keyDigest) bool {
	changed, has := s.exact[d.exact]
	return s.all || changed || !has || s.loose[d.loose]
}

// rowSet has a bit for each row.
type rowSet []byte

func (s rowSet) has(row int) bool { return row/8 < len(s) && s[row/8]&(1<<(row%8)) != 0 }

func (s *rowSet) add(row int) {
	*s = append(*s, make([]byte, max(0, row/8+1-len(*s)))...)
	(*s)[row/8] |= 1 << (row % 8)
}
