package debezium

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/go-faster/jx"

	"sidereal/cdc/internal/jsonvalue"
	"sidereal/cdc/internal/rows"
)

// keyReader reads message keys. What it returns is valid until its next call.
type keyReader struct {
	scanner jx.Decoder
	decoded []byte
	// names are the members of the object that was last returned.
	names [][]byte
}

// object returns the JSON object of key columns in a message key, or nil if there is no key.
// Pulsar holds the key of a KeyValue message in base64, and the key may embed its own schema.
func (k *keyReader) object(key []byte) ([]byte, error) {
	k.names = k.names[:0]
	text := bytes.TrimSpace(key)
	if len(text) > 0 && text[0] != '{' && string(text) != "null" {
		var err error
		if k.decoded, err = base64.StdEncoding.AppendDecode(k.decoded[:0], text); err == nil {
			text = bytes.TrimSpace(k.decoded)
		}
	}
	if len(text) == 0 || string(text) == "null" {
		return nil, nil
	}
	payload, err := k.scan(text)
	if err != nil {
		return nil, fmt.Errorf("the message key %q is not a JSON object of key columns; set `primary_key`, "+
			"to [] if the table has none", jsonvalue.Excerpt(key))
	}
	if payload != nil && len(k.names) == 2 && (string(k.names[0]) == "schema" || string(k.names[1]) == "schema") {
		switch payload.Type() {
		case jx.Object:
			_, err = k.scan(payload)
			return payload, err
		case jx.Null:
			k.names = k.names[:0]
			return nil, nil
		}
	}
	return text, nil
}

// scan gathers an object's names, and returns its member `payload`, if any.
func (k *keyReader) scan(object []byte) (payload jx.Raw, err error) {
	k.names = k.names[:0]
	k.scanner.ResetBytes(object)
	err = k.scanner.ObjBytes(func(s *jx.Decoder, name []byte) error {
		token, err := s.Raw()
		if k.names = append(k.names, name); string(name) == "payload" {
			payload = token
		}
		return err
	})
	return payload, err
}

// columns returns the names of the columns in a message key.
func (k *keyReader) columns(key []byte) (names []string, err error) {
	if _, err := k.object(key); err != nil {
		return nil, err
	}
	for _, name := range k.names {
		names = append(names, string(name))
	}
	return names, nil
}

// checkSame fails if the source's key is no longer the plan's: rows that differ only in a new key
// column would overwrite each other.
func (k *keyReader) checkSame(key []byte, p *plan) error {
	if _, err := k.object(key); err != nil {
		return err
	}
	same := len(k.names) == len(p.sourceKey)
	for i := 0; same && i < len(k.names); i++ {
		same = string(k.names[i]) == p.sourceKey[i]
	}
	if same {
		return nil
	}
	names, err := k.columns(key)
	if err != nil {
		return err
	}
	return rows.CheckSameKey(p.table.Shape(), names)
}
