package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sidereal/cdc/confluent"
	"sidereal/cdc/format"
)

// readFormat reads the settings of `source` that say how messages are written.
func readFormat(s *section) format.Config {
	config := format.Config{Name: s.get("format").required("debezium-json").choice(append(format.Names(), format.Archive)...)}
	onlyFor := func(key string, names ...string) value {
		v := s.get(key)
		if v.given() && !slices.Contains(names, config.Name) {
			v.fail("this is only for the format %s; remove it", strings.Join(names, " or "))
		}
		return v
	}
	config.KeyFormat = onlyFor("key_format", "upsert", "debezium-flattened").choice(format.KeyFormats...)

	csv := onlyFor("csv", "csv").section()
	delimiter := csv.get("delimiter")
	var err error
	config.CSV.Delimiter, err = ParseDelimiter(delimiter.text(""))
	delimiter.check(err)
	config.CSV.Header, config.CSV.Null = csv.get("header").optionalBool(), csv.get("null_text").text("")

	if registry := s.get("schema_registry"); registry.given() && config.Name == format.Archive {
		registry.fail("the format archive decodes nothing; remove this")
	} else if registry.given() {
		const url = "http://localhost:8081"
		s := registry.section()
		config.Registry = confluent.NewRegistry(confluent.Config{
			URL: s.get("url").required(url).url(url, "http", "https"), User: s.get("user").filled(""), Password: s.secret("password"),
		})
	}
	return config
}

// ParseDelimiter reads the character that separates CSV's fields. It is 0 for the empty text.
func ParseDelimiter(text string) (rune, error) {
	if strings.EqualFold(text, "tab") || text == `\t` {
		return '\t', nil
	} else if text == "" {
		return 0, nil
	}
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsRune("\"\r\n\x00\uFFFD", r) {
		return 0, fmt.Errorf("%q is not possible; give one character that is no quote or line break, or the word tab", text)
	}
	return r, nil
}
