package plan

import (
	"slices"

	"sidereal/internal/flinksql"
	"sidereal/internal/transform"
)

// Essence returns a copy without what only says how the pipeline is written: its outline and notes, and
// its place and those of its expressions. Two pipelines whose essences are deeply equal do the same.
func (p *Pipeline) Essence() *Pipeline {
	essence := *p
	essence.Outline, essence.Notes, essence.Tables = "", nil, slices.Clone(p.Tables)
	essence.Line, essence.Column = 0, 0
	for i, rule := range p.Tables {
		if rule.Query == nil {
			continue
		}
		query := *rule.Query
		query.Lines, query.Branches = nil, nil
		for _, b := range rule.Query.Branches {
			branch := transform.Branch{Where: flinksql.Unplaced(b.Where)}
			for _, item := range b.Select {
				branch.Select = append(branch.Select, item.Unplaced())
			}
			query.Branches = append(query.Branches, branch)
		}
		essence.Tables[i].Query = &query
	}
	return &essence
}
