package ingest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
)

// OAuth2 describes a client that gets its tokens by the client credentials grant.
type OAuth2 struct {
	// IssuerURL is asked for its token endpoint, unless TokenURL gives that.
	IssuerURL, TokenURL    string
	ClientID, ClientSecret string
	Audience, Scope        string
	TLS                    tlsclient.Settings
}

const (
	// issuerTimeout bounds getting a token. The client waits for it on a broker's connection, which must not go silent for long.
	issuerTimeout = 10 * time.Second
	// issuerPause is the least time between two requests, however many callers are refused.
	issuerPause = time.Second
	// assumedLifetime is that of a token which comes with none.
	assumedLifetime = 5 * time.Minute
)

// issuer keeps a token fresh. It asks for the next at half of a token's life, and in the background, so that an
// issuer may be down for the other half without anything noticing.
type issuer struct {
	OAuth2
	// section is where the config has it.
	section string
	send    func(*http.Request) (*http.Response, error)
	peer    *tlsclient.Peer

	mutex           sync.Mutex
	current         string
	renewAt, expiry time.Time
	// failure is that of the last request, which ended at asked.
	failure error
	asked   time.Time
	// asking is closed when the request in flight has ended, and nil if there is none.
	asking chan struct{}
}

func newIssuer(config OAuth2, section string) *issuer {
	key := "issuer_url"
	if config.TokenURL != "" {
		key = "token_url"
	}
	return &issuer{
		OAuth2: config, section: section, peer: tlsclient.HTTPPeer(config.TLS, section+".tls", key),
		send: (&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS.Config(), DisableKeepAlives: true}).RoundTrip,
	}
}

func (i *issuer) token(ctx context.Context) (string, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	now := time.Now()
	if i.asking == nil && now.After(i.renewAt) && (now.Sub(i.asked) > issuerPause || i.failure == nil && now.After(i.expiry)) {
		i.asking = make(chan struct{})
		go i.renew()
	}
	if now.Before(i.expiry) {
		return i.current, nil
	}
	if asking := i.asking; asking != nil {
		endWait := pulse.Wait(ctx)
		i.mutex.Unlock()
		select {
		case <-asking:
		case <-ctx.Done():
		}
		i.mutex.Lock()
		endWait()
	}
	if ctx.Err() != nil { // not wrapped, so that it does not pass for a time-out of the broker
		return "", fault.Passing(errors.New("the OAuth2 issuer has not answered yet"))
	}
	if i.failure != nil {
		return "", i.failure
	}
	return i.current, nil
}

// distrust has a token that Pulsar has refused replaced, however long it claims to last.
func (i *issuer) distrust() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.renewAt = time.Time{}
}

func (i *issuer) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), issuerTimeout)
	defer cancel()
	start := time.Now()
	token, err := i.request(ctx)
	if err != nil && !fault.IsSetup(err) {
		err = fault.Passing(errors.New("get a token from the OAuth2 issuer: " + err.Error())) // not wrapped, as above
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.failure, i.asked = err, time.Now(); err == nil {
		i.current, i.expiry = token.AccessToken, cmp.Or(token.Expiry, expiryOf(token.AccessToken), start.Add(assumedLifetime))
		i.renewAt = start.Add(i.expiry.Sub(start) / 2)
	}
	close(i.asking)
	i.asking = nil
}

func (i *issuer) request(ctx context.Context) (*oauth2.Token, error) {
	endpoint, err := i.tokenEndpoint(ctx)
	if err != nil {
		return nil, err
	}
	grant := clientcredentials.Config{
		TokenURL: endpoint, ClientID: i.ClientID, ClientSecret: i.ClientSecret, Scopes: strings.Fields(i.Scope),
		AuthStyle: oauth2.AuthStyleInParams, // as Pulsar's own clients do
	}
	if i.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {i.Audience}}
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: i, CheckRedirect: tlsclient.NoRedirects}))
	var refusal *oauth2.RetrieveError
	if err == nil || fault.IsPassing(err) || fault.IsSetup(err) {
		return token, err
	} else if !errors.As(err, &refusal) {
		return nil, fault.Setupf("the answer of %s is no token (%w); correct the URL under `%s`", endpoint, err, i.section)
	}
	// The body is left out, as it may repeat the request.
	what := secret.Excerpt(refusal.Response.Status + " " + refusal.ErrorCode + " " + refusal.ErrorDescription)
	if isOutage(refusal.Response.StatusCode) || refusal.ErrorCode == "temporarily_unavailable" {
		return nil, fmt.Errorf("%s: %s", endpoint, what)
	}
	return nil, fault.Setupf("the OAuth2 issuer at %s refuses the client %s (%s); correct `client_id`, `client_secret`, `audience`, `scope` "+
		"or the URL under `%s`", endpoint, i.ClientID, what, i.section)
}

func isOutage(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// RoundTrip marks every failure of the network, also one within the body, which the OAuth2 library would turn into text.
func (i *issuer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := i.peer.Do(i.send, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, fault.Passing(err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (i *issuer) tokenEndpoint(ctx context.Context) (string, error) {
	if i.TokenURL != "" {
		return i.TokenURL, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(i.IssuerURL, "/")+"/.well-known/openid-configuration", nil)
	if err != nil {
		return "", fault.Setupf("`oauth2.issuer_url`: %w", err)
	}
	response, err := i.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if isOutage(response.StatusCode) {
		return "", fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	var document struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	_ = json.NewDecoder(response.Body).Decode(&document) // what is not JSON names no endpoint
	endpoint, err := url.Parse(document.TokenEndpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return "", fault.Setupf("%s names no token endpoint (%s); correct `oauth2.issuer_url`, or give `token_url` in its place", request.URL, response.Status)
	}
	if tlsclient.IsDowngrade(request.URL, endpoint) {
		return "", fault.Setupf("the OAuth2 issuer's token endpoint %s would get the client secret without TLS; give the right one as `oauth2.token_url`", endpoint.Redacted())
	}
	return endpoint.String(), nil
}
