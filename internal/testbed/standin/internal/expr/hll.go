package expr

import (
	"math"

	"sidereal/internal/testbed/standin/internal/types"
)

// The first byte of a serialized HLL.
const (
	// explicitForm lists a set of hashes, in no fixed order.
	explicitForm = 1
	sparseForm   = 2
	fullForm     = 3
)

const hllRegisters = 1 << 14

func hllHash(_ Scope, args []types.Value) types.Value {
	return string(little.AppendUint64([]byte{explicitForm, 1}, murmur64A([]byte(args[0].(string)))))
}

// murmur64A is MurmurHash64A with the server's seed.
func murmur64A(data []byte) uint64 {
	const seed, factor, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*factor
	for ; len(data) >= 8; data = data[8:] {
		word := little.Uint64(data) * factor
		hash = (hash ^ (word^word>>shift)*factor) * factor
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ little.Uint64(tail[:])) * factor
	}
	hash = (hash ^ hash>>shift) * factor
	return hash ^ hash>>shift
}

// hllDeserialize silently gives the empty sketch for bytes that are none.
func hllDeserialize(_ Scope, args []types.Value) types.Value {
	switch in := []byte(args[0].(string)); {
	case len(in) >= 2 && in[0] == explicitForm && len(in) == 2+8*int(in[1]):
		return rehashed(in, 2)
	case len(in) >= 5 && in[0] == sparseForm && len(in) == 5+3*int(little.Uint32(in[1:])),
		len(in) == 1+hllRegisters && in[0] == fullForm:
		return args[0]
	}
	return emptySketch
}

// hllCardinality is exact for a list of hashes. For registers it is the textbook estimate, without the server's corrections.
func hllCardinality(_ Scope, args []types.Value) types.Value {
	sketch := args[0].(string)
	first, step := 1, 1
	switch sketch[0] {
	case emptySketch[0]:
		return int64(0)
	case explicitForm:
		return int64(sketch[1])
	case sparseForm:
		first, step = 7, 3
	}
	const m = float64(hllRegisters)
	sum, zeros := m, m
	for i := first; i < len(sketch); i += step {
		if sketch[i] > 0 {
			sum, zeros = sum-1+math.Exp2(-float64(sketch[i])), zeros-1
		}
	}
	estimate := 0.7213 / (1 + 1.079/m) * m * m / sum
	if estimate <= 2.5*m && zeros > 0 {
		estimate = m * math.Log(m/zeros)
	}
	return int64(math.Round(estimate))
}
