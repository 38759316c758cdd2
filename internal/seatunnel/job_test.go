package seatunnel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"sidereal/internal/config"
	"sidereal/internal/plan"
)

const examplePath = "../../examples/seatunnel/customer.conf"

// meaning leaves out the file that a pipeline is in.
func meaning(p *plan.Pipeline) *plan.Pipeline {
	essence := p.Essence()
	if essence.File = ""; essence.Tables[0].Query != nil {
		essence.Tables[0].Query.File = ""
	}
	return essence
}

func loadIn(t *testing.T, folder, name, content string) []*plan.Pipeline {
	t.Helper()
	pipelines, err := config.Load(saveIn(t, folder, name, content))
	if err != nil {
		t.Fatalf("%s\n%v", content, err)
	}
	return pipelines
}

func example(t *testing.T) string {
	for _, name := range []string{"STARROCKS_HTTP", "STARROCKS_MYSQL", "STARROCKS_PASSWORD"} {
		t.Setenv(name, "")
	}
	content, err := os.ReadFile(examplePath)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheExampleAndItsTwinInYAMLAreOnePlan(t *testing.T) {
	folder := t.TempDir()
	job, twin := loadIn(t, folder, "customer.conf", example(t))[0], loadIn(t, folder, "twin.yaml", `
name: customer-customer_2-customer_1
source:
  starrocks: {load_url: "http://localhost:8030", database: tpch, table: customer_1, request_tablet_size: 1, parallelism: 2}
tables:
  - name: customer_2
    columns: c_custkey BIGINT, c_name STRING
    select: c_custkey AS id, REPLACE(c_name, 'Customer#', '') AS name
    source_key: []
    primary_key: []
    fixed_target: true
sinks:
  starrocks:
    load_url: http://localhost:8030
    query_url: localhost:9030
    database: tpch
    format: json
    time_zone: server
    table_properties: {replication_num: 1}
    flush: {rows: 100000}
`)[0]
	if !reflect.DeepEqual(meaning(job), meaning(twin)) || len(job.Notes) > 0 {
		t.Errorf("the job is\n%s%v\nand its twin\n%s", job.Outline, job.Notes, twin.Outline)
	}
}

func TestThePrintedPlanIsTheSamePlan(t *testing.T) {
	folder := t.TempDir()
	for _, text := range []string{
		jobOf("", "<table>", "", "<target> data_save_mode = DROP_DATA, max_retries = 1"),
		jobOf("checkpoint.interval = 10", "<topic> format = canal_json", `Sql { query = """select id, substring(name, 2) || (qty / 2.0) as `+"`a b`"+`
			from t where name like 'a%' and qty <> 1""" }`, "<target> schema_save_mode = RECREATE_SCHEMA"),
		jobOf("", "<topic> plugin_output = a", `Sql { plugin_input = a, plugin_output = b, query = "select * from a where qty > 1" }`, "Console { plugin_input = [a, b]"),
	} {
		job := loadIn(t, folder, "job.conf", openBlocks.Replace(text))[0]
		twin := loadIn(t, folder, "twin.yaml", strings.ReplaceAll(job.Outline, "'[secret]'", `""`))[0]
		if !reflect.DeepEqual(meaning(job), meaning(twin)) {
			t.Errorf("%s\nis not what it prints:\n%s", text, job.Outline)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text, folder := example(t), t.TempDir()
	want := meaning(loadIn(t, folder, "customer.conf", text)[0])
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"customer.CONF": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "customer.config": string(wide), "customer.template": strings.ReplaceAll(text, " = ", "\t:\u00a0"),
		"customer.conf": strings.NewReplacer("plugin_input", "source_table_name", "plugin_output", "result_table_name", "StarRocks {", "starrocks {", "nodeUrls", "nodeurls").Replace(text),
	} {
		if got := loadIn(t, folder, name, content)[0]; !reflect.DeepEqual(meaning(got), want) {
			t.Errorf("%s gives\n%s", name, got.Outline)
		}
	}
}

func TestTransforms(t *testing.T) {
	for transform, want := range map[string]string{
		"FieldMapper { field_mapper { qty = n, id = key } }":                                                            "select: qty AS n, id AS `key`…primary_key: [key]",
		"Filter { include_fields = [qty, name] }":                                                                       "select: qty, name…primary_key: []",
		"Filter { exclude_fields = [name] }":                                                                            "select: id, qty…primary_key: [id]",
		"Copy { fields { name = qty, other = name } }":                                                                  "select: id, qty AS name, qty, name AS other",
		"Copy { src_field = id, dest_field = again }":                                                                   "select: id, name, qty, id AS again",
		`Replace { replace_field = name, pattern = " ", replacement = "" }`:                                             "REPLACE(name, ' ', '') AS name",
		`Replace { replace_field = name, pattern = "(.)'", replacement = "$1", is_regex = true, replace_first = true }`: "ZETA_REPLACE_FIRST(name, '(.)''', '$1') AS name",
		`FieldRename { convert_case = UPPER, prefix = f_, specific = [{field_name = qty, target_name = n}],
		   replacements_with_regex = [{replace_from = "[an]", replace_to = x, is_regex = true}] }`: "select: id AS f_ID, name AS f_xxME, qty AS n…primary_key: [f_ID]",
		`Sql { query = "select id, qty + 1 as n from t where qty > 0" }, Sql { query = "select n * 2 as m from t where n <> 5;" }`: "select: (qty + 1) * 2 AS m " +
			"where: qty > 0 AND qty + 1 IS DISTINCT FROM 5",
		`FieldRename { specific = [{field_name = Qty, target_name = n}] }`: "'field_name' has no effect…did you mean qty?",
		`Sql { query = "select now() as at from t" }`:                      "it is assumed that the time zone is UTC",
		`Sql { query = "select * from t where id = id * 2" }`:              "it is assumed that the exact result is wanted",
		`Sql { query = "select * from dual", parallelism = 2 }`:            "primary_key: [id] columns…'parallelism' has no effect",
	} {
		wantPlan(t, jobOf("", "<topic>", transform, "<target>"), want)
	}
	for transform, want := range map[string]string{
		`Sql { query = "select \"a\" from t" }`:                                  `@\"a…write a name in`,
		"Sql { query = \"\"\"select id,\n  soundex(name) as s from t\"\"\" }":    "@soundex…SOUNDEX is not supported",
		`Sql { query = "select id,\tnam from t" }`:                               "@nam from…did you mean name?",
		`Sql { query = "select regexp_replace(name, '(', '') as n from t" }`:     "@regexp_replace…malformed",
		`Sql { query = "select id from t group by id" }`:                         "@group…nothing more than SELECT",
		`Sql { query = "select id from t lateral view explode(a) as b" }`:        "@lateral…several rows",
		`Sql { query = "select *, qty as ID from t" }`:                           "@Sql…two columns",
		`Sql { query = "select uuid() as u from t" }, Copy { fields { v = u } }`: "@uuid…use it once",
		"FieldMapper { field_mapper { nme = n } }":                               "@nme…did you mean name?",
		"Filter { include_fields = [id], exclude_fields = [id] }":                "@Filter…either",
		`Replace { replace_field = qty, pattern = 1, replacement = 2 }`:          "@pattern…takes a STRING",
		"JsonPath { columns = [] }":                                              "@JsonPath…sidereal has no transform JsonPath",
	} {
		wantProblem(t, jobOf("", "<topic>", transform, "<target>"), want)
	}
}

func TestWiring(t *testing.T) {
	const two = "StarRocks { <cluster> plugin_output = both, table_list = [{table = a, <fields>}, {table = b, <fields>}]"
	for text, want := range map[string]string{
		jobOf("", "<table> plugin_output = s", "Filter { plugin_input = m, plugin_output = f, fields = [n] }, FieldMapper { plugin_input = s, plugin_output = m, field_mapper { id = n } }",
			"<target> plugin_input = f }, Console { plugin_input = s"): "name: job-copy-orders…select: id AS n…name: job-console-orders",
		jobOf("", "<table> plugin_output = a }, <topic> plugin_output = b", "", "<target> plugin_input = [a, b]"):                                   "job-copy-orders…job-copy-events",
		jobOf("", "<table> plugin_output = a", "", "<target> plugin_input = typo"):                                                                  "job-copy-orders…'plugin_input' has no effect",
		jobOf("", two, "Filter { table_match_regex = b, fields = [id] }", `<target> table = "${table_name}_copy"`):                                  "name: a_copy primary_key…name: b_copy select: id",
		jobOf("", two, "Filter { fields = [id], table_transform = [{table_path = a, fields = [qty]}] }", `<target> table = null, database = other`): "name: a select: qty…name: b select: id",
		"common { <cluster> }\n" + jobOf("", "StarRocks = ${common} { table = a, <fields>", "", "Console {"):                                        "database: shop…table: a",
		`{"source": [{"plugin_name": "StarRocks", <cluster> table = a, <fields>}], "sink": [{"plugin_name": "Console"}]}`:                           "job-console-a",
	} {
		wantPlan(t, text, want)
	}
	for text, want := range map[string]string{
		"source { <table> } }\ntransfomr {}\nsink { Console {} }": "@transfomr…did you mean transform?",
		"source { <table> } }": "the job has no sink",
		jobOf("", "<table>", "Filter { plugin_output = f, fields = [id] }", "<target>"):                       "@Filter…nothing reads this",
		jobOf("", "<table> }, <topic>", "", "<target>"):                                                       "@StarRocks { " + cluster + "table = orders…nothing reads this",
		jobOf("", "<table> plugin_output = a", "", "Console { plugin_input = a }, <target> plugin_input = b"): "@plugin_input = b…name one that has: a",
		jobOf("", "<table>", "", "<target> }, <target> database = other"):                                     "would both be job-copy-orders…sidereal.name",
		jobOf("", "MySQL-CDC {", "", "<target>"):                                                              "@MySQL…have Debezium publish",
		jobOf("", "<table>", "", "<target> schema_save_mode = RECREATE_SCHEMA"):                               "@schema_save_mode…the rows have no key",
		jobOf("", "<table>", "", `<target> database = "${database_name}"`):                                    "@database = …no database for this placeholder",
		jobOf("", "<table>", "", "<target> table = orders"):                                                   "which it reads",
		jobOf("", two, "", "<target> data_save_mode = DROP_DATA"):                                             "both load the StarRocks table shop.copy",
		jobOf("", two, "Filter { table_match_regex = shop.a, fields = [id] }", "<target>"):                    "@table_match_regex…choose among a, b",
	} {
		wantProblem(t, text, want)
	}
}

func TestASaveModeThatWouldLoseRowsIsRefused(t *testing.T) {
	const takesOver = "<topic> cursor.startup.mode = SUBSCRIPTION, subscription.name = old"
	const usualTemplate = `save_mode_create_template = """` + "CREATE TABLE IF NOT EXISTS `${database}`.`${table}` (${rowtype_primary_key}, ${rowtype_fields}) " +
		`ENGINE=OLAP PRIMARY KEY (${rowtype_primary_key}) DISTRIBUTED BY HASH (${rowtype_primary_key}) PROPERTIES ("replication_num" = "1")"""`
	for text, want := range map[string]string{
		jobOf("", takesOver, "", "<target> data_save_mode = DROP_DATA"):                                             "@data_save_mode…another's subscription",
		jobOf("", takesOver, "", "<target> schema_save_mode = RECREATE_SCHEMA"):                                     "@schema_save_mode…another's subscription",
		jobOf("", takesOver, "", `<target> data_save_mode = CUSTOM_PROCESSING, custom_sql = "TRUNCATE TABLE copy"`): "@custom_sql…another's subscription",
		jobOf("", "<table>", "", "<target> schema_save_mode = RECREATE_SCHEMA, "+usualTemplate):                     "@schema_save_mode…the rows have no key",
		jobOf("", "StarRocks { <cluster> table_list = [{table = a, <fields>}, {table = a_old, <fields>}]", "",
			`<target> table = "${table_name}_old", data_save_mode = DROP_DATA`): "rows of shop.a_old, which job-a_old_old-a_old reads",
	} {
		wantProblem(t, text, want)
	}
	wantPlan(t, jobOf("", takesOver, "", "<target> data_save_mode = ERROR_WHEN_DATA_EXISTS"), "require-empty")
}

func TestAFilterLeavesTheRowsOfOtherJobs(t *testing.T) {
	for source, shared := range map[string]bool{"format = canal_json": true, "format = json": false, "format = canal_json, sidereal.tables.shared_keys = false": false} {
		p := planJob(t, jobOf("", "<topic> "+source, `Sql { query = "select * from t where name = 'eu'" }`, "<target> enable_upsert_delete = true"))[0]
		if p.Tables[0].Query.Shared != shared {
			t.Errorf("with %s the plan is\n%s", source, p.Outline)
		}
	}
}

func TestTwoJobsCannotLoadOneTopicIntoOneLakeTable(t *testing.T) {
	folder, text := t.TempDir(), openBlocks.Replace(jobOf("", "<topic>", "", "<target> sidereal.sinks.lake { url = /lake, database = shop }"))
	saveIn(t, folder, "a.conf", text)
	saveIn(t, folder, "b.conf", text)
	if _, err := config.Load(folder); err == nil || !strings.Contains(err.Error(), "for repeats of the other's") {
		t.Errorf("got %v", err)
	}
}

func TestAShortFileCannotTakeLong(t *testing.T) {
	var doubling strings.Builder
	for i := range 40 {
		fmt.Fprintf(&doubling, "Copy { plugin_input = [a%d, b%[1]d], plugin_output = a%d, fields {} }, Copy { plugin_input = [a%[1]d, b%[1]d], plugin_output = b%[2]d, fields {} }\n", i, i+1)
	}
	_, err := tryJob(t, jobOf("", "<table> plugin_output = a0 }, <topic> plugin_output = b0", doubling.String(), "Console { plugin_input = [a40, b40]"))
	if err == nil || !strings.Contains(err.Error(), "more than 1000 tables") {
		t.Errorf("got %v", err)
	}
}

func TestOptionsAndListsHaveLimits(t *testing.T) {
	var options strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&options, "scan.params.p%d = 1, ", i)
	}
	wantProblem(t, jobOf("", "<table>"+options.String(), "", "<target>"), "more than 1000 options")
	wantProblem(t, jobOf("", "<table> be_host_port_mapping = ["+strings.Repeat("{},", 5001)+"]", "", "<target>"), "@be_host…more than 5000 elements")
}

func TestAPasswordInAURLIsNotShown(t *testing.T) {
	for _, address := range []string{"root:hunter2@fe:9030", "root:hunter2/x@fe:9030", "root:hunter2?x@fe", "fe:9030;password=hunter2"} {
		_, err := tryJob(t, jobOf("", "<table>", "", `<target> base-url = "jdbc:mysql://`+address+`"`))
		if err == nil || !strings.Contains(err.Error(), "'base-url'") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestAFolderHasJobsOfEveryKind(t *testing.T) {
	folder := t.TempDir()
	saveIn(t, folder, "a.conf", openBlocks.Replace(jobOf("", "<table>", "", "<target>")))
	saveIn(t, folder, "b.yaml", "source: {format: json, file: {paths: a.conf}}\nsinks: {print: {}}")
	saveIn(t, folder, "c.conf.template", "not read unless it is named")
	pipelines, err := config.Load(folder)
	if err != nil || len(pipelines) != 2 || filepath.Base(pipelines[0].File) != "a.conf" {
		t.Errorf("got %d pipelines, %v", len(pipelines), err)
	}
}
