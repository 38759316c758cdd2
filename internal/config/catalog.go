package config

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"sidereal/internal/secret"
	"sidereal/lakehouse"
)

// readCatalog reads only the keys of the chosen type, so that another type's are reported as unknown.
func readCatalog(s *section) (catalog lakehouse.CatalogConfig) {
	switch s.get("type").choice("serverless", "rest", "glue") {
	case "rest":
		catalog.REST = readRESTCatalog(s)
	case "glue":
		catalog.Glue = readGlueCatalog(s)
	}
	return catalog
}

func readCatalogTimeout(s *section) time.Duration {
	return s.get("timeout").duration(lakehouse.DefaultCatalogTimeout, time.Second, time.Hour)
}

func readGlueCatalog(s *section) *lakehouse.GlueConfig {
	tls := s.get("tls")
	glue := &lakehouse.GlueConfig{
		Region:    s.get("region").filled(""),
		Endpoint:  s.get("endpoint").url("https://glue.eu-west-1.amazonaws.com", "https", "http"),
		CatalogID: s.get("catalog_id").filled(""),
		TLS:       readTLS(tls),
		Timeout:   readCatalogTimeout(s),
	}
	if glue.Endpoint != "" {
		tls.needsTLSURL("write https:// in `endpoint`", glue.Endpoint)
	}
	return glue
}

func readRESTCatalog(s *section) *lakehouse.RESTConfig {
	const example = "http://localhost:8181"
	tls, oauth2, sigv4, headers := s.get("tls"), s.get("oauth2"), s.get("sigv4"), s.get("headers")
	rest := &lakehouse.RESTConfig{
		URI:              s.get("uri").required(example).url(example, "http", "https"),
		Warehouse:        s.get("warehouse").filled(""),
		Prefix:           s.get("prefix").filled(""),
		Headers:          readHeaders(headers),
		TLS:              readTLS(tls),
		Timeout:          readCatalogTimeout(s),
		ChoosesLocations: s.get("table_location").choice("url", "catalog") == "catalog",
	}
	tls.needsTLSURL("write https:// in `uri`", rest.URI)
	rest.Token, rest.TokenFile = s.secretAndFile("token")
	if rest.Token = strings.TrimSpace(rest.Token); !headerValue.MatchString(rest.Token) {
		s.fail("the token has a line break or another control character; give only the token")
	}
	var ways []string
	if rest.Token != "" {
		ways = append(ways, "`token`")
	}
	if oauth2.given() {
		rest.OAuth2, ways = readCatalogOAuth2(oauth2.section()), append(ways, "`oauth2`")
	}
	if sigv4.given() {
		signing := sigv4.section()
		rest.SigV4 = &lakehouse.SigV4{Service: signing.get("service").required("glue").filled(""), Region: signing.get("region").filled("")}
		ways = append(ways, "`sigv4`")
	}
	if _, ok := rest.Headers["Authorization"]; ok {
		ways = append(ways, "an Authorization header")
	}
	if len(ways) > 1 {
		s.fail("%s are set; keep one", strings.Join(ways, " and "))
	}
	return rest
}

func readCatalogOAuth2(s *section) *lakehouse.OAuth2 {
	tls := s.get("tls")
	oauth2 := &lakehouse.OAuth2{
		TokenURL:     s.get("token_url").url("https://login.example.com/oauth/token", "https", "http"),
		ClientID:     s.get("client_id").required("sidereal").filled(""),
		ClientSecret: strings.TrimSpace(s.secret("client_secret")),
		Scope:        s.get("scope").filled(""),
		Audience:     s.get("audience").filled(""),
		TLS:          readTLS(tls),
	}
	if oauth2.ClientSecret == "" {
		s.fail("give `client_secret` or `client_secret_file`")
	}
	tls.needsTLSURL("give a `token_url` with https://", oauth2.TokenURL)
	return oauth2
}

var (
	headerName  = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
	// credentialHeader matches the names of headers whose values are kept out of logs.
	credentialHeader = regexp.MustCompile(`(?i)auth|token|key|secret|password|cookie|credential`)
)

func readHeaders(v value) map[string]string {
	headers := map[string]string{}
	for name, text := range v.textMap() {
		name, text = http.CanonicalHeaderKey(name), strings.TrimSpace(text)
		if credentialHeader.MatchString(name) {
			secret.Register(text)
			if _, credential, hasScheme := strings.Cut(text, " "); hasScheme {
				secret.Register(credential)
			}
		}
		switch _, repeated := headers[name]; {
		case !headerName.MatchString(name):
			v.fail("a header's name has only letters, digits and hyphens; write each as in `X-Tenant: shop`")
		case !headerValue.MatchString(text):
			v.fail("the value of %s has a line break or another control character; remove it", name)
		case repeated:
			v.fail("%s is set twice; remove one", name)
		}
		headers[name] = text
	}
	return headers
}
