// Package archive makes one row of each message, whatever it holds. docs/archive.md describes the columns.
package archive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

var (
	bytesType, numberType = cdc.Type{ID: cdc.Bytes}, cdc.Type{ID: cdc.BigInt}

	propertyType = cdc.Type{ID: cdc.Row, Fields: []cdc.Column{{Name: "name", Type: bytesType}, {Name: "value", Type: bytesType}}}
)

// row is a message on its way into the columns.
type row struct {
	*cdc.Envelope
	message *cdc.Message
	// mappable is set if a map of texts holds the properties exactly.
	mappable bool
	// describes is set on the row that keeps the schema's definition.
	describes bool
}

var columns = []struct {
	name       string
	columnType cdc.Type
	fill       func(*rows.Vector, *row)
}{
	{"key", bytesType, func(v *rows.Vector, r *row) { appendBytes(v, r.Key, r.Key != nil) }},
	{"key_is_base64", cdc.Type{ID: cdc.Boolean}, func(v *rows.Vector, r *row) { v.AppendBool(r.KeyIsBase64) }},
	{"ordering_key", bytesType, func(v *rows.Vector, r *row) { appendBytes(v, r.OrderingKey, r.OrderingKey != nil) }},
	{"payload", bytesType, func(v *rows.Vector, r *row) { appendBytes(v, r.message.Value, !r.NullPayload) }},
	{"properties", cdc.MetadataFields["properties"], func(v *rows.Vector, r *row) { appendProperties(v, r.Properties, r.mappable) }},
	{"raw_properties", cdc.Type{ID: cdc.Array, Element: &propertyType}, func(v *rows.Vector, r *row) { appendProperties(v, r.Properties, !r.mappable) }},
	{"publish_time_ms", numberType, func(v *rows.Vector, r *row) { appendNumber(v, &r.message.PublishTime) }},
	{"event_time_ms", numberType, func(v *rows.Vector, r *row) { appendNumber(v, r.EventTime) }},
	{"deliver_at_ms", numberType, func(v *rows.Vector, r *row) { appendNumber(v, r.DeliverAt) }},
	{"producer_name", bytesType, func(v *rows.Vector, r *row) { v.AppendBytes(r.Producer) }},
	{"sequence_id", numberType, func(v *rows.Vector, r *row) { appendNumber(v, r.SequenceID) }},
	{"schema_version", bytesType, func(v *rows.Vector, r *row) { appendBytes(v, r.SchemaVersion, r.SchemaVersion != nil) }},
	{"schema_definition", cdc.Type{ID: cdc.JSON}, func(v *rows.Vector, r *row) { appendBytes(v, r.Schema, r.describes) }},
}

func appendBytes(v *rows.Vector, value []byte, present bool) {
	if present {
		v.AppendBytes(value)
	} else {
		v.AppendNull()
	}
}

func appendNumber(v *rows.Vector, value *int64) {
	if value != nil {
		v.Append64(uint64(*value))
	} else {
		v.AppendNull()
	}
}

// appendProperties suits a map and a list of pairs alike.
func appendProperties(v *rows.Vector, properties []cdc.Property, present bool) {
	if !present {
		v.AppendNull()
		return
	}
	pairs := v.Elements()
	for _, property := range properties {
		pairs.Field(0).AppendBytes(property.Name)
		pairs.Field(1).AppendBytes(property.Value)
		pairs.EndRow()
	}
	v.EndList()
}

// target is the table of one topic. It has no vectors if the topic is skipped.
type target struct {
	source  cdc.SourceTable
	table   *rows.Table
	vectors []*rows.Vector
}

type schemaUse struct {
	partition *cdc.Partition
	version   string
}

type decoder struct {
	rows.Builder
	router  cdc.Router
	targets map[string]*target
	// described has the schemas whose definition is among the gathered rows. It is by partition, since a
	// sink drops a partition's rows only if it holds them already, and with them that definition.
	described map[schemaUse]bool
	names     map[string]bool
	row       row
}

// New returns the decoder. Its messages must have their Envelope.
func New(router cdc.Router) cdc.Decoder {
	return &decoder{router: router, targets: map[string]*target{}, described: map[schemaUse]bool{}, names: map[string]bool{}}
}

func (d *decoder) Flush() []*cdc.Changes {
	clear(d.described)
	return d.Builder.Flush()
}

func (d *decoder) Decode(m *cdc.Message) error {
	if m.Lost {
		return nil
	}
	if err := d.add(m); err != nil {
		d.Rollback()
		return fmt.Errorf("%s: %w", m.Partition.Locate(m.Position), err)
	}
	d.Commit()
	return nil
}

func (d *decoder) add(m *cdc.Message) (err error) {
	if m.Envelope == nil {
		return errors.New("the format archive is only for Pulsar's messages")
	}
	t := d.targets[m.Partition.Topic]
	if t == nil {
		if t, err = d.route(m.Partition.Topic); err != nil {
			return err
		}
		d.targets[m.Partition.Topic] = t
	}
	if t.vectors == nil {
		return nil
	}
	d.row = row{Envelope: m.Envelope, message: m, mappable: d.isMappable(m.Envelope.Properties)}
	if schema := m.Envelope; schema.Schema != nil && !d.described[schemaUse{m.Partition, string(schema.SchemaVersion)}] {
		d.row.describes, d.described[schemaUse{m.Partition, string(schema.SchemaVersion)}] = true, true
	}
	t.table.Touch()
	for i, vector := range t.vectors {
		columns[i].fill(vector, &d.row)
	}
	if err := t.table.EndRow(len(columns), false, nil); err != nil {
		return err
	}
	t.table.Label(cdc.Insert, &cdc.Origin{
		Partition: m.Partition, Position: m.Position, Source: &t.source, PublishTime: m.PublishTime, EventTime: m.EventTime,
	}, nil)
	return nil
}

func (d *decoder) isMappable(properties []cdc.Property) bool {
	clear(d.names)
	for _, property := range properties {
		if !utf8.Valid(property.Name) || !utf8.Valid(property.Value) || d.names[string(property.Name)] {
			return false
		}
		if len(properties) > 1 {
			d.names[string(property.Name)] = true
		}
	}
	return true
}

// sourceOf has a topic's tenant and namespace stand for a database and a schema. Their own dots are
// escaped, so that no two topics of one short name are spelt alike.
func sourceOf(topic string) cdc.SourceTable {
	parts := strings.Split("//"+topic, "/")
	parts = parts[len(parts)-3:]
	return cdc.SourceTable{Database: strings.ReplaceAll(parts[0], ".", "%2E"), Schema: strings.ReplaceAll(parts[1], ".", "%2E"), Name: parts[2]}
}

func (d *decoder) route(topic string) (*target, error) {
	t := &target{source: sourceOf(topic)}
	route, err := d.router(t.source)
	if err != nil || route.Skip {
		return t, err
	}
	if err := checkIsArchive(route); err != nil {
		return nil, err
	}
	if t.table, err = d.Table(route.Name, nil, cdc.Policy{}); err != nil {
		return nil, err
	}
	for _, column := range columns {
		vector, _ := t.table.Find(column.name)
		if vector == nil {
			if vector, err = t.table.Add(cdc.Column{Name: column.name, Type: column.columnType}); err != nil {
				return nil, err
			}
		}
		t.vectors = append(t.vectors, vector)
	}
	return t, nil
}

// checkIsArchive refuses a table of decoded rows. If it is fed by the same topic, its marks would have
// the messages dropped as repeats.
func checkIsArchive(route cdc.Route) error {
	if route.Describe == nil {
		return nil
	}
	existing, err := route.Describe()
	if err != nil || existing == nil {
		return err
	}
	if len(existing.Key) > 0 || slices.ContainsFunc([]string{"payload", "key_is_base64"}, func(name string) bool { return existing.ColumnIndex(name) < 0 }) {
		return fmt.Errorf("table %s exists and is no archive; give the topic another `name` under `tables`, or the sink another `database`", route.Name)
	}
	return nil
}
