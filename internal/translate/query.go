package translate

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/transform"
)

// NamePrefix is what starts the names of a file's pipelines. One that is not ASCII is left to their digests, since all of
// one length would be the same underscores.
func NamePrefix(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name
	}
	return plan.PlainName(name)
}

// PipelineName joins the parts of one. If that is too long, or has other characters than a name may, it ends in a digest.
func PipelineName(parts ...string) string {
	whole := strings.Join(parts, "-")
	if plan.CheckName(whole) == nil {
		return whole
	}
	digest := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
	plain := plan.PlainName(whole)
	return plain[:min(len(plain), plan.MaxNameLength-len(digest))] + digest
}

// SpellColumns writes columns as a config's list has them.
func SpellColumns(columns []cdc.Column) (texts []string) {
	for _, c := range columns {
		text := spellName(c.Name) + " " + c.Type.String()
		if c.NotNull {
			text += " NOT NULL"
		}
		texts = append(texts, text)
	}
	return texts
}

func spellName(name string) string { return flinksql.Format(&flinksql.Name{Parts: []string{name}}) }

// SetQuery gives the draft's rule a query, with its places, and shows the keys of its twin in YAML. Check is given what
// is wrong with it, or nil, once the plan is there.
func (d *Draft) SetQuery(query *transform.Query, sourceKey []string, check func(error)) {
	sourceKey = append([]string{}, sourceKey...)
	d.Amend(func(p *plan.Pipeline) {
		rule := &p.Tables[0]
		rule.Key, rule.Query, query.Options.Zone = sourceKey, query, rule.Values.Zone
		check(rule.CheckQuery(p.Format.Name))
	})
	showList := func(key string, list []string) {
		d.Shown = append(d.Shown, Setting{Path: []string{"tables", key}, Values: list, List: true})
	}
	showList("source_key", sourceKey)
	for i, b := range query.Branches {
		prefix := "tables."
		if len(query.Branches) > 1 {
			prefix = fmt.Sprintf("tables.union_all.%d.", i)
		}
		var items []string
		for _, item := range b.Select {
			text := flinksql.Format(item.Value)
			if alias := spellName(item.Alias); text != alias {
				text += " AS " + alias
			}
			items = append(items, text)
		}
		if d.Show(prefix+"select", strings.Join(items, ", ")); b.Where != nil {
			d.Show(prefix+"where", flinksql.Format(b.Where))
		}
	}
	if query.Columns != nil {
		showList("result_columns", SpellColumns(query.Columns))
	}
	if showList("primary_key", query.Key); query.Shared || query.Disjoint {
		d.Show("tables.shared_keys", strconv.FormatBool(query.Shared))
	}
}
