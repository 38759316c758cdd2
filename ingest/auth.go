package ingest

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sidereal/internal/fault"
	"sidereal/internal/secret"
	"sidereal/internal/tlsclient"
)

// PulsarSecurity says how to reach Pulsar and who asks. Without a token, a client certificate is the identity.
type PulsarSecurity struct {
	TLS tlsclient.Settings
	// Token is used as it is, unless TokenFile is set and can be read.
	Token, TokenFile string
	OAuth2           *OAuth2
	// ListenerName, unless empty, chooses among the addresses that brokers advertise.
	ListenerName string
	// Section is where the config has all this, for advice. It is empty for source.pulsar.
	Section string
}

func (s *PulsarSecurity) section() string { return cmp.Or(s.Section, "source.pulsar") }

// Pulsar's two refusals: it does not know who asks, or knows and says no.
var (
	errUnauthenticated = errors.New("authentication failed")
	errDenied          = errors.New("permission denied")
)

// credentials serve both the binary protocol and the admin API.
type credentials struct {
	PulsarSecurity
	issuer *issuer
	// accepted is set once the admin API has taken them. The binary protocol has its own, as its port may be set up otherwise.
	accepted atomic.Bool

	mutex sync.Mutex
	// latest is the token that was last handed out.
	latest string
}

func newCredentials(security PulsarSecurity) *credentials {
	c := &credentials{PulsarSecurity: security, latest: security.Token}
	if security.OAuth2 != nil {
		c.issuer = newIssuer(*security.OAuth2, security.section()+".oauth2")
	}
	return c
}

func (c *credentials) usesToken() bool { return c.Token != "" || c.TokenFile != "" || c.issuer != nil }

// token returns the token to send now, which is empty if there is none.
func (c *credentials) token(ctx context.Context) (token string, err error) {
	if c.issuer != nil {
		if token, err = c.issuer.token(ctx); err != nil {
			return "", err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.TokenFile != "" {
		// A file that is being replaced may be missing or empty for a moment.
		if token, err = secret.ReadFile(c.TokenFile); err != nil && c.latest == "" {
			return "", fault.Setupf("`token_file`: %w", err)
		}
	}
	if token = strings.TrimSpace(token); token != "" && token != c.latest {
		secret.RegisterToken(token)
		c.latest = token
	}
	if err := CheckToken(c.latest); err != nil {
		return "", c.mark(&c.accepted, fmt.Errorf("%w for Pulsar: %w", errUnauthenticated, err))
	}
	return c.latest, nil
}

// CheckToken refuses what cannot be a token, since no header could hold it.
func CheckToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token has a space, a line break or a character outside ASCII; give the token alone, without Bearer")
	}
	return nil
}

// refused returns the error for a server that does not accept the credentials.
func (c *credentials) refused(accepted *atomic.Bool, what string, peer *tlsclient.Peer) error {
	if c.issuer != nil {
		c.issuer.distrust()
	}
	return c.mark(accepted, fmt.Errorf("%w at Pulsar (%s); %s", errUnauthenticated, what, c.advice(peer)))
}

// mark makes a refusal a set-up error, unless the credentials have worked and can be renewed in place. A job then
// waits for that, as stopping would turn a renewal that is a moment late into an outage.
func (c *credentials) mark(accepted *atomic.Bool, refusal error) error {
	renewable := c.TokenFile != "" || c.issuer != nil || c.TLS.CertFile != "" && (c.Token == "" || errors.Is(refusal, tlsclient.ErrIdentityRefused))
	if renewable && accepted.Load() {
		return fault.Passing(fmt.Errorf("%w. The job goes on by itself once that is done", refusal))
	}
	return fault.Setup(refusal)
}

// markConnection lets a job wait for a renewed client certificate too.
func (c *credentials) markConnection(accepted *atomic.Bool, err error) error {
	if errors.Is(err, tlsclient.ErrIdentityRefused) && c.TLS.CertFile != "" && fault.IsSetup(err) {
		return c.mark(accepted, err)
	}
	return err
}

func (c *credentials) advice(peer *tlsclient.Peer) string {
	switch {
	case c.issuer != nil:
		return "it does not take the issuer's token: correct `oauth2.audience` and `scope`, or have the brokers trust that issuer"
	case !c.usesToken() && c.TLS.CertFile != "":
		return "enable TLS authentication on the brokers, give a token, or " + peer.IdentityAdvice()
	case !c.usesToken():
		return "the config has no credentials: set `token`, `token_file`, `oauth2` or `tls.cert_file` under `" + c.section() + "`"
	}
	place := "`token`"
	if c.TokenFile != "" {
		place = c.TokenFile
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if expiry := expiryOf(c.latest); !expiry.IsZero() && time.Now().After(expiry) {
		return fmt.Sprintf("the token expired at %s: put a new one in %s", expiry.UTC().Format(time.RFC3339), place)
	}
	return "it does not take the token: put one that was issued for this cluster in " + place
}

// expiryOf returns what a JWT says of its own end, unverified, and the zero time for any other token.
func expiryOf(token string) time.Time {
	var claims struct{ Exp float64 }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			return time.Unix(int64(claims.Exp), 0)
		}
	}
	return time.Time{}
}

// denied returns the error for a role that lacks a permission.
func denied(what string) error {
	return fault.Setupf("%w by Pulsar (%s); check that the namespace exists, and grant the role produce and consume on it, "+
		"or the permissions per topic that docs/security.md lists", errDenied, what)
}
