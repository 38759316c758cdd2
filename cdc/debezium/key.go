package debezium

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"sidereal/cdc/internal/jsonvalue"
)

// keyObject returns the JSON object of key columns in a message key, or nil if there is no key.
// Pulsar holds the key of a KeyValue message in base64, and the key may embed its own schema.
func keyObject(key []byte) ([]byte, error) {
	text := bytes.TrimSpace(key)
	if decoded, err := base64.StdEncoding.AppendDecode(nil, text); err == nil && string(text) != "null" {
		text = bytes.TrimSpace(decoded)
	}
	if len(text) == 0 || string(text) == "null" {
		return nil, nil
	}
	names, tokens, err := members(text)
	if err != nil {
		return nil, fmt.Errorf("the message key %q is not a JSON object of key columns; set `primary_key`, "+
			"to [] if the table has none", jsonvalue.Excerpt(key))
	}
	if payload := slices.Index(names, "payload"); len(names) == 2 && payload >= 0 && names[1-payload] == "schema" {
		switch jx.Raw(tokens[payload]).Type() {
		case jx.Object:
			return tokens[payload], nil
		case jx.Null:
			return nil, nil
		}
	}
	return text, nil
}

// keyColumns returns the names of the columns in a message key.
func keyColumns(key []byte) ([]string, error) {
	object, err := keyObject(key)
	if object == nil {
		return nil, err
	}
	names, _, err := members(object)
	return names, err
}

func members(object []byte) (names []string, tokens [][]byte, err error) {
	err = jx.DecodeBytes(object).Obj(func(s *jx.Decoder, name string) error {
		token, err := s.Raw()
		names, tokens = append(names, name), append(tokens, token)
		return err
	})
	return names, tokens, err
}
