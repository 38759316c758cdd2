package chunks

import "encoding/binary"

// runs reads numbers in Parquet's hybrid of run-length encoding and bit packing, as many at a time as are asked for.
type runs struct {
	stored []byte
	width  int
	// left counts the rest of the open run. That repeats value, unless it is packed from a bit of packed on.
	left   int
	value  uint32
	packed []byte
	bit    int
}

func (r *runs) open() error {
	header, n := binary.Uvarint(r.stored)
	count := int(header >> 1)
	if n <= 0 || header >= 1<<33 || r.width > 32 {
		return errDamaged
	}
	r.stored = r.stored[n:]
	if header&1 == 0 || r.width == 0 {
		size := (r.width + 7) / 8
		if size > len(r.stored) {
			return errDamaged
		}
		var value [4]byte
		copy(value[:], r.stored[:size])
		r.left, r.value, r.packed, r.stored = count<<(3*(header&1)), binary.LittleEndian.Uint32(value[:]), nil, r.stored[size:]
		return nil
	}
	// Some writers leave out the padding of the last group of eight.
	size := min(count*r.width, len(r.stored))
	r.left, r.packed, r.bit, r.stored = 8*size/r.width, r.stored, 0, r.stored[size:]
	return nil
}

// skipRepeats passes over the next count numbers if it is quick to see that all are value.
func (r *runs) skipRepeats(value uint32, count int) bool {
	if r.left == 0 && r.open() != nil || r.packed != nil || r.value != value || r.left < count {
		return false
	}
	r.left -= count
	return true
}

func (r *runs) read(into []uint32) error {
	for len(into) > 0 {
		if r.left == 0 {
			if err := r.open(); err != nil {
				return err
			}
		}
		part := into[:min(r.left, len(into))]
		into, r.left = into[len(part):], r.left-len(part)
		if r.packed != nil {
			r.unpack(part)
			continue
		}
		for i := range part {
			part[i] = r.value
		}
	}
	return nil
}

func (r *runs) unpack(into []uint32) {
	packed, bit, width, mask := r.packed, r.bit, r.width, uint64(1)<<r.width-1
	for i := range into {
		var word uint64
		if rest := packed[bit>>3:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			var last [8]byte
			copy(last[:], rest)
			word = binary.LittleEndian.Uint64(last[:])
		}
		into[i], bit = uint32(word>>(bit&7)&mask), bit+width
	}
	r.bit = bit
}
