package ingest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/testbed/testca"
	"sidereal/internal/tlsclient"
)

func wantKind(t *testing.T, isKind func(error) bool, err error, fragment string) {
	t.Helper()
	if !isKind(err) || !strings.Contains(fmt.Sprint(err), fragment) {
		t.Fatalf("want another kind of error (set-up: %t), or one with %q; got %v", fault.IsSetup(err), fragment, err)
	}
}

func isNil(err error) bool { return err == nil }

func TestAdminRedirects(t *testing.T) {
	ca := testca.New(t)
	secure := ca.Server(tls.NoClientCert)
	for name, c := range map[string]struct {
		from, to *tls.Config
		status   int
		refusal  string
	}{
		"to another host": {status: 307},
		"within TLS":      {from: secure, to: secure, status: 307},
		"out of TLS":      {from: secure, status: 307, refusal: "from https to http"},
		"to a login page": {status: 302, refusal: "only 307 and 308"},
	} {
		t.Run(name, func(t *testing.T) {
			got := make(chan string, 1)
			to := testca.Serve(t, c.to, func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				got <- fmt.Sprint(r.Method, " ", r.Header.Get("Authorization"), " ", string(body))
			})
			from := testca.Serve(t, c.from, func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, strings.Replace(to, "127.0.0.1", "localhost", 1), c.status)
			})
			security := PulsarSecurity{Token: "abc", TLS: tlsclient.Settings{CA: ca.PEM, ServerName: "127.0.0.1"}}
			err := newAdmin(&PulsarConfig{AdminURL: from, Security: security}).call(t.Context(), http.MethodPut, "x", 7, nil)
			if c.refusal != "" {
				if wantKind(t, fault.IsSetup, err, c.refusal); len(got) > 0 {
					t.Fatalf("the second server got %q", <-got)
				}
			} else if wantKind(t, isNil, err, ""); <-got != "PUT Bearer abc 7" {
				t.Fatal("the second broker did not get the same call")
			}
		})
	}
	loop := testca.Serve(t, nil, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusTemporaryRedirect) })
	wantKind(t, fault.IsPassing, newAdmin(&PulsarConfig{AdminURL: loop}).get(t.Context(), "x", nil), "more than 10 redirects")
}

func TestOnlyRenewableTokensAreWaitedFor(t *testing.T) {
	var valid atomic.Value
	url := testca.Serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", valid.Load()) {
			http.Error(w, "<title>Error 401</title> for a topic called permissions", http.StatusUnauthorized)
		}
	})
	file := filepath.Join(t.TempDir(), "token")
	fixed, renewable := newAdmin(&PulsarConfig{AdminURL: url, Security: PulsarSecurity{Token: "one"}}), newAdmin(&PulsarConfig{AdminURL: url, Security: PulsarSecurity{TokenFile: file}})
	withFile := func(content string) error {
		wantKind(t, isNil, os.WriteFile(file, []byte(content), 0o600), "")
		return renewable.get(t.Context(), "x", nil)
	}
	valid.Store("one")
	wantKind(t, fault.IsSetup, withFile("wrong"), "authentication failed")
	wantKind(t, isNil, errors.Join(withFile("\uFEFFone \r\n"), withFile(""), fixed.get(t.Context(), "x", nil)), "")
	valid.Store("two")
	wantKind(t, fault.IsSetup, fixed.get(t.Context(), "x", nil), "`token`")
	wantKind(t, fault.IsPassing, withFile("one"), file)
	wantKind(t, fault.IsPassing, withFile("Bearer two"), "without Bearer")
	wantKind(t, isNil, withFile("two"), "")
}

func TestARenewedClientCertificateIsUsed(t *testing.T) {
	ca := testca.New(t)
	url := testca.Serve(t, ca.Server(tls.RequireAndVerifyClientCert), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = fmt.Fprintf(w, "%q", r.TLS.PeerCertificates[0].Subject.CommonName)
	})
	me := ca.Issue("first")
	a := newAdmin(&PulsarConfig{AdminURL: url, Security: PulsarSecurity{TLS: tlsclient.Settings{CA: ca.PEM, CertFile: me.CertFile, KeyFile: me.KeyFile}}})
	wantName := func(want string) {
		t.Helper()
		var name string
		if err := a.get(t.Context(), "x", &name); name != want {
			t.Fatalf("the server saw %q, want %q: %v", name, want, err)
		}
	}
	wantName("first")
	expired, second := ca.IssueUntil("expired", time.Now().Add(-time.Hour)), ca.Issue("second")
	wantKind(t, isNil, os.Rename(expired.CertFile, me.CertFile), "")
	wantName("first") // the key is not there yet
	wantKind(t, isNil, os.Rename(expired.KeyFile, me.KeyFile), "")
	wantKind(t, fault.IsPassing, a.get(t.Context(), "x", nil), "")
	wantKind(t, isNil, errors.Join(os.Rename(second.CertFile, me.CertFile), os.Rename(second.KeyFile, me.KeyFile)), "")
	wantName("second")
}

func TestIssuersAnswers(t *testing.T) {
	ca := testca.New(t)
	plain := testca.Serve(t, nil, func(http.ResponseWriter, *http.Request) { t.Error("the client secret went to another server") })
	for name, c := range map[string]struct {
		discover bool
		status   int
		body     string
		isKind   func(error) bool
		fragment string
	}{
		"a refusal":            {false, 400, `{"error":"invalid_scope"}`, fault.IsSetup, "invalid_scope"},
		"a redirect":           {false, 307, ``, fault.IsSetup, "307"},
		"overload":             {false, 429, ``, fault.IsPassing, "429"},
		"an outage":            {false, 502, `<html>`, fault.IsPassing, "502"},
		"a web page":           {false, 200, `<html>`, fault.IsSetup, "is no token"},
		"no discovery":         {true, 404, ``, fault.IsSetup, "names no token endpoint"},
		"discovery is down":    {true, 503, ``, fault.IsPassing, "503"},
		"discovery leaves TLS": {true, 200, `{"token_endpoint":"` + plain + `"}`, fault.IsSetup, "without TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			config := OAuth2{TLS: tlsclient.Settings{CA: ca.PEM}, TokenURL: testca.Serve(t, ca.Server(tls.NoClientCert), func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Location", plain)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})}
			if c.discover {
				config.IssuerURL, config.TokenURL = config.TokenURL, ""
			}
			_, err := newIssuer(config, "source.pulsar.oauth2").token(t.Context())
			wantKind(t, c.isKind, err, c.fragment)
			config.TLS.CA = ""
			_, err = newIssuer(config, "source.pulsar.oauth2").token(t.Context())
			wantKind(t, fault.IsSetup, err, "source.pulsar.oauth2.tls.ca_file")
		})
	}
}

func TestATokenOutlastsTheIssuersOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			asked atomic.Int64
			hangs atomic.Bool
		)
		i := newIssuer(OAuth2{TokenURL: "http://issuer"}, "source.pulsar.oauth2")
		i.send = func(r *http.Request) (*http.Response, error) {
			if hangs.Load() {
				<-r.Context().Done()
				return nil, r.Context().Err()
			}
			body := fmt.Sprintf(`{"access_token":"token%d","expires_in":3600}`, asked.Add(1))
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		}
		after := func(d time.Duration, want string) error {
			t.Helper()
			time.Sleep(d)
			token, err := i.token(t.Context())
			if synctest.Wait(); token != want {
				t.Fatalf("got %q, want %q: %v", token, want, err)
			}
			return err
		}
		wantKind(t, isNil, errors.Join(after(0, "token1"), after(29*time.Minute, "token1"), after(2*time.Minute, "token1"), after(0, "token2")), "")
		hangs.Store(true)
		wantKind(t, isNil, errors.Join(after(40*time.Minute, "token2"), after(10*time.Minute, "token2")), "")
		err := after(11*time.Minute, "")
		if wantKind(t, fault.IsPassing, err, "OAuth2 issuer"); errors.Is(err, context.DeadlineExceeded) {
			t.Fatal("the issuer's silence passes for the broker's, which marks an entry as unreadable")
		}
		hangs.Store(false)
		wantKind(t, isNil, after(time.Minute, "token3"), "")
		i.distrust() // as when Pulsar has refused it
		wantKind(t, isNil, errors.Join(after(2*time.Second, "token3"), after(0, "token4")), "")
	})
}

func TestClientCallsThatNeverReturnEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loops pulse.Monitor
		ctx, end := loops.Watch(t.Context(), "loop")
		defer end()
		never := make(chan struct{})
		defer close(never)
		hang := func() error {
			if time.Sleep(clientCallTimeout / 2); len(loops.Stuck(time.Second)) > 0 {
				t.Error("the wait counts as a hang")
			}
			<-never
			return io.EOF
		}
		_, err := acquire(ctx, func() (pulsar.Reader, error) { return nil, hang() })
		wantKind(t, fault.IsPassing, err, "no answer")
		wantKind(t, fault.IsPassing, await(ctx, hang), "no answer")
	})
}

func TestAPermissionThatWasHonouredIsWaitedFor(t *testing.T) {
	h := newHandshakes("pulsar://broker", newCredentials(PulsarSecurity{}))
	try := func(needs permission, outcome error) error {
		_, err := explain(h, needs, func() (pulsar.Reader, error) { return nil, outcome })
		return err
	}
	denial := errors.New("AuthorizationError")
	wantKind(t, isNil, try(permission{"consume", "a"}, nil), "")
	wantKind(t, fault.IsPassing, classify(try(permission{"consume", "a"}, denial)), "grant the role consume")
	wantKind(t, fault.IsSetup, classify(try(permission{"produce", "a"}, denial)), "permission denied")
	wantKind(t, fault.IsSetup, classify(try(permission{"consume", "b"}, denial)), "permission denied")
}

func TestAnAdminAPIThatHasWorkedIsWaitedFor(t *testing.T) {
	ca := testca.New(t)
	var expired atomic.Bool
	good, old := ca.Server(tls.NoClientCert), &tls.Config{Certificates: []tls.Certificate{ca.IssueUntil("127.0.0.1", time.Now().Add(-time.Hour)).Certificate}}
	good.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return map[bool]*tls.Config{true: old}[expired.Load()], nil
	}
	config := &PulsarConfig{Security: PulsarSecurity{TLS: tlsclient.Settings{CA: ca.PEM}}}
	config.AdminURL = testca.Serve(t, good, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		switch filepath.Base(r.URL.Path) {
		case "no-broker":
			http.NotFound(w, r)
		case "no-topic":
			http.Error(w, `{"reason":"Topic not found"}`, http.StatusNotFound)
		}
	})
	isMissing := func(err error) bool { return errors.Is(err, errNotFound) }
	a := newAdmin(config)
	wantKind(t, isMissing, a.get(t.Context(), "no-broker", nil), "404")
	wantKind(t, isNil, a.get(t.Context(), "x", nil), "")
	wantKind(t, fault.IsPassing, a.get(t.Context(), "no-broker", nil), "404")
	wantKind(t, isMissing, a.get(t.Context(), "no-topic", nil), "404")
	expired.Store(true)
	wantKind(t, fault.IsPassing, a.get(t.Context(), "x", nil), "certificate has expired")
	wantKind(t, fault.IsSetup, newAdmin(config).get(t.Context(), "x", nil), "certificate has expired")
}

func TestARunningJobJudgesPoliciesAsCheckDoes(t *testing.T) {
	for quotas, want := range map[string]bool{
		``: false,
		`{"destination_storage":{"limitSize":9,"policy":"consumer_backlog_eviction"}}`:                true,
		`{"destination_storage":{"limitSize":-1,"limitTime":9,"policy":"consumer_backlog_eviction"}}`: false,
		`{"message_age":{"limitTime":9,"policy":"consumer_backlog_eviction"}}`:                        true,
	} {
		url := testca.Serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, map[string]string{ttlPolicy: "7", quotaPolicy: quotas}[filepath.Base(r.URL.Path)])
		})
		if ttl, evicts, err := newAdmin(&PulsarConfig{AdminURL: url}).droppingPolicies(t.Context(), "persistent://a/b/c"); ttl != 7 || evicts != want || err != nil {
			t.Errorf("%s gives %d, %t, %v", quotas, ttl, evicts, err)
		}
	}
}

func TestTheNamespacesTTLCountsOnABrokerWithoutTopicPolicies(t *testing.T) {
	url := testca.Serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/admin/v2/namespaces/a/b/"+ttlPolicy {
			_, _ = io.WriteString(w, "7")
		} else {
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})
	if ttl, _, _ := newAdmin(&PulsarConfig{AdminURL: url}).droppingPolicies(t.Context(), "persistent://a/b/c"); ttl != 7 {
		t.Errorf("the TTL is %d", ttl)
	}
}
