package jsonvalue

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// maxNestedBytes bounds one nested value, since a part as short as 1e9999 takes far more room as a value.
const maxNestedBytes = 64 << 20

var errTooLarge = fmt.Errorf("takes more than %d MiB; list the column under `exclude_columns`", maxNestedBytes>>20)

// splitter yields the tokens of a well-formed array, or the names and values of an object in turn.
type splitter struct {
	scanner jx.Decoder
	rest    []byte
}

// open reports whether the token starts with the bracket.
func (s *splitter) open(token []byte, bracket byte) bool {
	s.rest = token[1:]
	return token[0] == bracket
}

// next returns nil at the end.
func (s *splitter) next() []byte {
	for len(s.rest) > 0 && (s.rest[0] <= ' ' || s.rest[0] == ',' || s.rest[0] == ':') {
		s.rest = s.rest[1:]
	}
	if len(s.rest) <= 1 {
		return nil
	}
	s.scanner.ResetBytes(s.rest)
	token, _ := s.scanner.Raw() // the whole has been validated
	s.rest = s.rest[len(token):]
	return token
}

func readOrNull(read Reader, token []byte, column *rows.Vector) error {
	if token[0] == 'n' {
		column.AppendNull()
	} else if err := read(token, column); err != nil {
		return Blame(token, err)
	}
	return nil
}

// partReaders makes the readers of a nested type's parts.
type partReaders func(Wire, cdc.Type, cdc.ValuePolicy) (Reader, error)

func nestedReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	newReader := rowReader
	switch target.ID {
	case cdc.Array:
		newReader = partReaders(NewReader).arrayReader
	case cdc.Map:
		newReader = partReaders(NewReader).mapReader
	}
	read, err := newReader(wire, target, policy)
	if err != nil || wire.Type.Nested() {
		return read, err
	}
	return orJSONText(read), nil
}

// orJSONText has a nested type's reader also take a string that holds JSON text, such as an hstore or a field of CSV.
func orJSONText(read Reader) Reader {
	unquote := jsonText()
	return func(token []byte, column *rows.Vector) error {
		if token[0] == '"' {
			text, err := unquote(token)
			if err != nil {
				return err
			}
			token = bytes.TrimSpace(text)
		}
		return read(token, column)
	}
}

func (newReader partReaders) arrayReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	element, err := newReader(wire.element(), *target.Element, policy)
	if err != nil {
		return nil, err
	}
	var items splitter
	return func(token []byte, column *rows.Vector) error {
		if !items.open(token, '[') {
			return errors.New("is not an array; give the column another type under `types`")
		}
		limit := column.Size() + maxNestedBytes
		for item := items.next(); item != nil; item = items.next() {
			if err := readOrNull(element, item, column.Elements()); err != nil {
				return fmt.Errorf("has a bad element: %w", err)
			}
			if column.Size() > limit {
				return errTooLarge
			}
		}
		column.EndList()
		return nil
	}, nil
}

var errNotMap = errors.New("is neither an object nor an array of keys and values; give the column another type under `types`")

func (newReader partReaders) mapReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	keyPolicy := cdc.ValuePolicy{Zone: policy.Zone} // a substitute could be NULL, or another key
	readKey, keyErr := NewReader(wire.key(), *target.Key, keyPolicy)
	readValue, valueErr := newReader(wire.element(), *target.Element, policy)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	keys := keySet{spell: new(Unquoter).Text}
	if key := wire.key(); target.Key.ID != cdc.String || key.Encoding != "" || key.Type.ID != 0 && key.Type.ID != cdc.String {
		keys.spell, _ = celltextOf(key, *target.Key, keyPolicy)
	}
	var items, entry splitter
	return func(token []byte, column *rows.Vector) error {
		isObject := items.open(token, '{')
		if !isObject && token[0] != '[' {
			return errNotMap
		}
		entries, limit := column.Elements(), column.Size()+maxNestedBytes
		keys.reset()
		for key := items.next(); key != nil; key = items.next() {
			var value []byte
			if isObject {
				value = items.next()
			} else if key, value = entry.keyAndValue(key); key == nil || value == nil {
				return errNotMap
			}
			if key[0] == 'n' {
				return errors.New("has a NULL key, which no MAP holds; make the column an ARRAY at the source")
			}
			if err := errors.Join(readOrNull(readKey, key, entries.Field(0)), readOrNull(readValue, value, entries.Field(1))); err != nil {
				return fmt.Errorf("has a bad entry: %w", err)
			}
			entries.EndRow()
			if keys.add(key); column.Size() > limit {
				return errTooLarge
			}
		}
		if key, found := keys.repeated(); found {
			return fmt.Errorf("has the key %q twice, so one value would be lost; have the producer write each key once", Excerpt(key))
		}
		column.EndList()
		return nil
	}, nil
}

// keyAndValue splits [k, v], as Kafka Connect's JSON has an entry, or {"key": k, "value": v}, as its Avro has.
func (s *splitter) keyAndValue(entry []byte) (key, value []byte) {
	if s.open(entry, '[') {
		key, value = s.next(), s.next()
	} else if entry[0] == '{' && string(s.next()) == `"key"` {
		if key = s.next(); string(s.next()) == `"value"` {
			value = s.next()
		}
	}
	if value == nil || s.next() != nil {
		return nil, nil
	}
	return key, value
}

// keySet gathers a map's keys by their values, so that "1" and "01" are one integer.
type keySet struct {
	spell converter
	text  []byte
	keys  [][]byte
}

func (k *keySet) reset() { k.text, k.keys = k.text[:0], k.keys[:0] }

// add takes a token that has been read as a key.
func (k *keySet) add(token []byte) {
	text, _ := k.spell(token)
	k.text = append(k.text, text...)
	k.keys = append(k.keys, k.text[len(k.text)-len(text):])
}

func (k *keySet) repeated() (key []byte, found bool) {
	slices.SortFunc(k.keys, bytes.Compare)
	for i := 1; i < len(k.keys); i++ {
		if bytes.Equal(k.keys[i-1], k.keys[i]) {
			return k.keys[i], true
		}
	}
	return nil, false
}

// member is a field of a Row. One that only the schema has is passed over, and has no Reader.
type member struct {
	wire  Wire
	index int
	read  Reader
}

func rowReader(wire Wire, target cdc.Type, policy cdc.ValuePolicy) (Reader, error) {
	members := map[string]*member{}
	for _, field := range wire.fields() {
		members[strings.ToLower(field.Name)] = &member{wire: field.Wire}
	}
	for i, field := range target.Fields {
		name := strings.ToLower(field.Name)
		if members[name] == nil {
			members[name] = &member{}
		}
		read, err := NewReader(members[name].wire, field.Type, policy)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		members[name].index, members[name].read = i, read
	}
	var items splitter
	var unquoter Unquoter
	return func(token []byte, column *rows.Vector) error {
		if !items.open(token, '{') {
			return errors.New("is not an object; give the column another type under `types`")
		}
		room := maxNestedBytes
		for quoted := items.next(); quoted != nil; quoted = items.next() {
			name, err := unquoter.Text(quoted)
			if err != nil {
				return err
			}
			m, value := members[string(name)], items.next()
			if m == nil {
				m = members[strings.ToLower(string(name))]
			}
			if m == nil {
				return fmt.Errorf("has the member %s, which its ROW lacks; add the field under `types`", Excerpt(quoted))
			} else if m.read == nil {
				continue
			}
			field := column.Field(m.index)
			if field.Len() > column.Len() {
				return fmt.Errorf("has the member %s twice, or two whose names differ only in letter case", Shorten(quoted))
			}
			room += field.Size()
			if err := readOrNull(m.read, value, field); err != nil {
				return fmt.Errorf("has a bad member %s: %w", Shorten(quoted), err)
			}
			if room -= field.Size(); room < 0 {
				return errTooLarge
			}
		}
		column.EndRow()
		return nil
	}, nil
}
