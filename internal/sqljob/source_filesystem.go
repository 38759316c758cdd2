package sqljob

import (
	"regexp"
	"strings"
)

func filesystemSource(u *use) source {
	location := u.options.Take("path").Required("file:///data/orders")
	path, _ := localPath(location.Text(""))
	u.draft.SetList("source.file.paths", []string{path}, location)
	name := u.options.Take("format").Required("json")
	u.draft.Set("source.format", name)
	return source{updates: strings.HasSuffix(name.Value, "-json")}
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][\w+.-]+:`)

// localPath returns the path of a file: URL, or of what is no URL. Like Flink, it takes a % for itself.
func localPath(location string) (path string, isLocal bool) {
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
