package plan

import (
	"fmt"
	"slices"
	"strings"
)

// CheckMarksBeside fails if two pipelines may put rows of one partition into one lake table. The table has one mark for
// that partition, so whichever pipeline is behind would have its rows taken for repeats.
func (p *Pipeline) CheckMarksBeside(other *Pipeline) error {
	table := p.commonLakeTable(other)
	if table == "" {
		return nil
	}
	if topic := p.commonTopic(other); topic != "" {
		return fmt.Errorf("the pipelines %s and %s both load %s into the lake table %s.%s, which would take the rows of one for repeats of the other's; "+
			"read it through one table, and join the two queries with UNION ALL", other.Name, p.Name, topic, p.Lake.Sink.Database, table)
	}
	return nil
}

// commonLakeTable returns a table that the rules of both pipelines name, or "".
func (p *Pipeline) commonLakeTable(other *Pipeline) string {
	if p.Lake == nil || other.Lake == nil || p.Lake.Sink.Database != other.Lake.Sink.Database {
		return ""
	}
	place := func(lake *Lake) string {
		if lake.Catalog.REST != nil {
			return strings.TrimRight(lake.Catalog.REST.URI, "/")
		} else if lake.Catalog.Glue != nil {
			return "glue"
		}
		return strings.TrimRight(strings.NewReplacer("file://", "", "s3a://", "s3://").Replace(lake.URL), "/")
	}
	for _, rule := range p.Tables {
		if rule.hasFixedName() && place(p.Lake) == place(other.Lake) && slices.ContainsFunc(other.Tables, func(t Table) bool { return t.Name == rule.Name }) {
			return rule.Name
		}
	}
	return ""
}

// commonTopic describes what both pipelines may read, or returns "". Two addresses may be of one cluster, so they do
// not count. The partitions of other sources have the identity of their job, and so a mark for each.
func (p *Pipeline) commonTopic(other *Pipeline) string {
	if p.Pulsar == nil || other.Pulsar == nil {
		return ""
	} else if p.Pulsar.Pattern != nil && other.Pulsar.Pattern != nil && p.Pulsar.Namespace == other.Pulsar.Namespace {
		return "any topic that both their patterns match"
	}
	for _, topic := range slices.Concat(p.Pulsar.Topics, other.Pulsar.Topics) {
		if p.readsTopic(topic) && other.readsTopic(topic) {
			return "the topic " + topic
		}
	}
	return ""
}

// readsTopic is true also of a partition of a topic that is read.
func (p *Pipeline) readsTopic(topic string) bool {
	whole := topic
	if cut := strings.LastIndex(topic, "-partition-"); cut >= 0 {
		whole = topic[:cut]
	}
	if slices.Contains(p.Pulsar.Topics, topic) || slices.Contains(p.Pulsar.Topics, whole) {
		return true
	}
	name, inNamespace := strings.CutPrefix(whole, "persistent://"+p.Pulsar.Namespace+"/")
	return inNamespace && p.Pulsar.Pattern != nil && p.Pulsar.Pattern.MatchString(name)
}
