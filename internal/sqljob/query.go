package sqljob

import (
	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/translate"
)

// addQuery gives the draft's rule the source's columns and key. The query itself waits for package transform.
func (d *drafting) addQuery(bool) {
	var physical []cdc.Column
	for _, c := range d.source.physical() {
		physical = append(physical, c.Column)
	}
	d.draft.SetList("tables.columns", spell(physical), translate.Option{Pair: translate.Pair{Place: d.source.at}})
	d.draft.SetList("tables.primary_key", d.source.key, translate.Option{})
}

// spell writes columns as a config's list has them.
func spell(columns []cdc.Column) (texts []string) {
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
