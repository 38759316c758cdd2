package seatunnel

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sidereal/internal/translate"
)

// accounted is an option with a fate that it has in some plugin.
type accounted struct {
	key  string
	fate translate.Fate
}

// everyBlock has each plugin, and an element of each list of blocks.
const everyBlock = `source {
  StarRocks { plugin_output = a, nodeUrls = x, username = x, database = x, table = x, be_host_port_mapping = [{host_port = x, ip_port = x}]
    schema.columns = [{name = x, type = string}] }
  Pulsar { plugin_output = b, client.service-url = x, admin.service-url = x, topic = x }
}
transform {
  Sql { plugin_input = a, query = "select * from a" }, FieldMapper { field_mapper { x = x } }, Filter { fields = [x] }, Copy { fields {} }
  Replace { replace_field = x, pattern = x, replacement = x }
  FieldRename { specific = [{field_name = x, target_name = x}], replacements_with_regex = [{replace_from = x}] }
}
sink { Console { plugin_input = b }, StarRocks { nodeUrls = x, base-url = "jdbc:mysql://x", username = x, database = x } }`

var inBackquotes = regexp.MustCompile("`([^`]+)`")

func TestThePageGivesEachOptionItsFate(t *testing.T) {
	code, docs := map[accounted]bool{}, map[accounted]bool{}
	j := &job{report: &translate.Report{}, onFinish: func(b *block) {
		for key, fate := range b.Fates() {
			code[accounted{key, fate}] = true
		}
	}}
	j.translate(everyBlock, os.LookupEnv)
	page, err := os.ReadFile("../../docs/seatunnel.md")
	if err != nil || j.report.Err() != nil {
		t.Fatal(err, j.report.Err())
	}
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, "|")
		for _, fate := range []translate.Fate{translate.Honoured, translate.NoEffect, translate.Refused} {
			if len(cells) < 4 || strings.TrimSpace(cells[2]) != string(fate) {
				continue
			}
			for _, key := range inBackquotes.FindAllStringSubmatch(cells[1], -1) {
				docs[accounted{key[1], fate}] = true
			}
		}
	}
	for option := range docs {
		if !code[option] {
			t.Errorf("docs/seatunnel.md gives %s the fate %q, and no plugin does", option.key, option.fate)
		}
	}
	for option := range code {
		if !docs[option] {
			t.Errorf("docs/seatunnel.md lacks %s with the fate %q", option.key, option.fate)
		}
	}
}
