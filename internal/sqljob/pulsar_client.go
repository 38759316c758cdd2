package sqljob

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"sidereal/internal/translate"
)

// pulsarClient says where Pulsar is and who asks, in the keys of a section such as source.pulsar.
func pulsarClient(u *use, section string) {
	service := u.options.TakeAny("service-url", "pulsar.client.serviceUrl").Required("pulsar://localhost:6650")
	u.draft.Set(section+".url", service)
	admin := u.options.TakeAny("admin-url", "pulsar.admin.adminUrl")
	if u.draft.Set(section+".admin_url", admin); !admin.Given() {
		deriveAdminURL(u, section+".admin_url", service)
	}
	u.draft.Set(section+".listener_name", u.options.Take("pulsar.client.listenerName"))
	pulsarTLS(u, section+".tls", strings.HasPrefix(service.Text(""), "pulsar+ssl:") || strings.HasPrefix(admin.Text(""), "https:"))
	pulsarAuthentication(u, section)

	u.options.Refuse("sidereal connects to brokers or to Pulsar's own proxy; give one of those as 'service-url'",
		"pulsar.client.proxyServiceUrl", "pulsar.client.socks5ProxyAddress")
	u.options.NoEffect("sidereal sets up its own connections, time limits and retries", "pulsar.client.*", "pulsar.admin.*")
	u.options.NoEffect("it is for Flink's Pulsar catalog", "explicit")
}

// pulsarTopics returns the option `topics`, and its elements.
func pulsarTopics(u *use) (translate.Option, []string) {
	topics := u.options.Take("topics").Required("persistent://public/default/orders")
	names := topics.List(";")
	for i, name := range names {
		if names[i] = strings.Trim(name, `'"`); strings.ContainsAny(name, ",*") {
			topics.Fail("%q is not one topic; list several with semicolons", name)
		}
	}
	return topics, names
}

// deriveAdminURL takes the usual port on the first host of the service's URL, and says so unless a SET gives another.
func deriveAdminURL(u *use, key string, service translate.Option) {
	scheme, hosts, _ := strings.Cut(service.Text(""), "://")
	first := hosts[:strings.IndexAny(hosts+"/", ",;/")]
	host := (&url.URL{Host: first}).Hostname()
	derived := "http://" + net.JoinHostPort(host, "8080")
	if scheme == "pulsar+ssl" {
		derived = "https://" + net.JoinHostPort(host, "8443")
	}
	u.draft.SetText(key, derived, translate.Option{Pair: service.Pair}) // or a SET would be said to take the place of the service's URL
	u.draft.Assume(key, fmt.Sprintf("Pulsar's admin API is at %s; if it is not, SET 'sidereal.%s'", derived, key), service)
}

func pulsarTLS(u *use, section string, encrypted bool) {
	ca, verify := u.options.Take("pulsar.client.tlsTrustCertsFilePath"), u.options.Take("pulsar.client.tlsHostnameVerificationEnable")
	cert, key := u.options.Take("pulsar.client.tlsCertificateFilePath"), u.options.Take("pulsar.client.tlsKeyFilePath")
	insecure, keyStore := u.options.Take("pulsar.client.tlsAllowInsecureConnection"), u.options.Take("pulsar.client.useKeyStoreTls")
	u.options.NoEffect("sidereal uses TLS 1.2 or later, with Go's ciphers", "pulsar.client.tlsCiphers", "pulsar.client.tlsProtocols", "pulsar.client.sslProvider")
	u.options.NoEffect("it is for 'pulsar.client.useKeyStoreTls'", "pulsar.client.tlsKeyStore*", "pulsar.client.tlsTrustStore*")
	if !encrypted {
		for _, option := range []translate.Option{ca, verify, cert, key, insecure, keyStore} {
			option.NoEffect("'service-url' does not start with pulsar+ssl://")
		}
		return
	}
	u.draft.Set(section+".ca_file", ca)
	u.draft.Set(section+".cert_file", cert)
	u.draft.Set(section+".key_file", key)
	if !verify.Bool(true) && ca.Given() {
		u.draft.SetText(section+".verify_hostname", "false", verify)
	} else if !verify.Bool(true) {
		verify.NoEffect("without 'pulsar.client.tlsTrustCertsFilePath', the host's name is always checked")
	}
	if insecure.Bool(false) {
		insecure.Fail("sidereal always checks certificates; remove this, and give the authority's in 'pulsar.client.tlsTrustCertsFilePath'")
	}
	if keyStore.Bool(false) {
		keyStore.Fail("sidereal reads no Java key store; export PEM files, and give them in 'pulsar.client.tlsTrustCertsFilePath', " +
			"'pulsar.client.tlsCertificateFilePath' and 'pulsar.client.tlsKeyFilePath'")
	}
}

// pulsarAuthentication reads the parameters of the Java client's plugins.
func pulsarAuthentication(u *use, section string) {
	const mapKey = "pulsar.client.authParamMap"
	plugin, given := u.options.Take("pulsar.client.authPluginClassName"), u.options.TakeAny("pulsar.client.authParams", mapKey)
	parameters, entries := translate.AuthParameters(given.Text("")), u.options.TakeRest(mapKey+".")
	for _, entry := range entries {
		parameters[entry.Key[len(mapKey)+1:]], given = entry.Value, entry
	}
	if !u.draft.SetPulsarAuthentication(section, plugin, given, parameters) {
		for _, option := range entries {
			option.NoEffect("'" + plugin.Key + "' names no plugin")
		}
	}
}
