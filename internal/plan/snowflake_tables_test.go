package plan

import (
	"strings"
	"testing"

	"sidereal/cdc"
)

func snowflakeRules(matchesAndNames ...string) (tables Tables) {
	for i := 0; i < len(matchesAndNames); i += 2 {
		name := matchesAndNames[i+1]
		tables = append(tables, Table{Match: matchesAndNames[i], Route: cdc.Route{Name: name, Skip: name == "skip"}})
	}
	return tables
}

func TestTopicsGetSnowflakeTables(t *testing.T) {
	tables := snowflakeRules("bare", "_raw$1", "odd", `my "Table"`, "each*", "{schema}.{table}", "all*", "{database}-all")
	for topic, want := range map[string]struct {
		table string
		named bool
	}{
		"dbserver1.shop.order-items": {"DBSERVER1_SHOP_ORDER_ITEMS", false},
		"2024$":                      {"_2024$", false},
		"_x":                         {"__X", false},
		"größe":                      {"GR__E", false},
		"订单":                         {"___", false},
		"bare":                       {"_RAW$1", true},
		"odd":                        {`my "Table"`, true},
		"each-1":                     {"DEFAULT_EACH_1", false},
		"all-1":                      {"PUBLIC_ALL", true},
	} {
		if route, named := tables.RouteToSnowflake(cdc.SourceOfTopic("persistent://public/default/" + topic)); route.Name != want.table || named != want.named {
			t.Errorf("%s: %s, %v; want %v", topic, route.Name, named, want)
		}
	}
}

func TestListedTopicsThatCollideInSnowflakeAreRefused(t *testing.T) {
	for _, c := range []struct {
		topics  string
		rules   Tables
		refused bool
	}{
		{"t/n/a-b t/n/A.b", nil, true},
		{"t/n/a t/other/a", nil, true},
		{"t/n/a-b t/n/a.b", snowflakeRules("*", "raw_{table}"), true},
		{"t/n/a t/n/b", snowflakeRules("b", "a"), true},
		{"t/n/b t/n/a", snowflakeRules("b", "a"), true},
		{"t/n/a-partition-0 t/n/a-partition-1 t/n/b", nil, false},
		{"t/n/a-b t/n/a.b", snowflakeRules("*", "both"), false},
		{"t/n/a-b t/n/a.b", snowflakeRules("a-b", "skip"), false},
		{"t/n/a t/other/a", snowflakeRules("*", "{schema}_{table}"), false},
	} {
		err := c.rules.CheckSnowflakeTopics(strings.Fields(strings.ReplaceAll(" "+c.topics, " ", " persistent://")), false)
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "would both be loaded into table") {
			t.Errorf("%s: %v", c.topics, err)
		}
	}
}

func TestAListedTopicMayNotTakeTheNameOfAView(t *testing.T) {
	topics := []string{"persistent://t/n/orders-current", "persistent://t/n/orders"}
	const want = "ORDERS_CURRENT would be both the table of persistent://t/n/orders-current and the view of persistent://t/n/orders;"
	if err := snowflakeRules().CheckSnowflakeTopics(topics, true); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v; want %q", err, want)
	}
	if err := snowflakeRules().CheckSnowflakeTopics(topics, false); err != nil {
		t.Errorf("without views: %v", err)
	}
	if err := snowflakeRules("orders", "raw").CheckSnowflakeTopics(topics, true); err != nil {
		t.Errorf("under another name: %v", err)
	}
}
