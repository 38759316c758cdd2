package contract_test

import (
	"strings"
	"testing"

	"sidereal/internal/testbed/contract"
)

func TestParseCluster(t *testing.T) {
	got, err := contract.ParseCluster("http://loader:p%40ss@fe-host:8030?query_port=9031")
	want := contract.Cluster{LoadURL: "http://fe-host:8030", QueryAddr: "fe-host:9031", User: "loader", Password: "p@ss"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, address := range []string{"fe-host:8030", "http://root:hidden@fe-host:port"} {
		if _, err := contract.ParseCluster(address); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
