package sqljob

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/flinksql"
	loop "sidereal/internal/job"
	"sidereal/internal/secret"
	"sidereal/internal/translate"
)

// formatUse is a format that a table is read in.
type formatUse struct {
	*use
	// named is the option that names the format. The format's own options start with prefix.
	named  translate.Option
	prefix string
	// section is that of the draft: source, or source.key.
	section string
	columns []column
	inFiles bool
}

// readingFormats has, by Flink's names, sidereal's name and what reads the options.
var readingFormats = map[string]struct {
	name    string
	options func(*formatUse)
}{
	"json":                    {"json", readJSON},
	"debezium-json":           {"debezium-json", readDebeziumJSON},
	"canal-json":              {"canal-json", readCanalJSON},
	"maxwell-json":            {"maxwell-json", readAnyJSON},
	"ogg-json":                {"ogg-json", readAnyJSON},
	"changelog-json":          {"changelog-json", readAnyJSON},
	"csv":                     {"csv", readCSV},
	"raw":                     {"raw", readRaw},
	"avro":                    {"avro", readAvro},
	"avro-confluent":          {"avro", readConfluent},
	"debezium-avro-confluent": {"debezium-avro", readConfluent},
}

// readFormat sets a section's format from an option such as value.format, for messages that hold these columns.
// The keys of the result's metadata are the format's own.
func readFormat(u *use, named translate.Option, section string, columns []column, inFiles bool) source {
	name := strings.ToLower(named.Text(""))
	r := &formatUse{use: u, named: named, prefix: named.Key[:len(named.Key)-len("format")] + name + ".", section: section, columns: columns, inFiles: inFiles}
	known, isKnown := readingFormats[name]
	if !isKnown {
		if name != "" {
			named.Fail("sidereal does not read %q; use one of %s, or have Flink rewrite the data in one", name, strings.Join(slices.Sorted(maps.Keys(readingFormats)), ", "))
			u.options.TakeRest(r.prefix)
		}
		return source{}
	}
	u.draft.SetText(section+".format", known.name, named)
	u.draft.SetText("source.values", format.Flink, translate.Option{})
	known.options(r)
	rows := source{updates: !slices.Contains(format.RowFormats, known.name), metadata: map[string]string{}}
	for field := range cdc.MetadataFields {
		if key, isOwn := strings.CutPrefix(field, name+"."); isOwn {
			rows.metadata[key] = field
		}
	}
	return rows
}

func (r *formatUse) take(key string) translate.Option { return r.options.Take(r.prefix + key) }

func (r *formatUse) set(key, text string, from translate.Option) {
	if from.Given() {
		r.draft.SetText(r.section+"."+key, text, from)
	}
}

func (r *formatUse) noEffect(why string, keys ...string) {
	for _, key := range keys {
		r.options.NoEffect(why, r.prefix+key)
	}
}

const forWriting = "it is for writing"

// ignoreParseErrors keeps as dead letters what Flink would drop, with as much room for them as a job has.
func (r *formatUse) ignoreParseErrors() bool {
	ignore := r.take("ignore-parse-errors")
	if !ignore.Bool(false) {
		return false
	}
	r.set("unreadable_values", "null", ignore)
	r.draft.SetText("on_error", "dead-letter", ignore)
	r.draft.SetText("dead_letters.error_limit", strconv.Itoa(loop.MaxOpenLetters), translate.Option{Pair: ignore.Pair})
	return true
}

func readAnyJSON(r *formatUse) {
	r.ignoreParseErrors()
	r.take("timestamp-format.standard").Choice("SQL", "ISO-8601") // both are always read
	r.noEffect(forWriting, "map-null-key.mode", "map-null-key.literal", "encode.decimal-as-plain-number", "encode.ignore-null-fields")
}

func readJSON(r *formatUse) {
	readAnyJSON(r)
	r.noEffect("sidereal has one parser", "decode.json-parser.enabled")
	if required := r.take("fail-on-missing-field"); required.Bool(false) && r.ignoreParseErrors() {
		required.Fail("'%signore-parse-errors' is set too; remove one", r.prefix)
	} else if required.Bool(false) {
		r.set("require_fields", "true", required)
	}
}

func readDebeziumJSON(r *formatUse) {
	readAnyJSON(r)
	r.take("schema-include").Bool(false) // each message shows whether it has one
}

func readCanalJSON(r *formatUse) {
	readAnyJSON(r)
	r.draft.Set("source.only_databases", r.take("database.include"))
	r.draft.Set("source.only_tables", r.take("table.include"))
}

// csvDialect sets what a reader and a writer have in common.
func (r *formatUse) csvDialect() {
	delimiter, quote, noQuote := r.take("field-delimiter"), r.take("quote-character"), r.take("disable-quote-character")
	r.set("csv.delimiter", unescapeJava(delimiter.Value), delimiter)
	if r.set("csv.quote", quote.Value, quote); noQuote.Bool(false) && quote.Given() {
		noQuote.Fail("'%s' is set too; remove one", quote.Key)
	} else if noQuote.Bool(false) {
		r.set("csv.quote", "none", noQuote)
	}
	r.draft.Set(r.section+".csv.escape", r.take("escape-character"))
	r.draft.Set(r.section+".csv.array_delimiter", r.take("array-element-delimiter"))
	r.draft.Set(r.section+".csv.null_text", r.take("null-literal"))
}

func readCSV(r *formatUse) {
	r.ignoreParseErrors()
	r.csvDialect()
	comments := r.take("allow-comments")
	r.set("csv.comments", strconv.FormatBool(comments.Bool(false)), comments)
	r.noEffect(forWriting, "write-bigdecimal-in-scientific-notation")
	for _, c := range r.columns {
		if c.Type.ID == cdc.Map || c.declared.Within(flinksql.Type.Nested) {
			r.named.Fail("csv holds no MAP, and nothing nested within an ARRAY or a ROW, as column %s is; declare it STRING, or use json", c.Name)
		}
	}
}

// unescapeJava reads a text that is one escape, such as \t or \u0001, and leaves any other as it is.
func unescapeJava(text string) string {
	if digits, isOctal := strings.CutPrefix(text, `\`); isOctal {
		if n, err := strconv.ParseUint(digits, 8, 8); err == nil {
			return string(rune(n))
		}
	}
	if plain, err := strconv.Unquote(`"` + text + `"`); err == nil {
		return plain
	}
	return text
}

func readRaw(r *formatUse) {
	r.draft.Set(r.section+".raw.charset", r.take("charset"))
	r.draft.Set(r.section+".raw.byte_order", r.take("endianness"))
	if len(r.columns) != 1 {
		r.named.Fail("raw holds one column, and here there are %d; declare only that one, or use another format", len(r.columns))
	} else if c := r.columns[0]; !format.IsRaw(c.Type) {
		r.named.Fail("raw holds no %s; declare column %s as STRING, BYTES, BOOLEAN, an integer or a float", c.Type, c.Name)
	}
}

// readAvro takes a message for a bare record of the table's columns. A file has its own schema.
func readAvro(r *formatUse) {
	if encoding := r.take("encoding"); encoding.Choice("binary", "json") == "json" {
		encoding.Fail("sidereal reads only Avro's binary encoding; have the producer write that, or the format json")
	}
	r.take("timestamp_mapping.legacy").Bool(true) // under both mappings a time is a count of milliseconds
	r.noEffect(forWriting, "codec")
	if r.inFiles {
		return
	}
	row := flinksql.Type{Type: cdc.Type{ID: cdc.Row}, NotNull: true}
	for _, c := range r.columns {
		c.declared.NotNull = c.declared.NotNull || c.NotNull || slices.Contains(r.key, c.Name)
		row.Fields, row.Parts = append(row.Fields, c.Column), append(row.Parts, c.declared)
	}
	definition, _ := json.Marshal(avroType(row, "record")) // it holds only texts and numbers
	r.draft.SetText(r.section+".avro_schema", string(definition), r.named)
}

var avroPrimitives = map[cdc.TypeID]string{
	cdc.Boolean: "boolean", cdc.TinyInt: "int", cdc.SmallInt: "int", cdc.Int: "int", cdc.BigInt: "long", cdc.Float: "float", cdc.Double: "double", cdc.Bytes: "bytes",
}

// avroType returns the definition by which Flink writes a type, to be marshalled.
func avroType(t flinksql.Type, name string) (definition any) {
	type object = map[string]any
	switch t.ID {
	case cdc.Decimal:
		definition = object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case cdc.Date:
		definition = object{"type": "int", "logicalType": "date"}
	case cdc.Time:
		definition = object{"type": "int", "logicalType": "time-millis"}
	case cdc.Timestamp:
		definition = object{"type": "long", "logicalType": "local-timestamp-millis"}
	case cdc.TimestampLTZ:
		definition = object{"type": "long", "logicalType": "timestamp-millis"}
	case cdc.Array:
		definition = object{"type": "array", "items": avroType(t.Parts[0], name)}
	case cdc.Map:
		definition = object{"type": "map", "values": avroType(t.Parts[1], name)}
	case cdc.Row:
		fields := make([]object, len(t.Fields))
		for i, field := range t.Fields {
			part := t.Parts[i]
			part.NotNull = part.NotNull && t.NotNull // Flink forgets it within a ROW that may be NULL
			fields[i] = object{"name": field.Name, "type": avroType(part, fmt.Sprint(name, "_", i))}
		}
		definition = object{"type": "record", "name": name, "fields": fields}
	default:
		definition = cmp.Or(avroPrimitives[t.ID], "string")
	}
	if t.NotNull {
		return definition
	}
	return []any{"null", definition}
}

// avroDefault matches a field's default that is not null.
var avroDefault = regexp.MustCompile(`"default"\s*:\s*[^n\s]`)

func readConfluent(r *formatUse) {
	either := func(key, old string) translate.Option { return r.options.TakeAny(r.prefix+key, r.prefix+old) }
	url := refuseAccount(either("url", "schema-registry.url").Required("http://localhost:8081"))
	first, _, _ := strings.Cut(url.Value, ",")
	r.set("schema_registry.url", first, url)
	from, account := r.take("basic-auth.credentials-source"), r.take("basic-auth.user-info")
	if from.Choice("USER_INFO", "URL", "SASL_INHERIT") != "USER_INFO" {
		from.Fail("set it to USER_INFO, and give user:password in '%s'", account.Key)
	}
	user, password, _ := strings.Cut(account.Value, ":")
	secret.Register(password)
	r.set("schema_registry.user", user, account)
	r.set("schema_registry.password", password, account)
	if schema := either("schema", "schema-registry.schema"); avroDefault.MatchString(schema.Value) {
		schema.Fail("a field that a message's schema lacks is NULL here, and not this schema's default; remove the option, and use COALESCE")
	} else {
		schema.NoEffect("each message is read by the schema that it was written with")
	}
	r.noEffect(forWriting, "subject", "schema-registry.subject")
	r.options.Refuse("sidereal reads no Java key store; name the authority's PEM file in the variable SSL_CERT_FILE", r.prefix+"ssl.*")
	r.options.Refuse("sidereal has only Basic authentication for the registry; use '"+account.Key+"'", r.prefix+"bearer-auth.*")
	r.options.Refuse("sidereal does not use Confluent's client; remove it", r.prefix+"properties*")
	if r.inFiles {
		r.named.Fail("no file holds messages in Confluent's framing; use avro, or the connector pulsar")
	}
}
