package starrocks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
)

const (
	dialTimeout = 5 * time.Second
	// callTimeout bounds a call without a body. A commit waits up to 20 s for its rows to be visible.
	callTimeout = time.Minute
	// maxRedirects allows for a follower, the leader and a BE, with a change of leader on the way.
	maxRedirects  = 5
	maxReplyBytes = 1 << 20
)

// limit gives a call its time, during which the caller waits on purpose.
func limit(ctx context.Context, timeout time.Duration) (_ context.Context, end func()) {
	endWait := pulse.Wait(ctx)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	return ctx, func() { cancel(); endWait() }
}

// client makes HTTP calls to whichever FE answers.
type client struct {
	http              *http.Client
	peer              *tlsclient.Peer
	urls              []string
	user, password    string
	section           string
	allowHTTPRedirect bool
	// current indexes urls.
	current atomic.Int64
}

func newClient(config Config) *client {
	return &client{
		urls: config.LoadURLs, user: config.User, password: config.Password, allowHTTPRedirect: config.AllowHTTPRedirect,
		peer: tlsclient.HTTPPeer(config.TLS, config.section()+".tls", "load_url"), section: config.section(),
		http: &http.Client{CheckRedirect: tlsclient.NoRedirects, Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:       config.TLS.Config(),
			TLSHandshakeTimeout:   2 * dialTimeout,
			ExpectContinueTimeout: callTimeout,
			MaxIdleConnsPerHost:   max(2*parallelLoads, config.MaxOpenTransactions),
			IdleConnTimeout:       20 * time.Second,
			WriteBufferSize:       bodyChunkBytes,
		}},
	}
}

// call is one HTTP call.
type call struct {
	method, path string
	header       map[string]string
	// body, if set, returns the body from its start each time.
	body func() io.ReadCloser
	// json, if set, is a small body that the FE itself takes.
	json []byte
	// The limits have defaults.
	timeout       time.Duration
	maxReplyBytes int64
}

// reply is the union of the server's replies.
type reply struct {
	Status             string
	Message            string
	Msg                string
	State              string
	ExistingJobStatus  string
	NumberLoadedRows   *int64
	NumberFilteredRows int
	ErrorURL           string
}

// do sends a call of the load API.
func (c *client) do(ctx context.Context, call call) (r *reply, err error) {
	err = c.send(ctx, call, func(url string, response *answer) (err error) {
		r, err = parseReply(url, response)
		return err
	})
	return r, err
}

// send makes a call once, moving on to the next FE only while none could be reached. After any other
// failure the call may have had its effect, so the caller decides; the next call starts at the next FE.
func (c *client) send(ctx context.Context, call call, read func(url string, response *answer) error) (err error) {
	ctx, cancel := limit(ctx, cmp.Or(call.timeout, callTimeout))
	defer cancel()
	for range c.urls {
		current := c.current.Load()
		if err = c.follow(ctx, strings.TrimRight(c.urls[current], "/")+call.path, call, read); !fault.IsPassing(err) {
			return err
		}
		c.current.CompareAndSwap(current, (current+1)%int64(len(c.urls)))
		if dial := (*net.OpError)(nil); !errors.As(err, &dial) || dial.Op != "dial" {
			break
		}
	}
	return err
}

// follow takes a call, with the credentials, to whichever node the last one names.
func (c *client) follow(ctx context.Context, url string, call call, read func(url string, response *answer) error) error {
	for hop := range maxRedirects + 1 {
		response, err := c.exchange(ctx, url, call)
		if err != nil && hop > 0 {
			return fmt.Errorf("after a redirect to the address that a StarRocks node advertises: %w", err)
		} else if err != nil {
			return err
		}
		if response.location == "" {
			return read(url, response)
		}
		url = response.location
	}
	return fault.Passing(fmt.Errorf("more than %d redirects, the last to %s", maxRedirects, url))
}

func isHTTPS(url string) bool { return strings.HasPrefix(url, "https:") }

// answer is an HTTP response that has been read. location is empty unless it redirects.
type answer struct {
	status   int
	location string
	text     []byte
}

func (c *client) exchange(ctx context.Context, url string, call call) (*answer, error) {
	var body io.Reader
	if call.body != nil {
		body = call.body()
	} else if call.json != nil {
		body = bytes.NewReader(call.json)
	}
	request, err := http.NewRequestWithContext(ctx, call.method, url, body)
	if err != nil {
		return nil, fault.Setup(err)
	}
	for name, value := range call.header {
		request.Header[name] = []string{value}
	}
	if call.body != nil {
		request.Header.Set("Expect", "100-continue")
	} else if call.json != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	request.SetBasicAuth(c.user, c.password)
	response, err := c.peer.Do(c.http.Do, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	a := &answer{status: response.StatusCode}
	switch next, err := tlsclient.Redirect(response); {
	case err != nil:
		return nil, fmt.Errorf("`load_url`: %w", err)
	case next == nil:
	case tlsclient.IsDowngrade(request.URL, next) && !c.allowHTTPRedirect:
		return nil, fault.Setupf("%s redirects from https to http://%s, which would send the password and the rows without TLS; "+
			"if that network is trusted, set `allow_http_redirect: true` under `%s`", request.URL.Host, next.Host, c.section)
	default:
		a.location = next.String()
	}
	a.text, err = io.ReadAll(io.LimitReader(response.Body, cmp.Or(call.maxReplyBytes, maxReplyBytes)))
	return a, fault.Passing(err)
}

func parseReply(url string, response *answer) (*reply, error) {
	status, text := response.status, response.text
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return nil, fault.Setupf("StarRocks refuses the account (HTTP %d: %s); correct `user` and `password`, or grant it INSERT",
			status, secret.Excerpt(string(text)))
	}
	if status == http.StatusRequestHeaderFieldsTooLarge ||
		status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(text), []byte("header")) {
		return nil, fault.Setupf("%s refuses the headers, which list every column (%s); "+
			"raise the FEs' http_max_header_size, or load fewer `columns`", url, secret.Excerpt(string(text)))
	}
	var r reply
	if err := json.Unmarshal(text, &r); err != nil || r.Status == "" {
		return nil, fault.Passing(fmt.Errorf("%s is not a reply of StarRocks; is `load_url` an FE's http_port? HTTP %d: %q",
			url, status, secret.Value(secret.Excerpt(string(text))))) // a proxy may echo the rows
	}
	return &r, nil
}

// errorLog returns the start of the server's list of rejected rows. It is asked for without credentials, and
// not redirected. As it quotes rows, it leaves TLS only where a load may.
func (c *client) errorLog(ctx context.Context, url string) string {
	ctx, cancel := limit(ctx, dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return url
	}
	request.URL.User = nil
	if request.URL.Scheme != "https" && !c.allowHTTPRedirect && slices.ContainsFunc(c.urls, isHTTPS) {
		return "at " + url + ", which is not read without `allow_http_redirect`"
	}
	response, err := c.http.Do(request)
	if err != nil {
		return url
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return url
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
	first, _, _ := strings.Cut(string(text), "\n")
	return fmt.Sprintf("%q, from %s", first, url)
}
