package plan

import (
	"fmt"
	"slices"
)

// NamedTargets returns the tables that the pipeline is known to fill before any message, and whether it can fill no other.
func (p *Pipeline) NamedTargets() (names []string, all bool) {
	if p.StarRocksSource != nil {
		if route, _ := p.Tables.Route(p.StarRocksSource.Source()); !route.Skip {
			names = []string{route.Name}
		}
		return names, true
	}
	unnamed := false
	for _, rule := range p.Tables {
		if !rule.Skip && !rule.hasFixedName() {
			unnamed = true
		} else if !rule.Skip && !slices.Contains(names, rule.Name) {
			names = append(names, rule.Name)
		}
		if rule.Match == "*" {
			return names, !unnamed
		}
	}
	return names, false
}

// CheckFirstStartBeside fails if one pipeline's first start could take away, or stop at, the rows that another has loaded,
// or take away those that it reads. Pipelines start in no order.
func (p *Pipeline) CheckFirstStartBeside(other *Pipeline) error {
	for _, pair := range [][2]*Pipeline{{p, other}, {other, p}} {
		if pair[0].clearsSourceOf(pair[1]) {
			return fmt.Errorf("the first start of %s would take away the rows of %s, which %s reads; run the two one after the other",
				pair[0].Name, pair[1].StarRocksSource.Source(), pair[1].Name)
		}
	}
	a, b := p.StarRocks, other.StarRocks
	if a == nil || b == nil || a.Database != b.Database || !a.FirstStart.Acts() && !b.FirstStart.Acts() {
		return nil
	}
	if !overlap(serversOf(a.LoadURLs, a.QueryAddrs), serversOf(b.LoadURLs, b.QueryAddrs)) {
		return nil
	} else if a.FirstStart.SQL != "" && a.FirstStart.SQL == b.FirstStart.SQL {
		return fmt.Errorf("the pipelines %s and %s would each run the same statement at their first start, perhaps after the other has loaded rows; "+
			"run it yourself, and remove it", other.Name, p.Name)
	}
	for _, pair := range [][2]*Pipeline{{p, other}, {other, p}} {
		filled, _ := pair[1].NamedTargets()
		for _, table := range pair[0].StarRocks.FirstStart.Tables {
			if slices.Contains(filled, table) {
				return fmt.Errorf("the pipelines %s and %s both load the StarRocks table %s.%s, and the first start of %s may come after the other has loaded rows; "+
					"prepare the table yourself, and let both append to it", other.Name, p.Name, a.Database, table, pair[0].Name)
			}
		}
	}
	return nil
}

func (p *Pipeline) clearsSourceOf(reader *Pipeline) bool {
	sink, read := p.StarRocks, reader.StarRocksSource
	return sink != nil && read != nil && sink.FirstStart.Clears() && sink.Database == read.Database && slices.Contains(sink.FirstStart.Tables, read.Table) &&
		overlap(serversOf(sink.LoadURLs, sink.QueryAddrs), serversOf(read.LoadURLs, read.QueryAddrs))
}
