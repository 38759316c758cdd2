package lakefilter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/lakefilter"
)

// matchingIDs spells the ids of the specimen rows that pass, each of which is one digit.
func matchingIDs(t *testing.T, text string) (string, error) {
	filter, err := lakefilter.Compile(text, laketest.Specimen.Columns)
	if err != nil {
		return "", err
	}
	record := laketest.Record(t, laketest.Specimen, laketest.SpecimenRows...)
	var (
		fields  []arrow.Field
		columns []arrow.Array
	)
	for _, i := range filter.Columns() {
		fields, columns = append(fields, record.Schema().Field(i)), append(columns, record.Column(i))
	}
	mask := filter.Matches(array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, record.NumRows()))
	ids := ""
	for row := range mask.Len() {
		if mask.Value(row) {
			ids += record.Column(0).ValueStr(row)
		}
	}
	return ids, nil
}

func nested(depth int) string {
	return strings.Repeat("(", depth) + "id = 1" + strings.Repeat(")", depth)
}

func TestMatches(t *testing.T) {
	for text, want := range map[string]string{
		"id = 2":                                         "2",
		"2 >= ID":                                        "12",
		"id<>2 and id!=3 AND id<=5":                      "145",
		"id > 6.5 OR id < 1.0000000000001":               "17",
		"id=1or id=2.0OR id=3e0OR id=+4OR id=5.":         "12345",
		"id>-.5AND id<2":                                 "1",
		"id = '4'":                                       "4",
		"id = 1 OR id = 2 AND id = 3":                    "1",
		"(id = 1 OR id = 2) AND NOT id = 1":              "2",
		"id BETWEEN 2 AND 4 AND id <> 3":                 "24",
		"id NOT BETWEEN 2 AND 6":                         "17",
		"id IN (1, 3e0, NULL)":                           "13",
		"id NOT IN (1, 3)":                               "24567",
		"id NOT IN (1, NULL)":                            "",
		"id = NULL OR NOT id = NULL":                     "",
		"NOT (big < 0)":                                  "26",
		"big < 0 OR id = 3":                              "13",
		"NOT (big < 0 AND id = 3)":                       "124567",
		"big IS NULL":                                    "3457",
		"labels IS NOT NULL OR place IS NOT NULL":        "127",
		"huge > 10":                                      "2",
		"huge < big":                                     "1",
		"huge = 170141183460469231731687303715884105727": "2",
		"tags IS NOT NULL":                               "124",
		"big = -9223372036854775808":                     "1",
		"big < 9223372036854775808":                      "126",
		"big > 9223372036854775806.5":                    "2",
		"tiny < small":                                   "2",
		"price < total":                                  "25",
		"flag":                                           "2",
		"NOT flag":                                       "1",
		"flag < TRUE":                                    "1",
		"TRUE":                                           "1234567",
		"NULL":                                           "",
		"single = 0.1":                                   "6",
		"single = 'NaN'":                                 "4",
		"single >= 'Infinity'":                           "45",
		"twice = 0":                                      "6",
		"twice < price":                                  "156",
		"price = 12.5":                                   "6",
		"price = -1.281":                                 "",
		"wide BETWEEN -1e-10 AND 0":                      "5",
		"number > 0 AND number < 1e-41":                  "2",
		"text = ''":                                      "1",
		"text > 'it''s' AND text < 'j'":                  "4",
		`"größe in CM." = 'ßßßßß'`:                       "2",
		"`Größe in cm.` IS NOT NULL":                     "12",
		"document = 'null'":                              "1",
		"blob = X'00ff' AND blob = 'AP8='":               "4",
		"day = DATE '2024-02-29'":                        "5",
		"day < '1582-10-11'":                             "14",
		"clock = TIME '13:14:15.123456'":                 "5",
		"clock = '-838:59:59'":                           "1",
		"clock > '24:00:00.5'":                           "2",
		"wall >= TIMESTAMP '2024-02-29'":                 "25",
		"wall = '0000-01-01T00:00:00'":                   "1",
		nested(flinksql.MaxNesting - 2):                  "1",

		"instant = '1969-12-31 23:59:59.999999Z'":      "4",
		"instant = '2024-02-29 18:44:15.123456+05:30'": "5",

		strings.Join(slices.Repeat([]string{"(id = 5)"}, 5000), " OR "): "5",
	} {
		if got, err := matchingIDs(t, text); err != nil || got != want {
			t.Errorf("%.80s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "expected an expression at the end",
		"id":                                   "expected a comparison, IS, IN or BETWEEN after id",
		"id == 1":                              `line 1, column 5: expected an expression, found "="`,
		"id = 1 2":                             `expected nothing more, found "2"`,
		"(id = 1":                              "expected ) at the end",
		"id IN ()":                             "expected an expression",
		"id IS 1":                              "expected NULL",
		"id NOT 1":                             `found "NOT"`,
		"id BETWEEN 1 OR 2":                    "expected AND",
		"text = 'ü' AND text = 'a":             "column 23: the string that starts here has no closing '",
		"id = 1;":                              `found ";"`,
		`"id = 1`:                              "the name that starts here has no closing",
		"text LIKE 'a%'":                       "LIKE is not supported here",
		"id + 1 = 2":                           "a filter computes nothing",
		"-id = 2":                              "a filter computes nothing",
		"place.city = 'a'":                     "expected a column or a value",
		`text = "plain"`:                       `unknown column "plain"; the columns are id, flag`,
		"text = 1":                             `cannot compare column "text" of type STRING with 1`,
		"tags = 'a'":                           "cannot compare",
		"wall = instant":                       "cannot compare",
		"id = 'one'":                           "'one' is not a number",
		"id < 1e999999999":                     "exponent of at most 1000",
		"single < 1e39":                        "not a 32-bit floating-point number",
		"flag = 'yes'":                         "not TRUE or FALSE",
		"blob = X'0'":                          "not bytes",
		"day = '2023-02-29'":                   "not a date",
		"clock = '9999999999:00:00'":           "not a time",
		"wall = '2024-02-29 13:14:15Z'":        "leave out the zone",
		"wall = '2024-02-29 13:14:15.1234567'": "not a timestamp",
		nested(flinksql.MaxNesting):            "nests more than 200 deep",
		strings.Repeat("NOT ", 300) + "flag":   "nests more than 200 deep",
	} {
		if _, err := matchingIDs(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestAColumnNamedLikeAKeywordNeedsNoQuotes(t *testing.T) {
	for _, name := range strings.Fields("offset order end left case select unknown current_date symmetric interval date x like") {
		columns := []cdc.Column{{Name: "id", Type: cdc.Type{ID: cdc.Date}}, {Name: name, Type: cdc.Type{ID: cdc.Date}}}
		filter, err := lakefilter.Compile(strings.ReplaceAll("@ > DATE '2024-02-29' AND id BETWEEN @ AND @", "@", strings.ToUpper(name)), columns)
		if err != nil || !slices.Equal(filter.Columns(), []int{1, 0}) {
			t.Errorf("%s: got %v, %v", name, filter, err)
		}
	}
}
