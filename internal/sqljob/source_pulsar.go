package sqljob

import "strings"

func pulsarSource(u *use) source {
	pulsarClient(u, "source.pulsar")
	topics, names := pulsarTopics(u)
	u.draft.SetList("source.pulsar.topics", names, topics)
	name := u.options.TakeAny("format", "value.format").Required("debezium-json")
	u.draft.Set("source.format", name)
	return source{updates: strings.HasSuffix(name.Value, "-json")}
}
