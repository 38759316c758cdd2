package exactnum

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// These functions spell eight digits at once, which is several times faster than strconv. They may write to the
// room after the text that they append.

const (
	zeros = 0x3030303030303030
	// eight is the least number of more than eight digits.
	eight = 100_000_000
)

// digitsOf gives each digit of a number below eight a byte, the highest place first.
func digitsOf(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := high | (fours-high*100)<<16
	high = pairs * 103 >> 10 & 0x000f000f000f000f
	return high | (pairs-high*10)<<8
}

// AppendUint writes a number in decimal.
func AppendUint(dst []byte, n uint64) []byte {
	if n >= eight {
		return binary.LittleEndian.AppendUint64(AppendUint(dst, n/eight), digitsOf(n%eight)|zeros)
	}
	digits := digitsOf(n)
	leading := bits.TrailingZeros64(digits|1<<56) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits|zeros)>>(8*leading&63))
	return dst[:len(dst)-leading]
}

// AppendInt writes a number in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return AppendUint(append(dst, '-'), -uint64(n))
	}
	return AppendUint(dst, uint64(n))
}

// AppendFloat writes the shortest text that reads back as the same float of so many bits.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case size != 0 && size < 1e9 && bits == 64:
		// No two numbers of up to 15 digits are the same double, so one that reads back is the shortest.
		if millionths := uint64(size*1e6 + 0.5); float64(millionths)/1e6 == size {
			return appendMillionths(dst, millionths, f < 0)
		}
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendMillionths(dst []byte, n uint64, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	if dst = AppendUint(dst, n/1e6); n%1e6 == 0 {
		return dst
	}
	fraction := digitsOf(n % 1e6 * 100)
	dst = binary.LittleEndian.AppendUint64(append(dst, '.'), fraction|zeros)
	return dst[:len(dst)-bits.LeadingZeros64(fraction)/8]
}
