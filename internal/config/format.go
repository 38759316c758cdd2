package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"sidereal/cdc/confluent"
	"sidereal/cdc/format"
)

// readFormat reads the settings of `source` that say how messages are written.
func readFormat(s *section) format.Config {
	values := s.get("values")
	reading := values.choice(format.Readings...)
	config := readEncoding(s, append(format.Names(), format.Archive), reading, reading != format.Exact)
	config.KeyFormat = s.onlyFor("key_format", config.Name, "upsert", "debezium-flattened").choice(format.KeyFormats...)
	databases, tables := s.get("only_databases"), s.get("only_tables")
	config.Databases, config.Tables = databases.wholeMatch(), tables.wholeMatch()

	key, upsert := s.get("key"), s.onlyFor("upsert", config.Name, format.RowFormats...)
	if key.given() {
		config.Key = readKeyFormat(key.section(), reading)
		if config.Name == "upsert" || config.Name == "debezium-flattened" {
			key.fail("the format %s reads its own keys; remove this, or use the format json with `upsert: true`", config.Name)
		}
	}
	if config.Upsert = upsert.flag(); config.Upsert && !key.given() {
		upsert.fail("a delete has only its key; add `key`, as in {format: json, fields: [id]}")
	}
	for _, v := range []value{values, databases, tables, key, s.get("schema_registry")} {
		if v.given() && config.Name == format.Archive {
			v.fail("the format archive decodes nothing; remove this")
		}
	}
	return config
}

func readKeyFormat(s *section, reading string) *format.Config {
	config := readEncoding(s, format.RowFormats, reading, true)
	fields := s.get("fields").required("[id]")
	if config.Fields = fields.list(func(v value) string { return v.filled("") }); config.Name == "raw" && len(config.Fields) > 1 {
		fields.fail("the format raw holds one column; name only that, or choose another format")
	}
	return &config
}

// readEncoding reads the settings that a key has as well as a value.
func readEncoding(s *section, names []string, reading string, flinksCSV bool) format.Config {
	example := "json"
	if slices.Contains(names, "debezium-json") {
		example = "debezium-json"
	}
	config := format.Config{Name: s.get("format").required(example).choice(names...)}
	if reading != format.Exact {
		config.Values = reading
	}
	unreadable, required := s.get("unreadable_values"), s.onlyFor("require_fields", config.Name, "json")
	config.NullIfUnreadable, config.RequireFields = choose(unreadable, []bool{false, true}, "error", "null"), required.flag()
	if reading == format.Exact {
		needFlinkValues(unreadable, required)
	}
	config.CSV = readCSV(s.onlyFor("csv", config.Name, "csv").section(), flinksCSV)

	raw := s.onlyFor("raw", config.Name, "raw").section()
	charset := raw.get("charset")
	config.Raw = format.Raw{Charset: charset.filled(""), LittleEndian: raw.get("byte_order").choice("big-endian", "little-endian") == "little-endian"}
	charset.check(format.CheckCharset(config.Raw.Charset))

	schema, registry := s.onlyFor("avro_schema", config.Name, "avro"), s.get("schema_registry")
	if config.AvroSchema = schema.filled(""); config.AvroSchema != "" && !json.Valid([]byte(config.AvroSchema)) {
		schema.fail("this is not JSON; give the whole definition of an Avro record, in quotes")
	} else if config.AvroSchema != "" && registry.given() {
		schema.fail("`schema_registry` is set too; remove one")
	}
	if registry.given() {
		const url = "http://localhost:8081"
		s := registry.section()
		config.Registry = confluent.NewRegistry(confluent.Config{
			URL: s.get("url").required(url).url(url, "http", "https"), User: s.get("user").filled(""), Password: s.secret("password"),
		})
	}
	return config
}

// onlyFor is get for a setting of some formats.
func (s *section) onlyFor(key, chosen string, names ...string) value {
	v := s.get(key)
	if v.given() && !slices.Contains(names, chosen) {
		v.fail("this is only for the format %s; remove it", strings.Join(names, " or "))
	}
	return v
}

func needFlinkValues(settings ...value) {
	for _, v := range settings {
		if v.given() {
			v.fail("this is only for reading as Flink does; set `source.values: flink`, or remove it")
		}
	}
}

func readCSV(s *section, flinks bool) (csv format.CSV) {
	delimiter, header, null := s.get("delimiter"), s.get("header"), s.get("null_text")
	quote, escape, array, comments := s.get("quote"), s.get("escape"), s.get("array_delimiter"), s.get("comments")
	csv.Header, csv.Null, csv.Comments = header.optionalBool(), null.text(""), comments.flag()
	if !flinks {
		var err error
		csv.Delimiter, err = ParseDelimiter(delimiter.text(""))
		delimiter.check(err)
		needFlinkValues(quote, escape, array, comments)
		return csv
	}
	csv.Delimiter, csv.Escape, csv.ArrayDelimiter = delimiter.character(), escape.character(), array.text("")
	if csv.EmptyIsNull = !null.isEmpty() && csv.Null == ""; strings.EqualFold(quote.text(""), "none") {
		csv.Quote = new(rune(0))
	} else if !quote.isEmpty() {
		csv.Quote = new(quote.character())
	}
	if csv.Header != nil && *csv.Header {
		header.fail("Flink's CSV has no header; remove it from the files, or set `source.values: exact`")
	}
	return csv
}

// character returns 0 for a setting that is missing.
func (v value) character() rune {
	text := v.text("")
	if strings.EqualFold(text, "tab") || text == `\t` {
		return '\t'
	} else if v.isEmpty() {
		return 0
	}
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsRune("\r\n\x00\uFFFD", r) {
		v.fail("%q is not possible; give one character that is no line break, or the word tab", text)
	}
	return r
}

// wholeMatch reads a regular expression for a whole name. It returns nil for a setting that is missing.
func (v value) wholeMatch() *regexp.Regexp {
	if v.isEmpty() {
		return nil
	}
	pattern, err := compileWhole(v.text(""))
	if err != nil {
		v.fail("%v; write a regular expression without look-around or back-references, as in order_\\d+", err)
	}
	return pattern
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
