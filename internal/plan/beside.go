package plan

import (
	"fmt"
	"path/filepath"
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
	if stream := p.commonStream(other); stream != "" {
		return fmt.Errorf("the pipelines %s and %s both load %s into the lake table %s.%s, which would take the rows of one for repeats of the other's; "+
			"read it through one table, and join the two queries with UNION ALL", other.Name, p.Name, stream, p.Lake.Sink.Database, table)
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

// commonStream describes what both pipelines may read, or returns "". Two addresses may be of one cluster, so they do not count.
func (p *Pipeline) commonStream(other *Pipeline) string {
	switch {
	case p.Pulsar != nil && other.Pulsar != nil:
		if p.Pulsar.Pattern != nil && other.Pulsar.Pattern != nil && p.Pulsar.Namespace == other.Pulsar.Namespace {
			return "any topic that both their patterns match"
		}
		for _, topic := range slices.Concat(p.Pulsar.Topics, other.Pulsar.Topics) {
			if p.readsTopic(topic) && other.readsTopic(topic) {
				return "the topic " + topic
			}
		}
	case p.LakeSource != nil && other.LakeSource != nil:
		if a, b := p.LakeSource, other.LakeSource; a.Database == b.Database && a.Table == b.Table {
			return "the lake table " + a.Database + "." + a.Table
		}
	case p.Files != nil && other.Files != nil:
		// A mark has the path as it is written.
		for _, path := range p.Files.Paths {
			if slices.ContainsFunc(other.Files.Paths, func(o string) bool { return isWithin(path, o) || isWithin(o, path) }) {
				return "the files at " + path
			}
		}
	}
	return ""
}

func isWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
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
