package datafile

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// The eight-byte values of a page mostly differ only in their low bytes. A zstd encoder finds that out for each
// value anew, which takes longer than all other work on the column. So such a page's frame is written here, as
// RFC 8878 defines it: each value is its low bytes as literals, and a copy of the high bytes of the one before.
const (
	wordBytes = 8
	// zstd copies no fewer than three bytes, and has blocks of at most 128 KiB.
	shortestCopy, blockBytes = 3, 128 << 10
	// fewestNarrowWords makes the frame's fixed parts negligible.
	fewestNarrowWords = 1024

	frameMagic = 0xfd2fb528
	// frameDescriptor says that the frame is one segment, whose size follows in four bytes.
	frameDescriptor = 0xa0
	// In a block's header.
	lastBlock, compressedBlock = 1, 2 << 1
	// In the header of literals: stored with a size of 20 bits, or in four Huffman streams with sizes of 18.
	storedLiterals, huffmanLiterals = 3 << 2, 3<<2 | 2
	// sameSequences says that a block's literal lengths, offsets and copy lengths each have a single code.
	sameSequences = 1<<6 | 1<<4 | 1<<2
)

// narrower compresses pages of narrow words.
type narrower struct {
	literals []byte
	huffman  huff0.Scratch
}

// appendFrame appends a zstd frame of a page that ends in so many words, or reports that they are not narrow.
func (n *narrower) appendFrame(frame, page []byte, count int) (_ []byte, ok bool) {
	if count < fewestNarrowWords || len(page) > blockBytes {
		return frame, false
	}
	first := len(page) - count*wordBytes
	sample, differing := binary.LittleEndian.Uint64(page[first:]), uint64(1)
	for rest := page[first:]; len(rest) >= wordBytes; rest = rest[wordBytes:] {
		differing |= binary.LittleEndian.Uint64(rest) ^ sample
	}
	width := (bits.Len64(differing) + 7) / 8
	if wordBytes-width < shortestCopy {
		return frame, false
	}
	frame = append(binary.LittleEndian.AppendUint32(frame, frameMagic), frameDescriptor)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(page)))
	// The levels and the first word are stored. The second word takes the third of the initial offsets,
	// which is 8, by code 1 and a set bit. All others repeat that by code 0, which needs no bits.
	second, third := first+wordBytes, first+2*wordBytes
	frame = append(appendLittleEndian(frame, second<<3, 3), page[:second]...)
	frame = n.appendBlock(frame, page[second:third], width, 0, 1, 0b11)
	return n.appendBlock(frame, page[third:], width, lastBlock, 0, 0b1), true
}

// appendBlock appends words as a sequence each. The highest set bit of sequenceBits only marks their end.
func (n *narrower) appendBlock(frame, words []byte, width, flags int, offsetCode, sequenceBits byte) []byte {
	count := len(words) / wordBytes
	literals := slices.Grow(n.literals[:0], count*width+wordBytes)[:count*width+wordBytes]
	for i := range count {
		binary.LittleEndian.PutUint64(literals[i*width:], binary.LittleEndian.Uint64(words[i*wordBytes:]))
	}
	n.literals = literals[:count*width]

	header := len(frame)
	frame = n.appendLiterals(append(frame, 0, 0, 0))
	if count >= 0x80 {
		frame = append(frame, 0x80|byte(count>>8))
	}
	frame = append(frame, byte(count), sameSequences, byte(width), offsetCode, byte(wordBytes-width-shortestCopy), sequenceBits)
	appendLittleEndian(frame[:header], (len(frame)-header-3)<<3|compressedBlock|flags, 3)
	return frame
}

func (n *narrower) appendLiterals(frame []byte) []byte {
	if len(n.literals) > wordBytes {
		n.huffman.Reuse, n.huffman.WantLogLess = huff0.ReusePolicyNone, 5
		// Its errors only say that Huffman's code gains nothing.
		if coded, _, err := huff0.Compress4X(n.literals, &n.huffman); err == nil {
			return append(appendLittleEndian(frame, len(coded)<<22|len(n.literals)<<4|huffmanLiterals, 5), coded...)
		}
	}
	return append(appendLittleEndian(frame, len(n.literals)<<4|storedLiterals, 3), n.literals...)
}

func appendLittleEndian(dst []byte, value, size int) []byte {
	for i := range size {
		dst = append(dst, byte(value>>(8*i)))
	}
	return dst
}
