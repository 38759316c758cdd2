package jsonvalue

import (
	"encoding/binary"
	"math/bits"
)

// Digits are read eight at a time where that is possible: a loop over them mispredicts its end for nearly every value.

const (
	ones     = 0x0101010101010101
	highBits = 0x8080808080808080
	// smallDigits is the most that surely fit an int64.
	smallDigits = 18
)

var powersOfTen = [smallDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// exceeds has the high bit set in the first byte of a word that is greater than that of the limits, and in none before.
func exceeds(word, limits uint64) uint64 { return ((word + (ones*0x7f - limits)) | word) & highBits }

// eightDigits takes a digit's value from each byte, the highest place first.
func eightDigits(word uint64) int64 {
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64((word*10000 + word>>32) & 0xffffffff)
}

// SmallInteger parses the usual integer token, of at most 18 digits.
func SmallInteger(token []byte) (n int64, ok bool) {
	digits, sign := token, int64(1)
	if len(token) > 0 && token[0] == '-' {
		digits, sign = token[1:], -1
	}
	if len(digits) == 0 || len(digits) > smallDigits {
		return 0, false
	}
	for len(digits) > 0 && cap(digits) >= 8 {
		count := min(len(digits), 8)
		word := (binary.LittleEndian.Uint64(digits[:8]) ^ ones*'0') << (uint(64-8*count) & 63)
		if exceeds(word, ones*9) != 0 {
			return 0, false
		}
		n, digits = n*powersOfTen[count]+eightDigits(word), digits[count:]
	}
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return sign * n, true
}

// shortFraction parses the usual text of an amount: at most eight digits, with a point among them.
// The number is unscaled / 10^scale.
func shortFraction(text []byte) (unscaled int64, scale int, ok bool) {
	if len(text) < 3 || len(text) > 9 || cap(text) < 9 {
		return 0, 0, false
	}
	head, tail := binary.LittleEndian.Uint64(text[:8])^ones*'0', binary.LittleEndian.Uint64(text[1:9])^ones*'0'
	point := bits.TrailingZeros64(exceeds(head, ones*9)) / 8
	if point == 0 || point >= len(text)-1 || text[point] != '.' {
		return 0, 0, false
	}
	whole := uint64(1)<<(uint(8*point)&63) - 1
	word := (head&whole | tail&^whole) << (uint(64-8*(len(text)-1)) & 63)
	return eightDigits(word), len(text) - 1 - point, exceeds(word, ones*9) == 0
}
