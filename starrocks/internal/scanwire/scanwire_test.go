package scanwire

import (
	"net"
	"strings"
	"testing"
	"time"
)

func TestAFrozenBackendIsNotGivenTheTimeOfAQuery(t *testing.T) {
	frozen, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // only the kernel accepts
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	request := &Request{ConnectTimeout: time.Hour, QueryTimeout: time.Hour, KeepAlive: time.Hour, OpenTimeout: 20 * time.Millisecond}
	if err := Read(t.Context(), frozen.Addr().String(), request, nil); err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Error(err)
	}
}
