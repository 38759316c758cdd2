package seatunnel_test

import (
	"strings"
	"testing"
)

// wantFates tries each option in a job. What is wanted of it is a part of the plan, or starts with "no effect" or "refused".
func wantFates(t *testing.T, jobWith func(option string) string, fates map[string]string) {
	t.Helper()
	plain := told(planJob(t, jobWith("")))
	for option, want := range fates {
		key, _, _ := strings.Cut(option, " ")
		if why, refused := strings.CutPrefix(want, "refused"); refused {
			wantProblem(t, jobWith(option), why)
		} else if why, idle := strings.CutPrefix(want, "no effect"); idle {
			wantPlan(t, jobWith(option), "'"+key+"…has no effect…"+why)
		} else if got := told(planJob(t, jobWith(option))); !hasParts(got, want) || hasParts(plain, want) || strings.Contains(got, "no effect") {
			t.Errorf("%s\n got %s\nwant %s, and only with the option", option, got, want)
		}
	}
}

// allBut returns options without the one that another starts with.
func allBut(option string, options ...string) string {
	key, _, _ := strings.Cut(option, " ")
	text := ""
	for _, other := range options {
		if !strings.HasPrefix(other, key+" ") {
			text += other + ", "
		}
	}
	return text + option
}

// The two tests of StarRocks' options have all that SeaTunnel's connector documents.
func TestEachOptionOfTheStarRocksSource(t *testing.T) {
	wantFates(t, func(option string) string {
		required := []string{`nodeUrls = ["fe:8030"]`, "username = root", "database = shop", "table = orders", "schema { fields { id = int } }"}
		if strings.HasPrefix(option, "table_list") {
			required = required[:3]
		} else if strings.HasPrefix(option, "fields") {
			required = required[:4]
		}
		return jobOf("", "StarRocks { "+allBut(option, required...), "", "Console {")
	}, map[string]string{
		`nodeUrls = ["a:1", "https://b:2"]`: "load_url: ['http://a:1', 'https://b:2']",
		`nodeUrls = "a:1, b:2"`:             "load_url: ['http://a:1', 'http://b:2']",
		"username = ada":                    "user: ada",
		`password = "hunter2"`:              "password: '[secret]'",
		"database = other":                  "database: other",
		"table = items":                     "name: job-console-items…table: items",
		`schema { fields { z = long, a = "decimal(20, 1)", "t.x" = timestamp, l = "array<short>", r { m = "map<string, byte>" } } }`: "z BIGINT…a DECIMAL(20,1)…" +
			"`t.x` TIMESTAMP(6)…l ARRAY<SMALLINT>…r ROW<…MAP<STRING, TINYINT>>",
		`schema { columns = [{name = k, type = int, nullable = false}, {name = at, type = timestamp, columnScale = 0}], primaryKey.columnNames = [k] }`: "primary_key: [k]…" +
			"k INT NOT NULL, at TIMESTAMP(0)",
		"fields { old = string }":                               "old STRING",
		`fields { at = "array<row<long double, short long>>" }`: "ROW<…long…DOUBLE…short…BIGINT>",
		`schema { table = "other.name", fields { id = int } }`:  "no effect",
		`table_list = [{table = a, scan_filter = "x > 1", schema.fields {x = int}}, {table = b, schema.fields {y = date}}]`: "job-console-a…filter: x > 1…x INT…job-console-b…y DATE",
		`scan_filter = "id = 100"`:                     "filter: id = 100",
		"request_tablet_size = 2147483647":             "request_tablet_size: 2147483647",
		"scan_connect_timeout_ms = 1500":               "connect_timeout: 1.5s",
		"scan_query_timeout_sec = 60":                  "query_timeout: 1m0s",
		"scan_query_timeout_sec = -1":                  "query_timeout: 72h",
		"scan_keep_alive_min = 7":                      "keep_alive: 7m0s",
		"scan_batch_rows = 10":                         "batch_rows: 10",
		"scan_mem_limit = 2147483648":                  "mem_limit: 2147483648",
		"max_retries = 0":                              "retry: limit: 0",
		"scan.params.scanner_thread_pool_thread_num=3": "properties: scanner_thread_pool_thread_num: 3",
		"parallelism = 7":                              "parallelism: 7",
		`be_host_port_mapping = [{host_port = "be1:9060", ip_port = "192.0.2.1:31088"}]`: "backends: be1:9060: 192.0.2.1:31088",

		"request_tablet_size = 0":                           "refused@request_tablet_size…not a whole number from 1",
		"scan_keep_alive_min = 999999999999999":             "refused@scan_keep…out of range",
		"scan_filter = [a]":                                 "refused@scan_filter…this is a list",
		"scan_filtr = a":                                    "refused@scan_filtr…did you mean 'scan_filter'",
		"fields { a = text }":                               "refused@text…column a",
		"fields { a = int, A = int }":                       "refused@A =…in some letter case",
		"fields {}":                                         "refusedadd it, as in schema.fields = { id = bigint",
		"table_list = [{table=a,fields{x=int},database=b}]": "refused@database=b…move it out of the list",
	})
}

func TestEachOptionOfTheStarRocksSink(t *testing.T) {
	wantFates(t, func(option string) string {
		return jobOf("", "<topic> format = canal_json, table_path = db.events", "", "StarRocks { "+allBut(option,
			`nodeUrls = ["fe:8030"]`, `base-url = "jdbc:mysql://fe:9030"`, "username = root", "database = shop", "table = copy", "enable_upsert_delete = true"))
	}, map[string]string{
		`nodeUrls = ["a:1", "b:2"]`:                                 "load_url: ['http://a:1', 'http://b:2']",
		`base-url = "jdbc:mysql://a:1/shop?sslMode=REQUIRED"`:       "query_url: ['a:1']…query_tls: true",
		"username = ada":                                            "user: ada",
		`password = "hunter2"`:                                      "password: '[secret]'",
		`database = "${database_name}_${schema_name:all}"`:          "database: db_all",
		`table = "ods_${table_name}"`:                               "name: ods_events",
		`table = ""`:                                                "tables: - name: events",
		"labelPrefix = x":                                           "no effect",
		"batch_max_rows = 1024":                                     "rows: 1024",
		"batch_max_bytes = 5242880":                                 "bytes: 5242880",
		"max_retries = 3":                                           "limit: 3",
		"retry_backoff_multiplier_ms = 200":                         "step: 200ms",
		"max_retry_backoff_ms = 60000":                              "max_delay: 1m0s",
		"enable_upsert_delete = false":                              "deletes: ignore",
		"starrocks.config = {format = CSV}":                         "format: CSV",
		`starrocks.config = {column_separator = "\\x01"}`:           "no effect",
		"starrocks.config = {strip_outer_array = true}":             "no effect",
		"starrocks.config.timeout = 30":                             "load_timeout: 30s",
		`starrocks.config = {columns = "id,name,qty,h=md5(id)"}`:    "expressions: h: md5(id)",
		"starrocks.config = {merge_condition = qty}":                "refused@merge_condition",
		"http_socket_timeout_ms = 180000":                           "no effect",
		"label_state_timeout_ms = 180000":                           "no effect",
		"schema_save_mode = RECREATE_SCHEMA":                        "first_start: tables: recreate",
		"schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST":            "missing_tables: stop",
		"schema_save_mode = ignore":                                 "missing_tables: stop",
		"schema_save_mode = DROP":                                   "refused@schema_save_mode…use one of CREATE_SCHEMA_WHEN_NOT_EXIST",
		"data_save_mode = DROP_DATA":                                "first_start: tables: truncate",
		"data_save_mode = ERROR_WHEN_DATA_EXISTS":                   "first_start: tables: require-empty",
		"data_save_mode = CUSTOM_PROCESSING":                        "refusedadd it, as in custom_sql = \"TRUNCATE",
		`custom_sql = "SYNC"`:                                       "no effect",
		"table_options = {replication_num = 3, compression = ZSTD}": "table_properties: replication_num: 3 compression: ZSTD",
		"multi_table_sink_replica = 2":                              "no effect",
		"parallelism = 2":                                           "no effect",
		"sidereal.sinks.starrocks.load_timeout = 1m":                "load_timeout: 1m0s",
		"sidereal.tables.select = id":                               "refused@sidereal.tables…the plugins say this",

		`custom_sql = "DELETE FROM ${table_name}", data_save_mode = CUSTOM_PROCESSING`:                   "first_start: sql: DELETE FROM events",
		`base-url = "jdbc:mysql://fe:9030/other", custom_sql = SYNC, data_save_mode = CUSTOM_PROCESSING`: "refused@custom_sql…in the database of 'base-url'",
		"save_mode_create_template = \"CREATE TABLE `${database}`.`${table}` (${rowtype_primary_key}, `qty` BIGINT DEFAULT ',)', ${rowtype_fields}) " +
			"PRIMARY KEY (${rowtype_primary_key}) COMMENT '${comment}'\"": "create_table: CREATE TABLE IF NOT EXISTS {database}.{table} " +
			"(`id` BIGINT NOT NULL, `qty` BIGINT DEFAULT ',)', `name` VARCHAR(1048576) NULL) PRIMARY KEY (`id`) COMMENT ''",
		"save_mode_create_template = \"\"\"-- by day\nCREATE TABLE copy ( -- what's first, and why\n id, /* all, else */ ${rowtype_fields} -- the end\n) COMMENT '-- kept'\"\"\"": "" +
			"{table} (`id` BIGINT NOT NULL, `name` VARCHAR(1048576) NULL, `qty` INT NULL) COMMENT '-- kept'",
		`save_mode_create_template = "CREATE TABLE other (${rowtype_fields})"`:      "refusedthis creates other, and the sink loads shop.copy",
		`save_mode_create_template = "CREATE TABLE copy (${rowtype_unique_key})"`:   "refusedthe rows have no key for ${rowtype_unique_key}",
		`save_mode_create_template = "CREATE TABLE copy (nam, ${rowtype_fields})"`:  "refuseddid you mean name?",
		`save_mode_create_template = "CREATE TABLE copy (id ${rowtype_fields})"`:    "refusedis not an element",
		`save_mode_create_template = "CREATE TABLE copy (id)", table_options.a = b`: "refused@table_options…put the properties into that",
	})
}

func TestEachOptionOfThePulsarSource(t *testing.T) {
	wantFates(t, func(option string) string {
		required := []string{`client.service-url = "pulsar://a:6650"`, `admin.service-url = "http://a:8080"`, "schema.fields { id = int }", "topic = events"}
		if strings.HasPrefix(option, "topic-pattern") || strings.HasPrefix(option, "tables_configs") {
			required = required[:3]
		}
		return jobOf("", "Pulsar { "+allBut(option, required...), "", "Console {")
	}, map[string]string{
		`topic = "a, persistent://t/n/b"`:                                                      "topics: [a, 'persistent://t/n/b']",
		`topic-pattern = "persistent://t/n/(a|b)-"`:                                            "topic_pattern: persistent://t/n/(a|b)-.*",
		`topic-pattern = "orders$"`:                                                            "topic_pattern: .*orders$",
		`topic-pattern = "persistent://t/n/a|b"`:                                               "refused@topic-pattern…alternatives in brackets",
		"cursor.startup.mode = earliest":                                                       "start: earliest",
		"cursor.startup.mode = TIMESTAMP, cursor.startup.timestamp = 1500":                     "start: 1970-01-01T00:00:01.5Z",
		"cursor.startup.mode = TIMESTAMP":                                                      "refusedcursor.startup.timestamp = ",
		"cursor.startup.mode = SUBSCRIPTION, subscription.name = s":                            "subscription: s otherwise: latest",
		"cursor { startup.mode = SUBSCRIPTION, reset.mode = EARLIEST }, subscription.name = s": "otherwise: earliest",
		"cursor.stop.mode = LATEST":                                                            "stop: latest",
		"cursor.stop.mode = TIMESTAMP, cursor.stop.timestamp = 1000":                           "stop: 1970-01-01T00:00:01Z…looks at the event time",
		"subscription.name = s":                                                                "no effect…SUBSCRIPTION",
		"poll.batch.size = 5":                                                                  "no effect",
		"format = CANAL_JSON":                                                                  "format: pulsar-io-canal",
		"format = avro":                                                                        "format: avro",
		`format = text, field_delimiter = "|"`:                                                 "format: csv…delimiter: '|'",
		"format = protobuf":                                                                    "refused@format…use one of json",
		`auth.plugin-class = org.apache.pulsar.client.impl.auth.AuthenticationToken, auth.params = "token:abc.def.ghi"`: "token: '[secret]'",
		`tables_configs = [{topic = a}, {topic = b, format = avro, "schema.fields" { x = date }}]`:                      "job-console-a…id INT…job-console-b…avro…x DATE",
	})
}

func TestEachOptionOfEnv(t *testing.T) {
	wantFates(t, func(option string) string {
		return jobOf(option, "<table>", "", "<target>")
	}, map[string]string{
		"parallelism = 3":                         "parallelism: 3",
		"checkpoint.interval = 5000":              "interval: 5s",
		"job.mode = STREAMING":                    "no effect…the source decides",
		"job.mode = fast":                         "refused@job.mode…use one of BATCH, STREAMING",
		"job.name = nightly":                      "no effect",
		"checkpoint.timeout = 1":                  "no effect",
		"spark.master = local":                    "no effect",
		"sidereal.name = nightly":                 "name: nightly-copy-orders",
		"sidereal.on_error = dead-letter":         "on_error: dead-letter",
		"sidereal.source.pulsar.start = earliest": "no effect…has no `source.pulsar`",
		"shade.identifier = aes":                  "refused@shade",
	})
	wantPlan(t, jobOf("parallelism = 3", "<table> parallelism = 5", "", "<target>"), "parallelism: 5…line 1…'parallelism' has no effect")
	wantPlan(t, jobOf("checkpoint.interval = 9000, sink.flush.interval = 2000", "<table>", "", "<target>"), "interval: 2s…'checkpoint.interval' has no effect")
	shaded := planJob(t, jobOf("shade.identifier = base64", `<table> username = YWRh, password = "aHVudGVyMg=="`, "", "Console {"))[0].StarRocksSource
	if shaded.User != "ada" || shaded.Password != "hunter2" {
		t.Errorf("got the account %q with %q", shaded.User, shaded.Password)
	}
}
