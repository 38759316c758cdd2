package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

type schemaKey struct{ topic, identity, version string }

// schemaCache fetches each schema version once.
type schemaCache struct {
	admin   *admin
	schemas sync.Map // schemaKey to *topicSchema
	// descriptions takes their place in a Verbatim source.
	descriptions sync.Map // schemaKey to json.RawMessage
}

func schemaPath(topic string, version uint64) string {
	return fmt.Sprintf("schemas/%s/schema/%d", topicName(topic), version)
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
	if err := c.admin.get(ctx, schemaPath(partition.Topic, number), &info); errors.Is(err, errNotFound) {
		return nil, fault.Setupf("its schema, version %d, was deleted from Pulsar's registry, and says how to read it: %w", number, err)
	} else if err != nil {
		return nil, fmt.Errorf("fetch schema version %d: %w", number, err)
	}
	schema, err := info.parse()
	if err != nil {
		return nil, fault.Setupf("schema version %d: %w", number, err)
	}
	cached, _ := c.schemas.LoadOrStore(key, schema)
	return cached.(*topicSchema), nil
}

// schemaInfo is the admin API's description of a schema, or of one side of a KeyValue schema.
type schemaInfo struct {
	Type, Data string
	Properties map[string]string
}

func (info *schemaInfo) parse() (_ *topicSchema, err error) {
	schema, key, value := &topicSchema{}, &schemaInfo{}, info
	if info.Type == "KEY_VALUE" {
		if key, value, err = info.sides(); err != nil {
			return nil, fmt.Errorf("its KeyValue definition is damaged: %w", err)
		}
		if schema.layout = inline; info.Properties["kv.encoding.type"] == "SEPARATED" {
			schema.layout = separated
		}
	}
	var wire cdc.WireSchema
	if wire.Value, wire.ValueForm, err = value.content(); err != nil {
		return nil, fmt.Errorf("its values %w; have the producer write AVRO, JSON, STRING or BYTES", err)
	}
	if schema.primitiveKey = primitiveKeys[key.Type]; schema.primitiveKey != nil {
		wire.Key, err = []byte(schema.primitiveKey.definition), key.checkCharset()
	} else {
		wire.Key, wire.KeyForm, err = key.content()
	}
	if err != nil {
		return nil, fmt.Errorf("its keys %w; have the producer write AVRO, JSON, STRING, BYTES or integers", err)
	}
	if wire.Key != nil || wire.Value != nil {
		schema.wire = &wire
	}
	return schema, nil
}

func (info *schemaInfo) sides() (key, value *schemaInfo, err error) {
	var definitions struct{ Key, Value json.RawMessage }
	if err := json.Unmarshal([]byte(info.Data), &definitions); err != nil {
		return nil, nil, err
	}
	if key, err = info.side("key", definitions.Key); err == nil {
		value, err = info.side("value", definitions.Value)
	}
	return key, value, err
}

func (info *schemaInfo) side(name string, definition json.RawMessage) (side *schemaInfo, err error) {
	side = &schemaInfo{Type: info.Properties[name+".schema.type"]}
	if string(definition) != `""` {
		side.Data = string(definition)
	}
	if properties := info.Properties[name+".schema.properties"]; properties != "" {
		err = json.Unmarshal([]byte(properties), &side.Properties)
	}
	return side, err
}

// content returns the definition and form of a type that decoders read. Its error continues "its values".
func (info *schemaInfo) content() (definition []byte, form cdc.WireForm, err error) {
	switch info.Type {
	case "", "NONE", "BYTES", "STRING":
		return nil, form, info.checkCharset()
	case "JSON":
	case "AVRO":
		form.Avro = true
		offset := cmp.Or(info.Properties["__AVRO_READ_OFFSET__"], "0")
		if form.Offset, err = strconv.Atoi(offset); err != nil || form.Offset < 0 {
			return nil, form, fmt.Errorf("have the __AVRO_READ_OFFSET__ %.40q, which is no count of bytes", offset)
		}
	default:
		return nil, form, fmt.Errorf("are %.40s, which cannot be read", info.Type)
	}
	if info.Data != "" {
		definition = []byte(info.Data)
	} else if form.Avro {
		err = errors.New("are AVRO with no definition")
	}
	return definition, form, err
}

func (info *schemaInfo) checkCharset() error {
	if charset := info.Properties["__charset"]; charset != "" && charset != "UTF-8" && charset != "US-ASCII" {
		return fmt.Errorf("are text in %.40s rather than UTF-8", charset)
	}
	return nil
}
