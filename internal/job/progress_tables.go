package job

import "slices"

// Tables names the tables that the job has met, in order.
func (p *Progress) Tables() []string {
	return slices.Sorted(slices.Values((&state{Facts: p.facts}).targets()))
}

// MovesValues reports whether a row of a table has taken values to another key, after which the job drops its
// repeats unless the config says otherwise.
func (p *Progress) MovesValues(table string) bool { return p.facts[firstMove(table)] != "" }
