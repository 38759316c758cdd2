package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
	"sidereal/internal/testbed/testca"
)

// role is no superuser, and no tenant's admin.
const role = "app"

// secureRig is a rig on the broker that demands credentials, with three rows in a topic.
type secureRig struct {
	*rig
	broker *testbed.SecureBroker
	source string
	// trust is the setting that trusts the broker's certificate.
	trust string
}

func newSecureRig(t *testing.T, broker *testbed.SecureBroker) *secureRig {
	r := &secureRig{rig: newRig(t, standin.Options{}), broker: broker, trust: "tls: {ca_file: " + broker.CA.CertFile + "}"}
	r.Servers = broker.Servers
	var err error
	r.namespace, err = r.NewNamespace(t.Context())
	r.must(err)
	r.client, err = broker.Client()
	r.must(err)
	t.Cleanup(r.client.Close)
	r.source = r.topic("t", 0)
	r.publish(r.source, unbatched, inserts("t", 1, 3)...)
	return r
}

// grantLeast does as a tenant admin what docs/security.md lists per topic.
func (r *secureRig) grantLeast(sink string) {
	r.admin(http.MethodPost, r.source, "/permissions/"+role, []string{"consume"}, nil)
	for _, suffix := range []string{"log", "requests", "dlq"} {
		r.admin(http.MethodPost, r.topic("sidereal-job-"+sink+"-"+suffix, 0), "/permissions/"+role, []string{"produce", "consume"}, nil)
	}
}

func (r *secureRig) grantNamespace() {
	r.must(r.Admin(r.Context(), http.MethodPost, "namespaces/"+r.namespace+"/permissions/"+role, []string{"produce", "consume"}, nil))
}

// connect writes a config with a StarRocks sink. Each setting is a line under source.pulsar.
func (r *secureRig) connect(url, adminURL string, settings ...string) {
	r.connectTo(pipeline{starrocks: quick}, url, adminURL, settings...)
}

func (r *secureRig) connectTo(p pipeline, url, adminURL string, settings ...string) {
	p.source, p.tables = strings.Join(append(settings, "topics: ["+r.source+"]"), "\n    "), simple
	seen := *r.rig
	seen.Servers = new(*r.Servers)
	seen.pulsarURL, seen.AdminURL = url, adminURL
	seen.configure(p)
}

func (r *secureRig) connectTLS(settings ...string) {
	r.connect(r.broker.TLSURL, r.broker.TLSAdminURL, settings...)
}

func (r *secureRig) token() string { return "token: " + r.broker.Token(role, time.Hour) }

func (r *secureRig) mutual(identity testca.Identity) string {
	return fmt.Sprintf("tls: {ca_file: %s, cert_file: %s, key_file: %s}", r.broker.CA.CertFile, identity.CertFile, identity.KeyFile)
}

func (r *secureRig) loadsAll() { r.Helper(); r.loadsUpTo(3) }

func (r *secureRig) loadsUpTo(last int) {
	r.Helper()
	r.catchUp().want(0)
	r.equal("rows", ids(1, last), r.column("t", "id"))
}

// isRefused checks for the exit of a bad config, with no second try.
func (r *secureRig) isRefused(fragments ...string) {
	r.Helper()
	if log := r.catchUp().want(2, fragments...).log(); strings.Contains(log, "trying again") {
		r.Fatalf("a refusal was taken for an outage:\n%s", log)
	}
}

// issuer stands in for an OAuth2 server, and returns its settings. It answers with a token that the broker accepts,
// or with the status that it is given.
func (r *secureRig) issuer(clientSecret string, lifetime time.Duration, status func() int) string {
	url := testca.Serve(r, r.broker.CA.Server(0), func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if request.URL.Path == "/.well-known/openid-configuration" {
			_, _ = fmt.Fprintf(w, `{"token_endpoint":"https://%s/token"}`, request.Host)
		} else if status := status(); status != http.StatusOK {
			w.WriteHeader(status)
		} else if request.PostFormValue("client_secret") != "the-client-secret" || request.PostFormValue("audience") != "pulsar" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprint(w, `{"error":"invalid_client"}`)
		} else {
			_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, r.broker.Token(role, lifetime), lifetime.Seconds())
		}
	})
	return fmt.Sprintf("oauth2: {issuer_url: %q, client_id: job, client_secret: %s, audience: pulsar, %s}", url, clientSecret, r.trust)
}

func (r *secureRig) hasRows(last int) {
	r.Helper()
	r.eventually(fmt.Sprint("the table has ", last, " rows"), func() bool { return len(r.table("t")) == last })
}

// TestSecurePulsar holds all that needs the broker with authentication, so that it is started once.
func TestSecurePulsar(t *testing.T) {
	t.Parallel()
	broker := testbed.StartSecureBroker(t)
	run := func(name string, test func(*secureRig)) {
		t.Run(name, func(t *testing.T) { test(newSecureRig(t, broker)) })
	}

	run("a token and the least permissions", func(r *secureRig) {
		r.grantLeast("starrocks")
		r.connect(broker.PulsarURL, broker.PlainAdminURL, r.token())
		r.loadsAll()
	})
	run("init and check", (*secureRig).initsAndChecks)
	run("permissions on the namespace", func(r *secureRig) {
		r.grantNamespace()
		creation := func(policy map[string]any) {
			r.must(r.Admin(r.Context(), http.MethodPost, "namespaces/"+r.namespace+"/autoTopicCreation", policy, nil))
		}
		r.connectTLS(r.token(), r.trust)
		creation(map[string]any{"allowAutoTopicCreation": false})
		r.isRefused("pulsar-admin topics create persistent://" + r.namespace + "/sidereal-job-starrocks-log")
		creation(map[string]any{"allowAutoTopicCreation": true, "topicType": "non-partitioned"})
		r.loadsAll()
	})
	run("dead letters with the least permissions", func(r *secureRig) {
		r.grantLeast("starrocks")
		r.publish(r.source, unbatched, message{Payload: []byte("not JSON")})
		r.connectTLS(r.token(), r.trust)
		config, err := os.ReadFile(r.config)
		r.must(err)
		r.must(os.WriteFile(r.config, append(config, "on_error: dead-letter\n"...), 0o600))
		r.loadsAll()
		r.sidereal("dlq", "discard", "--all", r.config).want(0)
	})
	run("shards and orders with the least permissions", func(r *secureRig) {
		r.grantLeast("starrocks")
		for _, log := range []string{"0of2", "1of2", "0of2b", "1of2b"} {
			r.admin(http.MethodPost, r.topic("sidereal-job-starrocks."+log+"-log", 0), "/permissions/"+role, []string{"produce", "consume"}, nil)
		}
		r.connectTLS(r.token(), r.trust)
		shards := r.shards(2)
		partitionsRead(shards, "starrocks")
		r.hasRows(3)
		r.order("pause").want(0)
		r.publish(r.source, unbatched, inserts("t", 4, 6)...)
		r.admin(http.MethodPost, r.source, "/subscription/sidereal-job-starrocks/skip/2", nil, nil)
		r.order("resume").want(0)
		r.eventually("the gap is reported", func() bool { return strings.Contains(shards[0].log()+shards[1].log(), "sidereal accept-loss") })
		for _, shard := range shards {
			shard.kill()
		}
		r.order("accept-loss", "--yes").want(0)
		r.catchUp().want(0)
		r.equal("rows past the gap", []string{"1", "2", "3", "6"}, r.column("t", "id"))
		r.order("rewind", "--to", "2001-01-01T00:00:00Z", "--yes").want(0)
		r.loadsUpTo(6)
		r.order("retire", "--yes").want(0)
		r.equal("subscriptions", 0, len(r.subscriptions(r.source)))
	})
	run("a sink with credentials of its own", func(r *secureRig) {
		r.grantLeast("pulsar")
		out := r.topic("out", 0)
		connect := func(settings string) {
			r.connectTo(pipeline{}, broker.TLSURL, broker.TLSAdminURL, r.token(), r.trust)
			r.editConfig(`\z`, fmt.Sprintf("  pulsar: {url: %q, topics: [%q], format: ogg-json, %s}\n", broker.TLSURL, out, settings))
		}
		connect(r.token())
		r.catchUp().want(2, "sinks.pulsar.tls")
		connect(r.trust)
		r.catchUp().want(2, "under `sinks.pulsar`")
		connect(r.token() + ", " + r.trust)
		r.catchUp().want(2, "permission denied")
		r.admin(http.MethodPost, out, "/permissions/"+role, []string{"produce"}, nil)
		r.catchUp().want(0)
		r.equal("messages", 3, len(r.published(out)))
	})
	run("mutual TLS, also for lake segments", func(r *secureRig) {
		r.grantLeast("lake")
		r.connectTo(pipeline{lake: quick}, broker.TLSURL, broker.TLSAdminURL, r.mutual(broker.CA.Issue(role)))
		r.catchUp().want(0)
		r.equal("changes", 3, len(r.changelog("t")))
		if listed := string(r.sidereal("lake", "segments", r.config).want(0).stdout.bytes()); !strings.Contains(listed, r.namespace+"/t") {
			r.Fatalf("no segment of the topic:\n%s", listed)
		}
	})
	run("another name in the certificate", func(r *secureRig) {
		r.grantLeast("starrocks")
		url, adminURL := strings.Replace(broker.TLSURL, "127.0.0.1", "localhost", 1), strings.Replace(broker.TLSAdminURL, "127.0.0.1", "localhost", 1)
		r.connect(url, broker.TLSAdminURL, r.token(), r.trust)
		r.isRefused("is for another host", "source.pulsar.tls.server_name")
		r.connect(broker.TLSURL, adminURL, r.token(), r.trust)
		r.isRefused("is for another host", "source.pulsar.tls.server_name")
		r.connect(url, broker.TLSAdminURL, r.token(), "tls: {verify_hostname: false, ca_file: "+broker.CA.CertFile+"}")
		r.loadsAll()
	})
	run("refusals of the admin API", func(r *secureRig) { r.meetsEachRefusal(broker.TLSAdminURL, broker.PlainAdminURL) })
	// The admin API is asked first. Behind a proxy that lets everybody in, the refusals are the binary protocol's.
	run("refusals of the binary protocol", func(r *secureRig) { r.meetsEachRefusal(r.AdminURL, r.AdminURL) })
	run("the wrong kind of port", func(r *secureRig) {
		r.connect(strings.Replace(broker.PulsarURL, "pulsar:", "pulsar+ssl:", 1), r.AdminURL, r.token(), r.trust)
		r.isRefused("does not speak TLS", "write pulsar://")
		r.connect(strings.Replace(broker.TLSURL, "+ssl", "", 1), r.AdminURL, r.token())
		r.isRefused("speaks only TLS", "write pulsar+ssl://")
		r.connect(broker.TLSURL, strings.Replace(broker.PlainAdminURL, "http:", "https:", 1), r.token(), r.trust)
		r.isRefused("does not speak TLS", "`admin_url`")
		r.connect(broker.TLSURL, strings.Replace(broker.TLSAdminURL, "https:", "http:", 1), r.token(), r.trust)
		r.isRefused("speaks only TLS", "write https:// in `admin_url`")
	})
	run("a job waits for its expired token to be renewed", func(r *secureRig) {
		r.grantLeast("starrocks")
		file := filepath.Join(r.TempDir(), "token")
		renew := func(lifetime time.Duration) string {
			token := broker.Token(role, lifetime)
			r.must(os.WriteFile(file, []byte(token+"\r\n"), 0o600))
			return token
		}
		tokens := []string{renew(time.Hour)}
		r.connectTLS("token_file: "+file, r.trust)
		daemon := r.daemon()
		r.hasRows(3)
		standby := r.daemon("--listen", "off").logs("standing by")
		tokens = append(tokens, renew(-time.Minute))
		standby.logs("the token expired at").logs("goes on by itself")
		daemon.kill()
		r.publish(r.source, unbatched, inserts("t", 4, 5)...)
		tokens = append(tokens, renew(2*time.Hour))
		r.hasRows(5)
		standby.stop()
		for _, token := range tokens {
			if strings.Contains(standby.log(), token) {
				r.Fatalf("a token is in the log:\n%s", standby.log())
			}
		}
	})
	run("OAuth2 outlasts its tokens, and an issuer that is down", func(r *secureRig) {
		r.grantLeast("starrocks")
		var (
			asked atomic.Int64
			down  atomic.Bool
		)
		r.connectTLS(r.trust, r.issuer("the-client-secret", 4*time.Second, func() int {
			if asked.Add(1) == 1 || down.Load() {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		}))
		daemon := r.daemon().logs("503 Service Unavailable")
		r.hasRows(3)
		// The broker challenges the open connection whenever its token has expired, which is then what asks the issuer.
		before := asked.Load()
		r.eventually("two more tokens are issued", func() bool { return asked.Load() >= before+2 })
		r.publish(r.source, unbatched, inserts("t", 4, 5)...)
		r.hasRows(5)
		down.Store(true)
		r.eventually("the broker has dropped the consumer", func() bool {
			var stats struct {
				Subscriptions map[string]struct{ Consumers []any }
			}
			r.admin(http.MethodGet, r.source, "/stats", nil, &stats)
			return len(stats.Subscriptions["sidereal-job-starrocks"].Consumers) == 0
		})
		r.publish(r.source, unbatched, inserts("t", 6, 7)...)
		down.Store(false)
		r.hasRows(7)
		daemon.stop()
	})
	run("the issuer refuses", func(r *secureRig) {
		r.connectTLS(r.trust, r.issuer("a-wrong-secret", time.Hour, func() int { return http.StatusOK }))
		r.isRefused("OAuth2 issuer", "invalid_client", "`client_secret`")
	})
}

func (r *secureRig) meetsEachRefusal(tlsAdminURL, plainAdminURL string) {
	broker := r.broker
	r.connect(broker.PulsarURL, plainAdminURL)
	r.isRefused("authentication failed", "the config has no credentials")
	for _, c := range []struct {
		settings []string
		fragment string
	}{
		{[]string{r.trust, "token: not.a.token"}, "it does not take the token"},
		{[]string{r.trust, "token: " + broker.Token(role, -time.Hour)}, "the token expired at"},
		{[]string{r.trust, r.token()}, "permission denied by Pulsar"},
		{[]string{r.token()}, "is not trusted"},
		{[]string{r.token(), "tls: {verify_hostname: false, ca_file: " + testca.New(r).CertFile + "}"}, "is not trusted"},
		{[]string{r.mutual(testca.New(r).Issue(role))}, "from an authority that the server trusts"},
		{[]string{r.mutual(broker.CA.IssueUntil(role, time.Now().Add(-time.Hour)))}, "renew the client certificate"},
	} {
		r.connect(broker.TLSURL, tlsAdminURL, c.settings...)
		r.isRefused(c.fragment)
	}
}
