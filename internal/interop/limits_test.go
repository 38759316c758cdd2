//go:build interop

package interop

import (
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/testbed/engine"
)

// beyond says why a reader cannot take a filter, whoever wrote the table, or returns "". docs/engines.md lists these.
func beyond(reader engine.Kind, table contents, f filter) string {
	for _, t := range f {
		id := t.typeIn(table).ID
		switch {
		case reader == ownScan && strings.Contains(t.path, "."):
			return "a scan has no filters on fields"
		case (reader == engine.PyIceberg || reader == engine.Flink) && id == cdc.Bytes && len(t.operands) > 0:
			return "it hands Iceberg a string for a binary literal"
		case reader == engine.PyIceberg && id == cdc.Double && slices.Contains(t.operands, "0.1") && slices.Contains(table.partitionTerms, t.path):
			return "it reads a double in a manifest as a float"
		case reader == engine.DuckDB && len(t.operands) > 0 && strings.HasPrefix(t.operands[0], "-") &&
			(slices.Contains(table.partitionTerms, "day("+t.path+")") || slices.Contains(table.partitionTerms, "month("+t.path+")")):
			return "it rounds a timestamp before 1970 up to its day or month, where Iceberg rounds down"
		}
	}
	return ""
}
