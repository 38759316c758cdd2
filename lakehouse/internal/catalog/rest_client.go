package catalog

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
	"sync/atomic"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
	"sidereal/lakehouse/internal/store"
)

const (
	// DefaultTimeout ends a request to a service that hangs.
	DefaultTimeout = time.Minute
	// maxMetadataBytes limits a reply, and a metadata file once it is decompressed.
	maxMetadataBytes = 256 << 20
	// statusAuthenticationTimeout is the protocol's answer to a token that has expired.
	statusAuthenticationTimeout = 419
)

// RESTConfig says how to reach an Iceberg REST catalog. At most one of Token, OAuth2 and SigV4 is set.
type RESTConfig struct {
	// URI is what comes before /v1.
	URI, Warehouse string
	// Prefix is for a server whose /v1/config names none. It is put into paths as it stands.
	Prefix string
	// TokenFile, which holds Token, is read again when the server refuses that.
	Token, TokenFile string
	OAuth2           *OAuth2
	SigV4            *SigV4
	Headers          map[string]string
	TLS              tlsclient.Settings
	// Timeout limits each request. Zero is DefaultTimeout.
	Timeout time.Duration
	// ChoosesLocations leaves it to the server where a new table's files go.
	ChoosesLocations bool
}

// restClient sends the requests of the REST protocol. It repeats none that the server may have acted on.
type restClient struct {
	config RESTConfig
	http   store.HTTPClient
	// credentials is nil if the server needs none.
	credentials credentials
	// base is the URL before "namespaces", once /v1/config has told it.
	base      atomic.Pointer[string]
	hasServed atomic.Bool
}

func newRESTClient(ctx context.Context, config RESTConfig, keys store.S3Config) (_ *restClient, err error) {
	config.URI, config.Timeout = strings.TrimRight(config.URI, "/"), cmp.Or(config.Timeout, DefaultTimeout)
	if !isPlainURL(config.URI) {
		return nil, fault.Setupf("the REST catalog's `uri` is not valid; write it as in https://host/api/catalog, without an account or parameters")
	}
	c := &restClient{config: config, http: store.NewHTTPClient(nil, tlsclient.HTTPPeer(config.TLS, "sinks.lake.catalog.tls", "catalog.uri"))}
	c.credentials, err = newCredentials(ctx, config, keys)
	return c, err
}

// isPlainURL reports whether text is an HTTP URL that has no place for a credential.
func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && u.User == nil && !strings.ContainsAny(text, "?#")
}

func (c *restClient) String() string {
	if c.config.Warehouse == "" {
		return "the REST catalog " + c.config.URI
	}
	return "the REST catalog " + c.config.URI + " (warehouse " + c.config.Warehouse + ")"
}

func (c *restClient) Close() { c.http.Close() }

// call sends a request to a path below the prefix. The request and the reply may be nil.
func (c *restClient) call(ctx context.Context, action, method, path string, request, reply any) error {
	base, err := c.baseURL(ctx)
	if err != nil {
		return err
	}
	err = c.send(ctx, action, method, base+path, request, reply)
	if refusalOf(err).status == http.StatusNotFound && !isMissing(err) {
		c.base.Store(nil) // the prefix may have changed
	}
	return err
}

func (c *restClient) baseURL(ctx context.Context) (string, error) {
	if base := c.base.Load(); base != nil {
		return *base, nil
	}
	address := c.config.URI + "/v1/config"
	if c.config.Warehouse != "" {
		address += "?warehouse=" + segment(c.config.Warehouse)
	}
	var settings struct {
		Defaults, Overrides struct{ Prefix string }
	}
	if err := c.send(ctx, "reading /v1/config", http.MethodGet, address, nil, &settings); err != nil {
		// This refusal is of no table or namespace, and must not pass for one.
		if refusalOf(err).status != 0 && !fault.IsPassing(err) {
			err = fault.Setup(errors.New(err.Error()))
		} else if refusalOf(err).status != 0 {
			err = fault.Passing(errors.New(err.Error()))
		}
		return "", err
	}
	base := c.config.URI + "/v1/"
	if prefix := strings.Trim(cmp.Or(settings.Overrides.Prefix, c.config.Prefix, settings.Defaults.Prefix), "/"); prefix != "" {
		base += prefix + "/"
	}
	if !isPlainURL(base) {
		return "", fault.Setupf("the prefix of %s cannot be part of a path; correct it there, or in `catalog.prefix`", c)
	}
	c.base.Store(&base)
	c.hasServed.Store(true)
	return base, nil
}

func (c *restClient) send(ctx context.Context, action, method, address string, request, reply any) (err error) {
	defer pulse.Wait(ctx)()
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	status, answer, err := c.attempt(ctx, method, address, body)
	// The server has not acted on a request whose credentials it refused.
	if err == nil && refusesCredentials(status, answer) && c.credentials != nil && c.credentials.renew() {
		status, answer, err = c.attempt(ctx, method, address, body)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err == nil && status/100 != 2:
		return c.explain(action, newRefusal(status, answer))
	case err == nil && reply != nil && json.Unmarshal(answer, reply) != nil:
		// Such a reply may hold storage credentials, so it is not shown.
		err = c.misdirected(errors.New("the reply is not the protocol's JSON"))
	}
	if err != nil {
		return fmt.Errorf("%s in %s: %w", action, c, err)
	}
	return nil
}

func refusesCredentials(status int, answer []byte) bool {
	return status == http.StatusUnauthorized || status == statusAuthenticationTimeout ||
		status == http.StatusForbidden && bytes.Contains(answer, []byte("expired"))
}

func (c *restClient) attempt(ctx context.Context, method, address string, body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "sidereal")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range c.config.Headers {
		request.Header.Set(name, value)
	}
	if c.credentials != nil {
		if err := c.credentials.authorize(request, body); err != nil {
			return 0, nil, err
		}
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		answer, err = io.ReadAll(io.LimitReader(response.Body, maxMetadataBytes+1))
		status, err = response.StatusCode, fault.Passing(err)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = fault.Passing(fmt.Errorf("no answer within `catalog.timeout`, which is %s", c.config.Timeout))
	case len(answer) > maxMetadataBytes:
		err = fault.Setupf("the reply is larger than %d MiB; expire the table's snapshots", maxMetadataBytes>>20)
	}
	return status, answer, err
}

// refusal is a reply whose status is not a success.
type refusal struct {
	status int
	// kind is empty unless the reply is the protocol's error object.
	kind, message string
}

func newRefusal(status int, answer []byte) refusal {
	var reply struct {
		Error struct{ Type, Message string }
	}
	if json.Unmarshal(answer, &reply) != nil || reply.Error.Type == "" {
		return refusal{status: status, message: secret.Excerpt(string(answer))}
	}
	return refusal{status, secret.Excerpt(reply.Error.Type), secret.Excerpt(reply.Error.Message)}
}

func (r refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.status, cmp.Or(r.kind, http.StatusText(r.status)), r.message), ": ")
}

// refusalOf returns the zero refusal for any other error.
func refusalOf(err error) refusal {
	found, _ := errors.AsType[refusal](err)
	return found
}

// isMissing reports whether the server says that a table or namespace does not exist. A proxy's 404, or
// one for the warehouse or a metadata file, must not pass for that.
func isMissing(err error) bool {
	r := refusalOf(err)
	kind := strings.ToLower(r.kind)
	return r.status == http.StatusNotFound && (strings.Contains(kind, "table") || strings.Contains(kind, "namespace") || strings.Contains(kind, "entity"))
}

// cannotStage recognises the answer of a server without staged creation, such as Glue's and S3 Tables'.
func (r refusal) cannotStage() bool {
	message := strings.ToLower(r.message)
	return (r.status == http.StatusBadRequest || r.status == http.StatusNotAcceptable || r.status == http.StatusNotImplemented) &&
		strings.Contains(message, "stag") && strings.Contains(message, "support")
}

func (c *restClient) explain(action string, r refusal) error {
	err := fmt.Errorf("%s in %s: %w", action, c, r)
	switch {
	case r.status == http.StatusTooManyRequests:
		return fault.Overload(err)
	case r.status == http.StatusUnauthorized, r.status == statusAuthenticationTimeout:
		return fault.Setupf("%w; give valid credentials in `token`, `oauth2` or `sigv4` under `sinks.lake.catalog`", err)
	case r.status == http.StatusForbidden:
		return fault.Setupf("%w; check the catalog's credentials, and grant them the right to do that", err)
	case r.status == http.StatusRequestTimeout, r.status == http.StatusConflict, r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented:
		return fault.Passing(err)
	case r.status < http.StatusBadRequest:
		return fault.Setupf("%w; redirects are not followed, so give the server's own address in `catalog.uri`", err)
	case r.kind == "" && r.status == http.StatusNotFound, !c.hasServed.Load():
		return c.misdirected(err)
	}
	return fault.Setupf("%w; correct what the catalog objects to", err)
}

// misdirected marks an answer that is not the catalog's. Some proxies give one while no server is behind them.
func (c *restClient) misdirected(err error) error {
	if c.hasServed.Load() {
		return fault.Passing(err)
	}
	return fault.Setupf("%w; check `catalog.uri`, which is what comes before /v1, and `catalog.warehouse`", err)
}
