package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// formerTypesProperty names the table property that holds what TypesProperty no longer does, for the sake of old snapshots.
const formerTypesProperty = "sidereal.former-column-types"

// formerTypes is the value of formerTypesProperty.
type formerTypes struct {
	Format int `json:"format"`
	// Changes are in the order of their commits.
	Changes []typeChange `json:"changes"`
}

// typeChange has, by field id, the types that a commit replaced or dropped.
type typeChange struct {
	// Until is the last sequence number before that commit.
	Until int64          `json:"until"`
	Types map[int]string `json:"types"`
}

const formerTypesFormat = 1

// AsOf returns the fields that a table had at one of its snapshots.
func AsOf(metadata table.Metadata, snapshot *table.Snapshot) (Fields, error) {
	past := pastMetadata{Metadata: metadata, schema: metadata.CurrentSchema()}
	if id := snapshot.SchemaID; id != nil {
		schemas := metadata.Schemas()
		at := slices.IndexFunc(schemas, func(s *iceberg.Schema) bool { return s.ID == *id })
		if at < 0 {
			return nil, fmt.Errorf("snapshot %d has the schema %d, which the table lacks", snapshot.SnapshotID, *id)
		}
		past.schema = schemas[at]
	}
	types, former, err := recordedTypes(metadata.Properties())
	if err != nil {
		return nil, err
	}
	for _, change := range slices.Backward(former.Changes) {
		if snapshot.SequenceNumber <= change.Until {
			maps.Copy(types, change.Types)
		}
	}
	text, err := json.Marshal(types)
	if err != nil {
		return nil, err
	}
	past.types = string(text)
	return Of(past)
}

// KeepFormerTypes takes the properties that a commit is about to set, TypesProperty among them, and adds what AsOf
// needs of the types that this replaces. Like the table's schemas, they outlive the snapshots in its metadata.
func KeepFormerTypes(metadata table.Metadata, properties iceberg.Properties) error {
	if properties[TypesProperty] == metadata.Properties()[TypesProperty] {
		return nil
	}
	replaced, former, err := recordedTypes(metadata.Properties())
	if err != nil {
		return err
	}
	next, _, err := recordedTypes(properties)
	if err != nil {
		return err
	}
	if maps.DeleteFunc(replaced, func(id int, t string) bool { return next[id] == t }); len(replaced) == 0 {
		return nil
	}
	former.Changes = append(former.Changes, typeChange{metadata.LastSequenceNumber(), replaced})
	text, err := json.Marshal(former)
	properties[formerTypesProperty] = string(text)
	return err
}

func recordedTypes(properties iceberg.Properties) (map[int]string, formerTypes, error) {
	types, former := map[int]string{}, formerTypes{Format: formerTypesFormat}
	for name, into := range map[string]any{TypesProperty: &types, formerTypesProperty: &former} {
		if text, ok := properties[name]; ok {
			if err := json.Unmarshal([]byte(text), into); err != nil {
				return nil, former, fmt.Errorf("property %s: %w", name, err)
			}
		}
	}
	if former.Format != formerTypesFormat {
		return nil, former, fmt.Errorf("property %s has format %d, and this version of sidereal knows only %d", formerTypesProperty, former.Format, formerTypesFormat)
	}
	return types, former, nil
}

// pastMetadata shows Of a table with an earlier schema.
type pastMetadata struct {
	table.Metadata
	schema *iceberg.Schema
	types  string
}

func (m pastMetadata) CurrentSchema() *iceberg.Schema { return m.schema }

func (m pastMetadata) Properties() iceberg.Properties {
	return iceberg.Properties{TypesProperty: m.types}
}
