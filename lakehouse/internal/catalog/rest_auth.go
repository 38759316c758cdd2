package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"sidereal/internal/fault"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
	"sidereal/lakehouse/internal/store"
)

// OAuth2 is the client credentials flow.
type OAuth2 struct {
	// TokenURL is by default the catalog's own /v1/oauth/tokens, and Scope "catalog".
	TokenURL, ClientID, ClientSecret, Scope, Audience string
	// TLS is for a TokenURL.
	TLS tlsclient.Settings
}

// SigV4 signs requests with the credentials that S3 gets.
type SigV4 struct {
	// Service is glue, s3tables or execute-api. Region is by default S3's.
	Service, Region string
}

// credentials prove who sends a request.
type credentials interface {
	authorize(request *http.Request, body []byte) error
	// renew drops what the server has refused, and reports whether another try could fare better.
	renew() bool
}

func newCredentials(ctx context.Context, config RESTConfig, keys store.S3Config) (credentials, error) {
	switch {
	case config.SigV4 != nil:
		account, err := store.NewAWS(ctx, keys)
		if err != nil {
			return nil, err
		}
		return signature{account, v4.NewSigner(), config.SigV4.Service, cmp.Or(config.SigV4.Region, account.Config.Region)}, nil
	case config.OAuth2 != nil:
		return newIssuedToken(config), nil
	case config.Token != "":
		secret.Register(config.Token)
		fixed := &givenToken{file: config.TokenFile}
		fixed.token.Store(&config.Token)
		return fixed, nil
	}
	return nil, nil
}

// givenToken is a bearer token from the config.
type givenToken struct {
	file  string
	token atomic.Pointer[string]
}

func (g *givenToken) authorize(request *http.Request, _ []byte) error {
	request.Header.Set("Authorization", "Bearer "+*g.token.Load())
	return nil
}

func (g *givenToken) renew() bool {
	if g.file == "" {
		return false
	}
	token, err := secret.ReadFile(g.file)
	if token = strings.TrimSpace(token); err != nil || token == "" {
		return false
	}
	secret.RegisterToken(token)
	g.token.Store(&token)
	return true
}

// issuedToken is a bearer token from an OAuth2 server. The library's own cache cannot drop a
// token that was revoked, and ignores the context of the request that waits for it.
type issuedToken struct {
	flow   clientcredentials.Config
	client *http.Client
	// asking lets one request get a token for all.
	asking *semaphore.Weighted
	token  atomic.Pointer[oauth2.Token]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	return send(request)
}

func newIssuedToken(config RESTConfig) *issuedToken {
	o := *config.OAuth2
	secret.Register(o.ClientSecret)
	peer, headers := tlsclient.HTTPPeer(o.TLS, "sinks.lake.catalog.oauth2.tls", "oauth2.token_url"), map[string]string(nil)
	if o.TokenURL == "" {
		o.TokenURL, peer, headers = config.URI+"/v1/oauth/tokens", tlsclient.HTTPPeer(config.TLS, "sinks.lake.catalog.tls", "catalog.uri"), config.Headers
	}
	client := store.NewHTTPClient(nil, peer)
	issued := &issuedToken{
		flow: clientcredentials.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: o.TokenURL,
			Scopes: strings.Fields(cmp.Or(o.Scope, "catalog")), AuthStyle: oauth2.AuthStyleInParams},
		client: &http.Client{CheckRedirect: tlsclient.NoRedirects, Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			request = request.Clone(request.Context())
			request.Close = true // tokens are too rare to keep a connection for
			for name, value := range headers {
				request.Header.Set(name, value)
			}
			return client.Do(request)
		})},
		asking: semaphore.NewWeighted(1),
	}
	if o.Audience != "" {
		issued.flow.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	return issued
}

func (i *issuedToken) authorize(request *http.Request, _ []byte) error {
	ctx := request.Context()
	if err := i.asking.Acquire(ctx, 1); err != nil {
		return i.explain(err)
	}
	defer i.asking.Release(1)
	token := i.token.Load()
	if !token.Valid() { // which ends a little before it expires
		var err error
		if token, err = i.flow.Token(context.WithValue(ctx, oauth2.HTTPClient, i.client)); err != nil {
			return i.explain(err)
		}
		secret.RegisterToken(token.AccessToken)
		i.token.Store(token)
	}
	request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	return nil
}

func (i *issuedToken) explain(cause error) error {
	what := "getting a token from " + i.flow.TokenURL
	refused, ok := errors.AsType[*oauth2.RetrieveError](cause)
	switch {
	case fault.IsSetup(cause):
		return fmt.Errorf("%s: %w", what, cause)
	case !ok:
		return fault.Passing(fmt.Errorf("%s: %w", what, cause))
	}
	status := refused.Response.StatusCode
	err := fmt.Errorf("%s: %d %s", what, status, secret.Excerpt(cmp.Or(strings.TrimSpace(refused.ErrorCode+" "+refused.ErrorDescription), http.StatusText(status))))
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return fault.Passing(err)
	}
	return fault.Setupf("%w; check `token_url`, `client_id`, `client_secret` and `scope` under `sinks.lake.catalog.oauth2`", err)
}

func (i *issuedToken) renew() bool {
	i.token.Store(nil)
	return true
}

// signature is AWS's Signature Version 4.
type signature struct {
	account         *store.AWS
	signer          *v4.Signer
	service, region string
}

func (s signature) authorize(request *http.Request, body []byte) error {
	keys, err := s.account.Config.Credentials.Retrieve(request.Context())
	if err != nil {
		return cmp.Or(store.CredentialsFault(err), err)
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return s.signer.SignHTTP(request.Context(), keys, request, hash, s.service, s.region, time.Now())
}

func (s signature) renew() bool { return s.account.Renew() }
