package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"sidereal/internal/testbed/standin/internal/types"
)

// emptySketch is the empty BITMAP and the empty HLL.
const emptySketch = "\x00"

// The first byte of a serialized bitmap.
const (
	single32Form  = 1
	roaring32Form = 2
	single64Form  = 3
	roaring64Form = 4
	// setForm lists a hash set, in no fixed order.
	setForm = 10
)

var little = binary.LittleEndian

// bitmapOf serializes members.
func bitmapOf(members []uint64) string {
	slices.Sort(members)
	members = slices.Compact(members)
	switch {
	case len(members) == 0:
		return emptySketch
	case len(members) == 1 && members[0] <= math.MaxUint32:
		return string(little.AppendUint32([]byte{single32Form}, uint32(members[0])))
	case len(members) == 1:
		return string(little.AppendUint64([]byte{single64Form}, members[0]))
	}
	var (
		highs []uint32
		lows  []*roaring.Bitmap
	)
	for _, member := range members {
		if high := uint32(member >> 32); highs == nil || highs[len(highs)-1] != high {
			highs, lows = append(highs, high), append(lows, roaring.New())
		}
		lows[len(lows)-1].Add(uint32(member))
	}
	wide := members[len(members)-1] > math.MaxUint32
	out := bytes.NewBuffer([]byte{roaring32Form})
	if wide {
		out = bytes.NewBuffer(binary.AppendUvarint([]byte{roaring64Form}, uint64(len(highs))))
	}
	for i, low := range lows {
		if wide {
			out.Write(little.AppendUint32(nil, highs[i]))
		}
		_, _ = low.WriteTo(out) // A buffer takes everything.
	}
	return out.String()
}

// bitmapMembers reads a serialized bitmap, which is not empty, and returns its members in order.
func bitmapMembers(serialized string) (members []uint64, valid bool) {
	form, rest := serialized[0], []byte(serialized[1:])
	switch {
	case serialized == emptySketch:
		return nil, true
	case form == single32Form && len(rest) == 4:
		return []uint64{uint64(little.Uint32(rest))}, true
	case form == single64Form && len(rest) == 8:
		return []uint64{little.Uint64(rest)}, true
	case form == setForm && len(rest) >= 4 && int(little.Uint32(rest))*8 == len(rest)-4:
		for member := range slices.Chunk(rest[4:], 8) {
			members = append(members, little.Uint64(member))
		}
		slices.Sort(members)
		return slices.Compact(members), true
	case form == roaring32Form, form == roaring64Form:
		return roaringMembers(bytes.NewReader(rest), form == roaring64Form)
	}
	return nil, false
}

func roaringMembers(in *bytes.Reader, wide bool) (members []uint64, valid bool) {
	parts := uint64(1)
	if wide {
		var err error
		if parts, err = binary.ReadUvarint(in); err != nil {
			return nil, false
		}
	}
	for range parts {
		var high uint32
		if wide && binary.Read(in, little, &high) != nil {
			return nil, false
		}
		low := roaring.New()
		if _, err := low.ReadFrom(in); err != nil || low.Validate() != nil {
			return nil, false
		}
		for _, member := range low.ToArray() {
			members = append(members, uint64(high)<<32|uint64(member))
		}
	}
	return members, true
}

func membersOf(bitmap types.Value) []uint64 {
	members, _ := bitmapMembers(bitmap.(string))
	return members
}

// rehashed reverses the eight-byte members that follow a header. The server lists them as its hash set holds them,
// so a sketch and its copy need not have the same bytes.
func rehashed(serialized []byte, header int) string {
	members := slices.Collect(slices.Chunk(serialized[header:], 8))
	slices.Reverse(members)
	return string(serialized[:header]) + string(bytes.Join(members, nil))
}

func toBitmap(_ Scope, args []types.Value) types.Value {
	member, err := strconv.ParseUint(args[0].(string), 10, 64)
	if err != nil {
		return nil
	}
	return bitmapOf([]uint64{member})
}

func bitmapFromString(_ Scope, args []types.Value) types.Value {
	var members []uint64
	for text := range strings.FieldsFuncSeq(args[0].(string), func(c rune) bool { return c == ',' }) {
		member, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return nil
		}
		members = append(members, member)
	}
	return bitmapOf(members)
}

func bitmapToString(_ Scope, args []types.Value) types.Value {
	var texts []string
	for _, member := range membersOf(args[0]) {
		texts = append(texts, strconv.FormatUint(member, 10))
	}
	return strings.Join(texts, ",")
}

func bitmapCount(_ Scope, args []types.Value) types.Value { return int64(len(membersOf(args[0]))) }

func bitmapContains(_ Scope, args []types.Value) types.Value {
	if slices.Contains(membersOf(args[0]), uint64(args[1].(int64))) {
		return int64(1)
	}
	return int64(0)
}

func bitmapToBase64(_ Scope, args []types.Value) types.Value {
	return base64.StdEncoding.EncodeToString([]byte(args[0].(string)))
}

// base64ToBitmap gives NULL for what is not base64, but silently the empty bitmap for bytes that are no bitmap.
func base64ToBitmap(_ Scope, args []types.Value) types.Value {
	serialized, err := base64.StdEncoding.DecodeString(args[0].(string))
	if err != nil || len(serialized) == 0 {
		return nil
	}
	if _, valid := bitmapMembers(string(serialized)); !valid {
		return emptySketch
	}
	if serialized[0] == setForm {
		return rehashed(serialized, 5)
	}
	return string(serialized)
}
