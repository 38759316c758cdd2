package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// maxTypeDepth is how deep the types of a schema may nest.
const maxTypeDepth = 32

var errTooDeep = fmt.Errorf("its types nest more than %d deep", maxTypeDepth)

// schema is what a message says about its rows.
type schema struct {
	fields []schemaField
	// key is nil unless the schema names the key columns.
	key []string
}

type schemaField struct {
	name string
	wire jsonvalue.Wire
}

// noSchema is the schema of a bare message.
var noSchema = &schema{}

func (s *schema) wire(column string) jsonvalue.Wire {
	for _, f := range s.fields {
		if strings.EqualFold(f.name, column) {
			return f.wire
		}
	}
	return jsonvalue.Wire{}
}

// schemaOf returns the embedded schema, else the registry's. Each is parsed once.
func (d *decoder) schemaOf(registered *cdc.WireSchema, embedded []byte) (s *schema, err error) {
	switch {
	case len(embedded) > 0 && embedded[0] == '{':
		if s = d.embedded[string(embedded)]; s == nil {
			if s, err = parseEmbedded(embedded); err != nil {
				return nil, fmt.Errorf("cannot read the embedded schema: %w", err)
			}
			remember(d.embedded, string(embedded), s)
		}
		return s, nil
	case registered != nil:
		if s = d.registered[registered]; s == nil {
			if s, err = parseRegistered(registered); err != nil {
				return nil, fmt.Errorf("cannot read the topic's schema: %w", err)
			}
			remember(d.registered, registered, s)
		}
		return s, nil
	}
	return noSchema, nil
}

// connectType is a type as Kafka Connect's JSON converter writes it.
type connectType struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters"`
	// Field is the name of the struct field that has this type.
	Field  string         `json:"field"`
	Fields []*connectType `json:"fields"`
	Items  *connectType   `json:"items"`
}

func parseEmbedded(text []byte) (*schema, error) {
	var envelope connectType
	if err := json.Unmarshal(text, &envelope); err != nil {
		return nil, err
	}
	return schemaOfEnvelope(&envelope)
}

// schemaOfEnvelope takes the columns from the type of the envelope's rows.
func schemaOfEnvelope(envelope *connectType) (*schema, error) {
	s := &schema{}
	for _, row := range envelope.Fields {
		if row == nil || row.Field != "after" {
			continue
		}
		if len(row.Fields) > rows.MaxColumns {
			return nil, fmt.Errorf("it has more than %d columns", rows.MaxColumns)
		}
		for _, column := range row.Fields {
			if column == nil || column.Field == "" {
				return nil, errors.New("a column has no name")
			}
			wire, err := wireOf(column, 0)
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", column.Field, err)
			}
			s.fields = append(s.fields, schemaField{column.Field, wire})
		}
		break
	}
	return s, nil
}
