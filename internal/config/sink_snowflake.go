package config

import (
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/plan"
	"sidereal/internal/secret"
	"sidereal/snowflake"
)

// maxVariantBytes is the most that any account's VARIANT holds.
const maxVariantBytes = 128 << 20

// readSnowflake comes after the source and the tables.
func readSnowflake(s *section, p *plan.Pipeline) {
	const exampleURL = "https://myorg-myaccount.snowflakecomputing.com"
	failed, sink := s.report.Watch(), &plan.Snowflake{}
	account := s.get("account").required("myorg-myaccount")
	if sink.Account = account.filled(""); sink.Account != "" {
		account.check(snowflake.CheckAccount(sink.Account))
	}
	sink.User = s.get("user").required("SIDEREAL").filled("")
	readSnowflakeKey(s, sink)
	sink.Role = s.get("role").snowflakeName("")
	sink.Database = s.get("database").required("SHOP").snowflakeName("")
	sink.Schema = s.get("schema").snowflakeName("PUBLIC")
	url, tls := s.get("url"), s.get("tls")
	if sink.URL, sink.TLS = url.url(exampleURL, "https", "http"), readTLS(tls); sink.URL != "" && !failed() {
		url.check(snowflake.CheckURL(sink.URL))
		tls.needsTLSURL("write https:// in `url`", sink.URL)
	}
	sink.Metadata = s.get("metadata").list(func(v value) string { return v.choice(format.MessageMetadata...) })
	view, size := s.get("view"), s.get("max_row_size")
	sink.View = view.flag()
	if sink.MaxRowBytes = size.size(snowflake.DefaultMaxRowBytes); sink.MaxRowBytes > maxVariantBytes {
		size.fail("no VARIANT holds that much; give up to %dMiB", maxVariantBytes>>20)
	}
	sink.Flush = readFlush(s.get("flush").section(), plan.SnowflakeFlush)
	if p.Snowflake = sink; failed() {
		return
	}
	checkWholeMessages(s, p)
	if sink.View {
		view.check(checkViews(p))
	}
}

func readSnowflakeKey(s *section, sink *plan.Snowflake) {
	failed := s.report.Watch()
	text, path := s.secretBy(secret.ReadLines, "private_key")
	passphrase, at := s.secret("private_key_passphrase"), s.get("private_key")
	if path != "" {
		at = s.get("private_key_file")
	}
	switch {
	case failed():
	case text == "":
		s.fail("there is no key; add `private_key_file`, or `private_key`")
	default:
		var err error
		sink.Key, err = snowflake.ParseKey(text, passphrase)
		at.check(err)
	}
}

func (v value) snowflakeName(fallback string) string {
	text := v.filled(fallback)
	if text == "" {
		return ""
	}
	name, err := snowflake.ParseName(text)
	v.check(err)
	return name
}

// checkWholeMessages refuses the settings that keep something from a sink, as this one would get it all the same.
func checkWholeMessages(s *section, p *plan.Pipeline) {
	const own = "give this sink a pipeline of its own"
	switch {
	case p.Pulsar == nil:
		s.fail("Snowflake takes only Pulsar's messages; read from `source.pulsar`, or remove this sink")
	case p.Format.Databases != nil || p.Format.Tables != nil:
		s.fail("Snowflake takes every message of a topic, so `only_databases` and `only_tables` would not hold for it; %s", own)
	case slices.ContainsFunc(p.Tables, func(rule plan.Table) bool {
		return !rule.Skip && (rule.Query != nil || rule.Columns != nil || rule.Excludes != nil)
	}):
		s.fail("Snowflake takes each message whole, so the rules' queries and choices of columns would not hold for it; %s", own)
	default:
		s.check(p.Tables.CheckSnowflakeTopics(p.Pulsar.Topics, p.Snowflake.View))
	}
}

func checkViews(p *plan.Pipeline) error {
	for i, rule := range p.Tables {
		hasOtherKey := func(other plan.Table) bool {
			return !other.Skip && strings.EqualFold(other.Name, rule.Name) && !slices.Equal(other.Key, rule.Key)
		}
		if err := p.SnowflakeView(rule.Route).Check(); !rule.Skip && err != nil {
			return err
		} else if !rule.Skip && rule.Name != "" && !strings.Contains(rule.Name, "{") && slices.ContainsFunc(p.Tables[:i], hasOtherKey) {
			return fmt.Errorf("a view has one key, and the rules that name table %s differ in `primary_key`; give them the same, or tables of their own", rule.Name)
		} else if rule.Match == "*" {
			return nil
		}
	}
	if p.Pulsar != nil && p.Pulsar.Pattern == nil && len(p.Tables) > 0 {
		return nil // the rules may well cover all topics, and a table's first rows tell otherwise
	}
	return p.SnowflakeView(cdc.Route{}).Check()
}
