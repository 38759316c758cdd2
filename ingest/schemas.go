package ingest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"sidereal/cdc"
)

// topicSchema is one schema version of a topic.
type topicSchema struct {
	// wire is nil where the schema says nothing about the content.
	wire *cdc.WireSchema
	// inline is set where the payload holds both key and value.
	inline bool
}

type schemaKey struct{ topic, identity, version string }

// schemaCache fetches each schema version once.
type schemaCache struct {
	admin   *admin
	schemas sync.Map // schemaKey to *topicSchema
}

func (c *schemaCache) get(ctx context.Context, partition *cdc.Partition, version []byte) (*topicSchema, error) {
	if len(version) != 8 {
		return &topicSchema{}, nil
	}
	key := schemaKey{partition.Topic, partition.Identity, string(version)}
	if cached, ok := c.schemas.Load(key); ok {
		return cached.(*topicSchema), nil
	}
	var info schemaInfo
	number := binary.BigEndian.Uint64(version)
	if err := c.admin.get(ctx, fmt.Sprintf("schemas/%s/schema/%d", topicName(partition.Topic), number), &info); err != nil {
		return nil, fmt.Errorf("fetch schema version %d: %w", number, err)
	}
	schema, err := info.parse()
	if err != nil {
		return nil, fmt.Errorf("schema version %d: %w", number, err)
	}
	cached, _ := c.schemas.LoadOrStore(key, schema)
	return cached.(*topicSchema), nil
}

// schemaInfo is the admin API's description of a schema.
type schemaInfo struct {
	Type, Data string
	Properties map[string]string
}

func (info *schemaInfo) parse() (*topicSchema, error) {
	schema, valueType := &topicSchema{}, info.Type
	wire := &cdc.WireSchema{Value: []byte(info.Data)}
	if info.Type == "KEY_VALUE" {
		var sides struct{ Key, Value json.RawMessage }
		if err := json.Unmarshal([]byte(info.Data), &sides); err != nil {
			return nil, err
		}
		schema.inline, valueType = info.Properties["kv.encoding.type"] != "SEPARATED", info.Properties["value.schema.type"]
		wire.Value = sides.Value
		if keyType := info.Properties["key.schema.type"]; keyType == "JSON" || keyType == "AVRO" {
			wire.Key = sides.Key
		}
	}
	switch valueType {
	case "JSON":
		schema.wire = wire
	case "", "NONE", "BYTES", "STRING":
	default:
		return nil, fmt.Errorf("its values are %s, and only JSON can be read", valueType)
	}
	return schema, nil
}

// splitInline takes apart an INLINE KeyValue payload: each side is a length, -1 for null, and bytes.
func splitInline(payload []byte) (key, value []byte, err error) {
	var sides [2][]byte
	for i := range sides {
		if len(payload) < 4 {
			return nil, nil, errNotInline
		}
		length := max(0, int(int32(binary.BigEndian.Uint32(payload))))
		if payload = payload[4:]; length > len(payload) {
			return nil, nil, errNotInline
		}
		sides[i], payload = payload[:length], payload[length:]
	}
	if len(payload) > 0 {
		return nil, nil, errNotInline
	}
	return sides[0], sides[1], nil
}

var errNotInline = errors.New("the schema says KeyValue INLINE, but the payload is not a key and a value")
