package dataset

import (
	"fmt"

	"github.com/zeebo/xxh3"
)

// Digest sums up every value of some rows, and the table of each, in any order of rows.
type Digest struct {
	Rows     int64
	Checksum uint64
}

// Add takes in a row of a table.
func (d *Digest) Add(table int, row Row) {
	d.Rows, d.Checksum = d.Rows+1, d.Checksum+checksum(table, row)
}

// Check fails unless the digest is the wanted one.
func (d Digest) Check(want Digest) error {
	if d != want {
		return fmt.Errorf("the final rows are wrong: %d with the checksum %x; want %d with %x", d.Rows, d.Checksum, want.Rows, want.Checksum)
	}
	return nil
}

func checksum(table int, row Row) uint64 {
	sum := uint64(table)
	for _, v := range row {
		switch sum = scramble(sum + 1); {
		case v.Null:
		case v.Text != "":
			sum += xxh3.HashString(v.Text)
		default:
			sum += 1 + scramble(uint64(v.Number))
		}
	}
	return scramble(sum)
}

// scramble maps words one to one.
func scramble(word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	word = (word ^ word>>32) * odd
	return (word ^ word>>29) * odd
}

// Fold applies changes by key, as primary-key tables do, and keeps only a checksum of each row.
type Fold map[[2]int64]uint64

// Apply upserts a row, or deletes that of its key.
func (f Fold) Apply(table int, row Row, deleted bool) {
	if key := [2]int64{int64(table), row[ID].Number}; deleted {
		delete(f, key)
	} else {
		f[key] = checksum(table, row)
	}
}

// Digest sums up the rows that are left.
func (f Fold) Digest() Digest {
	d := Digest{Rows: int64(len(f))}
	for _, sum := range f {
		d.Checksum += sum
	}
	return d
}
