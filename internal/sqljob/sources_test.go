package sqljob_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/celltext"
	"sidereal/internal/plan"
	"sidereal/internal/testbed/registry"
)

// Which rows the options give is compared with Flink itself in internal/interop/flinksources.

// printing returns a job that prints a table of some columns and options.
func printing(columns, options string) string {
	return "CREATE TABLE s (" + columns + ") WITH (" + options + ");\n" +
		"CREATE TABLE p WITH ('connector' = 'print') LIKE s (EXCLUDING ALL);\nINSERT INTO p SELECT * FROM s;"
}

const (
	onTopic  = "'connector' = 'pulsar', 'service-url' = 'pulsar://localhost:6650', 'admin-url' = 'http://localhost:8080', 'topics' = 't', "
	jsonRows = onTopic + "'format' = 'json', "
	inFolder = "'connector' = 'filesystem', 'path' = '.', "
)

func TestTheAdminURLIsDerivedAndSaidToBe(t *testing.T) {
	for service, want := range map[string]string{
		"pulsar://a:6650,b:6650": "http://a:8080", "pulsar+ssl://[::1]:6651/": "https://[::1]:8443", "pulsar://broker": "http://broker:8080",
	} {
		text := printing("id INT", "'connector' = 'pulsar', 'topics' = 'a; public/cdc/b', 'format' = 'json', 'service-url' = '"+service+"'")
		pipelines := planJob(t, text)
		same(t, "admin URL", pipelines[0].Pulsar.AdminURL, want)
		same(t, "topics", pipelines[0].Pulsar.Topics, "[persistent://public/default/a persistent://public/cdc/b]")
		wantNotes(t, pipelines, want+"…SET 'sidereal.source.pulsar.admin_url'")

		pipelines = planJob(t, "SET 'sidereal.source.pulsar.admin_url' = 'http://other:80';"+text)
		same(t, "admin URL that is set", pipelines[0].Pulsar.AdminURL, "http://other:80")
		wantNotes(t, pipelines)
	}
}

func TestPulsarsAuthenticationPlugins(t *testing.T) {
	folder := t.TempDir()
	const credentials = "{\n \"client_id\": \"me\",\n \"client_secret\": \"hush-7351\"\n}"
	token, key := saveIn(t, folder, "token", "filed.token.7351\n"), saveIn(t, folder, "key.json", "\uFEFF"+credentials)
	oauth2 := func(location string) string {
		return `OAuth2', 'pulsar.client.authParams' = '{"issuerUrl":"http://127.0.0.1:1","audience":"a","privateKey":"` + location + `"}'`
	}
	for options, want := range map[string]string{
		"Token', 'pulsar.client.authParams' = 'token:a.b.7351'":                                          "a.b.7351",
		"Token', 'pulsar.client.authParams' = 'a.b.7351'":                                                "a.b.7351",
		`Token', 'pulsar.client.authParams' = '{"token":"a.b.7351"}'`:                                    "a.b.7351",
		"Token', 'pulsar.client.authParamMap.token' = 'a.b.7351'":                                        "a.b.7351",
		"Token', 'pulsar.client.authParams' = 'file://" + token + "'":                                    "filed.token.7351" + token,
		oauth2("file://" + key):                                                                          "http://127.0.0.1:1 me hush-7351 a",
		oauth2("data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(credentials))): "http://127.0.0.1:1 me hush-7351 a",
	} {
		p := planJob(t, printing("id INT", jsonRows+"'pulsar.client.authPluginClassName' = 'org.apache.pulsar.client.impl.auth.Authentication"+options))[0]
		security := p.Pulsar.Security
		got := security.Token + security.TokenFile
		if o := security.OAuth2; o != nil {
			got = fmt.Sprint(o.IssuerURL, " ", o.ClientID, " ", o.ClientSecret, " ", o.Audience)
		}
		if same(t, options, got, want); strings.Contains(fmt.Sprint(p.Outline, p.Notes), ".7351") || strings.Contains(fmt.Sprint(p.Outline), "hush") {
			t.Errorf("the plan shows a credential:\n%v", p.Outline)
		}
	}
}

func TestSourceOptionsThatAreRefused(t *testing.T) {
	const secure = "'connector' = 'pulsar', 'service-url' = 'pulsar+ssl://localhost:6651', 'topics' = 't', 'format' = 'json', "
	const plugin, confluent = "'pulsar.client.authPluginClassName' = ", onTopic + "'format' = 'avro-confluent', 'avro-confluent.url' = 'http://localhost:8081', "
	for options, want := range map[string]string{
		jsonRows + plugin + "'a.AuthenticationSasl', 'pulsar.client.authParams' = 'x:y'":               "no Java plugin…AuthenticationToken",
		jsonRows + plugin + "'a.AuthenticationToken'":                                                  "'pulsar.client.authParams'…needs this option",
		jsonRows + plugin + "'a.AuthenticationTls', 'pulsar.client.authParams' = 'tlsCertFile:/a'":     "tlsKeyFile:",
		jsonRows + plugin + "'a.AuthenticationOAuth2', 'pulsar.client.authParams' = '{}'":              "privateKey must be",
		secure + "'pulsar.client.tlsAllowInsecureConnection' = 'true'":                                 "always checks certificates",
		secure + "'pulsar.client.useKeyStoreTls' = 'true'":                                             "export PEM files",
		secure + "'pulsar.client.tlsTrustCertsFilePath' = '/no/such.pem'":                              "@'pulsar.client.tlsTrust…no such file",
		jsonRows + "'pulsar.client.socks5ProxyAddress' = 'a:1'":                                        "Pulsar's own proxy",
		jsonRows + "'topics' = 'a,b'":                                                                  "with semicolons",
		jsonRows + "'topics' = 'non-persistent://public/default/a'":                                    "not a persistent topic",
		jsonRows + "'source.start.message-id' = '1:2'":                                                 "@'source.start.message-id'…ledger:entry:partition",
		jsonRows + "'source.start.message-id' = 'latest', 'source.start.publish-time' = '1'":           "is set too",
		jsonRows + "'source.stop.at-message-id' = 'latest', 'source.stop.at-publish-time' = '1'":       "is set too",
		jsonRows + "'source.stop.after-message-id' = 'latest'":                                         "no message id",
		jsonRows + "'source.start.publish-time' = '1772352000000000000'":                               "milliseconds since 1970",
		jsonRows + "'key.fields' = 'id'":                                                               "'key.format'…needs this option",
		jsonRows + "'key.format' = 'json', 'key.fields' = 'id;nope'":                                   "nope is no physical column",
		jsonRows + "'key.format' = 'canal-json', 'key.fields' = 'id'":                                  "a key is a bare row",
		jsonRows + "'connector' = 'upsert-pulsar', 'key.format' = 'json'":                              "PRIMARY KEY (id)",
		jsonRows + "'json.ignore-parse-errors' = 'true', 'json.fail-on-missing-field' = 'true'":        "is set too",
		jsonRows + "'json.timestamp-format.standard' = 'RFC'":                                          "SQL, ISO-8601",
		jsonRows + "'csv.null-literal' = ''":                                                           "no such option",
		onTopic + "'format' = 'protobuf', 'protobuf.message-class-name' = 'A'":                         "does not read \"protobuf\"…debezium-json",
		onTopic + "'format' = 'raw'":                                                                   "raw holds one column",
		onTopic + "'format' = 'csv', 'csv.field-delimiter' = '||'":                                     "@'csv.field…one character",
		onTopic + "'format' = 'avro', 'avro.encoding' = 'json'":                                        "binary encoding",
		onTopic + "'format' = 'canal-json', 'canal-json.table.include' = '(?!x).*'":                    "@'canal-json.table…look-around",
		confluent + "'avro-confluent.bearer-auth.token' = 'abcdef'":                                    "only Basic",
		confluent + `'avro-confluent.schema' = '{"fields":[{"name":"id","type":"int","default": 7}]}'`: "COALESCE",
		inFolder + "'format' = 'json', 'path' = 's3://bucket/a'":                                       "only local files",
		inFolder + "'format' = 'json', 'path' = 'file://host/a'":                                       "only local files",
		inFolder + "'format' = 'json', 'path' = 'missing'":                                             "no such file",
		inFolder + "'format' = 'json', 'source.monitor-interval' = '1s'":                               "from a timer",
		inFolder + "'format' = 'parquet'":                                                              "does not read \"parquet\"",
	} {
		wantProblems(t, printing("id INT, note STRING", options), want)
	}
	wantProblems(t, printing("m MAP<STRING, INT>", inFolder+"'format' = 'csv'"), "csv holds no MAP…column m")
}

func TestSourceOptionsWithoutEffectAreTold(t *testing.T) {
	wantNotes(t, planJob(t, printing("id INT", jsonRows+"'source.subscription-type' = 'Shared', 'pulsar.consumer.receiverQueueSize' = '9', "+
		"'pulsar.client.tlsTrustCertsFilePath' = '/a', 'json.map-null-key.mode' = 'DROP', 'sink.parallelism' = '2'")),
		"'source.subscription-type'…of its own", "'pulsar.consumer.receiverQueueSize'…own consumers", "tlsTrustCertsFilePath…pulsar+ssl", "'json.map-null-key.mode'…writing",
		"'sink.parallelism'…written")
}

func TestIgnoredParseErrorsBecomeDeadLetters(t *testing.T) {
	same(t, "by default", planJob(t, printing("id INT", jsonRows+"'json.ignore-parse-errors' = 'false'"))[0].DeadLetters.Enabled, false)
	letters := planJob(t, printing("id INT", jsonRows+"'json.ignore-parse-errors' = 'true'"))[0].DeadLetters
	same(t, "dead letters and their limit", []any{letters.Enabled, letters.ErrorLimit}, []any{true, 1000})
}

func TestASettingOverrulesTheSubscription(t *testing.T) {
	text := printing("id INT", jsonRows+"'source.subscription-name' = 'flink', 'source.start.message-id' = 'latest'")
	start := planJob(t, text)[0].Start
	same(t, "start", []any{start.Subscription, start.Otherwise.Latest}, []any{"flink", true})
	same(t, "earliest", planJob(t, "SET 'sidereal.source.pulsar.start' = 'earliest';"+text)[0].Start.Earliest(), true)
}

// decoded returns the changes that a pipeline makes of keys and values, before its query.
func decoded(t *testing.T, p *plan.Pipeline, messages ...cdc.Message) (lines []string) {
	decoder := p.Format.NewDecoder(func(source cdc.SourceTable) (cdc.Route, error) {
		route, _ := p.Tables.Route(source)
		return route, nil
	})
	for _, m := range messages {
		m.Partition = &cdc.Partition{Name: "t", Topic: "t"}
		if err := decoder.Decode(&m); err != nil {
			t.Fatal(err)
		}
	}
	for _, changes := range decoder.Flush() {
		for row, kind := range changes.Kinds {
			lines = append(lines, fmt.Sprint(kind, " ", string(celltext.Object(changes.Table.Columns, changes.Record)(nil, row))))
		}
	}
	return lines
}

// Flink's jars for these formats are not on Maven Central, or need some that are not. The messages are written from its sources.
func TestFormatsThatFlinkHasNotRun(t *testing.T) {
	same(t, "changelog-json", decoded(t, planJob(t, printing("id INT, d DECIMAL(6,2)", onTopic+"'format' = 'changelog-json'"))[0],
		cdc.Message{Value: []byte(`{"data":{"id":1,"d":"1234"},"op":"-U"}`)}, cdc.Message{Value: []byte(`{"data":{"id":" 1","d":1E+2},"op":"+U"}`)},
	), []string{`-U {"id":1,"d":"1234.00"}`, `+U {"id":1,"d":"100.00"}`})

	server := registry.Start(t, "me", "pass:word")
	register := func(fields string) uint32 {
		return server.Register(registry.Schema{Definition: `{"type":"record","name":"record","namespace":"org.apache.flink.avro.generated","fields":[` + fields + `]}`})
	}
	const id, placed = `{"name":"id","type":"int"}`, `{"name":"placed","type":["null",{"type":"long","logicalType":"local-timestamp-micros"}]}`
	const datum, row = "\x02\x02\xd0\x0f", `{"id":1,"placed":"1970-01-01 00:00:01.000000"}` // Flink writes 1000 for a second
	options := func(prefix string) string {
		return fmt.Sprintf("'%s.url' = '%s', '%[1]s.basic-auth.credentials-source' = 'USER_INFO', '%[1]s.basic-auth.user-info' = 'me:pass:word'", prefix, server.URL)
	}
	key := &cdc.Envelope{Key: base64.StdEncoding.AppendEncode(nil, registry.Frame(register(id), []byte("\x02"))), KeyIsBase64: true}
	upserts := planJob(t, printing("id INT, placed TIMESTAMP(6), PRIMARY KEY (id) NOT ENFORCED", onTopic+"'connector' = 'upsert-pulsar', "+
		"'key.format' = 'avro-confluent', 'value.format' = 'avro-confluent', "+options("key.avro-confluent")+", "+options("value.avro-confluent")))[0]
	same(t, "avro-confluent", decoded(t, upserts,
		cdc.Message{Key: key.Key, Envelope: key, Value: registry.Frame(register(placed), []byte(datum[1:]))}, cdc.Message{Key: key.Key, Envelope: key},
	), []string{"+U " + row, `-D {"id":1,"placed":null}`})

	image := `["null",{"type":"record","name":"%s","fields":[` + id + "," + placed + `]}]`
	envelope := register(fmt.Sprintf(`{"name":"before","type":`+image+`},{"name":"after","type":`+image+`},{"name":"op","type":["null","string"]}`, "record_before", "record_after"))
	changes := planJob(t, printing("id INT, placed TIMESTAMP(6)", onTopic+"'format' = 'debezium-avro-confluent', "+options("debezium-avro-confluent")))[0]
	same(t, "debezium-avro-confluent", decoded(t, changes,
		cdc.Message{Value: registry.Frame(envelope, []byte("\x00\x02"+datum+"\x02\x02c"))}, cdc.Message{Value: registry.Frame(envelope, []byte("\x02"+datum+"\x00\x02\x02d"))},
	), []string{"+I " + row, "-D " + row})
}
