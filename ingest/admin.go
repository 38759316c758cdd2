package ingest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
)

// parallelCalls is how many topics are looked at together.
const parallelCalls = 8

// admin calls Pulsar's REST API. The client library's own takes no context, and loses KeyValue schemas.
type admin struct {
	url         string
	client      *http.Client
	peer        *tlsclient.Peer
	credentials *credentials
}

var (
	errNotFound = errors.New("not found")
	errExists   = errors.New("exists already")
)

// maxAdminRedirects allows for a topic that moves between brokers while it is asked for.
const maxAdminRedirects = 10

func newAdmin(config *PulsarConfig) *admin {
	settings := config.Security.TLS
	return &admin{
		url: strings.TrimRight(config.AdminURL, "/"), peer: tlsclient.HTTPPeer(settings, config.Security.section()+".tls", "admin_url"), credentials: newCredentials(config.Security),
		client: &http.Client{
			Timeout: operationTimeout, CheckRedirect: tlsclient.NoRedirects,
			Transport: &http.Transport{
				MaxIdleConnsPerHost: parallelCalls, IdleConnTimeout: time.Minute, DisableCompression: true, TLSClientConfig: settings.Config(),
			},
		},
	}
}

const topicScheme = "persistent://"

// topicName returns tenant/namespace/name, escaped for a path.
func topicName(topic string) string {
	parts := strings.SplitN(strings.TrimPrefix(topic, topicScheme), "/", 3)
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(url.QueryEscape(part), "+", "%20") // the broker reads a bare + as a space
	}
	return strings.Join(parts, "/")
}

func topicPath(topic string) string { return "persistent/" + topicName(topic) }

// send returns the response to a call that succeeded; the caller closes it. The time limit covers its body.
func (a *admin) send(ctx context.Context, method, path string, in any) (*http.Response, error) {
	defer pulse.Wait(ctx)()
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	response, err := a.follow(ctx, method, a.url+"/admin/v2/"+path, body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < 300 {
		a.credentials.accepted.Store(true)
		response.Body = awaitedBody{response.Body, sync.OnceFunc(pulse.Wait(ctx))}
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	var reply struct{ Reason string }
	_ = json.Unmarshal(text, &reply) // not every error is JSON
	said := cmp.Or(reply.Reason, string(text))
	if title := pageTitle.FindStringSubmatch(said); title != nil && reply.Reason == "" {
		said = title[1]
	}
	what := fmt.Sprintf("%s %s: %s: %s", method, response.Request.URL.Redacted(), response.Status, secret.Excerpt(strings.Join(strings.Fields(said), " ")))
	switch response.StatusCode {
	case http.StatusNotFound:
		// Some proxies answer so while no broker is behind them, which must not pass for a deleted topic.
		if fromPulsar := reply.Reason != "" || len(text) == 0 || bytes.Contains(text, []byte("jersey")); !fromPulsar && a.credentials.accepted.Load() {
			break
		}
		return nil, fmt.Errorf("%w: %s", errNotFound, what)
	case http.StatusConflict:
		return nil, fmt.Errorf("%w: %s", errExists, what)
	case http.StatusUnauthorized, http.StatusForbidden:
		// The broker also answers 401 to a role that it knows and that lacks a permission.
		if response.StatusCode == http.StatusForbidden || lacksPermission.MatchString(reply.Reason) {
			return nil, denied(what)
		}
		return nil, a.credentials.refused(&a.credentials.accepted, what, a.peer)
	}
	return nil, fault.Passing(errors.New(what))
}

var (
	pageTitle       = regexp.MustCompile(`<title>([^<]*)</title>`)
	lacksPermission = regexp.MustCompile(`(?i)unauthorized to|not authorized|permission|super-?user`)
)

// follow takes a call, with its credentials, to whichever broker owns the topic.
func (a *admin) follow(ctx context.Context, method, address string, body []byte) (*http.Response, error) {
	token, err := a.credentials.token(ctx)
	if err != nil {
		return nil, err
	}
	for range maxAdminRedirects + 1 {
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
		if err != nil {
			return nil, fault.Setupf("Pulsar admin_url: %w", err)
		}
		request.Header.Set("Content-Type", "application/json")
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := a.peer.Do(a.client.Do, request)
		if err != nil {
			return nil, fmt.Errorf("reach Pulsar's admin API: %w", a.credentials.markConnection(&a.credentials.accepted, err))
		}
		next, err := tlsclient.Redirect(response)
		if next == nil && err == nil {
			return response, nil
		}
		_ = response.Body.Close()
		if err != nil {
			return nil, fmt.Errorf("`admin_url`: %w", err)
		} else if tlsclient.IsDowngrade(request.URL, next) {
			return nil, fault.Setupf("Pulsar's admin API at %s redirects from https to http://%s, which is never followed; "+
				"set webServicePortTls on every broker, or give a Pulsar proxy as `admin_url`", request.URL.Host, next.Host)
		}
		address = next.String()
	}
	return nil, fault.Passing(fmt.Errorf("more than %d redirects of Pulsar's admin API, the last to %s", maxAdminRedirects, address))
}

// awaitedBody counts as a wait on purpose until it is closed.
type awaitedBody struct {
	io.ReadCloser
	endWait func()
}

func (b awaitedBody) Close() error {
	b.endWait()
	return b.ReadCloser.Close()
}

// call sends in and reads the reply into out, both as JSON. Either may be nil.
func (a *admin) call(ctx context.Context, method, path string, in, out any) error {
	response, err := a.send(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if out == nil || response.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(out); err != nil {
		return fault.Passing(fmt.Errorf("read Pulsar's reply to %s: %w", path, err))
	}
	return nil
}

func (a *admin) get(ctx context.Context, path string, out any) error {
	return a.call(ctx, http.MethodGet, path, nil, out)
}

// createPlain creates a topic without partitions. Only a tenant's admin may; for any other role it makes sure
// that the broker will do so when the topic is first used.
func (a *admin) createPlain(ctx context.Context, topic string) error {
	if err := a.call(ctx, http.MethodPut, topicPath(topic), nil, nil); !errors.Is(err, errDenied) {
		return err
	}
	var metadata struct{ Partitions int }
	err := a.get(ctx, topicPath(topic)+"/partitions?checkAllowAutoCreation=true", &metadata)
	switch {
	case errors.Is(err, errNotFound):
		return fault.Setupf("%w: the role may not create %s, and the broker creates no topic by itself; "+
			"have a tenant admin run `pulsar-admin topics create %[2]s`", errDenied, topic)
	case metadata.Partitions > 0:
		return fault.Setupf("%w: the role may not create %s, and the broker has by itself given it partitions; have a tenant admin run "+
			"`pulsar-admin topics delete-partitioned-topic %[2]s` and `pulsar-admin topics create %[2]s`", errDenied, topic)
	}
	return err
}

// wholeEntry is the position after every message of an entry.
func wholeEntry(ledger, entry int64) cdc.Position {
	return cdc.Position{Ledger: ledger, Entry: entry, Index: math.MaxInt32}
}

// entryPosition reads the admin API's "ledger:entry".
type entryPosition cdc.Position

func (p *entryPosition) UnmarshalText(text []byte) error {
	*p = entryPosition(wholeEntry(0, 0))
	_, err := fmt.Sscanf(string(text), "%d:%d", &p.Ledger, &p.Entry)
	return err
}

// storage is a partition's internalStats: its ledgers in order, the last of which is open.
type storage struct {
	Ledgers []struct {
		ID      int64 `json:"ledgerId"`
		Entries int64
		Size    int64
	}
	CurrentLedgerSize  int64
	LastConfirmedEntry entryPosition
	Cursors            map[string]struct{ MarkDeletePosition entryPosition }
}

func (a *admin) storage(ctx context.Context, partition string) (*storage, error) {
	var s storage
	if err := a.get(ctx, topicPath(partition)+"/internalStats", &s); err != nil {
		return nil, err
	}
	// The list comes from stored metadata, which has no figures for the open ledger.
	for i := range s.Ledgers {
		if ledger := &s.Ledgers[i]; ledger.ID == s.LastConfirmedEntry.Ledger && i == len(s.Ledgers)-1 {
			ledger.Entries, ledger.Size = s.LastConfirmedEntry.Entry+1, s.CurrentLedgerSize
		}
	}
	return &s, nil
}

// acknowledged returns the position up to which a subscription has released everything.
func (s *storage) acknowledged(subscription string) (cdc.Position, error) {
	cursor, ok := s.Cursors[subscription]
	if !ok {
		return cdc.Position{}, fault.Passing(fmt.Errorf("subscription %s is gone", subscription))
	}
	return cdc.Position(cursor.MarkDeletePosition), nil
}

// entriesBetween yields the entries that lie wholly after one position and before another.
func (s *storage) entriesBetween(after, before cdc.Position) func(func(cdc.Position) bool) {
	return func(yield func(cdc.Position) bool) {
		for _, ledger := range s.Ledgers {
			if ledger.ID < after.Ledger || ledger.ID > before.Ledger {
				continue
			}
			entry, end := int64(0), ledger.Entries
			if ledger.ID == after.Ledger {
				entry = after.Entry + 1
			}
			if ledger.ID == before.Ledger {
				end = before.Entry
			}
			for ; entry < end; entry++ {
				if !yield(wholeEntry(ledger.ID, entry)) {
					return
				}
			}
		}
	}
}
