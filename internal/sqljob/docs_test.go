package sqljob

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sidereal/internal/translate"
)

// accounted is an option with a fate that it has in some connector, role or format.
type accounted struct {
	key  string
	fate translate.Fate
}

// formatPrefix matches what comes before a format's own options.
var formatPrefix = regexp.MustCompile(`^(?:key\.|value\.)?(?:<format>|` + strings.Join(slices.Collect(maps.Keys(readingFormats)), "|") + `)\.`)

func accountedInCode() map[accounted]bool {
	all := map[accounted]bool{}
	ask := func(pairs []translate.Pair, connector func(*use)) {
		report := &translate.Report{}
		u := &use{table: &table{}, options: translate.NewOptions(report, "", translate.Place{}, pairs), draft: &translate.Draft{}, session: &session{}}
		connector(u)
		for key, fate := range u.options.Fates() {
			all[accounted{formatPrefix.ReplaceAllString(key, ""), fate}] = true
		}
	}
	for format := range readingFormats {
		pairs := []translate.Pair{{Key: "format", Value: format}}
		for _, connector := range sourceConnectors {
			ask(pairs, func(u *use) { connector(u) })
		}
		for _, connector := range sinkConnectors {
			ask(pairs, func(u *use) { connector(u) })
		}
	}
	delete(all, accounted{"*", translate.Honoured}) // the options of a format that has been refused
	ask(nil, func(u *use) {
		readSession(u.options, u.draft, "")
		(&drafting{}).override(u.options)
	})
	return all
}

var inBackquotes = regexp.MustCompile("`([^`]+)`")

// accountedInDocs reads the rows whose second cell has fates.
func accountedInDocs(t *testing.T) map[accounted]bool {
	page, err := os.ReadFile("../../docs/flink.md")
	if err != nil {
		t.Fatal(err)
	}
	all := map[accounted]bool{}
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, "|")
		for _, fate := range []translate.Fate{translate.Honoured, translate.NoEffect, translate.Refused} {
			if len(cells) < 4 || strings.TrimSpace(cells[2]) != string(fate) {
				continue
			}
			for _, key := range inBackquotes.FindAllStringSubmatch(cells[1], -1) {
				all[accounted{formatPrefix.ReplaceAllString(key[1], ""), fate}] = true
			}
		}
	}
	return all
}

func TestThePageGivesEachOptionItsFate(t *testing.T) {
	code, docs := accountedInCode(), accountedInDocs(t)
	for option := range docs {
		if !code[option] {
			t.Errorf("docs/flink.md gives %s the fate %q, and no connector does", option.key, option.fate)
		}
	}
	for option := range code {
		// What one role honours may have no effect in the other, without the page saying so.
		if !docs[option] && (option.fate != translate.NoEffect || !docs[accounted{option.key, translate.Honoured}]) {
			t.Errorf("docs/flink.md lacks %s with the fate %q", option.key, option.fate)
		}
	}
}
