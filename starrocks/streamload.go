package starrocks

import (
	"context"
	"net/http"
	"net/url"
)

// streamLoad loads and commits in one call. It keeps its label from try to try, so that the server
// itself drops a repeat after a lost reply.
func (s *sink) streamLoad(ctx context.Context, l *load, nextLabel func() string) error {
	if l.label == "" {
		l.label = nextLabel()
	}
	header := l.body.header()
	header["label"], header["timeout"] = l.label, seconds(s.LoadTimeout)
	r, err := s.client.do(ctx, call{
		method: http.MethodPut, path: "/api/" + url.PathEscape(s.Database) + "/" + url.PathEscape(l.table) + "/_stream_load",
		header: header, body: l.body.open, timeout: s.LoadTimeout + callTimeout,
	})
	switch {
	case err != nil:
		return err
	case r.Status == "Success", r.Status == "Publish Timeout":
		return l.body.checkLoaded(r)
	case r.Status == "Label Already Exists" && r.ExistingJobStatus == "FINISHED":
		return nil
	}
	return s.client.refused(ctx, "the load", r)
}
