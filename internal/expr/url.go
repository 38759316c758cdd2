package expr

import (
	"slices"
	"strconv"
	"strings"
)

// urlSchemes are those that java.net.URL knows, but for Java's own, such as jar. Any other URL has no parts.
var urlSchemes = []string{"http", "https", "ftp", "file", "mailto"}

// urlPart takes a URL, a part's name, and perhaps the key of a query's parameter. Nothing is unescaped.
func urlPart(v list) (any, error) {
	part := parseURL(v[0].(string))[v[1].(string)]
	if len(v) == 2 {
		return part, nil
	} else if query, is := part.(string); is && v[1] == "QUERY" {
		for parameter := range strings.SplitSeq(query, "&") {
			if value, found := strings.CutPrefix(parameter, v[2].(string)+"="); found {
				return value, nil
			}
		}
	}
	return nil, nil
}

// parseURL returns the parts that a URL has, by their names in PARSE_URL.
func parseURL(text string) map[string]any {
	scheme, rest, hasScheme := strings.Cut(trimControls(text), ":")
	if scheme = strings.ToLower(scheme); !hasScheme || !slices.Contains(urlSchemes, scheme) {
		return nil
	}
	parts := map[string]any{"PROTOCOL": scheme, "HOST": ""}
	rest, ref, hasRef := strings.Cut(rest, "#")
	if hasRef {
		parts["REF"] = ref
	}
	if after, hasAuthority := strings.CutPrefix(rest, "//"); hasAuthority && !strings.HasPrefix(after, "//") {
		end := strings.IndexAny(after+"/", "/?")
		if rest = after[end:]; !parseAuthority(after[:end], parts) {
			return nil
		}
	}
	path, query, hasQuery := strings.Cut(rest, "?")
	if parts["FILE"], parts["PATH"] = rest, path; hasQuery {
		parts["QUERY"] = query
	}
	return parts
}

func parseAuthority(authority string, parts map[string]any) (ok bool) {
	parts["AUTHORITY"] = authority
	host := authority
	if user, rest, hasUser := strings.Cut(authority, "@"); strings.Contains(rest, "@") {
		return true
	} else if hasUser {
		parts["USERINFO"], host = user, rest
	}
	end := strings.IndexByte(host+":", ':')
	if strings.HasPrefix(host, "[") {
		end = strings.IndexByte(host, ']') + 1
	}
	parts["HOST"] = host[:end]
	port, hasPort := strings.CutPrefix(host[end:], ":")
	n, err := strconv.ParseInt(port, 10, 32)
	return port == "" || hasPort && err == nil && n >= -1
}
