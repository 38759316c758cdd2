package offload

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse"
)

// The table properties of a changelog. docs/lake.md describes their values.
const (
	formatProperty   = "sidereal.changelog-format"
	keyProperty      = "sidereal.key"
	marksProperty    = "sidereal.marks"
	segmentsProperty = "sidereal.segments"

	format = 1
)

var errNotChangelog = errors.New("it exists but is not a changelog that sidereal wrote; remove it, or give the table another name")

type storedMark struct {
	stream
	Ledger int64 `json:"ledger"`
	Entry  int64 `json:"entry"`
	Index  int32 `json:"index"`
}

type storedSegments struct {
	stream
	Ledgers []ledgerRange `json:"ledgers"`
}

func (h holdings) sortedStreams() []stream {
	return slices.SortedFunc(maps.Keys(h), func(a, b stream) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Identity, b.Identity))
	})
}

func tableProperties(source *cdc.Table, held holdings) (map[string]string, error) {
	key, marks, segments := []string{}, []storedMark{}, []storedSegments{}
	for _, i := range source.Key {
		key = append(key, source.Columns[i].Name)
	}
	for _, s := range held.sortedStreams() {
		mark := held[s].mark
		marks = append(marks, storedMark{s, mark.Ledger, mark.Entry, mark.Index})
		segments = append(segments, storedSegments{s, held[s].ledgers})
	}
	properties := map[string]string{formatProperty: strconv.Itoa(format)}
	for name, value := range map[string]any{keyProperty: key, marksProperty: marks, segmentsProperty: segments} {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		properties[name] = string(text)
	}
	return properties, nil
}

func readHoldings(table *lakehouse.Table) (holdings, error) {
	switch found := table.Property(formatProperty); found {
	case strconv.Itoa(format):
	case "":
		return nil, fault.Setup(errNotChangelog)
	default:
		return nil, fault.Setupf("it has changelog format %s, and this sidereal knows only format %d; upgrade sidereal", found, format)
	}
	var (
		marks    []storedMark
		segments []storedSegments
	)
	for name, into := range map[string]any{marksProperty: &marks, segmentsProperty: &segments} {
		if err := json.Unmarshal([]byte(table.Property(name)), into); err != nil {
			return nil, fault.Setupf("its property %s is damaged (%w); restore it from the previous metadata file", name, err)
		}
	}
	held := holdings{}
	for _, m := range marks {
		held[m.stream] = &holding{mark: cdc.Position{Ledger: m.Ledger, Entry: m.Entry, Index: m.Index}}
	}
	for _, s := range segments {
		if h := held[s.stream]; h != nil {
			h.ledgers = s.Ledgers
		}
	}
	return held, nil
}
