package expr

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"

	"sidereal/internal/testbed/standin/internal/types"
)

type function struct {
	params []types.Kind
	// optional counts the last parameters that may be left out.
	optional int
	result   types.Kind
	// ofNull is the result when any argument is NULL.
	ofNull types.Value
	call   func(s Scope, args []types.Value) types.Value
}

var (
	oneText   = []types.Kind{types.Varchar}
	oneBitmap = []types.Kind{types.Bitmap}
	oneHLL    = []types.Kind{types.HLL}
)

var functions = map[string]function{
	"to_binary":       {params: []types.Kind{types.Varchar, types.Varchar}, optional: 1, result: types.Varbinary, call: toBinary},
	"hex":             {params: []types.Kind{types.Varbinary}, result: types.Varchar, call: toHex},
	"concat":          {params: []types.Kind{types.Varchar, types.Varchar}, result: types.Varchar, call: concat},
	"parse_json":      {params: oneText, result: types.JSON, call: parseJSON},
	"from_unixtime":   {params: []types.Kind{types.BigInt}, result: types.Varchar, call: fromUnixtime},
	"unhex":           {params: oneText, result: types.Varchar, call: toBinary},
	"current_role":    {result: types.Varchar, call: func(s Scope, _ []types.Value) types.Value { return s.Role }},
	"current_version": {result: types.Varchar, call: func(s Scope, _ []types.Value) types.Value { return s.Version }},

	"hll_hash":        {params: oneText, result: types.HLL, ofNull: emptySketch, call: hllHash},
	"hll_empty":       {result: types.HLL, call: func(Scope, []types.Value) types.Value { return emptySketch }},
	"hll_cardinality": {params: oneHLL, result: types.BigInt, call: hllCardinality},
	"hll_serialize":   {params: oneHLL, result: types.Varchar, call: func(_ Scope, args []types.Value) types.Value { return args[0] }},
	"hll_deserialize": {params: oneText, result: types.HLL, ofNull: emptySketch, call: hllDeserialize},

	"to_bitmap":          {params: oneText, result: types.Bitmap, call: toBitmap},
	"bitmap_empty":       {result: types.Bitmap, call: func(Scope, []types.Value) types.Value { return emptySketch }},
	"bitmap_count":       {params: oneBitmap, result: types.BigInt, ofNull: int64(0), call: bitmapCount},
	"bitmap_contains":    {params: []types.Kind{types.Bitmap, types.BigInt}, result: types.Boolean, call: bitmapContains},
	"bitmap_from_string": {params: oneText, result: types.Bitmap, call: bitmapFromString},
	"bitmap_to_string":   {params: oneBitmap, result: types.Varchar, call: bitmapToString},
	"base64_to_bitmap":   {params: oneText, result: types.Bitmap, call: base64ToBitmap},
	// The server does not look for NULL here, and so encodes the empty bitmap that lies beneath it.
	"bitmap_to_base64": {params: oneBitmap, result: types.Varchar, ofNull: "AA==", call: bitmapToBase64},
}

// toBinary turns bad hex into no bytes, not into NULL, and takes an unknown format for hex.
func toBinary(_ Scope, args []types.Value) types.Value {
	input, format := args[0].(string), "hex"
	if len(args) == 2 {
		format = strings.ToLower(args[1].(string))
	}
	switch format {
	case "utf8":
		return input
	case "encode64":
		if decoded, err := base64.StdEncoding.DecodeString(input); err == nil && input != "" {
			return string(decoded)
		}
		return nil
	}
	decoded, err := hex.DecodeString(input)
	if err != nil {
		return ""
	}
	return string(decoded)
}

func toHex(_ Scope, args []types.Value) types.Value {
	return strings.ToUpper(hex.EncodeToString([]byte(args[0].(string))))
}

func concat(_ Scope, args []types.Value) types.Value { return args[0].(string) + args[1].(string) }

func parseJSON(_ Scope, args []types.Value) types.Value {
	value, _ := types.Type{Kind: types.JSON}.ReadText(args[0].(string))
	return value
}

func fromUnixtime(s Scope, args []types.Value) types.Value {
	const lastSecond = 253402243199
	seconds := args[0].(int64)
	if seconds < 0 || seconds > lastSecond {
		return nil
	}
	return time.Unix(seconds, 0).In(s.Zone).Format(time.DateTime)
}
