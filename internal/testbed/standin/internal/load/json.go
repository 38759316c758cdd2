package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/types"
)

// scanJSON reads one body. Bad syntax fails the load whatever max_filter_ratio says.
func (s *sink) scanJSON(body []byte) error {
	rows, err := splitRows(body, s.plan.Params.stripOuterArray)
	if err != nil {
		s.filter(err.Error(), "")
		return err
	}
	for _, row := range rows {
		if err := s.scanJSONRow(row); err != nil {
			return err
		}
	}
	return nil
}

func splitRows(body []byte, stripOuterArray bool) ([]types.Node, error) {
	var rows []types.Node
	for decoder := json.NewDecoder(bytes.NewReader(body)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		var document types.Node
		if err == nil {
			document, err = types.ParseJSON(string(raw))
		}
		switch {
		case err != nil:
			return nil, status.DataQuality.Errorf("Failed to parse json. error: %v", err)
		case stripOuterArray && document.IsArray():
			// The server reads one array and does not look at what follows it.
			return document.Items, nil
		case stripOuterArray:
			return nil, status.DataQuality.Errorf("Failed to parse json as array. " +
				"error: The JSON element does not have the requested type.")
		case document.IsArray():
			return nil, status.DataQuality.Errorf("The value is array type in json document stream, " +
				"you can set strip_outer_array=true to parse each element of the array as individual rows")
		}
		rows = append(rows, document)
	}
}

func (s *sink) scanJSONRow(row types.Node) error {
	if !row.IsObject() {
		s.filter("The value should be object type", row.Raw)
		return status.DataQuality.Errorf("The value should be object type in json document stream, value: %s", row.Raw)
	}
	op := types.Null
	if s.plan.Params.debezium {
		var err error
		if row, op, err = unwrapDebezium(row); err != nil || row.IsNull() {
			return err
		}
	}
	values := make([]types.Value, len(s.plan.fields))
	for i, f := range s.plan.fields {
		if !f.used {
			continue
		}
		node := s.plan.locate(row, i)
		if f.name == opColumn && !op.IsNull() {
			node = op
		}
		var err error
		if values[i], err = f.typ.ReadJSON(node, f.name); err != nil && s.plan.Params.strict {
			s.filter(err.Error(), row.Raw)
			return nil
		}
	}
	return s.add(values, row.Raw)
}

var upsertOp, deleteOp = types.Node{Raw: "0"}, types.Node{Raw: "1"}

// locate finds the i-th field in a row. What is missing is NULL, but a missing __op is an upsert.
func (p *Plan) locate(row types.Node, i int) types.Node {
	node, found := types.Null, false
	if p.paths == nil {
		node, found = row.Member(p.fields[i].name)
	} else if i < len(p.paths) {
		node = p.paths[i].follow(row)
		found = !node.IsNull()
	}
	if !found && p.fields[i].name == opColumn {
		return upsertOp
	}
	return node
}

// unwrapDebezium returns the row that an event carries and its __op. A tombstone has a null row.
func unwrapDebezium(event types.Node) (row, op types.Node, err error) {
	if payload, wrapped := event.Member("payload"); wrapped {
		event = payload
	}
	if event.IsNull() {
		return types.Null, types.Null, nil
	}
	image, op := "after", upsertOp
	switch kind, _ := event.Member("op"); kind.Text {
	case "c", "r", "u":
	case "d":
		image, op = "before", deleteOp
	default:
		return row, op, status.DataQuality.Errorf("Missing or unknown op in Debezium envelope: %s", kind.Raw)
	}
	if row, _ = event.Member(image); !row.IsObject() {
		return row, op, status.DataQuality.Errorf("Debezium envelope has no %s image", image)
	}
	return row, op, nil
}
