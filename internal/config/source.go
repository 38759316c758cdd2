package config

import (
	"os"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"strings"

	"sidereal/cdc/format"
	"sidereal/ingest"
	"sidereal/internal/plan"
)

const topicScheme = "persistent://"

func readSource(s *section, p *plan.Pipeline) {
	pulsar, file, lake, starRocks := s.get("pulsar"), s.get("file"), s.get("lake"), s.get("starrocks")
	if lake.given() != starRocks.given() && !pulsar.given() && !file.given() {
		if lake.given() {
			p.LakeSource = readLakeSource(lake.section())
		} else {
			p.StarRocksSource = readStarRocksSource(starRocks.section())
		}
		if name := s.get("format"); name.given() {
			name.fail("a %s's rows have no format; remove this", p.SourceUnit())
		}
		return
	}
	if pulsar.given() {
		settings := pulsar.section()
		p.Pulsar, p.Start, p.Stop = readPulsar(settings), readStart(settings.get("start")), readStop(settings.get("stop"))
	}
	if file.given() {
		p.Files = readFiles(file.section())
	}
	if p.Format = readFormat(s); p.Files != nil {
		settleFileKeys(s, p)
	}
	if pulsar.given() == file.given() || lake.given() || starRocks.given() {
		s.fail("give exactly one of `pulsar`, `file`, `lake` and `starrocks`")
	}
}

func readPulsar(s *section) *ingest.PulsarConfig {
	const url, adminURL = "pulsar://localhost:6650", "http://localhost:8080"
	config := &ingest.PulsarConfig{
		URL:      s.get("url").required(url).url(url, "pulsar", "pulsar+ssl"),
		AdminURL: s.get("admin_url").required(adminURL).url(adminURL, "http", "https"),
	}
	config.Security = readPulsarSecurity(s, config.URL, config.AdminURL)
	if parallelism := s.get("parallelism"); parallelism.given() {
		config.Parallelism = parallelism.count(1)
	}
	topics, pattern := s.get("topics"), s.get("topic_pattern")
	config.Topics = topics.list(func(v value) string {
		namespace, name := splitTopic(v)
		if strings.ContainsAny(name, ",;* ") {
			v.fail("%q is not one topic; list several as [a, b], or use `topic_pattern`", name)
		}
		if config.Namespace == "" {
			config.Namespace = namespace
		}
		return topicScheme + namespace + "/" + name
	})
	if pattern.isEmpty() {
		topics.required("[persistent://public/default/orders]")
		return config
	}
	namespace, expression := splitTopic(pattern)
	var err error
	config.Namespace = namespace
	config.Pattern, err = compileWhole(expression)
	if err != nil {
		pattern.fail("%v; write a regular expression, as in shop\\..*", err)
	}
	return config
}

// compileWhole returns a regular expression that matches only whole texts.
func compileWhole(expression string) (*regexp.Regexp, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	// Printing it again closes what would swallow the anchor, such as a \Q without its \E.
	return regexp.Compile("^(?:" + parsed.String() + ")$")
}

var topicSyntax = regexp.MustCompile(`^(?:(?:persistent://)?([-=:.\w]+/[-=:.\w]+)/)?([^/]+)$`)

// splitTopic takes persistent://tenant/namespace/name, with the scheme or all but the name left out.
func splitTopic(v value) (namespace, name string) {
	text := v.filled("")
	parts := topicSyntax.FindStringSubmatch(text)
	switch {
	case parts == nil:
		v.fail("%q is not a persistent topic; write it as in persistent://public/default/orders", text)
		return "", ""
	case parts[1] == "":
		return "public/default", parts[2]
	}
	return parts[1], parts[2]
}

func readFiles(s *section) *plan.Files {
	return &plan.Files{
		Paths: s.get("paths").required("[orders.jsonl]").list(func(v value) string {
			path := filepath.Clean(v.filled(""))
			if info, err := os.Stat(v.beside(path)); err != nil {
				v.fail("%s; a relative path starts at the config's folder", strings.TrimPrefix(err.Error(), "stat "))
			} else if !info.Mode().IsRegular() && !info.IsDir() {
				v.fail("%s is neither a plain file nor a folder; name one of those", path)
			}
			return path
		}),
		Folder:        s.beside("."),
		Pattern:       s.get("pattern").wholeMatch(),
		PartitionBy:   s.get("partition_by").list(func(v value) string { return v.filled("") }),
		NullPartition: s.get("null_partition").text("__DEFAULT_PARTITION__"),
		StateDir:      s.beside(s.get("state_dir").filled(".sidereal")),
	}
}

// settleFileKeys has the columns of partition folders read as a message key, which files otherwise lack.
func settleFileKeys(s *section, p *plan.Pipeline) {
	if p.Format.Key != nil {
		s.get("key").fail("files have no message keys; remove this")
	} else if p.Files.PartitionBy != nil {
		p.Format.Key = &format.Config{Name: "json", Fields: p.Files.PartitionBy}
	}
}
