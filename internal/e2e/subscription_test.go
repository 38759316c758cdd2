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

// failCreations puts a proxy before the admin API. The broker creates a subscription at the topic's end and then moves it,
// and the proxy leaves what a failure between the two does. It counts such creations of one subscription, and its resets.
func (r *rig) failCreations(subscription string) (creations, resets *atomic.Int32) {
	creations, resets = new(atomic.Int32), new(atomic.Int32)
	broker, err := url.Parse(r.AdminURL)
	r.must(err)
	relay := httputil.NewSingleHostReverseProxy(broker)
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, subscription+"/resetcursor") {
			resets.Add(1)
		}
		if request.Method != http.MethodPut || !strings.HasSuffix(request.URL.Path, subscription) {
			relay.ServeHTTP(w, request)
			return
		}
		body, _ := io.ReadAll(request.Body)
		body = bytes.ReplaceAll(body, []byte(":-1"), []byte(":9223372036854775807"))
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		reply := httptest.NewRecorder()
		if relay.ServeHTTP(reply, request); reply.Code != http.StatusNoContent {
			http.Error(w, reply.Body.String(), reply.Code)
			return
		}
		creations.Add(1)
		http.Error(w, "the topic was unloaded", http.StatusInternalServerError)
	}))
	r.Cleanup(admin.Close)
	r.Servers = new(*r.Servers)
	r.AdminURL = admin.URL
	return creations, resets
}

func TestASubscriptionWhoseCreationFailedSkipsNothing(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.publish(topic, unbatched, inserts("t", 1, 3)...)
	creations, resets := r.failCreations(starRocksSubscription)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0)
	r.equal("ids", ids(1, 3), r.column("t", "id"))

	r.publish(topic, unbatched, inserts("t", 4, 4)...)
	r.catchUp().want(0, "messages=1")
	r.equal("creations and resets", []int32{1, 1}, []int32{creations.Load(), resets.Load()})
}

func TestASubscriptionThatIsCreatedAgainKeepsTheOpenLetters(t *testing.T) {
	const letters, subscription = "sidereal-job-starrocks-dlq", "/subscription/sidereal-letters"
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.publish(topic, unbatched, numbered("t", 1, tooLarge, "a"))
	r.failCreations(subscription)
	r.configureLetters(pipeline{topics: []string{topic}, tables: narrowRule, starrocks: quick}, "")
	r.catchUp().want(0, "set aside as a dead letter")
	r.admin(http.MethodDelete, "persistent://"+r.namespace+"/"+letters, subscription+"?force=true", nil, nil)
	r.catchUp().want(0)
	r.equal("letters that are kept", 1, r.letterBacklog(letters))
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
