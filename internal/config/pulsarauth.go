package config

import (
	"strings"

	"sidereal/ingest"
)

// readPulsarSecurity reads the credentials and the `tls` section beside Pulsar's two URLs.
func readPulsarSecurity(s *section, url, adminURL string) ingest.PulsarSecurity {
	tls, oauth2 := s.get("tls"), s.get("oauth2")
	security := ingest.PulsarSecurity{TLS: readTLS(tls), ListenerName: s.get("listener_name").filled("")}
	tls.needsTLSURL("write pulsar+ssl:// in `url` and https:// in `admin_url`", url, adminURL)
	security.Token, security.TokenFile = s.secretAndFile("token")
	security.Token = strings.TrimSpace(security.Token)
	if err := ingest.CheckToken(security.Token); err != nil {
		s.fail("%v", err)
	}
	if oauth2.given() {
		security.OAuth2 = readOAuth2(oauth2.section())
		if security.Token != "" {
			oauth2.fail("a token is set too; remove one")
		}
	}
	return security
}

func readOAuth2(s *section) *ingest.OAuth2 {
	issuer, endpoint, tls := s.get("issuer_url"), s.get("token_url"), s.get("tls")
	config := &ingest.OAuth2{
		IssuerURL:    issuer.url("https://login.example.com", "https", "http"),
		TokenURL:     endpoint.url("https://login.example.com/oauth/token", "https", "http"),
		ClientID:     s.get("client_id").required("sidereal").filled(""),
		ClientSecret: s.secret("client_secret"),
		Audience:     s.get("audience").filled(""),
		Scope:        s.get("scope").filled(""),
		TLS:          readTLS(tls),
	}
	if issuer.isEmpty() == endpoint.isEmpty() {
		s.fail("give exactly one of `issuer_url` and `token_url`")
	} else if config.ClientSecret == "" {
		s.fail("give `client_secret` or `client_secret_file`")
	}
	tls.needsTLSURL("write https:// in the issuer's URL", config.IssuerURL, config.TokenURL)
	return config
}
