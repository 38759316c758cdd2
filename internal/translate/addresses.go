package translate

import (
	"net"
	"net/url"
	"regexp"
	"strings"
)

var urlScheme = regexp.MustCompile(`^[A-Za-z][\w+.-]+:`)

// LocalPath returns the path of a file: URL, or of what is no URL. Like Flink, it takes a % for itself.
func LocalPath(location string) (path string, isLocal bool) {
	scheme := urlScheme.FindString(location)
	if !strings.EqualFold(scheme, "file:") {
		return location, scheme == ""
	}
	path = location[len(scheme):]
	if rest, hasHost := strings.CutPrefix(path, "//"); hasHost {
		path = strings.TrimPrefix(rest, "localhost")
		return path, strings.HasPrefix(path, "/")
	}
	return path, true
}

// SetLoadURLs gives a key the FEs' HTTP addresses, whose scheme may be left out.
func (d *Draft) SetLoadURLs(key string, addresses []string, from Option) {
	var urls []string
	for _, address := range addresses {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		urls = append(urls, address)
	}
	d.SetList(key, urls, from)
}

var jdbcSyntax = regexp.MustCompile(`^(?i:jdbc:(?:mysql|mariadb|starrocks)(?::(?:loadbalance|replication|sequential))?://)([^/?]+)/?([^?]*)(?:\?(.*))?$`)

// jdbcHost does not match an account or parameters that have been cut off as if they were a host.
var jdbcHost = regexp.MustCompile(`^(?:\[[^\]]*\]|[^:;=@]+)(?::\d{1,5})?$`)

// SetJDBCURL gives a section, which ends in a dot, the FEs' MySQL addresses, and returns the URL's database, if it has one.
// It never repeats the URL, whose parameters may hold a password.
func (d *Draft) SetJDBCURL(section string, option Option) (database string) {
	parts := jdbcSyntax.FindStringSubmatch(option.Text(""))
	if parts == nil {
		option.Fail("this is no URL for MySQL's protocol; write it as in jdbc:mysql://localhost:9030")
		return ""
	}
	hosts := option.As(parts[1]).List(",")
	for i, host := range hosts {
		if !jdbcHost.MatchString(host) {
			option.Fail("an address is no host and port, and may not hold an account; write it as in jdbc:mysql://localhost:9030")
			return ""
		} else if _, _, err := net.SplitHostPort(host); err != nil && !strings.Contains(host, ":") {
			hosts[i] += ":3306"
		}
	}
	d.SetList(section+"query_url", hosts, option)
	parameters, _ := url.ParseQuery(strings.ToLower(parts[3])) // the others concern only Java's driver
	if mode := parameters.Get("sslmode"); mode == "required" || strings.HasPrefix(mode, "verify") || mode == "" && parameters.Get("requiressl") == "true" {
		d.SetText(section+"query_tls", "true", option)
	}
	return parts[2]
}
