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

// CheckFirstStartBeside fails if one pipeline's first start could take away, or stop at, the rows that another has loaded.
// Pipelines start in no order.
func (p *Pipeline) CheckFirstStartBeside(other *Pipeline) error {
	a, b := p.StarRocks, other.StarRocks
	if a == nil || b == nil || a.Database != b.Database || !a.FirstStart.Acts() && !b.FirstStart.Acts() {
		return nil
	}
	servers := serversOf(a.LoadURLs, a.QueryAddrs)
	if !slices.ContainsFunc(serversOf(b.LoadURLs, b.QueryAddrs), func(server string) bool { return slices.Contains(servers, server) }) {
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
