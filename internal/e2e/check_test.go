package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sidereal/internal/testbed/faultproxy"
	"sidereal/internal/testbed/registry"
	"sidereal/internal/testbed/standin"
)

// checked is what `check --json` has said.
type checked struct {
	rig      *rig
	Findings []struct {
		Level, Text, Fix string
		Subjects         []string
	}
	Statements []struct{ Sink, Table, Text string }
}

// check gives the servers all the time that a busy machine needs, unless the flags say otherwise.
func (r *rig) check(status int, flags ...string) *checked {
	r.Helper()
	p := r.sidereal(slices.Concat([]string{"check", "--json", "--timeout", "40s"}, flags, []string{r.config})...)
	var all struct{ Pipelines []*checked }
	if p.wait() != status {
		r.Fatalf("check exited with %d, want %d:\n%s%s", p.wait(), status, p.stdout.bytes(), p.log())
	}
	r.must(json.Unmarshal(p.stdout.bytes(), &all))
	all.Pipelines[0].rig = r
	return all.Pipelines[0]
}

func (c *checked) lines(levels ...string) (lines []string) {
	for _, f := range c.Findings {
		if slices.Contains(levels, f.Level) {
			lines = append(lines, fmt.Sprintf("%s: %s: %s => %s", f.Level, strings.Join(f.Subjects, ", "), f.Text, f.Fix))
		}
	}
	return lines
}

// fits reports whether a line has the pattern's parts, which … separates, in order.
func fits(line, pattern string) bool {
	for part := range strings.SplitSeq(pattern, "…") {
		var found bool
		if _, line, found = strings.Cut(line, part); !found {
			return false
		}
	}
	return true
}

// finds wants one problem per pattern, each with a fix, and no other.
func (c *checked) finds(patterns ...string) *checked {
	c.rig.Helper()
	left := c.lines("error", "unreachable", "warning")
	for _, pattern := range patterns {
		if i := slices.IndexFunc(left, func(line string) bool { return fits(line, pattern) && !strings.HasSuffix(line, "=> ") }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			c.rig.Errorf("no finding is like: %s", pattern)
		}
	}
	for _, line := range left {
		c.rig.Errorf("unexpected finding: %s", line)
	}
	return c
}

func (c *checked) notes(level, pattern string) *checked {
	c.rig.Helper()
	if lines := c.lines(level); !slices.ContainsFunc(lines, func(line string) bool { return fits(line, pattern) }) {
		c.rig.Errorf("no finding is like: %s\n%s", pattern, strings.Join(lines, "\n"))
	}
	return c
}

func (c *checked) statements(sink string) (texts []string) {
	for _, statement := range c.Statements {
		if statement.Sink == sink {
			texts = append(texts, statement.Text)
		}
	}
	return texts
}

func (r *rig) setNamespace(policy string, value any) {
	r.Helper()
	r.must(r.Admin(r.Context(), http.MethodPost, "namespaces/"+r.namespace+"/"+policy, value, nil))
}

func (r *rig) define(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.must(r.starrocks.Exec(statement))
	}
}

func primaryKeyTable(name, columns, key string) string {
	return fmt.Sprintf("CREATE TABLE db.%s (%s) PRIMARY KEY (%s) DISTRIBUTED BY HASH (%[3]s)", name, columns, key)
}

func withKey(key string, m message) message {
	m.Key = key
	return m
}

// footprint is all that a check must leave as it is.
func (r *rig) footprint() (marks []string) {
	r.Helper()
	for _, listing := range []string{"", "/partitioned"} {
		var topics []string
		r.must(r.Admin(r.Context(), http.MethodGet, "persistent/"+r.namespace+listing, nil, &topics))
		for _, topic := range topics {
			if strings.Contains(topic, "/__") {
				continue // the broker's own
			}
			var stats struct {
				Cursors            map[string]struct{ MarkDeletePosition string }
				LastConfirmedEntry string
			}
			if listing == "" {
				r.admin(http.MethodGet, strings.ReplaceAll(topic, "#", "%23"), "/internalStats", nil, &stats)
			}
			marks = append(marks, fmt.Sprint(topic, stats))
		}
	}
	objects, err := r.S3Client().ListObjectsV2(r.Context(), &s3.ListObjectsV2Input{Bucket: &r.bucket})
	r.must(err)
	for _, object := range objects.Contents {
		marks = append(marks, *object.Key+*object.ETag)
	}
	slices.Sort(marks)
	return append(marks, fmt.Sprint(r.starrocks.Transactions()))
}

// recordDDL returns a function that takes the statements so far that are not reads.
func (r *rig) recordDDL() (take func() []string) {
	var mutex sync.Mutex
	var statements []string
	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if verb, _, _ := strings.Cut(call.SQL, " "); call.Op == standin.OpSQL && !call.After && !slices.Contains([]string{"SELECT", "SHOW", "SYNC"}, verb) {
			mutex.Lock()
			defer mutex.Unlock()
			statements = append(statements, call.SQL)
		}
		return standin.Action{}
	})
	return func() (taken []string) {
		mutex.Lock()
		defer mutex.Unlock()
		taken, statements = statements, nil
		return taken
	}
}

func TestCheckOfACleanSetUpFindsNothingWritesNothingAndShowsTheDDLOfRun(t *testing.T) {
	r := newRig(t, standin.Options{})
	// Here a mere question about a topic can create it.
	r.setNamespace("autoTopicCreation", map[string]any{"allowAutoTopicCreation": true, "topicType": "partitioned", "defaultNumPartitions": 2})
	topic, empty := r.topic("app.t", 3), r.topic("app.quiet", 0)
	for _, m := range inserts("t", 1, 30) {
		r.publish(topic, unbatched, withKey(string(m.Payload), m))
	}
	reads := func(request faultproxy.Request) faultproxy.Verdict {
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			t.Errorf("check has sent %s %s", request.Method, request.Path)
		}
		return faultproxy.Forward
	}
	admin, err := faultproxy.HTTP(r.AdminURL, reads)
	r.must(err)
	defer admin.Close()
	store, err := faultproxy.HTTP(r.S3Endpoint, reads)
	r.must(err)
	defer store.Close()
	takeDDL := r.recordDDL()
	checkThenRun := func(rule string, lake ...string) {
		t.Helper()
		r.configure(pipeline{topics: []string{topic, empty}, tables: rule, starrocks: quick, lake: quick})
		direct, err := os.ReadFile(r.config)
		r.must(err)
		r.must(os.WriteFile(r.config, []byte(strings.NewReplacer(r.AdminURL, admin.URL(), r.S3Endpoint, store.URL()).Replace(string(direct))), 0o600))
		before := r.footprint()
		found := r.check(0).finds().notes("ok", "StarRocks BE").notes("not checked", empty+": it holds no message").notes("not checked", "lake…only writing")
		r.equal("what is not checked", 2, len(found.lines("not checked")))
		r.equal("the servers", before, r.footprint())
		r.equal("the statements of check", []string(nil), takeDDL())
		r.equal("the lake's steps", lake, found.statements("lake"))
		r.must(os.WriteFile(r.config, direct, 0o600))
		r.catchUp().want(0)
		issued := takeDDL()
		if r.equal("the DDL", issued, found.statements("starrocks")); len(issued) != 2 {
			t.Errorf("run has issued %q", issued)
		}
	}
	checkThenRun(simple, "db.t: create with id INT, v STRING, with a row per (id)", "db.t_changelog: create with id INT, v STRING, and the _cdc_ columns")
	r.publish(topic, unbatched, withKey("31", event("t", "c", "", `{"id":31,"w":"v31","n":1}`)))
	checkThenRun(`{primary_key: [id], columns: "id INT, w STRING, n INT", rename_columns: {v: w}, partition_by: [bucket(4, id)]}`,
		"db.t: rename v to w", "db.t: add n INT", "db.t: partition new rows by bucket(4, id)", "db.t_changelog: rename v to w", "db.t_changelog: add n INT")
}

func TestCheckLeavesARunningJobAlone(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("app.t", 0)
	r.publish(topic, oneBatch, inserts("t", 1, 5)...)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	daemon := r.daemon()
	r.eventually("the rows are acknowledged", func() bool { return len(r.table("t")) == 5 && r.backlog(topic, "starrocks") == 0 })
	found := r.check(0).finds().notes("ok", "5 sampled messages")
	r.equal("the DDL", []string(nil), found.statements("starrocks"))
	r.publish(topic, unbatched, inserts("t", 6, 7)...)
	r.eventually("the job goes on", func() bool { return len(r.table("t")) == 7 })
	daemon.stop()
	terms := map[string]bool{}
	for label := range r.starrocks.Transactions() {
		terms[strings.Split(label, "-")[2]] = true
	}
	r.equal("the job's terms", 1, len(terms))

	// What the job has passed cannot stop it, and what it has not can.
	bad := event("t", "c", "", `{"id":"eight"}`)
	r.publish(topic, unbatched, bad)
	r.check(2).finds(`error: topic ` + topic + `…column "id"`)
	r.admin(http.MethodPost, topic, "/subscription/sidereal-job-starrocks/skip_all", nil, nil)
	r.admin(http.MethodPost, "persistent://"+r.namespace+"/sidereal-job-starrocks-log", "/messageTTL?messageTTL=600", nil, nil)
	r.eventually("the log has its TTL", func() bool {
		var seconds int
		r.admin(http.MethodGet, r.namespace+"/sidereal-job-starrocks-log", "/messageTTL", nil, &seconds)
		return seconds == 600
	})
	r.check(0).finds(`warning: topic `+topic+`…column "id"…will not read`, "-log: …TTL of 10m0s…commit log…topicPolicies remove-message-ttl")
}

func TestCheckReportsManyProblemsAtOnce(t *testing.T) {
	const password = "Zq7-very-secret"
	r := newRig(t, standin.Options{Password: password})
	main, spread, keyless := r.topic("main", 0), r.topic("spread", 2), r.topic("keyless", 2)
	r.publish(main, unbatched,
		event("wrongmodel", "c", "", `{"id":1}`), event("wrongkey", "c", "", `{"id":1,"v":"x"}`),
		event("typed", "c", "", `{"id":1,"a":true,"b":"2024-01-01","short":"too long","ok":1}`),
		event("values", "c", "", `{"id":1,"n":"\u001b[2J`+password+`","m":"many"}`), event("values", "c", "", `{"id":2,"n":"lots","m":1}`),
		message{Payload: []byte("not JSON")},
		event("twin", "c", "", `{"id":1}`), message{Payload: []byte(`{"after":{"id":1},"source":{"db":"other","table":"twin"},"op":"c"}`)},
		event("old", "c", "", `{"id":1,"a":1,"b":2}`), event("old", "t", "", ""))
	for partition := range 2 {
		r.publish(fmt.Sprint(spread, "-partition-", partition), unbatched, withKey("any", event("spread", "c", "", `{"id":7}`)))
	}
	r.publish(keyless+"-partition-0", unbatched, event("keyless", "c", "", `{"id":7}`))

	seed := r.topic("seed", 0)
	r.publish(seed, unbatched, event("old", "c", "", `{"id":1,"a":[1],"b":[2]}`))
	r.configure(pipeline{topics: []string{seed}, tables: `{primary_key: [id], columns: "id INT, a ARRAY<INT>, b ARRAY<INT>"}`, lake: quick})
	r.catchUp().want(0)
	r.define("CREATE DATABASE db",
		"CREATE TABLE db.wrongmodel (id INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id)",
		primaryKeyTable("wrongkey", "v VARCHAR(9) NOT NULL, id INT", "v"),
		primaryKeyTable("typed", "id INT NOT NULL, a ARRAY<INT>, b ARRAY<INT>, short VARCHAR(2), ok INT, extra INT NOT NULL", "id"),
		primaryKeyTable("`values`", "id INT NOT NULL, n INT, m INT", "id"))
	r.setNamespace("messageTTL", 3600)
	r.setNamespace("subscriptionExpirationTime", 30)
	r.setNamespace("backlogQuota", map[string]any{"limitSize": 1 << 30, "policy": "consumer_backlog_eviction"})
	r.setNamespace("inactiveTopicPolicies", map[string]any{
		"deleteWhileInactive": true, "maxInactiveDurationSeconds": 86400, "inactiveTopicDeleteMode": "delete_when_subscriptions_caught_up",
	})
	r.configure(pipeline{
		topics: []string{main, spread, keyless, r.namespace + "/missing"}, starrocks: "password: " + password, lake: quick,
		tables: `{match: typo, skip: true}, {match: typed, primary_key: [id], columns: "id INT, a BOOLEAN, b DATE, short STRING, ok INT"},
			{match: wrongkey, primary_key: [id], columns: "id INT, v STRING"}, {match: values, primary_key: [id], columns: "id INT, n INT, m INT"},
			{match: old, primary_key: [id], columns: "id INT, a INT, b INT"}, {match: "app.old", skip: true}, {primary_key: [id], columns: "id INT"}`,
	})
	before, namespaces := r.footprint(), "=> pulsar-admin namespaces "
	r.check(2).finds(
		"error: …/missing: it does not exist",
		"error: StarRocks table db.wrongmodel…UNIQUE_KEYS…PRIMARY KEY",
		"error: StarRocks table db.wrongkey…has the key (v), but the source has (id)",
		"error: …column a of StarRocks table db.typed", "error: …column b of StarRocks table db.typed",
		"error: …db.typed: column extra is NOT NULL with no default",
		"error: topic "+main+`, message …:2:0, column "short"…db.typed`,
		`error: topic `+main+`, message …:3:0, column "n" (and 1 more like it)`, `error: topic `+main+`, message …:3:0, column "m"`,
		"error: topic "+main+", message …:5:0: not a Debezium event",
		"error: source table other.twin: …table twin, like app.twin",
		"error: topic "+main+", message …:9:0…on_truncate",
		`error: lake table db.old…db.old_changelog: column "a"`, `error: lake table db.old…db.old_changelog: column "b"`,
		"error: topic "+spread+`: the key id="7" of table spread is on partition 0…partition 1`,
		"warning: topic "+keyless+": it has partitions, and messages without a key",
		"warning: rule 1…typo…matches no table", "warning: rule 6…an earlier rule",
		"warning: …"+main+"…TTL of 1h0m0s…"+namespaces+"set-message-ttl "+r.namespace+" --messageTTL 0",
		"warning: …"+main+"…unused for 30m0s…"+namespaces+"set-subscription-expiration-time",
		"warning: …"+main+"…evicts…"+namespaces+"set-backlog-quota…--limit 1073741824 --policy producer_request_hold",
		"warning: …"+main+"…deletes a topic…"+namespaces+"set-inactive-topic-policies",
		"warning: …job-lake-log…job-starrocks-log…unused for…commit log", "warning: …-log…evicts…commit log", "warning: …-log…deletes a topic…commit log",
	)
	r.equal("the servers", before, r.footprint())

	text := string(r.sidereal("check", "--timeout", "40s", r.config).want(2, "15 errors, 10 warnings").stdout.bytes())
	if strings.Contains(text, password) || strings.Contains(text, "\x1b") || strings.Contains(text, "the policies of") ||
		!fits(text, "CREATE TABLE IF NOT EXISTS `db`.`twin`…;\n…\nERROR  topic …\n    fix: ") {
		t.Errorf("the report is:\n%s", text)
	}
	text = string(r.sidereal("check", "--timeout", "40s", "--redact-values", r.config).want(2).stdout.bytes())
	if strings.Contains(text, `"7"`) || strings.Contains(text, "many") {
		t.Errorf("the redacted report is:\n%s", text)
	}
}

func TestCheckFindsEachMissingPrivilegeThatStopsRun(t *testing.T) {
	r := newRig(t, standin.Options{User: "loader"})
	topic := r.topic("app", 0)
	r.publish(topic, unbatched, slices.Concat(inserts("fits", 1, 1), inserts("narrow", 1, 1), inserts("new", 1, 1))...)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: "user: loader, " + quick})
	r.starrocks.Restrict(standin.Grant{Privilege: "SELECT", Database: "other"})
	r.check(2).finds("error: StarRocks database db…=> GRANT CREATE DATABASE ON CATALOG default_catalog TO USER 'loader'",
		"error: …db.fits…db.narrow…db.new…GRANT CREATE TABLE ON DATABASE `db`", "error: …GRANT INSERT", "warning: …GRANT ALTER", "warning: …GRANT SELECT",
	).notes("not checked", "StarRocks BE")

	r.define("CREATE DATABASE db", primaryKeyTable("fits", "id INT NOT NULL, v STRING", "id"), primaryKeyTable("narrow", "id INT NOT NULL", "id"))
	grants := []standin.Grant{
		{Privilege: "SELECT", Database: "db", Role: "reader"},
		{Privilege: "INSERT", Database: "db", Table: "narrow"},
		{Privilege: "CREATE TABLE", Database: "db", Role: "dormant", Inactive: true},
	}
	r.starrocks.Restrict(grants...)
	r.check(2).finds("error: StarRocks table db.fits: …refuses it INSERT", "error: StarRocks table db.narrow: it must be altered",
		"error: StarRocks table db.new: …CREATE TABLE", "error: StarRocks table db.new: …INSERT", "warning: …db.fits, StarRocks table db.new: …ALTER")
	r.catchUp().want(2, "Access denied")

	r.starrocks.Restrict(append(grants, standin.Grant{Privilege: "INSERT", Database: "db"}, standin.Grant{Privilege: "ALTER", Role: "owner"},
		standin.Grant{Privilege: "CREATE TABLE", Database: "db"})...)
	r.check(0).finds()
	r.catchUp().want(0)
	r.equal("the new table", ids(1, 1), r.column("new", "id"))

	r.starrocks.SetHook(func(call standin.Call) standin.Action {
		if call.SQL == "SHOW GRANTS FOR ROLE 'owner'" && !call.After {
			return standin.Action{Fail: "Access denied"}
		}
		return standin.Action{}
	})
	r.check(0).finds().notes("not checked", "whether the account has ALTER…role owner")
}

func TestCheckNamesEachServerThatIsDownAndStillLooksAtTheOthers(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("app.t", 0)
	r.publish(topic, unbatched, inserts("t", 1, 1)...)
	r.starrocks.StopFE(1)
	r.starrocks.StopBE()
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	down := []string{"unreachable: StarRocks load_url " + r.starrocks.LoadURLs()[1], "unreachable: StarRocks BE…No backend alive"}
	r.equal("statements", 2, len(r.check(1).finds(down...).notes("ok", r.starrocks.LoadURLs()[0]).Statements))

	schemas := registry.Start(t, "user", "password")
	r.bucket = "no-such-" + r.bucket
	r.configure(pipeline{
		source: "topic_pattern: " + r.namespace + "/typo.*\n  schema_registry: {url: " + schemas.URL + "}", starrocks: "password: wrong", lake: quick,
	})
	r.check(2).finds(down[0], "error: StarRocks load_url…`password`", "error: StarRocks query_url…`password`", "error: lake…does not exist",
		"error: schema registry…refuses access", "warning: topic_pattern: no topic")
}

func TestCheckGivesUpOnServersThatStall(t *testing.T) {
	r := newRig(t, standin.Options{})
	silent, err := net.Listen("tcp", "127.0.0.1:0") // the system accepts connections, and nobody reads them
	r.must(err)
	defer silent.Close()
	lake := filepath.Join(t.TempDir(), "a file")
	r.must(os.WriteFile(lake, nil, 0o600))
	const config = `{source: {format: auto, schema_registry: {url: "http://HOST"}, pulsar: {url: "pulsar://HOST", admin_url: "http://HOST", topics: t}},
  sinks: {starrocks: {load_url: "http://HOST", query_url: "HOST", database: db}, lake: {url: %q, s3: {endpoint: "http://HOST"}, database: db}}}`
	stalled := func(status int, lake, finding string) {
		r.must(os.WriteFile(r.config, []byte(strings.ReplaceAll(fmt.Sprintf(config, lake), "HOST", silent.Addr().String())), 0o600))
		r.check(status, "--timeout", "500ms").finds(finding, "unreachable: Pulsar admin API…no answer in 500ms", "unreachable: Pulsar broker…no answer",
			"unreachable: StarRocks load_url…no answer", "unreachable: StarRocks query_url…no answer", "unreachable: schema registry…no answer",
		).notes("not checked", "the messages")
	}
	stalled(1, "s3://bucket/lake", "unreachable: lake…no answer")
	stalled(2, lake, "error: lake…is not a folder")
}

func TestCheckSamplesWithinItsBounds(t *testing.T) {
	r := newRig(t, standin.Options{})
	long, large := r.topic("app.long", 0), r.topic("app.large", 0)
	r.publish(long, oneBatch, inserts("long", 1, 750)...)
	r.publish(long, oneBatch, inserts("long", 751, 1500)...)
	huge := event("large", "c", "", `{"id":1,"v":"x","more":"`+strings.Repeat("x", 3<<20)+`"}`)
	r.publish(large, pulsar.ProducerOptions{DisableBatching: true, CompressionType: pulsar.LZ4}, slices.Repeat([]message{huge}, 9)...)
	r.configure(pipeline{topics: []string{long, large}, tables: simple, starrocks: quick})
	r.check(0).finds().notes("ok", "1006 sampled messages of 2 topics")
}
