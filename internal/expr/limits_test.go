package expr_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sidereal/internal/expr"
	"sidereal/internal/expr/exprtest"
	"sidereal/internal/flinksql"
	"sidereal/internal/secret"
)

// answer evaluates an expression on one row. It gives the type and value, or else the error.
func answer(columns, row, sql string) string {
	table := &exprtest.Table{Zone: "Asia/Tokyo", Columns: columns, Rows: []json.RawMessage{[]byte(row)}}
	parsed, record, err := table.Record()
	sql, into, _ := strings.Cut(sql, " => ")
	e, err := table.Compile(&exprtest.Case{SQL: sql, Into: into}, must(parsed, err))
	if err != nil {
		return "refused: " + err.Error()
	}
	value := must(exprtest.Evaluate(e, record, nil))[0]
	if exprtest.Failed(value) {
		return fmt.Sprint("fails: ", value.(map[string]any)["!"])
	}
	return fmt.Sprint(e.Type(), " ", value)
}

// wantAnswers takes a … in what it wants for any text.
func wantAnswers(t *testing.T, columns, row string, wanted map[string]string) {
	t.Helper()
	for sql, want := range wanted {
		got := answer(columns, row, sql)
		start, middle, partial := strings.Cut(want, "…")
		if got != want && (!partial || !strings.HasPrefix(got, start) || !strings.Contains(got, middle)) {
			t.Errorf("%.80s gave %.300s, want %s", sql, got, want)
		}
	}
}

func TestTypesThatFlinkLacks(t *testing.T) {
	wantAnswers(t, "n NUMBER, l LARGEINT, j JSON, tm TIME(6), early TIME(6)",
		`["123456789012345678901234567890123456789012.50", "170141183460469231731687303715884105727", "{\"a\": [1, 2]}", 3020399500000, -3600000000]`,
		map[string]string{
			"n + 0.25":                            "NUMBER 123456789012345678901234567890123456789012.75",
			"-n * 2":                              "NUMBER -246913578024691357802469135780246913578025.00",
			"l + 1":                               "NUMBER 170141183460469231731687303715884105728",
			"l % 10":                              "NUMBER 7",
			"CAST(1 AS NUMBER) / 3":               "NUMBER 0.33333333333333333333333333333333333333",
			"CAST('1.0' AS NUMBER) / 4":           "NUMBER 0.25",
			"n / 0":                               "fails: …division by zero",
			"ROUND(n)":                            "NUMBER 123456789012345678901234567890123456789013",
			"FLOOR(-n)":                           "NUMBER -123456789012345678901234567890123456789013",
			"n * 1e0":                             "DOUBLE 1.2345678901234568e+41",
			"n > l AND l > 9":                     "BOOLEAN true",
			"CAST('1.50' AS NUMBER) IN (1.5, 2)":  "BOOLEAN true",
			"COALESCE(l, 0)":                      "LARGEINT 170141183460469231731687303715884105727",
			"CAST(l AS BIGINT)":                   "fails: …is no BIGINT",
			"CAST(l + 1 AS LARGEINT)":             "fails: …is no LARGEINT",
			"n => DECIMAL(38, 2)":                 "fails: …is no DECIMAL(38,2)",
			"TRY_CAST(n AS DECIMAL(9))":           "DECIMAL(9,0) <nil>",
			"CAST(1.5e3 AS NUMBER)":               "NUMBER 1500.0",
			"JSON_ARRAY(n, j)":                    `STRING [123456789012345678901234567890123456789012.50,{"a": [1, 2]}]`,
			"JSON_VALUE(j, '$.a[1]')":             "STRING 2",
			"j => STRING":                         `STRING {"a": [1, 2]}`,
			"j.a":                                 "refused: …JSON_VALUE(…, '$.a')",
			"JSON_QUERY(j, '$.a') => JSON":        "JSON [1,2]",
			"CAST(j || 'x' AS JSON)":              "fails: …is no JSON",
			"CAST(MAP['k', 1] AS JSON)":           `JSON {"k":1}`,
			"CAST(tm AS STRING)":                  "STRING 838:59:59",
			"CAST(early AS STRING)":               "STRING -01:00:00",
			"HOUR(tm)":                            "BIGINT 838",
			"tm + INTERVAL '1' SECOND":            "TIME(6) 839:00:00.500000",
			"early < TIME '00:00:00'":             "BOOLEAN true",
			"tm = CAST('838:59:59.5' AS TIME(3))": "BOOLEAN true",
		})
}

func TestOneRowHasLimits(t *testing.T) {
	const tooLarge = "fails: …larger than 16 MiB"
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	wantAnswers(t, "s STRING, n BIGINT, deep STRING", `["ab", 9223372036854775807, "`+deep+`"]`, map[string]string{
		"CHAR_LENGTH(REPEAT(s, 8 * 1024 * 1024))":                          "INT 16777216",
		"REPEAT(s, 8 * 1024 * 1024 + 1)":                                   tooLarge,
		"REPEAT(s, n)":                                                     tooLarge,
		"LPAD(s, n, 'x')":                                                  tooLarge,
		"REPLACE(REPEAT(s, 1000000), '', REPEAT(s, 1000000))":              tooLarge,
		"REGEXP_REPLACE(REPEAT(s, 1000000), 'a', REPEAT(s, 1000000))":      tooLarge,
		"ARRAY_JOIN(SPLIT(REPEAT(s, 100000), 'a'), REPEAT(s, 1000000))":    tooLarge,
		"SPLIT(REPEAT(s, 1000000), '')":                                    tooLarge,
		"CAST(s AS CHAR(2000000000))":                                      "refused: …larger than 16 MiB",
		"ROUND(1.5, n) + ROUND(CAST(n AS NUMBER), -n)":                     "NUMBER 1.5",
		"ROUND(1.5, -n - 1)":                                               "DECIMAL(2,1) 0.0",
		"CAST(ROUND(1.7e308, -308) AS STRING)":                             "STRING Infinity",
		"CAST('1e' || CAST(n AS STRING) AS NUMBER)":                        "fails: …is no NUMBER",
		"REGEXP(REPEAT(LEFT(s, 1), 60), '^(a+)+b')":                        "fails: …more than 20 million steps",
		"REGEXP(REPEAT(s, 1000000), '^(a|b)*$')":                           "fails: …repeats a group too often",
		"REGEXP(REPEAT(s, 1000000), '^[ab]*$')":                            "BOOLEAN true",
		"REPEAT(s, 1000) LIKE '%a_%a_%a_%a_%a_%a_%a_%c'":                   "BOOLEAN false",
		"REGEXP(s, '(?<=a+)b')":                                            "refused: …is not supported in a regular expression",
		"REGEXP(s, '\\X' || s)":                                            "fails: …is not supported in a regular expression",
		"REGEXP(s, REPEAT('(', 1000))":                                     "refused: …nesting more than 200 deep",
		"JSON_QUERY(deep, '$')":                                            "fails: …nests more than 200 deep",
		"JSON_EXISTS(deep, '$..a')":                                        "fails: …nests more than 200 deep",
		strings.Repeat("NULLIF(", 40) + "s" + strings.Repeat(", 'a')", 40): "refused: …more than 100000 operators",
	})
}

func TestOneBatchHasALimit(t *testing.T) {
	record := orderRecord("[" + strings.Repeat(`{"id":2147483647},`, 65) + `{"id":0}]`)
	_, failed := must(compile("LEFT(REPEAT('a', 16 * 1024 * 1024), id) = ''", orders)).Eval(record, nil)
	if len(failed) != 1 || failed[0].Row != 64 || !strings.Contains(failed[0].Err.Error(), "larger than 1 GiB") {
		t.Errorf("got %v", failed)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	wantAnswers(t, "id INT, note STRING, r ROW<a INT>", "[1, null, null]", map[string]string{
		"1 +\n  nope":           "refused: line 2, column 3: there is no column `nope`; there are id, note, r",
		"r.b":                   "refused: line 1, column 1: there is no field `b`; there are a",
		"note || id":            "refused: line 1, column 6: || does not take (STRING, INT); it takes (text, text), so write a CAST",
		"id = '1'":              "refused: line 1, column 4: = does not take (INT, STRING); CAST one side to the type of the other",
		"CAST(id AS TIMESTAMP)": "refused: …use TO_TIMESTAMP_LTZ",
		"id => STRING":          "refused: …write CAST(… AS STRING)",
		"NULL":                  "refused: …CAST(NULL AS STRING)",
	})
}

func TestCheckNeedsNoColumns(t *testing.T) {
	for sql, want := range map[string]string{
		"UPPER(anything) || other.field": "<nil>",
		"1 + CAST(SUM(a) AS INT)":        "line 1, column 10: SUM is an aggregate, which needs state; keep this query in Flink",
		"TUMBLE_START(a, b)":             "line 1, column 1: TUMBLE_START belongs to a window, which needs state; keep this query in Flink",
		"LOWER(my_udf(a))":               "line 1, column 7: there is no built-in function MY_UDF, and sidereal runs no user-defined one",
		"CURRENT_WATERMARK(a)":           "line 1, column 1: CURRENT_WATERMARK is not supported",
		"LPAD(a, 2)":                     "line 1, column 1: LPAD has the wrong number of arguments; it takes (text, an integer, text)",
		"a > DATE '2023-02-29'":          "line 1, column 5: there is no such date",
	} {
		if got := fmt.Sprint(expr.Check(must(flinksql.ParseExpression(sql)))); !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s, want %s", sql, got, want)
		}
	}
}

func TestErrorsHideValuesOnRequest(t *testing.T) {
	secret.RedactValues(true)
	defer secret.RedactValues(false)
	for _, sql := range []string{
		"CAST(s AS INT)", "CAST(s AS TIMESTAMP)", "CONVERT_TZ(s, s, 'UTC')", "FROM_UNIXTIME(1, s)", "JSON_VALUE(JSON_STRING(s), '$' RETURNING INT)",
	} {
		if got := answer("s STRING", `["QQQ"]`, sql); !strings.HasPrefix(got, "fails: ") || strings.Contains(got, "QQQ") {
			t.Errorf("%s gave %s", sql, got)
		}
	}
}

func TestClocksAndChance(t *testing.T) {
	before := time.Now()
	for sql, deterministic := range map[string]bool{
		"NOW()": false, "id + RAND()": false, "UUID()": false, "CURRENT_DATE": false, "UNIX_TIMESTAMP()": false, "UNIX_TIMESTAMP(note)": true,
	} {
		if must(compile(sql, orders)).Deterministic() != deterministic {
			t.Errorf("%s is not as deterministic as it should be", sql)
		}
	}
	wantAnswers(t, "n INT", "[3]", map[string]string{
		fmt.Sprintf("PROCTIME() >= TO_TIMESTAMP_LTZ(%d, 3) AND UNIX_TIMESTAMP() >= %d", before.UnixMilli(), before.Unix()): "BOOLEAN true",
		"EXTRACT(EPOCH FROM LOCALTIMESTAMP) - UNIX_TIMESTAMP()":                                                            "BIGINT 32400",
		"CURRENT_DATE = CAST(LOCALTIMESTAMP AS DATE) AND LOCALTIME = CAST(NOW() AS TIME)":                                  "BOOLEAN true",
		"UUID() <> UUID() AND CHAR_LENGTH(UUID()) = 36":                                                                    "BOOLEAN true",
		"RAND_INTEGER(n) BETWEEN 0 AND 2 AND RAND() < 1":                                                                   "BOOLEAN true",
		"RAND_INTEGER(n - 3)": "fails: …must be from 1",
	})
}

func TestACastToACoarserTimeDropsItsDigits(t *testing.T) {
	wantAnswers(t, "tm TIME(6), early TIME(6)", "[1234567, -1234567]", map[string]string{
		"CAST(CAST(tm AS TIME(3)) AS TIME(6))": "TIME(6) 00:00:01.234000",
		"CAST(CAST(early AS TIME) AS TIME(6))": "TIME(6) -00:00:01.234000",
		"CAST(CAST(tm AS TIME(5)) AS TIME(6))": "TIME(6) 00:00:01.234560",
		"CAST(tm AS TIME(6))":                  "TIME(6) 00:00:01.234567",
	})
}

func TestAnEvaluationReportsProgress(t *testing.T) {
	record := orderRecord("[" + strings.Repeat(`{"id":1,"note":"a"},`, 999) + `{"id":0}]`)
	for sql, least := range map[string]int{"REGEXP(note, 'a+')": 30, "id = 2" + strings.Repeat(" OR id = 2", 49): 50} {
		reports := 0
		must(expr.Compile(must(flinksql.ParseExpression(sql)), orders, expr.Options{Progress: func() { reports++ }})).Eval(record, nil)
		if reports < least {
			t.Errorf("%.40s reported %d times, want %d or more", sql, reports, least)
		}
	}
}
