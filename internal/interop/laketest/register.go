package laketest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"

	"sidereal/lakehouse"
)

// Register gives a table's newest version a second name in the catalog of REST, as Spark's register_table does.
func Register(t testing.TB, config lakehouse.Config, table, as string) {
	t.Helper()
	send := func(method, path string, body []byte, reply any) {
		request, err := http.NewRequestWithContext(t.Context(), method, config.Catalog.REST.URI+"/v1/"+path, bytes.NewReader(body))
		Must(t, err)
		response, err := http.DefaultClient.Do(request)
		Must(t, err)
		defer func() { _ = response.Body.Close() }()
		if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s %s: %s, %v: %.600s", method, path, response.Status, err, body)
		}
		Must(t, json.Unmarshal(body, reply))
	}
	var reply struct {
		Overrides struct{ Prefix string }
		File      string `json:"metadata-location"`
	}
	send(http.MethodGet, "config?warehouse="+url.QueryEscape(config.Catalog.REST.Warehouse), nil, &reply)
	namespace := reply.Overrides.Prefix + "/namespaces/" + Database
	send(http.MethodGet, namespace+"/tables/"+table, nil, &reply)
	send(http.MethodPost, namespace+"/register", fmt.Appendf(nil, `{"name":%q,"metadata-location":%q}`, as, reply.File), &reply)
}
