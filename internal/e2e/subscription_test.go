package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"sidereal/internal/testbed/standin"
)

const starRocksSubscription = "/subscription/sidereal-job-starrocks"

// The broker creates a subscription at the topic's end, and then moves it. The proxy leaves what a failure between the two does.
func TestASubscriptionWhoseCreationFailedSkipsNothing(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.publish(topic, unbatched, inserts("t", 1, 3)...)
	broker, err := url.Parse(r.AdminURL)
	r.must(err)
	var creations, resets atomic.Int32
	relay := httputil.NewSingleHostReverseProxy(broker)
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, starRocksSubscription+"/resetcursor") {
			resets.Add(1)
		}
		if request.Method != http.MethodPut || !strings.HasSuffix(request.URL.Path, starRocksSubscription) {
			relay.ServeHTTP(w, request)
			return
		}
		body, _ := io.ReadAll(request.Body)
		body = bytes.ReplaceAll(body, []byte(":-1"), []byte(":9223372036854775807"))
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		reply := httptest.NewRecorder()
		if relay.ServeHTTP(reply, request); reply.Code == http.StatusNoContent {
			creations.Add(1)
		}
		http.Error(w, "the topic was unloaded", http.StatusInternalServerError)
	}))
	t.Cleanup(admin.Close)
	r.Servers = new(*r.Servers)
	r.AdminURL = admin.URL
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0)
	r.equal("ids", ids(1, 3), r.column("t", "id"))

	r.publish(topic, unbatched, inserts("t", 4, 4)...)
	r.catchUp().want(0, "messages=1")
	r.equal("creations and resets", []int32{1, 1}, []int32{creations.Load(), resets.Load()})
}

func TestASubscriptionThatWasMadeBeforehandIsTakenWhereItStands(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.admin(http.MethodPut, topic, starRocksSubscription, map[string]int{"ledgerId": -1, "entryId": -1}, nil)
	r.publish(topic, unbatched, inserts("t", 1, 3)...)
	r.admin(http.MethodPost, topic, starRocksSubscription+"/skip/2", nil, nil)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0)
	r.equal("ids", ids(3, 3), r.column("t", "id"))
}
