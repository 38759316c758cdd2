package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/snowflake"
)

// unquotedName matches what Snowflake's SQL takes without quotes, and reads in upper case.
var unquotedName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_$]*$`)

// RouteToSnowflake is Route for a topic, with its table's exact name in Snowflake. A name that is made of the
// topic's own does not count as named, since topics that differ may get the same, and the job must refuse those.
func (tables Tables) RouteToSnowflake(source cdc.SourceTable) (route cdc.Route, named bool) {
	route, named = tables.Route(source)
	if rule := tables.ruleFor(source); !rule.hasFixedName() {
		route.Name, named = snowflake.TableName(route.Name), named && !strings.Contains(rule.Name, "{table}")
	} else if unquotedName.MatchString(route.Name) {
		route.Name = strings.ToUpper(route.Name)
	}
	return route, named
}

// CheckSnowflakeTopics fails if two of the topics would share a table that the rules do not name for both,
// or if, with views, one's table would have the name of another's view.
func (tables Tables) CheckSnowflakeTopics(topics []string, views bool) error {
	type feeder struct {
		topic string
		named bool
	}
	first := map[string]feeder{}
	for _, topic := range topics {
		topic = cdc.TopicOf(topic)
		route, named := tables.RouteToSnowflake(cdc.SourceOfTopic(topic))
		switch other, taken := first[route.Name]; {
		case route.Skip:
		case !taken:
			first[route.Name] = feeder{topic, named}
		case other.topic != topic && (!named || !other.named):
			return fmt.Errorf("%s and %s would both be loaded into table %s; give one another `name` under `tables`, or both this one to merge them",
				other.topic, topic, route.Name)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(first)) {
		if other, taken := first[snowflake.ViewName(table)]; taken && views {
			return fmt.Errorf("%s would be both the table of %s and the view of %s; give one of them another `name` under `tables`",
				snowflake.ViewName(table), other.topic, first[table].topic)
		}
	}
	return nil
}
